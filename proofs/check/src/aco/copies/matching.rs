//! Which instruction of the dump an instruction of the final code can stand for.
//!
//! The names of opcodes differ between the two, and later passes change encodings, so this goes by the result's register.

use wavecheck_amd::aco::{EXEC, FIRST_VGPR, File, Operand, Role, SCC, VCC};
use wavecheck_amd::exec::step::{Action, Source, Storage};
use wavecheck_amd::op::{Control, Cross, Direction, Kind};

use super::code::Instruction;
use super::events::{Event, Held};
use super::moves::is_bitwise;

/// Whether an instruction could be what the event has become, whatever its operands hold.
pub(super) fn fits(event: &Event, instruction: &Instruction, may_be_move: bool) -> bool {
    let (inst, op) = (event.inst, instruction.op);
    let register = instruction.writes.first().map(|it| it.start);
    let has_result = || event.results.first().map(|it| it.offset / 4) == register;
    match inst.role {
        Role::Branch { .. } | Role::ExitEarly => {
            let tests =
                |it: &Held| instruction.reads(it.offset / 4) || it.folded.is_some() && instruction.reads(VCC);
            instruction.is_branch() && event.operands.iter().any(tests)
        }
        Role::AsUniform => op.kind == Kind::Cross(Cross::ReadFirstLane) && has_result(),
        Role::Reload => op.kind == Kind::Cross(Cross::ReadLane) && has_result(),
        Role::Spill => {
            op.kind == Kind::Cross(Cross::WriteLane)
                && inst.operand(0).temp().map(|it| it.registers().start) == register
                && instruction.reads.iter().any(|it| it.start < FIRST_VGPR)
        }
        Role::End => op.control() == Some(Control::SetPc),
        Role::Ordinary | Role::Shuffle if inst.results.is_empty() => {
            let may_return_nothing = op.memory().is_some_and(|it| it.direction == Direction::Atomic);
            let is_same_unit = inst.op.is_none_or(|it| it.unit == op.unit);
            (register.is_none() || may_return_nothing)
                && is_same_unit
                && !instruction.is_branch()
                && inst.temps().next().is_some()
        }
        Role::Ordinary | Role::Shuffle => {
            let is_mask = inst.results[0].file == File::Scalar && !inst.results[0].is_in(SCC);
            (has_result() || register == Some(EXEC) && is_mask && is_mask_for_exec(event, instruction))
                && (!may_be_move && !inst.function().is_some_and(is_bitwise)
                    || does_the_same(event, instruction))
        }
        _ => false,
    }
}

/// `optimize_postRA` has an instruction write a mask straight to exec.
fn is_mask_for_exec(event: &Event, instruction: &Instruction) -> bool {
    match instruction.op.kind {
        Kind::CompareToExec(_) => event.inst.op.is_none_or(|op| op.writes_lane_mask),
        _ => !event.inst.saves_exec() && does_the_same(event, instruction),
    }
}

/// This tells an instruction of the dump from a move that looks like it.
fn does_the_same(event: &Event, instruction: &Instruction) -> bool {
    event.inst.function().is_some_and(|it| Some(it) == instruction.op.function())
        && (event.inst.role == Role::Shuffle) <= instruction.op.crosses_lanes()
        && event.inst.temps().next().is_none() == instruction.reads.is_empty()
        && has_constants(event, instruction)
}

/// Whether the instruction has each constant that the dump gives it. The dump does not show how wide a float is.
pub(super) fn has_constants(event: &Event, instruction: &Instruction) -> bool {
    let sources = match &instruction.action {
        Some(Action::Scalar(it) | Action::SaveExec { then: it, .. }) => &it.sources,
        Some(Action::Vector(it)) => &it.sources,
        _ => return true,
    };
    let has = |bits: u64| {
        let is_it = |it: &Source| matches!(it.storage, Storage::Constant(own) if own as u32 == bits as u32);
        sources.iter().any(|it| {
            it.width > 0 && (is_it(it) || it.width != 32 && matches!(it.storage, Storage::Constant(_)))
        })
    };
    event.inst.operands.iter().all(|it| !matches!(*it, Operand::Constant(bits) if !has(bits)))
}
