//! Branches, calls and barriers.

use smallvec::SmallVec;
use wavecheck_core::lanes::LaneMask;

use super::frame::Frame;
use super::{Reason, Stopped, Turn, Wave, Workgroup};
use crate::float::Rules;
use crate::{Definition, Exit, Instruction, Leaf, Operation, Scalar, Terminator, Type, ValueAttributes};

const MAX_CALL_DEPTH: usize = 24;
/// This bounds the interpreter's own memory.
const MAX_STORES: usize = 1 << 22;

/// Why `value`, which is not exact, cannot steer a run.
pub(super) fn inexact(value: Scalar, of_poison: &'static str, otherwise: &'static str) -> Reason {
    if value == Scalar::Poison { Reason::Undefined(of_poison) } else { Reason::Open(otherwise) }
}

impl<'a> Workgroup<'a> {
    fn frame(&mut self, symbol: u32, lanes: LaneMask) -> Result<Frame<'a>, Stopped> {
        let lacks = |reason| Err((reason, lanes));
        match (
            self.program.plan(symbol),
            self.program.module.symbols.get(symbol as usize).map(|it| &it.definition),
        ) {
            (Some(planned), _) => {
                self.run.blocks.push((symbol, 0));
                Ok(Frame::new(symbol, planned, lanes))
            }
            (_, Some(Definition::External)) => lacks(Reason::ExternalCall),
            (_, Some(Definition::Unsupported { what, .. })) => lacks(Reason::Unsupported(what.clone())),
            _ => lacks(Reason::Undefined("a call of what is no function")),
        }
    }

    pub(super) fn start(&mut self, wave: &mut Wave<'a>, symbol: u32) -> Result<(), Stopped> {
        if wave.lanes.is_empty() {
            return Ok(());
        }
        let (frame, launch) = (wave.frames.push_mut(self.frame(symbol, wave.lanes)?), self.launch);
        let mut turn = Turn { group: self, frame, wave: wave.number, wave_lanes: wave.lanes };
        turn.take_arguments(|turn, lane| {
            launch
                .arguments
                .get(turn.item(lane) as usize)
                .or(launch.arguments.first())
                .cloned()
                .unwrap_or_default()
        })
    }

    pub(super) fn run_to_barrier(&mut self, wave: &mut Wave<'a>) -> Result<(), Stopped> {
        while let Some((frame, callers)) = wave.frames.split_last_mut() {
            self.run.steps += 1;
            if self.run.steps > self.launch.step_limit || self.run.memory.record_count() > MAX_STORES {
                return Err((Reason::StepLimit, frame.exec));
            }
            let mut turn = Turn { group: self, frame, wave: wave.number, wave_lanes: wave.lanes };
            match turn.frame.instruction() {
                Some(Instruction { operation: Operation::Barrier, .. }) if turn.frame.exec == wave.lanes => {
                    turn.frame.next += 1;
                    return Ok(());
                }
                Some(Instruction { operation: Operation::Call { .. }, .. })
                    if callers.len() >= MAX_CALL_DEPTH =>
                {
                    return Err((Reason::StepLimit, turn.frame.exec));
                }
                Some(call @ Instruction { operation: Operation::Call { .. }, .. }) => {
                    let callee = turn.call(call)?;
                    let recurses = || wave.frames.iter().any(|it| it.symbol == callee.symbol);
                    if callee.function.attribute("norecurse").is_some() && recurses() {
                        return Err((Reason::Undefined("a `norecurse` function calls itself"), callee.exec));
                    }
                    wave.frames.push(callee);
                }
                Some(instruction) => {
                    turn.compute(instruction)?;
                    turn.finish(instruction)?;
                }
                None => {
                    turn.leave_block(callers.last_mut())?;
                    if !turn.enter_earliest_block() {
                        turn.frame.locals.iter().for_each(|&local| turn.group.locals[local].is_live = false);
                        wave.frames.pop();
                        if let Some(frame) = wave.frames.last_mut()
                            && let Some(call) = frame.instruction()
                        {
                            Turn { group: self, frame, wave: wave.number, wave_lanes: wave.lanes }
                                .finish(call)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// A value that has passed these attributes.
fn promised(attributes: &ValueAttributes, leaf: Leaf, value: Scalar) -> Result<Scalar, Reason> {
    match attributes.applied(leaf, value) {
        Scalar::Poison if attributes.is_noundef => {
            Err(Reason::Undefined("poison where `noundef` is promised"))
        }
        value => Ok(value),
    }
}

impl<'a> Turn<'_, 'a> {
    fn finish(&mut self, instruction: &Instruction) -> Result<(), Stopped> {
        if let Some(attributes) = &instruction.attributes {
            self.keep_promises(attributes, &instruction.ty, instruction.slot)?;
        }
        self.frame.next += 1;
        Ok(())
    }

    fn keep_promises(&mut self, attributes: &ValueAttributes, ty: &Type, slot: usize) -> Result<(), Stopped> {
        ty.leaves().into_iter().zip(slot..).try_for_each(|(leaf, slot)| {
            self.each_lane(|turn, lane| {
                promised(attributes, leaf, turn.frame.slot(slot, lane))
                    .map(|it| turn.frame.set(slot, lane, it))
            })
        })
    }

    /// `given` has the leaves of all the arguments in one lane.
    fn take_arguments(&mut self, given: impl Fn(&Self, usize) -> Vec<Scalar>) -> Result<(), Stopped> {
        let parameters = &self.frame.function.parameters;
        for lane in self.frame.exec.iter() {
            let slots = parameters.iter().flat_map(|it| it.slot..it.slot + it.ty.leaf_count());
            slots.zip(given(self, lane)).for_each(|(slot, value)| self.frame.set(slot, lane, value));
        }
        parameters.iter().try_for_each(|it| self.keep_promises(&it.attributes, &it.ty, it.slot))
    }

    fn call(&mut self, call: &Instruction) -> Result<Frame<'a>, Stopped> {
        let (caller, exec) = (&*self.frame, self.frame.exec);
        let stop = |reason| Err((reason, exec));
        let Some((pointer, arguments)) = call.operands.split_last() else {
            return stop(Reason::ExternalCall);
        };
        let mut targets = exec.iter().map(|lane| caller.get(pointer, 0, lane));
        let Some(first @ Scalar::Address { object, offset: 0 }) = targets.next() else {
            return stop(Reason::ExternalCall);
        };
        if targets.any(|it| it != first) {
            return stop(Reason::Unsupported("a call of several functions at once".into()));
        }
        let mut callee = self.group.frame(object, exec)?;
        let (function, types) = (callee.function, arguments.iter().map(|it| &it.ty));
        let has_convention =
            matches!(&call.operation, Operation::Call { convention } if *convention == function.convention);
        if !types.eq(function.parameters.iter().map(|it| &it.ty))
            || function.result != call.ty
            || !has_convention
        {
            return stop(Reason::Undefined("a call with another type or convention than its callee's"));
        }
        if callee.plan.flushes != caller.plan.flushes {
            return stop(Reason::Open("the denormal mode of a callee that names another than its caller"));
        }
        let is_divergent =
            |n: usize| (0..arguments[n].count).any(|leaf| caller.uniform(call, n, leaf).is_none());
        if (0..arguments.len()).any(|n| function.parameters[n].attributes.is_inreg && is_divergent(n)) {
            return stop(Reason::Open("an `inreg` argument that differs between lanes"));
        }
        callee.was_called_staggered = caller.is_staggered || caller.was_called_staggered;
        let mut turn =
            Turn { group: self.group, frame: &mut callee, wave: self.wave, wave_lanes: self.wave_lanes };
        turn.take_arguments(|_, lane| arguments.iter().flat_map(|it| caller.leaves(it, lane)).collect())?;
        for parameter in &function.parameters {
            let Some(ty) = &parameter.attributes.by_value else { continue };
            turn.each_lane(|turn, lane| {
                let copy =
                    turn.allocate(ty.stride(), parameter.attributes.align.unwrap_or(ty.align()), lane)?;
                let pointers =
                    [copy, turn.frame.slot(parameter.slot, lane)].map(|it| (it, parameter.ty.first_leaf()));
                turn.frame.set(parameter.slot, lane, copy);
                turn.copy_memory(pointers, ty.stride(), call, lane)
            })?;
        }
        Ok(callee)
    }

    /// Sends each active lane on to its next block, or back to its caller.
    fn leave_block(&mut self, mut caller: Option<&mut Frame>) -> Result<(), Stopped> {
        let function = self.frame.function;
        let Terminator { exit, operand, span } = &function.blocks[self.frame.block].terminator;
        let (cases, default) = match exit {
            Exit::Switch { cases, default } => (cases, *default),
            Exit::Unreachable => {
                return Err((Reason::Undefined("`unreachable` is reached"), self.frame.exec));
            }
            Exit::Return => {
                let leaves = function.result.leaves();
                return self.each_lane(|turn, lane| {
                    let values = leaves.iter().zip(operand.iter().flat_map(|it| turn.frame.leaves(it, lane)));
                    let values = values.map(|(&leaf, it)| promised(&function.result_attributes, leaf, it));
                    let values = values.collect::<Result<Vec<_>, _>>()?;
                    match caller.as_mut().and_then(|it| Some((it.instruction()?, it))) {
                        Some((call, caller)) => caller.define_lane(call, lane, values),
                        None => turn.group.run.results.push((turn.item(lane), values, *span)),
                    }
                    Ok(())
                });
            }
        };
        let mut edges = SmallVec::<[(usize, LaneMask); 2]>::new();
        self.each_lane(|turn, lane| {
            let value = operand.as_ref().map_or(Scalar::ZERO, |it| turn.frame.get(it, 0, lane));
            let bits = value
                .exact()
                .ok_or_else(|| inexact(value, "a branch on poison", "the condition of a branch"))?;
            let target = cases.iter().find(|case| case.0 == bits).map_or(default, |case| case.1);
            match edges.iter_mut().find(|edge| edge.0 == target) {
                Some((_, lanes)) => *lanes = *lanes | LaneMask::only(lane),
                None => edges.push((target, LaneMask::only(lane))),
            }
            Ok(())
        })?;
        edges.into_iter().for_each(|(target, lanes)| self.frame.take_edge(target, lanes));
        Ok(())
    }

    /// False once all lanes have returned.
    fn enter_earliest_block(&mut self) -> bool {
        let frame = &mut *self.frame;
        let Some(earliest) =
            (0..frame.waiting.len()).min_by_key(|&it| frame.plan.places[frame.waiting[it].0])
        else {
            return false;
        };
        let from = frame.block;
        (frame.block, frame.exec) = frame.waiting.swap_remove(earliest);
        frame.next = 0;
        let goes_back = frame.plan.places[frame.block] <= frame.plan.places[from];
        let are_apart = frame.exec != frame.callers;
        frame.is_staggered = match frame.plan.is_irreducible {
            true => frame.is_staggered || are_apart,
            false => are_apart && (frame.is_staggered || goes_back),
        };
        self.group.run.blocks.push((frame.symbol, frame.block));
        true
    }
}

impl Frame<'_> {
    /// The phis of a block all read before any writes.
    fn take_edge(&mut self, target: usize, lanes: LaneMask) {
        let (function, from) = (self.function, self.block);
        let incoming = function.blocks[target]
            .phis
            .iter()
            .filter_map(|phi| Some((phi, &phi.incoming.iter().find(|it| it.0 == from)?.1)));
        let mut values = std::mem::take(&mut self.on_edge);
        for (_, operand) in incoming.clone() {
            (0..operand.count).for_each(|leaf| self.copy_row(operand, leaf, &mut values));
        }
        let mut rows = values.chunks(self.width);
        for (phi, operand) in incoming {
            let rules = Rules { flags: phi.flags, ..Rules::default() };
            for (slot, row) in (phi.slot..phi.slot + operand.count).zip(&mut rows) {
                match operand.leaf {
                    Leaf::Float(format) if !self.plan.is_definite => {
                        lanes.iter().for_each(|lane| self.set(slot, lane, rules.flagged(format, row[lane])))
                    }
                    _ => lanes.iter().for_each(|lane| self.set(slot, lane, row[lane])),
                }
            }
        }
        values.clear();
        self.on_edge = values;
        match self.waiting.iter_mut().find(|it| it.0 == target) {
            Some((_, waiting)) => *waiting = *waiting | lanes,
            None => self.waiting.push((target, lanes)),
        }
    }
}
