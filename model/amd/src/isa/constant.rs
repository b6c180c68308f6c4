//! What constant operands read as, and which is the cheapest for some bits. `B` must have 64 bits.

use wavecheck_core::bits::BitVec;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::low_bits;

use super::{InlineFloat, Type, code};

/// The code of the inline constant 64. Those after it count down from -1.
const LAST_POSITIVE: u32 = code::INTS.start + 64;

/// What a source of type `ty` reads, given the code of an inline constant or of the literal.
#[inline]
pub fn read<B: BitVec>(code: B, literal: B, ty: Type, wave: WaveSize) -> B {
    let (ty, sign) = (ty.of_constants(wave), B::from(1 << 31));
    let literal = match ty {
        Type::F64 => literal << 32,
        Type::I64 => (literal ^ sign).wrapping_sub(sign),
        _ => literal,
    };
    let int = B::select(
        B::from(LAST_POSITIVE).below(code),
        B::from(LAST_POSITIVE).wrapping_sub(code),
        code.wrapping_sub(code::INTS.start.into()),
    );
    let floats = code::FLOATS.zip(InlineFloat::all_bits(ty));
    let bits = floats.fold(B::select(code.is(code::LITERAL), literal, int), |other, (own, bits)| {
        B::select(code.is(own), B::wide(bits), other)
    });
    bits & B::wide(low_bits(ty.bits(wave)))
}

/// The code and the literal that a source of type `ty` reads as `bits`, and whether there are any.
#[inline]
pub fn choose<B: BitVec>(bits: B, ty: Type, wave: WaveSize) -> (B, B, B::Truth) {
    let ty = ty.of_constants(wave);
    let literal = match ty {
        Type::F64 => bits >> 32,
        // Signed and unsigned operations extend such a literal alike.
        Type::B64 => bits.masked(0x7fff_ffff),
        _ => bits.masked(u32::MAX),
    };
    let floats = code::FLOATS.zip(InlineFloat::all_bits(ty));
    let code = floats.rev().fold(code::LITERAL.into(), |other, (own, float)| {
        B::select(bits.equals(B::wide(float)), own.into(), other)
    });
    let negated = B::from(0).wrapping_sub(bits) & B::wide(low_bits(ty.bits(wave)));
    let code = B::select(negated.within(1..17), negated.wrapping_add(LAST_POSITIVE.into()), code);
    let code = B::select(bits.below(65.into()), bits.wrapping_add(code::INTS.start.into()), code);
    (code, literal, read(code, literal, ty, wave).equals(bits))
}
