//! The operations that moves and mask sequences are made of, written once for numbers and for terms.

use wavecheck_core::bits::BitVec;
use wavecheck_core::lanes::whole_quads;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Move,
    Not,
    WholeQuads,
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    AndNotFirst,
    AndNotSecond,
    OrNotFirst,
    OrNotSecond,
    FirstIfFlag,
    SecondIfFlag,
    Equal,
    Different,
}

impl Form {
    /// The result and the flag. `ones` has a bit set for each bit of the operands.
    #[inline(always)]
    pub(super) fn apply<B: BitVec>(self, a: B, b: B, flag: B::Truth, ones: B) -> (B, B::Truth) {
        let result = match self {
            Form::Move => a,
            Form::Not => a ^ ones,
            Form::WholeQuads => whole_quads(a),
            Form::And => a & b,
            Form::Or => a | b,
            Form::Xor => a ^ b,
            Form::Nand => a & b ^ ones,
            Form::Nor => (a | b) ^ ones,
            Form::Xnor => a ^ b ^ ones,
            Form::AndNotFirst => !a & b,
            Form::AndNotSecond => a & !b,
            Form::OrNotFirst => a ^ ones | b,
            Form::OrNotSecond => a | b ^ ones,
            Form::FirstIfFlag => B::select(flag, a, b),
            Form::SecondIfFlag => B::select(flag, b, a),
            Form::Equal => return (0.into(), a.equals(b)),
            Form::Different => return (0.into(), !a.equals(b)),
        };
        (result, !result.is(0))
    }

    /// The result's truth table, from those of the operands and the flag.
    pub fn table(self, a: u8, b: u8, flag: u8) -> u8 {
        let with = |flag| self.apply::<u32>(a.into(), b.into(), flag, u8::MAX.into()).0 as u8;
        flag & with(true) | !flag & with(false)
    }
}
