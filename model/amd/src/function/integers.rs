//! Functions of integers and of plain bits.

use half::f16;
use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::number::Number;

use super::define::{Define, Flag, Plain, Visitor};
use super::operand::{Halves, IntegerOperand, Operand};
use super::{AtomicOp, IntegerOp, Logic, VectorOp};

impl Logic {
    /// Bits above those of the sources may be set in the result.
    #[inline(always)]
    pub fn apply<B: BitVec>(self, a: B, b: B, flag: B::Truth) -> B {
        match self {
            Logic::Move => a,
            Logic::Not => !a,
            Logic::And => a & b,
            Logic::Or => a | b,
            Logic::Xor => a ^ b,
            Logic::Nand => !(a & b),
            Logic::Nor => !(a | b),
            Logic::Xnor => !(a ^ b),
            Logic::AndNotFirst => !a & b,
            Logic::AndNotSecond => a & !b,
            Logic::OrNotFirst => !a | b,
            Logic::OrNotSecond => a | !b,
            Logic::FirstIfFlag => B::select(flag, a, b),
            Logic::SecondIfFlag => B::select(flag, b, a),
        }
    }

    /// The result's truth table, from those of the sources and the flag.
    pub fn table(self, a: u8, b: u8, flag: u8) -> u8 {
        let with = |flag| self.apply::<u32>(a.into(), b.into(), flag) as u8;
        flag & with(true) | !flag & with(false)
    }
}

impl<B: Number, V: Visitor<B>> Define<B, V> {
    pub(super) fn logic<T: Operand>(self, op: Logic) -> V::Output {
        // Each arm names its operation anew, which makes it a constant of that closure.
        macro_rules! each {
            ($($second:ty, $flag:ident: $($op:ident)*;)*) => {
                match op {
                    $($(Logic::$op => self.bitwise().flagged::<T, $second, (), T>(Flag::$flag, |a, b, _, flag| {
                        (Logic::$op.apply(a, b, flag), false.into())
                    }),)*)*
                }
            };
        }
        each! {
            (), None: Move Not;
            T, None: And Or Xor Nand Nor Xnor AndNotFirst AndNotSecond OrNotFirst OrNotSecond;
            T, In: FirstIfFlag SecondIfFlag;
        }
    }

