//! Puts a function beside itself after frame lowering, to ask whether added code destroys anything
//! that is live.
//!
//! The problem is the first function on its physical registers, with no lanes, and with its spills and
//! reloads as copies. A line that the second function adds is a move if it copies a register to another
//! or to or from the stack, and otherwise destroys what it writes. Addresses are taken on trust.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::{self, DWORD, File};
use wavecheck_amd::exec::Form;
use wavecheck_core::problem::{
    Access, Allocation, BlockId, Constraint, Decision, Edit, InstId, Kind, Lanes, Location, Operand, Part,
    Problem, Value, ValueId,
};

use super::signature::Signature;
use super::slots::Slots;
use super::{
    Paired, Refusal, Side, all_allocated, any_banks, location, register_name, same_blocks, usual_wave,
};
use crate::mir::body::{Flags, Inst, OperandKind, Register};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Bytes, Physical, Tuple};

/// The files that are followed. Each has one value, in this order, and the spill slots come after.
const FILES: [File; 3] = [File::Scalar, File::Vector, File::Condition];
/// The most bytes that one spill has.
const SLOT_BYTES: u16 = 32 * DWORD;

type Parts = SmallVec<[Part; 8]>;

fn part_of(tuple: Tuple) -> Part {
    let Tuple { file, bytes } = tuple.together();
    Part::new(ValueId::new(FILES.iter().position(|&it| it == file).unwrap_or(0)), bytes.offset, bytes.len)
}

fn place(part: Part) -> Location {
    Location::Register { bank: FILES[part.value.index()].bank(), offset: part.offset }
}

/// A line, with the registers that it reads and writes cut into dwords.
struct Line<'a, 'f> {
    inst: &'f Inst<'a>,
    signature: Signature,
    reads: Parts,
    writes: Parts,
}

/// `ignored` are the whole-wave registers, which frame lowering renumbers.
fn lines<'a, 'f>(function: &'f Function<'a>, ignored: &[Tuple]) -> Vec<Line<'a, 'f>> {
    let line = |inst: &'f Inst<'a>| {
        let registers = function.body.registers(inst);
        // An implicit tuple around an explicit register only tells LLVM's liveness about the rest of it.
        let explicit = registers.clone().filter(|it| !it.flags.contains(Flags::IMPLICIT));
        let surrounds = |tuple: Tuple| {
            let is_inside =
                |part: Tuple| part.file == tuple.file && tuple.bytes.contains(part.bytes) && part != tuple;
            explicit
                .clone()
                .any(|it| matches!(it.register, Register::Physical(Physical::Tuple(part)) if is_inside(part)))
        };
        let is_named =
            |flags: Flags, tuple| !flags.contains(Flags::IMPLICIT) || !is_move(inst) && !surrounds(tuple);
        let (mut reads, mut writes) = (Parts::new(), Parts::new());
        for it in registers.filter(|it| it.flags.contains(Flags::DEF) || !it.flags.contains(Flags::UNDEF)) {
            let whole = part_of(match it.register {
                Register::Physical(Physical::Scc) => {
                    Tuple { file: File::Condition, bytes: Bytes { offset: 0, len: 1 } }
                }
                Register::Physical(Physical::M0) => {
                    Tuple { file: File::Scalar, bytes: Bytes::dwords(banks::M0, 1) }
                }
                Register::Physical(Physical::Tuple(tuple))
                    if is_named(it.flags, tuple)
                        && !function.is_frame_register(tuple)
                        && !ignored.contains(&tuple) =>
                {
                    tuple
                }
                _ => continue,
            });
            let dwords = whole
                .range()
                .step_by(DWORD.into())
                .map(|offset| Part::new(whole.value, offset as u16, whole.bytes.min(DWORD)));
            if it.flags.contains(Flags::DEF) { writes.extend(dwords) } else { reads.extend(dwords) }
        }
        Line { inst, signature: Signature::of(function, inst), reads, writes }
    };
    function.body.insts.iter().map(line).collect()
}

fn is_move(inst: &Inst) -> bool {
    matches!(
        inst.role,
        Role::Copy
            | Role::Spill
            | Role::Reload
            | Role::VectorMove
            | Role::Bitwise { function: Form::Move, .. }
    ) || inst.opcode.starts_with("V_ACCVGPR")
}

