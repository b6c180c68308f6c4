//! Runs the final code of one block, and finds in it the instructions of the dump.

use wavecheck_amd::aco::{EXEC, FIRST_VGPR, File, Operand, Role, SCC, VCC};

use wavecheck_amd::function::Logic;
use wavecheck_amd::op::{Kind, Unit};

use super::bytes::{Byte, Registers};
use super::code::Instruction;
use super::events::{Event, Held};
use super::expansion::Expansion;
use super::matching::{fits, has_constants};
use super::moves::{Mover, Writes};
use super::{Checker, Failure, Fault, Outcome};

pub(super) struct Run<'a, 'b> {
    pub(super) checker: &'b mut Checker<'a>,
    block: usize,
    pub(super) registers: Registers,
    /// Those that no instruction has been found for yet.
    pub(super) pending: Vec<&'a Event<'a>>,
    /// Where the last one that has been found is in the log.
    reached: usize,
    /// The last two that have been begun, since the scheduler may let them overlap.
    pub(super) expansions: Vec<Expansion<'a>>,
}

/// What an instruction turns out to be.
enum Effect<'a> {
    Stands(&'a Event<'a>),
    Writes(Writes),
}

impl<'a> Checker<'a> {
    pub(super) fn run_block(&mut self, block: usize, entry: Registers) -> Outcome<Registers> {
        let shader = self.shader;
        let pending = self.flow.joined(block).into_iter().flat_map(|it| &shader.blocks[it].events).collect();
        let code = &self.code[block];
        let mut run =
            Run { checker: self, block, registers: entry, pending, reached: 0, expansions: Vec::new() };
        for issued in code.chunk_by(|_, next| next.is_paired) {
            let effects = issued.iter().map(|it| run.effect(it)).collect::<Outcome<Vec<_>>>()?;
            issued.iter().zip(effects).for_each(|(instruction, effect)| run.apply(instruction, effect));
        }
        run.finish()
    }
}

