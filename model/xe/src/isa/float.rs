//! Floats as iga64 prints them.

use half::f16;

use super::Type;

/// Six or seven digits if those read back exactly, and `None` if the bits must be given instead.
pub(super) fn decimal(ty: Type, bits: u64) -> Option<String> {
    let (value, mantissa_bits) = match ty {
        Type::Hf => (f16::from_bits(bits as u16).to_f64(), 10),
        Type::F => (f32::from_bits(bits as u32).into(), 23),
        Type::Df => (f64::from_bits(bits), 52),
        _ => return None,
    };
    let sign = if bits >> (ty.bits() - 1) == 1 { "-" } else { "" };
    if value.is_nan() {
        let quiet = 1 << (mantissa_bits - 1);
        return Some(format!(
            "{sign}{}nan({:#X})",
            if bits & quiet == 0 { 's' } else { 'q' },
            bits & (quiet - 1)
        ));
    }
    let size = value.abs();
    if size.is_infinite() {
        return Some(format!("{sign}inf"));
    }
    if size < 1e6 && size.fract() == 0.0 {
        return Some([sign, itoa::Buffer::new().format(size as u32), ".0"].concat());
    }
    let reads_back = |text: &String| {
        text.parse::<f64>()
            .is_ok_and(|read| if ty == Type::Df { read == size } else { read as f32 == size as f32 })
    };
    let text = Some(general(size))
        .filter(reads_back)
        .or_else(|| Some(scientific(size, 6, false)).filter(reads_back))?;
    Some(format!("{sign}{text}{}", if text.contains(['.', 'e']) { "" } else { ".0" }))
}

/// C's `%g`.
fn general(size: f64) -> String {
    let short = scientific(size, 5, true);
    match short.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        Some(exponent @ -4..6) => trimmed(&format!("{size:.*}", (5 - exponent) as usize)).to_owned(),
        _ => short,
    }
}

/// C's `%e`.
fn scientific(size: f64, decimals: usize, trims: bool) -> String {
    let text = format!("{size:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{}e{:+03}", if trims { trimmed(digits) } else { digits }, exponent.parse::<i32>().unwrap_or(0))
}

fn trimmed(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}
