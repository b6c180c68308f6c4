//! What software must wait for: the counters of memory operations, and wait states.
//!
//! These are facts about single instructions and pairs. The pass that inserts waits, the check that
//! looks for missing ones and the executors all take them from here, and share nothing else.

mod counters;
mod dependencies;
mod rules;
mod touches;

use std::sync::OnceLock;

pub use counters::{Order, Ticket, Waits, counts_in_a_register};
pub use dependencies::{Dependency, DependencyWaits};
pub use rules::{MatrixPipe, Rule, RuleSet, wait_states};
pub use touches::{Halves, Touch, touches};

use crate::isa::Opcode;
use crate::op::Implicit;
use crate::target::{Feature, Target};

/// What a row's [`Op`](crate::op::Op) comes to on one target.
pub struct Facts {
    /// The rules in which it can be the first instruction, and the second.
    pub as_first: RuleSet,
    pub as_second: RuleSet,
    /// The registers that it reads without naming them, and those that it writes.
    pub reads: Implicit,
    pub writes: Implicit,
    /// Of an MFMA.
    pub pipe: Option<MatrixPipe>,
    tickets: [Option<Ticket>; 2],
    has_store_counter: bool,
    hidden: touches::Hidden,
    /// Of a matrix operation: with wide factors, and with narrow ones.
    passes: [u32; 2],
}

/// The rules of one target, and the facts of each row that has been asked about.
pub struct Timing {
    pub target: Target,
    pub rules: Vec<Rule>,
    rows: Vec<OnceLock<Box<Facts>>>,
}

impl Timing {
    pub fn of(target: Target) -> &'static Timing {
        static ALL: [OnceLock<Timing>; Target::COUNT] = [const { OnceLock::new() }; _];
        ALL[target.index()].get_or_init(|| Timing {
            target,
            rules: rules::of(target),
            rows: (0..target.table().rows().len()).map(|_| OnceLock::new()).collect(),
        })
    }

    #[inline]
    pub fn facts(&self, row: Opcode) -> &Facts {
        self.rows[row.index].get_or_init(|| {
            let [as_first, as_second] = [0, 1].map(|side| RuleSet::having(&self.rules, side, row));
            let passes = |is_narrow| row.op.matrix().map_or(0, |it| it.passes(self.target, is_narrow));
            Box::new(Facts {
                as_first,
                as_second,
                pipe: MatrixPipe::of(self.target, &row.op),
                reads: row.op.reads(),
                writes: row.op.writes(),
                has_store_counter: self.target.has(Feature::StoreCounter),
                tickets: counters::tickets(self.target, &row.op),
                hidden: touches::Hidden::of(self.target, &row.op),
                passes: [false, true].map(passes),
            })
        })
    }
}
