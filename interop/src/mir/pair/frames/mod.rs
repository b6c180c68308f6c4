//! Puts a function beside itself after frame lowering, to ask whether added code destroys anything
//! that is live.
//!
//! The problem is the first function on its physical registers, with no lanes, and with its spills and
//! reloads as copies. A line that the second function adds is a move if it copies a register to another
//! or to or from the stack, and otherwise destroys what it writes. Addresses are taken on trust.

mod added;
mod line;

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::File;
use wavecheck_core::problem::{
    Access, Allocation, BlockId, Constraint, Decision, InstId, Kind, Operand, Part, Problem, Value, ValueId,
};

use super::slots::Slots;
use super::{Paired, Refusal, Side, all_allocated, any_banks, register_name, same_blocks, usual_wave};
use crate::mir::body::OperandKind;
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::Tuple;
use line::{FILES, Line, Parts, SLOT_BYTES, file_of, lines, part_of, place, stack_access};

struct Builder<'a, 'f> {
    before: &'f Function<'a>,
    after: &'f Function<'a>,
    ours: &'f [Line<'a, 'f>],
    theirs: &'f [Line<'a, 'f>],
    problem: Problem,
    allocation: Allocation,
    /// The first function's spill slots by number, and the second's stack objects by name.
    slot_values: FxHashMap<u32, ValueId>,
    slots: Slots,
    inst_lines: SecondaryMap<InstId, Option<u32>>,
    edit_lines: Vec<u32>,
}

/// `before` and `after` are a function just before `prologepilog` and just after it.
pub(super) fn pair<'a>(
    mut before: Function<'a>,
    mut after: Function<'a>,
    cpu: &str,
) -> Result<Paired<'a>, Refusal> {
    same_blocks(&before, &after)?;
    all_allocated(Side::Before, &before)?;
    all_allocated(Side::After, &after)?;
    // Frame lowering may set up its own registers as it likes, unless a kernel's inputs arrive in them.
    let arguments: Vec<Tuple> = before.arguments().collect();
    let inputs = if before.is_entry() { &arguments[..] } else { &[] };
    let holds_input = |own: &Tuple| {
        inputs.iter().any(|it| it != own && it.file == own.file && own.bytes.contains(it.bytes))
    };
    [&mut before, &mut after].into_iter().for_each(|function| function.stack.retain(|own| !holds_input(own)));
    let wave = before.wave(usual_wave(cpu));
    let mut problem = Problem::new(wave, any_banks(wave));
    for bank in FILES.map(File::bank) {
        problem.banks[bank].allocatable = (0..problem.banks[bank].registers.into()).collect();
        problem.values.push(Value::new(bank, problem.banks[bank].bytes() as u16));
    }
    let (ours, theirs) = (lines(&before), lines(&after));
    let mut builder = Builder {
        before: &before,
        after: &after,
        ours: &ours,
        theirs: &theirs,
        problem,
        allocation: Allocation::default(),
        slot_values: FxHashMap::default(),
        slots: Slots::of(&after),
        inst_lines: SecondaryMap::new(),
        edit_lines: Vec::new(),
    };
    builder.push(Kind::Opaque, &[], &arguments.into_iter().map(part_of).collect::<Parts>(), None);
    (0..before.body.blocks.len()).try_for_each(|block| builder.block(block))?;
    let Builder { problem, mut allocation, inst_lines, edit_lines, slots, .. } = builder;
    allocation.slot_bytes[File::Vector.bank()] = slots.bytes(&after)?;
    let blocks = (0..before.body.blocks.len() as u32).collect();
    let (names, guesses) = (Box::new(name), Vec::new());
    drop((ours, theirs));
    Ok(Paired { problem, allocation, after, inst_lines, edit_lines, guesses, blocks, names, slots })
}

fn has_memory(line: &Line) -> bool {
    line.inst.text.contains(" :: ")
}

fn name(_: &Problem, part: Part) -> String {
    let file = FILES.get(part.value.index());
    file.map_or_else(|| "a spilled value".to_owned(), |&file| register_name(file, part.offset))
}

impl Builder<'_, '_> {
    fn push(&mut self, kind: Kind, reads: &[Part], writes: &[Part], line: Option<usize>) {
        let operand = |access, &part: &Part| {
            Operand::new(
                access,
                part,
                if kind.is_code() { Constraint::Fixed(part.offset) } else { Constraint::None },
            )
        };
        let operands: SmallVec<[Operand; 8]> = writes
            .iter()
            .map(|it| operand(Access::Write, it))
            .chain(reads.iter().map(|it| operand(Access::Read, it)))
            .collect();
        self.allocation.locations.extend(operands.iter().map(|it| kind.is_code().then(|| place(it.part))));
        self.inst_lines[self.problem.push(kind, &operands, &[])] = line.map(|line| line as u32);
    }

    fn is_rewritten(&self, line: &Line) -> bool {
        let is_frame_index = |kind| matches!(kind, OperandKind::Stack(_) | OperandKind::FixedStack(_));
        self.before.body.operands(line.inst).iter().any(|it| is_frame_index(it.kind))
            || line.inst.opcode.starts_with("ADJCALLSTACK")
    }

