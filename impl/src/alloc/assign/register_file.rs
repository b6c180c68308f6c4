//! Where each unit is, at the point that the scan has reached.
//!
//! Guarantees that a register has at most one unit, and a unit at most one register. A step that needs a
//! unit in two registers gets a second copy, which is not recorded and does not outlive the step.

use crate::alloc::lower::{NO_UNIT, Unit};
use crate::alloc::regset::{MAX_REGISTERS, Reg, RegSet};

/// A unit that has no register and is not reloadable is dead or undefined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Residence {
    pub(super) reg: Option<Reg>,
    /// Whether it can be had again without the register: from its slot, or by rematerialization.
    pub(super) is_reloadable: bool,
}

impl Residence {
    pub(super) const MEMORY: Residence = Residence { reg: None, is_reloadable: true };
}

pub(super) struct RegisterFile {
    residences: Vec<Residence>,
    occupants: Box<[Unit; MAX_REGISTERS]>,
    occupied: RegSet,
    ever_used: RegSet,
}

impl RegisterFile {
    pub(super) fn new(units: usize) -> RegisterFile {
        RegisterFile {
            residences: vec![Residence::default(); units],
            occupants: Box::new([NO_UNIT; MAX_REGISTERS]),
            occupied: RegSet::EMPTY,
            ever_used: RegSet::EMPTY,
        }
    }

    pub(super) fn residence(&self, unit: Unit) -> Residence {
        self.residences[unit as usize]
    }

    pub(super) fn reg(&self, unit: Unit) -> Option<Reg> {
        self.residence(unit).reg
    }

    pub(super) fn is_defined(&self, unit: Unit) -> bool {
        self.residence(unit) != Residence::default()
    }

    /// The unit in an occupied register.
    pub(super) fn occupant(&self, reg: Reg) -> Unit {
        self.occupants[usize::from(reg)]
    }

    pub(super) fn occupied(&self) -> RegSet {
        self.occupied
    }

    pub(super) fn is_occupied(&self, reg: Reg) -> bool {
        self.occupied.contains(reg)
    }

    pub(super) fn ever_used(&self) -> RegSet {
        self.ever_used
    }

    /// Puts a unit that has no register into a free one.
    pub(super) fn assign(&mut self, unit: Unit, reg: Reg) {
        debug_assert!(self.reg(unit).is_none() && !self.is_occupied(reg));
        self.residences[unit as usize].reg = Some(reg);
        self.occupants[usize::from(reg)] = unit;
        self.occupied.insert(reg);
        self.ever_used.insert(reg);
    }

    /// Takes a unit out of its register, if it has one.
    pub(super) fn unassign(&mut self, unit: Unit) {
        if let Some(reg) = self.residences[unit as usize].reg.take() {
            self.occupied.remove(reg);
        }
    }

    pub(super) fn mark_reloadable(&mut self, unit: Unit) {
        self.residences[unit as usize].is_reloadable = true;
    }

    pub(super) fn kill(&mut self, unit: Unit) {
        self.unassign(unit);
        self.residences[unit as usize].is_reloadable = false;
    }

    /// Brings a unit that is live into a block back to life.
    pub(super) fn restore(&mut self, unit: Unit, residence: Residence) {
        self.residences[unit as usize].is_reloadable = residence.is_reloadable;
        if let Some(reg) = residence.reg {
            self.assign(unit, reg);
        }
    }
}
