//! Builds LLVM IR with LLVM's allocator and with wavecheck's, runs both on the first inputs of `diff`, and
//! prints how many dwords each moved to and from scratch. A run that either does not finish is left out.
//!
//! usage: cargo run --release --example scratch_traffic < K.ll

use std::cell::Cell;
use std::io::Read;

use anyhow::{Error, Result};
use wavecheck_amd::isa;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::op::{Access, Data, Segment};
use wavecheck_driver::compare::search::{Fixed, Input, Search, Space};
use wavecheck_driver::llvm;
use wavecheck_impl::engine::{Kernels, Memory, Run, Traced};
use wavecheck_launch::Launch;

const INPUTS: usize = 10;
/// Tracing is slow, so a longer run is left out.
const STEP_LIMIT: u64 = 100_000;

fn scratch_dwords(object: &CodeObject, kernel: usize, step: &Traced) -> u64 {
    let (wave, code) =
        (object.kernels[kernel].descriptor.wave(), &object.image[step.site.address as usize..]);
    match isa::decode(object.target, wave, code).ok().and_then(|inst| inst.opcode.op.memory()) {
        Some(Access { segment: Segment::Scratch, data: Some(Data::Bytes { count, .. }), .. }) => {
            count.div_ceil(4).into()
        }
        _ => 0,
    }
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
        for (n, (executable, kernel)) in traced.iter_mut().zip([theirs, ours]).enumerate() {
            let (object, total) = (&objects[n], &totals[n]);
            executable
                .trace(Box::new(move |step| total.set(total.get() + scratch_dwords(object, kernel, &step))));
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
