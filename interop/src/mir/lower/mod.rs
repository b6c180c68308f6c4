//! Turns a machine function, as it stands before register allocation, into an allocation problem.
//!
//! Each virtual register is a value. The physical registers that the code names are one value for
//! each file, with fixed operands. The SGPRs that a function owes its caller are another, written at
//! the entry and read at each return, so saving them is ordinary spilling and is checked as such.

mod edges;
mod effects;
mod flags;
mod operands;
mod values;
mod whole_wave;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{self, Caps, DWORD, File};
use wavecheck_amd::exec::Form;
use wavecheck_amd::target::Target;
use wavecheck_core::problem::{
    BlockId, ClobberId, Constraint, Decision, InstId, Kind, Operand, Operation, Part, Problem, RegisterSet,
    ValueId,
};
use wavecheck_core::source::{ParseError, Span};

use super::body::{Inst, OperandKind};
use super::convention::Preserved;
use super::module::Function;
use super::opcode::{Branch, Role, TERMINATOR_SUFFIX};
use super::pair::Matching;
use super::register::Tuple;
use edges::{ExecChange, Segment};
use flags::FlagRegisters;
pub(super) use operands::Binding;
use operands::Operands;
pub(super) use values::VGPRS;
use values::{Name, Values};

/// The frame pointer and the base pointer, which LLVM saves only later, in frame lowering.
const FRAME_REGISTERS: [u16; 2] = [33, 34];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LowerError {
    /// The text is not what llc prints before register allocation.
    #[error(transparent)]
    Invalid(#[from] ParseError),
    /// It is, but wavecheck cannot allocate it.
    #[error(transparent)]
    Unsupported(ParseError),
}

/// A function, its problem, and the links between the two.
pub struct Lowered<'a> {
    pub function: Function<'a>,
    pub problem: Problem,
    pub(super) origins: PrimaryMap<InstId, Origin>,
    /// For each of the body's operands.
    pub(super) bindings: Vec<Option<Binding>>,
    /// The blocks that some lanes sit out between two of their edges.
    pub(super) parked_in: SecondaryMap<BlockId, bool>,
    /// The value of the SGPRs that the function owes its caller.
    pub(super) owed: Option<ValueId>,
    names: PrimaryMap<ValueId, Name>,
}

/// What an instruction of the problem stands for.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) block: u32,
    /// A part of the body's instructions: none, one, a bundle or the branches that end a block.
    pub(super) insts: Range<u32>,
}

impl Lowered<'_> {
    /// The line that `inst` came from, or else its block's label.
    pub fn span(&self, inst: InstId) -> Span {
        let (body, Origin { block, insts }) = (&self.function.body, &self.origins[inst]);
        let line = body.insts[insts.start as usize..insts.end as usize].first().map(|inst| inst.text);
        self.function.span(line.unwrap_or(body.blocks[*block as usize].label))
    }

    /// What the text calls these bytes.
    pub fn name(&self, part: Part) -> String {
        self.names[part.value].of_part(part, self.problem.values[part.value].bytes)
    }

    /// Such as `bb.3`. Several blocks of the problem can share one.
    pub fn block_name(&self, block: BlockId) -> String {
        let position = self.problem.blocks[block].insts().next().map_or(0, |inst| self.origins[inst].block);
        format!("bb.{}", self.function.body.blocks[position as usize].number)
    }
}

