//! A build without the `smt` feature.

use crate::common::{stderr, wavecheck};

#[test]
fn a_build_without_z3_says_how_to_get_it() {
    for command in ["prove", "verify --smt corpus/programs/collatz.wave"] {
        assert!(stderr(&wavecheck(command).assert().code(2)).contains("scripts/prove"));
    }
}
