//! Whether rounding explains a difference.
//!
//! No tolerance suits every kernel: a sum can cancel, and a comparison can turn the last bit of a float
//! into another count. Nor does a file always say which words are floats. So both builds run again with
//! their rounding perturbed, and each word shows by itself how far it can move. One that no float feeds
//! does not move, and must be equal.

use wavecheck_impl::engine::seeded::Seeded;
use wavecheck_launch::Cause;

use super::build::{Manner, Ran, Scrutiny};
use super::search::Input;
use super::stores::Difference;
use super::trial::Pair;

/// A word on a threshold stays on its side in every other round, and only one build may have rounded it.
const ROUNDS: u64 = 20;
const SIGN: u32 = 1 << 31;

/// The values that one build has given a word. Floats of one sign are ordered as their bits are.
#[derive(Clone, Copy)]
struct Envelope {
    least: u32,
    most: u32,
    /// A bit for each sign.
    signs: u8,
}

impl Envelope {
    const EMPTY: Envelope = Envelope { least: u32::MAX, most: 0, signs: 0 };

    fn add(&mut self, memory: &Seeded, address: u64) {
        let bits = memory.word(address).bits as u32;
        let (size, sign) = (bits & !SIGN, 1 << (bits >> 31));
        *self = Envelope { least: self.least.min(size), most: self.most.max(size), signs: self.signs | sign };
    }

    /// A few samples understate a range, so a gap as wide as the two are is allowed.
    fn meets(self, other: Envelope) -> bool {
        let gap = self.least.max(other.least).saturating_sub(self.most.min(other.most));
        self.signs & other.signs != 0 && gap <= (self.most - self.least) + (other.most - other.least)
    }
}

impl Pair<'_> {
    /// Those of the differences that are more than rounding can make. `None` if that cannot be told, because
    /// waves race on LDS and get away with it only while they store what was there.
    pub(super) fn beyond_rounding(
        &mut self,
        found: Vec<Difference>,
        input: &Input,
        runs: [&Ran; 2],
        manners: [Manner; 2],
    ) -> Option<Vec<Difference>> {
        let mut open = Vec::from_iter(found.into_iter().map(|it| (it, [Envelope::EMPTY; 2])));
        for (it, envelopes) in &mut open {
            envelopes.iter_mut().zip(runs).for_each(|(envelope, run)| envelope.add(&run.seeded, it.address));
        }
        for round in 0..2 * ROUNDS {
            if open.is_empty() {
                break;
            }
            // The cheaper build goes first, and is often enough.
            let side = (round as usize + usize::from(self.builds[0].work > self.builds[1].work)) % 2;
            let ran = self.builds[side]
                .run(input, Manner { scrutiny: Scrutiny::Perturbed(round), ..manners[side] });
            if side == 0 && matches!(ran.cause(), Some(Cause::Race { .. })) {
                return None;
            }
            open.retain_mut(|(it, envelopes)| {
                if ran.steps.is_ok() {
                    envelopes[side].add(&ran.seeded, it.address);
                }
                runs[1].seeded.word(it.address).undefined as u32 & it.bits != 0
                    || !envelopes[0].meets(envelopes[1])
            });
        }
        Some(open.into_iter().map(|(it, _)| it).collect())
    }
}
