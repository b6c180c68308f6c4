//! Carries values between their slots and their fields, in either direction.

use wavecheck_core::bits::{BitVec, Field};

use super::{Observer, Slot, Values, Words};
use crate::isa::Op;
use crate::target::Target;

/// In a table of values by code, a code that is reserved.
pub(super) const RESERVED: u32 = u32::MAX;

/// Whether `set` has the bit numbered `value`.
#[inline(always)]
pub(crate) fn is_in<B: BitVec>(value: B, set: u128) -> B::Truth {
    match value.known() {
        Some(value) => (value < 128 && set >> value & 1 == 1).into(),
        None => (0..128).filter(|bit| set >> bit & 1 == 1).fold(false.into(), |any, bit| any | value.is(bit)),
    }
}

/// `table[index]`, or all ones past its end.
#[inline(always)]
pub(super) fn lookup<B: BitVec>(table: &[u32], index: B) -> B {
    match index.known() {
        Some(index) => table.get(index as usize).copied().unwrap_or(RESERVED).into(),
        None => {
            (0..).zip(table).fold(RESERVED.into(), |rest, (at, &it)| B::select(index.is(at), it.into(), rest))
        }
    }
}

/// Where `table` has `value`, or 0.
#[inline(always)]
fn place_in<B: BitVec>(table: &[u32], value: B) -> B {
    let mut place = B::from(0);
    for (at, &it) in table.iter().enumerate() {
        place = B::select(value.is(it), (at as u32).into(), place);
    }
    place
}

/// Packing takes each value out of its slot, so that what is left at the end has no place in the format.
pub(super) struct Wire<'a, B, O, const PACKS: bool> {
    pub(super) target: Target,
    pub(super) op: Op,
    pub(super) words: Words<B>,
    /// The bits that hold values.
    pub(super) carried: Words,
    values: &'a mut Values<B>,
    observer: &'a mut O,
}

impl<'a, B: BitVec, O: Observer<B>, const PACKS: bool> Wire<'a, B, O, PACKS> {
    #[inline(always)]
    pub(super) fn new(
        target: Target,
        op: Op,
        words: Words<B>,
        values: &'a mut Values<B>,
        observer: &'a mut O,
    ) -> Self {
        Wire { target, op, words, carried: [0; 4], values, observer }
    }

    #[inline(always)]
    pub(super) fn require(&mut self, slot: Slot, holds: B::Truth) {
        self.observer.require(slot, holds);
    }

    #[inline(always)]
    pub(super) fn branch(&mut self, condition: B::Truth) -> bool {
        self.observer.branch(condition)
    }

    #[inline(always)]
    pub(super) fn take(&mut self, slot: Slot) -> B {
        std::mem::replace(&mut self.values[slot], 0.into())
    }

    #[inline(always)]
    pub(super) fn give(&mut self, slot: Slot, value: B) {
        self.values[slot] = value;
    }

    #[inline(always)]
    pub(super) fn read(&mut self, field: Field) -> B {
        let ([a, b, c, d], known) = (field.word_mask(), self.carried);
        self.carried = [known[0] | a, known[1] | b, known[2] | c, known[3] | d];
        field.get(&self.words)
    }

    #[inline(always)]
    pub(super) fn write(&mut self, field: Field, code: B) -> B::Truth {
        field.put(&mut self.words, code)
    }

    /// Carries a value that its field holds in a code. It fits only if its code gives it back.
    #[inline(always)]
    pub(super) fn coded(
        &mut self,
        slot: Slot,
        field: Field,
        encode: impl Fn(B) -> B,
        decode: impl Fn(B) -> B,
    ) -> B {
        if PACKS {
            let value = self.take(slot);
            let code = encode(value);
            let fits = self.write(field, code) & decode(code).equals(value);
            self.require(slot, fits);
            value
        } else {
            let value = decode(self.read(field));
            self.give(slot, value);
            value
        }
    }

    #[inline(always)]
    pub(super) fn plain(&mut self, slot: Slot, field: Field) -> B {
        self.coded(slot, field, |value| value, |code| code)
    }

    /// Carries a bit that chooses between two formats.
    #[inline(always)]
    pub(super) fn choice(&mut self, slot: Slot, bit: u8) -> bool {
        let value = self.plain(slot, Field::bits(bit..bit + 1));
        self.branch(value.is(1))
    }

    /// Carries a value whose code is its place in `table`.
    #[inline(always)]
    pub(super) fn listed(&mut self, slot: Slot, field: Field, table: &[u32]) -> B {
        let value = self.coded(slot, field, |value| place_in(table, value), |code| lookup(table, code));
        self.require(slot, !value.is(RESERVED));
        value
    }

    /// Carries one of `numbers`. Its code is its low four bits, which no two of them share.
    #[inline(always)]
    pub(super) fn named(&mut self, slot: Slot, field: Field, numbers: u128) -> B {
        let decode = |code: B| B::select(is_in(code, numbers), code, code | 0x10.into());
        let value = self.coded(slot, field, |value| value.masked(15), decode);
        self.require(slot, is_in(value, numbers));
        value
    }

    /// Carries a number whose sign is the field's highest bit.
    #[inline(always)]
    pub(super) fn signed(&mut self, slot: Slot, field: Field) {
        let sign = B::from(1 << field.value_mask().ilog2());
        self.coded(
            slot,
            field,
            |value| value.masked(u32::MAX >> field.value_mask().leading_zeros()),
            |code| (code ^ sign).wrapping_sub(sign),
        );
    }

    /// A value that has no field, since the format leaves no choice.
    #[inline(always)]
    pub(super) fn implied(&mut self, slot: Slot, value: impl Into<B>) {
        if PACKS {
            let holds = self.take(slot).equals(value.into());
            self.require(slot, holds);
        } else {
            self.give(slot, value.into());
        }
    }

    /// Bits that mean nothing, but that iga64 sets.
    #[inline(always)]
    pub(super) fn filler(&mut self, field: Field, code: impl Into<B>) {
        if PACKS {
            let _ = self.write(field, code.into());
        }
    }

    #[inline(always)]
    pub(super) fn refuse_leftovers(&mut self) {
        let any = self.values.0.iter().fold(B::from(0), |any, &value| any | value);
        if any.known() != Some(0) {
            Slot::all().for_each(|slot| self.observer.require(slot, self.values[slot].is(0)));
        }
    }
}
