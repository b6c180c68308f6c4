//! What the allocator does with each kind of register file and each front end.

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::*;
use wavecheck_driver::mir::allocate_and;
use wavecheck_driver::report::{Diagnostic, Status};
use wavecheck_impl::alloc::{AllocError, allocate};

use crate::common::{self, stderr, stdout, wavecheck};

#[test]
fn agprs_take_spills_before_memory_does() {
    let code = |target: &str| {
        stdout(&wavecheck(&format!("compile corpus/programs/pressure-in-loop.wave --max-vgprs 16 --emit asm -o - --target {target}")).assert().success())
    };
    assert!(code("gfx900").contains("scratch_store"));
    assert!(code("gfx942").contains("v_accvgpr_write") && !code("gfx942").contains("scratch_store"));
}

#[test]
fn a_copy_of_what_does_not_change_takes_no_register() {
    let mut problem = Problem::new(WaveSize::W32, Default::default());
    let bank = problem.banks.push(Bank::new("r", Layout::Across, 4, 1));
    let [source, copy] = [(); 2].map(|()| Part::new(problem.values.push(Value::new(bank, 4)), 0, 4));
    let any = Constraint::None;
    problem.push(Kind::Opaque, &[Operand::write(source, any)], &[]);
    problem.push(Kind::Copy, &[Operand::write(copy, any), Operand::read(source, any)], &[]);
    problem.push(Kind::Opaque, &[Operand::read(copy, any), Operand::read(source, any)], &[]);
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    problem.end_block();
    assert!(allocate(&problem).unwrap().edits.is_empty());
}

#[test]
fn a_bank_that_cannot_spill_names_what_is_live() {
    let mut problem = Problem::new(WaveSize::W32, Default::default());
    let bank = problem.banks.push(Bank { spills: Spills::Never, ..Bank::new("r", Layout::Across, 4, 2) });
    let any = Constraint::Class(problem.classes.push(Class::new(4, (0..2).collect())));
    let parts = [(); 3].map(|()| Part::new(problem.values.push(Value::new(bank, 4)), 0, 4));
    let writes = parts.map(|part| problem.push(Kind::Opaque, &[Operand::write(part, any)], &[]));
    for part in parts {
        problem.push(Kind::Opaque, &[Operand::read(part, any)], &[]);
    }
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    problem.end_block();
    let expected =
        AllocError::OverPressure { inst: writes[2], prefix: "r".to_owned(), live: parts[..2].to_vec() };
    assert_eq!(allocate(&problem).unwrap_err(), expected);
}

#[test]
fn a_fault_in_a_later_function_outweighs_an_undecided_one() {
    let first = common::text("fuzz/tests/__fuzz__/parse_mir/corpus/tuples.mir");
    let both = first.clone() + &first.replace(" k0\n", " k1\n");
    let judged = allocate_and(&both, "gfx1100".parse().ok(), Default::default(), |allocated| {
        let name = allocated.lowered.function.name;
        Err::<(), _>(Diagnostic::new(
            if name == "k0" { Status::Undecided } else { Status::Fault },
            "test",
            name,
        ))
    });
    assert_eq!(judged.err().map(|it| it.status()), Some(Status::Fault));
}

#[test]
fn each_sample_problem_gets_its_verdict() {
    let samples = [
        ("operands", 0, ""),
        ("regions", 0, ""),
        ("spill-in-branch", 0, ""),
        ("unallocated", 2, "error[no-allocation]"),
        ("wrong-clobbered", 1, "error[overwritten]"),
        ("wrong-stale-lanes", 1, "error[stale-lanes]"),
    ];
    assert_eq!(common::files("corpus/problems", "problem").len(), samples.len());
    for (name, status, error) in samples {
        let path = format!("corpus/problems/{name}.problem");
        let checked = wavecheck(&format!("check {path}")).assert().code(status);
        assert!((stdout(&checked) + &stderr(&checked)).contains(error), "{name}");
        let allocated = stdout(&wavecheck(&format!("alloc {path} -o -")).assert().success());
        wavecheck("check -").write_stdin(allocated).assert().success();
    }
}

#[test]
fn the_manual_shows_the_real_sample_and_the_real_trace() {
    let sample = common::text("corpus/problems/spill-in-branch.problem");
    assert!(common::text("docs/problems.md").contains(&sample[sample.find("wavecheck-problem").unwrap()..]));

    let mut command = wavecheck("alloc corpus/problems/unallocated.problem -o - -j1");
    assert!(!stderr(&command.assert().success()).contains("DEBUG"));
    let log = stderr(&command.env("WAVECHECK_LOG", "debug").assert().success());
    let lines: Vec<_> =
        log.lines().filter_map(|it| Some(it.strip_prefix("[DEBUG")?.split_once("] ")?.1)).collect();
    let shown = format!("```text\n{}\n```", lines.join("\n"));
    assert!(common::text("docs/allocator.md").contains(&shown), "{shown}");
}
