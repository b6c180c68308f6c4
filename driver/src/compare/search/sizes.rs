//! Learns which arguments must stay small, and makes large ones smaller.

use wavecheck_impl::engine::Scalar;
use wavecheck_impl::engine::seeded::{Contents, Values};

use super::arguments::{Counts, Data, SMALL, Theme};
use super::input::{Argument, Input, Magnitude};
use super::{Feedback, Search, Slot};

/// How often an argument was huge in a run that did not end, and in one that did its work.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    endless: u64,
    harmless: u64,
}

/// Whether a loop up to it would be too long. A negative number is so only if the kernel takes it as unsigned.
fn is_huge(slot: Slot, (argument, magnitude): &(Argument, Magnitude), counts_negative: bool) -> bool {
    match (slot, argument) {
        _ if *magnitude == Magnitude::Given => false,
        (Slot::Buffer(Some(element)) | Slot::Value { element: Some(element), .. }, _)
            if element.is_float() =>
        {
            false
        }
        (_, Argument::Value { bytes, .. }) => {
            let word = Scalar::Signed(if bytes.len() == 8 { 8 } else { 4 });
            let mut numbers = word.elements(&bytes[..bytes.len() & !3]).map(|bits| word.decode(bits));
            numbers.any(|number| number > SMALL || counts_negative && number < 0.0)
        }
        _ => *magnitude >= Magnitude::Guessed,
    }
}

impl Search {
    pub(super) fn learn_sizes(&mut self, input: &Input, feedback: Feedback) {
        let huge = Vec::from_iter(
            (0..input.arguments.len())
                .filter(|&it| is_huge(self.space.slots[it], &input.arguments[it], feedback.is_endless)),
        );
        for &index in &huge {
            let record = &mut self.records[index];
            record.harmless += u64::from(feedback.has_stored);
            // The fewer suspects there are, the more each is to blame.
            record.endless += if feedback.is_endless { (6 / huge.len() as u64).max(1) } else { 0 };
        }
    }

    /// Draws those huge arguments anew that are likely to be sizes.
    pub(super) fn with_small_sizes(&mut self, mut input: Input) -> Input {
        for index in 0..input.arguments.len() {
            let Record { endless, harmless } = self.records[index];
            if endless > 0
                && is_huge(self.space.slots[index], &input.arguments[index], true)
                && self.dice.weighted([(endless, true), (1 + 2 * harmless, false)])
            {
                self.make_small(&mut input, index);
            }
        }
        input
    }

    fn make_small(&mut self, input: &mut Input, index: usize) {
        let counts = Counts::Alike(self.size(input.shape));
        let data = self.dice.pick([Data::Natural, Data::Rising]);
        let theme = Theme { data, counts, is_whole: true, guess: Scalar::Signed(4), is_plain: true };
        input.arguments[index] = self.new_argument(index, input.shape, theme);
    }

    /// Copies of an input that overflows, which may keep the difference and lose the overflow: first with
    /// small values, and then with ever fewer bits in the buffers too.
    pub(super) fn shrunk(&mut self, input: &Input) -> Vec<Input> {
        let mut small = input.clone();
        let is_large = |index: &usize| input.arguments[*index].1 >= Magnitude::Guessed;
        let (buffers, values): (Vec<_>, Vec<_>) = (0..input.arguments.len())
            .filter(is_large)
            .partition(|&it| matches!(self.space.slots[it], Slot::Buffer(_)));
        values.iter().for_each(|&index| self.make_small(&mut small, index));
        let mut copies = Vec::from_iter((!values.is_empty()).then(|| small.clone()));
        for bits in [27, 22, 17] {
            let mut has_changed = false;
            for &index in &buffers {
                let Slot::Buffer(known) = self.space.slots[index] else { continue };
                let element = known.unwrap_or(Scalar::Signed(4));
                if !element.is_float() && element.bytes() >= 4 {
                    let contents = Contents::Endless {
                        element,
                        values: Values::Between(0, 1 << bits),
                        seed: input.seed,
                    };
                    (small.arguments[index], has_changed) =
                        ((Argument::Buffer(contents), Magnitude::Large), true);
                }
            }
            copies.extend(has_changed.then(|| small.clone()));
        }
        copies
    }
}
