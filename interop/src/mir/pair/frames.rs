//! Puts a function beside itself after frame lowering, to ask only whether added code destroys
//! anything that is live.
//!
//! That pass replaces frame indices, expands spills and adds a prologue, so it changes too much for
//! values to be followed through it. The problem here is the first function on its physical registers,
//! with no lanes, and each added write is an edit that destroys its register.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use wavecheck_amd::banks::{self, DWORD, File};
use wavecheck_core::problem::{
    Access, Allocation, BlockId, Constraint, Decision, Edit, InstId, Kind, Lanes, Location, Operand, Part,
    Problem, Value, ValueId,
};

use super::signature::Signature;
use super::steps::Slots;
use super::{Paired, Refusal, any_banks, same_blocks, usual_wave};
use crate::mir::body::{Flags, Inst, OperandKind, Register};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Bytes, Physical, Tuple};

/// The files that are followed. Each has one value, in this order.
const FILES: [File; 3] = [File::Scalar, File::Vector, File::Condition];

/// The registers that a line reads or writes, cut into dwords.
fn accesses(function: &Function, inst: &Inst, writes: bool) -> SmallVec<[Part; 8]> {
    let registers = function
        .body
        .registers(inst)
        .filter(|it| it.flags.contains(Flags::DEF) == writes && (writes || !it.flags.contains(Flags::UNDEF)));
    // An implicit tuple around an explicit register only tells LLVM's liveness about the rest of it.
    let explicit = function.body.registers(inst).filter(|it| !it.flags.contains(Flags::IMPLICIT));
    let surrounds = |tuple: Tuple| {
        explicit.clone().any(|it| matches!(it.register, Register::Physical(Physical::Tuple(part)) if part.file == tuple.file && tuple.bytes.contains(part.bytes) && part != tuple))
    };
    let is_move = matches!(inst.role, Role::Copy | Role::Spill | Role::Reload | Role::VectorMove)
        || inst.opcode.starts_with("V_ACCVGPR");
    let is_named = |flags: Flags, tuple| !flags.contains(Flags::IMPLICIT) || !is_move && !surrounds(tuple);
    let tuples = registers.filter_map(|it| match it.register {
        Register::Physical(Physical::Scc) => {
            Some(Tuple { file: File::Condition, bytes: Bytes { offset: 0, len: 1 } })
        }
        Register::Physical(Physical::M0) => {
            Some(Tuple { file: File::Scalar, bytes: Bytes::dwords(banks::M0, 1) })
        }
        Register::Physical(Physical::Tuple(tuple))
            if is_named(it.flags, tuple) && !function.is_frame_register(tuple) =>
        {
            Some(tuple.together())
        }
        _ => None,
    });
    let parts = |Tuple { file, bytes }: Tuple| {
        let value = ValueId::new(FILES.iter().position(|&it| it == file).unwrap_or(0));
        (bytes.offset..bytes.end())
            .step_by(DWORD.into())
            .map(move |offset| Part::new(value, offset, bytes.len.min(DWORD)))
    };
    tuples.flat_map(parts).collect()
}

fn place(part: Part) -> Location {
    Location::Register { bank: FILES[part.value.index()].bank(), offset: part.offset }
}

/// Whether frame lowering has a reason to change or remove a line.
fn is_rewritten(function: &Function, inst: &Inst) -> bool {
    let has_frame_index = function
        .body
        .operands(inst)
        .iter()
        .any(|it| matches!(it.kind, OperandKind::Stack(_) | OperandKind::FixedStack(_)));
    has_frame_index || inst.opcode.starts_with("ADJCALLSTACK")
}

struct Builder<'a, 'f> {
    before: &'f Function<'a>,
    after: &'f Function<'a>,
    problem: Problem,
    allocation: Allocation,
    inst_lines: SecondaryMap<InstId, Option<u32>>,
    edit_lines: Vec<u32>,
}

