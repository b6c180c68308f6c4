//! Corrupts real MIR at random, and holds `check` against the problem executor.
//!
//! usage: cargo run --release --example corruptions COUNT BEFORE.mir AFTER.mir [BEFORE.mir AFTER.mir ...]

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavecheck_driver::foreign::Extras;
use wavecheck_driver::foreign::llvm::{Files, Stage};
use wavecheck_driver::report::{Source, Status};
use wavecheck_fuzz::corrupt_mir::{KINDS, corrupted};

/// A file for each function of some MIR, with the IR that they share.
fn functions(path: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let (ir, rest) = text.split_once("\n---\n").context("there is no function")?;
    Ok(rest.split("\n---\n").map(|function| format!("{ir}\n---\n{function}\n")).collect())
}

/// What `check` says, and whether the executor shows a fault.
fn judge(before: &str, after: &str) -> (Status, bool) {
    let is_wrong = AtomicBool::new(false);
    let execute = |_: &str, judged: wavecheck_driver::judge::Judged, _: &str, _: &_| {
        is_wrong.store(judged.execute(0).is_err(), Relaxed)
    };
    let [before, after] = [before, after].map(|text| Source { name: "", text });
    let checked = Files { stage: Stage::Allocation, before, after, cpu: None, passes: None }
        .check(Extras { confirms: false, inspect: Some(&execute) });
    (checked.map_or_else(|report| report.status, |functions| functions[0].status), is_wrong.into_inner())
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (count, paths) = arguments.split_first().context("give a count, and pairs of MIR files")?;
    let mut pairs = Vec::new();
    for [before, after] in paths.as_chunks().0 {
        pairs.extend(functions(before)?.into_iter().zip(functions(after)?));
    }
    let (each, mut table) = (count.parse::<usize>()? / KINDS.len(), BTreeMap::<_, usize>::new());
    for (kind, name) in KINDS.into_iter().enumerate() {
        let suited: Vec<_> = pairs.iter().filter(|(_, after)| corrupted(after, kind, 0).is_some()).collect();
        let trial = |seed: usize| {
            let (before, after) = suited.get(seed % suited.len().max(1))?;
            corrupted(after, kind, seed as u64).map(|(after, line)| (judge(before, &after), line))
        };
        for ((status, is_wrong), line) in (0..each).into_par_iter().filter_map(trial).collect::<Vec<_>>() {
            *table.entry((name, status, is_wrong)).or_default() += 1;
            if status != Status::Fault {
                eprintln!("{name}, {status:?}{}: {line}", if is_wrong { ", though wrong" } else { "" });
            }
        }
    }
    println!("| Corruption | check | The executor shows a fault | Count |\n|---|---|---|--:|");
    table.iter().for_each(|((name, status, is_wrong), count)| {
        println!("| {name} | {status:?} | {is_wrong} | {count} |")
    });
    Ok(ExitCode::from(u8::from(
        table.keys().any(|&(_, status, is_wrong)| is_wrong && status != Status::Fault),
    )))
}
