//! Float arithmetic.
//!
//! The interpreter gives the set of results that the IR allows, as an interval, which no term can be. A proof needs only
//! one member of that set: the one that the machine code gives. So each operation here lists some, most of them made by
//! the model's one-lane functions, and takes one that the machine code is seen to compute. The tests hold every one against
//! the interpreter's set.

use half::{bf16, f16};
use rustc_hash::FxHashSet;
use wavecheck_amd::function::{
    self as amd, Conversion, Extreme, Function, Inputs, Kind, Meaning, MixedOp, Mode, NanRule,
    OutputModifiers, Precision,
};
use wavecheck_core::number::Number;
use wavecheck_ir::cast::Cast;
use wavecheck_ir::float::{Elementary, FloatOp, FloatPredicate, Nans, Rounding, Rules};
use wavecheck_ir::{Elementwise, Flags, Format, Leaf, Scalar, low_bits};

use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Sign, Word, with_format};
use crate::refine::machine::computed;
use crate::refine::value::{Leeway, Unrounded, Value};
use crate::solve::floats::{is_nan, name_of};
use crate::solve::samples::signature;

/// What the machine code computes, which guides each choice among results. No choice is wrong.
pub(in crate::refine) struct Hints {
    /// Without their signs.
    results: FxHashSet<Expr>,
    signatures: Option<FxHashSet<u64>>,
    samples: Vec<Valuation>,
    /// For the tests: the number of the result to take, whatever the machine code computes.
    pub(super) fixed_choice: Option<usize>,
}

impl Hints {
    pub(in crate::refine) fn new(results: &[Expr], samples: Vec<Valuation>) -> Hints {
        Hints {
            results: results.iter().map(|it| it.magnitude()).collect(),
            signatures: None,
            samples,
            fixed_choice: None,
        }
    }

    fn has(&self, result: Expr) -> bool {
        self.results.contains(&result.magnitude())
    }

    fn choose(&mut self, allowed: &[Expr]) -> usize {
        let Hints { results, signatures, samples, fixed_choice } = self;
        let same = || allowed.iter().position(|it| allowed.len() == 1 || results.contains(&it.magnitude()));
        let alike = || {
            let known =
                signatures.get_or_insert_with(|| results.iter().map(|&it| signature(it, samples)).collect());
            allowed.iter().position(|it| known.contains(&signature(it.magnitude(), samples)))
        };
        fixed_choice.map(|it| it % allowed.len()).or_else(same).or_else(alike).unwrap_or(0)
    }
}

/// An operand or a result, with what the fast-math flags make of it.
pub(super) fn flagged(rules: Rules, leaf: Leaf, value: Value) -> Value {
    let Leaf::Float(format) = leaf else { return value };
    let breaks = rules.flags.promise(Flags::NNAN, || is_nan(format, value.bits))
        | rules.flags.promise(Flags::NINF, || value.bits.magnitude().is(format.infinity().into()));
    let nan = value.leeway.map_or(false.into(), |it| it.nan);
    let leeway = rules.flags.contains(Flags::NSZ).then_some(Leeway { format, nan, zero: true.into() });
    Value { leeway: leeway.or(value.leeway), ..value.poisoned(breaks) }
}

/// The machine has no arithmetic on `bfloat`, and each is a `float` with a short fraction.
fn widened(format: Format, bits: Expr) -> (Precision, Expr) {
    match format {
        Format::Half => (Precision::F16, bits),
        Format::BFloat => (Precision::F32, Expr::concat([Expr::zero(16), bits])),
        Format::Single => (Precision::F32, bits),
        Format::Double => (Precision::F64, bits),
    }
}

/// A one-lane function of the model, in the mode for which it is defined.
fn exactly(function: Function, sources: &[Expr]) -> (Expr, Expr) {
    let sources = [0, 1, 2].map(|n| sources.get(n).map_or(0.into(), |it| it.word()));
    let (result, flag) = function.apply::<Word>(Inputs { sources, flag: false.into() });
    (result.cut(Meaning::of(function).result.width.max(1)), flag)
}

pub(super) fn is_in_class(format: Format, bits: Expr, classes: Expr) -> Expr {
    let (precision, wide) = widened(format, bits);
    if classes.is_false() {
        false.into()
    } else {
        exactly(Function::Float(amd::FloatOp::Class, precision), &[wide, classes]).1
    }
}

