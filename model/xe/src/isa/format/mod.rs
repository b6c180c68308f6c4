//! The formats of full, 16-byte instructions.
//!
//! Each format is written once, as a walk over its fields that a [`wire::Wire`] follows in either
//! direction. The walk is generic over its bit vectors, so the proofs run the code that the product does.

mod annotation;
mod layout;
mod operands;
mod values;
mod wire;

use wavecheck_core::bits::{BitVec, Field};

use super::Op;
use crate::target::Target;
pub use values::{Slot, Values};
use wire::Wire;
pub(super) use wire::is_in;

pub type Words<B = u32> = [B; 4];

pub const OPCODE: Field = Field::bits(0..7);
pub const COMPACTED: Field = Field::bits(29..30);

/// Follows a walk. On numbers that is [`FirstMisfit`]. A prover takes each path in turn.
pub trait Observer<B: BitVec> {
    /// Which way the walk goes at a choice of format.
    fn branch(&mut self, condition: B::Truth) -> bool;

    /// The instruction is legal only if this holds of the value in `slot`.
    fn require(&mut self, slot: Slot, holds: B::Truth);
}

/// The first value that is not legal, if there is one.
#[derive(Default)]
pub struct FirstMisfit(pub Option<Slot>);

impl Observer<u32> for FirstMisfit {
    #[inline(always)]
    fn branch(&mut self, condition: bool) -> bool {
        condition
    }

    #[inline(always)]
    fn require(&mut self, slot: Slot, holds: bool) {
        if !holds {
            std::hint::cold_path();
            self.0.get_or_insert(slot);
        }
    }
}

/// The words of an instruction, but for its opcode. They mean nothing unless all that `observer` is told holds.
#[inline]
pub fn pack<B: BitVec>(
    target: Target,
    op: Op,
    values: &mut Values<B>,
    observer: &mut impl Observer<B>,
) -> Words<B> {
    let mut wire = Wire::<B, _, true>::new(target, op, [0.into(); 4], values, observer);
    wire.instruction();
    wire.refuse_leftovers();
    wire.words
}

/// Fills `values`, which must be clear, and gives the bits that were read. Like iga64 it ignores the others.
#[inline]
pub fn unpack<B: BitVec>(
    target: Target,
    op: Op,
    words: Words<B>,
    values: &mut Values<B>,
    observer: &mut impl Observer<B>,
) -> Words {
    let mut wire = Wire::<B, _, false>::new(target, op, words, values, observer);
    wire.instruction();
    wire.carried
}
