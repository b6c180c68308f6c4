//! What an instruction on numbers does in one channel: types, modifiers, saturation and the condition.

use std::cmp::Ordering;

use wavecheck_core::float::Exact;
use wavecheck_core::launch::Cause;
use wavecheck_core::value::{Spread, Value, low_bits};

use super::floats::{self, Mode};
use super::integers::{self, Context};
use crate::isa::{Condition, Detail, Inst, Op, Operand, Options, Reg, Type};
use crate::target::Target;

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn float(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    /// Toward zero, and 0 for a NaN.
    fn integer(self) -> i128 {
        match self {
            Number::Integer(integer) => integer,
            Number::Float(float) => float as i128,
        }
    }

    fn order(self, other: Number) -> Option<Ordering> {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(&b)),
            _ => self.float().partial_cmp(&other.float()),
        }
    }
}

fn holds(condition: Condition, order: Option<Ordering>) -> bool {
    match condition {
        Condition::Eq => order.is_some_and(Ordering::is_eq),
        Condition::Ne => order.is_none_or(Ordering::is_ne),
        Condition::Gt => order.is_some_and(Ordering::is_gt),
        Condition::Ge => order.is_some_and(Ordering::is_ge),
        Condition::Lt => order.is_some_and(Ordering::is_lt),
        Condition::Le => order.is_some_and(Ordering::is_le),
        Condition::Unordered | Condition::Overflow => order.is_none(),
    }
}

#[derive(Clone, Copy)]
enum Meaning {
    Move,
    /// The third source is the predicate.
    Select,
    /// `csel`: the first source if the third meets the condition.
    SelectOn(Condition),
    /// A minimum or a maximum.
    Extreme(Condition),
    Compare(Condition),
    Integer(integers::Operation),
    Float(floats::Operation),
}

#[derive(Clone, Copy)]
struct Source {
    ty: Type,
    negate: bool,
    abs: bool,
}

/// What one channel gives.
#[derive(Clone, Copy, Default)]
pub struct Results {
    /// For a dword of an accumulator, 64 bits.
    pub value: Value,
    pub flag: Value,
    pub(super) accumulated: Value,
}

pub struct Alu {
    pub inst: Inst,
    meaning: Meaning,
    sources: [Source; 3],
    pub result: Type,
    /// How many bits of an integer result are kept.
    kept_bits: u32,
    mode: Mode,
}

/// The type of the elements that an operand gives.
fn element_type(ty: Type) -> Result<Type, Cause> {
    use Type::*;
    match ty {
        Ub | B | Uw | W | Ud | D | Uq | Q | Hf | F | Df => Ok(ty),
        Uv => Ok(Uw),
        V => Ok(W),
        Vf => Ok(F),
        _ => Err(Cause::Unsupported(format!("the type `{ty}`"))),
    }
}

impl Alu {
    /// `mode` is `cr0.0`.
    pub fn new(target: Target, inst: &Inst, mode: u32) -> Result<Alu, Cause> {
        let result = element_type(inst.dst.ty().unwrap_or(Type::Ud))?;
        let implied = if result.is_float() { result } else { Type::Q };
        let mut sources = [Source { ty: implied, negate: false, abs: false }; 3];
        for (source, operand) in sources.iter_mut().zip(&inst.src) {
            source.ty = element_type(operand.ty().unwrap_or(implied))?;
            (source.negate, source.abs) = operand.as_reg().map_or((false, false), |it| (it.negate, it.abs));
        }
        let function = if let Detail::Math(function) = inst.detail { Some(function) } else { None };
        let has_floats = inst.src.iter().filter_map(Operand::ty).any(Type::is_float);
        let meaning = match (inst.op, inst.condition) {
            (_, Some(Condition::Overflow)) => None,
            (Op::Mov, _) => Some(Meaning::Move),
            (Op::Sel, None) => Some(Meaning::Select),
            (Op::Sel, Some(condition)) => inst.predicate.is_none().then_some(Meaning::Extreme(condition)),
            (Op::Csel, condition) => condition.map(Meaning::SelectOn),
            (Op::Cmp, condition) => condition.map(Meaning::Compare),
            _ if has_floats => floats::arithmetic(inst.op, function).map(Meaning::Float),
            _ => integers::operation(target, inst).map(Meaning::Integer),
        };
        let meaning = meaning.ok_or_else(|| Cause::Unsupported(format!("this form of `{}`", inst.op)))?;
        let to_accumulator = matches!(inst.dst.as_reg().and_then(|it| it.reg()), Some(Reg::Acc(_)));
        let kept_bits = if to_accumulator && result.bits() == 32 { 64 } else { result.bits() };
        Ok(Alu { inst: *inst, meaning, sources, result, kept_bits, mode: Mode(mode) })
    }