/// The interpreter's own function, for an operation that the machine has no instruction for.
fn interpreted(
    name: &str,
    function: Elementwise,
    leaves @ [from, _, to]: [Leaf; 3],
    operands: [Expr; 3],
) -> Expr {
    let formats = [from, to].map(|it| if let Leaf::Float(format) = it { name_of(format) } else { "" });
    let rules = Rules { is_definite: true, ..Rules::default() };
    let exact = move |bits: [u64; 3]| {
        [function.apply(leaves, rules, bits.map(Scalar::from)).exact().unwrap_or(0) as u64]
    };
    let name = [name, formats[0], formats[1], "in the IR"];
    Word::uninterpreted(&name, operands.map(Expr::word), exact)[0].cut(to.width())
}

fn converted(from: Format, to: Format, bits: Expr) -> Expr {
    match (from, to) {
        (Format::BFloat, Format::Single) => widened(from, bits).1,
        (Format::BFloat, _) => converted(Format::Single, to, widened(from, bits).1),
        (Format::Half, Format::Double) => {
            converted(Format::Single, to, converted(from, Format::Single, bits))
        }
        _ => with_format!(from, F => with_format!(to, R => bits.word().float_convert::<F, R>()))
            .cut(to.width()),
    }
}

/// Clamps a signed number to so many bits, with or without a sign.
fn saturated(number: Expr, sign: Sign, width: u32) -> Expr {
    let greatest = low_bits(width) >> u32::from(sign == Sign::Signed);
    let [least, most] =
        [if sign == Sign::Signed { !greatest } else { 0 }, greatest].map(|it| number.like(it));
    let below_top = number.less(Sign::Signed, most).select(number, most);
    below_top.less(Sign::Signed, least).select(least, below_top)
}

/// One operation on floats of one format.
#[derive(Clone, Copy)]
struct Arithmetic {
    format: Format,
    rules: Rules,
    mode: Mode,
}

impl Arithmetic {
    fn allows(self, flags: Flags) -> bool {
        self.rules.flags.intersects(flags)
    }

    fn may_flush(self) -> bool {
        self.rules.flushes[usize::from(!matches!(self.format, Format::Single | Format::BFloat))]
    }

    /// It flushes where it may and the machine does.
    fn flushed(self, bits: Expr, does: fn(Mode, Kind) -> bool) -> Expr {
        let kind =
            Kind { width: if self.format == Format::BFloat { 32 } else { self.format.width() }, float: true };
        match self.may_flush() && does(self.mode, kind) {
            true => with_format!(self.format, F => bits.word().flush_denormal::<F>()).cut(bits.width()),
            false => bits,
        }
    }

    fn input(self, bits: Expr) -> Expr {
        self.flushed(bits, Mode::flushes_input)
    }

    fn output(self, bits: Expr) -> Expr {
        self.flushed(bits, Mode::flushes_output)
    }

    /// A `float` has over twice the digits of a `bfloat`, so one operation in it and one rounding are right.
    fn basic(self, function: impl Fn(Precision) -> Function, operands: &[Expr]) -> Expr {
        let wide = Vec::from_iter(operands.iter().map(|&it| widened(self.format, self.input(it))));
        let result = exactly(function(wide[0].0), &Vec::from_iter(wide.iter().map(|it| it.1))).0;
        self.output(if self.format == Format::BFloat {
            result.word().float_convert::<f32, bf16>().cut(16)
        } else {
            result
        })
    }

    fn op(self, op: amd::FloatOp, operands: &[Expr]) -> Expr {
        self.basic(|it| Function::Float(op, it), operands)
    }

    fn fma(self, operands: [Expr; 3]) -> Expr {
        let [a, b, c] = operands.map(|it| self.input(it).word());
        self.output(with_format!(self.format, F => a.float_fma::<F>(b, c)).cut(self.format.width()))
    }

    /// With no regard for the sign of a zero, a negation may be moved from the result to the terms.
    fn sums(self, terms: [Expr; 3], sum: impl Fn([Expr; 3]) -> Expr) -> Vec<Expr> {
        let negated = self
            .allows(Flags::NSZ)
            .then(|| sum([terms[0].negative(), terms[1], terms[2].negative()]).negative());
        [sum(terms)].into_iter().chain(negated).collect()
    }

