//! The MODE register, and what it and the output modifiers do around a function.
//!
//! A function is defined for the usual case: it rounds to nearest, keeps denormals, and gives one canonical NaN.
//! That keeps it free of branches. [`Mode::correct`] then puts right the few results that the hardware gives
//! otherwise. docs/errata.md has the source of each rule.

use half::f16;
use rustc_apfloat::Round;
use wavecheck_core::number::Number;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::Cause;

use super::integers::pack;
use super::rounding::Rounding;
use super::{
    Conversion, FloatOp, Function, Inputs, Kind, Meaning, MixedOp, NanRule, Operand, Recoding, Saturation,
    VectorOp,
};
use crate::descriptor::{Descriptor, Setting};
use crate::target::{Feature, Target};

/// Two bits for f32, and then two for f16 and f64.
const ROUND: u32 = 0xf;
/// As `ROUND`. The first bit of each two keeps the denormals of sources, and the second those of results.
const DENORM: u32 = 0xf0;
const DENORM_16_64: u32 = 0xc0;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const FP16_OVERFLOW: u32 = 1 << 23;
/// `LOD_CLAMPED`, and a bit that serves pixel shaders or prefetching. Neither changes a value.
const INERT: u32 = 1 << 10 | 1 << 24;

/// A wave's MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    /// A target that lacks `DX10_CLAMP` and `IEEE` has them set here.
    register: u32,
    pub(super) target: Target,
    pub(super) has_canonical_nans: bool,
}

/// What an instruction does to a float result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputModifiers {
    /// `omod` multiplies it by two to this power.
    pub scale: i8,
    /// Then it is clamped to 0..=1.
    pub clamp: bool,
}

impl OutputModifiers {
    pub const NONE: OutputModifiers = OutputModifiers { scale: 0, clamp: false };
}

impl Mode {
    /// Where `GPR_IDX_EN`, `VSKIP` and the three bits of the branch stack's pointer start.
    pub const INDEXING: u32 = 27;
    pub const VECTOR_SKIP: u32 = 28;
    pub const BRANCH_STACK: u32 = 29;

    /// The mode that a kernel's waves start in.
    pub fn new(target: Target, descriptor: &Descriptor, has_canonical_nans: bool) -> Mode {
        let settings = [
            (Setting::FLOAT_MODE, ROUND),
            (Setting::DX10_CLAMP, DX10_CLAMP),
            (Setting::IEEE_MODE, IEEE),
            (Setting::FP16_OVERFLOW, FP16_OVERFLOW),
        ];
        let fixed = if target.has(Feature::IeeeMode) { 0 } else { DX10_CLAMP | IEEE };
        let fields =
            settings.map(|(setting, field)| (descriptor.get(setting) as u32) << field.trailing_zeros());
        Mode {
            register: fields.into_iter().fold(fixed, |all, field| all | field),
            target,
            has_canonical_nans,
        }
    }

    /// The bits that the target has and that the model knows.
    fn known_bits(self) -> u32 {
        let with = |feature, bits| if self.target.has(feature) { bits } else { 0 };
        (ROUND | DENORM | FP16_OVERFLOW | INERT)
            | with(Feature::IeeeMode, DX10_CLAMP | IEEE)
            | with(Feature::GprIndexing, u32::MAX << Mode::INDEXING)
    }

    pub fn field(self, start: u32, width: u32) -> u64 {
        Value::new((self.register & self.known_bits()).into()).field(start, width).bits
    }

    /// Fails if it would set a bit that the model does not know.
    pub fn with_field(self, start: u32, width: u32, bits: u64) -> Result<Mode, Cause> {
        let written = Value::new(self.field(0, 32)).with_field(start, width, Value::new(bits)).bits as u32;
        match written & !self.known_bits() {
            0 => Ok(Mode { register: written | self.register & !self.known_bits(), ..self }),
            unknown => Err(Cause::Unsupported(format!("bit {} of MODE", unknown.trailing_zeros()))),
        }
    }

    /// Whether vector instructions are skipped, or have their registers indexed.
    #[inline]
    pub fn steers_vectors(self) -> bool {
        self.register >> Mode::INDEXING & 3 != 0
    }