    pub(super) fn truth_table<T: Operand>(self, table: u8) -> V::Output {
        self.bitwise().ternary::<T>(move |a, b, c| {
            let row = |n: u8| B::wide(u64::from(table >> n & 1).wrapping_neg());
            let by_c = |first: u8| choose(c, row(first + 1), row(first));
            choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)))
        })
    }

    pub(super) fn integer<T: IntegerOperand>(self, op: IntegerOp) -> V::Output {
        let amount = [T::WIDTH - 1, 0, 0];
        match op {
            IntegerOp::Add => self.upward().binary::<T>(B::wrapping_add),
            IntegerOp::Sub => self.upward().binary::<T>(B::wrapping_sub),
            IntegerOp::SubRev => self.upward().binary::<T>(|a, b| b.wrapping_sub(a)),
            IntegerOp::Mul => self.upward().binary::<T>(B::wrapping_mul),
            IntegerOp::Mad => self.upward().ternary::<T>(mad),
            IntegerOp::ShlRev => self.steered_by(amount).map2::<T::Amount, T, T>(|by, a| T::left(a, by)),
            IntegerOp::ShrRev => self.steered_by(amount).map2::<T::Amount, T, T>(|by, a| T::right(a, by)),
            IntegerOp::SaturatingAdd => self.binary::<T>(|a, b| saturating_add::<T, B>(a, b).0),
            IntegerOp::SaturatingSub => self.binary::<T>(|a, b| saturating_sub::<T, B>(a, b).0),
            IntegerOp::SaturatingSubRev => self.binary::<T>(|a, b| saturating_sub::<T, B>(b, a).0),
            IntegerOp::SaturatingMad => self.ternary::<T>(|a, b, c| T::saturate(mad(a, b, c))),
        }
    }

    pub(super) fn vector(self, op: VectorOp) -> V::Output {
        use VectorOp::*;
        let (u24, i24) = (|a: B| a.low(24), |a: B| a.sign_extend(24));
        match op {
            Or3 => self.bitwise().ternary::<u32>(|a, b, c| a | b | c),
            Xor3 => self.bitwise().ternary::<u32>(|a, b, c| a ^ b ^ c),
            AndOr => self.bitwise().ternary::<u32>(|a, b, c| a & b | c),
            Bfi => self.bitwise().ternary::<u32>(choose),
            Bfrev => self.bitwise().map1::<u32, u32>(|a| a.reverse_bits() >> 32),
            Pack => self.bitwise().map2::<f16, f16, Halves<f16>>(|a, b| pack(16, [a, b])),
            ShlOr => self.steered_by([0, 31, 0]).ternary::<u32>(|a, by, c| u32::left(a, by) | c),
            BfeU32 => {
                self.steered_by([0, 31, 31]).ternary::<u32>(|a, b, c| extract::<u32, B>(a, b, c.low(5)))
            }
            BfeI32 => {
                self.steered_by([0, 31, 31]).ternary::<i32>(|a, b, c| extract::<i32, B>(a, b, c.low(5)))
            }
            Bfm => self.binary::<u32>(field_mask::<u32, B>),
            AlignBit => self.steered_by([0, 0, 31]).ternary::<u32>(align),
            AlignByte => self.steered_by([0, 0, 3]).ternary::<u32>(|a, b, by| align(a, b, by << 3)),
            Perm => self.steered_by([0, 0, u32::MAX]).ternary::<u32>(permute),
            AddCarryOut if self.saturates => self.flagging::<u32>(saturating_add::<u32, B>),
            SubBorrowOut if self.saturates => self.flagging::<u32>(saturating_sub::<u32, B>),
            SubRevBorrowOut if self.saturates => self.flagging::<u32>(|a, b| saturating_sub::<u32, B>(b, a)),
            AddWithCarry if self.saturates => {
                self.carrying(saturating_add::<u32, B>, saturating_add::<u32, B>)
            }
            SubWithBorrow if self.saturates => {
                self.carrying(saturating_sub::<u32, B>, saturating_sub::<u32, B>)
            }
            SubRevWithBorrow if self.saturates => {
                self.carrying(|a, b| saturating_sub::<u32, B>(b, a), saturating_sub::<u32, B>)
            }
            AddCarryOut => self.upward().flagging::<u32>(u32::sum),
            SubBorrowOut => self.upward().flagging::<u32>(u32::difference),
            SubRevBorrowOut => self.upward().flagging::<u32>(|a, b| u32::difference(b, a)),
            AddWithCarry => self.carrying(|a, b| u32::sum(a, b), u32::sum),
            SubWithBorrow => self.carrying(|a, b| u32::difference(a, b), u32::difference),
            SubRevWithBorrow => self.carrying(|a, b| u32::difference(b, a), u32::difference),
            Add3 => self.upward().ternary::<u32>(|a, b, c| a.wrapping_add(b).wrapping_add(c)),
            XorAdd => self.upward().ternary::<u32>(|a, b, c| (a ^ b).wrapping_add(c)),
            ShlAddU32 => self.steered_by([0, 31, 0]).upward().ternary::<u32>(shift_add::<B, 5>),
            ShlAddU64 => self.steered_by([0, 7, 0]).upward().map3::<u64, u32, u64, u64>(shift_add::<B, 3>),
            AddShl => self
                .steered_by([0, 0, 31])
                .upward()
                .ternary::<u32>(|a, b, by| u32::left(a.wrapping_add(b), by)),
            MulU24 => self.upward().exact::<u32, u32, (), u32>(move |a, b, _| u24(a).wrapping_mul(u24(b))),
            MulI24 => self.upward().exact::<u32, u32, (), i32>(move |a, b, _| i24(a).wrapping_mul(i24(b))),
            MadU24 => self.upward().exact::<u32, u32, u32, u32>(move |a, b, c| mad(u24(a), u24(b), c)),
            MadI24 => self.upward().exact::<u32, u32, i32, i32>(move |a, b, c| mad(i24(a), i24(b), c)),
            MadU32U16 => self.upward().exact::<u16, u16, u32, u32>(mad),
            MadI32I16 => self.upward().exact::<i16, i16, i32, i32>(mad),
            MadU64U32 => self.wide_mad::<u32, u64>(),
            MadI64I32 => self.wide_mad::<i32, i64>(),
            MulHiU32 => self.binary::<u32>(|a, b| a.wrapping_mul(b) >> 32),
            MulHiI32 => self.binary::<i32>(|a, b| a.wrapping_mul(b) >> 32),
            MulHiU24 => self.binary::<u32>(move |a, b| u24(a).wrapping_mul(u24(b)) >> 32),
            MulHiI24 => self.binary::<u32>(move |a, b| i24(a).wrapping_mul(i24(b)) >> 32),
            Bcnt => self.binary::<u32>(|a, b| a.count_ones().wrapping_add(b)),
            Clz => self.map1::<u32, u32>(leading_zeros::<u32, B>),
            Ctz => self.map1::<u32, u32>(trailing_zeros),
            Cls => self.map1::<i32, u32>(leading_signs::<i32, B>),
            SadU8 => self.exact::<u32, u32, u32, u32>(|a, b, c| distance(8, a, b).wrapping_add(c)),
            SadHiU8 => self.exact::<u32, u32, u32, u32>(|a, b, c| (distance(8, a, b) << 16).wrapping_add(c)),
            SadU16 => self.exact::<u32, u32, u32, u32>(|a, b, c| distance(16, a, b).wrapping_add(c)),
            SadU32 => self.exact::<u32, u32, u32, u32>(|a, b, c| distance(32, a, b).wrapping_add(c)),
            MaskedSad => self.exact::<u32, u32, u32, u32>(|a, b, c| masked_distance(a, b).wrapping_add(c)),
            ShortSad => self.exact::<u32, u32, u16, u16>(|a, b, c| distance(8, a, b).wrapping_add(c)),
            ShortMaskedSad => {
                self.exact::<u32, u32, u16, u16>(|a, b, c| masked_distance(a, b).wrapping_add(c))
            }
            Prng => self.map1::<u32, u32>(next_random),
            Lerp => self.ternary::<u32>(|a, b, c| {
                let sum = |at| a.field(at, 8).wrapping_add(b.field(at, 8)).wrapping_add(c.field(at, 1));
                pack(8, [0, 8, 16, 24].map(|at| sum(at) >> 1))
            }),
            AshrPkI8 => {
                self.map3::<i32, i32, u32, u16>(|a, b, by| bytes(-128, [a, b].map(|it| i32::right(it, by))))
            }
            AshrPkU8 => {
                self.map3::<i32, i32, u32, u16>(|a, b, by| bytes(0, [a, b].map(|it| i32::right(it, by))))
            }
            SatPkU8 => self.map1::<u32, u16>(|a| bytes(0, [a, a >> 16].map(i16::extend))),
        }
    }

    /// `first` combines the sources, and `then` brings in the carry. Either may carry out.
    fn carrying(
        self,
        first: impl Fn(B, B) -> (B, B::Truth) + Plain,
        then: impl Fn(B, B) -> (B, B::Truth) + Plain,
    ) -> V::Output {
        self.upward().flagged::<u32, u32, (), u32>(Flag::InOut, move |a, b, _, carry| {
            let (partial, carries_early) = first(a, b);
            let (result, carries_late) = then(partial, B::from_truth(carry));
            (result, carries_early | carries_late)
        })
    }

    /// The flag is bit 64 of the exact result.
    fn wide_mad<T: Operand, W: IntegerOperand>(self) -> V::Output {
        let exact = |a: B, b: B, c: B| {
            let (sum, overflows) = W::sum(a.wrapping_mul(b), c);
            (sum, overflows.xor(W::less(sum, 0.into())))
        };
        if !self.saturates {
            return self.upward().flagged::<T, T, W, W>(Flag::Out, move |a, b, c, _| exact(a, b, c));
        }
        self.flagged::<T, T, W, W>(Flag::Out, move |a, b, c, _| {
            (saturating_add::<W, B>(a.wrapping_mul(b), c).0, exact(a, b, c).1)
        })
    }

    pub(super) fn dot(self, width: u32, [a_signed, b_signed, sum_signed]: [bool; 3]) -> V::Output {
        let element = move |word: B, signed| if signed { word.sign_extend(width) } else { word.low(width) };
        let dot = move |a: B, b: B, c: B| {
            let starts = (0..32).step_by(width as usize);
            starts.fold(c, |sum, at| mad(element(a >> at, a_signed), element(b >> at, b_signed), sum))
        };
        if sum_signed { self.exact::<u32, u32, i32, i32>(dot) } else { self.exact::<u32, u32, u32, u32>(dot) }
    }

    pub(super) fn atomic<T: Operand>(self, op: AtomicOp) -> V::Output {
        let swap = |old: B, new, expected| B::select(old.equals(expected), new, old);
        let float_swap = |old: B, new, expected| {
            let is_wide = T::KIND.width == 64;
            B::select(
                if is_wide { old.float_equal::<f64>(expected) } else { old.float_equal::<f32>(expected) },
                new,
                old,
            )
        };
        match op {
            AtomicOp::Swap => self.bitwise().binary::<T>(|_, new| new),
            AtomicOp::CompareSwap => self.ternary::<T>(swap),
            AtomicOp::CompareFirstSwap => {
                self.ternary::<T>(move |old, expected, new| swap(old, new, expected))
            }
            AtomicOp::CompareFloatsSwap => self.ternary::<T>(float_swap),
            AtomicOp::CompareFloatsFirstSwap => {
                self.ternary::<T>(move |old, expected, new| float_swap(old, new, expected))
            }
            AtomicOp::ConditionalSwap => self.binary::<T>(|old, new| {
                pack(32, [0, 32].map(|at| B::select(new.bit(at + 31), new.field(at, 31), old.field(at, 32))))
            }),
            AtomicOp::Wrap => self.ternary::<T>(|old, less, more| {
                B::select(old.below(less), old.wrapping_add(more), old.wrapping_sub(less))
            }),
            AtomicOp::PackedAddBf16 => self.binary::<T>(|a, b| {
                pack(16, [0, 16].map(|at| a.field(at, 16).float_add::<half::bf16>(b.field(at, 16))))
            }),
            AtomicOp::ConditionalSub => self.binary::<T>(|a, b| B::select(a.below(b), a, a.wrapping_sub(b))),
            AtomicOp::MaskOr => self.bitwise().ternary::<T>(|old, cleared, set| old & !cleared | set),
            AtomicOp::Increment => self
                .binary::<T>(|old, limit| B::select(old.below(limit), old.wrapping_add(1.into()), 0.into())),
            AtomicOp::Decrement => self.binary::<T>(|old, limit| {
                B::select(old.is(0) | limit.below(old), limit, old.wrapping_sub(1.into()))
            }),
        }
    }
}