    fn added(self, a: Value, b: Value) -> Vec<Expr> {
        let fused = [(a, b), (b, a)].into_iter().filter(|_| self.allows(Flags::CONTRACT)).filter_map(
            |(product, addend)| {
                let Unrounded::Product([x, y]) = product.unrounded? else { return None };
                Some(self.sums([x, y, addend.bits], |it| self.fma(it)))
            },
        );
        let plain = self.sums([a.bits, a.bits, b.bits], |[a, _, b]| self.op(amd::FloatOp::Add, &[a, b]));
        fused.flatten().chain(plain).collect()
    }

    /// The instruction that only approximates, if the format has one.
    fn approximate(self, op: amd::FloatOp, operand: Expr) -> Option<Expr> {
        let meaning = Meaning::of(Function::Float(op, widened(self.format, operand).0));
        let sources = [operand, Expr::zero(1), Expr::zero(1)];
        (self.format != Format::BFloat)
            .then(|| computed(self.mode, &meaning, OutputModifiers::NONE, sources, false.into()).0)
    }

    /// Whether an instruction with an error of one unit will do. That for `float` flushes in every mode.
    fn may_approximate(self) -> bool {
        let keeps_denormals =
            self.format == Format::Half || self.format == Format::Single && self.may_flush();
        self.allows(Flags::AFN) && self.format != Format::Double || self.rules.ulps > 0 && keeps_denormals
    }

    fn own(self, name: &str, op: FloatOp, operands: [Expr; 3]) -> Expr {
        self.output(interpreted(
            name,
            Elementwise::Float(op),
            [Leaf::Float(self.format); 3],
            operands.map(|it| self.input(it)),
        ))
    }

    fn quotients(self, operands @ [a, b, _]: [Expr; 3]) -> Vec<Expr> {
        let is_unit = a.magnitude().is(self.format.encode(1.0).into()).is_true();
        let approximate = match is_unit {
            _ if !self.may_approximate() => None,
            true => self.approximate(amd::FloatOp::Rcp, b.with_sign(a.top_bit() ^ b.top_bit())),
            false => self
                .approximate(amd::FloatOp::Rcp, b)
                .filter(|_| self.allows(Flags::AFN))
                .map(|it| self.op(amd::FloatOp::Mul, &[a, it])),
        };
        approximate.into_iter().chain([self.own("div", FloatOp::Div, operands)]).collect()
    }

    fn extremes(self, op: Extreme, nans: Nans, operands: &[Expr]) -> Vec<Expr> {
        let rules: &[NanRule] = match nans {
            _ if self.allows(Flags::NNAN) => NanRule::ALL,
            Nans::Signalling => &[NanRule::Never, NanRule::Signalling],
            Nans::None => &[NanRule::Never],
            Nans::All => &[NanRule::Always],
        };
        let by = |rule, operands: &[Expr]| self.basic(|it| Function::FloatExtreme(op, rule, it), operands);
        let mut all = Vec::from_iter(rules.iter().map(|&rule| by(rule, operands)));
        if let &[a, b] = operands {
            all.extend(rules.iter().map(|&rule| by(rule, &[b, a])));
            // A compiler quiets each operand that may signal, and the instruction then takes the other for a NaN.
            let [quiet_a, quiet_b] = [a, b].map(|it| self.quieted(it));
            let is_lenient = rules.contains(&NanRule::Signalling);
            let partly = [[quiet_a, b], [a, quiet_b]].into_iter().filter(|_| is_lenient);
            let pairs = [[quiet_a, quiet_b]].into_iter().filter(|_| nans != Nans::All).chain(partly);
            all.extend(pairs.flat_map(|[a, b]| [[a, b], [b, a]]).map(|it| by(NanRule::Signalling, &it)));
        }
        all
    }

    fn quieted(self, a: Expr) -> Expr {
        self.basic(|it| Function::FloatExtreme(Extreme::Max, NanRule::Signalling, it), &[a, a])
    }

    fn integral(self, rounding: Rounding, a: Expr) -> Expr {
        let op = match rounding {
            Rounding::NearestEven => amd::FloatOp::RoundEven,
            Rounding::Up => amd::FloatOp::Ceil,
            Rounding::Down => amd::FloatOp::Floor,
            Rounding::TowardZero => amd::FloatOp::Trunc,
            Rounding::NearestAway => {
                return self.own("round_away", FloatOp::Integral(rounding), [a, a.like(0), a.like(0)]);
            }
        };
        self.op(op, &[a])
    }

