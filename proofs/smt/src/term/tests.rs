//! Every one-lane function of AMD's runs on terms, and gives there what it gives on numbers.

use std::collections::HashSet;

use wavecheck_amd::function::{
    AtomicOp, BitOp, Conversion, Extreme, FloatOp, Function, Inputs, Integer, IntegerOp, Kind, Logic,
    Meaning, MixedOp, NanRule, Precision, Relation, ScalarOp, Test, VectorOp, Width,
};
use wavecheck_core::number::Number;
use wavecheck_core::seeded::mix;
use z3::ast::Ast;

use super::*;
use crate::{Claim, Outcome, Proof, Property, Settings};

fn all_functions() -> Vec<Function> {
    fn each<A: Copy, B: Copy>(a: &[A], b: &[B], make: impl Fn(A, B) -> Function) -> Vec<Function> {
        a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b))).map(|(a, b)| make(a, b)).collect()
    }
    let tests: Vec<Test> = Relation::ALL.iter().flat_map(|&it| [Test::Is(it), Test::IsNot(it)]).collect();
    let extremes = |&rule| each(Extreme::ALL, Precision::ALL, |op, ty| Function::FloatExtreme(op, rule, ty));
    [
        each(Logic::ALL, Width::ALL, Function::Logic),
        each(Logic::ALL, Width::ALL, Function::ScalarLogic),
        each(&[0x96, 0xca, 0x01], Width::ALL, Function::TruthTable),
        each(IntegerOp::ALL, Integer::ALL, Function::Integer),
        each(Extreme::ALL, Integer::ALL, Function::IntegerExtreme),
        each(&tests, Integer::ALL, Function::CompareIntegers),
        each(&[4, 8, 16], &[[false; 3], [true, false, true], [true; 3]], Function::Dot),
        each(&[8], &[[false; 3], [true; 3]], Function::SaturatingDot),
        VectorOp::ALL.iter().filter_map(|&op| Function::Vector(op).clamped()).collect(),
        VectorOp::ALL.iter().copied().map(Function::Vector).collect(),
        ScalarOp::ALL.iter().copied().map(Function::Scalar).collect(),
        each(BitOp::ALL, Width::ALL, Function::ScalarBits),
        each(AtomicOp::ALL, Width::ALL, Function::Atomic),
        each(FloatOp::ALL, Precision::ALL, Function::Float),
        NanRule::ALL.iter().flat_map(extremes).collect(),
        each(&tests, Precision::ALL, Function::CompareFloats),
        MixedOp::ALL.iter().copied().map(Function::MixedFloat).collect(),
        Conversion::ALL.iter().copied().map(Function::Convert).collect(),
    ]
    .concat()
}

fn edge_values(Kind { width, float }: Kind) -> Vec<u64> {
    let positive = match (float, width) {
        (_, 0) => return vec![0],
        (false, _) => vec![0, 1, 9, 12, u64::from(width) - 1, 0x14_0004, 0x80_0000, low_bits(width - 1)],
        (true, 16) => vec![0, 1, 0x3c00, 0x4100, 0x7bff, 0x7c00, 0x7c01, 0x7e00],
        (true, 32) => {
            vec![0, 1, 0x3f80_0000, 0x4f00_0000, 0x7f7f_ffff, 0x7f80_0000, 0x7f80_0001, 0x7fc0_0000]
        }
        (true, _) => {
            vec![0, 1, 0x3ff << 52, 0x41e << 52, (0x7ff << 52) - 1, 0x7ff << 52, 0x7ff << 52 | 1, 0xfff << 51]
        }
    };
    positive.iter().flat_map(|it| [it & low_bits(width), (it | 1 << (width - 1)) & low_bits(width)]).collect()
}

#[test]
fn every_function_agrees_with_the_numbers_on_edge_values() {
    for function in all_functions() {
        let edges = Meaning::of(function).sources.map(edge_values);
        let pick = |round: u64, n: usize| edges[n][mix(3 * round + n as u64) as usize % edges[n].len()];
        let cases: HashSet<_> =
            (0..48).map(|round| ([0, 1, 2].map(|n| pick(round, n)), round % 2 == 0)).collect();
        for (sources, flag) in cases {
            let expected = function.apply::<u64>(Inputs { sources, flag });
            // As nodes, the constants are not folded here, and z3 has to evaluate the whole term.
            let nodes = sources.map(|bits| Term::<64>::new(BV::from_u64(bits, 64)));
            let (result, outcome) =
                function.apply(Inputs { sources: nodes, flag: Fact::new(Bool::from_bool(flag)) });
            let found = result.node().simplify().as_u64().zip(outcome.node().simplify().as_bool());
            assert_eq!(found, Some(expected), "{function:?} of {sources:#x?} and {flag}");

            let (result, outcome) =
                function.apply(Inputs { sources: sources.map(Term::<64>::Known), flag: flag.into() });
            assert!(
                (result, outcome) == (Term::Known(expected.0), expected.1.into()),
                "{function:?}, folded"
            );
        }
        forget_all();
    }
}

#[test]
fn every_function_runs_on_unknowns() {
    for function in all_functions() {
        let [a, b, c, flag] = ["a", "b", "c", "flag"].map(Term::<64>::unknown);
        let (result, flag) = function.apply(Inputs { sources: [a, b, c], flag: flag.bit(0) });
        let is_constant = matches!(
            function,
            Function::CompareIntegers(Test::Is(op) | Test::IsNot(op), _)
            | Function::CompareFloats(Test::Is(op) | Test::IsNot(op), _)
                if op == Relation::Never || op == Relation::Ordered
        );
        assert!(is_constant || result.known().is_none() || matches!(flag, Fact::Node(_)), "{function:?}");
        forget_all();
    }
}

/// That the first function of `a` and `b` is the second of `b` and `a`.
struct Mirrors([Function; 2]);

impl Property for Mirrors {
    const IS_WIDE: bool = true;

    fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [a, b] = ["a", "b"].map(input);
        let apply =
            |n: usize, a, b| self.0[n].apply(Inputs { sources: [a, b, 0.into()], flag: false.into() }).0;
        Ok(Claim::new(true.into(), [("they agree", apply(0, a, b).equals(apply(1, b, a)))]))
    }
}

#[test]
fn z3_proves_what_holds_of_functions_and_no_more() {
    let float = |op| Function::Float(op, Precision::F32);
    let min = Function::FloatExtreme(Extreme::Min, NanRule::Never, Precision::F32);
    for (functions, holds) in [
        ([float(FloatOp::Sub), float(FloatOp::SubRev)], true),
        ([float(FloatOp::Sub), float(FloatOp::Sub)], false),
        ([min, min], true),
        ([Function::Vector(VectorOp::SadU32); 2], true),
        ([Function::Vector(VectorOp::Bcnt); 2], false),
    ] {
        let (outcome, _) = Proof::new(String::new(), Mirrors(functions)).run(Settings::default());
        assert_eq!(outcome == Outcome::Proved, holds, "{functions:?}: {outcome:?}");
    }
}
