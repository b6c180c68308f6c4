//! What must be true at one point of the code for the reads after it to be right.

use smallvec::SmallVec;
use wavecheck_core::problem::{InstId, Operation};

use super::cells::{Cell, Grain};
use super::trace::TraceId;
use crate::condition::{Condition, Conditions};

/// A unit of what a pure instruction with no inputs gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Constant {
    pub(super) operation: Operation,
    pub(super) byte: u16,
}

/// What a read is to get, in the problem's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Wanted {
    Grain(Grain),
    Constant(Constant),
}

/// What the read does get, in the allocation's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Found {
    Cell(Cell),
    Constant(Constant),
    /// A unit of what this pure instruction gives for its inputs as they now stand.
    Result(InstId, u16),
    /// Something else, which will do only if what is wanted is undefined.
    Clobbered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    /// `lane` is the one lane of a register that holds a spilled scalar. Where lanes lie along
    /// registers, it is the lane that reads, and so the one that the condition speaks of.
    Equal { wanted: Wanted, found: Found, lane: Option<u8> },
    /// The two have turned out to differ, so this point must not be reached.
    Unreachable,
    /// It could not be told whether they differ.
    Doubtful,
}

/// A claim that must hold whenever the lane's mask bits meet a condition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub(super) claim: Claim,
    pub(super) when: Condition,
    pub(super) trace: TraceId,
}

/// The needs at one point, which can be found by what they mention.
pub(super) struct Needs {
    /// One that is taken out leaves a gap, whose condition is [`Condition::NEVER`].
    all: Vec<Need>,
    gaps: Vec<u32>,
    by_grain: Vec<SmallVec<[u32; 2]>>,
    by_cell: Vec<SmallVec<[u32; 2]>>,
    /// Those that have found a [`Found::Result`].
    results: SmallVec<[u32; 2]>,
    /// Whether needs with one claim become one. That is faster, and keeps only one of their traces.
    merges: bool,
}

impl Needs {
    pub(super) fn new(grains: usize, cells: usize) -> Needs {
        Needs {
            all: Vec::new(),
            gaps: Vec::new(),
            by_grain: vec![SmallVec::new(); grains],
            by_cell: vec![SmallVec::new(); cells],
            results: SmallVec::new(),
            merges: true,
        }
    }

    pub(super) fn restart(&mut self, merges: bool) {
        self.take_all();
        self.merges = merges;
    }

    pub(super) fn add(&mut self, need: Need, conditions: &mut Conditions) {
        if need.when == Condition::NEVER {
            return;
        }
        if let Claim::Equal { wanted: Wanted::Grain(grain), .. } = need.claim {
            let is_twin = |old: &Need| old.claim == need.claim && (self.merges || old.when == need.when);
            if let Some(&twin) =
                self.by_grain[grain.0 as usize].iter().find(|&&it| is_twin(&self.all[it as usize]))
            {
                let twin = &mut self.all[twin as usize];
                *twin = Need { when: conditions.or(twin.when, need.when), ..need };
                return;
            }
        }
        let index = self.gaps.pop().unwrap_or_else(|| {
            self.all.push(need);
            self.all.len() as u32 - 1
        });
        self.all[index as usize] = need;
        self.for_each_list(need.claim, |list| list.push(index));
    }

    fn for_each_list(&mut self, claim: Claim, mut change: impl FnMut(&mut SmallVec<[u32; 2]>)) {
        let Claim::Equal { wanted, found, .. } = claim else { return };
        if let Wanted::Grain(grain) = wanted {
            change(&mut self.by_grain[grain.0 as usize]);
        }
        match found {
            Found::Cell(cell) => change(&mut self.by_cell[cell.0 as usize]),
            Found::Result(..) => change(&mut self.results),
            Found::Constant(_) | Found::Clobbered => {}
        }
    }

    fn take(&mut self, index: u32) -> Need {
        let need = self.all[index as usize];
        self.all[index as usize].when = Condition::NEVER;
        self.gaps.push(index);
        self.for_each_list(need.claim, |list| list.retain(|it| *it != index));
        need
    }

    pub(super) fn take_wanting(&mut self, grain: Grain, taken: &mut Vec<Need>) {
        while let Some(&index) = self.by_grain[grain.0 as usize].last() {
            taken.push(self.take(index));
        }
    }

    pub(super) fn take_finding(&mut self, cell: Cell, taken: &mut Vec<Need>) {
        while let Some(&index) = self.by_cell[cell.0 as usize].last() {
            taken.push(self.take(index));
        }
    }

    pub(super) fn take_finding_results(&mut self, taken: &mut Vec<Need>) {
        while let Some(&index) = self.results.last() {
            taken.push(self.take(index));
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<Need> {
        let mut all = Vec::with_capacity(self.all.len());
        all.extend(self.all.drain(..).filter(|need| need.when != Condition::NEVER));
        all.iter().for_each(|need| self.for_each_list(need.claim, SmallVec::clear));
        self.gaps.clear();
        all
    }

    pub(super) fn change_conditions(&mut self, mut change: impl FnMut(Condition) -> Condition) {
        // Neighbours mostly have the same condition.
        let mut last = (Condition::NEVER, Condition::NEVER);
        for index in 0..self.all.len() {
            let old = self.all[index].when;
            if old == Condition::NEVER {
                continue;
            }
            if old != last.0 {
                last = (old, change(old));
            }
            match last.1 {
                Condition::NEVER => drop(self.take(index as u32)),
                new => self.all[index].when = new,
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use wavecheck_core::problem::BlockId;

    use super::super::trace::{Event, Traces};
    use super::*;
    use crate::condition::Bit;

    /// That the first grain is in this cell.
    pub(in crate::values) fn need(cell: u32, when: Condition) -> Need {
        let claim =
            Claim::Equal { wanted: Wanted::Grain(Grain(0)), found: Found::Cell(Cell(cell)), lane: None };
        Need { claim, when, trace: Traces::default().start(Event::Entered(BlockId::from_u32(0))) }
    }

    #[test]
    fn needs_with_one_claim_stay_apart_only_to_be_explained() {
        let mut conditions = Conditions::new();
        let [a, b] = [0, 1].map(|bit| conditions.is_set(Bit(bit)));
        let either = conditions.or(a, b);
        let kept = |merges| {
            let mut needs = Needs::new(1, 1);
            needs.restart(merges);
            [a, b, a].into_iter().for_each(|when| needs.add(need(0, when), &mut conditions));
            Vec::from_iter(needs.take_all().iter().map(|it| it.when))
        };
        assert_eq!([true, false].map(kept), [vec![either], vec![a, b]]);
    }
}
