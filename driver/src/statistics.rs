//! What an allocation costs.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use wavecheck_core::problem::{Allocation, Edit, Location, Problem, Spills};

/// The figures of one function.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    pub name: String,
    pub instructions: usize,
    /// For each bank by its prefix, how many registers there are up to the last one that is used.
    pub registers: BTreeMap<String, u16>,
    /// How many waves fit on one SIMD, where registers limit that.
    pub occupancy: Option<u16>,
    pub copies: usize,
    pub spills: usize,
    pub reloads: usize,
    /// Rematerializations.
    pub repeats: usize,
    /// Liveness, spilling, assignment and copies, without reading, checking and writing.
    pub alloc_seconds: f64,
}

impl Statistics {
    pub fn new(name: &str, problem: &Problem, allocation: &Allocation, time: Duration) -> Statistics {
        let instructions = problem.insts().values().filter(|inst| inst.kind.is_code()).count();
        let mut it = Statistics {
            name: name.to_owned(),
            instructions,
            alloc_seconds: time.as_secs_f64(),
            ..Statistics::default()
        };
        for (_, edit) in &allocation.edits {
            *match edit {
                Edit::Move { to, from, .. }
                    if problem.banks[from.bank()].spills == Spills::ToBank(to.bank()) =>
                {
                    &mut it.spills
                }
                Edit::Move { to, from, .. }
                    if problem.banks[to.bank()].spills == Spills::ToBank(from.bank()) =>
                {
                    &mut it.reloads
                }
                Edit::Move { to: Location::Register { .. }, from: Location::Register { .. }, .. }
                | Edit::Swap { .. } => &mut it.copies,
                Edit::Move { to: Location::Register { .. }, .. } => &mut it.reloads,
                Edit::Move { .. } => &mut it.spills,
                Edit::Rematerialize { .. } => &mut it.repeats,
                Edit::Destroy { .. } => continue,
            } += 1;
        }
        let used = allocation.used_registers(problem);
        for (id, bank) in &problem.banks {
            let own = bank.size_with(&used[id]);
            it.registers.extend((own > 0).then_some((bank.prefix.to_string(), own)));
            let before = bank.follows.filter(|_| own > 0);
            let count = own
                + before.map_or(0, |(first, align)| {
                    problem.banks[first].size_with(&used[first]).next_multiple_of(align)
                });
            let waves = bank.occupancy.iter().find(|step| step.registers >= count).map(|step| step.waves);
            it.occupancy = [it.occupancy, waves].into_iter().flatten().min();
        }
        it
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let registers: Vec<String> =
            self.registers.iter().rev().map(|(prefix, count)| format!("{count} {prefix}")).collect();
        write!(
            out,
            "registers: {}",
            if registers.is_empty() { "none".to_owned() } else { registers.join(", ") }
        )?;
        self.occupancy.iter().try_for_each(|waves| write!(out, "; occupancy: {waves}"))?;
        let edits = [
            (self.copies, "copies"),
            (self.spills, "spills"),
            (self.reloads, "reloads"),
            (self.repeats, "rematerializations"),
        ];
        edits
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .try_for_each(|(count, what)| write!(out, "; {what}: {count}"))
    }
}