    /// Adds a spill or a reload of vector registers as a copy, if that is what the line is.
    fn spill(&mut self, line: &Line) -> Option<()> {
        let (Role::Spill | Role::Reload, [register, slot, _, offset, ..]) =
            (line.inst.role, self.before.body.operands(line.inst))
        else {
            return None;
        };
        let (OperandKind::Stack(number), Some(tuple)) =
            (slot.kind, register.tuple().filter(|it| it.file != File::Scalar))
        else {
            return None;
        };
        let offset =
            offset.text.parse::<u16>().ok().filter(|it| it.saturating_add(tuple.bytes.len) <= SLOT_BYTES)?;
        let value = *self
            .slot_values
            .entry(number)
            .or_insert_with(|| self.problem.values.push(Value::new(File::Vector.bank(), SLOT_BYTES)));
        let (register, slot) = (part_of(tuple), Part::new(value, offset, tuple.bytes.len));
        match line.inst.role {
            Role::Spill if line.reads.is_empty() => self.push(Kind::Undefine, &[], &[slot], None),
            Role::Spill => self.push(Kind::Copy, &[register], &[slot], None),
            _ if line.writes.is_empty() => {}
            _ => self.push(Kind::Copy, &[slot], &[register], None),
        }
        Some(())
    }

    fn block(&mut self, position: usize) -> Result<(), Refusal> {
        let (originals, theirs) = (&self.ours[self.before.body.blocks[position].insts.clone()], self.theirs);
        let mut rest = self.after.body.blocks[position].insts.clone();
        let same = |ours: &Line, rest: &Range<usize>| {
            rest.clone().find(|&at| {
                (ours.signature, &ours.reads, &ours.writes)
                    == (theirs[at].signature, &theirs[at].reads, &theirs[at].writes)
            })
        };
        // The lines that stand for a rewritten one cannot go past the next that is left as it was.
        let (mut next_fixed, mut limit) = (0, 0);
        let mut floor = rest.start;
        for (at, line) in originals
            .iter()
            .enumerate()
            .filter(|(_, line)| !matches!(line.inst.role, Role::Debug | Role::Bundle))
        {
            let found = if self.is_rewritten(line) {
                if next_fixed <= at {
                    let fixed = (at..originals.len()).find(|&it| !self.is_rewritten(&originals[it]));
                    next_fixed = fixed.unwrap_or(usize::MAX);
                    limit = fixed.and_then(|it| same(&originals[it], &rest)).unwrap_or(rest.end);
                }
                self.replacement(line, floor..limit)
            } else {
                same(line, &rest)
            };
            // An address may be folded into its use, and some lines only speak to LLVM.
            let may_vanish = matches!(line.inst.role, Role::Kill | Role::Undefine)
                || self.is_rewritten(line)
                    && (!has_memory(line) || matches!(line.inst.role, Role::Spill | Role::Reload));
            if found.is_none() && !may_vanish {
                let message =
                    "frame lowering has dropped this line, or changed it in a way that is not known";
                return Err(Refusal::unsupported(Side::Before, self.before, line.inst.text, message));
            }
            floor = found.map_or(floor, |found| found + 1);
            if self.spill(line).is_some() {
                continue;
            }
            if let Some(found) = found {
                self.added(rest.start..found, if self.is_rewritten(line) { &line.writes } else { &[] });
                rest.start = found + 1;
            }
            match line.inst.role {
                Role::Kill => {}
                Role::Undefine => self.push(Kind::Undefine, &[], &line.writes, found),
                _ => self.push(Kind::Opaque, &line.reads, &line.writes, found),
            }
        }
        self.added(rest, &[]);
        self.push(Kind::Branch(Decision::Opaque), &[], &[], None);
        let id = self.problem.end_block();
        self.problem.blocks[id].successors =
            self.before.body.blocks[position].successors.iter().map(|&next| BlockId::new(next)).collect();
        Ok(())
    }

    fn is_in_slot(&self, line: &Line) -> bool {
        stack_access(line.inst).is_some_and(|(object, ..)| self.slots.is_spill_slot(object))
    }

    /// The line by which all the results of `ours` are written, or else all its sources read.
    fn replacement(&self, ours: &Line, candidates: Range<usize>) -> Option<usize> {
        let general = |parts: &Parts| {
            parts.iter().copied().filter(|it| file_of(*it) != File::Condition).collect::<Parts>()
        };
        let writes = !general(&ours.writes).is_empty();
        let (mut missing, side) = (general(if writes { &ours.writes } else { &ours.reads }), |at: usize| {
            if writes { &self.theirs[at].writes } else { &self.theirs[at].reads }
        });

        let is_spill = matches!(ours.inst.role, Role::Spill | Role::Reload);
        // Scalars get to the stack and back through the lanes of a borrowed VGPR.
        let goes_through_lanes =
            is_spill && missing.iter().all(|&it| file_of(it) == File::Scalar) && !missing.is_empty();
        let is_alike = |&at: &usize| match goes_through_lanes {
            true => self.theirs[at].inst.role == ours.inst.role,
            false => self.is_in_slot(&self.theirs[at]) == is_spill,
        };
        let may_complete = |at: usize| goes_through_lanes || has_memory(&self.theirs[at]) == has_memory(ours);
        let is_same = |&at: &usize| {
            self.theirs[at].inst.opcode == ours.inst.opcode && missing.iter().all(|it| side(at).contains(it))
        };
        let first = candidates.clone().filter(is_alike).find(is_same).or_else(|| {
            candidates.clone().filter(|&at| is_alike(&at) && may_complete(at)).find(|&at| {
                let count = missing.len();
                missing.retain(|it| !side(at).contains(it));
                missing.is_empty() && (count > 0 || has_memory(ours))
            })
        })?;
        // An address may be worked out in several steps, in the register of the result.
        let goes_on = |line: &Line| {
            !has_memory(line)
                && general(&line.writes).iter().any(|it| ours.writes.contains(it) && line.reads.contains(it))
        };
        Some(first + self.theirs[first + 1..candidates.end].iter().take_while(|line| goes_on(line)).count())
    }
}