    /// Whether the predicate chooses between the sources, and so switches no channel off.
    pub fn selects(&self) -> bool {
        matches!(self.meaning, Meaning::Select)
    }

    pub fn sets_flag(&self) -> bool {
        self.inst.is_macro()
            || self.inst.condition.is_some()
                && !matches!(self.meaning, Meaning::SelectOn(_) | Meaning::Extreme(_))
    }

    pub fn accumulates(&self) -> bool {
        self.inst.options.contains(Options::ACC_WRITE)
            || matches!(self.meaning, Meaning::Integer(it) if it.accumulate.is_some())
    }

    #[inline]
    pub fn channel(&self, sources: [Value; 3]) -> Results {
        let [value, flag, accumulated] = self.on_bits(sources.map(|it| it.bits)).map(Value::new);
        let mut results = Results { value, flag, accumulated };
        if sources.iter().any(|it| it.undefined != 0) || self.divides_by(sources[1]) {
            self.spread_doubt(sources, &mut results);
        }
        results
    }

    /// The result of an operation on integers, before it is cut to its type.
    pub fn exact(&self, bits: [u64; 3]) -> Option<i128> {
        let Meaning::Integer(operation) = self.meaning else { return None };
        Some((operation.apply)(self.context(), [0, 1, 2].map(|n| self.number(n, bits[n]).integer())))
    }

    /// The sources of an operation on floats, with their modifiers.
    pub fn float_sources(&self, bits: [u64; 3]) -> Option<[f64; 3]> {
        matches!(self.meaning, Meaning::Float(_)).then(|| [0, 1, 2].map(|n| self.number(n, bits[n]).float()))
    }

    /// Whether it divides integers by zero, for which the model knows no result.
    fn divides_by(&self, divisor: Value) -> bool {
        self.inst.op == Op::Math && matches!(self.meaning, Meaning::Integer(_)) && divisor.bits == 0
    }

    #[cold]
    fn spread_doubt(&self, mut sources: [Value; 3], results: &mut Results) {
        // Compilers compare any register with itself, to learn which channels are on.
        if matches!(self.inst.op, Op::Cmp | Op::Xor)
            && self.inst.src[0] == self.inst.src[1]
            && !self.sources[0].ty.is_float()
        {
            return;
        }
        let moved = |n: usize| match self.sources[n] {
            _ if self.inst.saturate => Spread::Everywhere,
            Source { ty, .. } if ty.is_float() || self.result.is_float() => {
                if ty == self.result {
                    Spread::Bitwise
                } else {
                    Spread::Everywhere
                }
            }
            Source { abs: true, .. } => Spread::Everywhere,
            Source { negate, .. } => {
                if negate {
                    Spread::Upward
                } else {
                    Spread::Bitwise
                }
            }
        };
        let is_shift = matches!(self.inst.op, Op::Shl | Op::Shr | Op::Asr | Op::Rol | Op::Ror);
        let has_modifier = self.sources.iter().any(|it| it.abs || it.negate && !self.inst.op.is_bitwise());
        let spread = match self.meaning {
            Meaning::Move => moved(0),
            Meaning::Select | Meaning::SelectOn(_) if sources[2].undefined == 0 => {
                let chosen = self.chosen(sources.map(|it| it.bits));
                sources[1 - chosen].undefined = 0;
                moved(chosen)
            }
            Meaning::Integer(_)
                if is_shift && sources[1].undefined & u64::from(self.context().shift_bits - 1) != 0 =>
            {
                Spread::Everywhere
            }
            Meaning::Integer(it) if it.spread == Spread::Bitwise && has_modifier => Spread::Everywhere,
            Meaning::Integer(it) if !self.inst.saturate && !self.sources.iter().any(|it| it.abs) => it.spread,
            _ => Spread::Everywhere,
        };
        let [value, _, accumulated] = match self.divides_by(sources[1]) {
            true => [u64::MAX; 3],
            false => spread.undefined(sources, |bits| self.on_bits(bits)),
        };
        (results.value.undefined, results.accumulated.undefined) = (value, accumulated);
        // One bit that is surely set tells an integer from zero.
        let is_not_zero = matches!(self.inst.condition, Some(Condition::Eq | Condition::Ne))
            && !self.result.is_float()
            && results.value.field(0, self.result.bits()).bits & !value != 0;
        results.flag.undefined = (value & low_bits(self.result.bits()) != 0 && !is_not_zero).into();
    }

    fn context(&self) -> Context {
        let source_bits = self.sources[0].ty.bits();
        Context {
            source_bits,
            shift_bits: source_bits.max(self.result.bits()).max(32),
            detail: self.inst.detail,
        }
    }