    /// The result, if a constant operand leaves the other as it is or changes only its sign.
    fn without_arithmetic(self, op: FloatOp, a: Expr, b: Expr) -> Option<Expr> {
        let is_unit =
            |it: Expr| it.value().is_some() && it.magnitude().is(self.format.encode(1.0).into()).is_true();
        let is_nothing =
            |it: Expr| it.magnitude().is_false() && (it.top_bit().is_true() || self.allows(Flags::NSZ));
        let b = if op == FloatOp::Sub { b.negative() } else { b };
        [(a, b), (b, a)].into_iter().find_map(|(own, constant)| match op {
            FloatOp::Add | FloatOp::Sub if is_nothing(constant) => Some(own),
            FloatOp::Mul | FloatOp::Div if is_unit(constant) && (op == FloatOp::Mul || constant == b) => {
                Some(own.with_sign(own.top_bit() ^ constant.top_bit()))
            }
            _ => None,
        })
    }

    /// Some results that an operation which rounds may give.
    fn results(self, op: FloatOp, values: [Value; 3]) -> Result<Vec<Expr>, String> {
        use amd::FloatOp as Op;
        let operands @ [a, b, c] = values.map(|it| it.bits);
        let lone = [a, a.like(0), a.like(0)];
        let approximate = |op| self.approximate(op, a).filter(|_| self.may_approximate());
        Ok(match op {
            FloatOp::Add => self.added(values[0], values[1]),
            FloatOp::Sub => self.added(values[0], negated(values[1])),
            FloatOp::Mul => vec![self.op(Op::Mul, &[a, b])],
            FloatOp::Fma => self.sums(operands, |it| self.fma(it)),
            FloatOp::MulAdd => {
                let unfused =
                    self.sums(operands, |[a, b, c]| self.op(Op::Add, &[self.op(Op::Mul, &[a, b]), c]));
                [self.sums(operands, |it| self.fma(it)), unfused].concat()
            }
            FloatOp::Div => self.quotients([a, b, a.like(0)]),
            FloatOp::Rem => vec![self.own("frem", op, [a, b, a.like(0)])],
            FloatOp::Sqrt => approximate(Op::Sqrt).into_iter().chain([self.own("sqrt", op, lone)]).collect(),
            FloatOp::Min(nans) => self.extremes(Extreme::Min, nans, &[a, b]),
            FloatOp::Max(nans) => self.extremes(Extreme::Max, nans, &[a, b]),
            FloatOp::Median => self.extremes(Extreme::Med3, Nans::Signalling, &[a, b, c]),
            FloatOp::Integral(rounding) => vec![self.integral(rounding, a)],
            FloatOp::Canonicalize => {
                let product = self.op(Op::Mul, &[a, a.like(self.format.encode(1.0).into())]);
                [vec![self.quieted(a), product], self.extremes(Extreme::Max, Nans::None, &[a, a])].concat()
            }
            FloatOp::Ldexp if self.format != Format::BFloat => {
                let width = if self.format == Format::Half { 16 } else { 32 };
                let by = if b.width() > width { saturated(b, Sign::Signed, width) } else { b }
                    .extended(Sign::Signed, width);
                vec![self.output(
                    exactly(Function::Float(Op::Ldexp, widened(self.format, a).0), &[self.input(a), by]).0,
                )]
            }
            FloatOp::Mantissa => vec![self.op(Op::FrexpMant, &[a])],
            // The Language Reference gives these no accuracy, so the instruction's will do.
            FloatOp::Elementary(function @ (Elementary::Exp2 | Elementary::Log2)) => {
                let arithmetic = Arithmetic { rules: Rules { ulps: 1, ..self.rules }, ..self };
                let result =
                    self.approximate(if function == Elementary::Exp2 { Op::Exp } else { Op::Log }, a);
                vec![result.filter(|_| arithmetic.may_approximate()).ok_or(NO_ACCURACY)?]
            }
            FloatOp::Elementary(_) => return Err(NO_ACCURACY.to_owned()),
            _ => return Err("this operation on `bfloat`".to_owned()),
        })
    }

    fn compared(self, FloatPredicate(outcomes): FloatPredicate, a: Expr, b: Expr) -> Expr {
        let ((precision, a), (_, b)) =
            (widened(self.format, self.input(a)), widened(self.format, self.input(b)));
        // LLVM's bits are for equal, greater and less, and the machine's for less, equal and greater.
        let relation =
            |outcomes: u8| amd::Relation::ALL[usize::from(outcomes >> 2 & 1 | (outcomes & 3) << 1)];
        let test = if outcomes < 8 {
            amd::Test::Is(relation(outcomes))
        } else {
            amd::Test::IsNot(relation(!outcomes))
        };
        exactly(Function::CompareFloats(test, precision), &[a, b]).1
    }

