//! Shares each bank out among its groups, and among the banks that spill into it.
//!
//! Guarantees that no register serves two groups, and that a *spill register*, which holds slots of
//! another bank, serves nothing else in the whole function. That is coarser than giving each a live
//! range, but a spill to a lane ignores exec, and so would destroy inactive lanes of a shared register.

use cranelift_entity::SecondaryMap;
use log::debug;
use wavecheck_core::problem::{BankId, Location, Problem, Spills};

use super::AllocError;
use super::emit::AssignedGroup;
use super::lower::Stream;
use super::regset::{Reg, RegSet};
use super::trace::registers;

pub(super) struct Banks<'a> {
    problem: &'a Problem,
    streams: &'a [Stream],
    usage: SecondaryMap<BankId, Usage>,
}

/// What the groups so far have taken of one bank.
#[derive(Clone, Default)]
struct Usage {
    registers: RegSet,
    /// Each is as large as a register.
    slots: u32,
    /// The registers of another bank whose lanes are those slots, or that stand for the first of them.
    spill_registers: Vec<Reg>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Lowest,
    Highest,
}

impl<'a> Banks<'a> {
    pub(super) fn new(problem: &'a Problem, streams: &'a [Stream]) -> Banks<'a> {
        Banks { problem, streams, usage: SecondaryMap::new() }
    }

    pub(super) fn allocatable(&self, bank: BankId) -> RegSet {
        RegSet::from(&self.problem.banks[bank].allocatable)
    }

    /// The registers that are left for a group.
    pub(super) fn usable_by(&self, stream: &Stream) -> RegSet {
        let bank = stream.group.bank;
        let others = self.streams.iter().filter(|it| it.group.bank == bank && it.group != stream.group);
        let open = self.allocatable(bank) - self.usage[bank].registers - self.lane_spill_registers(bank);
        others.fold(open, |usable, other| usable - other.fixed_registers())
    }

    pub(super) fn slot_count(&self, bank: BankId) -> u32 {
        self.usage[bank].slots
    }

    /// Notes what a group has taken.
    pub(super) fn add(&mut self, group: &AssignedGroup) -> Result<(), AllocError> {
        let bank = group.stream.group.bank;
        let usage = &mut self.usage[bank];
        (usage.registers, usage.slots) = (usage.registers | group.assignment.used, group.slots_end);
        // At the top for now, out of the way of the groups that follow.
        self.reserve_lanes(bank, Choice::Highest)
    }

    /// Gives slots their final registers in other banks, once all values have theirs.
    pub(super) fn place_spill_registers(&mut self) -> Result<(), AllocError> {
        let problem = self.problem;
        // They can now move down to where they add least to their bank's size.
        problem.banks.keys().try_for_each(|bank| self.reserve_lanes(bank, Choice::Lowest))?;
        for (id, bank) in &problem.banks {
            let slots = self.usage[id].slots as usize;
            if let (Spills::ToBank(other), 1..) = (bank.spills, slots) {
                let taken =
                    (self.spare_registers(other) - self.lane_spill_registers(other)).lowest_few(slots);
                self.usage[id].spill_registers = taken.iter().collect();
                self.usage[other].registers = self.usage[other].registers | taken;
            }
            if let (Spills::ToBank(other) | Spills::ToLanes(other), 1..) = (bank.spills, slots) {
                let taken = registers(&problem.banks[other].prefix, self.spill_registers(id));
                debug!("`{}` has {slots} spill slots, for which it takes {taken}", bank.prefix);
            }
        }
        Ok(())
    }

    /// Where the slot with this number is.
    pub(super) fn slot(&self, bank: BankId, slot: u32) -> Location {
        let (problem, registers) = (self.problem, &self.usage[bank].spill_registers);
        let offset = |bank: BankId, reg: Reg| reg * problem.banks[bank].register_bytes;
        match (problem.banks[bank].spills, registers.get(slot as usize)) {
            (Spills::ToLanes(host), _) => {
                let (at, lane) = (slot as usize / problem.wave.lanes(), slot as usize % problem.wave.lanes());
                Location::Lane { bank: host, offset: offset(host, registers[at]), lane: lane as u8 }
            }
            (Spills::ToBank(other), Some(&reg)) => {
                Location::Register { bank: other, offset: offset(other, reg) }
            }
            _ => Location::Slot { bank, offset: self.memory_offset(bank, slot) },
        }
    }

    /// How much spill memory a bank needs.
    pub(super) fn slot_bytes(&self, bank: BankId) -> u32 {
        match self.problem.banks[bank].spills {
            Spills::ToSlots | Spills::ToBank(_) => self.memory_offset(bank, self.usage[bank].slots),
            Spills::Never | Spills::ToLanes(_) => 0,
        }
    }

    fn memory_offset(&self, bank: BankId, slot: u32) -> u32 {
        (slot - self.usage[bank].spill_registers.len() as u32)
            * u32::from(self.problem.banks[bank].register_bytes)
    }

    fn spill_registers(&self, bank: BankId) -> RegSet {
        self.usage[bank].spill_registers.iter().copied().collect()
    }

    /// The registers of `host` whose lanes hold slots.
    fn lane_spill_registers(&self, host: BankId) -> RegSet {
        let guests = self.problem.banks.iter().filter(|(_, bank)| bank.spills == Spills::ToLanes(host));
        guests.fold(RegSet::EMPTY, |all, (guest, _)| all | self.spill_registers(guest))
    }

    /// The registers of `bank` that no value has had, and that no instruction can touch.
    fn spare_registers(&self, bank: BankId) -> RegSet {
        let own = self.streams.iter().filter(|stream| stream.group.bank == bank);
        own.fold(self.allocatable(bank) - self.usage[bank].registers, |open, stream| {
            open - stream.fixed_registers() - stream.clobbered(self.problem)
        })
    }

    /// Chooses anew the registers whose lanes hold the slots of `bank`.
    fn reserve_lanes(&mut self, bank: BankId, choice: Choice) -> Result<(), AllocError> {
        let (problem, slots) = (self.problem, self.usage[bank].slots as usize);
        let cannot_spill = || AllocError::CannotSpill { prefix: problem.banks[bank].prefix.to_string() };
        let host = match problem.banks[bank].spills {
            Spills::Never if slots > 0 => return Err(cannot_spill()),
            Spills::ToLanes(host) if slots > 0 => host,
            _ => return Ok(()),
        };
        self.usage[bank].spill_registers.clear();
        let open = self.spare_registers(host) - self.lane_spill_registers(host);
        let needed = slots.div_ceil(problem.wave.lanes());
        let spare = open.len().checked_sub(needed).ok_or_else(cannot_spill)?;
        let skipped = if choice == Choice::Highest { spare } else { 0 };
        self.usage[bank].spill_registers = open.iter().skip(skipped).take(needed).collect();
        Ok(())
    }
}
