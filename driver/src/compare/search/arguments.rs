//! Makes up arguments, and the contents of buffers.

use wavecheck_impl::engine::Scalar;
use wavecheck_impl::engine::seeded::{Contents, Values};

use super::input::{Argument, Magnitude, Shape};
use super::numbers::edge;
use super::{Search, Slot};

/// Products of two such numbers, and sums of many products, still fit in 32 bits.
pub(super) const SMALL: f64 = 4096.0;
/// Where the pointers in a struct point: 2^38 bytes apart, and far from every buffer.
const POINTEES: u64 = 0x101 << 37;

/// What buffers hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    Least,
    Tiny,
    Natural,
    Signed,
    Negative,
    /// Floats so small that what guards against a division by zero shows.
    Faint,
    Rising,
    Constants,
    Edges,
    Noise,
}

/// What numbers are passed by value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counts {
    Least,
    Tiny,
    /// All the same, as the sizes and strides of square matrices are.
    Alike(i64),
    /// Each by itself, and mostly near the sizes of the launch, so that guards cut through it.
    Sizes,
    Constants,
    Wild,
}

/// What the arguments of one input have in common.
#[derive(Clone, Copy)]
pub(super) struct Theme {
    pub(super) data: Data,
    pub(super) counts: Counts,
    /// Floats are whole numbers, on which all builds must agree to the bit.
    pub(super) is_whole: bool,
    /// What a buffer of unknown type is taken to hold.
    pub(super) guess: Scalar,
    /// No argument strays from the theme, and each value of unknown type is an integer.
    pub(super) is_plain: bool,
}

fn magnitude(element: Scalar, bits: u64) -> Magnitude {
    // Small negative numbers are large ones to a kernel that takes them as unsigned.
    match element.decode(bits) {
        0.0 | 1.0 => Magnitude::Least,
        number if number.is_nan() || number.abs() > SMALL => Magnitude::Large,
        number if number < 0.0 && !element.is_float() => Magnitude::Signed,
        _ => Magnitude::Small,
    }
}

impl Search {
    pub(super) fn new_theme(&mut self, shape: Shape) -> Theme {
        let (data, alike) = (self.new_data(), Counts::Alike(self.size(shape)));
        let counts = match data == Data::Least && self.dice.one_in(2) {
            true => Counts::Least,
            false if matches!(data, Data::Edges | Data::Noise) && self.dice.one_in(3) => Counts::Wild,
            false => self.dice.weighted([
                (1, Counts::Tiny),
                (4, alike),
                (9, Counts::Sizes),
                (3, Counts::Constants),
                (2, Counts::Wild),
            ]),
        };
        Theme { data, counts, is_whole: self.dice.one_in(2), guess: self.new_guess(), is_plain: false }
    }

    fn new_data(&mut self) -> Data {
        use Data::*;
        self.dice.weighted([
            (2, Least),
            (1, Tiny),
            (5, Natural),
            (3, Signed),
            (1, Negative),
            (2, Faint),
            (1, Rising),
            (4, Constants),
            (2, Edges),
            (2, Noise),
        ])
    }

    fn new_guess(&mut self) -> Scalar {
        use Scalar::*;
        self.dice.weighted([
            (6, Signed(4)),
            (6, Float(4)),
            (3, Float(2)),
            (1, BFloat),
            (2, Float(8)),
            (1, Signed(8)),
            (1, Signed(2)),
            (1, Signed(1)),
        ])
    }

    pub(super) fn new_argument(&mut self, index: usize, shape: Shape, theme: Theme) -> (Argument, Magnitude) {
        if let Some(Some(fixed)) = self.space.fixed.arguments.get(index) {
            return (fixed.clone(), Magnitude::Given);
        }
        match self.space.slots[index] {
            Slot::Shared(bytes) => (Argument::Shared(bytes), Magnitude::Given),
            Slot::Buffer(element) => self.buffer(element, shape, theme),
            Slot::Value { bytes, element } => self.value(index, bytes, element, shape, theme),
        }
    }

    /// Swaps one of the few patterns that a buffer is made of. The other elements stay, such as a header's.
    pub(super) fn swap_pattern(&mut self, (argument, largest): &mut (Argument, Magnitude)) -> bool {
        let Argument::Buffer(Contents::Endless { element, values: Values::Among(patterns), .. }) = argument
        else {
            return false;
        };
        let (mut changed, new) = (patterns.to_vec(), self.constants.around(*element, &mut self.dice)[1]);
        changed[self.dice.between(0, patterns.len() as i64 - 1) as usize] = new;
        (*patterns, *largest) = (changed.into(), magnitude(*element, new).max(*largest));
        true
    }

