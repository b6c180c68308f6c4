//! Scalar instructions: arithmetic, control flow, waits and loads.

use smallvec::smallvec;
use wavecheck_core::launch::Cause;
use wavecheck_core::value::Value;

use super::Decoded;
use crate::exec::meanings;
use crate::exec::step::{Action, Condition, EXEC, M0, SCC, Scalar, Source, Storage, VCC};
use crate::exec::step::{SCRATCH_APERTURE, SHARED_APERTURE};
use crate::isa::syntax::HardwareBits;
use crate::isa::{Modifier, Operand, branch_target};
use crate::target::Family;

/// Hints, cache control, and waits for what the model does at once.
const IDLE: [&str; 27] = [
    "nop",
    "clause",
    "delay_alu",
    "waitcnt_depctr",
    "waitcnt_vscnt",
    "waitcnt_expcnt",
    "wait_storecnt",
    "wait_expcnt",
    "wait_samplecnt",
    "wait_bvhcnt",
    "sleep",
    "wakeup",
    "setprio",
    "set_inst_prefetch_distance",
    "inst_prefetch",
    "icache_inv",
    "dcache_inv",
    "dcache_inv_vol",
    "dcache_wb",
    "gl1_inv",
    "version",
    "incperflevel",
    "decperflevel",
    "wait_event",
    "prefetch_data",
    "prefetch_inst",
    "prefetch_inst_pc_rel",
];
/// The message that gives a wave's VGPRs back just before it ends.
const DEALLOCATE_VGPRS: i32 = 3;
/// The number of the MODE register, and how many of its low bits the model has.
const MODE: (u32, u32) = (1, 8);
/// The registers that say where the apertures are, and where scratch is.
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];
/// The barrier that a whole workgroup meets at.
const WORKGROUP: Operand = Operand::Int(-1);

impl Decoded {
    pub(super) fn scalar(&self, name: &str) -> Option<Action> {
        let immediate = match self.inst.named("simm") {
            Some(Operand::Imm(immediate)) => immediate,
            _ => 0,
        };
        match name {
            _ if IDLE.contains(&name) => Some(Action::Nothing),
            _ if name.starts_with("wait") => self.wait(),
            _ if name.starts_with("load_") => self.scalar_load(name),
            _ => (self.control(name, immediate))
                .or_else(|| self.setting(name, immediate))
                .or_else(|| self.save_exec(name))
                .or_else(|| self.scalar_arithmetic(name)),
        }
    }

    fn control(&self, name: &str, immediate: i32) -> Option<Action> {
        let branch = |when| Action::Branch { when, to: branch_target(self.next, immediate as u64) };
        let branch_if = |register, width, zero| {
            branch(Some(Condition { register: Source::new(Storage::Scalar(register), width), zero }))
        };
        Some(match name {
            "sendmsg" if immediate == DEALLOCATE_VGPRS => Action::Nothing,
            "endpgm" => Action::End,
            "barrier" => Action::Barrier,
            "barrier_signal" if self.inst.named("src0") == Some(WORKGROUP) => Action::Nothing,
            "barrier_wait" if immediate as i16 == -1 => Action::Barrier,
            "trap" | "sethalt" => Action::Stop(Cause::Trap),
            "code_end" => Action::Stop(Cause::NoInstruction),
            "branch" => branch(None),
            "cbranch_scc0" | "cbranch_scc1" => branch_if(SCC, 1, name.ends_with('0')),
            "cbranch_vccz" | "cbranch_vccnz" => branch_if(VCC, self.mask_width(), !name.ends_with("nz")),
            "cbranch_execz" | "cbranch_execnz" => branch_if(EXEC, self.mask_width(), !name.ends_with("nz")),
            "getpc_b64" => Action::Jump { link: self.sgpr("sdst"), to: None },
            "setpc_b64" | "swappc_b64" => {
                Action::Jump { link: self.sgpr("sdst"), to: Some(self.named("src0", 64)?) }
            }
            _ => return None,
        })
    }