impl<'a> Run<'a, '_> {
    fn effect(&mut self, instruction: &Instruction) -> Outcome<Effect<'a>> {
        if instruction.writes.is_empty() && !instruction.has_effect_on_operands() {
            return Ok(Effect::Writes(Vec::new()));
        }
        let mut mover = Mover { registers: &self.registers, bytes: &mut self.checker.bytes };
        let moved = instruction.action.as_ref().and_then(|it| mover.writes(it));
        let mut alike =
            Vec::from_iter(self.pending.iter().copied().filter(|it| fits(it, instruction, moved.is_some())));
        if self.may_expand_to(instruction) {
            alike.retain(|it| it.inst.op.is_none_or(|op| op.function() == instruction.op.function()));
        }
        // One that later passes may remove is likely gone, once an instruction after it has been found.
        alike.sort_by_key(|it| it.is_optional && it.inst.span.start < self.reached);
        if let Some(&event) = alike.iter().find(|it| self.has_operands(it, instruction).is_ok()) {
            self.take(event);
            return Ok(Effect::Stands(event));
        }
        if let Some(event) = self.recomputed(instruction, moved.is_some()) {
            return Ok(Effect::Stands(event));
        }
        if let Some(writes) = self.expand(instruction, moved.as_ref())? {
            return Ok(Effect::Writes(writes));
        }
        let likeliest = alike.iter().find(|it| !it.is_optional).or(alike.first());
        let failure = likeliest.and_then(|event| self.has_operands(event, instruction).err());
        match (moved, failure) {
            (Some(writes), failure) => {
                // If it was meant for that event, its results will be missed.
                for name in
                    likeliest.iter().flat_map(|it| &it.results).flat_map(|it| it.names(&self.checker.bytes))
                {
                    if let Some(cause @ None) = self.checker.absent.get_mut(&name) {
                        cause.clone_from(&failure);
                    }
                }
                self.moved(instruction, writes).map(Effect::Writes)
            }
            (None, Some(failure)) => Err(failure),
            // Branches are added, and they write nothing.
            (None, None) if instruction.op.unit == Unit::Scalar && instruction.writes.is_empty() => {
                Ok(Effect::Writes(Vec::new()))
            }
            (None, None) => {
                Err(Failure::undecided("this is no move, and is not in the dump", instruction.span))
            }
        }
    }

    pub(super) fn take(&mut self, event: &Event) {
        let at = self.pending.iter().position(|it| std::ptr::eq(*it, event));
        at.into_iter().for_each(|at| _ = self.pending.remove(at));
        self.reached = self.reached.max(event.inst.span.start);
        for name in event.results.iter().flat_map(|it| it.names(&self.checker.bytes)) {
            self.checker.absent.remove(&name);
        }
    }

    /// `optimize_postRA` repeats or sinks a scalar instruction, to have its flag without a copy or a comparison.
    fn recomputed(&mut self, instruction: &Instruction, may_be_move: bool) -> Option<&'a Event<'a>> {
        if !instruction.writes(SCC) || matches!(instruction.op.kind, Kind::SaveExec(_)) {
            return None;
        }
        let earlier =
            self.checker.shader.blocks[..=self.block].iter().rev().flat_map(|it| it.events.iter().rev());
        let mut alike = earlier.filter(|it| it.inst.function() == instruction.op.function());
        let event = alike.find(|it| {
            fits(it, instruction, may_be_move)
                && has_constants(it, instruction)
                && self.has_operands(it, instruction).is_ok()
        })?;
        let reached = self.reached;
        self.take(event);
        self.reached = reached;
        Some(event)
    }

    /// `optimize_postRA` may have the instruction read a value where it was before a copy.
    fn has_operands(&self, event: &Event, instruction: &Instruction) -> Outcome {
        for operand in &event.operands {
            let (register, byte) = (operand.offset / 4, operand.offset % 4);
            let is_read = |value: &[Option<Byte>]| {
                let mut read = instruction.reads.iter().cloned().flatten();
                read.any(|register| self.registers.lacks(4 * register + byte, value).is_none())
            };
            let is_unnamed = (VCC..FIRST_VGPR).contains(&register)
                || operand.temp.file == File::Linear
                || event.inst.role == Role::End
                || instruction.writes(register);
            let is_there = self.registers.lacks(operand.offset, &operand.value).is_none();
            let is_right = match instruction.reads(register) {
                true => is_there,
                false => is_there && is_unnamed || is_read(&operand.value),
            };
            if is_right
                || operand.folded.as_ref().is_some_and(|it| is_read(it) && instruction.may_fold(operand))
            {
                continue;
            }
            // Then it reads the value from a register that the dump does not name.
            let is_named = |it: &u16| event.operands.iter().any(|held| held.temp.registers().contains(it));
            let other =
                instruction.reads.iter().map(|it| it.start).find(|it| !is_named(it)).filter(|_| is_there);
            let wanted = Held { offset: other.map_or(operand.offset, |it| 4 * it + byte), ..operand.clone() };
            self.checker.expect(&wanted, &self.registers, event.inst, Some(instruction.span))?;
            return Err(Failure::undecided("this does not read what the dump has it read", instruction.span));
        }
        Ok(())
    }

    pub(super) fn is_under_copying_exec(&self) -> bool {
        let execs = &self.checker.shader.blocks[self.block].copying_execs;
        execs.iter().rev().any(|exec| self.registers.lacks(4 * EXEC, exec).is_none())
    }

    fn moved(&mut self, instruction: &Instruction, writes: Writes) -> Outcome<Writes> {
        let at = instruction.span;
        if instruction.op.unit != Unit::Vector {
            Ok(writes)
        } else if self.is_under_copying_exec() {
            let is_over_spills =
                !self.checker.moves_linear_vgprs && instruction.written().any(|it| self.holds_spills(it));
            if is_over_spills { Err(Failure::Fault(Fault::OverSpills { at })) } else { Ok(writes) }
        } else if self.checker.moves_linear_vgprs {
            Ok(writes.into_iter().map(|(offset, _)| (offset, self.checker.bytes.junk())).collect())
        } else {
            Err(Failure::Fault(Fault::WrongLanes { at, exec_written_at: self.registers.writer(4 * EXEC) }))
        }
    }

    /// Whether a linear VGPR is there that has been spilled to, and will be reloaded from.
    fn holds_spills(&self, register: u16) -> bool {
        let Some(uses) = self.checker.spill_uses.get(&register) else { return false };
        let is_past = |&&(block, event): &&(usize, &Event)| {
            block < self.block
                || block == self.block && !self.pending.iter().any(|it| std::ptr::eq(*it, event))
        };
        let next = uses.partition_point(|it| is_past(&it));
        let vgpr = |at: usize| uses.get(at).and_then(|it| it.1.inst.operand(0).temp());
        next > 0 && vgpr(next - 1) == vgpr(next)
    }

    fn apply(&mut self, instruction: &Instruction, effect: Effect) {
        let writer = Some(instruction.span);
        let event = match effect {
            Effect::Writes(writes) => {
                return writes
                    .into_iter()
                    .for_each(|(offset, byte)| self.registers.set(offset, byte, writer));
            }
            Effect::Stands(event) => event,
        };
        // How much of its register a narrow result overwrites is a matter for the check of allocation.
        let is_narrow = |register| {
            event.results.iter().any(|it| it.value.len() % 4 != 0 && it.temp.registers().contains(&register))
        };
        let is_kept = |register| is_narrow(register) || instruction.op.memory().is_some();
        for register in instruction.written().filter(|&it| !is_kept(it)) {
            (4 * register..4 * register + 4)
                .for_each(|at| self.registers.set(at, self.checker.bytes.junk(), writer));
        }
        for result in event.results.iter().filter(|it| instruction.writes(it.offset / 4)) {
            self.registers.put(result.offset, &result.value, writer);
        }
        if let Some(mask) =
            event.results.first().filter(|_| instruction.writes(EXEC) && !event.inst.writes_exec())
        {
            let exec = self.narrowed_to(mask, event, instruction);
            self.registers.put(4 * EXEC, &exec.value, writer);
        }
    }

    /// The exec that an instruction gives when it writes its mask there. A comparison may have been inverted for that.
    fn narrowed_to<'c>(&mut self, mask: &'c Held, event: &Event, instruction: &Instruction) -> &'c Held
    where
        'a: 'c,
    {
        let removes_mask = |it: &&&Event| {
            it.inst.logic() == Some(Logic::AndNotSecond)
                && it.inst.writes_exec()
                && it.inst.operand(1) == Operand::Temp(mask.temp)
        };
        let is_inverted = instruction.op.function() != event.inst.function();
        let Some(&removal) = self.pending.iter().find(removes_mask).filter(|_| is_inverted) else {
            return mask;
        };
        self.take(removal);
        removal.results.iter().find(|it| it.temp.is_in(EXEC)).unwrap_or(mask)
    }

    fn finish(self) -> Outcome<Registers> {
        let own = self.checker.shader.blocks[self.block].events.as_ptr_range();
        let is_own = |it: &Event| own.contains(&std::ptr::from_ref(it));
        for event in self.pending.iter().filter(|it| it.results.is_empty() && !it.is_optional && is_own(it)) {
            if event.inst.role == Role::End {
                let mut operands = event.operands.iter();
                operands.try_for_each(|it| self.checker.expect(it, &self.registers, event.inst, None))?;
            } else if event.inst.temps().next().is_some() {
                return Err(Failure::undecided("this was not found in the final code", event.inst.span));
            }
        }
        Ok(self.registers)
    }
}

impl Instruction {
    /// Whether what it reads matters, though it writes no register.
    fn has_effect_on_operands(&self) -> bool {
        !self.reads.is_empty() && !matches!(self.op.kind, Kind::Wait(_) | Kind::Hint)
    }

    /// Whether it can do itself what defines this operand: a shuffle, or the test of a value.
    fn may_fold(&self, operand: &Held) -> bool {
        operand.temp.is_in(SCC) || self.reads(SCC) && self.writes(SCC) || self.op.crosses_lanes()
    }
}
