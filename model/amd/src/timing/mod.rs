//! What software must wait for: the counters of memory operations, and wait states.
//!
//! These are facts about single instructions and pairs. The pass that inserts waits and the check that
//! looks for missing ones both take them from here, and share nothing else.

mod counters;
mod rules;
mod touches;

use std::sync::OnceLock;

pub use counters::{Counter, Order, Ticket, Waits, counts_in_a_register};
pub use rules::{Rule, RuleSet, wait_states};
pub use touches::{Halves, Touch, touches};

use crate::isa::Opcode;
use crate::target::Target;

/// Where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Scalar,
    ScalarMemory,
    Vector,
    VectorMemory,
    Shared,
    Export,
}

impl Unit {
    fn of(row: Opcode) -> Unit {
        let starts = |prefix| row.format.starts_with(prefix);
        match row.format {
            "DS" => Unit::Shared,
            "EXP" | "LDSDIR" => Unit::Export,
            _ if starts("SOP") => Unit::Scalar,
            _ if starts("SMEM") => Unit::ScalarMemory,
            _ if starts("VOP") || starts("VINT") => Unit::Vector,
            _ => Unit::VectorMemory,
        }
    }
}

/// What holds for every instruction of one row.
pub struct Facts {
    pub unit: Unit,
    /// The rules in which it can be the first instruction, and the second.
    pub as_first: RuleSet,
    pub as_second: RuleSet,
    tickets: [Option<Ticket>; 2],
    wait: Option<counters::Wait>,
    implicit: touches::Implicit,
    /// One for each operand.
    ports: Vec<touches::Port>,
    /// Of a matrix operation: with wide factors, and with narrow ones.
    passes: [i32; 2],
}

/// The rules of one family, and the facts of each row that has been asked about.
pub struct Timing {
    pub target: Target,
    pub rules: Vec<Rule>,
    rows: Vec<OnceLock<Facts>>,
}

impl Timing {
    pub fn of(target: Target) -> &'static Timing {
        static ALL: [OnceLock<Timing>; crate::target::Family::COUNT] = [const { OnceLock::new() }; _];
        ALL[target.family() as usize].get_or_init(|| Timing {
            target,
            rules: rules::of(target.family()),
            rows: target.table().rows().map(|_| OnceLock::new()).collect(),
        })
    }

    #[inline]
    pub fn facts(&self, row: Opcode) -> &Facts {
        self.rows[row.index].get_or_init(|| {
            let (family, unit) = (self.target.family(), Unit::of(row));
            let [as_first, as_second] = [0, 1].map(|side| RuleSet::having(&self.rules, side, row, unit));
            Facts {
                unit,
                as_first,
                as_second,
                tickets: counters::tickets(family, row, unit),
                wait: counters::Wait::of(row),
                implicit: touches::Implicit::of(family, row),
                ports: row.operands().iter().map(|it| touches::Port::named(it.name)).collect(),
                passes: [false, true].map(|is_narrow| rules::passes(family, row, is_narrow)),
            }
        })
    }
}