/// The stack object that a line's memory operand names, the offset in it, and the size.
fn stack_access<'a>(inst: &Inst<'a>) -> Option<(&'a str, u16, u16)> {
    let (size, rest) = inst.text.split_once(" :: ")?.1.split_once(" (s")?.1.split_once(") ")?;
    let place = rest.split_once(' ')?.1.split([',', ')']).next().filter(|it| it.contains("stack."))?;
    let (object, offset) = place.split_once(" + ").unwrap_or((place, "0"));
    let (offset, bytes) = (offset.parse::<u16>().ok()?, size.parse::<u16>().ok()? / 8);
    (offset.checked_add(bytes)? <= SLOT_BYTES && bytes > 0).then_some((object, offset, bytes))
}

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
pub(super) fn pair_frames<'a>(
    mut before: Function<'a>,
    mut after: Function<'a>,
    cpu: &str,
) -> Result<Paired<'a>, Refusal> {
    same_blocks(&before, &after)?;
    all_allocated(Side::Before, &before)?;
    all_allocated(Side::After, &after)?;
    // Frame lowering may set up its own registers as it likes, unless a kernel's inputs arrive in them.
    let entry = before.body.blocks.first().filter(|_| before.is_entry());
    let inputs: Vec<Tuple> =
        entry.iter().flat_map(|it| &it.live_ins).filter_map(|(it, _)| it.tuple()).collect();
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
    let (ours, theirs) =
        (lines(&before, &before.whole_wave_registers()), lines(&after, &after.whole_wave_registers()));
    let ((allocation, slot_values, inst_lines, edit_lines), slots) = (Default::default(), Slots::of(&after));
    let mut builder = Builder {
        before: &before,
        after: &after,
        ours: &ours,
        theirs: &theirs,
        problem,
        allocation,
        slot_values,
        slots,
        inst_lines,
        edit_lines,
    };
    let arguments: Parts = before.body.blocks[0]
        .live_ins
        .iter()
        .filter_map(|(register, _)| register.tuple())
        .map(part_of)
        .collect();
    builder.push(Kind::Opaque, &[], &arguments, None);
    (0..before.body.blocks.len()).for_each(|block| builder.block(block));
    let Builder { problem, mut allocation, inst_lines, edit_lines, slots, .. } = builder;
    allocation.slot_bytes[File::Vector.bank()] = slots.bytes(&after)?;
    let names = Box::new(|part: Part| {
        if part.value.index() < FILES.len() {
            register_name(FILES[part.value.index()], part.offset)
        } else {
            "a spilled value".to_owned()
        }
    });
    let blocks = (0..before.body.blocks.len() as u32).collect();
    drop((ours, theirs));
    Ok(Paired {
        problem,
        allocation,
        after,
        inst_lines,
        edit_lines,
        guesses: Vec::new(),
        blocks,
        names,
        slots,
    })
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

    fn block(&mut self, position: usize) {
        let (originals, theirs) = (&self.ours[self.before.body.blocks[position].insts.clone()], self.theirs);
        let mut rest = self.after.body.blocks[position].insts.clone();
        let same = |ours: &Line, rest: &Range<usize>| {
            rest.clone().find(|&at| {
                (ours.signature, &ours.reads, &ours.writes)
                    == (theirs[at].signature, &theirs[at].reads, &theirs[at].writes)
            })
        };
        // The lines that stand for a rewritten one cannot go past the next that is left as it was.
        let mut limit = (0, 0);
        let mut floor = rest.start;
        for (at, line) in originals
            .iter()
            .enumerate()
            .filter(|(_, line)| !matches!(line.inst.role, Role::Debug | Role::Bundle))
        {
            let found = if self.is_rewritten(line) {
                if limit.0 <= at {
                    let fixed = (at..originals.len()).find(|&it| !self.is_rewritten(&originals[it]));
                    limit = (
                        fixed.unwrap_or(usize::MAX),
                        fixed.and_then(|it| same(&originals[it], &rest)).unwrap_or(rest.end),
                    );
                }
                self.replacement(line, floor..limit.1)
            } else {
                same(line, &rest)
            };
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
    }

    fn is_in_slot(&self, line: &Line) -> bool {
        stack_access(line.inst).is_some_and(|(object, ..)| self.slots.is_spill_slot(object))
    }

    /// The line by which all the results of `ours` are written, or else all its sources read.
    fn replacement(&self, ours: &Line, candidates: Range<usize>) -> Option<usize> {
        let general = |parts: &Parts| {
            parts.iter().copied().filter(|it| FILES[it.value.index()] != File::Condition).collect::<Parts>()
        };
        let writes = !general(&ours.writes).is_empty();
        let (mut missing, side) = (general(if writes { &ours.writes } else { &ours.reads }), |at: usize| {
            if writes { &self.theirs[at].writes } else { &self.theirs[at].reads }
        });
        let has_memory = |line: &Line| line.inst.text.contains(" :: ");
        let is_alike = |&at: &usize| {
            self.is_in_slot(&self.theirs[at]) == matches!(ours.inst.role, Role::Spill | Role::Reload)
        };
        let is_same = |&at: &usize| {
            self.theirs[at].inst.opcode == ours.inst.opcode && missing.iter().all(|it| side(at).contains(it))
        };
        let first = candidates.clone().filter(is_alike).find(is_same).or_else(|| {
            candidates
                .clone()
                .filter(|&at| is_alike(&at) && has_memory(&self.theirs[at]) == has_memory(ours))
                .find(|&at| {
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

    /// Adds the edits of some new lines. `results` are those of the instruction that they lead up to.
    fn added(&mut self, lines: Range<usize>, results: &[Part]) {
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
        let restores = |at: usize| match FILES[part.value.index()] {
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

/// How many lines may lie between the borrowing of a scalar and its return.
const NEARBY: usize = 4;
