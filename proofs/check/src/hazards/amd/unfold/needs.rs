//! Which registers can still bear on a branch or an LDS address. No other is worth following, or telling paths apart by.

use fixedbitset::FixedBitSet;
use wavecheck_amd::exec::step::{EXEC, M0, SCC};
use wavecheck_amd::isa::{Port, Role};
use wavecheck_amd::op::{Control, Cross, Kind, Unit};

use super::super::code::{Code, Leaves, Line};
use super::super::lds;
use super::Depth;
use super::knowledge::{REGISTERS, for_each_written, registers};

pub(super) struct Needs {
    /// At the start of each block of the code's own graph.
    entries: Vec<FixedBitSet>,
    /// The instructions with a result that is needed.
    wanted: FixedBitSet,
    /// Those, and the others that matter: they spoil what is needed, reach LDS or are barriers.
    stepped: FixedBitSet,
}

impl Needs {
    pub(super) fn of(code: &Code, depth: Depth) -> Needs {
        let blocks = &code.paths.graph.blocks;
        let (none, wanted) =
            (FixedBitSet::with_capacity(REGISTERS), FixedBitSet::with_capacity(code.lines.len()));
        let mut needs = Needs { entries: vec![none.clone(); blocks.len()], stepped: wanted.clone(), wanted };
        let (mut stale, jumps_anywhere) =
            (std::collections::BTreeSet::from_iter(0..blocks.len()), code.has_computed_jumps());
        while let Some(block) = stale.pop_last() {
            let mut needed = none.clone();
            blocks[block].successors.iter().for_each(|&next| needed.union_with(&needs.entries[next]));
            if jumps_anywhere && code.paths.leaves[block] != Leaves::Not {
                needed.insert_range(..);
            }
            for at in blocks[block].insts.clone().rev() {
                let [is_wanted, matters] = step_back(code, &code.lines[at], depth, &mut needed);
                needs.wanted.set(at, is_wanted);
                needs.stepped.set(at, matters);
            }
            if needed != needs.entries[block] {
                needs.entries[block] = needed;
                stale.extend(&blocks[block].predecessors);
            }
        }
        needs
    }

    pub(super) fn wants(&self, at: usize) -> bool {
        self.wanted.contains(at)
    }

    #[inline]
    pub(super) fn steps_over(&self, at: usize) -> bool {
        self.stepped.contains(at)
    }

    pub(super) fn at_start_of(&self, block: usize) -> Option<&FixedBitSet> {
        self.entries.get(block)
    }
}

/// Returns whether the instruction's result is needed and can be worked out, and whether it matters at all.
fn step_back(code: &Code, line: &Line, depth: Depth, needed: &mut FixedBitSet) -> [bool; 2] {
    let (op, touches) = (line.op(), code.touches(line));
    let is_followed = match op.kind {
        Kind::Scalar(_) | Kind::SaveExec(_) => op.unit == Unit::Scalar,
        Kind::Control(control) => matches!(control, Control::GetPc | Control::SwapPc | Control::Call),
        Kind::Vector(_)
        | Kind::Dual
        | Kind::Cross(Cross::ReadFirstLane | Cross::ReadLane | Cross::CountLower(_)) => {
            // No comparison of lanes decides a branch.
            let writes_mask = touches.iter().any(|it| it.is_lane_mask && it.role != Role::Read);
            depth == Depth::Addresses || !writes_mask
        }
        _ => false,
    };
    let mut has_needed_result = false;
    for_each_written(line, touches, |written| {
        has_needed_result |= needed.contains_any_in_range(written.clone());
        needed.remove_range(written);
    });
    let (is_wanted, reaches_lds) =
        (is_followed && has_needed_result, depth == Depth::Addresses && lds::effect(line).is_some());
    let takes_all = is_wanted || op.control().is_some();
    if takes_all || reaches_lds {
        let sources = touches.iter().filter(|it| {
            it.role != Role::Write && (takes_all || it.port == Port::Vaddr && op.unit == Unit::Lds)
        });
        sources.for_each(|it| needed.insert_range(registers(it.halves)));
        needed.extend(line.facts.reads.scc.then_some(SCC));
        needed.extend((reaches_lds && op.unit != Unit::Lds).then_some(M0));
        if op.unit != Unit::Scalar || line.facts.reads.exec {
            needed.insert_range(EXEC..EXEC + 2);
        }
    }
    [is_wanted, has_needed_result || reaches_lds || line.indexed != 0 || op.signals_barrier()]
}
