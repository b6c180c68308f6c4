//! LLVM's names for AMD registers, their parts and their classes.

use std::fmt;
use std::ops::Range;

use wavecheck_amd::banks::{DWORD, File, VCC};

/// How many VGPRs LLVM names. Only gfx1250 has more than [`LOW_VGPRS`].
pub(super) const VGPRS: u16 = 1024;
/// Those that an instruction can name by itself. No convention has a callee save any other.
pub(super) const LOW_VGPRS: u16 = 256;
/// They follow the VGPRs when both are in one bank.
pub(super) const AGPRS: u16 = 256;
/// The files whose registers go by a number, each with its prefix and how many there are.
const NUMBERED: [(File, &str, u16); 3] =
    [(File::Vector, "vgpr", VGPRS), (File::Scalar, "sgpr", VCC), (File::Accumulator, "agpr", AGPRS)];

/// A range of bytes, in a register file or in a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bytes {
    pub offset: u16,
    pub len: u16,
}

impl Bytes {
    pub fn dwords(first: u16, count: u16) -> Bytes {
        Bytes { offset: first * DWORD, len: count * DWORD }
    }

    pub fn end(self) -> u16 {
        self.offset + self.len
    }

    pub fn contains(self, other: Bytes) -> bool {
        self.offset <= other.offset && other.end() <= self.end()
    }

    pub(super) fn overlaps(self, other: Bytes) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    /// The numbers of the registers that these bytes touch.
    pub fn registers(self) -> Range<usize> {
        usize::from(self.offset / DWORD)..usize::from(self.end().div_ceil(DWORD))
    }

    /// Reads the parts of a tuple's name, such as `sub2_sub3` or `vgpr7_hi16`. Each part but a
    /// last `lo16` or `hi16` is `prefix` and a number below `limit`.
    fn parse(name: &str, prefix: &str, limit: u16) -> Option<Bytes> {
        let mut bytes = Bytes { offset: 0, len: 0 };
        let mut rest = name.as_bytes();
        while let Some(digits) = rest.strip_prefix(prefix.as_bytes()) {
            let count = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let number =
                (1..=4).contains(&count).then(|| decimal(&digits[..count])).filter(|n| *n < limit)?;
            if bytes.len == 0 {
                bytes.offset = number * DWORD;
            } else if bytes.end() != number * DWORD {
                return None;
            }
            bytes.len += DWORD;
            match &digits[count..] {
                [] => return Some(bytes),
                [b'_', next @ ..] => rest = next,
                _ => return None,
            }
        }
        let half = [b"lo16", b"hi16"].iter().position(|half| rest == *half)?;
        (bytes.len <= DWORD).then_some(Bytes { offset: bytes.offset + 2 * half as u16, len: 2 })
    }

    /// The bytes that a subregister index such as `sub1_sub2` or `hi16` picks. TableGen names those that it
    /// composes by their halves, as in `lo16_hi16_sub1_lo16_sub1_hi16`.
    pub(super) fn of_subregister(name: &str) -> Option<Bytes> {
        let ends = name.match_indices("16_").map(|(at, _)| at + 2);
        let ends = ends.filter(|&end| name[..end].ends_with("lo16") || name[..end].ends_with("hi16"));
        let mut start = 0;
        let mut parts = (ends.chain([name.len()]))
            .map(|end| Bytes::parse(&name[std::mem::replace(&mut start, end + 1)..end], "sub", 32));
        let first = parts.next()??;
        parts.try_fold(first, |all, next| {
            next.filter(|next| next.offset == all.end()).map(|next| Bytes { len: all.len + next.len, ..all })
        })
    }
}

fn decimal(digits: &[u8]) -> u16 {
    digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0'))
}

/// Registers that lie side by side, or half of one. It prints as LLVM names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuple {
    pub file: File,
    pub bytes: Bytes,
}

impl fmt::Display for Tuple {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = String::new();
        self.write_name(&mut name);
        out.write_str(&name)
    }
}

impl Tuple {
    pub(super) const SCC: Tuple = Tuple { file: File::Condition, bytes: Bytes { offset: 0, len: 1 } };

    pub(super) fn sgpr(number: u16) -> Tuple {
        Tuple { file: File::Scalar, bytes: Bytes::dwords(number, 1) }
    }

