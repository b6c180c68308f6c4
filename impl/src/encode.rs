//! From instructions to words.
//!
//! [`pack`] is generic over its bit vectors, so the proofs run the very code that the product does.

use wavecheck_amd::isa::{Codec, Inst, MAX_WORDS, Slot, code};
use wavecheck_core::bits::BitVec;
use wavecheck_core::lanes::WaveSize;

/// An operand or a modifier that its field cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what} of `{mnemonic}` cannot be encoded")]
pub struct EncodeError {
    pub mnemonic: String,
    pub what: String,
}

/// Appends the bytes of `inst` to `code`. What does not fit is refused, never cut short.
pub fn encode(inst: &Inst, wave: WaveSize, code: &mut Vec<u8>) -> Result<(), EncodeError> {
    let (words, fits) = pack(inst, wave);
    if !fits {
        return Err(misfit(inst, wave));
    }
    code.extend_from_slice(&words.map(u32::to_le_bytes).as_flattened()[..inst.size()]);
    Ok(())
}

/// The offset of a branch that ends at `next`, and whether it reaches. `B` must have 64 bits.
pub fn branch_offset<B: BitVec>(next: B, to: B) -> (B, B::Truth) {
    let biased = to.wrapping_sub(next).wrapping_add((1 << 17).into());
    ((biased >> 2).wrapping_sub((1 << 15).into()), biased.below((1 << 18).into()) & biased.masked(3).is(0))
}

/// The words of `inst`, with zeros past its end, and whether all of it fits them.
#[inline]
pub fn pack<B: BitVec>(inst: &Inst<B>, wave: WaveSize) -> ([B; MAX_WORDS], B::Truth) {
    let layout = inst.opcode.layout;
    let mut words = inst.opcode.pattern.map(B::from);
    let slots = layout.slots.iter().zip(inst.values);
    let fits =
        slots.fold(B::Truth::from(true), |all, (slot, value)| all & put(slot, value, wave, &mut words));
    if let Some(literal) = words.get_mut(layout.words) {
        *literal = inst.literal;
    }
    (words, fits & (inst.has_literal() | inst.literal.is(0)))
}

#[inline(always)]
fn put<B: BitVec>(slot: &Slot, value: B, wave: WaveSize, words: &mut [B; MAX_WORDS]) -> B::Truth {
    let plain = slot.renumbered(value).wrapping_sub(slot.base.into());
    let (stored, fits) = match slot.codec {
        Codec::Plain => (plain, true.into()),
        Codec::Signed(sign) => (value.wrapping_add(sign.into()) ^ sign.into(), true.into()),
        Codec::Half => {
            let high = plain.wrapping_sub((code::HIGH - code::HIGH_IN_NUMBER).into());
            (B::select(value.masked(code::HIGH).is(0), plain, high), true.into())
        }
        Codec::Accumulator => (plain.masked(!(code::AGPRS.start - code::VGPRS.start)), true.into()),
        Codec::Flipped => (plain ^ code::VGPRS.start.into(), true.into()),
        // The operand that holds that bit comes earlier, so it is in the words by now.
        Codec::OppositeOf(bit) => {
            (plain.masked(!1), (plain ^ words[usize::from(bit / 32)] >> u32::from(bit % 32)).masked(1).is(1))
        }
    };
    slot.field.put(words, stored) & fits & slot.allows(value, wave)
}

#[cold]
fn misfit(inst: &Inst, wave: WaveSize) -> EncodeError {
    let (layout, mut words) = (inst.opcode.layout, inst.opcode.pattern);
    let at =
        layout.slots.iter().zip(inst.values).position(|(slot, value)| !put(slot, value, wave, &mut words));
    let what = match at.map(|at| (at, at.checked_sub(layout.operands.len()))) {
        Some((at, None)) => format!("{:?} as `{}`", inst.operand(at), layout.operands[at].name),
        Some((at, Some(modifier))) => {
            format!("{} as `{}`", inst.values[at] as i32, layout.modifiers[modifier].name())
        }
        None => "the literal".to_owned(),
    };
    EncodeError { mnemonic: inst.opcode.to_string(), what }
}
