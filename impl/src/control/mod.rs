//! Lowers a program's control flow to masks and jumps, for any vendor.
//!
//! [`lower`] walks the program's tree. A back end supplies the instructions through [`Select`]: those
//! on masks, the branches, and the program's own operations.

mod blocks;
mod flow;
mod helpers;

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::problem::{MaskEffect, MaskRef};
use wavecheck_core::program::{Address, Binary, Op, Program, ValueId};
use wavecheck_core::source::Span;

pub(crate) use blocks::{Blocks, Branch, Label};

/// An operation on whole masks, by its truth table: bit `a + 2b` is the result for `a` and `b`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logic {
    Move = 0b1010,
    Not = 0b0101,
    And = 0b1000,
    Or = 0b1110,
    AndNot = 0b0010,
    Xor = 0b0110,
}

impl Logic {
    pub(crate) fn of(op: Binary) -> Logic {
        match op {
            Binary::And => Logic::And,
            Binary::Or => Logic::Or,
            _ => Logic::Xor,
        }
    }
}

/// The effect of a truth table such as [`Logic`]'s. `masks` has the result first. An input that
/// `constant` knows to have no lane or all is folded into the table.
pub(crate) fn mask_effect(
    table: u8,
    masks: &[MaskRef],
    constant: impl Fn(usize) -> Option<u64>,
    wave: WaveSize,
) -> MaskEffect {
    let input = |n: usize| masks.get(n).copied().unwrap_or(MaskRef::Unknown);
    let column = |n: usize, own: u8| match constant(n) {
        Some(0) => 0,
        Some(bits) if bits == wave.all().0 => u8::MAX,
        _ => own,
    };
    MaskEffect::new(masks[0], [input(1), input(2)], |[a, b]| {
        let (a, b) = (column(1, a), column(2, b));
        (0..8).fold(0, |result, row| result | (table >> ((a >> row & 1) + 2 * (b >> row & 1)) & 1) << row)
    })
}

/// What a back end does for the lowering.
pub(crate) trait Select {
    /// A bit for each lane. An `i1` is one, and means something only in the active lanes.
    type Mask: Copy;
    const EXEC: Self::Mask;

    fn constant(lanes: LaneMask) -> Self::Mask;
    fn mask_of(&self, id: ValueId) -> Self::Mask;
    fn new_mask(&mut self) -> Self::Mask;
    fn logic_into(&mut self, result: Self::Mask, logic: Logic, sources: &[Self::Mask]);
    /// As [`LaneMask::whole_quads`].
    fn whole_quads(&mut self, mask: Self::Mask) -> Self::Mask;
    /// Sets the flag of [`Branch::OnFlag`] if `mask` has a active lane.
    fn test(&mut self, mask: Self::Mask);

    fn label(&mut self) -> Label;
    /// Ends the open block, and opens the one that `next` names. Active lanes go on at `lanes`.
    fn end_block(&mut self, branch: Branch, lanes: &[Label], next: Label);
    /// The statement that the next instructions come from.
    fn span(&mut self) -> &mut Option<Span>;

    /// Never gets [`Op::IsHelper`].
    fn define(&mut self, result: ValueId, op: &Op);
    fn define_mask(&mut self, result: ValueId, mask: Self::Mask);
    fn store(&mut self, to: Address, value: ValueId);
    /// Makes a variable that exits assign.
    fn declare(&mut self, id: ValueId);
    /// Gives the variables their values, all at once.
    fn assign(&mut self, pairs: &[(ValueId, Assigned<Self::Mask>)]);

    fn logic(&mut self, logic: Logic, sources: &[Self::Mask]) -> Self::Mask {
        let result = self.new_mask();
        self.logic_into(result, logic, sources);
        result
    }

    /// `if_set` in the lanes of `mask`, and `if_clear` in the others.
    fn blend(&mut self, mask: Self::Mask, if_set: Self::Mask, if_clear: Self::Mask) -> Self::Mask {
        let sides = [self.logic(Logic::And, &[if_set, mask]), self.logic(Logic::AndNot, &[if_clear, mask])];
        self.logic(Logic::Or, &sides)
    }
}

/// What a variable gets.
#[derive(Clone, Copy)]
pub(crate) enum Assigned<Mask> {
    /// In the active lanes, or in all if the variable is uniform.
    Value(ValueId),
    /// All its bits.
    Mask(Mask),
}

/// Adds all of a valid program to `code`, in which every lane is active.
pub(crate) fn lower<S: Select>(program: &Program, wave: WaveSize, code: &mut S) {
    Lowering { program, wave, code, real: None, alive: None }.body();
}

struct Lowering<'a, S: Select> {
    program: &'a Program,
    wave: WaveSize,
    code: &'a mut S,
    /// In whole-quad mode, the lanes that are not helpers.
    real: Option<S::Mask>,
    /// The lanes that have not stopped for good, if any can.
    alive: Option<S::Mask>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An effect that switched every lane off would let any allocation pass, so no run would notice.
    #[test]
    fn an_effect_computes_its_logic_and_folds_whole_constants() {
        let (masks, [a, b, _]) = ([MaskRef::Exec, MaskRef::Exec, MaskRef::Operand(0)], MaskEffect::COLUMNS);
        let table = |logic: Logic, second| {
            mask_effect(logic as u8, &masks, |n| Option::filter(second, |_| n == 2), WaveSize::W32).table
        };
        let all = [Logic::Move, Logic::Not, Logic::And, Logic::Or, Logic::AndNot, Logic::Xor];
        assert_eq!(all.map(|logic| table(logic, None)), [a, !a, a & b, a | b, a & !b, a ^ b]);
        assert_eq!([0, 0xffff_ffff, 0xffff].map(|bits| table(Logic::And, Some(bits))), [0, a, a & b]);
    }
}
