//! The numbers that are worth trying: the edges of each type, and the kernel's own constants.

use wavecheck_core::value::low_bits;
use wavecheck_impl::engine::{Constant, Scalar};

use super::dice::Dice;

/// A number of the type at which arithmetic tends to change its behaviour.
pub(super) fn edge(element: Scalar, dice: &mut Dice) -> u64 {
    let (width, sign) = (element.width(), 1 << (element.width() - 1));
    if !element.is_float() {
        let power = 1_u64 << dice.pick([0, 5, 6, 7, 8, 15, 16, 23, 24, 31, 31, 32, 63, 63]).min(width - 1);
        let near = power.wrapping_add_signed(dice.between(-1, 1));
        return (if dice.one_in(3) { near.wrapping_neg() } else { near }) & low_bits(width);
    }
    let (infinity, least_normal) = (element.encode(f64::INFINITY), 1 << element.fraction_bits());
    let size = match dice.one_in(2) {
        true => dice.pick([
            0,
            0,
            1,
            least_normal - 1,
            least_normal,
            infinity - 1,
            infinity,
            infinity | least_normal >> 1,
        ]),
        false => element.encode(dice.pick([
            0.5,
            1.0,
            1.5,
            2.5,
            255.5,
            65536.0,
            least_normal as f64,
            2_f64.powi(31),
        ])),
    };
    size | if dice.one_in(2) { sign } else { 0 }
}

/// The constants of the instructions that have run, in each of the builds that are searched together.
#[derive(Default)]
pub(super) struct Constants {
    /// In order, each with a bit for each build that has it.
    all: Vec<(Constant, u8)>,
    builds: u8,
    /// For each build, the dwords that it last gave. A 64-bit number comes in two instructions.
    dwords: [[Option<u64>; 2]; 8],
}

/// An instruction cannot hold such a number, so it has been guessed from two.
fn is_wide(constant: &Constant) -> bool {
    constant.width == 64 && !constant.is_float && i32::try_from(constant.bits as i64).is_err()
}

impl Constants {
    pub(super) fn add(&mut self, build: usize, constant: Constant) {
        self.insert(build, constant);
        if constant.width == 32 && !constant.is_float {
            let [older, last] = self.dwords[build];
            for other in older.into_iter().chain(last).filter(|it| it | constant.bits > u16::MAX.into()) {
                let wide = |bits, is_compared| Constant { bits, width: 64, is_float: false, is_compared };
                // Most often the low half comes first, and the high one next.
                self.insert(build, wide(constant.bits << 32 | other, Some(other) == last));
                self.insert(build, wide(other << 32 | constant.bits, false));
            }
            self.dwords[build] = [last, Some(constant.bits)];
        }
    }

    fn insert(&mut self, build: usize, constant: Constant) {
        self.builds |= 1 << build;
        match self.all.binary_search_by_key(&constant, |it| it.0) {
            Ok(at) => self.all[at].1 |= 1 << build,
            Err(at) => self.all.insert(at, (constant, 1 << build)),
        }
    }

    /// How many different numbers the kernel compares with.
    pub(super) fn compared(&self) -> usize {
        self.all
            .iter()
            .filter(|(it, builds)| it.is_compared && (!is_wide(it) || *builds != self.builds))
            .count()
    }

    /// Those that are compared with steer the kernel, and those that a build lacks are where builds differ.
    fn choose(&self, element: Scalar, dice: &mut Dice) -> Option<Constant> {
        let (is_float, wants_wide) = (element.is_float(), element.bytes() == 8 && dice.one_in(2));
        let (wants_compared, wants_lone) = (!dice.one_in(3), dice.one_in(2));
        let merit = |(it, builds): &(Constant, u8)| {
            // A float is often first moved to a register, by an instruction on plain bits.
            let suits = it.is_float == is_float || is_float && it.bits >> 23 != 0;
            (
                is_wide(it) == wants_wide,
                suits,
                wants_lone && *builds != self.builds,
                wants_compared && it.is_compared,
            )
        };
        let best = self.all.iter().map(merit).max()?;
        dice.among(&Vec::from_iter(self.all.iter().filter(|it| merit(it) == best))).map(|it| it.0)
    }

    /// One of them as a number of this type, between its two neighbours.
    pub(super) fn around(&self, element: Scalar, dice: &mut Dice) -> [u64; 3] {
        let bits = match self.choose(element, dice) {
            None => edge(element, dice),
            Some(Constant { bits, width, is_float, is_compared }) => {
                let bytes = (width / 8).max(1) as u8;
                let integer = Scalar::Signed(bytes).decode(bits);
                match element.is_float() {
                    _ if is_float => element.encode(Scalar::Float(bytes).decode(bits)),
                    true if width == 64 && element.bytes() == 8 && bits >> 32 != 0 => bits,
                    // It may be the high half of a double.
                    true if width == 32 && bits >> 23 != 0 && element.bytes() >= 4 => {
                        bits << (element.width() - 32)
                    }
                    true => element.encode(integer),
                    // Compilers turn a subtraction, and the check of a range, into an addition.
                    false if !is_compared && dice.one_in(3) => element.encode(-integer),
                    false if width == 64 => bits,
                    false => element.encode(integer),
                }
            }
        };
        let below = if element.is_float() && bits == 0 { element.encode(-0.0) } else { bits.wrapping_sub(1) };
        [below, bits, bits.wrapping_add(1)].map(|it| it & low_bits(element.width()))
    }
}
