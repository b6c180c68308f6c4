//! Oracles for the text form of allocation problems. Each panics if it does not hold.

use wavecheck_check::execute::{Runs, execute};
use wavecheck_check::{Verdict, well_formed};
use wavecheck_core::problem::{
    Allocation, Bank, Class, InstId, Kind, MaskEffect, MaskRef, Problem, RegisterSet,
};
use wavecheck_impl::alloc::allocate;
use wavecheck_interop::problem::{Function, Names, parse, print};

/// The executor holds every byte in 64 lanes, which is too slow to fuzz with beyond this.
const MOST_BYTES_TO_RUN: usize = 1 << 14;

/// Any text gives an error that points into it, or problems that can be printed, checked and allocated.
pub fn parse_problem(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let functions = match parse(&text) {
        Ok(functions) => functions,
        Err(error) => return assert!(text.get(error.span.range()).is_some()),
    };
    for function @ Function { problem, allocation, names, .. } in &functions {
        assert_round_trip(problem, allocation.as_ref().filter(|it| well_formed(problem, it).is_ok()), names);
        allocation.iter().for_each(|given| assert_checker_is_sound(problem, given));
        // The lanes' edges may be a lie, so the checker may refuse what the allocator makes.
        if let Ok(Ok(made)) = function.validate_for_allocation().map(|()| allocate(problem)) {
            assert_eq!(well_formed(problem, &made), Ok(()));
            assert_round_trip(problem, Some(&made), names);
            assert_checker_is_sound(problem, &made);
        }
    }
}

/// What the checker passes must pass the executor.
fn assert_checker_is_sound(problem: &Problem, allocation: &Allocation) {
    let values = problem.values.values().map(|value| usize::from(value.bytes));
    let banks = problem.banks.iter().map(|(id, bank)| bank.bytes() + allocation.slot_bytes[id] as usize);
    if wavecheck_check::check(problem, allocation) == Verdict::Holds
        && values.chain(banks).sum::<usize>() <= MOST_BYTES_TO_RUN
    {
        let ran = execute(problem, allocation, Runs { seed: 0, least: 3, most: 3 });
        assert_eq!(ran.err(), None, "in\n{}", print(problem, Some(allocation), &Names::default()));
    }
}

/// Compares the structures, since equal texts would not show what the printer leaves out.
pub fn assert_round_trip(problem: &Problem, allocation: Option<&Allocation>, names: &Names) {
    let text = print(problem, allocation, names);
    let functions = parse(&text).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    let [read] = &functions[..] else { panic!("not one function in\n{text}") };
    assert!(canonical(&read.problem) == canonical(problem), "another problem is read from\n{text}");
    if let Some(ours) = allocation {
        let theirs = read.allocation.as_ref().expect("the text has an allocation");
        assert_eq!((&theirs.locations, &theirs.edits), (&ours.locations, &ours.edits), "in\n{text}");
        assert!(problem.insts().keys().all(|it| theirs.omitted.contains(it) == ours.omitted.contains(it)));
        assert!(problem.banks.keys().all(|it| theirs.slot_bytes[it] == ours.slot_bytes[it]));
    }
    assert_eq!(print(&read.problem, allocation.and(read.allocation.as_ref()), &read.names), text);
}

/// What a problem means, without the capacities of its sets, the numbers of its pure functions, and
/// the order of its mask effects' inputs.
fn canonical(problem: &Problem) -> impl PartialEq {
    let trimmed = |set: &RegisterSet| set.ones().collect::<RegisterSet>();
    let banks = problem.banks.values().map(|it| Bank { allocatable: trimmed(&it.allocatable), ..it.clone() });
    let classes =
        problem.classes.values().map(|it| Class { registers: trimmed(&it.registers), ..it.clone() });
    let clobbers = problem.clobbers.values().map(|sets| {
        let registers = sets.iter().flat_map(|(bank, set)| set.ones().map(move |register| (bank, register)));
        registers.collect::<Vec<_>>()
    });
    let insts = problem.insts().keys().map(|inst| {
        let first_alike = |kind| problem.insts().keys().find(|&other| problem.kind(other) == kind);
        let kind: Result<Kind, Option<InstId>> = match problem.kind(inst) {
            pure @ Kind::Pure(_) => Err(first_alike(pure)),
            kind => Ok(kind),
        };
        let effects: Vec<_> = problem.effects(inst).iter().map(|it| (it.result, true_cases(it))).collect();
        (kind, problem.operands(inst).to_vec(), effects)
    });
    let machine = (problem.wave, Vec::from_iter(banks), Vec::from_iter(classes), Vec::from_iter(clobbers));
    (machine, problem.values.clone(), problem.blocks.clone(), Vec::from_iter(insts))
}

