//! Programs on Intel targets, through wavecheck's back end.

use tempfile::TempDir;
use wavecheck_xe::target::Target;

use crate::common::{self, json, stderr, wavecheck};

#[test]
fn every_program_holds_at_every_width_with_room_and_without() {
    let programs = common::files("corpus/programs", "wave");
    for target in Target::ALL {
        for (simd, caps) in
            target.simd_widths().iter().rev().zip(["--max-vgprs 8 --max-sgprs 8", "", "--max-vgprs 8"])
        {
            wavecheck(&format!("verify --target {target} --simd {simd} {caps}"))
                .args(&programs)
                .assert()
                .success();
        }
    }
}

#[test]
fn random_programs_hold() {
    let folder = TempDir::new().unwrap();
    let words = "fuzz --json --programs 400 --target gen12lp,xehp,xehpg,xehpc --out";
    assert_eq!(json(&wavecheck(words).arg(folder.path()).assert().success())["programs"], 400);
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    for (flags, said) in [
        ("--target xehpc --simd 8", "xehpc has no waves of 8 lanes"),
        ("--target xehp --backend llc", "this back end has no xehp"),
        ("--backend ocloc", "ocloc needs one of Intel's targets"),
        ("--target xehp --backend ocloc --max-vgprs 9", "ocloc takes no caps"),
    ] {
        let refused = wavecheck(&format!("verify corpus/programs/gcd.wave {flags}")).assert().code(2);
        assert!(stderr(&refused).contains(said), "{flags}");
    }
}
