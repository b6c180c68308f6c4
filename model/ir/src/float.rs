//! Float arithmetic in one lane, on intervals that hold every result that the IR allows.
//!
//! - An operation that may be contracted is rounded outward, so its interval holds the unrounded result too, and
//!   what uses it then holds both the fused and the unfused one.
//! - A denormal that may be flushed is the interval from it to zero.
//! - Reassociation may move a result by some units of the sum of its terms' sizes, if no order overflows. The short
//!   formats have no such bound, except on small whole numbers, which are exact in any order.
//! - The Language Reference gives `exp`, `sin` and their kin no accuracy. They get a bound that only a wrong
//!   function or operand leaves, and only for moderate operands.

use wavecheck_core::float::{Exact, fused, product, sum};

use crate::{Flags, Format, Scalar, low_bits, signed};

/// The liberties of one operation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub flags: Flags,
    pub ulps: u32,
    /// Whether denormals may be flushed: those of `float` and `bfloat`, and those of the other formats.
    pub flushes: [bool; 2],
    /// Whether one of the results that are allowed is wanted, and not the set.
    pub is_definite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Up,
    Down,
    TowardZero,
}

/// Which NaNs win against a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nans {
    /// `minnum`. One that signals may or may not, and zeros have no order.
    Signalling,
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elementary {
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Pow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    MulAdd,
    Sqrt,
    Neg,
    Abs,
    CopySign,
    Min(Nans),
    Max(Nans),
    Median,
    Integral(Rounding),
    Canonicalize,
    /// The second operand of these two is an integer.
    Ldexp,
    IsClass,
    Mantissa,
    Exponent,
    Elementary(Elementary),
}

/// Bits 0 to 3 say whether it holds of equal, greater, less and unordered. That is LLVM's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatPredicate(pub u8);

type Ranks = (i64, i64);
const ZEROS: Ranks = (-1, 0);

fn is_nan(format: Format, value: Scalar) -> bool {
    matches!(value, Scalar::Nan { .. }) || value.exact().is_some_and(|bits| format.is_nan(bits as u64))
}

fn may_signal(format: Format, value: Scalar) -> bool {
    value == Scalar::Nan { may_signal: true }
        || value.exact().is_some_and(|bits| format.is_signalling(bits as u64))
}

/// What arithmetic gives if one of its operands is no number.
pub(crate) fn propagated(format: Format, operands: &[Scalar]) -> Scalar {
    match operands.iter().all(|&it| is_nan(format, it) || it.ranks(format).is_some()) {
        true => Scalar::Nan { may_signal: operands.iter().any(|&it| may_signal(format, it)) },
        false => Scalar::vague(operands),
    }
}

#[inline]
pub(crate) fn number(format: Format, rank: i64) -> f64 {
    format.decode(format.of_rank(rank))
}

#[inline]
pub(crate) fn nearest(format: Format, exact: Exact) -> u64 {
    format.encode(if format == Format::Double { exact.nearest } else { exact.to_odd() })
}

pub(crate) fn widened(format: Format, (low, high): Ranks, by: i64) -> Ranks {
    let most = format.infinity() as i64;
    (low.saturating_sub(by).max(!most), high.saturating_add(by).min(most))
}

/// Far from overflow and underflow, also when two are multiplied.
fn is_moderate(format: Format, x: f64) -> bool {
    let limit = format.decode(format.infinity() - 1).sqrt() / 2.0;
    (1.0 / limit..=limit).contains(&x.abs())
}

/// The classes of `llvm.is.fpclass` that it may be in.
pub fn classes(format: Format, value: Scalar) -> u32 {
    let class = |rank: i64| {
        let size = format.of_rank(rank) & !format.sign_bit();
        let step =
            [1, 1 << format.fraction_bits(), format.infinity()].iter().filter(|&&it| size >= it).count();
        if rank < 0 { 5 - step } else { 6 + step }
    };
    match (value, value.ranks(format)) {
        (_, Some((low, high))) => (2 << class(high)) - (1 << class(low)),
        (Scalar::Exact(bits), _) => 2 >> u32::from(format.is_signalling(bits as u64)),
        (Scalar::Nan { may_signal }, _) => 2 | u32::from(may_signal),
        _ => 0x3ff,
    }
}