    fn buffer(&mut self, known: Option<Scalar>, shape: Shape, theme: Theme) -> (Argument, Magnitude) {
        // Indices, masks and data go into one kernel together.
        let is_apart =
            !theme.is_plain && theme.data != Data::Least && self.is_past_opening() && self.dice.one_in(4);
        let data = if is_apart { self.new_data() } else { theme.data };
        let element = known.unwrap_or_else(|| if is_apart { self.new_guess() } else { theme.guess });
        let are_reals = element.is_float() && !theme.is_whole;
        let most = self.dice.pick([3, 7, 15, 40, 100, 255, 300, shape.items().min(1000) as i32]);
        // Sums of products must stay whole in a half.
        let most = if element.is_float() && element.bytes() == 2 { most.min(7) } else { most };
        let (values, magnitude) = match data {
            Data::Least => (Values::Between(0, 1), Magnitude::Least),
            Data::Tiny | Data::Natural | Data::Rising | Data::Signed if are_reals => (
                Values::Reals { are_signed: data != Data::Tiny && self.dice.pick([true, true, false]) },
                Magnitude::Small,
            ),
            Data::Tiny => (Values::Between(1, 3), Magnitude::Small),
            // Divisors must stay clear of zero in every lane.
            Data::Natural if self.is_past_opening() && self.dice.one_in(3) => {
                let most = if element.is_float() { most } else { self.dice.pick([most, most, SMALL as i32]) };
                (Values::Between(most / 2 + 1, most + 1), Magnitude::Small)
            }
            Data::Faint if element.is_float() => {
                let scale =
                    0.5_f64.powi(self.dice.between(6, if element.bytes() == 2 { 10 } else { 24 }) as i32);
                let real = |seed| element.decode(Values::Reals { are_signed: true }.draw(element, seed, 0));
                let patterns = [(); 7].map(|()| element.encode(scale * real(self.dice.bits())));
                (Values::Among(patterns.into()), Magnitude::Small)
            }
            Data::Natural | Data::Faint => (Values::Between(0, most), Magnitude::Small),
            Data::Rising => (Values::Rising(self.dice.pick([1, 2, 3])), Magnitude::Small),
            Data::Signed | Data::Negative => {
                let magnitude = magnitude(element, element.encode(-2.0));
                (Values::Between(-most, if data == Data::Signed { most } else { -most / 2 }), magnitude)
            }
            Data::Constants | Data::Edges => {
                // Few patterns make it likely that neighbouring elements hold a given sequence of them.
                let (mut patterns, is_sparse) = (Vec::new(), self.dice.one_in(3));
                for _ in 0..self.dice.between(1, 5) {
                    patterns.extend(match data {
                        Data::Edges => [(); 3].map(|()| edge(element, &mut self.dice)),
                        _ => self.constants.around(element, &mut self.dice),
                    });
                }
                if is_sparse {
                    patterns = patterns.into_iter().skip(1).step_by(3).take(2).chain([0]).collect();
                }
                patterns.extend((element.is_float() && self.dice.one_in(2)).then(|| element.encode(-0.0)));
                let magnitude =
                    patterns.iter().map(|&bits| magnitude(element, bits)).max().unwrap_or_default();
                (Values::Among(patterns.into()), magnitude)
            }
            Data::Noise if known.is_some() && element.bytes() == 1 => (Values::Noise, Magnitude::Signed),
            Data::Noise => (Values::Noise, Magnitude::Large),
        };
        let least = match element {
            _ if known.is_some() || element == Scalar::Signed(4) => Magnitude::Least,
            Scalar::Signed(8) => Magnitude::Least,
            Scalar::Signed(_) => Magnitude::Large,
            _ => Magnitude::Guessed,
        };
        (
            Argument::Buffer(Contents::Endless { element, values, seed: self.dice.bits() }),
            magnitude.max(least),
        )
    }

