//! The instructions that some wait rule or erratum singles out.

use super::Spelled;
use crate::op::kind::{Class, Unit};

pub(super) fn class(row: &Spelled, unit: Unit) -> Option<Class> {
    const TRANSCENDENTALS: [&str; 7] = ["exp", "log", "rcp", "rsq", "sqrt", "sin", "cos"];
    let stem = row.operation.trim_start_matches("v_").trim_start_matches("s_").split('_').next()?;
    Some(match row.operation {
        _ if unit == Unit::Vector && TRANSCENDENTALS.contains(&stem) => Class::Transcendental,
        "v_nop" => Class::VectorNop,
        "ds_nop" => Class::LdsNop,
        _ if row.starts_with(&["v_permlane"]) => Class::Permlane,
        _ if row.name.starts_with("v_accvgpr") => Class::AgprMove,
        _ if row.starts_with(&["buffer_wbinvl1", "buffer_gl0_inv", "buffer_gl1_inv"]) => Class::Invalidate,
        "s_waitcnt_vscnt" | "s_wait_storecnt" => Class::StoreWait,
        _ if row.starts_with(&["ds_gws", "ds_ordered"]) || unit == Unit::Lds && row.has_word(&["gs"]) => {
            Class::AlwaysGds
        }
        _ if unit == Unit::VectorMemory
            && row.has_word(&["atomic"])
            && row.has_word(&["f32", "f64", "fmin", "fmax", "fcmpswap"]) =>
        {
            Class::FloatAtomic
        }
        "image_sample" | "image_sample_l" | "image_sample_lz" => Class::PointSample,
        "s_setprio" => Class::SetPriority,
        "s_clause" => Class::Clause,
        _ => return None,
    })
}
