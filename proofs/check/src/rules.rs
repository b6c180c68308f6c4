//! The constraints that can be checked one step at a time.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use wavecheck_core::bits;
use wavecheck_core::problem::{
    Access, Allocation, BankId, Constraint, Edit, Location, Operand, Problem, RegisterSet, Site,
};

use crate::verdict::{BrokenRule, Rule};

pub(crate) fn check(problem: &Problem, allocation: &Allocation) -> Result<(), BrokenRule> {
    let rules = Rules::new(problem);
    let mut locations = Vec::new();
    for (inst, data) in problem.insts() {
        if data.kind.is_code() && !allocation.omitted.contains(inst) {
            locations.clear();
            locations.extend(allocation.locations(problem, inst).iter().flatten());
            rules.operands(Site::Inst(inst), problem.operands(inst), &locations)?;
        }
    }
    allocation.edits.iter().enumerate().try_for_each(|(index, (_, edit))| rules.edit(Site::Edit(index), edit))
}

struct Rules<'a> {
    problem: &'a Problem,
    /// The allocatable registers, and those that fixed operands name.
    usable: PrimaryMap<BankId, RegisterSet>,
    /// Those and the homes, which a move must be able to fill when a copy writes their values.
    writable: PrimaryMap<BankId, RegisterSet>,
}

impl<'a> Rules<'a> {
    fn new(problem: &'a Problem) -> Rules<'a> {
        let add = |sets: &mut PrimaryMap<BankId, RegisterSet>, bank: BankId, offset: u16, bytes: usize| {
            sets[bank].insert_range(problem.banks[bank].registers_at(offset.into(), bytes));
        };
        let mut usable = PrimaryMap::new();
        for bank in problem.banks.values() {
            let id = usable.push(bank.allocatable.clone());
            RegisterSet::grow(&mut usable[id], bank.registers.into());
        }
        for operand in problem.all_operands() {
            if let Constraint::Fixed(offset) = operand.constraint {
                add(&mut usable, problem.values[operand.part.value].bank, offset, operand.extent());
            }
        }
        let mut writable = usable.clone();
        for value in problem.values.values() {
            if let Some(home) = value.home {
                add(&mut writable, value.bank, home, value.bytes.into());
            }
        }
        Rules { problem, usable, writable }
    }

    fn edit(&self, site: Site, edit: &Edit) -> Result<(), BrokenRule> {
        let written = |location: Location, bytes: u16| {
            let is_slot = matches!(location, Location::Slot { .. });
            if is_slot || covers(&self.writable[location.bank()], self.registers(location, bytes.into())) {
                return Ok(());
            }
            Err(BrokenRule { rule: Rule::Reserved, site, part: None, location })
        };
        match *edit {
            Edit::Move { to, bytes, .. } | Edit::Destroy { at: to, bytes, .. } => written(to, bytes),
            Edit::Swap { bank, offsets, bytes, .. } => {
                offsets.into_iter().try_for_each(|offset| written(Location::Register { bank, offset }, bytes))
            }
            Edit::Rematerialize { inst, ref locations } => {
                self.operands(site, self.problem.operands(inst), locations)
            }
        }
    }

    fn operands(&self, site: Site, operands: &[Operand], locations: &[Location]) -> Result<(), BrokenRule> {
        for (index, (operand, &location)) in operands.iter().zip(locations).enumerate() {
            let broken =
                self.placement(operand, location, locations).or_else(|| overlap(operands, locations, index));
            if let Some(rule) = broken {
                return Err(BrokenRule { rule, site, part: Some(operand.part), location });
            }
        }
        Ok(())
    }

    fn placement(&self, operand: &Operand, location: Location, all: &[Location]) -> Option<Rule> {
        let unless = |holds: bool, rule| (!holds).then_some(rule);
        let offset = location.offset();
        let registers = self.registers(location, operand.extent());
        let reserved = || unless(covers(&self.usable[location.bank()], registers.clone()), Rule::Reserved);
        match operand.constraint {
            Constraint::None => {
                let home = self.problem.values[operand.part.value].home;
                unless(home.is_some_and(|home| offset == usize::from(home + operand.part.offset)), Rule::Home)
            }
            Constraint::Fixed(fixed) => unless(offset == usize::from(fixed), Rule::Fixed),
            Constraint::Tied(read) => unless(location == all[usize::from(read)], Rule::Tie)
                .or_else(|| (operand.excess > 0).then(reserved).flatten()),
            Constraint::Class(class) => {
                let class = &self.problem.classes[class];
                unless(bits::is_aligned(offset as u32, class.align.into()), Rule::Alignment)
                    .or(unless(covers(&class.registers, registers.clone()), Rule::Class))
                    .or(unless(
                        class.max_registers.is_none_or(|most| registers.len() <= most.into()),
                        Rule::Span,
                    ))
                    .or_else(reserved)
            }
        }
    }

    fn registers(&self, location: Location, bytes: usize) -> Range<usize> {
        self.problem.banks[location.bank()].registers_at(location.offset(), bytes)
    }
}

/// Whether the allocation picks the operand's place, and not the problem.
pub(crate) fn is_chosen(operand: &Operand) -> bool {
    !matches!(operand.constraint, Constraint::Fixed(_) | Constraint::None)
}

fn covers(set: &RegisterSet, mut registers: Range<usize>) -> bool {
    registers.all(|register| set.contains(register))
}

/// The rule that the operand at `index` breaks, if it is a result and lies on another operand.
fn overlap(operands: &[Operand], locations: &[Location], index: usize) -> Option<Rule> {
    let (result, at) = (&operands[index], locations[index]);
    if !result.access.writes() {
        return None;
    }
    operands.iter().zip(locations).enumerate().find_map(|(other_index, (other, other_at))| {
        let overlaps = at.bank() == other_at.bank()
            && bits::overlap(
                [at.offset() as u32, result.extent() as u32],
                [other_at.offset() as u32, other.extent() as u32],
            );
        // An overlap that the problem itself dictates is not the allocation's doing.
        if !overlaps || other_index == index || !is_chosen(result) && !is_chosen(other) {
            return None;
        }

        let are_same_bytes = result.part.value == other.part.value
            && at.offset() + other.part.range().start == other_at.offset() + result.part.range().start;
        match other.access {
            Access::LateRead => Some(Rule::LateKill),
            Access::Write | Access::EarlyWrite if !are_same_bytes => Some(Rule::OverlappingResults),
            _ => None,
        }
    })
}
