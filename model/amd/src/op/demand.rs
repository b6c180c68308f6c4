//! Which bits of a source the bits of a result need.

use wavecheck_core::value::low_bits;

use super::{Cross, Kind, Op};
use crate::function::{BitOp, Function, IntegerOp, Logic, Meaning, ScalarOp, VectorOp};

/// All that any shift reads of its amount.
const AMOUNT: u64 = 63;

impl Op {
    /// The bits of a source on which the bits `of_result` can depend. `constants` are those sources that are
    /// known. It holds without modifiers such as `clamp`, and says nothing of a carry or of `scc`.
    pub fn demanded_bits(&self, source: usize, of_result: u64, constants: [Option<u64>; 3]) -> u64 {
        match self.kind {
            _ if self.extension.is_some() => u64::MAX,
            Kind::Cross(Cross::ReadFirstLane) => of_result,
            Kind::Scalar(function) | Kind::Vector(function) => {
                demanded(function, source, of_result, constants)
            }
            _ => u64::MAX,
        }
    }
}

fn demanded(function: Function, source: usize, of_result: u64, constants: [Option<u64>; 3]) -> u64 {
    use VectorOp::*;

    let width = Meaning::of(function).result.width;
    // A carry moves only upward.
    let and_below = u64::MAX.unbounded_shr((of_result & low_bits(width)).leading_zeros());
    let shifted = |amount: usize| match constants[amount] {
        _ if source == amount => AMOUNT,
        Some(by) => (of_result & low_bits(width)) >> (by % u64::from(width)),
        None => and_below,
    };
    let field = |start: Option<u64>, length: Option<u64>| match (source, start, length) {
        (0, Some(start), Some(length)) => low_bits((start % u64::from(width) + length).min(64) as u32),
        _ => u64::MAX,
    };
    match function {
        Function::Logic(logic, _) | Function::ScalarLogic(logic, _) => match (logic, source) {
            (Logic::And, 0 | 1) => of_result & constants[1 - source].unwrap_or(u64::MAX),
            (_, 0 | 1) => of_result,
            // The mask of a selection.
            _ => u64::MAX,
        },
        _ if source >= Meaning::of(function).sources.iter().filter(|it| it.width > 0).count() => u64::MAX,
        Function::TruthTable(..) | Function::Vector(Or3 | Xor3 | AndOr | Bfi) => of_result,
        Function::Integer(
            IntegerOp::Add | IntegerOp::Sub | IntegerOp::SubRev | IntegerOp::Mul | IntegerOp::Mad,
            _,
        )
        | Function::Vector(AddCarryOut | SubBorrowOut | SubRevBorrowOut | Add3 | XorAdd)
        | Function::Vector(AddWithCarry | SubWithBorrow | SubRevWithBorrow)
        | Function::Vector(MulU24 | MulI24 | MadU24 | MadI24 | MadU64U32 | MadI64I32)
        | Function::Scalar(ScalarOp::AddI32 | ScalarOp::SubI32) => and_below,
        Function::Integer(IntegerOp::ShlRev, _) => shifted(0),
        Function::ScalarBits(BitOp::Shl, _) => shifted(1),
        Function::Vector(ShlOr | ShlAddU32 | ShlAddU64) if source == 1 => AMOUNT,
        Function::Vector(AddShl) if source == 2 => AMOUNT,
        Function::Vector(ShlOr | ShlAddU32 | ShlAddU64 | AddShl) => and_below,
        Function::Vector(BfeU32 | BfeI32) => field(constants[1], constants[2].map(|it| it % 32)),
        Function::ScalarBits(BitOp::Bfe, _) | Function::Scalar(ScalarOp::BfeI32 | ScalarOp::BfeI64) => {
            field(constants[1], constants[1].map(|it| it >> 16 & 127))
        }
        Function::Scalar(ScalarOp::SextI8) => low_bits(8),
        Function::Scalar(ScalarOp::SextI16 | ScalarOp::PackLowLow) => low_bits(16),
        _ => u64::MAX,
    }
}
