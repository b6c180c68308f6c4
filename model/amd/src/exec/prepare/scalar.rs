//! Scalar instructions: arithmetic, control flow, waits and loads.

use smallvec::smallvec;

use super::Decoded;
use crate::exec::meanings;
use crate::exec::step::{Action, Condition, EXEC, Place, SCC, Scalar, Source, VCC};
use crate::exec::stop::Cause;
use crate::isa::{Modifier, Operand, branch_target};

/// Hints, cache control, and waits for what the model does at once.
const IDLE: [&str; 17] = [
    "nop",
    "clause",
    "delay_alu",
    "waitcnt_depctr",
    "waitcnt_vscnt",
    "waitcnt_expcnt",
    "sleep",
    "wakeup",
    "setprio",
    "set_inst_prefetch_distance",
    "icache_inv",
    "dcache_inv",
    "gl1_inv",
    "version",
    "incperflevel",
    "decperflevel",
    "wait_event",
];
/// The message that gives a wave's VGPRs back just before it ends.
const DEALLOCATE_VGPRS: i32 = 3;
/// The number of the MODE register, and how many of its low bits the model has.
const MODE: (u32, u32) = (1, 8);

impl Decoded {
    pub(super) fn scalar(&self, name: &str) -> Option<Action> {
        let immediate = match self.inst.named("simm") {
            Some(Operand::Imm(immediate)) => immediate,
            _ => 0,
        };
        let branch = |when| Action::Branch { when, to: branch_target(self.next, immediate as u64) };
        let branch_if = |register, width, zero| {
            branch(Some(Condition { register: Source::new(Place::Scalar(register), width), zero }))
        };
        let count = Some(immediate as u64);
        Some(match name {
            _ if IDLE.contains(&name) => Action::Nothing,
            "sendmsg" if immediate == DEALLOCATE_VGPRS => Action::Nothing,
            "endpgm" => Action::End,
            "barrier" => Action::Barrier,
            "trap" | "sethalt" => Action::Stop(Cause::Trap),
            "code_end" => Action::Stop(Cause::NoInstruction),
            "waitcnt" => {
                let counts = self.target.table().waits_of(immediate as u32);
                Action::Wait {
                    vector_memory: counts.vector_memory.map(u64::from),
                    shared_and_scalar: counts.shared_and_scalar.map(u64::from),
                }
            }
            "waitcnt_vmcnt" => Action::Wait { vector_memory: count, shared_and_scalar: None },
            "waitcnt_lgkmcnt" => Action::Wait { vector_memory: None, shared_and_scalar: count },
            "wait_idle" => Action::Wait { vector_memory: Some(0), shared_and_scalar: Some(0) },
            "branch" => branch(None),
            "cbranch_scc0" | "cbranch_scc1" => branch_if(SCC, 1, name.ends_with('0')),
            "cbranch_vccz" | "cbranch_vccnz" => branch_if(VCC, self.mask_width(), !name.ends_with("nz")),
            "cbranch_execz" | "cbranch_execnz" => branch_if(EXEC, self.mask_width(), !name.ends_with("nz")),
            "getpc_b64" => Action::Jump { link: self.sgpr("sdst"), to: None },
            "setpc_b64" | "swappc_b64" => {
                Action::Jump { link: self.sgpr("sdst"), to: Some(self.named("src0", 64)?) }
            }
            "round_mode" => Action::SetMode { start: 0, width: 4, bits: immediate as u64 },
            "denorm_mode" => Action::SetMode { start: 4, width: 4, bits: immediate as u64 },
            "setreg_imm32_b32" => {
                let [register, start, width] =
                    [immediate & 63, immediate >> 6 & 31, (immediate >> 11) + 1].map(|it| it as u32);
                (register == MODE.0 && start + width <= MODE.1).then_some(Action::SetMode {
                    start,
                    width,
                    bits: self.inst.literal.into(),
                })?
            }
            _ if name.starts_with("load_") => {
                let offset =
                    Source::new(Place::Constant(i64::from(self.inst.modifier(Modifier::Offset)) as u64), 64);
                let words = self.inst.opcode.operands()[0].ty.dwords(self.wave) as usize;
                Action::ScalarLoad {
                    address: smallvec![self.whole("sbase")?, self.whole("soffset")?, offset],
                    into: self.sgpr("sdst")?,
                    words,
                }
            }
            _ => return self.save_exec(name).or_else(|| self.scalar_arithmetic(name)),
        })
    }

    fn save_exec(&self, name: &str) -> Option<Action> {
        let (function, size) = name.split_once("_saveexec_")?;
        let meaning =
            if size == "b32" { meanings::logic::<u32>(function) } else { meanings::logic::<u64>(function) }?;
        let width = meaning.result.width;
        let sources = [self.named("src0", width)?, Source::new(Place::Scalar(EXEC), width), Source::NONE];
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
