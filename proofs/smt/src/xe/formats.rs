//! Packing and unpacking undo each other, for every opcode and every choice of format.
//!
//! The scoreboard's field is part of each format, and the descriptors are part of those of `send`.

use std::collections::HashSet;

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_xe::isa::format::{self, COMPACTED, OPCODE, Observer, Slot, Values, Words};
use wavecheck_xe::isa::{Named, Op};
use wavecheck_xe::target::Target;

use super::digest::Digest;
use crate::property::{Claim, Proof, Property, all};

/// One proof stands for all opcodes and targets whose claims are the same term. It is named by the first.
pub(super) fn proofs() -> Vec<Proof> {
    let (mut proofs, mut seen) = (Vec::new(), HashSet::new());
    for (target, &op) in Target::ALL.into_iter().flat_map(|target| Op::ALL.iter().map(move |op| (target, op)))
    {
        let mut choices = op.is_on(target).then(Vec::new);
        while let Some(path) = choices.map(|choices| Format { target, op, choices }.completed()) {
            choices = path.next_choices();
            if seen.insert(path.digest()) {
                let name: String =
                    path.choices.iter().map(|&choice| if choice { '1' } else { '0' }).collect();
                proofs.push(Proof::new(format!("encoding/{target}/{op}/format{name}"), path));
            }
        }
    }
    proofs
}

/// One path through the walk of an opcode.
struct Format {
    target: Target,
    op: Op,
    choices: Vec<bool>,
}

/// Takes given choices, and then `false`. Gathers whether the data would too, and is legal.
struct Guide<'a, T> {
    choices: &'a [bool],
    made: usize,
    holds: T,
}

impl<B: BitVec> Observer<B> for Guide<'_, B::Truth> {
    fn branch(&mut self, condition: B::Truth) -> bool {
        let choice = self.choices.get(self.made).is_some_and(|&choice| choice);
        (self.made, self.holds) = (self.made + 1, self.holds & if choice { condition } else { !condition });
        choice
    }

    fn require(&mut self, _: Slot, holds: B::Truth) {
        self.holds = self.holds & holds;
    }
}

impl Format {
    fn guide<T: Truth>(&self) -> Guide<'_, T> {
        Guide { choices: &self.choices, made: 0, holds: true.into() }
    }

    fn completed(mut self) -> Format {
        let mut guide = self.guide();
        format::unpack(self.target, self.op, [0_u32; 4], &mut Values::default(), &mut guide);
        self.choices.resize(guide.made, false);
        self
    }

    /// The start of the next path, depth first.
    fn next_choices(&self) -> Option<Vec<bool>> {
        let last = self.choices.iter().rposition(|&choice| !choice)?;
        Some([&self.choices[..last], &[true]].concat())
    }

    fn digest(&self) -> Digest {
        let claim = self.round_trips(&mut |name| Digest::of(name));
        Digest::of(
            claim.map(|it| (it.assumed, it.conclusions.into_iter().map(|it| it.1).collect::<Vec<_>>())),
        )
    }

    fn pack<B: BitVec>(&self, mut values: Values<B>) -> (Words<B>, B::Truth) {
        let mut guide = self.guide();
        (format::pack(self.target, self.op, &mut values, &mut guide), guide.holds)
    }

    fn unpack<B: BitVec>(&self, words: Words<B>) -> (Values<B>, Words, B::Truth) {
        let (mut values, mut guide) = (Values::default(), self.guide());
        let read = format::unpack(self.target, self.op, words, &mut values, &mut guide);
        (values, read, guide.holds)
    }

    fn round_trips<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let mut conclusions = Vec::new();
        let mut conclude = |what: &str, holds| conclusions.push((format!("in `{}` {what}", self.op), holds));

        let mut values = Values::default();
        Slot::all().for_each(|slot| values[slot] = input(&slot.to_string()));
        let (words, fits) = self.pack(values);
        let (again, _, is_legal) = self.unpack(words);
        conclude("what is encoded decodes, in the same format", fits.implies(is_legal));
        let same = all(Slot::all().map(|slot| again[slot].equals(values[slot])));
        conclude("what is encoded reads back, with nothing cut off or dropped", fits.implies(same));
        let is_clear = OPCODE.get(&words).is(0) & COMPACTED.get(&words).is(0);
        conclude("no field lies over the opcode or the length", fits.implies(is_clear));

        let words: Words<B> = std::array::from_fn(|at| input(&format!("word{at}")));
        let (values, read, is_legal) = self.unpack(words);
        let (again, fits) = self.pack(values);
        conclude("what is decoded can be encoded", is_legal.implies(fits));
        let same = all((0..4).map(|at| (again[at] ^ words[at]).masked(read[at]).is(0)));
        conclude("every bit that is read is encoded as it was", is_legal.implies(same));

        // The claim would be empty if nothing had this format.
        let (.., assumed) = self.unpack(std::array::from_fn(|at| input(&format!("witness{at}"))));
        Ok(Claim { assumed, conclusions })
    }
}

impl Property for Format {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        self.round_trips(input)
    }
}