impl Rounding {
    pub(crate) fn integral(self, x: f64) -> f64 {
        match self {
            Rounding::NearestEven => x.round_ties_even(),
            Rounding::NearestAway => x.round(),
            Rounding::Up => x.ceil(),
            Rounding::Down => x.floor(),
            Rounding::TowardZero => x.trunc(),
        }
    }
}

impl Rules {
    /// An operand or a result, with what the fast-math flags make of it.
    #[inline(always)]
    pub fn flagged(self, format: Format, value: Scalar) -> Scalar {
        if !self.flags.intersects(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return value;
        }
        let most = format.infinity() as i64;
        match value.ranks(format) {
            None if self.flags.contains(Flags::NNAN) && is_nan(format, value) => Scalar::Poison,
            Some((low, high)) if self.flags.contains(Flags::NINF) && (low == !most || high == most) => {
                Scalar::Poison
            }
            Some((low, high)) if self.flags.contains(Flags::NSZ) && low <= 0 && high >= -1 => {
                Scalar::Between(low.min(-1), high.max(0))
            }
            _ => value,
        }
    }

    #[inline]
    fn flushes(self, format: Format) -> bool {
        self.flushes[usize::from(!matches!(format, Format::Single | Format::BFloat))]
    }

    /// The same for arithmetic, which may also flush it.
    #[inline(always)]
    pub(crate) fn loosened(self, format: Format, value: Scalar) -> Scalar {
        let Some((low, high)) = value.ranks(format).filter(|_| self.flushes(format)) else {
            return self.flagged(format, value);
        };
        let or_zero = |rank, zero| if format.is_denormal(format.of_rank(rank)) { zero } else { rank };
        if self.is_definite {
            let zero = if low < 0 { -1 } else { 0 };
            return Scalar::between(format, or_zero(low, zero), or_zero(high, zero));
        }
        self.flagged(format, Scalar::between(format, low.min(or_zero(low, 0)), high.max(or_zero(high, -1))))
    }

    /// For a function that is monotonic in each operand, and so has its extremes at the corners.
    #[inline(always)]
    fn monotonic<const N: usize>(
        self,
        format: Format,
        operands: [Scalar; N],
        f: impl Fn([f64; N]) -> Exact,
    ) -> Scalar {
        let mut ranges = [ZEROS; N];
        for (range, operand) in ranges.iter_mut().zip(operands) {
            let Some(ranks) = operand.ranks(format) else { return propagated(format, &operands) };
            *range = ranks;
        }
        let wide = (0..N).fold(0_usize, |set, n| set | usize::from(ranges[n].0 != ranges[n].1) << n);
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for corner in (0..=wide).filter(|corner| corner & !wide == 0) {
            let numbers = std::array::from_fn(|n| {
                number(format, if corner >> n & 1 == 1 { ranges[n].1 } else { ranges[n].0 })
            });
            let exact = f(numbers);
            // Between the corners of an infinite result there may be a NaN.
            if wide != 0 && !exact.nearest.is_finite() {
                return Scalar::Unknown;
            }
            let bits = nearest(format, exact);
            if self.flags.contains(Flags::REASSOC) {
                let Some(error) = reassociation_error(format, numbers, &f) else { return Scalar::Unknown };
                let [from, to] = [-error, error].map(|it| format.rank(format.encode(exact.nearest + it)));
                (low, high) = (low.min(from), high.max(to));
            }
            if exact.nearest.is_nan() {
                return Scalar::Nan { may_signal: false };
            }
            let may_stay_unrounded = self.flags.contains(Flags::CONTRACT) && {
                let has_underflowed = exact.nearest.abs() < 1e-280 && !numbers.contains(&0.0);
                exact.rest != 0.0 || format.decode(bits) != exact.nearest || has_underflowed
            };
            // What rounds up to the least normal number may have been flushed before.
            let least_normal = 1 << format.fraction_bits();
            let may_be_flushed = self.flushes(format)
                && bits & !format.sign_bit() == least_normal
                && (format == Format::Double || exact.nearest.abs() < format.decode(least_normal));
            let slack = i64::from(self.ulps) * 2 + i64::from(may_stay_unrounded || may_be_flushed);
            let (from, to) = widened(format, (format.rank(bits), format.rank(bits)), slack);
            (low, high) = (low.min(from), high.max(to));
        }
        match self.flags.contains(Flags::REASSOC) && low <= 0 && high >= -1 {
            true => Scalar::Between(low.min(-1), high.max(0)),
            false => Scalar::between(format, low, high),
        }
    }

