//! The loop that applies a function of one lane in every active lane.

use wavecheck_core::lanes::LaneMask;

use crate::Elementwise::{self, Cast as Convert, Compare, Float, Integer, Select};
use crate::cast::Cast;
use crate::float::{FloatOp, Rules};
use crate::integer::IntegerOp::{And, Or, Shr, Wrapping, Xor};
use crate::integer::Ring;
use crate::{Format, Leaf, Scalar};

/// One leaf of a result and of its first three operands, in all lanes.
pub(super) struct Rows<'f> {
    pub(super) exec: LaneMask,
    pub(super) result: &'f mut [Scalar],
    /// A constant has one value for all lanes.
    pub(super) operands: [&'f [Scalar]; 3],
}

const BIT: Leaf = Leaf::Integer(1);
const WORD: Leaf = Leaf::Integer(32);
const LONG: Leaf = Leaf::Integer(64);
const SINGLE: Leaf = Leaf::Float(Format::Single);

impl Rows<'_> {
    /// Every arm does the same. In those that spell a function and its types out, the compiler drops the tests for them.
    pub(super) fn apply(self, function: Elementwise, leaves: [Leaf; 3], rules: Rules) {
        macro_rules! unswitched {
            ($([$($own:tt)*] [$($types:tt)*])*) => {
                match (function, leaves) {
                    $(($($own)*, [$($types)*]) => self.each(|it| $($own)*.apply([$($types)*], rules, it)),)*
                    _ => self.each(|it| function.apply(leaves, rules, it)),
                }
            };
        }
        unswitched! {
            [Integer(Wrapping(Ring::Add))] [WORD, WORD, WORD]
            [Integer(Wrapping(Ring::Sub))] [WORD, WORD, WORD]
            [Integer(Wrapping(Ring::Mul))] [WORD, WORD, WORD]
            [Integer(Wrapping(Ring::Shl))] [WORD, WORD, WORD]
            [Integer(Shr(sign))] [WORD, WORD, WORD]
            [Integer(And)] [WORD, WORD, WORD]
            [Integer(Or)] [WORD, WORD, WORD]
            [Integer(Xor)] [WORD, WORD, WORD]
            [Integer(Wrapping(Ring::Add))] [LONG, LONG, LONG]
            [Integer(Wrapping(Ring::Mul))] [LONG, LONG, LONG]
            [Integer(Wrapping(Ring::Shl))] [LONG, LONG, LONG]
            [Integer(Shr(sign))] [LONG, LONG, LONG]
            [Integer(Xor)] [LONG, LONG, LONG]
            [Compare(predicate)] [WORD, WORD, BIT]
            [Select] [BIT, WORD, WORD]
            [Convert(Cast::Resize(sign))] [WORD, WORD, LONG]
            [Float(FloatOp::Add)] [SINGLE, SINGLE, SINGLE]
            [Float(FloatOp::Mul)] [SINGLE, SINGLE, SINGLE]
            [Float(FloatOp::Fma)] [SINGLE, SINGLE, SINGLE]
        }
    }

    #[inline(never)]
    fn each(self, function: impl Fn([Scalar; 3]) -> Scalar) {
        let [a, b, c] = self.operands;
        let of = |row: &[Scalar], lane: usize| row[lane.min(row.len() - 1)];
        for lane in self.exec.iter() {
            self.result[lane] = function([of(a, lane), of(b, lane), of(c, lane)]);
        }
    }
}
