//! From an operation's name in the instruction tables to its function. A name means the same on every target.
//!
//! The build script includes this file beside `list.rs`.

use super::list::{
    AtomicOp, BitOp, Conversion, Extreme, FloatDot, FloatOp, Format, Function, Integer, IntegerOp, Logic,
    MixedOp, NanRule, Precision, Recoding, Relation, Saturation, ScalarOp, Test, VectorOp, Width,
};

/// By a name without its `v_`.
pub(crate) fn vector(name: &str) -> Option<Function> {
    let comparison = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"));
    Some(match name {
        "bitop3_b16" => Function::TruthTable(0, Width::B16),
        "bitop3_b32" => Function::TruthTable(0, Width::B32),
        "mad_mix_f32" => Function::Float(FloatOp::Mad, Precision::F32),
        "fma_mix_f32" => Function::Float(FloatOp::Fma, Precision::F32),
        _ if let Some(function) = comparison.and_then(compare) => function,
        _ if let Some(function) = dot(name) => function,
        _ if let Some(op) = VectorOp::named(name) => Function::Vector(op),
        _ if let Some(op) = MixedOp::named(name) => Function::MixedFloat(op),
        _ if let Some(conversion) = Conversion::named(name) => Function::Convert(conversion),
        _ => return name.rsplit_once('_').and_then(|(stem, ty)| integer(stem, ty).or(float(stem, ty))),
    })
}

/// By a name such as `dot4c_i32_i8`, `dot2_f32_f16` or `dot4_f32_fp8_bf8`.
fn dot(name: &str) -> Option<Function> {
    let (sum, factors) = name.strip_prefix("dot")?.split_once('_')?.1.split_once('_')?;
    let Some(sum) = Format::named(sum) else {
        let (letters, width) = factors.split_at(factors.find(|it: char| it.is_ascii_digit())?);
        return Some(Function::Dot(width.parse().ok()?, [letters == "i", letters == "i", sum == "i32"]));
    };
    let (a, b) = factors.split_once('_').unwrap_or((factors, factors));
    let factors = [Format::named(a)?, Format::named(b)?];
    Some(Function::FloatDot(FloatDot { factors, sum, swapped: 0, absolute: 0, negated: 0 }))
}

/// By a name such as `cvt_scalef32_sr_pk32_fp6_f16`. It gives the conversion of the first element, how many
/// elements there are, and from how many sources they come by turns.
pub(crate) fn recoding(name: &str) -> Option<(Recoding, u8, u8)> {
    let words = Vec::from_iter(name.strip_prefix("cvt_")?.split('_'));
    let [ref marks @ .., to, from] = words[..] else { return None };
    let (from, to, is_stochastic) = (Format::named(from)?, Format::named(to)?, marks.contains(&"sr"));
    let (count, sources) = match marks.last() {
        Some(&"pk") => (2, if from == Format::F32 && !is_stochastic { 2 } else { 1 }),
        Some(&"pk32") => (32, 1),
        Some(&"2xpk16") => (32, 2),
        _ => (1, 1),
    };
    let (is_scaled, draws) = (marks.contains(&"scalef32"), is_stochastic.then_some(0));
    let recoding = Recoding { from, to, is_scaled, draws, saturation: Saturation::None };
    (is_stochastic || from.width().min(to.width()) <= 8).then_some((recoding, count, sources))
}

