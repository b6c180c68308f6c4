//! Holds what the second function has against what it should have, and says what differs.

use wavecheck_amd::banks::DWORD;

use super::code::{Caller, Effect, Inst, Registers, Source};
use super::evaluate::Machine;
use super::term::{Node, Term};
use super::value::{Cell, Lanes, Value};
use super::verdict::{Fault, Held, Mismatch};
use crate::LostLanes;
use crate::refusal::Side;

impl<'a> Machine<'a, '_> {
    /// Whether the operand `theirs` of the second function's instruction `inst` is what `ours` is in the first.
    pub(super) fn compare_source(
        &mut self,
        ours: Source<'a>,
        theirs: Source<'a>,
        inst: usize,
    ) -> Result<(), Fault> {
        match (ours, theirs.named_registers()) {
            (Source::Undefined(_), _) => Ok(()),
            (Source::Constant(_) | Source::Named(_), None) if ours == theirs => Ok(()),
            (Source::Registers(ours), Some(theirs))
                if (ours.file, ours.bytes) == (theirs.file, theirs.bytes) =>
            {
                for (ours, theirs) in self.storage.units.pieces(ours).zip(self.storage.units.pieces(theirs)) {
                    let mut expected = self.storage.read_unit(Side::Before, ours.into());
                    let found = self.storage.read_unit(Side::After, theirs.into());
                    // The epilogue has given the inactive lanes back to the caller.
                    if matches!(self.inst(Side::After, inst).effect, Effect::Return | Effect::TailCall) {
                        expected = self.storage.values.merge(expected, Value::UNDEFINED, Lanes::Inactive);
                    }
                    self.compare([expected, found], Some(theirs), inst).map_err(Fault::WrongInput)?;
                }
                Ok(())
            }
            (_, register) => {
                let is_dword = [ours.registers(), register].iter().flatten().all(|it| it.bytes == DWORD);
                let (expected, found) = (self.read(Side::Before, ours, 0), self.read(Side::After, theirs, 0));
                let found = if is_dword { self.running(Side::After, found) } else { Term::UNKNOWN };
                let expected = self.running(Side::Before, expected);
                self.compare([expected, found].map(Value::all), register, inst).map_err(Fault::WrongInput)
            }
        }
    }

    /// Whether the second function has what it owes its caller, at its instruction `inst`, which was `exit`.
    pub(super) fn check_contract(&mut self, exit: &Inst, inst: usize) -> Result<(), Fault> {
        let (preserved, preserved_inactive) = match &self.lowering.abi.caller {
            Caller::Hardware(_) => return Ok(()),
            Caller::Function { preserved } => (preserved, None),
            Caller::Chain { preserved, preserved_inactive } => (preserved, Some(preserved_inactive)),
        };
        for unit in 0..self.storage.units.registers.len() {
            let piece = self.storage.units.registers[unit];
            let is_result = (exit.effect == Effect::Return || preserved_inactive.is_some())
                && exit.reads(piece)
                && !self.lowering.renamable.contains(piece)
                && piece.file.is_vector();
            let entry = self.entry_value(piece);
            let active = if preserved.contains(piece) && !is_result { entry } else { Term::UNDEFINED };
            let keeps_inactive =
                piece.file.is_vector() && preserved_inactive.is_none_or(|it| it.contains(piece));
            let owed = Value::of(Cell { active, inactive: if keeps_inactive { entry } else { active } });
            let [before, after] = Side::BOTH.map(|side| self.storage.state.get(side, unit));
            self.compare([owed, after], Some(piece), inst).map_err(|mismatch| {
                // Scalar registers are saved by an earlier pass, all but those that frame lowering itself takes.
                let is_inherited = !piece.file.is_vector()
                    && before.scalar() != entry
                    && piece != self.lowering.abi.stack_pointer
                    && self.lowering.before.insts.iter().any(|inst| inst.writes(piece));
                Fault::NotRestored { mismatch, is_inherited }
            })?;
        }
        Ok(())
    }

    fn compare(
        &mut self,
        values: [Value; 2],
        register: Option<Registers>,
        inst: usize,
    ) -> Result<(), Mismatch> {
        let Some((lanes, [expected, found])) = self.storage.values.disagreement(values) else {
            return Ok(());
        };
        let lanes = if register.is_some_and(|it| it.file.is_vector()) { lanes } else { LostLanes::All };
        let terms = &self.storage.values.terms;
        let is_stale = terms.agree(terms.unmasked(expected), terms.unmasked(found)) && found != Term::UNKNOWN;
        let found = if is_stale { Held::Stale } else { self.held(found) };
        Err(Mismatch { inst, register, lanes, expected: self.held(expected), found })
    }

    pub(super) fn held(&mut self, term: Term) -> Held {
        let terms = &mut self.storage.values.terms;
        let term = terms.unmasked(terms.choices(term)[0]);
        let from_stack = terms.minus(term, self.layout.pointers.incoming);
        match *terms.node(term) {
            Node::Entry(register) => Held::Entry(register),
            Node::Result { inst, .. } => Held::Result(inst as usize),
            _ if let Some(constant) = terms.as_constant(term) => Held::Constant(constant),
            _ if let Some(offset) = terms.as_constant(from_stack) => Held::StackPointer(offset.cast_signed()),
            _ => self.frame_address(term).unwrap_or(Held::Other),
        }
    }

    /// The same, for a term that is used as an address.
    pub(super) fn held_address(&mut self, term: Term) -> Held {
        self.frame_address(term).unwrap_or_else(|| self.held(term))
    }

    fn frame_address(&mut self, term: Term) -> Option<Held> {
        let terms = &mut self.storage.values.terms;
        let offset = terms.minus(term, self.layout.lane_base);
        terms.as_constant(offset).map(|offset| Held::FrameAddress(offset.cast_signed()))
    }
}