    /// What reads or writes a hardware register, or has to do with indexing.
    fn setting(&self, name: &str, immediate: i32) -> Option<Action> {
        let constant = |bits| Source::new(Storage::Constant(bits), 32);
        let HardwareBits { register, start, width } = HardwareBits::of(immediate as u32);
        let is_mode = register == MODE.0 && start + width <= MODE.1;
        let set = |to, from| {
            Some(Action::Scalar(Scalar {
                meaning: meanings::scalar("mov_b32")?,
                sources: [from, Source::NONE, Source::NONE],
                result: to,
            }))
        };
        Some(match name {
            "round_mode" => Action::SetMode { start: 0, width: 4, bits: constant(immediate as u64) },
            "denorm_mode" => Action::SetMode { start: 4, width: 4, bits: constant(immediate as u64) },
            "setreg_imm32_b32" | "setreg_b32" if is_mode => {
                Action::SetMode { start, width, bits: self.source(1, 32)? }
            }
            // Each wave has scratch of its own, wherever the kernel says that it is.
            "setreg_b32" if FLAT_SCRATCH.contains(&register) && !self.target.family().sets_up_scratch() => {
                Action::Nothing
            }
            "getreg_b32" if is_mode => Action::GetMode { start, width, to: self.sgpr("sdst") },
            "getreg_b32" if register == MEMORY_BASES && self.target.family() < Family::Gfx1201 => {
                let bases = Value::new(SHARED_APERTURE >> 32 | SCRATCH_APERTURE >> 48);
                set(self.sgpr("sdst"), constant(bases.field(start, width).bits))?
            }
            "set_gpr_idx_on" => Action::Both(Box::new([
                set(Some(M0), self.named("src0", 8)?)?,
                Action::SetIndexMode(immediate as u8),
            ])),
            "set_gpr_idx_idx" => set(Some(M0), self.named("src0", 8)?)?,
            "set_gpr_idx_mode" | "set_gpr_idx_off" => Action::SetIndexMode(immediate as u8),
            "movrels_b32" | "movrels_b64" | "movreld_b32" | "movreld_b64" => Action::IndexedScalar {
                from: self.whole("src0")?,
                to: self.sgpr("sdst")?,
                index_to: name.starts_with("movreld"),
            },
            _ => return None,
        })
    }

    fn scalar_load(&self, name: &str) -> Option<Action> {
        let offset =
            Source::new(Storage::Constant(i64::from(self.inst.modifier(Modifier::Offset)) as u64), 64);
        let words = self.inst.opcode.operands()[0].ty.dwords(self.wave) as usize;
        Some(Action::ScalarLoad {
            address: smallvec![self.whole("sbase")?, self.whole("soffset")?, offset],
            into: self.sgpr("sdst")?,
            words,
            narrow: (!name.starts_with("load_b"))
                .then(|| (if name.ends_with('8') { 8 } else { 16 }, name.starts_with("load_i"))),
        })
    }

    /// A transcendental function of one scalar.
    pub(super) fn scalar_function(&self, name: &str) -> Option<Action> {
        let is_plain = [Modifier::Clamp, Modifier::Omod].into_iter().all(|it| self.inst.modifier(it) == 0);
        let meaning = meanings::vector(name).filter(|_| is_plain)?;
        let sources =
            self.sources(meaning.sources.map(|kind| kind.width), |n, width| self.source(n, width))?;
        Some(Action::Scalar(Scalar { meaning, sources, result: self.sgpr("sdst") }))
    }

    fn save_exec(&self, name: &str) -> Option<Action> {
        let (function, size) = name.split_once("_saveexec_")?;
        let meaning =
            if size == "b32" { meanings::logic::<u32>(function) } else { meanings::logic::<u64>(function) }?;
        let width = meaning.result.width;
        let sources = [self.named("src0", width)?, Source::new(Storage::Scalar(EXEC), width), Source::NONE];
        Some(Action::SaveExec {
            save: self.sgpr("sdst"),
            then: Scalar { meaning, sources, result: Some(EXEC) },
        })
    }

    fn scalar_arithmetic(&self, name: &str) -> Option<Action> {
        let meaning = meanings::scalar(name)?;
        let sources =
            self.sources(meaning.sources.map(|kind| kind.width), |n, width| self.source(n, width))?;
        let result = self.sgpr("sdst").filter(|_| meaning.result.width > 0);
        Some(Action::Scalar(Scalar { meaning, sources, result }))
    }
}
