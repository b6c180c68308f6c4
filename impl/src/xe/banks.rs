//! How the general registers are shared out.
//!
//! `r0` keeps the thread's header, and `r1` is for short sequences of the back end's own. The next registers
//! are a bank of scalars, a dword each. The rest is a bank of *rows*: one or two registers with a dword for
//! each of the lanes that one instruction can have. A wider wave takes two rows for a dword, and two
//! instructions. Rows never overlap in part, which an instruction over two registers could not bear.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use wavecheck_core::problem::{Bank, BankId, Layout, Location, Spills};
use wavecheck_xe::isa::{Base, Reg};

use super::Options;

pub(super) const DWORD: u16 = 4;
pub(super) const HEADER: Reg = Reg::Grf(0);
pub(super) const STAGING: Reg = Reg::Grf(1);
const FIRST_SCALAR_REGISTER: u16 = 2;
const SCALARS: u16 = 96;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum File {
    Scalar,
    Rows,
    /// `f1`, for comparisons. It is never allocated.
    Flag,
}

impl File {
    pub(super) fn bank(self) -> BankId {
        BankId::from_u32(self as u32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub(super) register_bytes: u16,
    pub(super) lanes: u8,
    pub(super) row_lanes: u8,
    registers: u16,
}

impl Geometry {
    pub(super) fn of(Options { target, wave, .. }: Options) -> Geometry {
        let (register_bytes, lanes) = (target.register_bytes() as u16, wave.lanes() as u8);
        let row_lanes = lanes.min((2 * register_bytes / DWORD) as u8);
        Geometry { register_bytes, lanes, row_lanes, registers: target.registers() as u16 }
    }

    pub(super) fn row_bytes(self) -> u16 {
        u16::from(self.row_lanes) * DWORD
    }

    /// How many registers a row has.
    pub(super) fn row_registers(self) -> u8 {
        (self.row_bytes() / self.register_bytes) as u8
    }

    /// The wave's lanes, `size` at a time.
    pub(super) fn groups(self, size: u8) -> impl Iterator<Item = Range<u8>> + use<> {
        (0..self.lanes).step_by(size.into()).map(move |first| first..first + size)
    }

    fn start_of(self, file: File) -> u16 {
        FIRST_SCALAR_REGISTER * self.register_bytes + if file == File::Rows { SCALARS * DWORD } else { 0 }
    }

    /// Which byte of the general registers a location in registers is.
    pub(super) fn address(self, location: Location) -> u16 {
        let file = if location.bank() == File::Rows.bank() { File::Rows } else { File::Scalar };
        self.start_of(file) + location.offset() as u16
    }

    pub(super) fn base(self, address: u16) -> Base {
        Base::Direct {
            reg: Reg::Grf((address / self.register_bytes) as u8),
            offset: (address % self.register_bytes) as u8,
        }
    }
}

/// In the order of [`File`].
pub(super) fn banks(options: Options) -> PrimaryMap<BankId, Bank> {
    let geometry = Geometry::of(options);
    let rows =
        (geometry.registers * geometry.register_bytes - geometry.start_of(File::Rows)) / geometry.row_bytes();
    let most_rows =
        options.caps.vgprs.map(|cap| cap.saturating_mul((geometry.lanes / geometry.row_lanes).into()));
    let capped = |cap: Option<u16>, mut bank: Bank| {
        bank.allocatable.remove_range(usize::from(cap.unwrap_or(u16::MAX).min(bank.registers))..);
        bank
    };
    let flag = Bank { numbered: 0, spills: Spills::Never, ..Bank::new("f", Layout::Scalar, DWORD, 1) };
    [
        capped(options.caps.sgprs, Bank::new("s", Layout::Scalar, DWORD, SCALARS)),
        capped(most_rows, Bank::new("row", Layout::Along, geometry.row_bytes(), rows)),
        capped(Some(0), flag),
    ]
    .into_iter()
    .collect()
}
