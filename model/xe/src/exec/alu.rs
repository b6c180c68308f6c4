//! What an instruction on numbers does in one channel: types, modifiers, saturation and the condition.

use wavecheck_core::number::Number;
use wavecheck_core::value::{Spread, Value, low_bits};
use wavecheck_launch::Cause;

use super::floats::{self, Mode, Unrounded};
use super::integers;
use super::wide::Wide;
use crate::isa::{Condition, Detail, Inst, MathFn, Op, Operand, Options, Reg, Type};
use crate::target::Target;

/// A source's value, whatever its type was. That type, and no data, chooses between the two.
#[derive(Clone, Copy)]
enum Numeric<B> {
    Integer(Wide<B>),
    /// The bits of an `f64`.
    Float(B),
}

impl<B: Number> Numeric<B> {
    #[inline]
    fn float(self) -> B {
        match self {
            Numeric::Integer(integer) => floats::of_integer(integer)[0],
            Numeric::Float(float) => float,
        }
    }

    #[inline]
    fn integer(self) -> Wide<B> {
        match self {
            Numeric::Integer(integer) => integer,
            Numeric::Float(float) => floats::to_integer(float),
        }
    }

    #[inline]
    fn meets(self, condition: Condition, other: Numeric<B>) -> B::Truth {
        let [less, equal, greater] = if let (Numeric::Integer(a), Numeric::Integer(b)) = (self, other) {
            [a.less(b), a.equals(b), b.less(a)]
        } else {
            let (a, b) = (self.float(), other.float());
            [a.float_less::<f64>(b), a.float_equal::<f64>(b), b.float_less::<f64>(a)]
        };
        match condition {
            Condition::Eq => equal,
            Condition::Ne => !equal,
            Condition::Gt => greater,
            Condition::Ge => greater | equal,
            Condition::Lt => less,
            Condition::Le => less | equal,
            Condition::Unordered | Condition::Overflow => !(less | equal | greater),
        }
    }

    fn zero() -> Numeric<B> {
        Numeric::Integer(Wide::constant(0))
    }

    /// An integer that sorts as this `f64` does, with -0 before 0.
    fn rank(float: B) -> Numeric<B> {
        Numeric::Integer(Wide::signed(float ^ float.shift_right_signed(63.into()) >> 1))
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
    /// `srnd`.
    RoundStochastically,
    Integer(integers::Operation),
    Float(floats::Operation),
}

#[derive(Clone, Copy)]
struct Source {
    ty: Type,
    negate: bool,
    abs: bool,
}

impl Source {
    /// Applies the modifiers to a float of the type `ty`.
    #[inline]
    fn signed_float<B: Number>(self, bits: B, ty: Type) -> B {
        let sign = |is_meant: bool| B::wide(u64::from(is_meant) << (ty.bits() - 1));
        bits & !sign(self.abs) ^ sign(self.negate)
    }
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
        Ub | B | Uw | W | Ud | D | Uq | Q | Hf | F | Df | Bf | Bf8 | Tf32 => Ok(ty),
        Uv => Ok(Uw),
        V => Ok(W),
        Vf => Ok(F),
        _ => Err(Cause::Unsupported(format!("the type `{ty}`"))),
    }
}

