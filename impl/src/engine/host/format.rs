//! C's `printf`, with OpenCL's vectors, on arguments that are bytes.

use std::borrow::Cow;

use fish_printf::{Arg, printf_c_locale};

use crate::engine::Scalar;

const CONVERSIONS: &str = "%diouxXcspfFeEgGaAn";
/// A wider field or a longer precision is taken for a mistake.
const MOST_DIGITS: usize = 4;

/// Gives the next argument's bytes. It is told whether that is a string.
type Arguments<'a, 'b> = &'a mut dyn FnMut(bool) -> Option<&'b [u8]>;

/// A string with its terminator, padded to whole words of 8 bytes.
fn take_padded<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    bytes.split_off(..(end + 1).next_multiple_of(8).min(bytes.len()))
}

fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}

pub(super) fn take_string<'a>(bytes: &mut &'a [u8]) -> Cow<'a, str> {
    text_of(take_padded(bytes).unwrap_or_default())
}

/// With HIP's arguments: numbers of 8 bytes, and padded strings.
pub(super) fn print_words(format: &str, mut data: &[u8], out: &mut String) {
    print(format, &mut |is_string| if is_string { take_padded(&mut data) } else { data.split_off(..8) }, out);
}

/// A conversion that is malformed, or has no argument, is printed as it stands.
pub(super) fn print(mut format: &str, arguments: Arguments, out: &mut String) {
    while let Some((text, rest)) = format.split_once('%') {
        let end = rest.find(|it| CONVERSIONS.contains(it)).map_or(rest.len(), |at| at + 1);
        let conversion = &rest[..end];
        *out += text;
        *out += &convert(conversion, arguments).unwrap_or_else(|| format!("%{conversion}"));
        format = &rest[end..];
    }
    *out += format;
}

/// `conversion` has no `%` at its start.
fn convert(conversion: &str, arguments: Arguments) -> Option<String> {
    let (options, letter) = conversion.split_at_checked(conversion.len().checked_sub(1)?)?;
    if letter == "%" {
        return Some(letter.to_owned());
    }
    let (options, length) = options.split_at(options.trim_end_matches(['h', 'l', 'L', 'j', 'z', 't']).len());
    let (options, lanes) =
        options.split_once('v').map_or(Some((options, 1)), |(it, n)| Some((it, n.parse().ok()?)))?;
    let mut options = options.to_owned();
    while options.contains('*') {
        let number = Scalar::Signed(4).elements(arguments(false)?).next()? as i32;
        options = options.replacen('*', &number.to_string(), 1);
    }
    options.split(|it: char| !it.is_ascii_digit()).all(|digits| digits.len() <= MOST_DIGITS).then_some(())?;
    let (bytes, format) = (arguments(letter == "s")?, format!("%{options}{letter}"));
    let show = |argument: Arg| {
        let mut text = String::new();
        printf_c_locale(&mut text, format.as_str(), &mut [argument]).ok().map(|_| text)
    };
    if letter == "s" {
        return show(Arg::Str(&text_of(bytes)));
    }
    // A vector of three has room for four.
    let size = Some(bytes.len() / usize::checked_next_power_of_two(lanes)?)
        .filter(|it| matches!(it, 1 | 2 | 4 | 8))?;
    let elements = Scalar::Unsigned(size as u8).elements(bytes).take(lanes);
    let shown = elements.map(|bits| show(number(bits, size as u8, letter, length)));
    Some(shown.collect::<Option<Vec<_>>>()?.join(","))
}

/// `bits` fill `size` bytes. An integer has as many of those as its length says.
fn number(bits: u64, size: u8, letter: &str, length: &str) -> Arg<'static> {
    let declared = match (length, letter) {
        ("hh", _) | (_, "c") => 1,
        ("h", _) => 2,
        ("" | "hl", _) if letter != "p" => 4,
        _ => 8,
    };
    let spare = 64 - 8 * u32::from(size.min(declared));
    match letter {
        "d" | "i" => Arg::SInt((bits << spare) as i64 >> spare, 64),
        "o" | "u" | "x" | "X" | "c" | "p" | "n" => Arg::UInt(bits << spare >> spare),
        _ => Arg::Float(Scalar::Float(size).decode(bits)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_are_those_of_c() {
        let word = |bits: u64| bits.to_le_bytes().to_vec();
        let floats = Vec::from_iter([1.0_f32, 2.5, -3.0, 9.0].into_iter().flat_map(f32::to_le_bytes));
        for (format, arguments, expected) in [
            ("%5d|%-3u|%%", vec![word(0xffff_ffff), word(7)], "   -1|7  |%"),
            ("%lld %hhx %c", vec![word(1 << 32), word(0x1ff), word(65)], "4294967296 ff A"),
            ("%.2f %g", vec![word(1.005_f64.to_bits()), word(1e10_f64.to_bits())], "1.00 1e+10"),
            ("%*d%4s", vec![word(3), word(1), b"ab\0c".to_vec()], "  1  ab"),
            ("%.1v3hlf", vec![floats], "1.0,2.5,-3.0"),
            ("%d %99999999d %d %", vec![word(1), word(2)], "1 %99999999d 2 %"),
            ("%d %é", Vec::new(), "%d %é"),
        ] {
            let (mut left, mut out) = (arguments.iter(), String::new());
            print(format, &mut |_| left.next().map(Vec::as_slice), &mut out);
            assert_eq!(out, expected, "{format}");
        }
    }
}
