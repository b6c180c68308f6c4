//! Turns a machine function, as it stands before register allocation, into an allocation problem.
//!
//! Each virtual register is a value. The physical registers that the code names are one value for
//! each file, with fixed operands. The SGPRs that a function owes its caller are another, written at
//! the entry and read at each return, so saving them is ordinary spilling and is checked as such.

mod blocks;
mod edges;
mod effects;
mod entry;
mod flags;
mod operands;
mod unread;
mod values;
mod whole_wave;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{self, Caps, File};
use wavecheck_amd::exec::Form;
use wavecheck_amd::target::Target;
use wavecheck_core::problem::{
    BlockId, ClobberId, Constraint, InstId, Kind, Operand, Operation, Part, Problem, RegisterSet, ValueId,
};
use wavecheck_core::source::{ParseError, Span};

use super::body::{Inst, OperandKind};
use super::convention::Preserved;
use super::module::Function;
use super::opcode::{Role, TERMINATOR_SUFFIX};
use super::pair::{Matching, is_identity_copy};
use super::register::{LOW_VGPRS, Tuple, VGPRS};
use super::stand_ins::FIRST_STAND_INS;
use edges::Segment;
use flags::FlagRegisters;
pub(super) use operands::Binding;
use operands::Operands;
use values::{Names, Values};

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
    pub(super) names: Names,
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
        self.names.of(&self.problem, part)
    }

    /// Such as `bb.3`. Several blocks of the problem can share one.
    pub fn block_name(&self, block: BlockId) -> String {
        format!("bb.{}", self.function.body.blocks[self.position(block) as usize].number)
    }

    /// That of the block of the text which `block` is a part of.
    pub(super) fn position(&self, block: BlockId) -> u32 {
        self.problem.blocks[block].insts().next().map_or(0, |inst| self.origins[inst].block)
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

pub(super) fn register_set(registers: Range<u16>) -> RegisterSet {
    let mut set = RegisterSet::with_capacity(registers.end.into());
    set.insert_range(usize::from(registers.start)..);
    set
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'p> {
    /// Constraints must be sure to be enough.
    Allocating(Target),
    /// Constraints must be sure to be needed. AGPRs follow the VGPRs in one bank, because LLVM moves a
    /// value from either to the other.
    Checking(&'p Matching),
}

impl Purpose<'_> {
    fn is_checking(self) -> bool {
        matches!(self, Purpose::Checking(_))
    }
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
            Role::EnterWholeWave | Role::LeaveWholeWave | Role::SetInactive if self.purpose.is_checking() => {
                return self.whole_wave_instruction(insts.start);
            }
            Role::Plain | Role::WholeWave if self.enters_whole_quad_mode(inst) => {
                return Err(self.unsupported(inst.opcode, "whole-quad mode is not supported"));
            }
            Role::WholeWave | Role::EnterWholeWave | Role::LeaveWholeWave | Role::SetInactive => {
                return Err(self.unsupported(inst.opcode, "this use of whole-wave mode is not supported"));
            }
            Role::Unknown => return Err(self.unsupported(inst.opcode, "this opcode is not known")),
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
            (Purpose::Checking(_), Role::Copy) if is_identity_copy(self.function, inst) => return Ok(()),
            (Purpose::Checking(matching), Role::Copy | Role::Undefine)
                if !matching.has_partner(insts.start) =>
            {
                return Err(self.unsupported(inst.text, "this writes more than its first operand"));
            }
            _ => {}
        }
        self.gather(insts.clone())?;
        self.leave_out_unread(insts.start);
        self.add_effects(insts.clone())?;
        let kind = self.kind(inst, insts.clone())?;
        self.push(kind, insts);
        Ok(())
    }

    fn enters_whole_quad_mode(&self, inst: &Inst<'a>) -> bool {
        let sets_exec = || self.function.body.operands(inst).first().is_some_and(|it| it.is_exec());
        inst.opcode == "ENTER_STRICT_WQM" || inst.opcode.starts_with("S_WQM_") && sets_exec()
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
        let Some(constant) = self.constant(first).filter(|_| !self.purpose.is_checking()) else {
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
        // A call costs the checker time for each register that it destroys.
        let has_high_vgprs = matches!(self.purpose, Purpose::Checking(matching) if matching.has_high_vgprs);
        let destroyed = self.problem.banks.iter().map(|(id, bank)| {
            let file = File::of(id);
            let is_kept = |register: u16| match register {
                _ if FIRST_STAND_INS.get(file as usize).is_some_and(|&first| register >= first) => true,
                ..LOW_VGPRS => preserved.contains(file, register),
                LOW_VGPRS..VGPRS => !has_high_vgprs,
                _ => preserved.contains(File::Accumulator, register - VGPRS),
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
