//! Shows a run to the launch's [`Monitor`].

use std::ops::Range;

use wavecheck_amd::function::{
    BitOp, FloatOp, Format, Function, Integer, IntegerOp, Meaning, MixedOp, ScalarOp, VectorOp, Width,
};
use wavecheck_amd::object::CodeObject;

use crate::engine::{Event, Monitor, Scalar};

type Exact = fn([i128; 3]) -> i128;

/// What languages leave open about an operation.
#[derive(Clone, Copy)]
pub(super) enum Latitude {
    None,
    /// A float result that another build may round otherwise.
    Rounding,
    /// Gives the exact result, for operands of 32 bits with signs.
    Overflow(Exact),
    /// The same for 64 bits.
    WideOverflow(Exact),
    /// The reciprocal that an integer division starts with.
    IntegerReciprocal,
}

impl Latitude {
    /// A vector instruction that starts a carry chain is the low half of a wider sum, whose sign is in
    /// the high half. A scalar one is also used alone.
    pub(super) fn of(function: Function, is_scalar: bool) -> Latitude {
        use VectorOp::*;
        let of_integers = |op| -> Option<Exact> {
            Some(match op {
                IntegerOp::Add => |[a, b, _]| a + b,
                IntegerOp::Sub => |[a, b, _]| a - b,
                IntegerOp::SubRev => |[a, b, _]| b - a,
                IntegerOp::Mul => |[a, b, _]| a * b,
                _ => return None,
            })
        };
        Latitude::Overflow(match function {
            Function::Integer(op, Integer::U32 | Integer::I32) if let Some(exact) = of_integers(op) => exact,
            Function::Integer(op, Integer::U64) if let Some(exact) = of_integers(op) => {
                return Latitude::WideOverflow(exact);
            }
            Function::Vector(AddCarryOut | SubBorrowOut) if !is_scalar => return Latitude::None,
            Function::Vector(AddCarryOut | AddWithCarry) | Function::Scalar(ScalarOp::AddI32) => {
                |[a, b, _]| a + b
            }
            Function::Vector(SubBorrowOut | SubWithBorrow) | Function::Scalar(ScalarOp::SubI32) => {
                |[a, b, _]| a - b
            }
            Function::Vector(SubRevWithBorrow) => |[a, b, _]| b - a,
            Function::Vector(Add3) => |[a, b, c]| a + b + c,
            Function::Vector(MulU24 | MulI24) => |[a, b, _]| a * b,
            Function::Vector(MadU24 | MadI24 | MadU64U32) => |[a, b, c]| a * b + c,
            Function::ScalarBits(BitOp::Shl, Width::B32) => |[a, by, _]| a << (by & 31),
            Function::Integer(IntegerOp::ShlRev, Integer::U32) => |[by, a, _]| a << (by & 31),
            Function::Vector(ShlAddU32) => |[a, by, c]| (a << (by & 31)) + c,
            Function::Vector(AddShl) => |[a, b, by]| (a + b) << (by & 31),
            Function::Vector(ShlAddU64) => return Latitude::WideOverflow(|[a, by, c]| (a << (by & 7)) + c),
            Function::Float(FloatOp::RcpIflag, _) => return Latitude::IntegerReciprocal,
            _ => return if rounds(function) { Latitude::Rounding } else { Latitude::None },
        })
    }
}

/// `rcp` is left out, since integer divisions use it. A build that divides otherwise has operations that are in.
fn rounds(function: Function) -> bool {
    use FloatOp::*;
    match function {
        Function::Float(op, _) => match op {
            Add | Sub | SubRev | Mul | MulDx9Zero | Fma | FmaDx9Zero | Mad | MadDx9Zero => true,
            Rsq | Sqrt | Exp | Log | Sin | Cos | DivFmas | DivFixup => true,
            Floor | Ceil | Trunc | RoundEven | Fract | Ldexp | FrexpMant | FrexpExp | Class => false,
            Rcp | RcpIflag | DivScale => false,
        },
        Function::MixedFloat(op) => matches!(op, MixedOp::MadToF16 | MixedOp::FmaToF16 | MixedOp::MulLit),
        // The monitor takes 16 bits for an `f16`.
        Function::FloatDot(dot) => dot.sum != Format::Bf16,
        _ => false,
    }
}

/// LLVM divides integers by scaling a float reciprocal with these: just under 2^32 and 2^64, then 2^32 and
/// 2^-32 between the halves. The sequence is exact, and only as long as nothing in it is perturbed.
const DIVISION_SCALES: [u32; 4] = [0x4f7f_fffe, 0x5f7f_fffc, 0x4f80_0000, 0x2f80_0000];

/// The linker puts constants before the code, with a page of zeros between. A table may end in some zeros of its own.
pub(super) fn past_constants(object: &CodeObject) -> Range<u64> {
    const OWN_ZEROS: u64 = 64;
    let last = object.image.iter().take(object.code.start as usize).rposition(|&byte| byte != 0);
    last.map_or(0..0, |last| last as u64 + OWN_ZEROS..object.code.end)
}

impl Latitude {
    /// The result to go on with, in place of `result`.
    pub(super) fn monitored(
        self,
        meaning: &Meaning,
        monitor: &Monitor,
        sources: [u64; 3],
        result: u64,
    ) -> u64 {
        match self {
            Latitude::None => {}
            Latitude::Overflow(exact) => {
                monitor.note_integer(exact(sources.map(|it| (it as i32).into())), 32)
            }
            Latitude::WideOverflow(exact) => {
                monitor.note_integer(exact(sources.map(|it| (it as i64).into())), 64)
            }
            Latitude::IntegerReciprocal if sources[0] == 0 => monitor.note(Event::DivisionByZero),
            Latitude::IntegerReciprocal => {}
            Latitude::Rounding => return rounded(meaning, monitor, sources, result),
        }
        result
    }
}

fn rounded(meaning: &Meaning, monitor: &Monitor, sources: [u64; 3], result: u64) -> u64 {
    let format = |width: u32| Scalar::Float(width as u8 / 8);
    let (mut operands, mut count) = ([0.0; 3], 0);
    for (kind, bits) in meaning.sources.iter().zip(sources).filter(|(kind, _)| kind.float) {
        operands[count] = format(kind.width).decode(bits);
        count += 1;
    }
    let has = |scale: &u32| operands.iter().any(|it| it.abs() == f64::from(f32::from_bits(*scale)));
    if meaning.result.width != 32 || !DIVISION_SCALES.iter().any(has) {
        return monitor.rounded(format(meaning.result.width), result, &operands[..count]);
    }
    if DIVISION_SCALES[..2].iter().any(has) && operands.contains(&f64::INFINITY) {
        monitor.note(Event::DivisionByZero);
    }
    result
}
