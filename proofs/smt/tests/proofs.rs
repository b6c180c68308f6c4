//! Every proof holds.

use wavecheck_amd::target::Target;
use wavecheck_smt::{Outcome, Settings, encodings};

#[test]
fn every_encoding_makes_the_round_trip() {
    let proofs = encodings::proofs(Target::GFX1100);
    assert!(proofs.len() > 100);
    for proof in proofs {
        assert_eq!(proof.run(Settings::default()).0, Outcome::Proved, "{}", proof.name);
    }
}