    /// With whether it does not fit.
    fn to_integer(
        self,
        (sign, rounding): (Sign, Rounding),
        width: u32,
        a: Expr,
    ) -> Result<(Expr, Expr), String> {
        let whole = if rounding == Rounding::TowardZero { self.input(a) } else { self.integral(rounding, a) };
        let (precision, wide) = widened(self.format, whole);
        let number = match precision {
            Precision::F16 => wide.word().float_to_integer::<f16>(),
            Precision::F32 => wide.word().float_to_integer::<f32>(),
            Precision::F64 => wide.word().float_to_integer::<f64>(),
        };
        let is_huge =
            !whole.magnitude().below(whole.magnitude().like(self.format.encode(2_f64.powi(63)).into()));
        match (width, sign) {
            (..=62, _) => {
                let fitted = saturated(number.0, sign, width);
                Ok((fitted.resized(width), is_nan(self.format, a) | !fitted.equals(number.0)))
            }
            (64, Sign::Signed) => {
                let is_least = whole.is(self.format.encode(-(2_f64.powi(63))).into())
                    & (self.format != Format::Half).into();
                Ok((number.0, is_huge & !is_least))
            }
            _ => Err("a conversion to so wide an integer".to_owned()),
        }
    }
}

const NO_ACCURACY: &str = "a function that the IR gives no accuracy";

fn negated(value: Value) -> Value {
    let unrounded = match value.unrounded {
        Some(Unrounded::Product([a, b])) => Some(Unrounded::Product([a.negative(), b])),
        _ => None,
    };
    Value { bits: value.bits.negative(), unrounded, ..value }
}

fn refloated([from, to]: [Arithmetic; 2], rounding: Rounding, a: Value) -> Vec<Expr> {
    let (bits, leaves) = (from.input(a.bits), [from.format, from.format, to.format].map(Leaf::Float));
    let is_to_half = (from.format, to.format) == (Format::Single, Format::Half);
    let fused = match a.unrounded.filter(|_| is_to_half && rounding == Rounding::NearestEven) {
        Some(Unrounded::Fused(all)) => {
            Some(exactly(Function::MixedFloat(MixedOp::FmaToF16), &all.map(|it| from.input(it))).0)
        }
        _ => None,
    };
    let plain = match rounding {
        Rounding::NearestEven => converted(from.format, to.format, bits),
        Rounding::TowardZero if is_to_half => {
            exactly(Function::Convert(Conversion::PackedRtzF16F32), &[bits]).0.extract(0, 16)
        }
        _ => {
            let function = Elementwise::Cast(Cast::Refloat(rounding));
            interpreted(
                &format!("rounding {rounding:?}"),
                function,
                leaves,
                [bits, bits.like(0), bits.like(0)],
            )
        }
    };
    [plain].into_iter().chain(fused).map(|it| to.output(it)).collect()
}

fn from_integer(sign: Sign, to: Format, a: Expr) -> Result<Expr, String> {
    let (long, name) =
        (a.extended(sign, 64), if sign == Sign::Signed { "from_signed" } else { "from_unsigned" });
    let leaves = [Leaf::Integer(64), Leaf::Integer(64), Leaf::Float(to)];
    match a.width() {
        ..=32 => Ok(with_format!(to, F => Word(long).float_from_integer::<F>()).cut(to.width())),
        33..=64 => Ok(interpreted(
            name,
            Elementwise::Cast(Cast::ToFloat(sign)),
            leaves,
            [long, long.like(0), long.like(0)],
        )),
        _ => Err("a conversion of so wide an integer".to_owned()),
    }
}