/// The bits of `a` where `mask` is set, and those of `b` elsewhere.
fn choose<B: Number>(mask: B, a: B, b: B) -> B {
    mask & a | !mask & b
}

/// The low `width` bits of each part, the first lowest.
pub(super) fn pack<B: Number>(width: u32, parts: impl IntoIterator<Item = B>) -> B {
    parts.into_iter().zip(0..).fold(0.into(), |all, (part, n)| all | part.low(width) << (n * width))
}

fn mad<B: Number>(a: B, b: B, c: B) -> B {
    a.wrapping_mul(b).wrapping_add(c)
}

/// A step of a linear feedback shift register.
pub(super) fn next_random<B: Number>(seed: B) -> B {
    (seed << 1).low(32) ^ B::select(seed.bit(31), 197.into(), 0.into())
}

fn shift_add<B: Number, const AMOUNT_BITS: u32>(a: B, by: B, c: B) -> B {
    a.shift_left(by.low(AMOUNT_BITS)).wrapping_add(c)
}

fn align<B: Number>(high: B, low: B, by: B) -> B {
    (high << 32 | low).shift_right(by.low(5))
}

/// A signed result overflows on the side of `a`'s sign.
fn saturating_add<T: IntegerOperand, B: Number>(a: B, b: B) -> (B, B::Truth) {
    let ((sum, overflows), most) = (T::sum(a, b), B::wide(T::GREATEST));
    (B::select(overflows, B::select(T::less(a, 0.into()), !most, most), sum), overflows)
}

