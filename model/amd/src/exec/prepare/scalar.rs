//! Scalar instructions: arithmetic, control flow and hardware registers.

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::Value;
use wavecheck_launch::Cause;

use super::steering::{INDEX_BITS, INDEXED_OPERANDS};
use super::{Decoded, both, scalar_move};
use crate::exec::common::StateChange;
use crate::exec::step::{
    Action, Condition, EXEC, HIDDEN_FLAT_SCRATCH, M0, SCC, SCRATCH_APERTURE, SHARED_APERTURE, Scalar, Source,
    Storage, VCC,
};
use crate::function::{Function, Meaning, Mode, OutputModifiers, VectorOp, Width};
use crate::isa::syntax::HardwareBits;
use crate::isa::{Operand, Port, branch_target};
use crate::op::{Control, Fork, Setting, Tested};
use crate::target::Feature;

/// The message that gives a wave's VGPRs back just before it ends.
const DEALLOCATE_VGPRS: i32 = 3;
const GET_REAL_TIME: i32 = 131;
/// The number of the MODE register.
const MODE: u32 = 1;
/// The registers that say where the apertures are, and where scratch is.
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];

impl Decoded {
    pub(super) fn scalar(&self, function: Function) -> Option<Action> {
        let (meaning, modifiers) = self.modified(function)?;
        let sources = self.sources(&meaning, |n, width| self.source(n, width))?;
        let result = self.sgpr(Port::Sdst).filter(|_| meaning.result.width > 0);
        Some(Action::Scalar(Scalar { meaning, sources, result, modifiers }))
    }

    pub(super) fn save_exec(&self, function: Function) -> Option<Action> {
        Some(Action::SaveExec { save: self.sgpr(Port::Sdst), then: self.onto_exec(function)? })
    }

    pub(super) fn write_exec(&self, function: Function) -> Option<Action> {
        let (Function::ScalarLogic(_, width), then) = (function, self.onto_exec(function)?) else {
            return None;
        };
        let copy = scalar_move(self.sgpr(Port::Sdst), then.sources[1], width);
        Some(both(Action::Scalar(then), copy))
    }

    fn onto_exec(&self, function: Function) -> Option<Scalar> {
        let meaning = Meaning::of(function);
        let width = meaning.result.width;
        let sources =
            [self.named(Port::Src0, width)?, Source::new(Storage::Scalar(EXEC), width), Source::NONE];
        Some(Scalar { meaning, sources, result: Some(EXEC), modifiers: OutputModifiers::NONE })
    }

    fn immediate(&self) -> i32 {
        if let Some(Operand::Imm(immediate)) = self.inst.named(Port::Simm) { immediate } else { 0 }
    }

    pub(super) fn control(&self, control: Control) -> Option<Action> {
        let (immediate, link) = (self.immediate(), self.sgpr(Port::Sdst));
        let branch = |when| Action::Branch { when, to: branch_target(self.next, immediate as u64) };
        Some(match control {
            Control::Branch => branch(None),
            Control::BranchIf { tested, is_zero } => {
                let (register, width) = match tested {
                    Tested::Scc => (SCC, 1),
                    Tested::Vcc => (VCC, self.mask_width()),
                    Tested::Exec => (EXEC, self.mask_width()),
                };
                branch(Some(Condition {
                    register: Source::new(Storage::Scalar(register), width),
                    zero: is_zero,
                }))
            }
            Control::GetPc => Action::Jump { link, to: None },
            Control::SetPc | Control::SwapPc => Action::Jump { link, to: Some(self.named(Port::Src0, 64)?) },
            Control::Call => both(Action::Jump { link, to: None }, branch(None)),
            // No debugger is attached.
            Control::DebugBranch => Action::Nothing,
            Control::Fork(fork) => {
                Action::State(self.fork(fork, branch_target(self.next, immediate as u64))?)
            }
            Control::IndirectFork { joins: true } => {
                Action::State(StateChange::Join { depth: self.source(0, 32)? })
            }
            Control::IndirectFork { joins: false } => Action::State(StateChange::IndirectFork {
                mask: self.source(0, 64)?,
                to: self.source(1, 64)?,
            }),
            Control::End => Action::End,
            Control::Trap => Action::Stop(Cause::Trap),
            Control::CodeEnd => Action::Stop(Cause::NoInstruction),
            Control::Barrier
            | Control::BarrierSignal
            | Control::BarrierSignalIsFirst
            | Control::BarrierWait => self.barrier(control)?,
            Control::Query if immediate == GET_REAL_TIME => self.clock(),
            Control::Message if immediate == DEALLOCATE_VGPRS => Action::Nothing,
            _ => return None,
        })
    }

