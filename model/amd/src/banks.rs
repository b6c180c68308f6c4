//! The AMD register files, as the banks and classes of an allocation problem.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{Bank, BankId, Class, Layout, OccupancyStep, RegisterSet, Spills, Value};

use crate::isa::Special;
use crate::target::{Feature, Target};

/// The size of one register, in each lane.
pub const DWORD: u16 = 4;
/// The first of the two scalar registers that make up `vcc`.
pub const VCC: u16 = Special::VccLo as u16;
/// Where `m0` is in the scalar bank. Its operand code differs between targets.
pub const M0: u16 = Special::M0 as u16;
/// In a unified file, the AGPRs start at a multiple of this.
pub const AGPR_ALIGN: u16 = 4;
const SCALAR_REGISTERS: u16 = 128;

/// The banks of every AMD problem, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    /// The SGPRs, [`VCC`] and [`M0`].
    Scalar,
    Vector,
    /// The AGPRs. It has no registers on a target without them.
    Accumulator,
    /// One register of one byte, which is `scc`.
    Condition,
}

impl File {
    pub const ALL: [File; 4] = [File::Scalar, File::Vector, File::Accumulator, File::Condition];

    pub fn bank(self) -> BankId {
        BankId::new(self as usize)
    }

    /// The file of one of the banks that [`banks`] makes.
    pub fn of(bank: BankId) -> File {
        File::ALL[bank.index()]
    }
}

/// How many registers a function may use, counted from register 0. `vcc` comes on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub sgprs: u16,
    pub vgprs: u16,
    pub agprs: u16,
}

impl Budget {
    /// Every register that the target has.
    pub fn of(target: Target) -> Budget {
        Budget {
            sgprs: target.sgprs(),
            vgprs: target.vgprs(),
            agprs: if target.has(Feature::Agprs) { target.vgprs() } else { 0 },
        }
    }

    pub fn within(self, caps: Caps) -> Budget {
        let least = |most: u16, cap: Option<u16>| cap.map_or(most, |cap| cap.min(most));
        Budget {
            sgprs: least(self.sgprs, caps.sgprs),
            vgprs: least(self.vgprs, caps.vgprs),
            agprs: least(self.agprs, caps.vgprs),
        }
    }
}

/// Limits from the user, on top of the target's and the function's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caps {
    /// Also of the AGPRs.
    pub vgprs: Option<u16>,
    pub sgprs: Option<u16>,
}

/// A front end reserves a register by taking it out of [`Bank::allocatable`].
pub fn banks(target: Target, wave: WaveSize, budget: Budget) -> PrimaryMap<BankId, Bank> {
    let most = Budget::of(target);
    let vector = |prefix, registers: u16, allowed: u16| Bank {
        allocatable: first(allowed.min(registers)),
        ..Bank::new(prefix, Layout::Across, DWORD, registers)
    };
    let step = |registers| OccupancyStep { registers, waves: target.occupancy(wave, registers) };
    let scalar = Bank {
        numbered: VCC,
        allocatable: with_vcc(first(budget.sgprs.min(most.sgprs)), wave),
        // The one way to swap two SGPRs is three `s_xor`, which destroy `scc`.
        spills: Spills::ToLanes(File::Vector.bank()),
        ..Bank::new("s", Layout::Scalar, DWORD, SCALAR_REGISTERS)
    };
    let vgprs = Bank {
        can_swap: true,
        occupancy: target.occupancy_steps(wave).map(step).collect(),
        spills: if budget.agprs > 0 { Spills::ToBank(File::Accumulator.bank()) } else { Spills::ToSlots },
        ..vector("v", most.vgprs, budget.vgprs)
    };
    let mut agprs = Bank { occupancy: vgprs.occupancy.clone(), ..vector("a", most.agprs, budget.agprs) };
    if target.has(Feature::UnifiedVgprs) {
        agprs.occupancy.push(step(most.vgprs + most.agprs));
        agprs.follows = Some((File::Vector.bank(), AGPR_ALIGN));
    }
    let condition = Bank {
        numbered: 0,
        allocatable: first(0),
        spills: Spills::Never,
        ..Bank::new("scc", Layout::Scalar, 1, 1)
    };
    [scalar, vgprs, agprs, condition].into_iter().collect()
}

/// Where an ordinary operand of `bytes` bytes may be.
pub fn class(target: Target, file: File, bytes: u16) -> Class {
    match file {
        File::Scalar if bytes <= 2 * DWORD => {
            Class::new(bytes.next_power_of_two().max(DWORD), with_vcc(first(target.sgprs()), WaveSize::W64))
        }
        File::Scalar => Class::new(4 * DWORD, first(target.sgprs())),
        File::Vector | File::Accumulator => {
            let is_even = bytes > DWORD && target.has(Feature::UnifiedVgprs);
            Class::new(DWORD << u16::from(is_even), first(target.vgprs()))
        }
        File::Condition => Class::new(1, first(1)),
    }
}

/// The value that stands for `scc`.
pub fn scc() -> Value {
    Value { home: Some(0), ..Value::new(File::Condition.bank(), 1) }
}

/// The value that stands for `m0`.
pub fn m0() -> Value {
    Value { home: Some(M0 * DWORD), ..Value::new(File::Scalar.bank(), DWORD) }
}

fn first(count: u16) -> RegisterSet {
    let mut set = RegisterSet::with_capacity(count.into());
    set.insert_range(..);
    set
}

/// Adds as much of `vcc` as a lane mask fills.
fn with_vcc(mut set: RegisterSet, wave: WaveSize) -> RegisterSet {
    set.grow(SCALAR_REGISTERS.into());
    set.insert_range(usize::from(VCC)..usize::from(VCC) + wave.lanes() / 32);
    set
}