    /// Whether this is the mode for which functions are defined.
    #[inline]
    pub fn is_usual(self) -> bool {
        self.register & (ROUND | DENORM | IEEE | FP16_OVERFLOW) == DENORM | IEEE
    }

    pub(super) fn is_ieee(self) -> bool {
        self.register & IEEE != 0
    }

    /// The two bits of `ROUND` or `DENORM` that apply to a float of this kind.
    fn for_kind(self, field: u32, kind: Kind) -> u32 {
        self.register >> (field.trailing_zeros() + if kind.width == 32 { 0 } else { 2 }) & 3
    }

    pub fn flushes_input(self, kind: Kind) -> bool {
        kind.float && self.for_kind(DENORM, kind) & 1 == 0
    }

    pub fn flushes_output(self, kind: Kind) -> bool {
        kind.float && self.for_kind(DENORM, kind) & 2 == 0
    }

    #[inline]
    pub fn input<B: Number>(self, kind: Kind, x: B) -> B {
        if self.flushes_input(kind) { flush_denormal(kind, x) } else { x }
    }

    #[inline]
    pub fn output<B: Number>(self, kind: Kind, x: B) -> B {
        if self.flushes_output(kind) { flush_denormal(kind, x) } else { x }
    }

    /// Source `n`, as the function gets it.
    #[inline]
    pub fn source<B: Number>(self, meaning: &Meaning, n: usize, x: B) -> B {
        if meaning.unflushed[n] { x } else { self.input(meaning.sources[n], x) }
    }

    /// A result, as the output modifiers get it.
    #[inline]
    pub fn result<B: Number>(self, meaning: &Meaning, x: B) -> B {
        if meaning.unflushed[3] { x } else { self.output(meaning.result, x) }
    }

    fn rounding(self, kind: Kind) -> Rounding {
        let directions =
            [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];
        Rounding {
            direction: directions[self.for_kind(ROUND, kind) as usize],
            flushes: self.flushes_output(kind),
        }
    }

    /// Fails unless the model knows what the function does in this mode.
    pub fn check(self, meaning: &Meaning) -> Result<(), Cause> {
        let [single, double] = [f32::KIND, f64::KIND].map(|kind| self.for_kind(ROUND, kind));
        Err(Cause::Unsupported(String::from(match meaning.function {
            // LLVM sets the field of the source for this, though every other result follows its own.
            Function::Convert(Conversion::F32F64) if single != double => {
                "this conversion under two rounding modes"
            }
            Function::MixedFloat(MixedOp::MadToF16) if single | double != 0 => {
                "this instruction's directed rounding"
            }
            _ => return Ok(()),
        })))
    }

    /// Whether [`Mode::correct`] may change a result that is neither a NaN nor the least normal number.
    pub fn changes(self, meaning: &Meaning) -> bool {
        meaning.has_floats && self.register & (ROUND | DENORM_16_64 | FP16_OVERFLOW) != DENORM_16_64
            || !self.is_ieee() && matches!(meaning.function, Function::FloatExtreme(..))
    }

    /// All that an instruction does in one lane: the result and the flag, from the sources and the flag.
    pub fn apply(self, meaning: &Meaning, modifiers: OutputModifiers, mut inputs: [Value; 4]) -> [Value; 2] {
        (0..3).for_each(|n| inputs[n].bits = self.source(meaning, n, inputs[n].bits));
        let ([result, flag], [a, b, c, given]) = (meaning.apply(inputs), inputs.map(|it| it.bits));
        let correct = self.correct(meaning, Inputs { sources: [a, b, c], flag: given != 0 }, result.bits);
        [Value { bits: self.modify(meaning, modifiers, self.result(meaning, correct)), ..result }, flag]
    }

    pub(super) fn evaluate(self, function: Function, sources: [u64; 3]) -> u64 {
        let inputs = Inputs { sources, flag: false };
        self.correct(&Meaning::of(function), inputs, function.apply(inputs).0)
    }