    /// A NaN that signals may be taken for a quiet one.
    fn nans(self, nans: Nans) -> Nans {
        if self.is_definite && nans == Nans::Signalling { Nans::None } else { nans }
    }

    fn strict(self) -> Rules {
        Rules { flags: Flags::empty(), ulps: 0, ..self }
    }

    /// For a quotient or a root, which these flags let a compiler take from an approximate reciprocal.
    fn approximable<const N: usize>(
        self,
        format: Format,
        operands: [Scalar; N],
        f: impl Fn([f64; N]) -> f64,
    ) -> Scalar {
        const RECIPROCAL_ULPS: u32 = 3;
        if !self.flags.intersects(Flags::AFN | Flags::ARCP | Flags::CONTRACT | Flags::REASSOC)
            && self.ulps == 0
        {
            return self.monotonic(format, operands, |it| f(it).into());
        }
        let is_tame = |(low, high)| [low, high].iter().all(|&rank| is_moderate(format, number(format, rank)));
        if operands.iter().any(|it| it.ranks(format).is_some_and(|ranks| !is_tame(ranks) && ranks != (0, 0)))
        {
            return Scalar::vague(&operands);
        }
        match (Rules { ulps: self.ulps.max(RECIPROCAL_ULPS), ..self })
            .monotonic(format, operands, |it| f(it).into())
        {
            Scalar::Between(low, high)
                if number(format, low).is_finite() && number(format, high).is_finite() =>
            {
                Scalar::Between(low, high)
            }
            _ => Scalar::vague(&operands),
        }
    }
}

impl FloatOp {
    /// `width` is that of an integer among the operands, or of an integer result.
    #[inline(always)]
    pub fn apply(self, format: Format, width: u32, rules: Rules, operands: [Scalar; 3]) -> Scalar {
        let flagged = |value| rules.flagged(format, value);
        let loosened = |n: usize| rules.loosened(format, operands[n]);
        let (a, strict) = (loosened(0), rules.strict());
        let result = match self {
            FloatOp::Neg => return flagged(negated(format, flagged(operands[0]))),
            FloatOp::Abs => return flagged(absolute(format, flagged(operands[0]))),
            FloatOp::CopySign => {
                return flagged(with_sign(format, flagged(operands[0]), flagged(operands[1])));
            }
            FloatOp::IsClass => return is_class(format, flagged(operands[0]), operands[1]),
            FloatOp::Exponent => {
                return split(format, rules, a)
                    .map_or(Scalar::vague(&[a]), |it| Scalar::Exact(it.1 as u128 & low_bits(width)));
            }
            FloatOp::Mantissa => {
                split(format, rules, a).map_or(Scalar::vague(&[a]), |it| format.encode(it.0).into())
            }
            FloatOp::Add => rules.monotonic(format, [a, loosened(1)], |[a, b]| sum(a, b)),
            FloatOp::Sub => rules.monotonic(format, [a, loosened(1)], |[a, b]| sum(a, -b)),
            FloatOp::Mul => rules.monotonic(format, [a, loosened(1)], |[a, b]| times(format, a, b)),
            FloatOp::Fma => rules.monotonic(format, [a, loosened(1), loosened(2)], |[a, b, c]| {
                if format == Format::Double { fused(a, b, c) } else { sum(a * b, c) }
            }),
            FloatOp::MulAdd => {
                let unrounded = Rules { flags: rules.flags | Flags::CONTRACT, ..rules };
                let product = FloatOp::Mul.apply(format, width, unrounded, operands);
                FloatOp::Add.apply(format, width, rules, [product, operands[2], Scalar::ZERO])
            }
            FloatOp::Div if loosened(1).ranks(format).is_some_and(|(low, high)| low < 0 && high >= 0) => {
                Scalar::vague(&[a])
            }
            FloatOp::Div => rules.approximable(format, [a, loosened(1)], |[a, b]| a / b),
            FloatOp::Sqrt => rules.approximable(format, [a], |[a]| a.sqrt()),
            FloatOp::Rem => match [a, loosened(1)] {
                both @ [Scalar::Exact(_), Scalar::Exact(_)]
                    if !rules.flags.intersects(Flags::AFN | Flags::ARCP) =>
                {
                    strict.monotonic(format, both, |[a, b]| (a % b).into())
                }
                both => Scalar::vague(&both),
            },
            FloatOp::Min(nans) => extreme(format, rules.nans(nans), [a, loosened(1)], i64::min),
            FloatOp::Max(nans) => extreme(format, rules.nans(nans), [a, loosened(1)], i64::max),
            FloatOp::Median => median(format, [a, loosened(1), loosened(2)]),
            FloatOp::Integral(rounding) => strict.monotonic(format, [a], |[a]| rounding.integral(a).into()),
            FloatOp::Canonicalize if is_nan(format, a) => Scalar::Nan { may_signal: false },
            FloatOp::Canonicalize => a,
            FloatOp::Ldexp => operands[1].exact().map_or(Scalar::vague(&operands), |by| {
                let reach = if format == Format::Double { 1 << 12 } else { 1 << 9 };
                strict.monotonic(format, [a], |[a]| {
                    libm::scalbn(a, signed(by, width).clamp(-reach, reach) as i32).into()
                })
            }),
            FloatOp::Elementary(function) => function.apply(format, rules, [a, loosened(1)]),
        };
        rules.loosened(format, result)
    }
}

