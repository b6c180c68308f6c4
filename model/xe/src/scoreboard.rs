//! The rules of the software scoreboard, as facts about single instructions.
//!
//! Hardware does not track which registers are in flight. An instruction either runs in an in-order
//! [`Pipe`], and is waited for by its distance in that pipe, or out of order, and is waited for by its
//! token. The executor, the annotator and the hazard checker each do their own bookkeeping with these facts.
//!
//! - A read after a write needs a wait. So does a write after a read or a write, unless both are in one
//!   pipe.
//! - One out-of-order [`Queue`] reads sources in the order of issue. So a write after a read needs no wait
//!   within it, and a wait for a later token of the queue frees the sources of the earlier ones.
//! - Only the registers of a [`File`] count.

use crate::isa::{
    Access, Detail, Extent, Form, Inst, Operand, Options, PipeName, Reg, Sfid, SyncFn, TokenUse, Type,
};
use crate::target::{Feature, Target};

/// Without [`Feature::SeparatePipes`] there is only `Integer`, and `Math` needs [`Feature::MathPipe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pipe {
    Float,
    Integer,
    Long,
    Math,
}

/// An out-of-order unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Send(Sfid),
    Math,
    Systolic,
}

/// Where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// It advances that pipe's count.
    InOrder(Pipe),
    OutOfOrder(Queue),
    /// `sync`, which only waits.
    None,
}

impl Pipe {
    pub const ALL: [Pipe; 4] = [Pipe::Float, Pipe::Integer, Pipe::Long, Pipe::Math];

    /// An instruction more than this many back in its own pipe has finished. The latest is 1 back.
    ///
    /// For XeHPC's long pipe iga64 has 12, where IGC and nGEN have 14. A checker takes this smaller number,
    /// and code that is generated takes [`Pipe::safe_depth`].
    pub fn depth(self, target: Target) -> u8 {
        if self == Pipe::Long { target.long_pipe_depth() } else { self.safe_depth() }
    }

    pub fn safe_depth(self) -> u8 {
        match self {
            Pipe::Float | Pipe::Integer => 10,
            Pipe::Long => 14,
            Pipe::Math => 18,
        }
    }

    /// How a distance names this pipe outright.
    pub fn name(self, target: Target) -> PipeName {
        match self {
            _ if !target.has(Feature::SeparatePipes) => PipeName::Inferred,
            Pipe::Float => PipeName::Float,
            Pipe::Integer => PipeName::Integer,
            Pipe::Long => PipeName::Long,
            Pipe::Math => PipeName::Math,
        }
    }
}

/// Branches and `nop` count in the integer pipe, as iga64 has it.
pub fn unit(target: Target, inst: &Inst) -> Unit {
    let result = inst.dst.ty();
    Unit::InOrder(match (inst.op.form(), inst.detail) {
        (Form::Sync, _) => return Unit::None,
        (_, Detail::Send(message)) => return Unit::OutOfOrder(Queue::Send(message.sfid)),
        (Form::Dpas, _) => return Unit::OutOfOrder(Queue::Systolic),
        (Form::Math, _) if target.has(Feature::MathPipe) => Pipe::Math,
        (Form::Math, _) => return Unit::OutOfOrder(Queue::Math),
        _ if !target.has(Feature::SeparatePipes) => Pipe::Integer,
        _ if result.is_some_and(|ty| is_long(target, ty)) => Pipe::Long,
        _ if target.has(Feature::LongSources) && source_types(inst).any(|ty| is_long(target, ty)) => {
            Pipe::Long
        }
        _ if result.is_some_and(Type::is_float) => Pipe::Float,
        _ => Pipe::Integer,
    })
}

fn is_long(target: Target, ty: Type) -> bool {
    ty == Type::Df || target.has(Feature::LongSources) && matches!(ty, Type::Q | Type::Uq)
}

fn source_types(inst: &Inst) -> impl Iterator<Item = Type> {
    inst.src.iter().filter_map(Operand::ty)
}

/// The pipe that a plain `@n` on `inst` means. It need not be the one that `inst` runs in.
pub fn inferred_pipe(target: Target, inst: &Inst) -> Pipe {
    if !target.has(Feature::SeparatePipes) {
        Pipe::Integer
    } else if source_types(inst).any(|ty| is_long(target, ty)) {
        Pipe::Long
    } else if source_types(inst).all(Type::is_float) && source_types(inst).next().is_some() {
        Pipe::Float
    } else {
        Pipe::Integer
    }
}

/// For each pipe of [`Pipe::ALL`], the `n` such that `inst` starts only when the `n`-th latest instruction
/// there, and all before it, have finished.
pub fn distance_waits(target: Target, inst: &Inst) -> [Option<u8>; 4] {
    let Some(distance) = inst.swsb.distance else { return [None; 4] };
    Pipe::ALL.map(|pipe| {
        let is_meant = match distance.pipe {
            PipeName::All => true,
            PipeName::Inferred => pipe == inferred_pipe(target, inst),
            name => name == pipe.name(target),
        };
        is_meant.then_some(distance.count)
    })
}

/// Masks of the tokens whose owners an instruction waits for before it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenWaits {
    /// Until they have read their sources. This has all of `finished`.
    pub read: u32,
    pub finished: u32,
}

