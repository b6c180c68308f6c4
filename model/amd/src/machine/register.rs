//! AMD registers as LLVM has them, with their parts and their classes.

use std::fmt;
use std::ops::Range;

use crate::banks::{DWORD, File, VCC};

/// How many VGPRs LLVM names. Only gfx1250 has more than [`LOW_VGPRS`].
pub const VGPRS: u16 = 1024;
/// Those that an instruction can name by itself. No convention has a callee save any other.
pub const LOW_VGPRS: u16 = 256;
/// They follow the VGPRs when both are in one bank.
pub const AGPRS: u16 = 256;
/// The files whose registers go by a number, each with its prefix and how many there are.
pub const NUMBERED_FILES: [(File, &str, u16); 3] =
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

    pub fn overlaps(self, other: Bytes) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    /// The numbers of the registers that these bytes touch.
    pub fn registers(self) -> Range<usize> {
        usize::from(self.offset / DWORD)..usize::from(self.end().div_ceil(DWORD))
    }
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
    pub const SCC: Tuple = Tuple { file: File::Condition, bytes: Bytes { offset: 0, len: 1 } };

    pub fn sgpr(number: u16) -> Tuple {
        Tuple { file: File::Scalar, bytes: Bytes::dwords(number, 1) }
    }

    /// Each register by itself.
    pub fn registers(self) -> impl Iterator<Item = Tuple> {
        let (Tuple { file, bytes }, len) = (self, self.bytes.len.min(DWORD));
        (bytes.offset..bytes.end())
            .step_by(DWORD.into())
            .map(move |offset| Tuple { file, bytes: Bytes { offset, len } })
    }

    /// As a part of one file that has the AGPRs after the VGPRs.
    pub fn together(self) -> Tuple {
        let past = if self.file == File::Accumulator { VGPRS * DWORD } else { return self };
        Tuple { file: File::Vector, bytes: Bytes { offset: self.bytes.offset + past, ..self.bytes } }
    }

    /// Undoes [`Tuple::together`].
    pub fn apart(self) -> Tuple {
        let offset = self
            .bytes
            .offset
            .checked_sub(VGPRS * DWORD)
            .filter(|&offset| self.file == File::Vector && offset < AGPRS * DWORD);
        offset.map_or(self, |offset| Tuple { file: File::Accumulator, bytes: Bytes { offset, ..self.bytes } })
    }

    /// As `Display`, at the speed that millions of operands ask for.
    pub fn write_name(self, out: &mut String) {
        let Tuple { file, bytes } = self;
        let registers = bytes.registers();
        if file == File::Scalar && registers.start >= VCC.into() {
            let whole_or_half = if registers.len() > 1 { 0 } else { 1 + registers.start % 2 };
            return out.push_str(["$vcc", "$vcc_lo", "$vcc_hi"][whole_or_half]);
        }
        let prefix = NUMBERED_FILES.iter().find(|(it, ..)| *it == file).map_or("", |(_, prefix, _)| prefix);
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
    /// `flat_scr` or one of its halves.
    FlatScratch(Bytes),
    Mode,
    /// Reads as 0, and drops what is written to it.
    Null,
    /// Stands for a stack register that has not been chosen yet.
    Placeholder,
    /// One that keeps its value while a wave runs, such as an aperture or a `ttmp`.
    ReadOnly,
    /// Any other that allocation does not follow, such as a counter or `src_execz`.
    Other,
}

impl Physical {
    pub fn tuple(self) -> Option<Tuple> {
        if let Physical::Tuple(tuple) = self { Some(tuple) } else { None }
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
