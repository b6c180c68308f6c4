//! The instructions of the vector unit.

use super::{Spelled, names};
use crate::function::{FloatOp, Function, MixedOp, Precision};
use crate::op::kind::{Coefficient, Cross, Element, Factors, Float8, Half, Kind, Matrix, Parameter};

/// By a name without its `v_`.
pub(super) fn kind(name: &str) -> Option<Kind> {
    if let Some(cross) = cross(name) {
        return Some(Kind::Cross(cross));
    }
    if let Some((recoding, count, sources)) = names::recoding(name) {
        return Some(Kind::Recode { recoding, count, sources });
    }
    let (stem, rest) = name.split_once('_').unwrap_or((name, ""));
    match (stem, rest) {
        // The model keeps no exception flags for `v_clrexcp` to clear.
        ("nop" | "pipeflush" | "clrexcp", "") => Some(Kind::Hint),
        ("screen", "partition_4se_b32") if names::vector(name).is_none() => Some(Kind::Arithmetic),
        ("qsad" | "mqsad", _) => names::vector(name).map(Kind::Sliding),
        ("movrels", "b32") => Some(Kind::Indexed { source: true, result: false }),
        ("movreld", "b32") => Some(Kind::Indexed { source: false, result: true }),
        ("movrelsd", "b32") => Some(Kind::Indexed { source: true, result: true }),
        ("movrelsd", "2_b32") | ("swaprel", "b32") => Some(Kind::OtherIndexed),
        ("swap", ty) => names::vector(&format!("mov_{ty}")).map(Kind::Swap),
        ("mfma", "ld_scale_b32") => Some(Kind::MatrixScales),
        ("mfma" | "smfmac" | "wmma" | "swmmac", _) => {
            Some(Kind::Matrix(matrix(stem, rest).unwrap_or_else(|| panic!("v_{name} has no known shape"))))
        }
        ("pk", "mov_b32") => Some(Kind::PackedMove),
        ("pk", each) => names::vector(each).map(Kind::Packed),
        ("cmpx", comparison) => names::vector(&format!("cmp_{comparison}")).map(Kind::CompareToExec),
        ("s", function) => names::vector(function).map(Kind::Scalar),
        ("dot4" | "dot8", "i32_iu8" | "i32_iu4") => names::vector(name).map(Kind::MixedSignDot),
        (_, "mixhi_f16") => Some(Kind::Mixed(names::vector(name)?, Half::High)),
        (_, "mixlo_f16" | "mix_f32") => Some(Kind::Mixed(names::vector(name)?, Half::Low)),
        _ => names::vector(name).map(Kind::Vector),
    }
}

/// The interpolations that take their parameters from registers.
pub(super) fn interpolation(name: &str) -> Option<Kind> {
    let function = match name {
        "interp_p10_f32" | "interp_p2_f32" | "interp_p10_f16_f32" => {
            Function::Float(FloatOp::Fma, Precision::F32)
        }
        "interp_p2_f16_f32" => Function::MixedFloat(MixedOp::FmaToF16),
        "interp_p10_rtz_f16_f32" => Function::MixedFloat(MixedOp::TruncatedFma),
        "interp_p2_rtz_f16_f32" => Function::MixedFloat(MixedOp::TruncatedFmaToF16),
        _ => return None,
    };
    Some(Kind::Interpolate { function, is_first: name.contains("p10"), has_halves: name.contains("f16") })
}

/// The instructions that read parameters from LDS.
pub(super) fn parameter(name: &str) -> Option<Parameter> {
    let step = |function, factor| Parameter::Step { function, factor };
    let fma = Function::Float(FloatOp::Fma, Precision::F32);
    Some(match name {
        "param_load" => Parameter::Load,
        "direct_load" => Parameter::DirectLoad,
        "interp_mov_f32" => Parameter::Move,
        "interp_p1_f32" | "interp_p1ll_f16" | "interp_p1lv_f16" => step(fma, Coefficient::P10),
        "interp_p2_f32" => step(fma, Coefficient::P20),
        "interp_p2_f16" | "interp_p2_legacy_f16" => {
            step(Function::MixedFloat(MixedOp::FmaToF16), Coefficient::P20)
        }
        _ => return None,
    })
}

