//! The text of literals.

use std::fmt;

use half::f16;

use wavecheck_core::float::round_to_half;
use wavecheck_core::program::Scalar;

/// Decimal, or hexadecimal after `0x`.
pub(super) fn unsigned(text: &str) -> Option<u64> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()
}

pub(super) fn is_literal(text: &str) -> bool {
    matches!(text, "true" | "false") || text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// The type of a literal that nothing else gives one.
pub(super) fn natural_type(text: &str) -> Scalar {
    match text {
        "true" | "false" => Scalar::I1,
        _ if !text.trim_start_matches('-').starts_with("0x") && text.contains(['.', 'e']) => Scalar::F32,
        _ => Scalar::I32,
    }
}

/// None if the text is no value of this type. In hexadecimal a float is given by its bits.
pub(super) fn bits(text: &str, ty: Scalar) -> Option<u64> {
    let finite = || text.parse::<f32>().ok().filter(|it| it.is_finite());
    match (ty, text.strip_prefix('-')) {
        (Scalar::I1, _) => text.parse::<bool>().ok().map(u64::from),
        (Scalar::F32, _) if !text.starts_with("0x") => Some(finite()?.to_bits().into()),
        (Scalar::F16, _) if !text.starts_with("0x") => {
            Some(round_to_half(text.parse().ok()?)).filter(|it| it.is_finite()).map(|it| it.to_bits().into())
        }
        (_, Some(size)) => unsigned(size)
            .filter(|&size| size <= ty.mask() / 2 + 1)
            .map(|size| size.wrapping_neg() & ty.mask()),
        (_, None) => unsigned(text).filter(|&bits| bits <= ty.mask()),
    }
}

/// Writes a literal so that it reads back the same wherever it stands.
pub(super) fn write(out: &mut impl fmt::Write, bits: u64, ty: Scalar) -> fmt::Result {
    let float =
        if ty == Scalar::F16 { f16::from_bits(bits as u16).to_f32() } else { f32::from_bits(bits as u32) };
    let text = match ty {
        Scalar::I1 => (bits != 0).to_string(),
        _ if ty.is_float() && float.is_finite() => format!("{float:?}"),
        _ if ty.is_integer() && ty.signed(bits).unsigned_abs() < 1 << 16 => ty.signed(bits).to_string(),
        _ => format!("{bits:#x}"),
    };
    out.write_str(&text)?;
    if natural_type(&text) == ty { Ok(()) } else { write!(out, ":{}", ty.keyword()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hexadecimal_e_is_no_exponent() {
        assert_eq!(["0xe", "-0xe", "-1e3"].map(natural_type), [Scalar::I32, Scalar::I32, Scalar::F32]);
        assert_eq!(bits("-0xe", Scalar::I32), Some(0xffff_fff2));
    }
}