/// The problem of allocating `function`.
pub fn lower(function: Function<'_>, target: Target, caps: Caps) -> Result<Lowered<'_>, LowerError> {
    let wave = function.wave(target.default_wave_size());
    let mut problem = Problem::new(wave, banks::banks(target, wave, function.budget(target, wave, caps)));
    function.reserved().for_each(|tuple| reserve(&mut problem, tuple));
    lower_for(Purpose::Allocating(target), function, problem)
}

pub(super) fn reserve(problem: &mut Problem, Tuple { file, bytes }: Tuple) {
    let allocatable = &mut problem.banks[file.bank()].allocatable;
    allocatable.grow(bytes.registers().end);
    allocatable.remove_range(bytes.registers());
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'p> {
    /// Constraints must be sure to be enough.
    Allocating(Target),
    /// Constraints must be sure to be needed. AGPRs follow the VGPRs in one bank, because LLVM moves a
    /// value from either to the other.
    Checking(&'p Matching),
}

/// `problem` has its banks, and nothing else yet.
pub(super) fn lower_for<'a>(
    purpose: Purpose,
    function: Function<'a>,
    mut problem: Problem,
) -> Result<Lowered<'a>, LowerError> {
    let mut lowerer = Lowerer {
        function: &function,
        purpose,
        whole_wave: None,
        flags: matches!(purpose, Purpose::Checking(matching) if matching.follows_flags)
            .then(|| FlagRegisters::of(&function.body)),
        values: Values::new(
            &function,
            if let Purpose::Allocating(target) = purpose { Some(target) } else { None },
            &mut problem,
        ),
        problem,
        origins: PrimaryMap::with_capacity(function.body.insts.len() + function.body.blocks.len()),
        bindings: vec![None; function.body.operands.len()],
        operands: Operands::default(),
        segments: Vec::new(),
        open: Segment::default(),
        block: 0,
        owed: Vec::new(),
        operations: FxHashMap::default(),
        clobbers: Vec::new(),
    };
    lowerer.entry()?;
    (0..function.body.blocks.len()).try_for_each(|block| lowerer.lower_block(block))?;
    let Lowerer { mut problem, values, origins, bindings, segments, owed, .. } = lowerer;
    let parked_in = edges::link(&mut problem, &function.body, &segments);
    let owed = owed.first().map(|operand| operand.part.value);
    Ok(Lowered { function, problem, origins, bindings, parked_in, owed, names: values.names })
}

struct Lowerer<'a, 'f> {
    function: &'f Function<'a>,
    purpose: Purpose<'f>,
    /// While every lane is turned on, the mask of those that ran before.
    whole_wave: Option<Part>,
    flags: Option<FlagRegisters>,
    problem: Problem,
    values: Values<'a>,
    origins: PrimaryMap<InstId, Origin>,
    bindings: Vec<Option<Binding>>,
    /// Those of the instruction in hand.
    operands: Operands,
    segments: Vec<Segment>,
    open: Segment,
    block: usize,
    /// What each return reads.
    owed: Vec<Operand>,
    operations: FxHashMap<(&'a str, &'a str), Operation>,
    clobbers: Vec<(Preserved, ClobberId)>,
}

