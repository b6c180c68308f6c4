//! The edits that the lines are which frame lowering adds.

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_amd::banks::File;
use wavecheck_amd::exec::Form;
use wavecheck_core::problem::{Edit, InstId, Lanes, Location, Part};

use super::Builder;
use super::line::{Line, SLOT_BYTES, file_of, is_move, place, stack_access};
use crate::mir::body::Flags;
use crate::mir::opcode::Role;
use crate::mir::pair::location;

/// How many lines may lie between the borrowing of a scalar and its return.
const NEARBY: usize = 4;

impl Builder<'_, '_> {
    /// Adds the edits of some new lines. `results` are those of the instruction that they lead up to.
    pub(super) fn added(&mut self, lines: Range<usize>, results: &[Part]) {
        let mut has_only_parked_lanes = false;
        for at in lines.clone() {
            let line = &self.theirs[at];
            let writes_exec =
                self.after.body.registers(line.inst).any(|it| it.is_exec() && it.flags.contains(Flags::DEF));
            if writes_exec {
                has_only_parked_lanes = matches!(line.inst.role, Role::SaveExec { function: Form::Xor, .. });
            } else if has_only_parked_lanes
                || matches!(line.inst.role, Role::Spill | Role::Undefine | Role::Kill | Role::Bundle)
            {
                continue;
            }
            let is_lost = |part: &&Part| !results.contains(part) && !self.is_put_back(**part, lines.clone());
            let destroyed = line.writes.iter().filter(is_lost).map(|&part| Edit::Destroy {
                at: place(part),
                bytes: part.bytes,
                lanes: Lanes::Running,
            });
            let destroyed: SmallVec<[Edit; 2]> = destroyed.collect();
            for edit in self.moved(line).map_or(destroyed, |moved| [moved].into_iter().collect()) {
                self.allocation.edits.push((InstId::new(self.problem.insts().len()), edit));
                self.edit_lines.push(at as u32);
            }
        }
    }

    fn moved(&mut self, line: &Line) -> Option<Edit> {
        let [first, second, ..] = self.after.body.operands(line.inst) else { return None };
        let first = first.tuple().filter(|it| !self.after.is_frame_register(*it))?;
        let (to, from, bytes) = match stack_access(line.inst).filter(|_| first.file != File::Scalar) {
            Some((object, offset, bytes)) => {
                let slot = Location::Slot {
                    bank: File::Vector.bank(),
                    offset: self.slots.start_of(object, SLOT_BYTES) + u32::from(offset),
                };
                let (to, from) = if line.inst.text.contains("(store ") {
                    (slot, location(first))
                } else {
                    (location(first), slot)
                };
                (to, from, bytes.min(first.bytes.len))
            }
            None => {
                let from = second.tuple().filter(|it| {
                    is_move(line.inst) && (first.file != File::Scalar || it.file == File::Scalar)
                })?;
                (location(first), location(from), first.bytes.len.min(from.bytes.len))
            }
        };
        Some(Edit::Move { to, from, bytes, lanes: Lanes::Running })
    }

    /// Frame lowering borrows a scalar by adding to it and then taking away again, and `scc` by reading it
    /// into a register and then testing that. Either is read first, and written twice.
    fn is_put_back(&self, part: Part, lines: Range<usize>) -> bool {
        let mut writers = (lines.start.saturating_sub(NEARBY)..self.theirs.len().min(lines.end + NEARBY))
            .filter(|&at| self.theirs[at].writes.contains(&part));
        let restores = |at: usize| match file_of(part) {
            File::Condition => ["S_BITCMP1_B32", "S_CMP_LG_U32"].contains(&self.theirs[at].inst.opcode),
            _ => self.theirs[at].inst.opcode.starts_with("S_ADD") && self.theirs[at].reads.contains(&part),
        };
        let is_saved = lines
            .clone()
            .take_while(|&at| at == lines.start || !self.theirs[at - 1].writes.contains(&part))
            .any(|at| self.theirs[at].reads.contains(&part));
        is_saved && writers.clone().count() > 1 && writers.any(restores)
    }
}