    /// The hardware's result, where the function gave `usual`.
    pub fn correct(self, meaning: &Meaning, inputs: Inputs<u64>, usual: u64) -> u64 {
        use Conversion::*;
        let (kind, [a, b, c]) = (meaning.result, inputs.sources);
        let result = match meaning.function {
            Function::Convert(PackedRtzF16F32 | PackedF16F32 | PackedBf16F32)
            | Function::Vector(VectorOp::Pack) => pack(
                16,
                [0, 1].map(|n| self.correct_half(meaning, inputs.sources[n], usual >> (16 * n) & 0xffff)),
            ),
            Function::Convert(F32HighF16) => {
                return self
                    .evaluate(Function::Convert(F32F16), [self.input(f16::KIND, a >> 16 & 0xffff), 0, 0]);
            }
            Function::Convert(PackedU8F32) => {
                meaning
                    .function
                    .apply(Inputs { sources: [self.rounding(f32::KIND).to_whole(a), b, c], ..inputs })
                    .0
            }
            Function::Recode(recoding) if self.register & FP16_OVERFLOW != 0 => {
                let has_all = self.target.has(Feature::Fp8SaturatesInfinity) && recoding.to.width() == 8;
                let saturation = if has_all { Saturation::All } else { Saturation::Finite };
                Function::Recode(Recoding { saturation, ..recoding }).apply(inputs).0
            }
            Function::FloatExtreme(op, NanRule::Signalling, ty) if !self.is_ieee() => {
                Function::FloatExtreme(op, NanRule::Never, ty).apply(inputs).0
            }
            _ if kind.float && !kind.is_nan(usual) => self.rounding(kind).redo(meaning, inputs, usual),
            _ => usual,
        };
        match kind {
            Kind { float: false, .. } => result,
            _ if kind.is_nan(result) => self.nan(meaning, inputs.sources, result),
            _ if self.saturates(kind, result) && is_overflow(meaning, inputs.sources) => result - 1,
            _ => result,
        }
    }

    /// One of two 16-bit floats that are packed, each from a source of its own.
    fn correct_half(self, meaning: &Meaning, source: u64, half: u64) -> u64 {
        let from = meaning.sources[0];
        let source = source & low_bits(from.width);
        match meaning.function {
            _ if from.is_nan(source) => self.packed_nan(meaning.function, source),
            Function::Convert(Conversion::PackedBf16F32) | Function::Vector(_) => half,
            _ if self.saturates(f16::KIND, half) && from.decode(source).is_finite() => half - 1,
            _ => self.output(f16::KIND, half),
        }
    }

    /// Whether `FP16_OVFL` would make this result the greatest number, if it came of an overflow.
    fn saturates(self, kind: Kind, x: u64) -> bool {
        self.register & FP16_OVERFLOW != 0 && kind.width == 16 && kind.magnitude(x) == kind.infinity()
    }

    /// [`Mode::apply`] up to the output modifiers, for a solver. It leaves out which NaN is given, and that a result may be
    /// flushed that has rounded up to the least normal number. In a mode that is rare it is an uninterpreted function.
    pub fn unmodified<B: Number>(self, meaning: &Meaning, inputs: Inputs<B>) -> (B, B::Truth) {
        use Conversion::*;
        let has_halves =
            matches!(meaning.function, Function::Convert(PackedRtzF16F32 | PackedF16F32 | F32HighF16));
        let flushes_halves = has_halves && self.register & DENORM_16_64 != DENORM_16_64;
        if meaning.has_floats && self.register & (ROUND | FP16_OVERFLOW) != 0 || flushes_halves {
            let (name, meaning, [a, b, c]) =
                (format!("{:?} in mode {:#x}", meaning.function, self.register), *meaning, inputs.sources);
            let exact = move |all: [u64; 4]| {
                self.apply(&meaning, OutputModifiers::NONE, all.map(Value::new)).map(|it| it.bits)
            };
            let [result, flag] =
                B::uninterpreted(&["directed rounding", &name], [a, b, c, B::from_truth(inputs.flag)], exact);
            return (result.low(meaning.result.width), flag.bit(0));
        }
        let quieted = |x: B| x | B::select(x.is_nan::<f16>(), B::wide(f16::KIND.quiet_bit()), 0.into());
        let sources = [0, 1, 2].map(|n| self.source(meaning, n, inputs.sources[n]));
        let (function, sources) = match meaning.function {
            Function::FloatExtreme(op, NanRule::Signalling, ty) if !self.is_ieee() => {
                (Function::FloatExtreme(op, NanRule::Never, ty), sources)
            }
            function @ Function::Vector(VectorOp::Pack) if self.is_ieee() => (function, sources.map(quieted)),
            function => (function, sources),
        };
        let (result, flag) = function.apply(Inputs { sources, ..inputs });
        (self.result(meaning, result), flag)
    }

