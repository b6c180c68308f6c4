//! Compacting and expanding undo each other.

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_xe::isa::Op;
use wavecheck_xe::isa::compact::Compaction;
use wavecheck_xe::isa::format::{COMPACTED, OPCODE, Words};
use wavecheck_xe::target::Target;

use crate::property::{Claim, Proof, Property, all};

/// Each of these opcodes stands for all that use its tables.
pub(super) fn proofs() -> Vec<Proof> {
    let forms = Target::ALL.into_iter().flat_map(|target| [(target, Op::Add), (target, Op::Mad)]);
    let proof = |(target, op)| {
        Some(Proof::new(format!("encoding/{target}/{op}/compacted"), RoundTrip(Compaction::of(target, op)?)))
    };
    forms.chain([(Target::XeHpc, Op::Dpas)]).filter_map(proof).collect()
}

struct RoundTrip(&'static Compaction);

impl Property for RoundTrip {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let full: Words<B> = std::array::from_fn(|at| input(&format!("full{at}")));
        let (short, fits) = self.0.compact(full);
        let (again, is_valid) = self.0.expand(short);
        let is_same = is_valid & all((0..4).map(|at| again[at].equals(full[at])));
        let is_marked = COMPACTED.get(&short).is(1) & OPCODE.get(&short).equals(OPCODE.get(&full));

        let (full, is_valid) = self.0.expand(std::array::from_fn(|at| input(&format!("short{at}"))));
        let conclusions = [
            ("what is compacted expands to the same instruction", fits.implies(is_same)),
            ("it shows its opcode and its length", fits.implies(is_marked)),
            (
                "whatever a compacted instruction expands to is compacted",
                is_valid.implies(self.0.compact(full).1),
            ),
        ];
        let assumed = self.0.expand(std::array::from_fn(|at| input(&format!("witness{at}")))).1;
        Ok(Claim::new(assumed, conclusions))
    }
}
