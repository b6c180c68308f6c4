//! Builds LLVM IR with LLVM's allocator and with wavecheck's, runs both on the inputs of `diff`, and
//! prints how many dwords each moved to and from scratch. A run that either does not finish is left out.
//!
//! usage: cargo run --release --example scratch_traffic < K.ll

use std::io::Read;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Error, Result};
use wavecheck::compare::{Terms, compare_named};
use wavecheck::llvm;
use wavecheck::model::launch::{Coverage, Kernels, Launch, Run, Signature, Stop, Traced};
use wavecheck::model::memory::Memory;

/// Tracing is slow, so a longer run is left out.
const STEP_LIMIT: u64 = 100_000;

/// The count of each run, if it came to an end.
type Counts = Vec<Option<u64>>;

/// A build with its counts so far. It is traced only after a rehearsal has shown which runs end.
struct Counted<'a> {
    build: &'a dyn Kernels,
    rehearsal: Option<&'a [Option<u64>]>,
    counts: Mutex<Counts>,
}

struct CountedRun<'a> {
    inner: Box<dyn Run<'a> + 'a>,
    dwords: Arc<AtomicU64>,
    of: &'a Counted<'a>,
}

fn scratch_dwords(step: &Traced) -> u64 {
    let mnemonic = step.site.instruction.split(' ').next().filter(|it| it.starts_with("scratch_"));
    mnemonic.map_or(0, |name| match name.rsplit('_').next() {
        Some("b64" | "dwordx2") => 2,
        Some("b96" | "dwordx3") => 3,
        Some("b128" | "dwordx4") => 4,
        _ => 1,
    })
}

impl Kernels for Counted<'_> {
    fn names(&self) -> Vec<&str> {
        self.build.names()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        self.build.signature(kernel)
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        let mut run = CountedRun { inner: self.build.executable(kernel), dwords: Arc::default(), of: self };
        let dwords = run.dwords.clone();
        if self.rehearsal.is_some() {
            run.trace(Box::new(move |step| _ = dwords.fetch_add(scratch_dwords(&step), Relaxed)));
        }
        Box::new(run)
    }
}

impl<'a> Run<'a> for CountedRun<'a> {
    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop> {
        let mut counts = self.of.counts.lock().expect("no holder panics");
        let is_endless = self.of.rehearsal.is_some_and(|it| it.get(counts.len()) == Some(&None));
        let launch = &Launch { step_limit: if is_endless { 1 } else { STEP_LIMIT }, ..launch.clone() };
        let (outcome, dwords) = (self.inner.run(launch, memory), self.dwords.swap(0, Relaxed));
        counts.push(outcome.is_ok().then_some(dwords));
        outcome
    }

    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>) {
        self.inner.trace(tracer);
    }

    fn coverage(&self) -> Coverage {
        self.inner.coverage()
    }

    fn has_indexed_private_data(&self) -> bool {
        self.inner.has_indexed_private_data()
    }
}

fn compared(
    objects: &[impl Kernels; 2],
    kernel: &str,
    rehearsals: Option<&[Counts; 2]>,
) -> Result<[Counts; 2]> {
    let builds = [0, 1].map(|side| Counted {
        build: &objects[side],
        rehearsal: rehearsals.map(|it| &it[side][..]),
        counts: Mutex::default(),
    });
    let terms = Terms { names: ["LLVM's build", "wavecheck's build"], seed: 0, excuse: None };
    compare_named(&builds[0], &builds[1], &[kernel], terms).map_err(|draft| draft.finish())?;
    Ok(builds.map(|it| it.counts.into_inner().expect("no holder panics")))
}

fn main() -> Result<()> {
    let (mut ir, mut totals) = (Vec::new(), [0; 2]);
    std::io::stdin().read_to_end(&mut ir)?;
    let objects = llvm::builds("the input", &ir, &Default::default())?.objects.map_err(Error::msg)?;
    for kernel in objects[0].names() {
        let rehearsals = compared(&objects, kernel, None)?;
        let [theirs, ours] = compared(&objects, kernel, Some(&rehearsals))?;
        // The second build runs only where the first came to an end.
        for (theirs, ours) in theirs.into_iter().flatten().zip(ours) {
            totals = ours.map_or(totals, |ours| [totals[0] + theirs, totals[1] + ours]);
        }
    }
    println!("{} {}", totals[0], totals[1]);
    Ok(())
}
