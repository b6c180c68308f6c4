//! The z3 proofs, and z3 beside the checker.

mod common;

use arbitrary::Unstructured;
use common::wavecheck;
use rayon::prelude::*;
use wavecheck_driver::program::Compiled;
use wavecheck_driver::report::Status;
use wavecheck_fuzz::corrupt::Corruption;
use wavecheck_fuzz::generate::{any_case, bytes_of};

#[test]
fn every_proof_holds() {
    let results = common::json(&wavecheck("prove --json").assert().success());
    for family in ["encoding/", "overlap/", "moves/", "masks/", "selection/", "sharing/", "values/"] {
        assert!(
            results["proofs"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["name"].as_str().unwrap().starts_with(family))
        );
    }
}

#[test]
fn the_command_starts_outside_the_scripts_and_says_what_it_trusts() {
    let run = wavecheck("prove branch-offsets").env_remove("LD_LIBRARY_PATH").assert().success();
    assert!(common::stdout(&run).contains("trusted: z3") && common::stdout(&run).contains("not proved: "));
}

#[test]
fn queries_are_written_for_other_solvers() {
    let folder = tempfile::TempDir::new().unwrap();
    wavecheck("prove branch-offsets --emit-smt2").arg(folder.path()).assert().success();
    let query = common::text(&common::files(folder.path(), "smt2")[0]);
    assert!(query.contains("(declare-fun target ") && query.contains("(check-sat)"));
}

#[test]
fn verify_asks_z3() {
    let said = common::stdout(
        &wavecheck(
            "verify --smt --max-vgprs 10 corpus/programs/collatz.wave corpus/programs/pressure-at-join.wave",
        )
        .assert()
        .success(),
    );
    assert!(said.contains("z3 agrees"));
}

/// Half of the allocations are broken in a way that the problem executor shows. `AGREEMENT` says how many there are.
#[test]
fn z3_and_the_checker_agree() {
    let count = std::env::var("AGREEMENT").map_or(100, |count| count.parse().unwrap());
    let compared = (0..count).into_par_iter().map(|number: u64| {
        let tried = (0..).find_map(|attempt| {
            let case = any_case(&mut Unstructured::new(&bytes_of(number << 16 | attempt)));
            matches!(case.options.target, wavecheck_impl::target::Target::Amd(_)).then_some(())?;
            let mut compiled = Some(Compiled::new(&case.program, case.options).unwrap())
                .filter(|_| case.program.size() < 80)?;
            if number % 2 == 1 {
                let kinds = Corruption::kinds(compiled.selected.problem(), &compiled.allocation);
                let kind = &kinds[number as usize / 2 % kinds.len()];
                compiled.allocation = kind[case.seed as usize % kind.len()]
                    .applied(compiled.selected.problem(), &compiled.allocation);
                compiled.judged().execute(0).err()?;
            }
            let solved = compiled.judged().solve(2);
            // Some faults show only in a later round.
            let solved =
                solved.and_then(|()| if number % 2 == 1 { compiled.judged().solve(4) } else { Ok(()) });
            Some([compiled.judged().check(), solved].map(|it| it.err().map(|diagnostic| diagnostic.status())))
        });
        assert_eq!(tried, Some([(number % 2 == 1).then_some(Status::Fault); 2]), "{number}");
    });
    assert_eq!(compared.count() as u64, count);
}