/// For a function that takes or gives floats.
pub(super) fn apply(
    function: Elementwise,
    leaves @ [from, _, to]: [Leaf; 3],
    (rules, mode): (Rules, Mode),
    mut operands: [Value; 3],
    hints: &mut Hints,
) -> Result<Value, String> {
    let arithmetic = |leaf: Leaf| {
        if let Leaf::Float(format) = leaf { Ok(Arithmetic { format, rules, mode }) } else { Err("this cast") }
    };
    let is_mixed = matches!(function, Elementwise::Float(FloatOp::Ldexp | FloatOp::IsClass));
    let floats = if is_mixed || matches!(function, Elementwise::Cast(_)) { 1 } else { 3 };
    operands.iter_mut().take(floats).for_each(|it| *it = flagged(rules, leaves[0], *it));
    let ([a, b, c], mut unrounded) = (operands, None);
    let mut is_poison = a.is_poison | b.is_poison | c.is_poison;
    let plain = |bits: Expr| Ok(Value::from(bits).poisoned(is_poison));
    let results = match function {
        Elementwise::Float(FloatOp::Neg) => return Ok(negated(a)),
        Elementwise::Float(FloatOp::Abs) => {
            return Ok(Value { bits: a.bits.absolute(), unrounded: None, undefined: a.bits.like(0), ..a });
        }
        Elementwise::Float(FloatOp::CopySign) => {
            let leeway = a.leeway.map(|it| Leeway { zero: false.into(), ..it });
            return Ok(flagged(rules, to, Value { leeway, ..plain(a.bits.with_sign(b.bits.top_bit()))? }));
        }
        Elementwise::Float(FloatOp::IsClass) => {
            return plain(is_in_class(arithmetic(from)?.format, a.bits, b.bits));
        }
        Elementwise::Float(FloatOp::Exponent) => {
            let (precision, wide) = widened(arithmetic(from)?.format, arithmetic(from)?.input(a.bits));
            return plain(
                exactly(Function::Float(amd::FloatOp::FrexpExp, precision), &[wide])
                    .0
                    .extended(Sign::Signed, to.width()),
            );
        }
        Elementwise::CompareFloats(predicate) => {
            return plain(arithmetic(from)?.compared(predicate, a.bits, b.bits));
        }
        Elementwise::Cast(Cast::ToInteger(sign, rounding)) => {
            let (bits, is_outside) = arithmetic(from)?.to_integer((sign, rounding), to.width(), a.bits)?;
            return Ok(plain(bits)?.poisoned(is_outside));
        }
        Elementwise::Cast(Cast::ToSaturatedInteger(sign)) => {
            return plain(arithmetic(from)?.to_integer((sign, Rounding::TowardZero), to.width(), a.bits)?.0);
        }
        Elementwise::Cast(Cast::ToFloat(sign)) => {
            is_poison = is_poison | rules.flags.promise(Flags::NNEG, || a.bits.top_bit());
            vec![from_integer(sign, arithmetic(to)?.format, a.bits)?]
        }
        Elementwise::Cast(Cast::Refloat(rounding)) => {
            let both @ [from, to] = [arithmetic(from)?, arithmetic(to)?];
            if let Some(Unrounded::Product(factors)) =
                a.unrounded.filter(|_| to.format.width() > from.format.width())
            {
                unrounded = Some(Unrounded::Product(
                    factors.map(|it| converted(from.format, to.format, from.input(it))),
                ));
            }
            refloated(both, rounding, a)
        }
        Elementwise::Float(op) => {
            unrounded = match op {
                FloatOp::Mul => Some(Unrounded::Product([a.bits, b.bits])),
                FloatOp::Fma | FloatOp::MulAdd => Some(Unrounded::Fused([a.bits, b.bits, c.bits])),
                _ => None,
            };
            unrounded = unrounded.filter(|_| rules.flags.contains(Flags::CONTRACT));
            let results = arithmetic(from)?.results(op, operands)?;
            match arithmetic(from)?.without_arithmetic(op, a.bits, b.bits) {
                Some(plain) if !results.iter().any(|&it| hints.has(it)) => vec![plain],
                _ => results,
            }
        }
        _ => return Err("this cast".to_owned()),
    };
    // `minnum` and `maxnum` may give either of two zeros.
    let has_no_order = matches!(
        function,
        Elementwise::Float(FloatOp::Min(Nans::Signalling) | FloatOp::Max(Nans::Signalling))
    );
    let zero = if has_no_order {
        a.bits.magnitude().is(0) & b.bits.magnitude().is(0) & !a.bits.equals(b.bits)
    } else {
        false.into()
    };
    let leeway = Some(Leeway { format: arithmetic(to)?.format, nan: true.into(), zero });
    let result =
        Value { leeway, unrounded, ..Value::from(results[hints.choose(&results)]).poisoned(is_poison) };
    Ok(flagged(rules, to, result))
}