    fn value(
        &mut self,
        index: usize,
        size: usize,
        known: Option<Scalar>,
        shape: Shape,
        theme: Theme,
    ) -> (Argument, Magnitude) {
        let (mut bytes, mut largest, mut elements) = (Vec::new(), Magnitude::Least, Vec::new());
        while bytes.len() < size {
            let room = 1 << ((size - bytes.len()) | bytes.len() | 8).trailing_zeros();
            let is_struct = known.is_none() && size > 8;
            // The fields of a struct are unknown, and are mostly 32 bits wide.
            let width = if room == 8
                && (is_struct && !self.dice.one_in(3) || !theme.is_plain && self.dice.one_in(4))
            {
                4
            } else {
                room
            };
            let is_float = width > 1
                && !theme.is_plain
                && theme.counts != Counts::Least
                && self.dice.one_in(if theme.guess.is_float() { 3 } else { 8 });
            let is_float =
                is_float && self.is_past_opening() && !(self.space.is_triton && self.dice.one_in(2));
            let element =
                known.unwrap_or(if is_float { Scalar::Float(width) } else { Scalar::Signed(width) });
            // A pointer by itself would be a buffer, unless it is all that a struct holds.
            let may_point = known.is_none() && element == Scalar::Signed(8) && (is_struct || !theme.is_plain);
            let bits = match may_point && self.dice.one_in(if is_struct { 2 } else { 8 }) {
                true => POINTEES + ((((8 * index + bytes.len() / 8) % 256) as u64) << 38),
                false if known.is_none() && size == 1 && self.dice.one_in(2) => self.dice.pick([0, 1]),
                false => self.number(element, shape, theme),
            };
            let own = if known.is_none() && is_float { Magnitude::Guessed } else { Magnitude::Least };
            let is_pointer = known.is_none() && bits >> 37 & 0x101 == 0x101 && bits >> 47 == 0;
            largest =
                largest.max(own).max(if is_pointer { Magnitude::Small } else { magnitude(element, bits) });
            bytes.extend(&bits.to_le_bytes()[..element.bytes()]);
            elements.push(element);
        }
        let alike = elements.first().copied().filter(|first| elements.iter().all(|it| it == first));
        let element =
            alike.unwrap_or(if size.is_multiple_of(4) { Scalar::Signed(4) } else { Scalar::Unsigned(1) });
        (Argument::Value { element, bytes }, largest)
    }

    fn number(&mut self, element: Scalar, shape: Shape, theme: Theme) -> u64 {
        let counts = match theme.counts {
            Counts::Sizes if self.dice.one_in(8) => Counts::Constants,
            Counts::Constants | Counts::Wild if self.dice.one_in(3) => Counts::Sizes,
            counts => counts,
        };
        let count = match counts {
            Counts::Least => self.dice.pick([0, 1, 1]),
            Counts::Constants => {
                let around = self.constants.around(element, &mut self.dice);
                return around[self.dice.pick([0, 1, 1, 2])];
            }
            Counts::Wild if self.dice.one_in(3) => return Values::Noise.draw(element, self.dice.bits(), 0),
            Counts::Wild => return edge(element, &mut self.dice),
            // With whole numbers these give ties, which each way of rounding breaks differently.
            _ if element.is_float() && theme.is_whole && self.is_past_opening() && self.dice.one_in(3) => {
                return element.encode(self.dice.pick([0.5, 0.5, -0.5, 1.5, 0.25]));
            }
            _ if element.is_float() && theme.is_whole => self.dice.between(-4, 7),
            _ if element.is_float() => {
                let are_signed = self.dice.one_in(2);
                return Values::Reals { are_signed }.draw(element, self.dice.bits(), 0);
            }
            Counts::Tiny => self.dice.between(1, 3),
            Counts::Alike(count) => count,
            Counts::Sizes if self.dice.one_in(16) => self.dice.between(-9, 0),
            Counts::Sizes if self.dice.one_in(4) => self.dice.between(0, 9),
            Counts::Sizes => self.size(shape),
        };
        let is_rounded = self.space.is_triton && !element.is_float() && !self.numbered.is_multiple_of(8);
        element.encode(if is_rounded {
            count.unsigned_abs().max(1).next_multiple_of(16) as f64
        } else {
            count as f64
        })
    }

    /// A size of the problem: such as the launch covers, or falls just short of, or must loop to cover.
    pub(super) fn size(&mut self, shape: Shape) -> i64 {
        let Shape { grid: [x, y, z], group } = shape;
        let used = |size: u32| if size > 1 { size } else { x };
        let extent = i64::from(self.dice.pick([x, x, x, used(y), used(z), shape.items(), group[0]]));
        let size = match self.dice.between(0, 9) {
            0 | 1 => extent,
            2 => extent - 1,
            3 => extent + 1,
            4 | 5 => self.dice.between(1, extent),
            6 => self.dice.between(extent, 2 * extent),
            7 => self.dice.between(2 * extent, 4 * extent + 2),
            8 => 1 << self.dice.between(2, 9),
            _ => self.dice.between(2, 40),
        };
        // Now and then it must reach the last workgroup, whatever that costs.
        let most = if self.dice.one_in(6) { SMALL as i64 } else { 2 * i64::from(self.reach) };
        // Most of Triton's problems are of a few tiles. Its work items take many elements each.
        if self.space.is_triton && self.dice.one_in(2) {
            return if self.reach == super::FIRST_REACH && self.dice.one_in(4) {
                4 * size.min(1024)
            } else {
                self.dice.between(1, 160)
            };
        }
        if size > most { self.dice.between(most / 4, most) } else { size }
    }
}