/// How far another order of evaluation may move the result of `f`, if that is known. Each step of a sum allows for
/// the rounding of as many terms as a compiler reorders, so the errors that add up cover every order.
fn reassociation_error<const N: usize>(
    format: Format,
    operands: [f64; N],
    f: &impl Fn([f64; N]) -> Exact,
) -> Option<f64> {
    const TERMS: f64 = 64.0;
    const TAME: f64 = (1 << 20) as f64;
    let precision = (1_u64 << format.fraction_bits()) as f64;
    let mut all = operands.into_iter().chain([f(operands).nearest]);
    if format.width() == 16 {
        // The margin of five bits is for the partial sums of another order.
        return all.all(|it| it.fract() == 0.0 && it.abs() <= precision / 16.0).then_some(0.0);
    }
    let sizes = |last_sign: f64| {
        std::array::from_fn(|n| operands[n].abs() * if n + 1 == N { last_sign } else { 1.0 })
    };
    let size = f(sizes(1.0)).nearest.abs().max(f(sizes(-1.0)).nearest.abs());
    all.all(|it| it == 0.0 || (1.0 / TAME..=TAME).contains(&it.abs())).then_some(size * TERMS / precision)
}

/// The product of two shorter floats is exact in an `f64`.
#[inline]
fn times(format: Format, a: f64, b: f64) -> Exact {
    if format == Format::Double { product(a, b) } else { (a * b).into() }
}

fn negated(format: Format, value: Scalar) -> Scalar {
    match value {
        Scalar::Exact(bits) => Scalar::Exact(bits ^ u128::from(format.sign_bit())),
        Scalar::Between(low, high) => Scalar::Between(!high, !low),
        _ => value,
    }
}

fn absolute(format: Format, value: Scalar) -> Scalar {
    match value {
        Scalar::Exact(bits) => Scalar::Exact(bits & !u128::from(format.sign_bit())),
        Scalar::Between(_, ..0) => negated(format, value),
        Scalar::Between(low @ ..0, high) => Scalar::between(format, 0, high.max(!low)),
        _ => value,
    }
}

fn with_sign(format: Format, size: Scalar, sign: Scalar) -> Scalar {
    let is_negative = match sign {
        Scalar::Exact(bits) => bits as u64 & format.sign_bit() != 0,
        Scalar::Between(low, high) if (low < 0) == (high < 0) => low < 0,
        _ => return Scalar::vague(&[size, sign]),
    };
    if is_negative { negated(format, absolute(format, size)) } else { absolute(format, size) }
}

