//! The instructions that stay uninterpreted: what they read and write, and how they are ordered.

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::machine::{
    Behaviour, Canonical, Component, Exit, Family, Flags, Form, Inst, MemoryFlags, Operand, OperandKind,
    Physical, Pointer, Role, Semantics, Traits, Tuple,
};

use super::{Decoder, Known};
use crate::motion::code::{Action, Effect, Name, Operation, Source};
use crate::motion::units::Span;
use crate::refusal::Refusal;

type Sources = SmallVec<[Source; 8]>;

/// A literal is this far from the start of its instruction, and ends it.
const LITERAL_OFFSET: i64 = 4;

fn plain(name: Name) -> Operation {
    Operation {
        name,
        effect: Effect::None,
        depends_on_exec: false,
        writes_all_lanes: false,
        gives_lane_mask: false,
        takes_lane_mask: false,
        is_compound: false,
        commutes: false,
        may_fault: false,
        is_reload: false,
    }
}

/// Gives the explicit sources of an operation with several encodings their modifiers, and leaves out the last operands if they are 0.
fn in_long_encoding(form: &Form, sources: &mut Sources) {
    let none = Source::Constant(0);
    let count = match (form, &sources[..]) {
        (Form::MultiplyAdd, &[a, b, c]) => {
            // An immediate is printed with or without a sign, and a move of it gives the former.
            let [a, b, c] = [a, b, c].map(|it| match it {
                Source::Constant(value) if let Ok(bits) = u32::try_from(value) => {
                    Source::Constant(bits.cast_signed().into())
                }
                _ => it,
            });
            return *sources = smallvec![none, a, none, b, none, c];
        }
        (Form::MultiplyAdd, [_, _, _, _, _]) => return sources.insert(4, none),
        (Form::Binary { has_modifiers: true } | Form::Select, &[a, b]) => {
            return *sources = smallvec![none, a, none, b];
        }
        (Form::MultiplyAdd, _) => 6,
        (&Form::Binary { has_modifiers }, _) => 2 << usize::from(has_modifiers),
        _ => return,
    };
    while sources.len() > count && sources.last() == Some(&none) {
        sources.pop();
    }
}

