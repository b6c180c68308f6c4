//! The programs of `corpus/programs` hold, and broken allocations of them do not.

use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{Edit, Location};
use wavecheck_core::program::Program;
use wavecheck_core::seeded::Palette;
use wavecheck_driver::program::{Compiled, Options};
use wavecheck_driver::report::{Source, Status};
use wavecheck_fuzz::corrupt::Corruption;
use wavecheck_impl::alloc::FastPaths;
use wavecheck_interop::wave;

use crate::common;

const CAPPED: Options = Options {
    target: wavecheck_impl::target::Target::Amd(Target::GFX1100),
    wave: WaveSize::W32,
    caps: Caps { vgprs: Some(16), sgprs: None },
    fast_paths: FastPaths::On,
};

fn read(name: &str) -> (String, Program) {
    let text = common::text(format!("corpus/programs/{name}.wave"));
    let program = wave::parse(&text).unwrap();
    (text, program)
}

#[test]
fn every_program_holds_in_both_wave_sizes_and_under_caps() {
    let files = common::files("corpus/programs", "wave");
    assert!(files.len() >= 20);
    for flags in ["", "--max-vgprs 16", "--max-vgprs 10 --max-sgprs 12"] {
        for wave in [32, 64] {
            let run = common::wavecheck(&format!("verify --json --target gfx1100 --wave {wave} {flags}"))
                .args(&files)
                .assert()
                .success();
            let results = common::json(&run);
            assert!(
                results["files"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|file| file["result"]["program"]["words"].as_u64() > Some(0))
            );
        }
    }
}

#[test]
fn the_interpreter_counts_collatz_steps() {
    let (_, program) = read("collatz");
    let mut contents = program.contents(WaveSize::W32, 0, Palette::Zero);
    program.interpret(WaveSize::W32, &mut contents).unwrap();
    let steps: Vec<u8> = contents.values().flatten().step_by(16).copied().collect();
    assert_eq!((&steps[..7], steps[26]), (&[0, 1, 7, 2, 5, 8, 16][..], 111));
}

/// Asserts that the checker, the problem executor and a run of the machine code each find the fault,
/// and returns the checker's report.
fn caught_three_ways(name: &str, choose: impl Fn(&Compiled) -> Option<Corruption>) -> String {
    let (text, program) = read(name);
    let mut compiled = Compiled::new(&program, CAPPED).unwrap();
    compiled.allocation =
        choose(&compiled).unwrap().applied(compiled.selected.problem(), &compiled.allocation);
    let faults = [compiled.judged().check().err(), compiled.judged().execute(0).err(), compiled.run(0).err()]
        .map(Option::unwrap);
    assert!(faults.iter().all(|fault| fault.status() == Status::Fault));
    faults[0].clone().finish_in(Source { name, text: &text }).rendered
}

#[test]
fn a_dropped_copy_is_caught() {
    let is_copy = |edit: &Edit| {
        matches!(edit, Edit::Move { to: Location::Register { .. }, from: Location::Register { .. }, .. })
    };
    let report = caught_three_ways("tuples", |it| {
        it.allocation.edits.iter().rposition(|(_, edit)| is_copy(edit)).map(Corruption::Dropped)
    });
    assert!(report.contains("store out[2], %twice") && report.contains("this needs %twice"), "{report}");
}

#[test]
fn a_spill_above_an_exec_restore_is_caught() {
    let report = caught_three_ways("pressure-at-join", |Compiled { selected, allocation, .. }| {
        Corruption::across_exec(selected.problem(), allocation).into_iter().rfind(|&corruption| {
            matches!(corruption, Corruption::AcrossExec { edit, change }
                if matches!(allocation.edits[edit], (before, Edit::Move { to: Location::Slot { .. }, .. }) if change < before))
        })
    });
    assert!(
        report.starts_with("error[stale-lanes]: %picked") && report.contains("lanes that are inactive"),
        "{report}"
    );
}

/// The checker may reject more, since the executor sees only some paths.
#[test]
fn the_checker_rejects_whatever_the_executor_shows_to_be_wrong() {
    let mut wrong = 0;
    for path in common::files("corpus/programs", "wave") {
        let program = wave::parse(&common::text(&path)).unwrap();
        let mut compiled =
            Compiled::new(&program, Options { caps: Caps { vgprs: Some(10), sgprs: Some(12) }, ..CAPPED })
                .unwrap();
        let right = compiled.allocation.clone();
        for kind in Corruption::kinds(compiled.selected.problem(), &right) {
            for corruption in kind.iter().step_by(kind.len().div_ceil(20)) {
                compiled.allocation = corruption.applied(compiled.selected.problem(), &right);
                if compiled.judged().execute(0).is_err() {
                    assert_eq!(
                        compiled.judged().check().map_err(|it| it.status()),
                        Err(Status::Fault),
                        "{path:?} {corruption:?}"
                    );
                    wrong += 1;
                }
            }
        }
    }
    assert!(wrong > 500, "{wrong}");
}