    fn fork(&self, fork: Fork, to: u64) -> Option<StateChange> {
        Some(match fork {
            _ if self.wave != WaveSize::W64 => return None,
            Fork::ByMask => StateChange::Fork { mask: self.source(0, 64)?, to },
            Fork::SubvectorBegin => StateChange::BeginSubvector { saved: self.sgpr(Port::Sdst)?, to },
            Fork::SubvectorEnd => StateChange::EndSubvector { saved: self.sgpr(Port::Sdst)?, to },
        })
    }

    /// The index and the operands that it applies to are fields of M0.
    fn indexing(&self, sets_index: bool, sets_operands: bool) -> Option<Action> {
        let into_m0 = |mask: u32, bits| {
            let sources = [constant(mask.into()), bits, Source::new(Storage::Scalar(M0), 32)];
            let meaning = Meaning::of(Function::Vector(VectorOp::Bfi));
            Action::Scalar(Scalar { meaning, sources, result: Some(M0), modifiers: OutputModifiers::NONE })
        };
        let index = || Some(into_m0(INDEX_BITS, self.source(0, 32)?));
        let operands = into_m0(
            INDEXED_OPERANDS,
            constant((self.immediate() as u64) << INDEXED_OPERANDS.trailing_zeros()),
        );
        let switch = |on: bool| set_mode(Mode::INDEXING, 1, constant(on.into()));
        Some(match (sets_index, sets_operands) {
            (true, true) => both(both(index()?, operands), switch(true)),
            (true, false) => index()?,
            _ if self.inst.named(Port::Simm).is_some() => operands,
            _ => switch(false),
        })
    }

    pub(super) fn setting(&self, setting: Setting) -> Option<Action> {
        let immediate = self.immediate();
        let HardwareBits { register, start, width } = HardwareBits::of(immediate as u32);
        Some(match setting {
            Setting::RoundMode => set_mode(0, 4, constant(immediate as u64)),
            Setting::DenormMode => set_mode(4, 4, constant(immediate as u64)),
            Setting::VectorSkip => {
                let (bits, from_bit) = (self.source(0, 32)?, self.source(1, 32)?);
                Action::State(StateChange::SetMode { start: Mode::VECTOR_SKIP, width: 1, bits, from_bit })
            }
            Setting::SetRegister if register == MODE => set_mode(start, width, self.source(1, 32)?),
            Setting::SetRegister
                if let Some(half) = FLAT_SCRATCH.iter().position(|&it| it == register)
                    && (start, width) == (0, 32)
                    && !self.target.has(Feature::ArchitectedFlatScratch) =>
            {
                scalar_move(Some(HIDDEN_FLAT_SCRATCH + half), self.source(1, 32)?, Width::B32)
            }
            Setting::GetRegister if register == MODE => {
                Action::State(StateChange::GetMode { start, width, to: self.sgpr(Port::Sdst) })
            }
            Setting::GetRegister
                if register == MEMORY_BASES && self.target.has(Feature::MemoryBasesRegister) =>
            {
                let bases = Value::new(SHARED_APERTURE >> 32 | SCRATCH_APERTURE >> 48);
                scalar_move(self.sgpr(Port::Sdst), constant(bases.field(start, width).bits), Width::B32)
            }
            Setting::SetRegister | Setting::GetRegister => return None,
            Setting::Indexing { index, mode } => self.indexing(index, mode)?,
        })
    }
}

fn constant(bits: u64) -> Source {
    Source::new(Storage::Constant(bits), 32)
}

fn set_mode(start: u32, width: u32, bits: Source) -> Action {
    Action::State(StateChange::SetMode { start, width, bits, from_bit: constant(0) })
}