/// `before` and `after` are a function just before `prologepilog` and just after it.
pub fn pair_frames<'a>(before: Function<'a>, after: Function<'a>, cpu: &str) -> Result<Paired<'a>, Refusal> {
    same_blocks(&before, &after)?;
    let wave = before.wave(usual_wave(cpu));
    let mut problem = Problem::new(wave, any_banks(wave));
    for bank in FILES.map(File::bank) {
        problem.banks[bank].allocatable = (0..problem.banks[bank].registers.into()).collect();
        problem.values.push(Value::new(bank, problem.banks[bank].bytes() as u16));
    }
    let mut builder = Builder {
        before: &before,
        after: &after,
        problem,
        allocation: Allocation::default(),
        inst_lines: SecondaryMap::new(),
        edit_lines: Vec::new(),
    };
    let arguments = before.body.blocks[0]
        .live_ins
        .iter()
        .filter_map(|(register, _)| register.tuple())
        .map(Tuple::together);
    let arguments = arguments.map(|Tuple { file, bytes }| {
        Part::new(ValueId::new(usize::from(file == File::Vector)), bytes.offset, bytes.len)
    });
    builder.push(Kind::Opaque, &[], &arguments.collect::<Vec<_>>(), None);
    (0..before.body.blocks.len()).for_each(|block| builder.block(block));
    let Builder { problem, allocation, inst_lines, edit_lines, .. } = builder;
    let names = |part: Part| match FILES[part.value.index()] {
        File::Condition => "$scc".to_owned(),
        File::Scalar if part.offset == banks::M0 * DWORD => "$m0".to_owned(),
        file => {
            Tuple { file, bytes: Bytes { offset: part.offset, len: part.bytes.max(2) } }.apart().to_string()
        }
    };
    let blocks: PrimaryMap<BlockId, u32> = (0..before.body.blocks.len() as u32).collect();
    Ok(Paired {
        problem,
        allocation,
        after,
        inst_lines,
        edit_lines,
        guesses: Vec::new(),
        blocks,
        names: Box::new(names),
        slots: Slots::default(),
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
        let operands: Vec<Operand> = reads
            .iter()
            .map(|it| operand(Access::Read, it))
            .chain(writes.iter().map(|it| operand(Access::Write, it)))
            .collect();
        self.allocation.locations.extend(operands.iter().map(|it| kind.is_code().then(|| place(it.part))));
        self.inst_lines[self.problem.push(kind, &operands, &[])] = line.map(|line| line as u32);
    }

    fn original(&mut self, inst: &Inst, line: Option<usize>) {
        let (reads, writes) = (accesses(self.before, inst, false), accesses(self.before, inst, true));
        match inst.role {
            Role::Debug | Role::Bundle | Role::Kill => {}
            Role::Undefine => self.push(Kind::Undefine, &[], &writes, line),
            _ => self.push(Kind::Opaque, &reads, &writes, line),
        }
    }

    fn block(&mut self, position: usize) {
        let (ours, theirs) = (&self.before.body, &self.after.body);
        let mut lines = theirs.blocks[position].insts.clone();
        let originals = &ours.insts[ours.blocks[position].insts.clone()];
        for (at, inst) in originals.iter().enumerate() {
            // The lines that stand for this one end with the first that does its work, and cannot go
            // past the next instruction that is left as it was.
            let is_same = |ours: &Inst, line: usize| {
                Signature::of(self.before, ours) == Signature::of(self.after, &theirs.insts[line])
                    && accesses(self.before, ours, false) == accesses(self.after, &theirs.insts[line], false)
            };
            let found = if is_rewritten(self.before, inst) {
                let fixed = originals[at + 1..].iter().find(|it| !is_rewritten(self.before, it));
                let end = fixed
                    .and_then(|fixed| lines.clone().find(|&line| is_same(fixed, line)))
                    .unwrap_or(lines.end);
                self.replacement(inst, lines.start..end)
            } else {
                let is_alike = |&line: &usize| theirs.insts[line].opcode == inst.opcode;
                // Whole-wave registers are renumbered on the way, so those lines change too.
                lines
                    .clone()
                    .find(|&line| is_same(inst, line))
                    .filter(|_| !matches!(inst.role, Role::Spill | Role::Reload))
                    .or_else(|| lines.clone().find(is_alike))
            };
            if let Some(found) = found {
                self.added(lines.start..found, Some(inst));
                lines.start = found + 1;
            }
            self.original(inst, found);
        }
        self.added(lines, None);
        self.push(Kind::Branch(Decision::Opaque), &[], &[], None);
        let id = self.problem.end_block();
        self.problem.blocks[id].successors =
            ours.blocks[position].successors.iter().map(|&next| BlockId::new(next)).collect();
    }

    /// The line among `lines` by which all the results of `inst` are written, or else all its sources read.
    fn replacement(&self, inst: &Inst, lines: std::ops::Range<usize>) -> Option<usize> {
        let general = |writes| {
            accesses(self.before, inst, writes)
                .into_iter()
                .filter(|it| FILES[it.value.index()] != File::Condition)
                .collect::<Vec<_>>()
        };
        let writes = !general(true).is_empty();
        let mut missing = general(writes);
        let has_work = !missing.is_empty() || inst.text.contains(" :: ");
        let same_opcode = lines.clone().find(|&line| {
            self.after.body.insts[line].opcode == inst.opcode
                && missing
                    .iter()
                    .all(|it| accesses(self.after, &self.after.body.insts[line], writes).contains(it))
        });
        same_opcode.or_else(|| {
            lines.filter(|_| has_work).find(|&line| {
                let (line, is_memory) = (&self.after.body.insts[line], inst.text.contains(" :: "));
                let done = accesses(self.after, line, writes);
                missing.retain(|it| !done.contains(it) || is_memory && !line.text.contains(" :: "));
                missing.is_empty() && line.text.contains(" :: ") == is_memory
            })
        })
    }

    /// Adds what some new lines destroy. `served` is the instruction that they lead up to.
    fn added(&mut self, lines: std::ops::Range<usize>, served: Option<&Inst>) {
        let body = &self.after.body;
        let touches =
            |line: usize, part: &Part, writes| accesses(self.after, &body.insts[line], writes).contains(part);
        let results = served
            .filter(|it| is_rewritten(self.before, it))
            .map(|it| accesses(self.before, it, true))
            .unwrap_or_default();
        for line in lines.clone().filter(|&line| {
            !matches!(body.insts[line].role, Role::Spill | Role::Undefine | Role::Kill | Role::Bundle)
        }) {
            for part in accesses(self.after, &body.insts[line], true) {
                // A register that is read first and written again later is being saved and put back.
                let first = lines.clone().find(|&other| touches(other, &part, true)).unwrap_or(line);
                let is_saved = (lines.start..=first).any(|other| touches(other, &part, false));
                let is_restored = is_saved
                    && (first + 1..body.insts.len().min(lines.end + RESTORE_DISTANCE))
                        .any(|other| touches(other, &part, true));
                if !is_restored && !results.contains(&part) && !self.is_restoring(line, &part) {
                    let before = InstId::new(self.problem.insts().len());
                    self.allocation.edits.push((
                        before,
                        Edit::Destroy { at: place(part), bytes: part.bytes, lanes: Lanes::Running },
                    ));
                    self.edit_lines.push(line as u32);
                }
            }
        }
    }

    /// Whether a line reloads what frame lowering itself stored a little earlier, to borrow the register.
    fn is_restoring(&self, line: usize, part: &Part) -> bool {
        let insts = &self.after.body.insts;
        let slot = |inst: &Inst| {
            inst.text
                .rsplit_once("%stack.")
                .map(|(_, rest)| rest.split([',', ')', ' ']).next().unwrap_or_default().to_owned())
        };
        let stores = |earlier: &Inst| {
            earlier.text.contains("(store ")
                && slot(earlier) == slot(&insts[line])
                && accesses(self.after, earlier, false).contains(part)
        };
        insts[line].text.contains("(load ")
            && slot(&insts[line]).is_some()
            && insts[line.saturating_sub(8 * RESTORE_DISTANCE)..line].iter().any(stores)
    }
}

/// How many lines after the instruction that borrowed a register it may be put back.
const RESTORE_DISTANCE: usize = 4;
