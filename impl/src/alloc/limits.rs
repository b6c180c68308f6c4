//! Refuses valid problems that are too large for the allocator's types.

use wavecheck_core::problem::{Problem, Value};

use super::AllocError;
use super::regset::MAX_REGISTERS;

pub(super) fn check(problem: &Problem) -> Result<(), AllocError> {
    if problem.banks.values().any(|bank| bank.allocatable.len().max(bank.registers.into()) > MAX_REGISTERS) {
        return Err(AllocError::BankTooLarge);
    }
    // Offsets into a value have 16 bits, and must have room for rounding up and for excess bytes.
    let is_too_large = |value: &Value| {
        let room = usize::from(problem.banks[value.bank].register_bytes) + usize::from(u8::MAX);
        usize::from(value.bytes) + room > u16::MAX.into()
    };
    if !problem.values.values().any(is_too_large) {
        return Ok(());
    }
    let has_one =
        |&inst: &_| problem.operands(inst).iter().any(|it| is_too_large(&problem.values[it.part.value]));
    let reason = "one of its values is too close to 64 KiB in size";
    problem.insts().keys().find(has_one).map_or(Ok(()), |inst| Err(AllocError::Unsupported { inst, reason }))
}