impl<'f> Decoder<'f, '_> {
    pub(super) fn pure(&mut self, name: &str, result: Span, sources: &[Source]) {
        let operation = plain(self.shared.name(name));
        self.push(Action::Operate(operation), &[result], sources);
    }

    pub(super) fn operation(&mut self, inst: &Inst<'f>, known: &Known) -> Result<(), Refusal> {
        let (operands, form) = (self.function.body.operands(inst), &known.canonical.form);
        let (mut results, mut sources) = (SmallVec::<[Span; 4]>::new(), Sources::new());
        // The return address is restored by then, and is compared as a callee-saved register.
        let is_ignored = inst.role() == Role::Return(Exit::ToCaller) && inst.name != known.canonical.name;
        for operand in self.explicit(inst).into_iter().filter(|it| !(is_ignored && it.has(Flags::UNDEF))) {
            match operand.has(Flags::DEF) {
                true => results.push(self.result(operand)?),
                false if *form == Form::RelativeAddress => sources.extend(self.symbol_and_offset(operand, 0)),
                false => sources.push(self.source(operand)?),
            }
        }
        in_long_encoding(form, &mut sources);
        match form {
            Form::SetInactive if sources.len() >= 4 => sources[..4].rotate_left(2),
            Form::CompareToExec => results.push(self.shared.exec),
            _ => {}
        }
        let mut operation = self.classify(inst, known);
        if let Some(mask) = operands
            .iter()
            .find_map(|it| if let OperandKind::CallMask(mask) = it.kind { Some(mask) } else { None })
            && inst.role() == Role::Call
        {
            return self.call(inst, operation, mask as usize, sources);
        }
        for operand in operands.iter().filter(|it| it.has(Flags::IMPLICIT)) {
            if !self.is_meant(inst, form, operand, &results)? {
                continue;
            }
            match operand.has(Flags::DEF) {
                true => results.push(self.result(operand)?),
                false => sources.push(self.source(operand)?),
            }
        }
        operation.commutes &= sources.len() >= 6;
        self.push(Action::Operate(operation), &results, &sources);
        if let (Effect::Load | Effect::Store, Some(form)) = (operation.effect, known.address) {
            let mut explicit = self.explicit(inst);
            explicit.retain(|it| !it.has(Flags::DEF));
            let step = self.blocks[self.open].steps.last_mut().expect("it has just been added");
            step.address = Some(Box::new((form.family, form.extent(&self.function.body, inst, &explicit))));
        }
        Ok(())
    }

    /// Whether an implicit operand is one that the instruction computes with. Others only keep a tuple alive for LLVM.
    fn is_meant(
        &mut self,
        inst: &Inst,
        form: &Form,
        operand: &Operand,
        results: &[Span],
    ) -> Result<bool, Refusal> {
        let Some(span) = self.span(operand)? else { return Ok(false) };
        let has_hidden_operands =
            matches!(inst.role(), Role::Return(_) | Role::InlineAsm) || *form == Form::Indexed;
        Ok(match operand.physical() {
            Some(Physical::Exec(_)) => {
                operand.has(Flags::DEF) && self.function.body.writes_exec(inst) && !results.contains(&span)
            }
            // What it clobbers depends on how it is expanded.
            _ if *form == Form::RelativeAddress || *form == Form::SetInactive => false,
            _ if has_hidden_operands || operand.has(Flags::TIED) => true,
            Some(Physical::Tuple(_)) | None => {
                let is_part_named = || {
                    self.explicit(inst).iter().any(|it| {
                        it.tuple().is_some()
                            && it.has(Flags::DEF)
                            && results.iter().any(|it| it.overlaps(span))
                    })
                };
                span.first == Span::VCC.first
                    && inst.role() == Role::VectorAlu
                    && !(operand.has(Flags::DEF) && is_part_named())
            }
            Some(_) => true,
        })
    }

    fn classify(&self, inst: &Inst, known: &Known) -> Operation {
        let body = &self.function.body;
        let accesses = body.accesses(inst);
        let flags = accesses.iter().fold(MemoryFlags::empty(), |all, it| all | it.flags);
        let is_constant = || {
            !accesses.is_empty() && !self.writes_arguments && accesses.iter().all(|it| it.may_be_constant())
        };
        let effect = match known.behaviour {
            _ if inst.role() == Role::InlineAsm => {
                if body.has_side_effects(inst) || body.touches_memory(inst) {
                    Effect::Barrier
                } else {
                    Effect::None
                }
            }
            Behaviour::Barrier | Behaviour::Kill => Effect::Barrier,
            _ if flags.contains(MemoryFlags::ATOMIC) => Effect::Barrier,
            Behaviour::Event => Effect::Event,
            Behaviour::Store => Effect::Store,
            _ if flags.intersects(MemoryFlags::STORE | MemoryFlags::VOLATILE) => Effect::Store,
            Behaviour::Load { .. } if !body.loads_invariant_memory(inst) && !is_constant() => Effect::Load,
            _ => Effect::None,
        };
        // What has no operand of its own, such as `SI_EARLY_TERMINATE_SCC0`, is for the wave as a whole.
        let has_lanes = body.operands(inst).iter().any(Operand::is_exec)
            && body.operands(inst).iter().any(Operand::is_explicit);
        let is_masked = has_lanes
            || matches!(inst.role(), Role::Call | Role::Return(Exit::ToCaller | Exit::TailCall) | Role::Copy);
        let crosses_lanes =
            matches!(known.behaviour, Behaviour::CrossLane | Behaviour::Load { crosses_lanes: true });
        let is_by_lane = matches!(known.behaviour, Behaviour::WriteLane | Behaviour::ReadLane);
        let is_from_stack = accesses.iter().any(|it| matches!(it.pointer, Pointer::Stack(_)));
        Operation {
            effect,
            depends_on_exec: is_masked
                && (crosses_lanes
                    || inst.role() == Role::Copy
                    || !matches!(effect, Effect::None | Effect::Load)),
            writes_all_lanes: is_by_lane,
            gives_lane_mask: inst.is(Traits::LANE_MASK),
            takes_lane_mask: known.canonical.takes_lane_mask,
            is_compound: known.canonical.form == Form::Compound,
            commutes: known.canonical.form == Form::MultiplyAdd,
            may_fault: matches!(known.behaviour, Behaviour::Load { .. })
                && known.address.is_some_and(|it| matches!(it.family, Family::Flat | Family::Scalar))
                && !flags.contains(MemoryFlags::DEREFERENCEABLE),
            is_reload: known.behaviour == Behaviour::ReadLane || effect == Effect::Load && is_from_stack,
            ..plain(known.name)
        }
    }

    /// A call reads its arguments, clobbers registers and then gives its results.
    fn call(
        &mut self,
        inst: &Inst<'f>,
        operation: Operation,
        mask: usize,
        mut sources: Sources,
    ) -> Result<(), Refusal> {
        let (mut results, mut kept) = (SmallVec::<[Span; 4]>::new(), None);
        for operand in self.function.body.operands(inst).iter().filter(|it| !it.is_exec()) {
            match self.span(operand)? {
                Some(span) if operand.has(Flags::DEF) => results.push(span),
                Some(span) if !operand.is_explicit() => {
                    sources.push(self.source(operand)?);
                    // A callee that is given the scratch descriptor gives it back.
                    kept = kept.or(Some(span).filter(|it| (it.first, it.len) == (0, 4)));
                }
                _ => {}
            }
        }
        sources.push(Source::Units(self.shared.units.of_tuple(Tuple::sgpr(super::STACK_POINTERS[0]))));
        self.push(Action::Operate(operation), &results, &sources);
        results.extend(kept);
        self.push(
            Action::Clobber(mask),
            &[],
            &SmallVec::<[Source; 4]>::from_iter(results.into_iter().map(Source::Units)),
        );
        Ok(())
    }

    /// A symbol's text and its offset, less `bias`.
    fn symbol_and_offset(&mut self, operand: &Operand, bias: i64) -> [Source; 2] {
        if let Some(value) = operand.immediate() {
            return [Source::Constant(value), Source::Constant(0)];
        }
        let split = |sign: &str| {
            operand.text.rsplit_once(sign).and_then(|(symbol, it)| Some((symbol, it.parse::<i64>().ok()?)))
        };
        let (symbol, offset) = split(" + ")
            .or(split(" - ").map(|(it, offset)| (it, offset.wrapping_neg())))
            .unwrap_or((operand.text, 0));
        [Source::Symbol(self.shared.name(symbol)), Source::Constant(offset.wrapping_sub(bias))]
    }

    /// The instructions of a bundle run one by one. Only an address that is relative to the program counter depends
    /// on where they stand, and so becomes one step again.
    pub(super) fn bundle(&mut self) -> Result<(), Refusal> {
        let body = &self.function.body;
        let count = body.insts[self.at + 1..].iter().take_while(|it| it.is_bundled).count();
        let [first, rest @ ..] = &body.insts[self.at + 1..][..count] else { return Ok(()) };
        let (Semantics::ProgramCounter, [counter, ..]) = (first.opcode.semantics, body.operands(first))
        else {
            return Ok(());
        };
        let (result, mut sources, mut distance) = (self.result(counter)?, Sources::new(), 0);
        let mut halves = [result.part(0, 1), result.part(1, 1)].into_iter();
        for (index, inst) in rest.iter().enumerate() {
            let operands = self.explicit(inst);
            let [Some(to), Some(from)] = [0, 1].map(|at| self.span(operands.get(at)?).ok().flatten()) else {
                return Ok(());
            };
            let is_addition =
                |half| Canonical::ADD_TO_ADDRESS[if to == result { 2 } else { half }] == inst.name;
            match operands[..] {
                [_, _]
                    if index == 0
                        && inst.name == Canonical::EXTEND_ADDRESS
                        && [to, from] == [result.part(1, 1); 2] => {}
                [_, _, symbol]
                    if to == from
                        && is_addition(sources.len() / 2 % 2)
                        && (to == result || halves.next() == Some(to)) =>
                {
                    sources.extend(self.symbol_and_offset(symbol, distance + LITERAL_OFFSET));
                    distance += LITERAL_OFFSET;
                }
                _ => return Ok(()),
            }
            distance += LITERAL_OFFSET;
        }
        self.pure(Canonical::RELATIVE_ADDRESS, result, &sources);
        self.push(Action::Undefine, &[Span::SCC], &[]);
        self.decoded_until = self.at + 1 + count;
        Ok(())
    }

    /// Both operations of a VOPD instruction read before either writes.
    pub(super) fn dual(&mut self, inst: &Inst, components: &[Component; 2]) -> Result<(), Refusal> {
        let operands = self.explicit(inst);
        if operands.len() != 2 + components[0].sources + components[1].sources {
            return Err(self.unsupported(inst.text, "these are not the operands of this opcode"));
        }
        let results = [self.result(operands[0])?, self.result(operands[1])?];
        let (waiting, mut rest) = (self.temporary(results[0]), operands[2..].iter());
        for (component, result) in components.iter().zip([waiting, results[1]]) {
            let mut sources: Sources =
                rest.by_ref().take(component.sources).map(|it| self.source(it)).collect::<Result<_, _>>()?;
            if let [only] = sources[..] {
                self.copy(result, only);
                continue;
            }
            let by_table = sources.last().and_then(|it| {
                if let &Source::Constant(table) = it { component.with_table(table) } else { None }
            });
            let known = self.shared.known(by_table.unwrap_or(&component.name));
            sources.truncate(sources.len() - usize::from(by_table.is_some()));
            in_long_encoding(&known.canonical.form, &mut sources);
            let commutes = known.canonical.form == Form::MultiplyAdd;
            sources.extend(component.reads_vcc.then_some(Source::Units(Span::VCC.part(0, 1))));
            sources.extend(component.reads_mode.then_some(Source::Units(Span::MODE)));
            self.push(
                Action::Operate(Operation {
                    commutes,
                    takes_lane_mask: known.canonical.takes_lane_mask,
                    ..plain(known.name)
                }),
                &[result],
                &sources,
            );
        }
        self.copy(results[0], Source::Units(waiting));
        Ok(())
    }
}
