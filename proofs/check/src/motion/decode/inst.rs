//! The instructions whose meaning is followed: moves, spills and operations on lane masks.

use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{
    Behaviour, Bytes, Canonical, Flags, Form, Inst, Operand, OperandKind, Role, SpillTo, Traits,
};

use super::Decoder;
use crate::motion::code::{Action, Phi, Source};
use crate::motion::units::Span;
use crate::refusal::Refusal;

/// The bit of a packed source's modifiers that picks its upper element, and the one that a move ignores.
const OP_SEL: i64 = 1 << 2;
const OP_SEL_HI: i64 = 1 << 3;

pub(super) type Explicit<'f> = SmallVec<[&'f Operand<'f>; 8]>;

impl<'f> Decoder<'f, '_> {
    pub(super) fn explicit(&self, inst: &Inst) -> Explicit<'f> {
        self.function.body.operands(inst).iter().filter(|it| it.is_explicit()).collect()
    }

    pub(super) fn inst(&mut self, inst: &'f Inst<'f>) -> Result<(), Refusal> {
        let (known, operands) = (self.shared.remembered(inst.name), self.explicit(inst));
        match (inst.role(), known.behaviour) {
            _ if inst.is_bundled && self.at < self.decoded_until => Ok(()),
            (Role::Bundle, _) => self.bundle(),
            (Role::Debug | Role::Kill | Role::Marker, _) | (_, Behaviour::Directive) => Ok(()),
            // A pause or a hint, such as the prefetch mode that block placement sets around a loop.
            (_, Behaviour::Event) if self.function.body.registers(inst).next().is_none() => Ok(()),
            (_, Behaviour::Unknown) => Err(self.unsupported(inst.name, "this opcode is not known")),
            (_, Behaviour::Kill) => {
                let (exec, before) = (self.shared.exec, self.temporary(self.shared.exec));
                self.copy(before, Source::Units(exec));
                self.operation(inst, &known)?;
                self.push(Action::Bitwise(Logic::And), &[exec], &[exec, before].map(Source::Units));
                Ok(())
            }
            _ if let Form::Dual(components) = &known.canonical.form => self.dual(inst, components),
            (role, behaviour) => {
                let is_followed =
                    self.moves(inst, behaviour, &operands)? || self.mask_operation(role, &operands)?;
                if is_followed { Ok(()) } else { self.operation(inst, &known) }
            }
        }
    }

    /// Whether `inst` only moves values, which are then its steps.
    fn moves(&mut self, inst: &Inst, behaviour: Behaviour, operands: &[&Operand]) -> Result<bool, Refusal> {
        let is_renaming = self.is_ssa
            && inst.role() == Role::Copy
            && operands.iter().all(|it| it.virtual_number().is_some());
        let in_all_lanes = inst.is(Traits::ALL_LANES) || is_renaming;
        let is_zero = |it: &Operand| it.immediate() == Some(0);
        let (to, from) = match (inst.role(), behaviour, operands) {
            (Role::Undefine, _, [result, ..]) => (self.result(result)?, Source::Undefined(0)),
            (
                Role::Copy
                | Role::WholeWaveCopy
                | Role::VectorMove
                | Role::LeaveWholeWave
                | Role::LeaveWholeQuad,
                _,
                [to, from],
            )
            | (Role::Bitwise { function: Logic::Move, .. }, _, [to, from])
            | (_, Behaviour::Move, [to, from]) => {
                let from = self.source(from)?;
                (self.result(to)?, from)
            }
            (_, Behaviour::Move, [to, modifiers, from, selects])
                if is_zero(modifiers) && is_zero(selects) =>
            {
                let from = self.source(from)?;
                (self.result(to)?, from)
            }
            (_, Behaviour::MoveShort, [to, from]) if let Some(value) = from.immediate() => {
                (self.result(to)?, Source::Constant((value as i16).into()))
            }
            // LLVM 19's form, which turns exec round for its second source.
            (Role::SetInactive, _, [to, active, inactive]) => {
                let (sources, to, exec) =
                    ([self.source(active)?, self.source(inactive)?], self.result(to)?, self.shared.exec);
                for from in sources {
                    self.copy(to, from);
                    self.push(Action::Bitwise(Logic::Not), &[exec, Span::SCC], &[Source::Units(exec)]);
                }
                return Ok(true);
            }
            (Role::Spill(SpillTo::Slot), _, [from, ..]) => {
                let is_vector = self.span(from)?.is_some_and(|it| it.is_vector);
                (self.slot(inst, is_vector)?, self.source(from)?)
            }
            (Role::Reload(SpillTo::Slot), _, [to, ..]) => {
                let to = self.result(to)?;
                (to, Source::Units(self.slot(inst, to.is_vector)?))
            }
            _ => return self.assembles_tuple(behaviour, operands),
        };
        match from {
            Source::Units(Span::SCC) if to != Span::SCC => {
                let sources = [Source::Constant(1), Source::Constant(0), from];
                self.pure(Canonical::FROM_SCC[usize::from(to.len > 1)], to, &sources);
            }
            Source::Units(span) if to == Span::SCC && span != Span::SCC => {
                self.pure(Canonical::TO_SCC[usize::from(span.len > 1)], to, &[from, Source::Constant(0)]);
            }
            Source::Units(span) if span.is_vector && !to.is_vector => return Ok(false),
            _ => self.push(Action::Move { in_all_lanes }, &[to], &[from]),
        }
        Ok(true)
    }

    /// The same for the instructions that fill a register from several.
    fn assembles_tuple(&mut self, behaviour: Behaviour, operands: &[&Operand]) -> Result<bool, Refusal> {
        match (behaviour, operands) {
            (Behaviour::Phi, [result, incoming @ ..]) => {
                let mut sources = SmallVec::new();
                for pair in incoming.chunks(2) {
                    let [value, Operand { kind: OperandKind::Block(position), .. }] = pair else {
                        return Ok(false);
                    };
                    sources.push((*position as usize, self.source(value)?));
                }
                let result = self.result(result)?;
                self.blocks[self.open].phis.push(Phi { result, sources });
            }
            (Behaviour::Sequence, [result, parts @ ..]) => {
                let result = self.result(result)?;
                self.push(Action::Undefine, &[result], &[]);
                for pair in parts.chunks(2) {
                    self.insert(result, pair)?;
                }
            }
            (Behaviour::Insert, [result, whole, part @ ..]) => {
                let whole =
                    if whole.immediate().is_some() { Source::Undefined(0) } else { self.source(whole)? };
                let result = self.result(result)?;
                let temporary = self.temporary(result);
                self.copy(temporary, whole);
                self.insert(temporary, part)?;
                self.copy(result, Source::Units(temporary));
            }
            (Behaviour::PackedMove, [result, low_modifiers, low, high_modifiers, high, rest @ ..]) => {
                let (low, high) = (self.element(low, low_modifiers)?, self.element(high, high_modifiers)?);
                let (Some(low), Some(high), true) =
                    (low, high, rest.iter().all(|it| it.immediate() == Some(0)))
                else {
                    return Ok(false);
                };
                let result = self.result(result)?;
                let halves = [0, 1].map(|it| result.part(it * result.len / 2, result.len / 2));
                self.push(Action::Move { in_all_lanes: false }, &halves, &[low, high]);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `part` is a register and the subregister of `whole` that it goes to.
    fn insert(&mut self, whole: Span, part: &[&Operand]) -> Result<(), Refusal> {
        let size = Bytes { offset: 0, len: self.shared.units.bytes(whole) };
        match part {
            [value, Operand { kind: OperandKind::Subregister(bytes), .. }] if size.contains(*bytes) => {
                let (to, from) = (self.shared.units.within(whole, *bytes), self.source(value)?);
                self.copy(to, from);
                Ok(())
            }
            _ => Err(self.unsupported(
                self.function.body.insts[self.at].text,
                "this names no subregister of its result",
            )),
        }
    }

    /// The dword that a packed move takes from a source, unless its modifiers do more than pick one.
    fn element(&mut self, source: &Operand, modifiers: &Operand) -> Result<Option<Source>, Refusal> {
        let Some(modifiers) = modifiers.immediate().filter(|it| it & !(OP_SEL | OP_SEL_HI) == 0) else {
            return Ok(None);
        };
        let is_upper = modifiers & OP_SEL != 0;
        Ok(match self.source(source)? {
            Source::Units(span) if self.shared.units.bytes(span) == 2 * DWORD => {
                Some(Source::Units(self.shared.units.within(span, Bytes::dwords(is_upper.into(), 1))))
            }
            undefined @ Source::Undefined(_) => Some(undefined),
            constant @ Source::Constant(_) if !is_upper => Some(constant),
            _ => None,
        })
    }

    /// Whether an instruction works on each bit by itself, or on quads of bits. It then has its steps.
    fn mask_operation(&mut self, role: Role, operands: &[&Operand]) -> Result<bool, Refusal> {
        let [result, sources @ ..] = operands else { return Ok(false) };
        let action = match role {
            Role::Bitwise { function: Logic::FirstIfFlag | Logic::SecondIfFlag | Logic::Move, .. } => {
                return Ok(false);
            }
            Role::Bitwise { function, .. } | Role::SaveExec { function, .. } => Action::Bitwise(function),
            Role::EnterWholeWave => Action::Bitwise(Logic::Or),
            Role::WholeQuads | Role::EnterWholeQuad => Action::WholeQuads,
            _ => return Ok(false),
        };
        if !result.has(Flags::DEF) || !(1..=2).contains(&sources.len()) {
            return Ok(false);
        }
        let sources: SmallVec<[Source; 2]> =
            sources.iter().map(|it| self.source(it)).collect::<Result<_, _>>()?;
        let result = self.result(result)?;
        if result.is_vector || result.len > Span::EXEC.len {
            return Ok(false);
        }
        if matches!(role, Role::Bitwise { .. } | Role::WholeQuads) {
            self.push(action, &[result, Span::SCC], &sources);
            return Ok(true);
        }
        let (exec, saved) = (Span::EXEC.part(0, result.len), self.temporary(result));
        let first = if role == Role::EnterWholeQuad { Source::Units(exec) } else { sources[0] };
        self.copy(saved, Source::Units(exec));
        self.push(action, &[exec, Span::SCC], &[first, Source::Units(exec)]);
        self.copy(result, Source::Units(saved));
        Ok(true)
    }
}
