//! What a function says is undefined: by the flags of its operands, and by its live-in lists.

use smallvec::SmallVec;
use wavecheck_amd::banks::{File, VCC};
use wavecheck_amd::machine::{Block, Flags, Inst, Operand, Tuple};

use super::{Decoder, Liveness};
use crate::motion::code::Action;
use crate::motion::units::Span;
use crate::refusal::Refusal;

/// The general registers in its live-in list, one by one.
pub(in crate::motion) fn declared_live(block: &Block) -> impl Iterator<Item = Tuple> {
    let listed =
        block.live_ins.iter().filter_map(|it| Some((it.register.tuple()?, it.halves.unwrap_or(u64::MAX))));
    let live = listed.flat_map(|(tuple, halves)| {
        (0..).zip(tuple.registers()).filter(move |(at, _)| halves.unbounded_shr(2 * at) & 3 != 0)
    });
    live.map(|it| it.1)
}

impl Decoder<'_, '_> {
    /// Undefines each unit of `wholes` that is in none of `kept`.
    fn undefine(&mut self, wholes: &[Span], kept: &[Span]) {
        let units = wholes.iter().flat_map(|whole| (0..whole.len).map(|at| whole.part(at, 1)));
        let lost = Vec::from_iter(units.filter(|&unit| !kept.iter().any(|it| it.overlaps(unit))));
        if !lost.is_empty() {
            self.push(Action::Undefine, &lost, &[]);
        }
    }

    /// Follows the steps of `inst`. A result that is marked `undef` leaves the rest of its virtual register undefined.
    pub(super) fn undefine_after(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let (operands, is_believed) =
            (self.function.body.operands(inst), self.liveness == Liveness::Believed);
        let is_doubted = self.liveness == Liveness::Doubted;
        let ends_life = |it: &&Operand| match it.virtual_number() {
            Some(_) => it.has(Flags::DEF | Flags::UNDEF) && !is_doubted,
            None => is_believed && it.has(Flags::KILLED) && !inst.is_bundled,
        };
        let (mut wholes, mut results) = (SmallVec::<[Span; 2]>::new(), SmallVec::<[Span; 2]>::new());
        for operand in operands.iter().filter(ends_life) {
            wholes.extend(self.span(&operand.without_subregister().unwrap_or(*operand))?);
        }
        for operand in operands.iter().filter(|it| !wholes.is_empty() && it.has(Flags::DEF)) {
            results.extend(
                self.span(operand)?.filter(|_| operand.is_explicit() || operand.virtual_number().is_none()),
            );
        }
        self.undefine(&wholes, &results);
        for operand in operands
            .iter()
            .filter(|it| is_believed && it.has(Flags::DEF | Flags::DEAD) && it.tuple().is_some())
        {
            let dead = self.span(operand)?;
            self.undefine(dead.as_slice(), &[]);
        }
        Ok(())
    }

    pub(super) fn undefine_on_entry(&mut self, block: &Block) {
        if self.liveness != Liveness::Believed
            || self.function.body.blocks.iter().all(|it| it.live_ins.is_empty())
        {
            return;
        }
        let units = &self.shared.units;
        let mut named = Vec::from_iter(
            self.function.body.operands.iter().filter_map(Operand::tuple).map(|it| units.of_tuple(it)),
        );
        named.sort_by_key(|it| (it.first, it.len));
        named.dedup();
        // What the caller is owed is live everywhere, and in no list.
        let owed =
            (0..VCC).filter(|&it| self.function.abi.owes.is_some_and(|owes| owes.contains(File::Scalar, it)));
        let live =
            Vec::from_iter(declared_live(block).chain(owed.map(Tuple::sgpr)).map(|it| units.of_tuple(it)));
        self.undefine(&named, &live);
    }
}
