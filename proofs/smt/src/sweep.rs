//! Runs every path through some code at once, with its loops unrolled to a bound.
//!
//! The steps are numbered in the order of the code. Paths that meet are merged into one state with a
//! guard, so the work grows with the number of steps and rounds, and not with the number of paths.

use std::collections::BTreeMap;

use wavecheck_core::bits::BitVec;

/// Past this many steps a query is too large to be worth asking.
const MAX_STEPS: usize = 200_000;

/// The state at one step, and when the run comes there.
#[derive(Clone)]
pub(crate) struct Guarded<B: BitVec> {
    pub(crate) when: B::Truth,
    pub(crate) state: Vec<B>,
}

fn arrive<B: BitVec>(pending: &mut BTreeMap<usize, Guarded<B>>, at: usize, mut new: Guarded<B>) {
    if let Some(old) = pending.remove(&at) {
        new.state
            .iter_mut()
            .zip(old.state)
            .for_each(|(cell, other)| *cell = B::select(new.when, *cell, other));
        new.when = new.when | old.when;
    }
    pending.insert(at, new);
}

/// `step` changes the state, and says when each of its successors follows. Returns what arrives after
/// the last step, of the runs in which no loop has more than `rounds` rounds each time that it is entered.
pub(crate) fn sweep<B: BitVec>(
    successors: &[Vec<usize>],
    rounds: u32,
    start: Vec<B>,
    mut step: impl FnMut(usize, &mut Guarded<B>) -> Result<Vec<B::Truth>, String>,
) -> Result<Option<Guarded<B>>, String> {
    // For each loop's first step: the last step that goes back to it, and how often that has happened.
    let mut loops = vec![(0, 0); successors.len() + 1];
    for (at, &next) in
        successors.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |next| (at, next)))
    {
        loops[next].0 = at;
    }
    let (mut ahead, mut behind) = (
        BTreeMap::from([(0, Guarded { when: true.into(), state: start })]),
        BTreeMap::<usize, Guarded<B>>::new(),
    );
    for _ in 0..MAX_STEPS {
        // A loop goes round once all that is inside it has run.
        let next = ahead.keys().next().copied().unwrap_or(usize::MAX);
        if let Some((header, again)) =
            behind.last_entry().filter(|it| loops[*it.key()].0 < next).map(|it| it.remove_entry())
        {
            loops[header].1 += 1;
            if loops[header].1 < rounds {
                arrive(&mut ahead, header, again);
            }
            continue;
        }
        let Some((at, mut here)) = ahead.pop_first() else { return Ok(None) };
        let Some(ways) = successors.get(at) else { return Ok(Some(here)) };
        for (&next, when) in ways.iter().zip(step(at, &mut here)?) {
            if next > at {
                loops[next].1 = 0;
            }
            arrive(
                if next > at { &mut ahead } else { &mut behind },
                next,
                Guarded { when: here.when & when, state: here.state.clone() },
            );
        }
    }
    Err(format!("unrolled, it has more than {MAX_STEPS} steps"))
}