/// By a name without its `s_`. An operation that updates its result reads it as its last source.
pub(crate) fn scalar(name: &str) -> Option<Function> {
    let (stem, ty) = name.rsplit_once('_')?;
    Some(match name {
        _ if let Some(test) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_")) => compare(test)?,
        "movk_i32" => Function::Logic(Logic::Move, Width::B32),
        "cmovk_i32" => Function::Logic(Logic::FirstIfFlag, Width::B32),
        "add_u32" => Function::Vector(VectorOp::AddCarryOut),
        "sub_u32" => Function::Vector(VectorOp::SubBorrowOut),
        "addc_u32" => Function::Vector(VectorOp::AddWithCarry),
        "subb_u32" => Function::Vector(VectorOp::SubWithBorrow),
        "mul_i32" | "mulk_i32" => Function::Integer(IntegerOp::Mul, Integer::I32),
        "mul_hi_u32" | "mul_hi_i32" | "add_nc_u64" | "sub_nc_u64" | "mul_u64" | "cls_i32" => vector(name)?,
        _ if name.starts_with("cvt_") || Precision::named(ty).is_some() => vector(name)?,
        _ if let Some(op) = ScalarOp::named(name) => Function::Scalar(op),
        _ => match (Logic::named(stem), Width::named(ty)?) {
            (Some(logic @ (Logic::Move | Logic::FirstIfFlag)), width) => Function::Logic(logic, width),
            (Some(logic), width) => Function::ScalarLogic(logic, width),
            (None, width) => Function::ScalarBits(BitOp::named(stem)?, width),
        },
    })
}

/// What `s_STEM_saveexec_b32` or `_b64` makes of its source and exec.
pub(crate) fn saveexec(stem: &str, bits: u32) -> Option<Function> {
    Some(Function::ScalarLogic(Logic::named(stem)?, Width::named(&format!("b{bits}"))?))
}

/// By the operation's stem and type, such as `add` and `u32`. The first source is the value in memory.
pub(crate) fn atomic(stem: &str, ty: &str) -> Option<Function> {
    match (stem, ty) {
        ("pk_add", "f16") => Some(Function::MixedFloat(MixedOp::PackedAddF16)),
        ("pk_add", "bf16") => Some(Function::Atomic(AtomicOp::PackedAddBf16, Width::B32)),
        ("cmpswap" | "cmpstore" | "cmpst", "f32" | "f64") => {
            let op =
                if stem == "cmpst" { AtomicOp::CompareFloatsFirstSwap } else { AtomicOp::CompareFloatsSwap };
            Some(Function::Atomic(op, if ty == "f32" { Width::B32 } else { Width::B64 }))
        }
        _ if let Some(op) = AtomicOp::named(stem) => Some(Function::Atomic(op, Width::named(ty)?)),
        _ => integer(stem, ty).or(float(stem, ty)),
    }
}

fn integer(stem: &str, ty: &str) -> Option<Function> {
    Some(match Integer::named(ty)? {
        _ if let Some(logic) = Logic::named(stem) => Function::Logic(logic, Width::named(ty)?),
        ty if let Some(extreme) = Extreme::named(stem) => Function::IntegerExtreme(extreme, ty),
        ty => Function::Integer(IntegerOp::named(stem)?, ty),
    })
}

fn float(stem: &str, ty: &str) -> Option<Function> {
    let precision = Precision::named(ty)?;
    let Some(extreme) = Extreme::named(stem.trim_end_matches("_num")) else {
        return Some(Function::Float(FloatOp::named(stem)?, precision));
    };
    let rule = (0..stem.len()).find_map(|start| NanRule::named(&stem[start..]));
    Some(Function::FloatExtreme(extreme, rule.unwrap_or(NanRule::Signalling), precision))
}

/// By a name such as `lt_i32`.
fn compare(name: &str) -> Option<Function> {
    let (relation, ty) = name.split_once('_')?;
    let test = match (relation, Integer::named(ty)) {
        ("t", _) => Test::IsNot(Relation::Never),
        ("u", _) => Test::IsNot(Relation::Ordered),
        ("ne" | "lg", Some(_)) => Test::IsNot(Relation::Equal),
        _ if let Some(negated) = relation.strip_prefix('n') => Test::IsNot(Relation::named(negated)?),
        _ => Test::Is(Relation::named(relation)?),
    };
    let of_floats = Precision::named(ty).map(|precision| Function::CompareFloats(test, precision));
    of_floats.or(Integer::named(ty).map(|ty| Function::CompareIntegers(test, ty)))
}
