//! The text of the immediates that have a notation of their own.

use std::fmt::{self, Write};

use super::{Printed, decimal, hex, signed_hex};
use crate::isa::Notation;
use crate::isa::syntax::{
    CHANNELS, COUNTERS, DELAY_PARTS, HardwareBits, VERSION_FLAGS, dependencies, dependency_bits,
};
use crate::target::Feature;

fn call<W: Write>(
    out: &mut W,
    before: &str,
    name: &str,
    argument: impl FnOnce(&mut W) -> fmt::Result,
) -> fmt::Result {
    [before, name, "("].into_iter().try_for_each(|part| out.write_str(part))?;
    argument(out)?;
    out.write_char(')')
}

/// Writes the counters that wait, or all of them if none does.
fn counters<'a>(out: &mut impl Write, all: impl Iterator<Item = (&'a str, u32, u32)> + Clone) -> fmt::Result {
    let waits = |&(_, count, most): &(&str, u32, u32)| count != most;
    let (none_waits, mut separator) = (!all.clone().any(|it| waits(&it)), "");
    let mut shown = all.filter(|it| none_waits || waits(it));
    shown.try_for_each(|(name, count, _)| {
        call(out, std::mem::replace(&mut separator, " "), name, |out| decimal(out, count))
    })
}

fn delay(out: &mut impl Write, value: u32) -> fmt::Result {
    let parts = DELAY_PARTS.map(|(name, start, most, names)| (name, names, (value >> start & most) as usize));
    if value == 0 {
        return decimal(out, value);
    } else if parts.iter().any(|(_, names, index)| *index >= names.len()) {
        return hex(out, value);
    }
    let mut separator = "";
    parts.into_iter().filter(|&(.., index)| index != 0).try_for_each(|(name, names, index)| {
        call(out, std::mem::replace(&mut separator, " | "), name, |out| out.write_str(names[index]))
    })
}

impl Printed<'_> {
    /// A value with bits that its notation cannot show is written as a number.
    pub(super) fn immediate(&self, notation: Notation, whole: u32, out: &mut impl Write) -> fmt::Result {
        let (table, value) = (self.target.table(), whole & 0xffff);
        let counts = table.counts.into_array();
        match notation {
            Notation::Decimal | Notation::Optional | Notation::Branch => decimal(out, value),
            Notation::Small if value <= 64 => decimal(out, value),
            Notation::Displacement => signed_hex(out, whole as i32),
            Notation::Attribute => write!(out, "attr{}{}", value & 63, CHANNELS[value as usize >> 6 & 3]),
            Notation::Waitcnt
                if counts.iter().fold(value, |rest, field| rest & !field.word_mask::<1>()[0]) == 0 =>
            {
                let all = COUNTERS.into_iter().zip(counts);
                counters(out, all.map(|(name, field)| (name, field.get(&[value]), field.value_mask())))
            }
            Notation::Depctr if value & !dependency_bits(self.target) == 0 => counters(
                out,
                dependencies(self.target)
                    .iter()
                    .map(|&(name, start, most)| (name, value >> start & most, most)),
            ),
            Notation::Delay => delay(out, value),
            Notation::Hwreg => call(out, "", "hwreg", |out| {
                let HardwareBits { register, start, width } = HardwareBits::of(value);
                self.name_or_number(notation, register, out)?;
                match (start, width) {
                    (0, 32) => Ok(()),
                    (start, width) => write!(out, ", {start}, {width}"),
                }
            }),
            Notation::Sendmsg => self.message(value, out),
            Notation::Version if value & 0x1f00 == 0 => self.version(value, out),
            Notation::IndexMode | Notation::Parameter | Notation::Export
                if let Some(name) = self.name_of(notation, value) =>
            {
                out.write_str(name)
            }
            _ => hex(out, value),
        }
    }

    fn name_of(&self, notation: Notation, value: u32) -> Option<&'static str> {
        self.target.table().name_of(notation.names(), value)
    }

    fn name_or_number(&self, notation: Notation, value: u32, out: &mut impl Write) -> fmt::Result {
        match self.name_of(notation, value) {
            Some(name) => out.write_str(name),
            None => decimal(out, value),
        }
    }

    fn message(&self, value: u32, out: &mut impl Write) -> fmt::Result {
        match (self.name_of(Notation::Sendmsg, value), self.target.has(Feature::MessageOperations)) {
            (Some(name), _) => call(out, "", "sendmsg", |out| out.write_str(name)),
            (_, true) if value & !0x37f == 0 => {
                write!(out, "sendmsg({}, {}, {})", value & 15, value >> 4 & 7, value >> 8)
            }
            (_, false) if value < 256 => write!(out, "sendmsg({value}, 0, 0)"),
            _ => decimal(out, value),
        }
    }

    /// LLVM prints an expression, with each `|` but the last in parentheses.
    fn version(&self, value: u32, out: &mut impl Write) -> fmt::Result {
        let flags = VERSION_FLAGS.iter().filter(|(_, bit)| value & bit != 0);
        (1..flags.clone().count()).try_for_each(|_| out.write_char('('))?;
        self.name_or_number(Notation::Version, value & 0xff, out)?;
        flags.zip(["", ")", ")"]).try_for_each(|((name, _), close)| write!(out, "{close}|{name}"))
    }
}