fn is_class(format: Format, value: Scalar, test: Scalar) -> Scalar {
    match (classes(format, value), test.exact().map(|it| it as u32)) {
        (0x3ff, _) | (_, None) => Scalar::vague(&[value, test]),
        (may_be, Some(test)) if may_be & test == 0 || may_be & !test == 0 => (may_be & test != 0).into(),
        _ => Scalar::Unknown,
    }
}

/// The two results of `frexp`, where they are fixed.
fn split(format: Format, rules: Rules, value: Scalar) -> Option<(f64, i32)> {
    Some(format.decode(value.exact()? as u64))
        .filter(|it| it.is_finite() || rules.is_definite)
        .map(libm::frexp)
}

fn extreme(format: Format, nans: Nans, operands: [Scalar; 2], pick: fn(i64, i64) -> i64) -> Scalar {
    let [a, b] = operands;
    match (a.ranks(format), b.ranks(format)) {
        (Some(x), Some(y)) => {
            let (low, high) = (pick(x.0, y.0), pick(x.1, y.1));
            let has_zero = |(low, high): Ranks| low <= 0 && high >= -1;
            match nans == Nans::Signalling && has_zero(x) && has_zero(y) && (x != y || x.0 != x.1) {
                true => Scalar::Between(low.min(-1), high.max(0)),
                false => Scalar::between(format, low, high),
            }
        }
        (x, y) => match (propagated(format, &operands), nans) {
            (Scalar::Nan { may_signal: true }, Nans::Signalling) => Scalar::Unknown,
            (Scalar::Nan { .. }, Nans::Signalling | Nans::None) if x.is_some() => a,
            (Scalar::Nan { .. }, Nans::Signalling | Nans::None) if y.is_some() => b,
            (other, _) => other,
        },
    }
}

/// What it makes of a NaN depends on the wave's mode.
fn median(format: Format, operands @ [a, b, c]: [Scalar; 3]) -> Scalar {
    if operands.iter().any(|it| it.ranks(format).is_none()) {
        return Scalar::vague(&operands);
    }
    let pick = |a, b, pick| extreme(format, Nans::Signalling, [a, b], pick);
    pick(pick(a, b, i64::min), pick(pick(a, b, i64::max), c, i64::min), i64::max)
}

impl Elementary {
    fn apply(self, format: Format, rules: Rules, operands: [Scalar; 2]) -> Scalar {
        let [Some(x), Some(y)] = operands.map(|it| Some(format.decode(it.exact()? as u64))) else {
            return Scalar::vague(&operands);
        };
        let relative =
            if format.width() == 16 { 16.0 / f64::from(1 << format.fraction_bits()) } else { 1.0 / 16384.0 };
        // Near their roots these have only an absolute accuracy.
        let (value, least_size) = match self {
            Elementary::Exp => (libm::exp(x), 0.0),
            Elementary::Exp2 => (libm::exp2(x), 0.0),
            Elementary::Exp10 => (libm::exp10(x), 0.0),
            Elementary::Log => (libm::log(x), 0.25),
            Elementary::Log2 => (libm::log2(x), 0.25),
            Elementary::Log10 => (libm::log10(x), 0.25),
            Elementary::Sin => (libm::sin(x), 4.0),
            Elementary::Cos => (libm::cos(x), 4.0),
            Elementary::Pow => (libm::pow(x, y), 0.0),
        };
        if rules.is_definite {
            return format.encode(value).into();
        }
        let is_in_domain = match self {
            Elementary::Sin | Elementary::Cos => x.abs() < 8.0,
            Elementary::Pow => x > 0.0,
            _ => true,
        };
        if !(is_in_domain && is_moderate(format, x) && is_moderate(format, value)) {
            return Scalar::Unknown;
        }
        let error = value.abs().max(least_size) * relative;
        Scalar::between(
            format,
            format.rank(format.encode(value - error)),
            format.rank(format.encode(value + error)),
        )
    }
}

