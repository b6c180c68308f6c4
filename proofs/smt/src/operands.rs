//! Branch offsets and constants mean what they are meant to, or are refused.

use wavecheck_amd::isa::{Type, branch_target, code, constant};
use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::low_bits;
use wavecheck_impl::encode::branch_offset;

use crate::property::{Claim, Proof, Property, all, same};

pub(crate) fn proofs() -> Vec<Proof> {
    use Type::*;
    let types = [B16, F16, Bf16, B32, PackedB16, PackedF16, PackedBf16, B64, I64, F64];
    let constants = types.map(|ty| Proof::new(format!("encoding/constants/{ty:?}"), Constants(ty)));
    constants.into_iter().chain([Proof::new("encoding/branch-offsets".to_owned(), Branches)]).collect()
}

struct Branches;

impl Property for Branches {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let (next, to, other) = (input("next"), input("target"), input("other_offset"));
        let (offset, fits) = branch_offset(next, to);
        let is_16_bits = |offset: B| offset.below(0x8000.into()) | (!offset).below(0x8000.into());
        let conclusions = [
            (
                "a branch that is taken lands on its target",
                fits.implies(is_16_bits(offset) & branch_target(next, offset).equals(to)),
            ),
            (
                "no branch within reach is refused",
                (is_16_bits(other) & branch_target(next, other).equals(to)).implies(fits),
            ),
        ];
        Ok(Claim::new(true.into(), conclusions))
    }
}

struct Constants(Type);

impl Property for Constants {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let (ty, wave) = (self.0, WaveSize::W64);
        let bits = input("bits") & B::wide(low_bits(ty.bits(wave)));
        let (chosen, literal, fits) = constant::choose(bits, ty, wave);
        let reads = |code: B, literal: B| constant::read(code, literal, ty, wave).equals(bits);
        let is_inline = |code: B| code.within(code::INTS) | code.within(code::FLOATS);
        let none_is_inline = all(code::INTS.chain(code::FLOATS).map(|code| !reads(code.into(), 0.into())));
        let is_whole = (is_inline(chosen) | chosen.is(code::LITERAL)) & (literal >> 32).is(0);
        let conclusions = [
            ("a constant that is taken reads back whole", fits.implies(is_whole & reads(chosen, literal))),
            ("a constant is inline exactly if it can be", same(fits & is_inline(chosen), !none_is_inline)),
            ("no constant of 32 bits is refused", fits | (ty.bits(wave) > 32).into()),
        ];
        Ok(Claim::new(true.into(), conclusions))
    }
}
