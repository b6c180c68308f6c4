//! Instructions with any legal operands and modifiers.

use arbitrary::{Arbitrary, Unstructured};
use wavecheck_amd::isa::{Codec, Inst, MAX_SLOTS, Opcode};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::Dice;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub target: Target,
    pub wave: WaveSize,
    pub inst: Inst,
}

impl<'a> Arbitrary<'a> for Instruction {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Instruction> {
        let mut dice = Dice(bytes);
        let target = dice.pick(&Target::all().collect::<Vec<_>>());
        let wave = dice.pick(target.wave_sizes());
        let opcode = dice.pick(&target.table().rows().filter(|row| row.stands_alone()).collect::<Vec<_>>());
        Ok(Instruction::of_row(bytes, target, wave, opcode))
    }
}

impl Instruction {
    /// Each field is legal by itself. Rules that span several, such as the constant bus, may be broken.
    pub(super) fn of_row(
        bytes: &mut Unstructured,
        target: Target,
        wave: WaveSize,
        opcode: Opcode,
    ) -> Instruction {
        let (mut dice, mut inst) = (Dice(bytes), Inst { opcode, values: [0; MAX_SLOTS], literal: 0 });
        for (at, slot) in opcode.layout.slots.iter().enumerate() {
            let stored = if dice.one_in(2) { dice.bits() as u32 & slot.field.value_mask() } else { 0 };
            let value = match (slot.legal(wave), slot.codec) {
                ([], Codec::Signed(sign)) => (stored ^ sign).wrapping_sub(sign),
                ([], _) => slot.base + stored,
                (legal, _) => {
                    let values = &legal[dice.below(legal.len())];
                    values.range.start
                        + values.step * dice.below(values.range.len().div_ceil(values.step as usize)) as u32
                }
            };
            inst.values[at] =
                if let Codec::OppositeOf(_) = slot.codec { value & !1 | !inst.values[0] & 1 } else { value };
        }
        inst.literal = if inst.has_literal() { dice.bits() as u32 } else { 0 };
        Instruction { target, wave, inst }
    }
}