    /// Applies the output modifiers.
    #[inline]
    pub fn modify<B: Number>(
        self,
        meaning: &Meaning,
        OutputModifiers { scale, clamp }: OutputModifiers,
        x: B,
    ) -> B {
        let kind = meaning.result;
        let obeys_scale =
            || !self.target.has(Feature::IeeeMode) || !self.is_ieee() && self.flushes_output(kind);
        let x = if scale != 0 && obeys_scale() { self.scaled(meaning, scale, x) } else { x };
        if !clamp {
            return x;
        }
        let [infinity, one] = [kind.infinity(), kind.one()].map(B::wide);
        let stays_nan = infinity.below(x.low(kind.width - 1)) & (self.register & DX10_CLAMP == 0).into();
        // What is above infinity is a NaN, or a number with a sign.
        B::select(stays_nan, x, B::select(infinity.below(x), 0.into(), B::select(x.below(one), x, one)))
    }

    /// `omod` takes a denormal and -0 for +0, and flushes what it makes a denormal.
    fn scaled<B: Number>(self, meaning: &Meaning, scale: i8, x: B) -> B {
        let (kind, size) = (meaning.result, x.low(meaning.result.width - 1));
        let [infinity, least_normal] = [kind.infinity(), kind.least_normal()].map(B::wide);
        let moved = size.wrapping_add(B::wide((i64::from(scale) * kind.least_normal() as i64) as u64));
        let overflowed = |is_negative: bool| {
            // The transcendental unit always rounds to nearest.
            let stays_finite =
                !meaning.function.is_transcendental() && self.rounding(kind).truncates(is_negative);
            B::wide(kind.infinity() - u64::from(stays_finite || self.saturates(kind, kind.infinity())))
        };
        let large = B::select(
            moved.below(infinity),
            moved,
            B::select(x.bit(kind.width - 1), overflowed(true), overflowed(false)),
        );
        let scaled = (x ^ size) | B::select(moved.below(least_normal), 0.into(), large);
        B::select(size.below(least_normal), 0.into(), B::select(size.below(infinity), scaled, x))
    }
}

/// Whether an infinite `f16` result is no true infinity, as one from an infinity or from a division by zero is.
fn is_overflow(meaning: &Meaning, sources: [u64; 3]) -> bool {
    let value = |n: usize| if meaning.sources[n].float { meaning.sources[n].decode(sources[n]) } else { 0.0 };
    let are_finite = (0..3).all(|n| value(n).is_finite());
    match meaning.function {
        Function::Float(FloatOp::Rcp | FloatOp::Rsq | FloatOp::Log, _) => are_finite && value(0) != 0.0,
        Function::Float(FloatOp::DivFixup, _) => value(1) != 0.0 && value(2).is_finite(),
        Function::FloatDot(_) => {
            let halves = [sources[0], sources[0] >> 16, sources[1], sources[1] >> 16];
            are_finite && halves.into_iter().all(|half| f16::KIND.decode(half).is_finite())
        }
        // It has seen to that itself.
        Function::Recode(_) => false,
        _ => are_finite,
    }
}

/// For a float of this kind.
#[inline]
pub fn flush_denormal<B: Number>(kind: Kind, x: B) -> B {
    match kind.width {
        16 => x.flush_denormal::<f16>(),
        32 => x.flush_denormal::<f32>(),
        _ => x.flush_denormal::<f64>(),
    }
}