    /// Each register by itself.
    pub(super) fn registers(self) -> impl Iterator<Item = Tuple> {
        let (Tuple { file, bytes }, len) = (self, self.bytes.len.min(DWORD));
        (bytes.offset..bytes.end())
            .step_by(DWORD.into())
            .map(move |offset| Tuple { file, bytes: Bytes { offset, len } })
    }

    /// As a part of one file that has the AGPRs after the VGPRs.
    pub(super) fn together(self) -> Tuple {
        let past = if self.file == File::Accumulator { VGPRS * DWORD } else { return self };
        Tuple { file: File::Vector, bytes: Bytes { offset: self.bytes.offset + past, ..self.bytes } }
    }

    /// Undoes [`Tuple::together`].
    pub(super) fn apart(self) -> Tuple {
        let offset = self
            .bytes
            .offset
            .checked_sub(VGPRS * DWORD)
            .filter(|&offset| self.file == File::Vector && offset < AGPRS * DWORD);
        offset.map_or(self, |offset| Tuple { file: File::Accumulator, bytes: Bytes { offset, ..self.bytes } })
    }

    /// As `Display`, at the speed that millions of operands ask for.
    pub(super) fn write_name(self, out: &mut String) {
        let Tuple { file, bytes } = self;
        let registers = bytes.registers();
        if file == File::Scalar && registers.start >= VCC.into() {
            let whole_or_half = if registers.len() > 1 { 0 } else { 1 + registers.start % 2 };
            return out.push_str(["$vcc", "$vcc_lo", "$vcc_hi"][whole_or_half]);
        }
        let prefix = NUMBERED.iter().find(|(it, ..)| *it == file).map_or("", |(_, prefix, _)| prefix);
        for register in registers.clone() {
            out.push(if register == registers.start { '$' } else { '_' });
            out.push_str(prefix);
            out.push_str(itoa::Buffer::new().format(register));
        }
        if bytes.len < DWORD {
            out.push_str(if bytes.offset % DWORD == 0 { "_lo16" } else { "_hi16" });
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Physical {
    /// General registers, among them `vcc`.
    Tuple(Tuple),
    /// `exec`, `exec_lo` or `exec_hi`.
    Exec(Bytes),
    Scc,
    M0,
    /// One that allocation neither reads nor changes, such as `$mode`, `$sgpr_null` or `$noreg`.
    Other,
}

/// The beginnings of the names of [`Physical::Other`] registers.
const OTHERS: [&str; 14] = [
    "mode",
    "sgpr_null",
    "flat_scr",
    "noreg",
    "src_",
    "private_rsrc_reg",
    "fp_reg",
    "sp_reg",
    "pc_reg",
    "ttmp",
    "xnack_mask",
    "lds_direct",
    "tba",
    "tma",
];

impl Physical {
    /// Reads a name without its `$`.
    pub fn parse(name: &str) -> Option<Physical> {
        let vcc =
            |first, count| Physical::Tuple(Tuple { file: File::Scalar, bytes: Bytes::dwords(first, count) });
        Some(match name {
            "exec" => Physical::Exec(Bytes::dwords(0, 2)),
            "exec_lo" => Physical::Exec(Bytes::dwords(0, 1)),
            "exec_hi" => Physical::Exec(Bytes::dwords(1, 1)),
            "scc" => Physical::Scc,
            "m0" => Physical::M0,
            "vcc" => vcc(VCC, 2),
            "vcc_lo" => vcc(VCC, 1),
            "vcc_hi" => vcc(VCC + 1, 1),
            "vcc_lo_lo16" | "vcc_hi_lo16" => Physical::Tuple(Tuple {
                file: File::Scalar,
                bytes: Bytes { len: 2, ..Physical::parse(&name[..6])?.tuple()?.bytes },
            }),
            _ if name.ends_with("cnt") || OTHERS.iter().any(|other| name.starts_with(other)) => {
                Physical::Other
            }
            _ => {
                let (file, prefix, count) =
                    NUMBERED.into_iter().find(|(_, prefix, _)| name.starts_with(prefix))?;
                Physical::Tuple(Tuple { file, bytes: Bytes::parse(name, prefix, count)? })
            }
        })
    }

    pub fn tuple(self) -> Option<Tuple> {
        match self {
            Physical::Tuple(tuple) => Some(tuple),
            _ => None,
        }
    }
}

/// What the name of a register class says about the places of its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterClass {
    /// `av_*` classes, which allow either, count as vector.
    pub file: File,
    pub bytes: u16,
    /// The numbered registers that it draws on.
    pub registers: Range<u16>,
    pub has_vcc: bool,
    /// Whether vector tuples start at even registers.
    pub even: bool,
}

impl RegisterClass {
    /// TableGen names the classes that it derives by their parents, as in
    /// `vreg_64_with_sub0_in_vgpr_32_lo128`. Each parent's limit is applied to the whole register.
    pub fn parse(name: &str) -> Option<RegisterClass> {
        let words = || name.split('_');
        let has = |wanted: &str| words().any(|word| word == wanted);
        let file = match words().next()? {
            "sreg" | "sgpr" | "ccr" | "gfx" => File::Scalar,
            "vreg" | "vgpr" | "av" => File::Vector,
            "areg" | "agpr" => File::Accumulator,
            _ => return None,
        };
        let bits = words().find_map(|word| word.strip_prefix("lo").unwrap_or(word).parse::<u16>().ok())?;
        if !(bits == 16 || bits % 32 == 0 && (32..=1024).contains(&bits)) || has("ttmp") {
            return None;
        }
        let registers = match file {
            // The target of a tail call must outlive the restoring of callee-saved registers.
            File::Scalar if has("gfx") => 36..64,
            File::Scalar if has("ccr") => 0..30,
            File::Scalar => 0..VCC,
            _ if has("lo128") => 0..128,
            File::Vector if !has("lo256") => 0..VGPRS,
            _ => 0..LOW_VGPRS,
        };
        let has_vcc = file == File::Scalar && !has("sgpr") && bits <= 64;
        Some(RegisterClass { file, bytes: bits / 8, registers, has_vcc, even: has("align2") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_print_as_they_were_named() {
        for name in [
            "sgpr0",
            "sgpr4_sgpr5_sgpr6",
            "vgpr255",
            "vgpr1023",
            "vgpr3_hi16",
            "agpr2_lo16",
            "vcc",
            "vcc_lo",
            "vcc_hi",
        ] {
            let tuple = Physical::parse(name).and_then(Physical::tuple).unwrap();
            assert_eq!(tuple.to_string(), format!("${name}"));
        }
    }

    #[test]
    fn names_that_llvm_lacks_are_refused() {
        for name in ["", "sgpr", "sgpr106", "vgpr0_vgpr2", "vgpr0_", "vgpr0_vgpr1_lo16", "vgpr99999", "eax"] {
            assert_eq!(Physical::parse(name), None, "{name}");
        }
    }

    #[test]
    fn subregisters_are_byte_ranges() {
        assert_eq!(Bytes::of_subregister("sub2_sub3"), Some(Bytes { offset: 8, len: 8 }));
        assert_eq!(Bytes::of_subregister("hi16"), Some(Bytes { offset: 2, len: 2 }));
        assert_eq!(Bytes::of_subregister("sub1_hi16"), Some(Bytes { offset: 6, len: 2 }));
        assert_eq!(Bytes::of_subregister("sub15_sub16_sub17"), Some(Bytes { offset: 60, len: 12 }));
        assert_eq!(Bytes::of_subregister("lo16_hi16_sub1_lo16_sub1_hi16"), Some(Bytes { offset: 0, len: 8 }));
        assert_eq!(Bytes::of_subregister("sub16_lo16_sub16_hi16"), Some(Bytes { offset: 64, len: 4 }));
        assert_eq!(Bytes::of_subregister("lo16_sub1_lo16"), None);
    }

    #[test]
    fn derived_classes_keep_each_parents_limit() {
        let class = RegisterClass::parse("vreg_64_align2_with_sub0_in_vgpr_32_lo128").unwrap();
        assert_eq!((class.bytes, class.registers, class.even), (8, 0..128, true));
        assert!(RegisterClass::parse("sreg_32_xexec_hi_and_sreg_32_xm0").unwrap().has_vcc);
        assert!(!RegisterClass::parse("sreg_64_with_sub0_in_sgpr_32").unwrap().has_vcc);
    }
}
