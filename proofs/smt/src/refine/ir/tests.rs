//! Every result that a proof may take for a float operation is one that the interpreter allows.

use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::function::Mode;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_ir::cast::Cast;
use wavecheck_ir::float::{Elementary, FloatOp, FloatPredicate, Nans, Rounding, Rules};
use wavecheck_ir::{Elementwise, Flags, Format, Leaf, Scalar};

use super::floats::{Hints, apply};
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Sign, Source, SourceKind, with_arena};
use crate::refine::value::Value;
use crate::solve::samples::samples;

const FORMATS: [Format; 4] = [Format::Half, Format::BFloat, Format::Single, Format::Double];
const ROUNDINGS: [Rounding; 5] =
    [Rounding::NearestEven, Rounding::NearestAway, Rounding::Up, Rounding::Down, Rounding::TowardZero];

/// A function, the types of its first two operands and of its result, and how many operands it has.
type Case = (Elementwise, [Leaf; 3], usize);

fn cases(format: Format) -> Vec<Case> {
    use FloatOp::*;
    let (float, int) = (Leaf::Float(format), Leaf::Integer);
    let extremes = [Nans::Signalling, Nans::None, Nans::All].into_iter().flat_map(|it| [Min(it), Max(it)]);
    let elementary = [self::Elementary::Exp2, self::Elementary::Log2].map(FloatOp::Elementary);
    let unary =
        [Sqrt, Neg, Abs, Canonicalize, Mantissa].into_iter().chain(ROUNDINGS.map(Integral)).chain(elementary);
    let binary = [Add, Sub, Mul, Div, Rem, CopySign].into_iter().chain(extremes);
    let ops = unary
        .map(|it| (it, 1))
        .chain(binary.map(|it| (it, 2)))
        .chain([Fma, MulAdd, Median].map(|it| (it, 3)));
    let mut all = Vec::from_iter(ops.map(|(op, count)| (Elementwise::Float(op), [float; 3], count)));
    all.push((Elementwise::Float(Ldexp), [float, int(32), float], 2));
    all.push((Elementwise::Float(IsClass), [float, int(32), int(1)], 2));
    all.push((Elementwise::Float(Exponent), [float, float, int(32)], 1));
    all.extend((0..16).map(|it| (Elementwise::CompareFloats(FloatPredicate(it)), [float, float, int(1)], 2)));
    let mut cast = |cast, from, to| all.push((Elementwise::Cast(cast), [from, from, to], 1));
    for (sign, width) in
        [Sign::Signed, Sign::Unsigned].into_iter().flat_map(|it| [1, 8, 32, 64].map(|n| (it, n)))
    {
        cast(Cast::ToFloat(sign), int(width), float);
        cast(Cast::ToSaturatedInteger(sign), float, int(width));
        ROUNDINGS.into_iter().for_each(|it| cast(Cast::ToInteger(sign, it), float, int(width)));
    }
    for other in FORMATS.into_iter().filter(|it| it.width() != format.width()) {
        ROUNDINGS.into_iter().for_each(|it| cast(Cast::Refloat(it), float, Leaf::Float(other)));
    }
    all
}

fn mode(flushes: bool) -> Mode {
    let descriptor = Descriptor([0; Descriptor::BYTES]).with(Setting::IEEE_MODE, 1);
    let descriptor = descriptor.with(Setting::FLOAT_MODE, if flushes { 0 } else { 0xf0 });
    Mode::new("gfx900".parse::<Target>().unwrap(), &descriptor, false)
}

