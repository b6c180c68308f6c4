//! The text of what follows the operands.

use std::fmt::{self, Write};

use super::{Printed, decimal, hex, signed_hex};
use crate::isa::syntax::{DPP_CONTROLS, OUTPUT_MODIFIERS};
use crate::isa::{Modifier, Spelling, Style};
use crate::op::Unit;
use crate::target::Feature;

fn label(out: &mut impl Write, name: &str) -> fmt::Result {
    [" ", name, ":"].into_iter().try_for_each(|part| out.write_str(part))
}

fn list(out: &mut impl Write, name: &str, entries: impl Iterator<Item = u32>) -> fmt::Result {
    label(out, name)?;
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
        for ((&modifier, spelling), &value) in layout.modifiers.iter().zip(&layout.spellings).zip(values) {
            match modifier {
                Modifier::DppCtrl => self.dpp_control(value, out)?,
                Modifier::Dpp8 => list(out, spelling.name, (0..8).map(|lane| value >> (3 * lane) & 7))?,
                Modifier::Th => self.hint(value | inst.modifier(Modifier::Glc) as u32, out)?,
                _ if !spelling.always && value == inst.default_of(modifier) => {}
                _ => self.modifier(modifier, spelling, value, out)?,
            }
        }
        Ok(())
    }

    fn modifier(
        &self,
        modifier: Modifier,
        spelling: &Spelling,
        value: u32,
        out: &mut impl Write,
    ) -> fmt::Result {
        let (opcode, name) = (self.inst.opcode, spelling.name);
        match (modifier, modifier.style()) {
            (_, Style::OnOperand) => Ok(()),
            (Modifier::Glc, _) if opcode.has(Modifier::Th) => Ok(()),
            (Modifier::Offset, _) if self.offset_as_operand().is_some() => Ok(()),
            (Modifier::Offset, _) if opcode.op.unit == Unit::ScalarMemory => {
                label(out, name).and(signed_hex(out, value as i32))
            }
            (Modifier::Omod, _) => write!(out, " {}", OUTPUT_MODIFIERS[value as usize % 4]),
            (Modifier::Swizzle, _) => swizzle(out, value),
            (Modifier::DataFormat, _) => match self.target.table().name_of(name, value) {
                Some(format) => write!(out, " format:[{format}]"),
                None => write!(out, " format:{value}"),
            },
            (Modifier::Bitop3, _) if value > 10 => label(out, name).and(hex(out, value)),
            (_, Style::List) if spelling.list.is_empty() => Ok(()),
            (_, Style::List) => list(
                out,
                name,
                spelling.list.chars().map(|bit| bit.to_digit(10).map_or(0, |bit| value >> bit & 1)),
            ),
            (_, Style::Flag) => out.write_char(' ').and(out.write_str(name)),
            (_, Style::Hex) => label(out, name).and(hex(out, value)),
            (_, Style::Named(names)) if let Some(own) = names.get(value as usize) => {
                label(out, name).and(out.write_str(own))
            }
            _ => label(out, name).and(decimal(out, value as i32)),
        }
    }

    fn hint(&self, hint: u32, out: &mut impl Write) -> fmt::Result {
        match self.inst.hint_name(hint) {
            _ if hint == 0 => Ok(()),
            Some([kind, name]) => write!(out, " th:{kind}{name}"),
            None => write!(out, " th:{hint:#x}"),
        }
    }

    fn dpp_control(&self, control: u32, out: &mut impl Write) -> fmt::Result {
        let mut controls = DPP_CONTROLS
            .iter()
            .filter(|(name, ..)| *name != "row_share" || self.target.has(Feature::DppRowShare));
        match controls
            .find(|(_, arguments, first)| (*first..first + arguments.len().max(1) as u32).contains(&control))
        {
            None => list(out, "quad_perm", (0..4).map(|lane| control >> (2 * lane) & 3)),
            Some((name, arguments, _)) if arguments.is_empty() => write!(out, " {name}"),
            Some((name, arguments, first)) => write!(out, " {name}:{}", arguments.start + control - first),
        }
    }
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
        0xe000..0xe020 => write!(out, "swizzle(FFT,{})", pattern & 31),
        _ if pattern & !0x7e0 == 0xc000 => write!(out, "swizzle(ROTATE,{},{or})", xor & 1),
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
