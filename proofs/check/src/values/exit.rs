//! The needs at the end of one block, which its successors hand to it.

use rustc_hash::FxHashMap;

use super::needs::{Claim, Need, Wanted};
use crate::condition::{Condition, Conditions};

#[derive(Default)]
pub(super) struct Exit {
    pending: Vec<Need>,
    /// The needs of the block's first search. Most blocks have no second, and so no use for `known`.
    unlisted: Vec<Need>,
    /// Each claim's condition so far, and its place among `pending`.
    known: FxHashMap<Claim, (Condition, usize)>,
    was_searched: bool,
    /// Whether a loop may lie ahead. If not, the first search is the last.
    may_recur: bool,
}

impl Exit {
    pub(super) fn new(may_recur: bool) -> Exit {
        Exit { may_recur, ..Exit::default() }
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Starts a search of the block with what is pending. Says whether it is the first.
    pub(super) fn hand_over(&mut self, add: impl FnMut(Need)) -> bool {
        let (pending, is_first) = (std::mem::take(&mut self.pending), !self.was_searched);
        pending.iter().copied().for_each(add);
        if is_first && self.may_recur {
            self.unlisted = pending;
        }
        self.was_searched = true;
        is_first
    }

    /// Adds what `need` says beyond what is known, as one need with any other of its claim.
    pub(super) fn merge(&mut self, need: Need, conditions: &mut Conditions) {
        // `Needs` merges these itself.
        if !self.was_searched && matches!(need.claim, Claim::Equal { wanted: Wanted::Grain(_), .. }) {
            return self.pending.push(need);
        }
        let end = self.pending.len();
        let Some((all, at)) = learn(&mut self.known, &mut self.unlisted, need, conditions) else { return };
        match self.pending.get_mut(*at).filter(|pending| pending.claim == need.claim) {
            Some(pending) => pending.when = *all,
            None => {
                *at = end;
                self.pending.push(Need { when: *all, ..need });
            }
        }
    }

    /// Adds `need` as it is, if it says more than is known, and then gives it back to be traced.
    pub(super) fn keep_apart(&mut self, need: Need, conditions: &mut Conditions) -> Option<&mut Need> {
        learn(&mut self.known, &mut self.unlisted, need, conditions)?;
        Some(self.pending.push_mut(need))
    }
}

/// The entry of the claim of `need`, if `need` widens its condition.
fn learn<'a>(
    known: &'a mut FxHashMap<Claim, (Condition, usize)>,
    unlisted: &mut Vec<Need>,
    need: Need,
    conditions: &mut Conditions,
) -> Option<&'a mut (Condition, usize)> {
    const NEW: (Condition, usize) = (Condition::NEVER, usize::MAX);
    known.reserve(unlisted.len());
    for old in unlisted.drain(..) {
        let (when, _) = known.entry(old.claim).or_insert(NEW);
        *when = conditions.or(*when, old.when);
    }
    let entry = known.entry(need.claim).or_insert(NEW);
    let all = conditions.or(entry.0, need.when);
    (std::mem::replace(&mut entry.0, all) != all).then_some(entry)
}

#[cfg(test)]
mod tests {
    use super::super::needs::tests::need;
    use super::*;
    use crate::condition::Bit;

    #[test]
    fn a_later_search_gets_only_what_is_new_as_one_need_for_each_claim() {
        let mut conditions = Conditions::new();
        let [a, b, c] = [0, 1, 2].map(|bit| conditions.is_set(Bit(bit)));
        let either = conditions.or(a, b);
        let any = conditions.or(either, c);
        let mut search = |exit: &mut Exit, needs: &[(u32, Condition)]| {
            needs.iter().for_each(|&(cell, when)| exit.merge(need(cell, when), &mut conditions));
            let mut given = Vec::new();
            exit.hand_over(|need| given.push(need.when));
            given
        };
        let exit = &mut Exit::new(true);
        assert_eq!(search(exit, &[(0, a), (1, a)]), [a, a]);
        assert_eq!(search(exit, &[(0, a), (1, b), (2, c), (1, c)]), [any, c]);
        assert_eq!(search(exit, &[(0, a), (1, b), (2, c)]), []);
        assert_eq!(search(exit, &[(0, b)]), [either]);

        let exit = &mut Exit::new(false);
        search(exit, &[(0, a)]);
        assert!(exit.unlisted.is_empty());
    }
}
