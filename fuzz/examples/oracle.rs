//! Runs the oracle `engines` or `waits` on the inputs that a range of seeds stands for, with no libFuzzer.
//! It prints each seed that fails, and stops after `MOST` of them.
//!
//! usage: cargo run --release -p wavecheck-fuzz --example oracle -- NAME FIRST END [MOST]

use std::process::ExitCode;

use wavecheck_fuzz::generate::{SEED_BYTES, bytes_of};
use wavecheck_fuzz::oracles;

fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args().skip(1));
    let numbers: Option<Vec<u64>> = words.iter().skip(1).map(|word| word.parse().ok()).collect();
    let oracle: Option<fn(&[u8])> = match words.first().map(String::as_str) {
        Some("engines") => Some(oracles::engines),
        Some("waits") => Some(oracles::waits),
        _ => None,
    };
    let (Some(oracle), Some(&[first, end, ref most @ ..])) = (oracle, numbers.as_deref()) else {
        eprintln!("usage: oracle engines|waits FIRST END [MOST]");
        return ExitCode::from(2);
    };
    // An input's length makes some of the oracles' choices.
    let fails = |&seed: &u64| {
        std::panic::catch_unwind(|| oracle(&bytes_of(seed)[..SEED_BYTES - seed as usize % 4])).is_err()
    };
    let failing = (first..end).filter(fails).take(most.first().map_or(1, |&most| most as usize));
    ExitCode::from(u8::from(failing.inspect(|seed| println!("{seed}")).count() > 0))
}