fn saturating_sub<T: IntegerOperand, B: Number>(a: B, b: B) -> (B, B::Truth) {
    let ((rest, overflows), most) = (T::difference(a, b), B::wide(T::GREATEST));
    let limit = if T::SIGNED { B::select(T::less(a, 0.into()), !most, most) } else { 0.into() };
    (B::select(overflows, limit, rest), overflows)
}

/// Two signed numbers, each saturated to the byte that counts from `least`.
fn bytes<B: Number>(least: i64, numbers: [B; 2]) -> B {
    let [least, most] = [least, least + 255].map(|it| B::wide(it as u64));
    pack(8, numbers.map(|it| i64::greatest(i64::least(it, most), least)))
}

/// `width` bits from bit `start` on, extended by their sign if `T` has one.
pub(super) fn extract<T: IntegerOperand, B: Number>(a: B, start: B, width: B) -> B {
    let spare = B::from(64).wrapping_sub(u32::least(width, 64.into())).low(6);
    let at_top = T::right(a, start).shift_left(spare);
    let field = if T::SIGNED { at_top.shift_right_signed(spare) } else { at_top.shift_right(spare) };
    B::select(width.is(0), 0.into(), field)
}

pub(super) fn field_mask<T: IntegerOperand, B: Number>(width: B, start: B) -> B {
    T::left(T::left(1.into(), width).wrapping_sub(1.into()), start)
}