    /// The result, the condition, and what the accumulator gets.
    #[inline]
    fn on_bits(&self, bits: [u64; 3]) -> [u64; 3] {
        let number = |n: usize| self.number(n, bits[n]);
        let (value, accumulated) = match self.meaning {
            Meaning::Compare(condition) => {
                let holds = holds(condition, number(0).order(number(1)));
                return [if holds { u64::MAX } else { 0 }, holds.into(), 0];
            }
            Meaning::Integer(operation) => {
                let sources = [0, 1, 2].map(|n| number(n).integer());
                let exact = (operation.apply)(self.context(), sources);
                (self.of_integer(exact), Some(operation.accumulate.map_or(exact, |it| it(sources)) as u64))
            }
            Meaning::Float(operation) => {
                let exact = self.mode.apply(operation, [0, 1, 2].map(|n| number(n).float()));
                (self.of_float(exact), None)
            }
            _ => {
                let chosen = self.chosen(bits);
                (self.moved(chosen, bits[chosen]), None)
            }
        };
        let flag = match self.inst.condition {
            // The first step of a macro gives the final result here, and says so.
            _ if self.inst.is_macro() => true,
            Some(condition) => holds(condition, self.decode(self.result, value).order(Number::Integer(0))),
            None => false,
        };
        [value, flag.into(), accumulated.unwrap_or(value)]
    }

    /// Which source a move or a selection takes.
    #[inline]
    fn chosen(&self, bits: [u64; 3]) -> usize {
        let number = |n: usize| self.number(n, bits[n]);
        let takes_first = match self.meaning {
            Meaning::Select => bits[2] != 0,
            Meaning::SelectOn(condition) => holds(condition, number(2).order(Number::Integer(0))),
            // A NaN loses to a number, and -0 is less than 0.
            Meaning::Extreme(condition) => match (number(0), number(1)) {
                (Number::Float(a), Number::Float(b)) => {
                    b.is_nan() || !a.is_nan() && holds(condition, Some(a.total_cmp(&b)))
                }
                (a, b) => holds(condition, a.order(b)),
            },
            _ => true,
        };
        usize::from(!takes_first)
    }

    /// Between floats of one type only the sign can change, so a NaN or a denormal stays what it is.
    #[inline]
    fn moved(&self, n: usize, bits: u64) -> u64 {
        let Source { ty, negate, abs } = self.sources[n];
        if ty.is_float() && ty == self.result && !self.inst.saturate {
            let sign = 1 << (ty.bits() - 1);
            return (if abs { bits & !sign } else { bits }) ^ if negate { sign } else { 0 };
        }
        match self.number(n, bits) {
            Number::Integer(integer) => self.of_integer(integer),
            Number::Float(float) => self.of_float(float.into()),
        }
    }

    #[inline]
    fn decode(&self, ty: Type, bits: u64) -> Number {
        let spare = 64 - ty.bits();
        match ty {
            _ if ty.is_float() => Number::Float(self.mode.decode(ty, bits)),
            _ if ty.is_signed() => Number::Integer(((bits << spare) as i64 >> spare).into()),
            _ => Number::Integer((bits << spare >> spare).into()),
        }
    }

    #[inline]
    fn number(&self, n: usize, bits: u64) -> Number {
        let Source { ty, negate, abs } = self.sources[n];
        match self.decode(ty, bits) {
            Number::Integer(integer) if self.inst.op.is_bitwise() => {
                Number::Integer(if negate { !integer } else { integer })
            }
            Number::Integer(integer) => {
                let size = if abs { integer.abs() } else { integer };
                Number::Integer(if negate { -size } else { size })
            }
            Number::Float(float) => {
                let size = if abs { float.abs() } else { float };
                Number::Float(if negate { -size } else { size })
            }
        }
    }

    fn clamped(&self, integer: i128) -> u64 {
        let bits = self.result.bits();
        let least = if self.result.is_signed() { -1 << (bits - 1) } else { 0 };
        integer.clamp(least, least + i128::from(low_bits(bits))) as u64 & low_bits(self.kept_bits)
    }

    #[inline]
    fn of_integer(&self, integer: i128) -> u64 {
        match self.result {
            ty if ty.is_float() => self.of_float(integer.into()),
            _ if self.inst.saturate => self.clamped(integer),
            _ => integer as u64 & low_bits(self.kept_bits),
        }
    }

    /// An integer is always saturated.
    fn of_float(&self, exact: Exact) -> u64 {
        match self.result {
            ty if ty.is_float() => {
                self.mode.encode(ty, if self.inst.saturate { exact.saturated() } else { exact })
            }
            _ => self.clamped(Number::Float(exact.nearest).integer()),
        }
    }
}
