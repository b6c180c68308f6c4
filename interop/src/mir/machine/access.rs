//! Buffer and scratch accesses, with their addresses taken apart. Frame lowering moves a part from one operand to
//! another, and changes the opcode to suit.

use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{Access, Effect, Registers, Source};

use super::inst::Meaning;
use super::operand::Operands;

const ZERO: Source = Source::Constant(0);

/// The opcode without its addressing mode, and the access. None for any other instruction.
pub(super) fn read<'a>(opcode: &'a str, operands: &Operands<'a>) -> Option<([&'a str; 2], Meaning<'a>)> {
    let (stem, mode, tail) = split_mode(opcode)?;
    let (kind, width) =
        stem.split_once('_')?.1.split_once('_').filter(|(_, width)| !width.starts_with("LDS"))?;
    let (data, rest) = match kind {
        "LOAD" => operands.sources.split_at(0),
        "STORE" => operands.sources.split_at_checked(1)?,
        _ => return None,
    };
    let flat = Source::Registers(Registers::FLAT_SCRATCH);
    let (address, modifiers) = match (mode, rest) {
        ("_OFFEN", &[lane, base, wave, offset, ref rest @ ..]) => ([lane, wave, offset, base], rest),
        ("_OFFSET", &[base, wave, offset, ref rest @ ..]) => ([ZERO, wave, offset, base], rest),
        ("_SVS", &[lane, wave, offset, ref rest @ ..]) => ([lane, wave, offset, flat], rest),
        ("_SADDR", &[wave, offset, ref rest @ ..]) => ([ZERO, wave, offset, flat], rest),
        ("", &[lane, offset, ref rest @ ..]) => ([lane, ZERO, offset, flat], rest),
        ("_ST", &[offset, ref rest @ ..]) => ([ZERO, ZERO, offset, flat], rest),
        _ => return None,
    };
    let bytes = match (width, tail) {
        ("DWORD", "") => Some(DWORD),
        ("DWORDX2" | "DWORDX3" | "DWORDX4", "") => {
            width["DWORDX".len()..].parse().ok().map(|count: u16| count * DWORD)
        }
        ("SHORT" | "SHORT_D16", "_t16") => Some(2),
        _ => None,
    };
    let moved = match (data, &operands.results[..]) {
        ([data], []) => data.named_registers(),
        ([], [result]) => Some(*result),
        _ => None,
    };
    // After the cache policy come the swizzle bit of a buffer access, and the old value of a result that is written in part.
    let is_plain = moved.is_some_and(|it| it.file.is_vector() && Some(it.bytes) == bytes)
        && matches!(modifiers, [Source::Constant(_)] | [Source::Constant(_), ZERO]);
    // A load that reports failures has its result tied to an implicit source.
    let tied = operands.implicit_sources.iter().filter(|&it| !is_plain && operands.results.contains(it));
    let sources = address
        .iter()
        .chain(data)
        .chain(modifiers)
        .copied()
        .chain(tied.map(|&it| Source::Registers(it)))
        .collect();
    Some((
        [stem, tail],
        Meaning { effect: Effect::Access(Access { is_plain }), results: operands.results.clone(), sources },
    ))
}

/// What comes before the addressing mode, the mode, and what comes after it.
fn split_mode(opcode: &str) -> Option<(&str, &str, &str)> {
    let modes: &[&str] = match opcode.split('_').next()? {
        "BUFFER" if !opcode.contains("_LDS") => &["_OFFEN", "_OFFSET"],
        "SCRATCH" => &["_SADDR", "_SVS", "_ST", ""],
        _ => return None,
    };
    let (head, tail) =
        opcode.split_at(opcode.len() - if opcode.ends_with("_t16") { "_t16".len() } else { 0 });
    modes.iter().find_map(|&mode| Some((head.strip_suffix(mode)?, mode, tail)))
}
