//! Turns a machine function, as it stands before register allocation, into an allocation problem.
//!
//! Each virtual register is a value. The physical registers that the code names are one value for
//! each file, with fixed operands. The SGPRs that a function owes its caller are another, written at
//! the entry and read at each return, so saving them is ordinary spilling and is checked as such.

mod blocks;
mod edges;
mod effects;
mod entry;
mod inactive_lanes;
mod operands;
mod unread;
mod values;
mod whole_quad;
mod whole_wave;

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    BlockId, ClobberId, Constraint, InstId, Kind, Operand, Operation, Part, Problem, RegisterSet, ValueId,
};
use wavecheck_core::source::ParseError;

use super::stand_ins::FIRST_STAND_INS;
use super::{
    AGPRS, BASE_POINTER, CallMask, FRAME_POINTER, Function, Halves, Inst, LOW_VGPRS, OperandKind, Preserved,
    Role, Traits, Tuple, VGPRS,
};
use crate::banks::{self, Budget, File};
use crate::function::Logic;
use crate::target::Target;
use edges::Segment;
use inactive_lanes::InactiveLanes;
pub use inactive_lanes::adds_lanes;
pub use operands::Binding;
use operands::Operands;
pub use values::Names;
use values::{IMAGINARY_HOMES, Values};
use whole_quad::WholeQuad;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LowerError {
    /// The text is not what llc prints before register allocation.
    #[error(transparent)]
    Invalid(#[from] ParseError),
    /// It is, but wavecheck cannot allocate it.
    #[error(transparent)]
    Unsupported(ParseError),
    /// Each line is, but together they make no valid problem.
    #[error(transparent)]
    Malformed(ParseError),
}

/// The way between a function and its problem.
pub struct Links {
    pub origins: PrimaryMap<InstId, Origin>,
    /// For each of the body's operands.
    pub bindings: Vec<Option<Binding>>,
    /// The blocks in which some lanes are inactive, between two of their edges.
    pub inactive_in: SecondaryMap<BlockId, bool>,
    /// The value of the SGPRs that the function owes its caller.
    pub owed: Option<ValueId>,
    pub names: Names,
}

/// What an instruction of the problem stands for.
#[derive(Clone)]
pub struct Origin {
    pub block: u32,
    /// A part of the body's instructions: none, one, a bundle or the branches that end a block.
    pub insts: Range<u32>,
}

impl Links {
    /// Such as `bb.3`. Several blocks of the problem can share one.
    pub fn block_name(&self, function: &Function, problem: &Problem, block: BlockId) -> String {
        let position = problem.blocks[block].insts().next().map_or(0, |inst| self.origins[inst].block);
        format!("bb.{}", function.body.blocks[position as usize].number)
    }
}

/// What a validator has established about another compiler's allocation of the function. The lowering believes it all.
pub struct Checking<'c> {
    pub wave: WaveSize,
    pub after: &'c Function<'c>,
    /// For each instruction that is rematerialized or left out, what it computes.
    pub operations: &'c [Option<Operation>],
    /// The register that each operand has in `after`.
    pub registers: &'c [Option<Tuple>],
    /// What cannot matter of some sources, by the index of the operand.
    pub unread: &'c FxHashMap<usize, Halves>,
    /// What is undefined at the end of a block, by its position and the virtual register.
    pub undefined_at_exits: &'c BTreeMap<(usize, u32), Halves>,
    /// For each block, whether `vcc` has all active lanes or none at its end. Without it no branch on `vcc` is followed.
    pub tests_flag: Option<&'c [bool]>,
    /// The SGPRs in which `after` saves exec. Frame lowering then keeps them for the caller.
    pub exec_copy: Option<Tuple>,
    /// The SGPRs whose incoming values `after` stores before it does anything else.
    pub saved_sgprs: &'c [u16],
}

/// The problem of allocating `function`.
pub fn for_allocating(
    function: &Function,
    target: Target,
    wave: WaveSize,
    budget: Budget,
) -> Result<(Problem, Links), LowerError> {
    let (mut problem, reserved) =
        (Problem::new(wave, banks::banks(target, wave, budget)), &function.reserved);
    let usual = [FRAME_POINTER, BASE_POINTER].into_iter().filter(|_| !function.is_entry()).map(Tuple::sgpr);
    let pointers = [reserved.frame_pointer, reserved.exec_copy].into_iter().flatten().chain(usual);
    for tuple in pointers.chain(reserved.stack_registers()).chain(reserved.temporaries.iter().copied()) {
        reserve(&mut problem, tuple);
    }
    lower(Purpose::Allocating(target), function, problem)
}

