//! The encoder and the decoder undo each other, for every row of a table.

use wavecheck_amd::isa::{Codec, Inst, MAX_SLOTS, MAX_WORDS, Opcode, Slot, unpack};
use wavecheck_amd::target::Target;
use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::encode::pack;

use crate::property::{Claim, Proof, Property, all};

pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    let mut families = Vec::<Family>::new();
    for (opcode, &wave) in
        target.table().rows().flat_map(|opcode| target.wave_sizes().iter().map(move |wave| (opcode, wave)))
    {
        match families
            .iter_mut()
            .rev()
            .take_while(|it| it.rows[0].format == opcode.format)
            .find(|it| it.packs_like(opcode, wave))
        {
            Some(family) => family.rows.extend((family.rows.last() != Some(&opcode)).then_some(opcode)),
            None => families.push(Family { rows: vec![opcode], wave }),
        }
    }
    let proof = |(number, family): (usize, Family)| {
        Proof::new(
            format!("encoding/{target}/{}/{number}-{}", family.rows[0].format, family.rows[0].name),
            family,
        )
    };
    families.into_iter().enumerate().map(proof).collect()
}

/// Rows that differ only in their fixed bits, so that one query can take them all.
struct Family {
    rows: Vec<Opcode>,
    wave: WaveSize,
}

fn bits_in_slots(opcode: Opcode) -> [u32; MAX_WORDS] {
    let masks = opcode.layout.slots.iter().map(|slot| slot.field.word_mask::<MAX_WORDS>());
    masks.fold([0; MAX_WORDS], |all, mask| std::array::from_fn(|at| all[at] | mask[at]))
}

fn slot_name(opcode: Opcode, slot: usize) -> String {
    let operands = opcode.operands();
    let name = operands
        .get(slot)
        .map_or_else(|| opcode.layout.modifiers[slot - operands.len()].name(), |it| it.name);
    // The halves of a pair have operands of the same names.
    if opcode.halves.is_some() { format!("{name}.{slot}") } else { name.to_owned() }
}

/// Whether a slot is meant to take `value`, said without the encoder's arithmetic.
fn is_meant<B: BitVec>(slot: &Slot, value: B, wave: WaveSize) -> B::Truth {
    let mask = slot.field.value_mask();
    match slot.codec {
        Codec::Signed(sign) => value.below(sign.into()) | !value.below(sign.wrapping_neg().into()),
        Codec::Plain if slot.legal(wave).is_empty() => (value ^ slot.base.into()).masked(!mask).is(0),
        _ => slot.allows(value, wave),
    }
}

impl Family {
    fn packs_like(&self, opcode: Opcode, wave: WaveSize) -> bool {
        let key = |slot: &Slot, wave| {
            (slot.field, slot.codec, slot.base, slot.has_m0_first, slot.takes_literal, slot.legal(wave))
        };
        let (ours, theirs) = (self.rows[0].layout, opcode.layout);
        ours.fixed == theirs.fixed
            && ours.slots.iter().map(|it| key(it, self.wave)).eq(theirs.slots.iter().map(|it| key(it, wave)))
    }

    fn encoding_then_decoding<B: BitVec>(&self, inst: &Inst<B>, conclude: &mut impl FnMut(&str, B::Truth)) {
        let (opcode, slots) = (inst.opcode, &inst.opcode.layout.slots);
        let (words, fits) = pack(inst, self.wave);
        let (read, is_legal) = unpack(opcode, self.wave, &words);
        conclude("what is encoded decodes", fits.implies(is_legal));
        let same = all(read.values.into_iter().zip(inst.values).map(|(a, b)| a.equals(b)))
            & read.literal.equals(inst.literal);
        conclude("what is encoded reads back, with nothing cut off", fits.implies(same));
        let beyond =
            words.iter().skip(opcode.layout.words + usize::from(slots.iter().any(|slot| slot.takes_literal)));
        conclude("no bit lies past the end", fits.implies(all(beyond.map(|word| word.is(0)))));

        // The second result of a pair must have the other parity than the first.
        let differs = |slot: usize| (inst.values[slot] ^ inst.values[0]).masked(1).is(1);
        let paired = (0..slots.len())
            .filter(|&slot| opcode.halves.is_some() && matches!(slots[slot].codec, Codec::OppositeOf(_)));
        let meant = all(slots.iter().zip(inst.values).map(|(slot, value)| is_meant(slot, value, self.wave)))
            & all(paired.map(differs));
        let is_half =
            opcode.halves.is_none() && slots.iter().any(|slot| matches!(slot.codec, Codec::OppositeOf(_)));
        if !is_half {
            conclude(
                "all legal operands are taken",
                (meant & (inst.has_literal() | inst.literal.is(0))).implies(fits),
            );
        }
    }

    fn decoding_then_encoding<B: BitVec>(
        &self,
        opcode: Opcode,
        words: &[B; MAX_WORDS],
        conclude: &mut impl FnMut(&str, B::Truth),
    ) {
        let layout = opcode.layout;
        let (inst, is_legal) = unpack(opcode, self.wave, words);
        let (again, fits) = pack(&inst, self.wave);
        let in_slots = bits_in_slots(opcode);
        let is_canonical =
            all((0..layout.words).map(|at| words[at].masked(!in_slots[at]).is(opcode.pattern[at])));
        let same = all((0..layout.words).map(|at| again[at].equals(words[at])));
        let same_literal = words
            .get(layout.words)
            .map_or(true.into(), |&literal| inst.has_literal().implies(again[layout.words].equals(literal)));
        conclude("what is decoded can be encoded", is_legal.implies(fits));
        conclude(
            "a canonical word is encoded as it was",
            (is_legal & is_canonical).implies(same & same_literal),
        );
    }
}

impl Property for Family {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let (first, mut conclusions) = (self.rows[0], Vec::new());
        let mut conclude = |what: &str, holds| conclusions.push((format!("in `{first}` {what}"), holds));
        let mut values = [B::from(0); MAX_SLOTS];
        (0..first.layout.slots.len()).for_each(|slot| values[slot] = input(&slot_name(first, slot)));
        self.encoding_then_decoding(
            &Inst { opcode: first, values, literal: input("literal") },
            &mut conclude,
        );
        self.decoding_then_encoding(
            first,
            &std::array::from_fn(|at| input(&format!("word{at}"))),
            &mut conclude,
        );

        // With these two, what holds for the first row holds for the others.
        let masks = first.layout.slots.iter().map(|slot| slot.field.word_mask::<MAX_WORDS>());
        let in_slots = bits_in_slots(first);
        let count = |words: [u32; MAX_WORDS]| words.map(u32::count_ones).into_iter().sum::<u32>();
        conclude("no two fields overlap", (masks.map(count).sum::<u32>() == count(in_slots)).into());
        let is_apart = |row: &Opcode| (0..MAX_WORDS).all(|at| row.pattern[at] & in_slots[at] == 0);
        conclude("and its like no fixed bit lies in a field", self.rows.iter().all(is_apart).into());

        // The claim would be empty if nothing could be encoded or decoded.
        let witness: [B; MAX_WORDS] = std::array::from_fn(|at| input(&format!("witness{at}")));
        Ok(Claim { assumed: unpack(first, self.wave, &witness).1, conclusions })
    }
}
