//! The instructions of the scalar unit.

use super::{Spelled, names};
use crate::op::kind::{Control, Counter, Fork, Kind, Setting, Tested, Wait};

/// By a name without its `s_`.
pub(super) fn kind(name: &str) -> Option<Kind> {
    (control(name).map(Kind::Control))
        .or_else(|| wait(name).map(Kind::Wait))
        .or_else(|| setting(name).map(Kind::Setting))
        .or_else(|| other(name))
        .or_else(|| save_exec(name))
        .or_else(|| names::scalar(name).map(Kind::Scalar))
}

fn control(name: &str) -> Option<Control> {
    let branch_if = |tested, is_zero| Control::BranchIf { tested, is_zero };
    Some(match name {
        "branch" => Control::Branch,
        "cbranch_scc0" => branch_if(Tested::Scc, true),
        "cbranch_scc1" => branch_if(Tested::Scc, false),
        "cbranch_vccz" => branch_if(Tested::Vcc, true),
        "cbranch_vccnz" => branch_if(Tested::Vcc, false),
        "cbranch_execz" => branch_if(Tested::Exec, true),
        "cbranch_execnz" => branch_if(Tested::Exec, false),
        _ if name.starts_with("cbranch_cdbg") => Control::DebugBranch,
        "cbranch_i_fork" => Control::Fork(Fork::ByMask),
        "subvector_loop_begin" => Control::Fork(Fork::SubvectorBegin),
        "subvector_loop_end" => Control::Fork(Fork::SubvectorEnd),
        "cbranch_g_fork" => Control::IndirectFork { joins: false },
        "cbranch_join" => Control::IndirectFork { joins: true },
        "getpc_b64" => Control::GetPc,
        "setpc_b64" => Control::SetPc,
        "swappc_b64" => Control::SwapPc,
        "call_b64" => Control::Call,
        "rfe_b64" | "rfe_restore_b64" => Control::ReturnFromTrap,
        "endpgm" | "endpgm_ordered_ps_done" => Control::End,
        "endpgm_saved" => Control::SpecialEnd,
        "code_end" => Control::CodeEnd,
        "trap" | "sethalt" => Control::Trap,
        "barrier" => Control::Barrier,
        "barrier_signal" => Control::BarrierSignal,
        "barrier_signal_isfirst" => Control::BarrierSignalIsFirst,
        "barrier_wait" => Control::BarrierWait,
        "sendmsg" => Control::Message,
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => Control::Query,
        _ => return None,
    })
}

fn wait(name: &str) -> Option<Wait> {
    Some(match name {
        "waitcnt" => Wait::Packed,
        "waitcnt_vmcnt" | "wait_loadcnt" => Wait::One(Counter::Load),
        "wait_samplecnt" => Wait::One(Counter::Sample),
        "wait_bvhcnt" => Wait::One(Counter::Bvh),
        "wait_dscnt" => Wait::One(Counter::Lds),
        "wait_kmcnt" => Wait::One(Counter::Scalar),
        "waitcnt_expcnt" | "wait_expcnt" => Wait::One(Counter::Export),
        "waitcnt_lgkmcnt" => Wait::LdsAndScalar,
        "wait_loadcnt_dscnt" => Wait::LdsAnd(Some(Counter::Load)),
        "wait_storecnt_dscnt" => Wait::LdsAnd(None),
        "wait_idle" => Wait::Everything,
        _ => return None,
    })
}

fn setting(name: &str) -> Option<Setting> {
    Some(match name {
        "round_mode" => Setting::RoundMode,
        "denorm_mode" => Setting::DenormMode,
        "setreg_b32" | "setreg_imm32_b32" => Setting::SetRegister,
        "getreg_b32" => Setting::GetRegister,
        "setvskip" => Setting::VectorSkip,
        "set_gpr_idx_on" => Setting::Indexing { index: true, mode: true },
        "set_gpr_idx_idx" => Setting::Indexing { index: true, mode: false },
        "set_gpr_idx_mode" | "set_gpr_idx_off" => Setting::Indexing { index: false, mode: true },
        _ => return None,
    })
}

fn other(name: &str) -> Option<Kind> {
    Some(match name {
        "nop" => Kind::Nop,
        "movrels_b32" | "movrels_b64" => Kind::Indexed { source: true, result: false },
        "movreld_b32" | "movreld_b64" => Kind::Indexed { source: false, result: true },
        "movrelsd_2_b32" => Kind::OtherIndexed,
        "waitcnt_depctr" | "waitcnt_vscnt" | "wait_storecnt" | "wait_event" => Kind::Hint,
        "clause" | "delay_alu" | "sleep" | "sleep_var" | "wakeup" | "setprio" | "version" => Kind::Hint,
        "inst_prefetch" | "set_inst_prefetch_distance" | "icache_inv" => Kind::Hint,
        "incperflevel" | "decperflevel" | "ttracedata" | "ttracedata_imm" => Kind::Hint,
        _ => return None,
    })
}

fn save_exec(name: &str) -> Option<Kind> {
    let function = |infix| {
        let (stem, width) = name.split_once(infix)?;
        names::saveexec(stem, width.parse().ok()?)
    };
    function("_saveexec_b").map(Kind::SaveExec).or(function("_wrexec_b").map(Kind::WriteExec))
}

pub(super) fn writes_exec(row: &Spelled) -> bool {
    row.has_word(&["saveexec", "wrexec", "subvector", "fork"]) || row.operation == "s_cbranch_join"
}
