//! What an allocation costs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use wavecheck_core::problem::{Allocation, Edit, Location, Problem};

/// The figures of one function.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    pub name: String,
    pub instructions: usize,
    /// For each bank by its prefix, how many registers there are up to the last one that is used.
    pub registers: BTreeMap<&'static str, usize>,
    /// How many waves fit on one SIMD, where registers limit that.
    pub occupancy: Option<u16>,
    pub copies: usize,
    pub spills: usize,
    pub reloads: usize,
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
                Edit::Move { to: Location::Register { .. }, from: Location::Register { .. }, .. }
                | Edit::Swap { .. } => &mut it.copies,
                Edit::Move { to: Location::Register { .. }, .. } => &mut it.reloads,
                Edit::Move { .. } => &mut it.spills,
                Edit::Repeat { .. } => &mut it.repeats,
            } += 1;
        }
        for (bank, used) in problem.banks.values().zip(allocation.used_registers(problem).values()) {
            let count =
                used.ones().take_while(|&it| it < bank.numbered.into()).last().map_or(0, |last| last + 1);
            it.registers.extend((count > 0).then_some((bank.prefix, count)));
            let waves = bank
                .occupancy
                .iter()
                .find(|step| usize::from(step.registers) >= count)
                .map(|step| step.waves);
            it.occupancy = [it.occupancy, waves].into_iter().flatten().min();
        }
        it
    }
}
