//! The text of what follows the operands.

use std::fmt::{self, Write};

use super::{Printed, decimal, signed_hex};
use crate::isa::Modifier;

fn list(out: &mut impl Write, name: &str, entries: impl Iterator<Item = u32>) -> fmt::Result {
    write!(out, " {name}:")?;
    entries.zip(std::iter::once('[').chain(std::iter::repeat(','))).try_for_each(|(entry, before)| {
        out.write_char(before)?;
        decimal(out, entry)
    })?;
    out.write_char(']')
}

impl Printed<'_> {
    pub(super) fn modifiers(&self, out: &mut impl Write) -> fmt::Result {
        let (inst, layout) = (self.inst, self.inst.opcode.layout);
        let values = &inst.values[layout.operands.len()..];
        for ((&modifier, entries), &value) in layout.modifiers.iter().zip(&layout.lists).zip(values) {
            let name = modifier.name();
            match modifier {
                Modifier::DppCtrl => dpp_control(out, value)?,
                Modifier::Dpp8 => list(out, name, (0..8).map(|lane| value >> (3 * lane) & 7))?,
                Modifier::RowMask | Modifier::BankMask => write!(out, " {name}:{value:#x}")?,
                Modifier::DataFormat => match self.target.table().names.get(&(name, value)) {
                    _ if value == 1 => {}
                    Some(format) => write!(out, " format:[{format}]")?,
                    None => write!(out, " format:{value}")?,
                },
                _ if value == inst.default_of(modifier) => {}
                Modifier::Abs | Modifier::Neg => {}
                Modifier::OpSel if entries.is_empty() => {}
                Modifier::OpSel | Modifier::OpSelHi | Modifier::NegLo | Modifier::NegHi => {
                    list(
                        out,
                        name,
                        entries.chars().map(|bit| bit.to_digit(10).map_or(0, |bit| value >> bit & 1)),
                    )?;
                }
                Modifier::Omod => out.write_str(["", " mul:2", " mul:4", " div:2"][value as usize % 4])?,
                Modifier::Offset if self.offset_as_operand().is_some() => {}
                Modifier::Offset if inst.opcode.format == "SMEM" => {
                    out.write_str(" offset:").and(signed_hex(out, value as i32))?
                }
                Modifier::Swizzle => swizzle(out, value)?,
                Modifier::Offset
                | Modifier::Offset0
                | Modifier::Offset1
                | Modifier::BoundCtrl
                | Modifier::Fi => {
                    write!(out, " {name}:{}", value as i32)?;
                }
                _ => write!(out, " {name}")?,
            }
        }
        Ok(())
    }
}

fn dpp_control(out: &mut impl Write, control: u32) -> fmt::Result {
    let name = match control {
        0..0x100 => return list(out, "quad_perm", (0..4).map(|lane| control >> (2 * lane) & 3)),
        0x140 => return out.write_str(" row_mirror"),
        0x141 => return out.write_str(" row_half_mirror"),
        0x100..0x110 => "row_shl",
        0x110..0x120 => "row_shr",
        0x120..0x130 => "row_ror",
        0x150..0x160 => "row_share",
        _ => "row_xmask",
    };
    write!(out, " {name}:{}", control & 15)
}

fn swizzle(out: &mut impl Write, pattern: u32) -> fmt::Result {
    let [and, or, xor] = [0, 5, 10].map(|start| pattern >> start & 31);
    let group = 32 - and;
    out.write_str(" offset:")?;
    match pattern {
        0x8000..0x8100 => {
            let [a, b, c, d] = [0, 2, 4, 6].map(|start| pattern >> start & 3);
            write!(out, "swizzle(QUAD_PERM,{a},{b},{c},{d})")
        }
        0x8100.. => decimal(out, pattern),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        // The letters say what happens to each bit of the lane's number, and can spell only these patterns.
        _ if and & or == 0 && xor & !and == 0 => {
            let letter = |bit: u32| {
                [['0', '1'], ['p', 'i']][(and >> bit & 1) as usize][((or | xor) >> bit & 1) as usize]
            };
            write!(out, "swizzle(BITMASK_PERM,\"{}\")", (0..5).rev().map(letter).collect::<String>())
        }
        _ => decimal(out, pattern),
    }
}
