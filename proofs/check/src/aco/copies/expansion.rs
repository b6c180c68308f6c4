//! The pseudo-instructions that are no copies and become several instructions, such as reductions.
//!
//! What those compute is not checked. They must read their operands, and write only the registers that the dump
//! gives them.

use wavecheck_amd::aco::{EXEC, File, NULL, Role, SCC};
use wavecheck_amd::function::{Function, Logic};
use wavecheck_amd::isa::code::FLAT_SCRATCH;
use wavecheck_amd::op::{Kind, Unit};

use super::Outcome;
use super::block::Run;
use super::bytes::Byte;
use super::code::Instruction;
use super::events::{Event, Held};
use super::moves::Writes;

pub(super) struct Expansion<'a> {
    event: &'a Event<'a>,
    written: Vec<u16>,
    has_turned_all_on: bool,
}

impl<'a> Run<'a, '_> {
    /// What the instruction writes, if it is part of one. `moved` is what it does if it can be a move.
    pub(super) fn expand(
        &mut self,
        instruction: &Instruction,
        moved: Option<&Writes>,
    ) -> Outcome<Option<Writes>> {
        let is_part = |event: &Event, written: &[u16]| {
            instruction.written().all(|it| self.may_write(event, it))
                && moved.is_none_or(|moved| self.is_no_copy(event, written, instruction, moved))
        };
        let open = self.expansions.iter().rposition(|it| {
            is_part(it.event, &it.written)
                && !(it.has_turned_all_on && instruction.turns_all_on())
                && (!instruction.writes.is_empty()
                    || instruction.op.unit == Unit::Export && it.event.results.len() > 2)
        });
        let waiting = self
            .pending
            .iter()
            .copied()
            .filter(|it| matches!(it.inst.role, Role::Expanded | Role::ScratchSetup));
        let waiting = Vec::from_iter(waiting.filter(|it| !instruction.writes.is_empty() && is_part(it, &[])));
        let reads_operand = |event: &Event| {
            let mut operands = event.operands.iter().filter(|it| it.temp.file == File::Vector);
            operands.any(|it| {
                instruction.reads(it.offset / 4) && self.registers.lacks(it.offset, &it.value).is_none()
            })
        };
        let next = waiting.iter().find(|it| self.has_read_operands(it, &[], instruction).is_ok());
        let begun = match open.map(|at| &self.expansions[at]) {
            None => next.or(waiting.first()),
            Some(open) if has_result(open.event, &open.written) && !reads_operand(open.event) => {
                next.filter(|it| reads_operand(it))
            }
            Some(_) => None,
        };
        if let Some(&event) = begun {
            self.take(event);
            self.expansions.drain(..self.expansions.len().saturating_sub(1));
            self.expansions.push(Expansion { event, written: Vec::new(), has_turned_all_on: false });
        }
        let Some(at) = begun.map(|_| self.expansions.len() - 1).or(open) else { return Ok(None) };
        let event = self.expansions[at].event;
        self.has_read_operands(event, &self.expansions[at].written, instruction)?;
        self.expansions[at].written.extend(instruction.written());
        self.expansions[at].has_turned_all_on |= instruction.turns_all_on();
        Ok(Some(self.writes(event, instruction, moved)))
    }

    pub(super) fn may_expand_to(&self, instruction: &Instruction) -> bool {
        let may_write =
            |open: &Expansion| instruction.written().all(|it| it != EXEC && self.may_write(open.event, it));
        self.expansions.iter().any(may_write)
    }

    fn may_write(&self, event: &Event, register: u16) -> bool {
        let temporaries = event.inst.temps().filter(|it| it.file == File::Linear);
        let is_own = temporaries
            .chain(event.inst.results.iter().copied())
            .any(|it| it.registers().contains(&register));
        is_own
            || match event.inst.role {
                Role::ScratchSetup => {
                    register == SCC || (FLAT_SCRATCH..FLAT_SCRATCH + 2).contains(&register.into())
                }
                _ => (NULL..EXEC + 2).contains(&register) || self.checker.unnamed.contains(&register),
            }
    }

    /// Whether an instruction that can be a move has a sign of being part of the event.
    fn is_no_copy(&self, event: &Event, written: &[u16], instruction: &Instruction, moved: &Writes) -> bool {
        let is_linear = |register| {
            event.inst.temps().any(|it| it.file == File::Linear && it.registers().contains(&register))
        };
        let has_own_exec =
            !matches!(self.registers.get(4 * EXEC), Byte::Of(..)) && !self.is_under_copying_exec();
        let gives_junk = moved.iter().all(|it| matches!(it.1, Byte::Junk(_) | Byte::Sum(..)));
        let reads_own = written.iter().any(|&it| instruction.reads(it))
            || event.operands.iter().any(|it| it.temp.number > 0 && instruction.reads(it.offset / 4));
        instruction.turns_all_on()
            || !written.is_empty() && !has_result(event, written) && instruction.written().any(is_linear)
            || instruction.op.unit == Unit::Vector && has_own_exec
            || gives_junk && reads_own
    }

    /// Exec must be right for its first instruction, and each other operand until it is overwritten.
    fn has_read_operands(&self, event: &Event, written: &[u16], instruction: &Instruction) -> Outcome {
        for operand in &event.operands {
            for (register, value) in (operand.offset / 4..).zip(operand.value.chunks(4)) {
                let is_read = if operand.temp.is_in(EXEC) {
                    written.is_empty() && instruction.turns_all_on()
                } else {
                    instruction.reads(register)
                };
                if is_read && !written.contains(&register) {
                    let offset = 4 * register + operand.offset % 4;
                    let dword = Held { offset, value: value.to_vec(), ..operand.clone() };
                    self.checker.expect(&dword, &self.registers, event.inst, Some(instruction.span))?;
                }
            }
        }
        Ok(())
    }

    /// Any write of the first result is taken to give it. Other registers may save and restore exec.
    fn writes(&mut self, event: &Event, instruction: &Instruction, moved: Option<&Writes>) -> Writes {
        let mut writes = match moved {
            Some(moved) if instruction.op.unit == Unit::Scalar => moved.clone(),
            _ => {
                let offsets = instruction.written().flat_map(|it| 4 * it..4 * it + 4);
                offsets.map(|offset| (offset, self.checker.bytes.junk())).collect()
            }
        };
        for result in event.results.iter().take(1) {
            writes.retain(|it| !result.temp.registers().contains(&(it.0 / 4)));
            let bytes = (result.offset..).zip(&result.value).filter(|it| instruction.writes(it.0 / 4));
            writes.extend(bytes.filter_map(|(offset, byte)| Some((offset, (*byte)?))));
        }
        writes
    }
}

fn has_result(event: &Event, written: &[u16]) -> bool {
    event.results.iter().take(1).flat_map(|it| it.temp.registers()).all(|it| written.contains(&it))
}

impl Instruction {
    fn turns_all_on(&self) -> bool {
        matches!(self.op.kind, Kind::SaveExec(Function::ScalarLogic(Logic::Or, _)))
    }
}
