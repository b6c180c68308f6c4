//! Functions that only scalar instructions have. Their flag is SCC.

use wavecheck_core::lanes::whole_quads;
use wavecheck_core::number::Number;

use super::define::{Define, Visitor};
use super::integers::{extract, field_mask, leading_signs, leading_zeros, pack, trailing_zeros};
use super::operand::{IntegerOperand, Operand};
use super::{BitOp, Logic, ScalarOp};

impl<B: Number, V: Visitor<B>> Define<B, V> {
    pub(super) fn scalar_logic<T: Operand>(self, op: Logic) -> V::Output {
        let apply = move |a, b| op.apply::<B>(a, b, false.into());
        match op {
            Logic::Not => self.bitwise().nonzero::<T, (), T>(apply),
            _ => self.bitwise().nonzero::<T, T, T>(apply),
        }
    }

    pub(super) fn scalar(self, op: ScalarOp) -> V::Output {
        use ScalarOp::*;
        let abs = |a: B| i32::greatest(a, B::from(0).wrapping_sub(a));
        match op {
            AddI32 => self.upward().flagging::<i32>(i32::sum),
            SubI32 => self.upward().flagging::<i32>(i32::difference),
            MinI32 => self.flagging::<i32>(|a, b| (i32::least(a, b), i32::less(a, b))),
            MinU32 => self.flagging::<u32>(|a, b| (u32::least(a, b), u32::less(a, b))),
            MaxI32 => self.flagging::<i32>(|a, b| (i32::greatest(a, b), !i32::less(a, b))),
            MaxU32 => self.flagging::<u32>(|a, b| (u32::greatest(a, b), !u32::less(a, b))),
            Abs => self.nonzero::<i32, (), i32>(move |a, _| abs(a)),
            AbsDiff => self.nonzero::<i32, i32, i32>(move |a, b| abs(i32::difference(a, b).0)),
            Shl1Add => self.shifted_sum(1),
            Shl2Add => self.shifted_sum(2),
            Shl3Add => self.shifted_sum(3),
            Shl4Add => self.shifted_sum(4),
            SextI8 => self.bitwise().map1::<u32, i32>(|a| a.sign_extend(8)),
            SextI16 => self.bitwise().map1::<u32, i32>(|a| a.sign_extend(16)),
            PackLowLow => self.bitwise().binary::<u32>(|a, b| pack(16, [a, b])),
            PackLowHigh => self.bitwise().binary::<u32>(|a, b| pack(16, [a, b >> 16])),
            PackHighLow => self.bitwise().binary::<u32>(|a, b| pack(16, [a >> 16, b])),
            PackHighHigh => self.bitwise().binary::<u32>(|a, b| pack(16, [a >> 16, b >> 16])),
            BitReplicate => self.bitwise().map1::<u32, u64>(|a| pack(1, (0..64).map(|bit| a >> (bit / 2)))),
            AshrI32 => self.shifting::<i32>().nonzero::<i32, u32, i32>(i32::right),
            AshrI64 => self.shifting::<i64>().nonzero::<i64, u32, i64>(i64::right),
            BfeI32 => self.extracting::<i32>(),
            BfeI64 => self.extracting::<i64>(),
            ClsI64 => self.map1::<i64, u32>(leading_signs::<i64, B>),
        }
    }

    pub(super) fn scalar_bits<T: IntegerOperand>(self, op: BitOp) -> V::Output {
        use BitOp::*;
        let (bit, index) = (|index: B| T::left(1.into(), index), [T::WIDTH - 1, 0, 0]);
        match op {
            Shl => self.shifting::<T>().nonzero::<T, u32, T>(T::left),
            Shr => self.shifting::<T>().nonzero::<T, u32, T>(T::right),
            Bfe => self.extracting::<T>(),
            Bfm => self.map2::<u32, u32, T>(field_mask::<T, B>),
            Reverse => self.bitwise().map1::<T, T>(|a| a.reverse_bits() >> (64 - T::WIDTH)),
            CountZeros => self.nonzero::<T, (), u32>(|a, _| T::extend(!a).count_ones()),
            CountOnes => self.nonzero::<T, (), u32>(|a, _| a.count_ones()),
            FirstZero => self.map1::<T, u32>(|a| trailing_zeros(T::extend(!a))),
            Ctz => self.map1::<T, u32>(trailing_zeros),
            Clz => self.map1::<T, u32>(leading_zeros::<T, B>),
            ClearBit => self.steered_by(index).map2::<u32, T, T>(move |index, a| a & !bit(index)),
            SetBit => self.steered_by(index).map2::<u32, T, T>(move |index, a| a | bit(index)),
            IsClear => self.shifting::<T>().test::<T, u32>(move |a, index| (a & bit(index)).is(0)),
            IsSet => self.shifting::<T>().test::<T, u32>(move |a, index| !(a & bit(index)).is(0)),
            WholeQuads => self.nonzero::<T, (), T>(|a, _| whole_quads(a)),
            QuadMask => self.nonzero::<T, (), T>(|a, _| pack(1, (0..16).map(|n| whole_quads(a) >> (4 * n)))),
        }
    }

    /// The second source is a place among the bits of the first.
    fn shifting<T: IntegerOperand>(self) -> Self {
        self.steered_by([0, T::WIDTH - 1, 0])
    }

    /// The second source has the start of a field in its low bits, and the width in bits 16 to 22.
    fn extracting<T: IntegerOperand>(self) -> V::Output {
        let steered = self.steered_by([0, 0x7f << 16 | (T::WIDTH - 1), 0]);
        steered.nonzero::<T, u32, T>(|a, b| extract::<T, B>(a, b, b.field(16, 7)))
    }

    fn shifted_sum(self, by: u32) -> V::Output {
        self.flagging::<u32>(move |a, b| {
            let exact = (a << by).wrapping_add(b);
            (exact, !(exact >> 32).is(0))
        })
    }
}
