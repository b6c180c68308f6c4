//! From words to instructions.

use wavecheck_core::bits::BitVec;
use wavecheck_core::lanes::WaveSize;

use super::{Codec, Inst, MAX_SLOTS, MAX_WORDS, Opcode, Slot, code};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0:#010x} starts no instruction")]
    Unknown(u32),
    #[error("the code ends in the middle of an instruction")]
    CutShort,
}

/// The instruction that `bytes` start with.
pub fn decode(target: Target, wave: WaveSize, bytes: &[u8]) -> Result<Inst, DecodeError> {
    let (whole, _) = bytes.as_chunks::<4>();
    let words: [u32; MAX_WORDS] =
        std::array::from_fn(|at| whole.get(at).copied().map_or(0, u32::from_le_bytes));
    let mut rows = target.table().candidates(&words).filter(|&opcode| has_pattern(opcode, &words));
    match rows.find_map(|opcode| {
        Some(unpack(opcode, wave, &words)).filter(|(inst, is_legal)| *is_legal && inst.check_image().is_ok())
    }) {
        Some((inst, _)) if inst.size() <= bytes.len() => Ok(inst),
        None if whole.len() >= 3
            || !whole.is_empty() && target.table().candidates(&words).next().is_none() =>
        {
            Err(DecodeError::Unknown(words[0]))
        }
        _ => Err(DecodeError::CutShort),
    }
}

/// Where a branch that ends at `next` goes. Its offset is extended by the sign.
pub fn branch_target<B: BitVec>(next: B, offset: B) -> B {
    next.wrapping_add(offset << 2)
}

/// Reads `words` as an instruction of this row, and says whether they are one.
#[inline]
pub fn unpack<B: BitVec>(opcode: Opcode, wave: WaveSize, words: &[B; MAX_WORDS]) -> (Inst<B>, B::Truth) {
    let layout = opcode.layout;
    let mut inst = Inst { opcode, values: [B::from(0); MAX_SLOTS], literal: B::from(0) };
    let mut is_legal = has_pattern(opcode, words);
    for (value, slot) in inst.values.iter_mut().zip(&layout.slots) {
        *value = value_in(slot, words);
        is_legal = is_legal & slot.allows(*value, wave);
    }
    if let Some(&literal) = words.get(layout.words) {
        inst.literal = B::select(inst.has_literal(), literal, B::from(0));
    }
    (inst, is_legal)
}

#[inline]
fn has_pattern<B: BitVec>(opcode: Opcode, words: &[B; MAX_WORDS]) -> B::Truth {
    (0..MAX_WORDS).fold(true.into(), |all, at| {
        all & (words[at] ^ opcode.pattern[at].into()).masked(opcode.layout.fixed[at]).is(0)
    })
}

#[inline]
fn value_in<B: BitVec>(slot: &Slot, words: &[B; MAX_WORDS]) -> B {
    let stored = slot.field.get(words);
    let value = stored.wrapping_add(slot.base.into());
    slot.renumbered(match slot.codec {
        Codec::Plain => value,
        Codec::Signed(sign) => (stored ^ sign.into()).wrapping_sub(sign.into()),
        Codec::Half => {
            let is_high = value.within(code::VGPRS.start + code::HIGH_IN_NUMBER..code::VGPRS.end);
            B::select(is_high, value.wrapping_add((code::HIGH - code::HIGH_IN_NUMBER).into()), value)
        }
        Codec::OppositeOf(bit) => value | (!words[usize::from(bit / 32)] >> u32::from(bit % 32)).masked(1),
        Codec::Accumulator => value | value.masked(code::VGPRS.start) << 1,
        Codec::Flipped => value ^ code::VGPRS.start.into(),
    })
}
