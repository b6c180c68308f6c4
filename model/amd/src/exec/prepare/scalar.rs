//! Scalar instructions: arithmetic, control flow and hardware registers.

use wavecheck_core::launch::Cause;
use wavecheck_core::value::Value;

use super::{Decoded, scalar_move};
use crate::exec::step::{
    Action, Condition, EXEC, HIDDEN_FLAT_SCRATCH, M0, SCC, SCRATCH_APERTURE, SHARED_APERTURE, Scalar, Source,
    Storage, VCC,
};
use crate::function::{Function, Meaning, Width};
use crate::isa::syntax::HardwareBits;
use crate::isa::{Modifier, Operand, Port, branch_target};
use crate::op::{Control, Setting, Tested};
use crate::target::Feature;

/// The message that gives a wave's VGPRs back just before it ends.
const DEALLOCATE_VGPRS: i32 = 3;
/// The number of the MODE register, and how many of its low bits the model has.
const MODE: (u32, u32) = (1, 8);
/// The registers that say where the apertures are, and where scratch is.
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];
/// The barrier that a whole workgroup meets at.
const WORKGROUP: i8 = -1;

impl Decoded {
    pub(super) fn scalar(&self, function: Function) -> Option<Action> {
        // Only the transcendentals that the vector unit computes for one scalar have these.
        if [Modifier::Clamp, Modifier::Omod].into_iter().any(|it| self.inst.modifier(it) != 0) {
            return None;
        }
        let meaning = Meaning::of(function);
        let sources = self.sources(&meaning, |n, width| self.source(n, width))?;
        let result = self.sgpr(Port::Sdst).filter(|_| meaning.result.width > 0);
        Some(Action::Scalar(Scalar { meaning, sources, result }))
    }

    pub(super) fn save_exec(&self, function: Function) -> Option<Action> {
        let meaning = Meaning::of(function);
        let width = meaning.result.width;
        let sources =
            [self.named(Port::Src0, width)?, Source::new(Storage::Scalar(EXEC), width), Source::NONE];
        Some(Action::SaveExec {
            save: self.sgpr(Port::Sdst),
            then: Scalar { meaning, sources, result: Some(EXEC) },
        })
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
            Control::End => Action::End,
            Control::Trap => Action::Stop(Cause::Trap),
            Control::CodeEnd => Action::Stop(Cause::NoInstruction),
            Control::Barrier => Action::Barrier,
            Control::BarrierSignal if self.inst.named(Port::Src0) == Some(Operand::Int(WORKGROUP)) => {
                Action::Nothing
            }
            Control::BarrierWait if immediate as i16 == WORKGROUP.into() => Action::Barrier,
            Control::Message if immediate == DEALLOCATE_VGPRS => Action::Nothing,
            _ => return None,
        })
    }

    pub(super) fn setting(&self, setting: Setting) -> Option<Action> {
        let (immediate, constant) = (self.immediate(), |bits| Source::new(Storage::Constant(bits), 32));
        let HardwareBits { register, start, width } = HardwareBits::of(immediate as u32);
        let is_mode = register == MODE.0 && start + width <= MODE.1;
        let set_index = || Some(scalar_move(Some(M0), self.named(Port::Src0, 8)?, Width::B32));
        Some(match setting {
            Setting::RoundMode => Action::SetMode { start: 0, width: 4, bits: constant(immediate as u64) },
            Setting::DenormMode => Action::SetMode { start: 4, width: 4, bits: constant(immediate as u64) },
            Setting::SetRegister if is_mode => Action::SetMode { start, width, bits: self.source(1, 32)? },
            Setting::SetRegister
                if let Some(half) = FLAT_SCRATCH.iter().position(|&it| it == register)
                    && (start, width) == (0, 32)
                    && !self.target.has(Feature::ArchitectedFlatScratch) =>
            {
                scalar_move(Some(HIDDEN_FLAT_SCRATCH + half), self.source(1, 32)?, Width::B32)
            }
            Setting::GetRegister if is_mode => Action::GetMode { start, width, to: self.sgpr(Port::Sdst) },
            Setting::GetRegister
                if register == MEMORY_BASES && self.target.has(Feature::MemoryBasesRegister) =>
            {
                let bases = Value::new(SHARED_APERTURE >> 32 | SCRATCH_APERTURE >> 48);
                scalar_move(self.sgpr(Port::Sdst), constant(bases.field(start, width).bits), Width::B32)
            }
            Setting::SetRegister | Setting::GetRegister => return None,
            Setting::Indexing { index: false, .. } => Action::SetIndexMode(immediate as u8),
            Setting::Indexing { mode: false, .. } => set_index()?,
            Setting::Indexing { .. } => {
                Action::Both(Box::new([set_index()?, Action::SetIndexMode(immediate as u8)]))
            }
        })
    }
}