impl FloatPredicate {
    /// In the order of LLVM's numbers.
    pub const NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
        "une", "true",
    ];

    #[inline(always)]
    pub fn apply(self, format: Format, rules: Rules, a: Scalar, b: Scalar) -> Scalar {
        let operands = [a, b].map(|it| rules.loosened(format, it));
        let outcomes = match operands.map(|it| it.ranks(format)) {
            [Some(a), Some(b)] => {
                // The two zeros are equal.
                let [a_low, a_high, b_low, b_high] =
                    [a.0, a.1, b.0, b.1].map(|rank| rank + i64::from(rank < 0));
                u8::from(a_low <= b_high && b_low <= a_high)
                    | u8::from(a_high > b_low) << 1
                    | u8::from(a_low < b_high) << 2
            }
            _ if matches!(propagated(format, &operands), Scalar::Nan { .. }) => 8,
            _ => return Scalar::vague(&operands),
        };
        if outcomes & self.0 == 0 || outcomes & !self.0 == 0 {
            (outcomes & self.0 != 0).into()
        } else {
            Scalar::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use wavecheck_core::seeded::Palette;

    use super::*;
    use crate::Leaf;

    fn apply(op: FloatOp, rules: Rules, operands: [f32; 3]) -> Scalar {
        op.apply(Format::Single, 32, rules, operands.map(|it| Scalar::Exact(it.to_bits().into())))
    }

    fn admits(set: Scalar, number: f32) -> Option<bool> {
        set.admits(Leaf::Float(Format::Single), number.to_bits().into())
    }

    #[test]
    fn fmuladd_admits_the_fused_and_the_unfused_result_and_little_else() {
        for n in 0..20_000 {
            let [a, b, c] = [0, 1, 2].map(|seed| f32::from_bits(Palette::Floats.word(seed, n)));
            for c in [c, -a * b] {
                let set = apply(FloatOp::MulAdd, Rules::default(), [a, b, c]);
                assert_eq!(
                    [a * b + c, a.mul_add(b, c), a * b + c + 0.01].map(|it| admits(set, it)),
                    [true, true, false].map(Some)
                );
                assert_eq!(
                    apply(FloatOp::Fma, Rules::default(), [a, b, c]),
                    Scalar::Exact(a.mul_add(b, c).to_bits().into())
                );
            }
        }
    }

    #[test]
    fn reassociation_admits_every_order_of_a_sum_and_little_else() {
        let rules = Rules { flags: Flags::REASSOC, ..Rules::default() };
        for terms @ [a, b, c] in [[1000.0, -999.0, 0.1], [0.3, 70_000.0, -70_000.0], [1.5, 2.25, 0.001]] {
            let first = apply(FloatOp::Add, rules, terms);
            let set = FloatOp::Add.apply(
                Format::Single,
                32,
                rules,
                [first, Scalar::Exact(c.to_bits().into()), Scalar::ZERO],
            );
            let sums = [a + b + c, a + (b + c), a + c + b, a + b + c + 5.0];
            assert_eq!(sums.map(|it| admits(set, it)), [true, true, true, false].map(Some));
        }
    }

    #[test]
    fn each_liberty_needs_its_flag() {
        let (strict, tiny) = (Rules::default(), f32::from_bits(5));
        let with = |flags| Rules { flags, ..strict };
        for (op, operands, liberal, result) in [
            (FloatOp::Add, [tiny, tiny, 0.0], Rules { flushes: [true, false], ..strict }, 0.0),
            (
                FloatOp::Mul,
                [f32::MIN_POSITIVE, 1_f32.next_down(), 0.0],
                Rules { flushes: [true, false], ..strict },
                0.0,
            ),
            (FloatOp::Mul, [-1.0, 0.0, 0.0], with(Flags::NSZ), 0.0),
            (FloatOp::Div, [1.0, 3.0, 0.0], with(Flags::ARCP), (1.0_f32 / 3.0).next_up()),
            (FloatOp::Add, [f32::NAN, 1.0, 0.0], with(Flags::NNAN), 7.0),
            (FloatOp::Add, [1e30, 1.0, 0.0], with(Flags::REASSOC), 7.0),
        ] {
            assert_eq!(admits(apply(op, strict, operands), result), Some(false), "{op:?}");
            assert_ne!(admits(apply(op, liberal, operands), result), Some(false), "{op:?}");
        }
    }
}
