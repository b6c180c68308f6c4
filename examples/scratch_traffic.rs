//! Builds LLVM IR with LLVM's allocator and with wavecheck's, runs both on the first inputs of `diff`, and
//! prints how many dwords each moved to and from scratch. A run that either does not finish is left out.
//!
//! usage: cargo run --release --example scratch_traffic < K.ll

use std::cell::Cell;
use std::io::Read;

use anyhow::{Error, Result};
use wavecheck_core::launch::Launch;
use wavecheck_driver::compare::search::{Fixed, Input, Search, Space};
use wavecheck_driver::llvm;
use wavecheck_impl::engine::{Kernels, Memory, Run, Traced};

const INPUTS: usize = 10;
/// Tracing is slow, so a longer run is left out.
const STEP_LIMIT: u64 = 100_000;

fn scratch_dwords(step: &Traced) -> u64 {
    let mnemonic = step.site.instruction.split(' ').next().filter(|it| it.starts_with("scratch_"));
    mnemonic.map_or(0, |name| match name.rsplit('_').next() {
        Some("b64" | "dwordx2") => 2,
        Some("b96" | "dwordx3") => 3,
        Some("b128" | "dwordx4") => 4,
        _ => 1,
    })
}

fn ends(executable: &mut dyn Run, input: &Input) -> bool {
    let mut memory = Memory::seeded(input.seeded());
    let launch = Launch { step_limit: STEP_LIMIT, ..input.launch(&mut memory) };
    executable.run(&launch, &mut memory).is_ok()
}

fn main() -> Result<()> {
    let (mut ir, totals) = (Vec::new(), [Cell::new(0), Cell::new(0)]);
    std::io::stdin().read_to_end(&mut ir)?;
    let objects = llvm::builds("the input", &ir, &Default::default())?.objects.map_err(Error::msg)?;
    for name in objects[0].names() {
        let [Some(theirs), Some(ours)] = objects.each_ref().map(|it| it.position(name)) else { continue };
        let executables = || [objects[0].executable(theirs), objects[1].executable(ours)];
        let (mut plain, mut traced) = (executables(), executables());
        for (executable, total) in traced.iter_mut().zip(&totals) {
            executable.trace(Box::new(|step| total.set(total.get() + scratch_dwords(&step))));
        }
        let mut search = Search::new(Space::of(&objects[0].signature(theirs), Fixed::default()), 0);
        for input in (0..INPUTS).map(|_| search.next_input()) {
            if plain.iter_mut().all(|it| ends(&mut **it, &input)) {
                traced.iter_mut().for_each(|it| _ = ends(&mut **it, &input));
            }
        }
    }
    println!("{} {}", totals[0].get(), totals[1].get());
    Ok(())
}