impl<'a> Lowerer<'a, '_> {
    fn invalid(&self, place: &str, message: impl Into<String>) -> LowerError {
        LowerError::Invalid(ParseError::new(self.function.span(place), message))
    }

    fn unsupported(&self, place: &str, message: impl Into<String>) -> LowerError {
        LowerError::Unsupported(ParseError::new(self.function.span(place), message))
    }

    /// The instruction that writes the arguments.
    fn entry(&mut self) -> Result<(), LowerError> {
        let function = self.function;
        if let Some(block) = function.body.blocks.iter().find(|block| block.successors.contains(&0)) {
            return Err(self.invalid(block.label, "this block branches to the function's entry"));
        }
        let mut written = Vec::new();
        for &(register, _) in &function.body.blocks[0].live_ins {
            let Some((part, constraint)) = self.values.physical(register) else { continue };
            written.push(Operand::write(part, constraint));
        }
        let is_checking = matches!(self.purpose, Purpose::Checking(_));
        // A function that need not save its caller's registers must still restore those that it does save.
        let is_owed = |register| match self.purpose {
            Purpose::Checking(matching) if matching.holds_exec(register) => false,
            Purpose::Checking(matching) if function.attributes.may_skip_saving() => matching.saves(register),
            _ => true,
        };
        if !function.is_entry() {
            let preserved = function.owes().ok_or_else(|| {
                self.unsupported(function.name, "this function's calling convention is not supported")
            })?;
            let value = self.values.whole_file(&mut self.problem, File::Scalar, Name::Owed);
            let is_argument = |register: u16| {
                let mut arguments = function.body.blocks[0].live_ins.iter().filter_map(|(it, _)| it.tuple());
                arguments.any(|it| it.file == File::Scalar && it.bytes.registers().contains(&register.into()))
            };
            for register in (0..banks::VCC)
                .filter(|&register| preserved.contains(File::Scalar, register) && is_owed(register))
            {
                let part = Part::new(value, register * DWORD, DWORD);
                if is_argument(register) {
                    return Err(self.unsupported(function.name, "an argument is in a callee-saved SGPR"));
                } else if !(self.values.is_stack_register(File::Scalar, part.offset)
                    || is_checking && FRAME_REGISTERS.contains(&register))
                {
                    written.push(Operand::write(part, Constraint::Fixed(part.offset)));
                    self.owed.push(Operand::read(part, Constraint::Fixed(part.offset)));
                }
            }
        }
        self.operands.list = written;
        self.push(Kind::Opaque, 0..0);
        Ok(())
    }

    fn lower_block(&mut self, position: usize) -> Result<(), LowerError> {
        let body = &self.function.body;
        let block = &body.blocks[position];
        self.block = position;
        let count_from_end = |end: usize, test: fn(&Inst) -> bool| {
            end - body.insts[block.insts.start..end].iter().rev().take_while(|inst| test(inst)).count()
        };
        let returns = block.successors.is_empty()
            && body.insts[block.insts.clone()].last().is_some_and(|last| last.role == Role::Return);
        let branches = match returns {
            true => block.insts.end - 1,
            false => count_from_end(block.insts.end, |inst| matches!(inst.role, Role::Branch(_))),
        };
        let terminators = count_from_end(branches, |inst| inst.opcode.ends_with(TERMINATOR_SUFFIX));
        let mut at = block.insts.start;
        while at < branches {
            let is_whole = |inst: &&Inst| inst.bundled && matches!(self.purpose, Purpose::Allocating(_));
            let end = at + 1 + body.insts[at + 1..branches].iter().take_while(is_whole).count();
            self.instruction(at..end)?;
            if self.open.change != ExecChange::None && (end < terminators || returns) {
                self.push(Kind::Branch(Decision::Opaque), end..end);
                self.end_segment(false);
            }
            at = end;
        }
        self.branch(branches..block.insts.end, returns)?;
        self.end_segment(true);
        Ok(())
    }

    fn end_segment(&mut self, ends_block: bool) {
        self.problem.end_block();
        self.segments.push(Segment { block: self.block, ends_block, ..std::mem::take(&mut self.open) });
    }

    fn branch(&mut self, insts: Range<usize>, returns: bool) -> Result<(), LowerError> {
        let body = &self.function.body;
        self.gather(insts.clone())?;
        let lines = &body.insts[insts.clone()];
        let is_loose = |operand: &Operand| !returns && matches!(operand.constraint, Constraint::Class(_));
        if self.operands.list.iter().any(|operand| operand.access.writes() || is_loose(operand)) {
            return Err(self.unsupported(lines[0].text, "a branch with such operands is not supported"));
        }
        if returns {
            self.operands.list.extend(&self.owed);
        }
        let target = lines.first().and_then(|line| match body.operands(line).first()?.kind {
            OperandKind::Block(target) => Some(target as usize),
            _ => None,
        });
        let block = &body.blocks[self.block];
        let on_vcc = self.flags.as_ref().filter(|_| {
            self.operands.list.first().is_some_and(|it| it.part.bytes == self.problem.mask_bytes())
        });
        let (decision, is_taken_if_empty) = match (lines.first().map(|line| line.role), on_vcc) {
            (Some(Role::Branch(Branch::OnExec { if_empty })), _) => (Decision::FirstIfNoLaneRuns, if_empty),
            (Some(Role::Branch(Branch::OnVcc { if_empty })), Some(flags)) => (
                Decision::FirstIfEmpty {
                    is_flag: flags.leave_one_in_vcc(body, &body.insts[block.insts.clone()]),
                },
                if_empty,
            ),
            _ => (Decision::Opaque, false),
        };
        // Another conditional branch may lead to the same block, whatever the mask is.
        let is_alone = lines.iter().skip(1).all(|line| line.role == Role::Branch(Branch::Always));
        let has_two_ways = decision != Decision::Opaque && block.successors.len() == 2 && is_alone;
        self.open.empty_edge = block
            .successors
            .iter()
            .copied()
            .find(|&it| has_two_ways && (Some(it) == target) == is_taken_if_empty);
        let decision = if self.open.empty_edge.is_some() { decision } else { Decision::Opaque };
        self.push(Kind::Branch(decision), insts);
        Ok(())
    }

    fn instruction(&mut self, insts: Range<usize>) -> Result<(), LowerError> {
        let inst = &self.function.body.insts[insts.start];
        match inst.role {
            Role::Unlowered => {
                let message = format!(
                    "{} belongs to an earlier stage: stop llc with `-stop-before=greedy`",
                    inst.opcode
                );
                return Err(self.invalid(inst.opcode, message));
            }
            Role::Spill | Role::Reload => {
                return Err(self.invalid(
                    inst.opcode,
                    "this function is already allocated: stop llc with `-stop-before=greedy`",
                ));
            }
            Role::EnterWholeWave | Role::LeaveWholeWave | Role::SetInactive
                if matches!(self.purpose, Purpose::Checking(_)) =>
            {
                return self.whole_wave_instruction(insts.start);
            }
            Role::WholeWave | Role::EnterWholeWave | Role::LeaveWholeWave | Role::SetInactive => {
                return Err(self.unsupported(inst.opcode, "this use of whole-wave mode is not supported"));
            }
            Role::Branch(_) => {
                return Err(self.invalid(inst.opcode, "a branch must come at the end of its block"));
            }
            // It stays where it is, between the instructions of the problem.
            Role::Debug => return Ok(()),
            _ => {}
        }
        if insts.len() == 1
            && let Some(kind) = self.renaming(inst)?
        {
            self.push(kind, insts.clone());
            if let (Some(rest), Purpose::Checking(_)) = (self.operands.left_undefined.take(), self.purpose) {
                self.operands.list.push(Operand::write(rest, Constraint::None));
                self.push(Kind::Undefine, insts.end..insts.end);
            }
            return Ok(());
        }
        match (self.purpose, inst.role) {
            (Purpose::Checking(_), Role::Kill | Role::Bundle) => return Ok(()),
            (Purpose::Checking(matching), Role::Copy | Role::Undefine)
                if !matching.has_partner(insts.start) =>
            {
                return Err(self.unsupported(inst.text, "this writes more than its first operand"));
            }
            _ => {}
        }
        self.gather(insts.clone())?;
        self.add_effects(insts.clone())?;
        let kind = self.kind(inst, insts.clone())?;
        self.push(kind, insts);
        Ok(())
    }

    fn kind(&mut self, first: &Inst<'a>, insts: Range<usize>) -> Result<Kind, LowerError> {
        let body = &self.function.body;
        if let Purpose::Checking(matching) = self.purpose
            && let Some(operation) = matching.operations[insts.start]
        {
            return Ok(Kind::Pure(operation));
        }
        let mut operands = body.insts[insts].iter().flat_map(|inst| body.operands(inst));
        if let Some(mask) = operands.find(|operand| operand.kind == OperandKind::RegisterMask) {
            let preserved = self.function.preserved_by(mask.text).ok_or_else(|| {
                self.unsupported(mask.text, "it is not known which registers this call preserves")
            })?;
            return Ok(Kind::Call(self.clobber(preserved)));
        }
        let Some(constant) = self.constant(first).filter(|_| matches!(self.purpose, Purpose::Allocating(_)))
        else {
            return Ok(Kind::Opaque);
        };
        let next = Operation(self.operations.len() as u32);
        Ok(Kind::Pure(*self.operations.entry((first.opcode, constant)).or_insert(next)))
    }

    /// The immediate that `inst` moves to a virtual register, if that is all it does.
    fn constant(&self, inst: &Inst<'a>) -> Option<&'a str> {
        let is_move = matches!(inst.role, Role::VectorMove | Role::Bitwise { function: Form::Move, .. });
        let [_, source, rest @ ..] = self.function.body.operands(inst) else { return None };
        let is_plain =
            rest.iter().all(|operand| operand.kind == OperandKind::Annotation || operand.is_exec());
        let has_one_result =
            matches!(self.operands.list[..], [Operand { constraint: Constraint::Class(_), .. }]);
        let is_repeatable =
            is_move && is_plain && has_one_result && !inst.opcode.ends_with(TERMINATOR_SUFFIX);
        (is_repeatable && source.kind == OperandKind::Immediate).then_some(source.text)
    }

    fn clobber(&mut self, preserved: Preserved) -> ClobberId {
        if let Some(&(_, known)) = self.clobbers.iter().find(|(it, _)| *it == preserved) {
            return known;
        }
        let destroyed = self.problem.banks.iter().map(|(id, bank)| {
            let is_kept = |register: u16| match register.checked_sub(VGPRS) {
                Some(agpr) => preserved.contains(File::Accumulator, agpr),
                None => preserved.contains(File::of(id), register),
            };
            let lost = (0..bank.registers).filter(|&register| !is_kept(register));
            lost.map(usize::from).collect::<RegisterSet>()
        });
        let clobber = self.problem.clobbers.push(destroyed.collect());
        self.clobbers.push((preserved, clobber));
        clobber
    }

    /// Adds the instruction whose operands are in hand.
    fn push(&mut self, kind: Kind, insts: Range<usize>) {
        let Operands { list, effects, .. } = &mut self.operands;
        self.open.has_lane_operand |= list.iter().any(|operand| self.problem.is_masked(operand));
        self.problem.push(kind, list, effects);
        self.origins.push(Origin { block: self.block as u32, insts: insts.start as u32..insts.end as u32 });
        list.clear();
        effects.clear();
    }
}
