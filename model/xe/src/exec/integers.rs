//! What the operations on integers give in one channel.
//!
//! The sources come as the numbers that their types and modifiers make them. The result is exact, and is
//! then cut or saturated to the destination's type.

use wavecheck_core::value::{Spread, low_bits};

use crate::isa::{Detail, Inst, MathFn, Op, Options, Type};
use crate::target::Target;

/// What an operation needs to know besides its sources.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// How many bits the first source has.
    pub(super) source_bits: u32,
    /// 64 if the destination or the first source has so many, and otherwise 32.
    pub(super) shift_bits: u32,
    pub(super) detail: Detail,
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) apply: fn(Context, [i128; 3]) -> i128,
    pub(super) spread: Spread,
    /// What goes to the accumulator, if not the result.
    pub(super) accumulate: Option<fn([i128; 3]) -> i128>,
}

fn low(number: i128, bits: u32) -> i128 {
    number & i128::from(low_bits(bits))
}

fn rotated_left(number: i128, amount: i128, bits: u32) -> i128 {
    let wide = (low(number, bits) as u128) << amount.rem_euclid(bits.into());
    (wide | wide >> bits) as i128
}

/// A `mul` has left the product with the low word of `b` in the accumulator.
fn whole_product([a, b, accumulated]: [i128; 3]) -> i128 {
    accumulated + a * (b >> 16 << 16)
}

fn bit_function(table: u8, sources: [i128; 3]) -> i128 {
    let term =
        |row: u8| (0..3).fold(-1, |all, n| all & if row >> n & 1 == 1 { sources[n] } else { !sources[n] });
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |any, row| any | term(row))
}

fn field(width: i128, offset: i128, number: i128, is_signed: bool) -> i128 {
    let (width, shifted) = ((width & 31) as u32, number >> (offset & 31));
    if is_signed && width > 0 { shifted << (128 - width) >> (128 - width) } else { low(shifted, width) }
}

/// The third source of `mac`, `mach` and `macl` is the accumulator.
pub(super) fn operation(target: Target, inst: &Inst) -> Option<Operation> {
    use Spread::{Bitwise, Everywhere, Upward};
    type Apply = fn(Context, [i128; 3]) -> i128;
    // Before XeHPC has a `macl`, that is a `mach` which leaves the accumulator alone.
    let gives_high =
        inst.op == Op::Mach && (target == Target::XeHpc || inst.options.contains(Options::ACC_WRITE));
    let (spread, apply): (Spread, Apply) = match (inst.op, inst.detail) {
        (Op::Add | Op::Addc, _) => (Upward, |_, [a, b, _]| a + b),
        (Op::Subb, _) => (Upward, |_, [a, b, _]| a - b),
        (Op::Add3, _) => (Upward, |_, [a, b, c]| a + b + c),
        (Op::Avg, _) => (Everywhere, |_, [a, b, _]| (a + b + 1) >> 1),
        (Op::Mul, _) => (Upward, |_, [a, b, _]| a.wrapping_mul(b)),
        (Op::Mad, _) => (Upward, |_, [a, b, c]| b.wrapping_mul(c).wrapping_add(a)),
        (Op::Mac, _) => (Upward, |_, [a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        (Op::Mach | Op::Macl, _) if inst.src.iter().any(|it| it.ty().is_some_and(|ty| ty.bits() > 32)) => {
            return None;
        }
        (Op::Mach, _) if gives_high => (Everywhere, |_, sources| whole_product(sources) >> 32),
        (Op::Mach | Op::Macl, _) => (Upward, |_, sources| whole_product(sources)),
        (Op::Not, _) => (Bitwise, |_, [a, ..]| !a),
        (Op::And, _) => (Bitwise, |_, [a, b, _]| a & b),
        (Op::Or, _) => (Bitwise, |_, [a, b, _]| a | b),
        (Op::Xor, _) => (Bitwise, |_, [a, b, _]| a ^ b),
        (Op::Bfn, _) => (Bitwise, |it, sources| {
            bit_function(if let Detail::Bfn(table) = it.detail { table } else { 0 }, sources)
        }),
        (Op::Shl, _) => (Bitwise, |it, [a, b, _]| a << b.rem_euclid(it.shift_bits.into())),
        (Op::Shr, _) => {
            (Bitwise, |it, [a, b, _]| low(a, it.source_bits.max(32)) >> b.rem_euclid(it.shift_bits.into()))
        }
        (Op::Asr, _) => (Bitwise, |it, [a, b, _]| a >> b.rem_euclid(it.shift_bits.into())),
        (Op::Rol, _) => (Bitwise, |it, [a, b, _]| rotated_left(a, b, it.source_bits)),
        (Op::Ror, _) => (Bitwise, |it, [a, b, _]| rotated_left(a, -b, it.source_bits)),
        (Op::Bfrev, _) => (Bitwise, |_, [a, ..]| (a as u32).reverse_bits().into()),
        (Op::Cbit, _) => (Everywhere, |it, [a, ..]| low(a, it.source_bits).count_ones().into()),
        (Op::Lzd, _) => (Everywhere, |_, [a, ..]| (a as u32).leading_zeros().into()),
        (Op::Fbl, _) => (Everywhere, |_, [a, ..]| if a == 0 { -1 } else { a.trailing_zeros().into() }),
        (Op::Fbh, _) => {
            (
                Everywhere,
                |_, [a, ..]| if a == 0 || a == -1 { -1 } else { (a.max(!a) as u32).leading_zeros().into() },
            )
        }
        (Op::Bfe, _) if inst.dst.ty() == Some(Type::D) => (Everywhere, |_, [a, b, c]| field(a, b, c, true)),
        (Op::Bfe, _) => (Everywhere, |_, [a, b, c]| field(a, b, c, false)),
        (Op::Bfi1, _) => (Everywhere, |_, [a, b, _]| ((1 << (a & 31)) - 1) << (b & 31)),
        (Op::Bfi2, _) => (Everywhere, |_, [a, b, c]| b << ((a as u32).trailing_zeros() % 32) & a | c & !a),
        (_, Detail::Math(MathFn::IntQuotient)) => (Everywhere, |_, [a, b, _]| a.checked_div(b).unwrap_or(0)),
        (_, Detail::Math(MathFn::IntRemainder)) => (Everywhere, |_, [a, b, _]| a.checked_rem(b).unwrap_or(0)),
        _ => return None,
    };
    let accumulate: Option<fn([i128; 3]) -> i128> = match inst.op {
        Op::Addc => Some(|[a, b, _]| (low(a, 32) + low(b, 32)) >> 32),
        Op::Subb => Some(|[a, b, _]| (low(a, 32) < low(b, 32)).into()),
        Op::Mach if gives_high => Some(whole_product),
        _ => None,
    };
    Some(Operation { apply, spread, accumulate })
}
