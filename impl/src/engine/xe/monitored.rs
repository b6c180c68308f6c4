//! Shows each channel's arithmetic to a [`Monitor`].

use wavecheck_core::value::Value;
use wavecheck_xe::exec::{Alu, Results};
use wavecheck_xe::isa::{Op, Operand, Type};

use crate::engine::{Monitor, Scalar};

/// What [`Alu::channel`] gives, with the rounding that the monitor chooses.
pub(super) fn channel(alu: &Alu, monitor: &Monitor, sources: [Value; 3]) -> Results {
    let (mut results, bits, width) = (alu.channel(sources), sources.map(|it| it.bits), alu.result.bits());
    let can_overflow =
        matches!(alu.inst.op, Op::Add | Op::Add3 | Op::Mul | Op::Mad | Op::Macl | Op::Mach | Op::Shl);
    if can_overflow
        && width >= 32
        && let Some(exact) = alu.exact(bits)
    {
        monitor.note_integer(exact, width);
    }
    let rounds = matches!(alu.inst.op, Op::Add | Op::Mul | Op::Mad | Op::Mac | Op::Math);
    if rounds
        && alu.result.is_float()
        && let Some(operands) = alu.float_sources(bits)
    {
        let (format, count) = (format(alu.result), alu.inst.src.iter().filter_map(Operand::ty).count());
        results.value.bits = monitor.rounded(format, results.value.bits, &operands[..count]);
    }
    results
}

/// An element of a product of matrices.
pub(super) fn sum(monitor: &Monitor, ty: Type, bits: u64, terms: &[f64]) -> u64 {
    monitor.rounded_sum(format(ty), bits, terms)
}

fn format(ty: Type) -> Scalar {
    if ty == Type::Bf { Scalar::BFloat } else { Scalar::Float(ty.bytes() as u8) }
}
