//! The text of the immediates that have a notation of their own.

use std::fmt::{self, Write};

use super::{Printed, decimal};
use crate::isa::Notation;

/// The counters of `s_waitcnt_depctr`, each with its first bit and its largest value.
const DEPENDENCIES: [(&str, u32, u32); 7] = [
    ("hold_cnt", 7, 1),
    ("sa_sdst", 0, 1),
    ("va_vdst", 12, 15),
    ("va_sdst", 9, 7),
    ("va_ssrc", 8, 1),
    ("va_vcc", 1, 1),
    ("vm_vsrc", 2, 7),
];

const DELAYS: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

/// Writes the counters that wait, or all of them if none does.
fn counters<'a>(
    out: &mut impl Write,
    prefix: &str,
    all: impl Iterator<Item = (&'a str, u32, u32)> + Clone,
) -> fmt::Result {
    let waits = |&(_, count, most): &(&str, u32, u32)| count != most;
    let none_waits = !all.clone().any(|it| waits(&it));
    let mut separator = "";
    let mut shown = all.filter(|it| none_waits || waits(it));
    shown.try_for_each(|(name, count, _)| {
        write!(out, "{}{prefix}{name}({count})", std::mem::replace(&mut separator, " "))
    })
}

impl Printed<'_> {
    /// A value with bits that its notation cannot show is written as a number.
    pub(super) fn immediate(&self, notation: Notation, value: u32, out: &mut impl Write) -> fmt::Result {
        let table = self.target.table();
        let named = |set, value| table.names.get(&(set, value));
        let counts = table.counts.into_array();
        let delay = [
            ("instid0", &DELAYS[..], value & 15),
            ("instskip", &SKIPS, value >> 4 & 7),
            ("instid1", &DELAYS, value >> 7),
        ];
        match notation {
            Notation::Decimal | Notation::Optional | Notation::Branch => decimal(out, value),
            Notation::Small if value <= 64 => decimal(out, value),
            Notation::Waitcnt
                if counts.iter().fold(value, |rest, field| rest & !field.word_mask() as u32) == 0 =>
            {
                let all = ["vmcnt", "expcnt", "lgkmcnt"].into_iter().zip(counts);
                counters(out, "", all.map(|(name, field)| (name, field.get(&[value]), field.value_mask())))
            }
            Notation::Depctr if value & 0x60 == 0 => counters(
                out,
                "depctr_",
                DEPENDENCIES.into_iter().map(|(name, start, most)| (name, value >> start & most, most)),
            ),
            Notation::Delay if value == 0 => decimal(out, value),
            Notation::Delay if delay.iter().all(|(_, names, index)| (*index as usize) < names.len()) => {
                let mut separator = "";
                let mut shown = delay.into_iter().filter(|&(.., index)| index != 0);
                shown.try_for_each(|(name, names, index)| {
                    write!(
                        out,
                        "{}{name}({})",
                        std::mem::replace(&mut separator, " | "),
                        names[index as usize]
                    )
                })
            }
            Notation::Hwreg => {
                out.write_str("hwreg(")?;
                match named("hwreg", value & 63) {
                    Some(name) => out.write_str(name)?,
                    None => decimal(out, value & 63)?,
                }
                match (value >> 6 & 31, (value >> 11) + 1) {
                    (0, 32) => out.write_char(')'),
                    (start, width) => write!(out, ", {start}, {width})"),
                }
            }
            Notation::Sendmsg if let Some(name) = named("sendmsg", value) => write!(out, "sendmsg({name})"),
            Notation::Version if let Some(name) = named("version", value) => out.write_str(name),
            _ => write!(out, "{value:#x}"),
        }
    }
}