/// The sets of inputs that give a one when they alone are set, among the inputs that matter.
fn true_cases(effect: &MaskEffect) -> Vec<Vec<u32>> {
    let key = |input: usize| match effect.inputs[input] {
        MaskRef::Operand(index) => index.into(),
        MaskRef::Exec => 1 << 16,
        MaskRef::Unknown => 1 << 17,
    };
    let case = |row: u8| {
        let mut set: Vec<u32> = (0..3).filter(|&at| effect.uses(at) && row >> at & 1 == 1).map(key).collect();
        set.sort_unstable();
        set
    };
    let mut cases: Vec<_> = (0..8).filter(|row| effect.table >> row & 1 == 1).map(case).collect();
    cases.sort();
    cases.dedup();
    cases
}

#[cfg(test)]
mod tests {
    use arbitrary::{Arbitrary, Unstructured};
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};
    use wavecheck_core::source::Span;

    use wavecheck_impl::alloc::allocate_with;

    use super::*;
    use crate::generate::{RawProblem, SEED_BYTES};

    const SAMPLES: [&str; 3] = [
        include_str!("../../corpus/problems/spill-in-branch.problem"),
        include_str!("../../corpus/problems/operands.problem"),
        include_str!("../../corpus/problems/regions.problem"),
    ];
    const NUMBERS: [&str; 16] =
        ["0", "1", "2", "3", "4", "6", "8", "16", "63", "64", "255", "511", "512", "4096", "32768", "65535"];
    const ATTRIBUTES: [&str; 20] = [
        "fresh",
        "all-lanes",
        "whole-wave",
        "swap",
        "lingers",
        "excess-bytes(2)",
        "excess-bytes(255)",
        "bytes(1..3)",
        "stride(1, 2, 0)",
        "hint(600)",
        "max-registers(1)",
        "home(v1)",
        "home(s0+2)",
        "spills(never)",
        "spills(bank s)",
        "follows(v, 4)",
        "numbered(999)",
        "allocatable(1)",
        "occupancy(0:0)",
        "lane-successors()",
    ];

    fn generated(bytes: &[u8]) -> RawProblem {
        <RawProblem as Arbitrary>::arbitrary(&mut Unstructured::new(bytes)).unwrap()
    }

    /// Makes a slip such as a compiler's printer or its author could, so that the text often still parses.
    fn slip(text: &str, (kind, at, with): (u8, Index, Index)) -> String {
        let mut lines: Vec<String> =
            text.lines().map(|it| it.split(';').next().unwrap_or(it).to_owned()).collect();
        let (line, other) = (at.index(lines.len()), with.index(lines.len()));
        match kind % 8 {
            0 => lines[line].clear(),
            1 => lines[line] = lines[other].clone(),
            2 | 3 => lines[line] += &format!(" {}", with.get(&ATTRIBUTES)),
            kind => {
                let is_number = kind < 6;
                let is_part =
                    |c: char| if is_number { c.is_ascii_digit() } else { c.is_alphanumeric() || c == '%' };
                let words: Vec<&str> = text.split(|c| !is_part(c)).filter(|it| !it.is_empty()).collect();
                let old = *at.get(&words);
                let alike: Vec<&str> = words.into_iter().filter(|it| it[..1] == old[..1]).collect();
                let new = if is_number { with.get(&NUMBERS) } else { with.get(&alike) };
                let Span { start, end } = Span::of(old, text);
                return [&text[..start], new, &text[end..]].concat();
            }
        }
        lines.join("\n")
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_generated_problem_reads_back(bytes in proptest::collection::vec(any::<u8>(), 0..SEED_BYTES)) {
            let RawProblem { problem, fast_paths } = generated(&bytes);
            assert_round_trip(&problem, None, &Names::default());
            assert_round_trip(&problem, Some(&allocate_with(&problem, fast_paths).unwrap()), &Names::default());
        }

        #[test]
        fn a_sample_with_slips_causes_no_panic(sample: Index, slips in proptest::collection::vec(any::<(u8, Index, Index)>(), 1..4)) {
            let text = slips.into_iter().fold(sample.get(&SAMPLES).to_string(), |text, it| slip(&text, it));
            parse_problem(text.as_bytes());
        }

        #[test]
        fn a_generated_problem_with_a_slip_causes_no_panic(bytes in proptest::collection::vec(any::<u8>(), 0..200), it: (u8, Index, Index)) {
            let text = print(&generated(&bytes).problem, None, &Names::default());
            parse_problem(slip(&text, it).as_bytes());
        }
    }
}
