//! Names for the trace, which `docs/allocator.md` explains.
//!
//! Level `debug` tells each decision that costs code, and `trace` tells all. While both are off, a
//! message costs one test of a global, and nothing here is filled in or called.

use std::borrow::Cow;
use std::ops::Range;

use wavecheck_core::problem::ValueId;

use super::lower::{Role, Unit, UnitOperand};
use super::regset::{Reg, RegSet};

pub(super) fn is_on() -> bool {
    log::max_level() >= log::Level::Debug
}

/// What one group calls its units and its registers.
pub(super) struct Names {
    prefix: Cow<'static, str>,
    /// By rising unit. Temporaries are left out.
    values: Vec<(Range<Unit>, ValueId)>,
}

impl Names {
    pub(super) fn new(prefix: Cow<'static, str>) -> Names {
        Names { prefix, values: Vec::new() }
    }

    pub(super) fn add(&mut self, units: Range<Unit>, value: ValueId) {
        self.values.push((units, value));
    }

    /// `%7`, or `%7.1` for its second register, or `u12` for a unit that the problem does not have.
    pub(super) fn unit(&self, unit: Unit) -> String {
        let at = self.values.partition_point(|(units, _)| units.end <= unit);
        match self.values.get(at).filter(|(units, _)| units.contains(&unit)) {
            Some((units, value)) if units.len() == 1 => value.to_string(),
            Some((units, value)) => format!("{value}.{}", unit - units.start),
            None => format!("u{unit}"),
        }
    }

    pub(super) fn units(&self, units: impl IntoIterator<Item = Unit>) -> String {
        units.into_iter().map(|unit| self.unit(unit)).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn reg(&self, reg: Reg) -> String {
        format!("{}{reg}", self.prefix)
    }

    pub(super) fn regs(&self, set: RegSet) -> String {
        registers(&self.prefix, set)
    }

    pub(super) fn operand(&self, operand: &UnitOperand, start: Reg) -> String {
        let units = self.units(operand.units());
        let role = match operand.role {
            Role::Read => "use",
            Role::LateRead => "late-use",
            Role::Write => "def",
            Role::EarlyWrite => "early-def",
            Role::Undefine => return format!("undef {units}"),
        };
        format!("{role} {units} @{}", self.reg(start))
    }
}

/// Such as `v0-v3 v8`.
pub(super) fn registers(prefix: &str, set: RegSet) -> String {
    let all: Vec<Reg> = set.iter().collect();
    let runs = all.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{prefix}{first}-{prefix}{last}"),
        _ => format!("{prefix}{}", run[0]),
    });
    if all.is_empty() { "none".to_owned() } else { runs.collect::<Vec<_>>().join(" ") }
}