fn cross(name: &str) -> Option<Cross> {
    Some(match name {
        "readfirstlane_b32" => Cross::ReadFirstLane,
        "readlane_b32" => Cross::ReadLane,
        "writelane_b32" => Cross::WriteLane,
        "mbcnt_lo_u32_b32" => Cross::CountLower(Half::Low),
        "mbcnt_hi_u32_b32" => Cross::CountLower(Half::High),
        "permlane16_b32" => Cross::PermuteRow { other_row: false },
        "permlanex16_b32" => Cross::PermuteRow { other_row: true },
        "permlane16_var_b32" => Cross::PermuteRowByLane { other_row: false },
        "permlanex16_var_b32" => Cross::PermuteRowByLane { other_row: true },
        "permlane16_swap_b32" => Cross::Exchange { distance: 16 },
        "permlane32_swap_b32" => Cross::Exchange { distance: 32 },
        "permlane64_b32" => Cross::SwapWaveHalves,
        _ if name.starts_with("permlane") => Cross::Other,
        _ => return None,
    })
}

/// By what follows the stem, such as `f32_32x32x8f16`, `f32_4x4x4_16b_bf16` or `i32_16x16x16_iu8`.
fn matrix(stem: &str, name: &str) -> Option<Matrix> {
    let unscaled = name.strip_prefix("scale_");
    let (result, rest) = unscaled.unwrap_or(name).split_once('_')?;
    let (shape, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != 'x')?);
    let sizes: Vec<u8> = shape.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
    let [size, _, depth] = sizes[..] else { return None };
    let words = Vec::from_iter(rest.split('_').filter(|word| *word != "1k"));
    Some(Matrix {
        is_wmma: matches!(stem, "wmma" | "swmmac"),
        is_sparse: matches!(stem, "smfmac" | "swmmac"),
        is_scaled: unscaled.is_some(),
        size,
        depth,
        named_blocks: words.iter().find_map(|word| word.strip_suffix('b')?.parse().ok()).unwrap_or(1),
        factors: match words[..] {
            [.., "f8f6f4"] => Factors::Chosen,
            [.., a, b] if let (Some(a), Some(b)) = (float8(a), float8(b)) => Factors::Bytes([a, b]),
            _ => Factors::Of(element(words.last()?)?),
        },
        result: element(result)?,
    })
}

fn float8(name: &str) -> Option<Float8> {
    [("fp8", Float8::Fp8), ("bf8", Float8::Bf8)].into_iter().find(|it| it.0 == name).map(|it| it.1)
}

/// A modifier makes `iu8` and `iu4` signed.
fn element(name: &str) -> Option<Element> {
    Some(match name {
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "f32" => Element::F32,
        "xf32" => Element::Xf32,
        "f64" => Element::F64,
        "i32" => Element::Integer { width: 32, signed: true },
        "i8" => Element::Integer { width: 8, signed: true },
        "iu8" => Element::Integer { width: 8, signed: false },
        "iu4" => Element::Integer { width: 4, signed: false },
        _ => return None,
    })
}

pub(super) fn is_commutative(row: &Spelled) -> bool {
    row.starts_with(&["v_add_", "v_mul_", "v_and_", "v_or_", "v_xor_", "v_min_", "v_max_", "v_fmac_"])
        || row.starts_with(&["v_cmp_eq_", "v_cmp_ne_", "v_cmp_neq_", "v_cmp_lg_"])
}

/// As LLVM marks them, on one target or on all.
pub(super) fn has_early_clobber(row: &Spelled) -> bool {
    row.starts_with(&["v_mad_u64_u32", "v_mad_i64_i32", "v_qsad_", "v_mqsad_"])
}
