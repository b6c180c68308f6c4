//! Physical registers, as ranges of bytes in their files.

use std::fmt;

use wavecheck_amd::banks::{DWORD, VCC};
use wavecheck_core::problem::RegisterSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegisterFile {
    /// With `vcc` at [`VCC`].
    Sgpr,
    Scc,
    Exec,
    M0,
    FlatScratch,
    Vgpr,
    Agpr,
}

impl RegisterFile {
    pub const ALL: [RegisterFile; 7] = {
        use RegisterFile::*;
        [Sgpr, Scc, Exec, M0, FlatScratch, Vgpr, Agpr]
    };

    pub fn is_vector(self) -> bool {
        matches!(self, RegisterFile::Vgpr | RegisterFile::Agpr)
    }
}

/// Registers that lie side by side, or half of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Registers {
    pub file: RegisterFile,
    pub offset: u16,
    pub bytes: u16,
}

impl Registers {
    pub const SCC: Registers = Registers::new(RegisterFile::Scc, 0, 1);
    pub const EXEC: Registers = Registers::new(RegisterFile::Exec, 0, 2);
    pub const FLAT_SCRATCH: Registers = Registers::new(RegisterFile::FlatScratch, 0, 2);

    pub const fn new(file: RegisterFile, first: u16, count: u16) -> Registers {
        Registers { file, offset: first * DWORD, bytes: count * DWORD }
    }

    /// That of the first register.
    pub fn number(self) -> u16 {
        self.offset / DWORD
    }

    pub fn dword(self, index: u16) -> Registers {
        Registers::new(self.file, self.number() + index, 1)
    }

    /// Each whole register that these touch.
    pub fn dwords(self) -> impl Iterator<Item = Registers> + Clone {
        (0..self.bytes.div_ceil(DWORD)).map(move |index| self.dword(index))
    }

    pub fn overlaps(self, other: Registers) -> bool {
        self.file == other.file
            && self.offset < other.offset + other.bytes
            && other.offset < self.offset + self.bytes
    }
}

/// As LLVM names them.
impl fmt::Display for Registers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let half = ["_lo", "_hi"][usize::from(self.number() % 2)];
        let pair = if self.bytes > DWORD { "" } else { half };
        let prefix = match self.file {
            RegisterFile::Scc => return write!(out, "$scc"),
            RegisterFile::M0 => return write!(out, "$m0"),
            RegisterFile::Exec => return write!(out, "$exec{pair}"),
            RegisterFile::FlatScratch => return write!(out, "$flat_scr{pair}"),
            RegisterFile::Sgpr if self.number() & !1 == VCC => return write!(out, "$vcc{pair}"),
            RegisterFile::Sgpr => "sgpr",
            RegisterFile::Vgpr => "vgpr",
            RegisterFile::Agpr => "agpr",
        };
        let names: Vec<_> = self.dwords().map(|it| format!("{prefix}{}", it.number())).collect();
        let part =
            if self.bytes < DWORD { ["_lo16", "_hi16"][usize::from(self.offset % DWORD / 2)] } else { "" };
        write!(out, "${}{part}", names.join("_"))
    }
}

/// A set of whole registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisterMask([RegisterSet; RegisterFile::ALL.len()]);

impl RegisterMask {
    /// Whether it has the first of `registers`.
    pub fn contains(&self, registers: Registers) -> bool {
        self.0[registers.file as usize].contains(registers.number().into())
    }

    /// File by file, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = Registers> {
        let files = RegisterFile::ALL.into_iter().zip(&self.0);
        files.flat_map(|(file, set)| set.ones().map(move |number| Registers::new(file, number as u16, 1)))
    }
}

impl Extend<Registers> for RegisterMask {
    fn extend<I: IntoIterator<Item = Registers>>(&mut self, all: I) {
        for register in all.into_iter().flat_map(Registers::dwords) {
            self.0[register.file as usize].grow_and_insert(register.number().into());
        }
    }
}

impl FromIterator<Registers> for RegisterMask {
    fn from_iter<I: IntoIterator<Item = Registers>>(all: I) -> RegisterMask {
        let mut mask = RegisterMask::default();
        mask.extend(all);
        mask
    }
}
