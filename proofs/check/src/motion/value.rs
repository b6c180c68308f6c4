//! What a register unit holds, lane by lane.

use super::term::Term;
use crate::condition::{Condition, Conditions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub(super) term: Term,
    /// The lanes that it has reached. A scalar has reached all.
    pub(super) lanes: Condition,
    /// What the unit held before, and the lanes that still have that. A waterfall loop reads it in its next iteration.
    beneath: (Term, Condition),
}

impl Value {
    pub(super) const UNDEFINED: Value = Value::new(Term::UNDEFINED, Condition::NEVER);

    pub(super) const fn new(term: Term, lanes: Condition) -> Value {
        Value { term, lanes, beneath: (Term::UNDEFINED, Condition::NEVER) }
    }

    pub(super) fn everywhere(term: Term) -> Value {
        if term == Term::UNDEFINED { Value::UNDEFINED } else { Value::new(term, Condition::ALWAYS) }
    }

    /// What it is to `readers`. That is the older value only if the last write has reached none of them.
    pub(super) fn seen_by(self, readers: Condition, conditions: &mut Conditions) -> Value {
        let (older, left) = self.beneath;
        let may_be_older = older != Term::UNDEFINED && readers != self.lanes && readers != Condition::NEVER;
        if may_be_older && conditions.implies(readers, left) {
            Value::new(older, left)
        } else {
            Value::new(self.term, self.lanes)
        }
    }

    /// What the unit holds once `writers` have written `new` to it.
    pub(super) fn after_write(self, new: Value, writers: Condition, conditions: &mut Conditions) -> Value {
        let mut spared = |lanes| conditions.choose(writers, Condition::NEVER, lanes);
        let (kept, beneath) = match spared(self.lanes) {
            own if self.term == new.term => (own, (self.beneath.0, spared(self.beneath.1))),
            Condition::NEVER => (Condition::NEVER, (self.beneath.0, spared(self.beneath.1))),
            own => (Condition::NEVER, (self.term, own)),
        };
        Value { term: new.term, lanes: conditions.choose(writers, new.lanes, kept), beneath }
    }
}