/// The problem that another compiler's allocation of `function` must solve. It has room for the registers of any GPU.
pub fn for_checking(function: &Function, checking: &Checking) -> Result<(Problem, Links), LowerError> {
    let (wave, target) = (checking.wave, Target::default());
    let mut problem = Problem::new(wave, banks::banks(target, wave, Budget::of(target)));
    for (file, registers, allocatable) in
        [(File::Scalar, banks::M0 + 1, banks::VCC + 2), (File::Vector, VGPRS + AGPRS, VGPRS + AGPRS)]
    {
        let bank = &mut problem.banks[file.bank()];
        (bank.registers, bank.allocatable) = (registers, register_set(0..allocatable));
        bank.occupancy.clear();
    }
    for (_, Tuple { file, bytes }) in &checking.after.stand_ins {
        let bank = &mut problem.banks[file.bank()];
        bank.registers = bank.registers.max(bytes.registers().end as u16);
        bank.allocatable.grow(bank.registers.into());
        bank.allocatable.insert_range(bytes.registers());
    }
    let reserved = &function.reserved;
    reserved.stack_registers().chain(reserved.frame_pointer).for_each(|tuple| reserve(&mut problem, tuple));
    lower(Purpose::Checking(checking), function, problem)
}

fn reserve(problem: &mut Problem, Tuple { file, bytes }: Tuple) {
    let allocatable = &mut problem.banks[file.bank()].allocatable;
    allocatable.grow(bytes.registers().end);
    allocatable.remove_range(bytes.registers());
}

fn register_set(registers: Range<u16>) -> RegisterSet {
    let mut set = RegisterSet::with_capacity(registers.end.into());
    set.insert_range(usize::from(registers.start)..);
    set
}

#[derive(Clone, Copy)]
enum Purpose<'p> {
    /// Constraints must be sure to be enough.
    Allocating(Target),
    /// Constraints must be sure to be needed. AGPRs follow the VGPRs in one bank, because LLVM moves a
    /// value from either to the other.
    Checking(&'p Checking<'p>),
}

impl Purpose<'_> {
    fn is_checking(self) -> bool {
        matches!(self, Purpose::Checking(_))
    }
}