pub fn token_waits(inst: &Inst) -> TokenWaits {
    let listed = if let Operand::Imm { bits, .. } = inst.src[0] { bits as u32 } else { u32::MAX };
    let (mut read, mut finished) = match inst.detail {
        Detail::Sync(SyncFn::AllRead) => (listed, 0),
        Detail::Sync(SyncFn::AllWritten) => (0, listed),
        _ => (0, 0),
    };
    if let Some(token) = inst.swsb.token {
        *(if token.usage == TokenUse::Src { &mut read } else { &mut finished }) |= 1 << (token.id & 31);
    }
    TokenWaits { read: read | finished, finished }
}

/// The token that `inst` becomes the owner of.
pub fn owned_token(inst: &Inst) -> Option<u8> {
    inst.swsb.token.filter(|token| token.usage == TokenUse::Set).map(|token| token.id)
}

/// How many rows `inst` sends through the systolic array, each in one cycle.
pub fn systolic_rows(inst: &Inst) -> u8 {
    if let Detail::Dpas { repeat, .. } = inst.detail { repeat } else { 0 }
}

/// Whether a `dpas` may use the result of an earlier one without a wait, once `rows` have entered the array from that
/// one on. The limits are IGC's latencies, by which it chains accumulations.
pub fn is_systolic_result_ready(target: Target, rows: u8) -> bool {
    rows > target.systolic_depth()
}

/// Whether an out-of-order instruction has finished when the next one of its queue has. All `dpas` finish in order,
/// and in a chain of `{Atomic}` instructions only the last has a token.
pub fn finishes_before_next(inst: &Inst) -> bool {
    inst.op.form() == Form::Dpas || inst.options.contains(Options::ATOMIC) && owned_token(inst).is_none()
}

/// The registers that software must wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    General,
    Accumulator,
    Address,
    /// Hardware looks after these, but for [`Feature::FlagOverwriteErratum`].
    Flag,
    /// `cr0`, which has a rule of its own: see [`touches_thread_state`].
    Control,
}

impl File {
    pub fn of(reg: Reg) -> Option<File> {
        match reg {
            Reg::Grf(_) => Some(File::General),
            Reg::Acc(_) => Some(File::Accumulator),
            Reg::Address => Some(File::Address),
            Reg::Flag(_) => Some(File::Flag),
            _ => None,
        }
    }
}

/// The accesses of `inst` that the scoreboard may have to guard. A predicate is never one.
pub fn accesses(target: Target, inst: &Inst) -> impl Iterator<Item = Access> + use<> {
    let guards_flags = target.has(Feature::FlagOverwriteErratum);
    let is_guarded = move |it: &Access| guards_flags || !matches!(it.extent, Extent::Bytes(Reg::Flag(_), _));
    Inst { predicate: None, ..*inst }.accesses(target).into_iter().filter(is_guarded)
}

/// Whether the last two registers of the payload may be unread even after a wait for its sources.
pub fn frees_payload_early(target: Target, unit: Unit) -> bool {
    target.has(Feature::PayloadOverwriteErratum) && matches!(unit, Unit::OutOfOrder(Queue::Send(_)))
}

/// How an instruction depends on an earlier one that touches the same byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    ReadAfterWrite,
    WriteAfterWrite,
    WriteAfterRead,
}

impl Dependence {
    pub fn between(first_writes: bool, second_writes: bool) -> Option<Dependence> {
        match (first_writes, second_writes) {
            (true, false) => Some(Dependence::ReadAfterWrite),
            (true, true) => Some(Dependence::WriteAfterWrite),
            (false, true) => Some(Dependence::WriteAfterRead),
            (false, false) => None,
        }
    }

    /// Whether iga64 waits for it. Code that is generated does.
    pub fn may_need_wait(self, file: File, earlier: Unit, later: Unit) -> bool {
        let is_in_one_pipe = earlier == later && matches!(later, Unit::InOrder(_));
        if file == File::Flag {
            let are_in_order = matches!((earlier, later), (Unit::InOrder(_), Unit::InOrder(_)));
            return self == Dependence::WriteAfterRead && are_in_order && !is_in_one_pipe;
        }
        !is_in_one_pipe || self == Dependence::ReadAfterWrite && file != File::Accumulator
    }

    /// Whether IGC, which knows the hardware best, waits for it too. Only then is a missing wait a fault.
    pub fn needs_wait(self, file: File, earlier: Unit, later: Unit) -> bool {
        let is_exempt = match file {
            File::General => earlier == later && self == Dependence::WriteAfterRead,
            File::Accumulator | File::Flag | File::Control => false,
            // IGC uses `a0` straight after writing it, and writes it straight after a `send` that names it.
            File::Address => true,
        };
        !is_exempt && self.may_need_wait(file, earlier, later)
    }
}

impl Unit {
    /// Whether an instruction may still be in flight once the thread has jumped. ocloc's code has no
    /// waits for in-order results on the far side of a jump.
    pub fn outlasts_jump(self) -> bool {
        matches!(self, Unit::OutOfOrder(_))
    }
}

/// Whether `inst` names `cr0`, `sr0` or `ce`, so that it and the next instruction should wait for all pipes.
pub fn touches_thread_state(inst: &Inst) -> bool {
    let mut regs = inst.src.iter().chain([&inst.dst]).filter_map(|operand| operand.as_reg()?.reg());
    regs.any(|reg| matches!(reg, Reg::Control | Reg::State(_) | Reg::ChannelEnable))
}