/// Like the other counts, all ones if the bit that ends the count is not there.
pub(super) fn leading_zeros<T: IntegerOperand, B: Number>(a: B) -> B {
    B::select(a.is(0), u32::MAX.into(), (a << (64 - T::WIDTH)).leading_zeros())
}

pub(super) fn trailing_zeros<B: Number>(a: B) -> B {
    B::select(a.is(0), u32::MAX.into(), a.trailing_zeros())
}

pub(super) fn leading_signs<T: IntegerOperand, B: Number>(a: B) -> B {
    leading_zeros::<T, B>(a ^ a.shift_right_signed(63.into()))
}

/// The sum of the absolute differences of the elements of two words.
fn distance<B: Number>(width: u32, a: B, b: B) -> B {
    let elements = (0..32 / width).map(|n| (a.field(n * width, width), b.field(n * width, width)));
    elements
        .fold(0.into(), |sum, (a, b)| sum.wrapping_add(u32::greatest(a, b).wrapping_sub(u32::least(a, b))))
}

/// Of the bytes that are not zero in `reference`.
fn masked_distance<B: Number>(a: B, reference: B) -> B {
    let byte = |at: u32| B::select(reference.field(at, 8).is(0), 0.into(), a >> at);
    distance(8, pack(8, [0, 8, 16, 24].map(byte)), reference)
}

/// Choices 0 to 7 are a byte, 8 to 11 the sign of a half, 12 is zero, and the rest are all ones.
fn permute<B: Number>(high: B, low: B, choices: B) -> B {
    let bytes = high << 32 | low;
    let byte = |choice: B| {
        let sign = bytes.shift_right(choice.low(2) << 4).bit(15);
        let is_ones = choice.within(8..12) & sign | !choice.below(13.into());
        let filler = B::select(is_ones, 0xff.into(), 0.into());
        B::select(choice.below(8.into()), bytes.shift_right(choice.low(3) << 3), filler)
    };
    pack(8, [0, 8, 16, 24].map(|at| byte(choices.field(at, 8))))
}