/// An input on which `value` allows what the interpreter does not.
fn excess(
    value: Value,
    case: Case,
    rules: Rules,
    operands: [Expr; 3],
    inputs: &mut [Valuation],
) -> Option<String> {
    let (function, leaves @ [.., to], _) = case;
    inputs.iter_mut().find_map(|input| {
        let given = operands.map(|it| input.value(it));
        let allowed = function.apply(leaves, rules, given.map(Scalar::Exact));
        let is_wrong =
            |it: &Expr| input.holds(value.admits(*it)) && allowed.admits(to, input.value(*it)) == Some(false);
        let other_sign = (to.width() > 1).then(|| value.bits.negative());
        let wrong = [value.bits].into_iter().chain(other_sign).find(is_wrong);
        (wrong.is_some() || input.holds(value.is_poison) && allowed.admits(to, 0).is_some()).then(|| {
            format!(
                "{case:?} under {rules:?} gives {:#x} for {given:x?}, not {allowed:x?}",
                input.value(value.bits)
            )
        })
    })
}

/// The results for each case, and for each choice among them, on several sets of operands.
fn for_each_result(mut check: impl FnMut(Value, Case, Rules, [Expr; 3], &mut [Valuation])) {
    let flags = [Flags::empty(), Flags::NSZ, Flags::NNAN | Flags::NINF, Flags::AFN, Flags::CONTRACT];
    let liberties = flags.map(|it| (it, 0)).into_iter().chain([(Flags::empty(), 1)]);
    for ((flags, ulps), flushes) in liberties.flat_map(|it| [(it, false), (it, true)]) {
        let rules = Rules { flags, ulps, flushes: [flushes; 2], is_definite: false };
        for case @ (function, leaves, count) in FORMATS.into_iter().flat_map(cases) {
            // Only these can have `!fpmath` that matters.
            if ulps > 0 && !matches!(function, Elementwise::Float(FloatOp::Div | FloatOp::Sqrt)) {
                continue;
            }
            with_arena(WaveSize::W64, || {
                let (source, mut inputs) = (Source::named("operands", SourceKind::Plain), samples(&[]));
                for (set, choice) in (0..14).map(|it| (it, it as usize)) {
                    let width = |n: usize| leaves[usize::from(n == 1)].width();
                    let operand = |n: usize| source.bits(64 * (3 * set + n as u32), width(n));
                    let operands =
                        [0, 1, 2].map(|n| if n < count { operand(n) } else { Expr::zero(width(n)) });
                    let mut operands = operands;
                    if let (Leaf::Float(format), 10.., 2) = (leaves[1], set, count) {
                        operands[choice % 2] =
                            operands[1].like(format.encode([-0.0, 0.0, 1.0, -1.0][choice % 4]).into());
                    }
                    let mut hints = Hints::new(&[], Vec::new());
                    hints.fixed_choice = Some(choice);
                    if let Ok(value) =
                        apply(function, leaves, (rules, mode(flushes)), operands.map(Value::from), &mut hints)
                    {
                        check(value, case, rules, operands, &mut inputs);
                    }
                }
            });
        }
    }
}

#[test]
fn the_interpreter_allows_every_result() {
    let (mut faults, mut count) = (Vec::new(), 0);
    for_each_result(|value, case, rules, operands, inputs| {
        count += 1;
        faults.extend(excess(value, case, rules, operands, inputs));
    });
    faults.dedup_by(|a, b| a.split("under").next() == b.split("under").next());
    assert!(
        count > 20_000 && faults.is_empty(),
        "of {count}:\n{}",
        faults[..faults.len().min(40)].join("\n")
    );
}

#[test]
fn a_sum_that_is_off_by_one_unit_is_not_allowed() {
    with_arena(WaveSize::W64, || {
        let case @ (function, leaves, _) =
            (Elementwise::Float(FloatOp::Add), [Leaf::Float(Format::Single); 3], 2);
        let source = Source::named("operands", SourceKind::Plain);
        let (operands, rules) = ([source.bits(0, 32), source.bits(32, 32), Expr::zero(32)], Rules::default());
        let mut hints = Hints::new(&[], Vec::new());
        let sum =
            apply(function, leaves, (rules, mode(false)), operands.map(Value::from), &mut hints).unwrap();
        let wrong = Value { bits: sum.bits ^ sum.bits.like(1), ..sum };
        assert_eq!(excess(sum, case, rules, operands, &mut samples(&[])), None);
        assert!(excess(wrong, case, rules, operands, &mut samples(&[])).is_some());
    });
}