/// `problem` has its banks, and nothing else yet.
fn lower(
    purpose: Purpose,
    function: &Function,
    mut problem: Problem,
) -> Result<(Problem, Links), LowerError> {
    let mut lowerer = Lowerer {
        function,
        purpose,
        whole_wave: None,
        whole_quad: WholeQuad::default(),
        inactive_lanes: (!purpose.is_checking()).then(|| InactiveLanes::of(&function.body)),
        values: Values::new(
            function,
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
    lowerer.spread_wwm_values();
    lowerer.keep_wwm_values_out_of_agprs();
    let Lowerer { mut problem, values, origins, bindings, segments, owed, .. } = lowerer;
    let inactive_in = edges::link(&mut problem, &function.body, &segments);
    let owed = owed.first().map(|operand| operand.part.value);
    Ok((problem, Links { origins, bindings, inactive_in, owed, names: values.names }))
}

struct Lowerer<'a, 'f> {
    function: &'f Function<'a>,
    purpose: Purpose<'f>,
    /// In WWM, the mask of the lanes that were active before.
    whole_wave: Option<Part>,
    whole_quad: WholeQuad,
    /// None when checking.
    inactive_lanes: Option<InactiveLanes>,
    problem: Problem,
    values: Values,
    origins: PrimaryMap<InstId, Origin>,
    bindings: Vec<Option<Binding>>,
    /// Those of the instruction in hand.
    operands: Operands,
    segments: Vec<Segment>,
    open: Segment,
    block: usize,
    /// What each return reads.
    owed: Vec<Operand>,
    operations: FxHashMap<(&'a str, i64), Operation>,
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
        match inst.role() {
            Role::Unlowered => {
                let message =
                    format!("{} belongs to an earlier stage: stop llc with `-stop-before=greedy`", inst.name);
                return Err(self.invalid(inst.name, message));
            }
            Role::Spill(_) | Role::Reload(_) => {
                return Err(self.invalid(
                    inst.name,
                    "this function is already allocated: stop llc with `-stop-before=greedy`",
                ));
            }
            Role::EnterWholeWave | Role::LeaveWholeWave | Role::SetInactive if self.purpose.is_checking() => {
                return self.whole_wave_instruction(insts.start);
            }
            Role::WholeWaveCopy => {
                return Err(self.unsupported(inst.name, "this use of WWM is not supported"));
            }
            Role::Unknown => return Err(self.unsupported(inst.name, "this opcode is not known")),
            Role::Branch(_) => {
                return Err(self.invalid(inst.name, "a branch must come at the end of its block"));
            }
            // It stays where it is, between the instructions of the problem.
            Role::Debug => return Ok(()),
            _ => {}
        }
        if insts.len() == 1
            && let Some(kind) = self.renaming(inst)?
        {
            self.mark_inactive_lanes(insts.start, kind)?;
            self.push(kind, insts.clone());
            if let (Some(rest), Purpose::Checking(_)) = (self.operands.left_undefined.take(), self.purpose) {
                self.operands.list.push(Operand::write(rest, Constraint::None));
                self.push(Kind::Undefine, insts.end..insts.end);
            }
            return Ok(());
        }
        match (self.purpose, inst.role()) {
            (Purpose::Checking(_), Role::Kill | Role::Bundle) => return Ok(()),
            (Purpose::Checking(_), Role::Copy) if self.function.body.is_identity_copy(inst) => return Ok(()),
            (Purpose::Checking(_), Role::Copy | Role::Undefine)
                if !self.function.survives_allocation(inst) =>
            {
                return Err(self.unsupported(inst.text, "this writes more than its first operand"));
            }
            _ => {}
        }
        self.read_in_helpers(insts.start)?;
        self.gather(insts.clone())?;
        self.leave_out_unread(insts.start);
        self.add_effects(insts.clone())?;
        self.follow_helpers(insts.start);
        let kind = self.kind(inst, insts.clone())?;
        self.mark_inactive_lanes(insts.start, kind)?;
        if inst.role() == Role::IncomingExec && !self.purpose.is_checking() {
            self.take_incoming_exec(inst);
        }
        self.push(kind, insts);
        Ok(())
    }

    fn kind(&mut self, first: &Inst<'a>, insts: Range<usize>) -> Result<Kind, LowerError> {
        let body = &self.function.body;
        if let Purpose::Checking(checking) = self.purpose
            && let Some(operation) = checking.operations[insts.start]
        {
            return Ok(Kind::Pure(operation));
        }
        let mut operands = body.insts[insts].iter().flat_map(|inst| body.operands(inst));
        let call = operands.find_map(|it| {
            if let OperandKind::CallMask(mask) = it.kind { Some((it.text, mask)) } else { None }
        });
        if let Some((text, mask)) = call {
            let CallMask::Convention(preserved) = body.call_masks[mask as usize] else {
                return Err(self.unsupported(text, "it is not known which registers this call preserves"));
            };
            return Ok(Kind::Call(self.clobber(preserved)));
        }
        let Some(constant) = self.constant(first).filter(|_| !self.purpose.is_checking()) else {
            return Ok(Kind::Opaque);
        };
        let next = Operation(self.operations.len() as u32);
        Ok(Kind::Pure(*self.operations.entry((first.name, constant)).or_insert(next)))
    }

    /// The immediate that `inst` moves to a virtual register, if that is all it does.
    fn constant(&self, inst: &Inst<'a>) -> Option<i64> {
        let is_move = matches!(inst.role(), Role::VectorMove | Role::Bitwise { function: Logic::Move, .. });
        let [_, source, rest @ ..] = self.function.body.operands(inst) else { return None };
        let is_plain =
            rest.iter().all(|operand| operand.kind == OperandKind::Annotation || operand.is_exec());
        let has_one_result =
            matches!(self.operands.list[..], [Operand { constraint: Constraint::Class(_), .. }]);
        let is_pure = is_move && is_plain && has_one_result && !inst.is(Traits::TERMINATOR);
        source.immediate().filter(|_| is_pure)
    }

    fn clobber(&mut self, preserved: Preserved) -> ClobberId {
        if let Some(&(_, known)) = self.clobbers.iter().find(|(it, _)| *it == preserved) {
            return known;
        }
        // A call costs the checker time for each register that it destroys.
        let is_high = |it: Tuple| {
            it.file == File::Vector && (LOW_VGPRS..VGPRS).contains(&(it.bytes.registers().end as u16 - 1))
        };
        let has_high_vgprs = matches!(self.purpose, Purpose::Checking(it) if it.after.body.operands.iter().filter_map(|it| it.tuple()).any(is_high));
        let destroyed = self.problem.banks.iter().map(|(id, bank)| {
            let file = File::of(id);
            let is_kept = |register: u16| match register {
                _ if FIRST_STAND_INS.get(file as usize).is_some_and(|&first| register >= first) => true,
                _ if file == File::Scalar
                    && self.purpose.is_checking()
                    && IMAGINARY_HOMES.contains(&register) =>
                {
                    true
                }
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