/// The mode that an instruction works in. `None` if the model does not know what it does with its types.
fn mode_of(inst: &Inst, result: Type, control: Mode) -> Option<Mode> {
    use Type::*;
    let has = |ty: Type| result == ty || inst.src.iter().any(|it| it.ty() == Some(ty));
    match (inst.op, result, inst.src[0].ty()) {
        // vISA's FCVT and SRND say how these round and what becomes of denormals.
        (Op::Mov | Op::Srnd, Bf8, Some(Hf))
        | (Op::Mov, Hf, Some(Bf8))
        | (Op::Mov, Tf32, Some(F))
        | (Op::Srnd, Hf, Some(F)) => Some(Mode::IEEE),
        (Op::Srnd, ..) => None,
        _ if has(Bf8) || has(Tf32) || result == Bf && !control.rounds_to_nearest() => None,
        _ => Some(control),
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
        let has_extra_precision =
            |it: &Operand| it.as_reg().and_then(|it| it.macro_acc).is_some_and(|acc| acc < 8);
        let meaning = match (inst.op, inst.condition) {
            (_, Some(Condition::Overflow)) => None,
            (Op::Mov, _) => Some(Meaning::Move),
            (Op::Movi, _) => {
                inst.src[1].as_reg().is_some_and(|it| it.reg() == Some(Reg::Null)).then_some(Meaning::Move)
            }
            (Op::Srnd, _) => (!inst.saturate).then_some(Meaning::RoundStochastically),
            // How many more bits the accumulators of a macro have is not documented.
            (Op::Madm, _) if inst.src.iter().any(has_extra_precision) => None,
            (Op::Sel, None) => Some(Meaning::Select),
            (Op::Sel, Some(condition)) => inst.predicate.is_none().then_some(Meaning::Extreme(condition)),
            (Op::Csel, condition) => condition.map(Meaning::SelectOn),
            (Op::Cmp | Op::Cmpn, condition) => condition.map(Meaning::Compare),
            _ if has_floats => floats::arithmetic(inst.op, function).map(Meaning::Float),
            _ => integers::Operation::of(target, inst, sources[0].ty, result).map(Meaning::Integer),
        };
        let (meaning, mode) = meaning
            .zip(mode_of(inst, result, Mode(mode)))
            .ok_or_else(|| Cause::Unsupported(format!("this form of `{}`", inst.op)))?;
        let to_accumulator = matches!(inst.dst.as_reg().and_then(|it| it.reg()), Some(Reg::Acc(_)));
        let kept_bits = if to_accumulator && result.bits() == 32 { 64 } else { result.bits() };
        Ok(Alu { inst: *inst, meaning, sources, result, kept_bits, mode })
    }

    /// That of the instruction, unless the target reads it as another.
    pub fn op(&self) -> Op {
        if let Meaning::Integer(operation) = self.meaning { operation.op } else { self.inst.op }
    }

    /// Whether `f32` rounds to nearest and keeps its denormals.
    pub fn has_ieee_floats(&self) -> bool {
        self.mode.rounds_to_nearest() && self.mode.flushed(Type::F, 1_u64) == 1
    }

    /// Whether the predicate chooses between the sources, and so switches no channel off.
    #[inline]
    pub fn selects(&self) -> bool {
        matches!(self.meaning, Meaning::Select)
    }

    #[inline]
    pub fn sets_flag(&self) -> bool {
        self.starts_macro()
            || self.inst.condition.is_some()
                && !matches!(self.meaning, Meaning::SelectOn(_) | Meaning::Extreme(_))
    }

    #[inline]
    fn starts_macro(&self) -> bool {
        matches!(self.inst.detail, Detail::Math(function) if function.is_macro())
    }

    /// Whether the registers after the destination get a second result.
    pub fn gives_remainder(&self) -> bool {
        self.inst.detail == Detail::Math(MathFn::IntDiv)
    }

    pub fn accumulates(&self) -> bool {
        self.inst.options.contains(Options::ACC_WRITE)
            || matches!(self.meaning, Meaning::Integer(it) if it.accumulates())
    }

    #[inline]
    pub fn channel(&self, sources: [Value; 3]) -> Results {
        let [value, flag, accumulated] = self.on_bits(sources.map(|it| it.bits)).map(Value::new);
        let mut results = Results { value, flag, accumulated };
        if sources.iter().any(|it| it.undefined != 0) || self.divides_by(sources[1]) {
            self.spread_undefined(sources, &mut results);
        }
        results
    }

    /// The result of an operation on integers, before it is cut to its type.
    pub fn exact(&self, bits: [u64; 3]) -> Option<i128> {
        let Meaning::Integer(operation) = self.meaning else { return None };
        operation.apply([0, 1, 2].map(|n| self.number(n, bits[n]).integer())).map(Wide::get)
    }

    /// The sources of an operation on floats, with their modifiers.
    pub fn float_sources(&self, bits: [u64; 3]) -> Option<[f64; 3]> {
        matches!(self.meaning, Meaning::Float(_))
            .then(|| [0, 1, 2].map(|n| f64::from_bits(self.number(n, bits[n]).float())))
    }

    /// Whether it divides integers by zero, for which the model knows no result.
    fn divides_by(&self, divisor: Value) -> bool {
        self.inst.op == Op::Math && matches!(self.meaning, Meaning::Integer(_)) && divisor.bits == 0
    }

    #[cold]
    fn spread_undefined(&self, mut sources: [Value; 3], results: &mut Results) {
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
            Meaning::Move => {
                sources[1].undefined = 0;
                moved(0)
            }
            Meaning::Select | Meaning::SelectOn(_) if sources[2].undefined == 0 => {
                let chosen = usize::from(!self.takes_first(sources.map(|it| it.bits)));
                sources[1 - chosen].undefined = 0;
                moved(chosen)
            }
            Meaning::Integer(it) if is_shift && sources[1].undefined & u64::from(it.shift_bits - 1) != 0 => {
                Spread::Everywhere
            }
            Meaning::Integer(it) if it.spread() == Spread::Bitwise && has_modifier => Spread::Everywhere,
            Meaning::Integer(it) if !self.inst.saturate && !self.sources.iter().any(|it| it.abs) => {
                it.spread()
            }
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

    /// The one-lane function: the result, the condition, and what the accumulator gets. `B` has 64 bits.
    #[inline]
    pub fn on_bits<B: Number>(&self, bits: [B; 3]) -> [B; 3] {
        let number = |n: usize| self.number(n, bits[n]);
        let (value, accumulated) = match self.meaning {
            Meaning::Compare(condition) => {
                let mut holds = number(0).meets(condition, number(1));
                // So that a `sel` after it takes the number, `cmpn` answers a second source that is a NaN the other way.
                if self.inst.op == Op::Cmpn
                    && let Numeric::Float(second) = number(1)
                {
                    let is_nan = second.is_nan::<f64>();
                    holds = if condition == Condition::Ne { holds & !is_nan } else { holds | is_nan };
                }
                return [B::select(holds, B::wide(u64::MAX), 0.into()), B::from_truth(holds), 0.into()];
            }
            Meaning::Integer(operation) => {
                let sources = [number(0).integer(), number(1).integer(), number(2).integer()];
                let exact = operation.apply(sources).expect("`Operation::of` has tried it");
                (self.of_integer(exact), Some(operation.accumulated(sources, exact)))
            }
            Meaning::Float(operation) => {
                let sources = [number(0).float(), number(1).float(), number(2).float()];
                (self.of_float(self.mode.apply(operation, sources)), None)
            }
            Meaning::Move => (self.moved(0, bits[0]), None),
            Meaning::RoundStochastically => {
                (floats::stochastically_rounded(self.result, bits[0], bits[1]), None)
            }
            Meaning::Select | Meaning::SelectOn(_) | Meaning::Extreme(_) => {
                (B::select(self.takes_first(bits), self.moved(0, bits[0]), self.moved(1, bits[1])), None)
            }
        };
        let flag = match self.inst.condition {
            // The first step of a macro gives the final result here, and says so.
            _ if self.starts_macro() => true.into(),
            Some(condition) => self.decode(self.result, value).meets(condition, Numeric::zero()),
            None => false.into(),
        };
        [value, B::from_truth(flag), accumulated.unwrap_or(value)]
    }

    /// Which source a selection takes.
    #[inline]
    fn takes_first<B: Number>(&self, bits: [B; 3]) -> B::Truth {
        let number = |n: usize| self.number(n, bits[n]);
        match self.meaning {
            Meaning::SelectOn(condition) => number(2).meets(condition, Numeric::zero()),
            Meaning::Extreme(condition) => match (number(0), number(1)) {
                // A NaN loses to a number.
                (Numeric::Float(a), Numeric::Float(b)) => {
                    b.is_nan::<f64>()
                        | !a.is_nan::<f64>() & Numeric::rank(a).meets(condition, Numeric::rank(b))
                }
                (a, b) => a.meets(condition, b),
            },
            _ => !bits[2].is(0),
        }
    }

    /// Between floats of one type only the sign can change, so a NaN or a denormal stays what it is.
    #[inline]
    fn moved<B: Number>(&self, n: usize, bits: B) -> B {
        let source = self.sources[n];
        if source.ty.is_float() && source.ty == self.result && !self.inst.saturate {
            return source.signed_float(bits, source.ty);
        }
        match self.number(n, bits) {
            Numeric::Integer(integer) => self.of_integer(integer),
            Numeric::Float(float) => self.of_float([float, 0.into()]),
        }
    }

    #[inline]
    fn decode<B: Number>(&self, ty: Type, bits: B) -> Numeric<B> {
        match ty {
            _ if ty.is_float() => Numeric::Float(self.mode.decode(ty, bits)),
            _ if ty.is_signed() => Numeric::Integer(Wide::signed(bits.sign_extend(ty.bits()))),
            _ => Numeric::Integer(Wide::unsigned(bits.low(ty.bits()))),
        }
    }

    #[inline]
    fn number<B: Number>(&self, n: usize, bits: B) -> Numeric<B> {
        let source @ Source { ty, negate, abs } = self.sources[n];
        match self.decode(ty, bits) {
            plain if !negate && !abs => plain,
            Numeric::Integer(integer) if self.inst.op.is_bitwise() => {
                Numeric::Integer(if negate { !integer } else { integer })
            }
            Numeric::Integer(integer) => {
                let size = if abs { Wide::select(integer.is_negative(), -integer, integer) } else { integer };
                Numeric::Integer(if negate { -size } else { size })
            }
            Numeric::Float(float) => Numeric::Float(source.signed_float(float, Type::Df)),
        }
    }

    fn clamped<B: Number>(&self, integer: Wide<B>) -> B {
        let bits = self.result.bits();
        let least = if self.result.is_signed() { -1 << (bits - 1) } else { 0 };
        let [least, most] = [least, least + i128::from(low_bits(bits))].map(Wide::constant);
        let capped = Wide::select(most.less(integer), most, integer);
        Wide::select(integer.less(least), least, capped).low.low(self.kept_bits)
    }

    #[inline]
    fn of_integer<B: Number>(&self, integer: Wide<B>) -> B {
        match self.result {
            ty if ty.is_float() => self.of_float(floats::of_integer(integer)),
            _ if self.inst.saturate => self.clamped(integer),
            _ => integer.low.low(self.kept_bits),
        }
    }

    /// An integer is always saturated.
    #[inline]
    fn of_float<B: Number>(&self, unrounded: Unrounded<B>) -> B {
        match self.result {
            ty if ty.is_float() => self.mode.encode(ty, unrounded, self.inst.saturate),
            _ => self.clamped(floats::to_integer(unrounded[0])),
        }
    }
}
