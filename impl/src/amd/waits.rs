//! Makes each instruction wait for the loads whose registers it touches, and for no more.
//!
//! A counter says how many operations are left. Where they complete in order, a load is done once
//! no more are left than were issued after it. Scalar loads complete in any order, so they need zero.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_amd::isa::{BuildError, Counts, Inst, Operand, Role};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::BlockId;

use super::listing::Listing;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipe {
    VectorMemory,
    Shared,
    ScalarMemory,
}

/// A register that a load may still be on its way to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct InFlight {
    /// By its operand code.
    register: u32,
    pipe: Pipe,
    /// At least so many operations have entered the pipe since.
    younger: u32,
}

#[derive(Clone, Default)]
struct State(Vec<InFlight>);

/// The pipe in which `inst` takes a place that a load's wait depends on.
fn pipe(inst: &Inst) -> Option<Pipe> {
    match inst.opcode.format {
        "SMEM" => Some(Pipe::ScalarMemory),
        "DS" => Some(Pipe::Shared),
        // Stores have a counter of their own.
        format => (format.starts_with("GLOBAL") || format.starts_with("SCRATCH"))
            .then_some(Pipe::VectorMemory)
            .filter(|_| inst.named("vdst").is_some()),
    }
}

fn registers(inst: &Inst, wave: WaveSize) -> impl Iterator<Item = (Role, Range<u32>)> {
    inst.opcode
        .operands()
        .iter()
        .enumerate()
        .filter_map(move |(n, spec)| Some((spec.role, inst.registers(n, wave)?)))
}

impl State {
    /// Steps over `inst`, and returns what it must wait for.
    fn advance(&mut self, inst: &Inst, wave: WaveSize) -> Counts<Option<u32>> {
        let (own, mut counts) = (pipe(inst), Counts::<Option<u32>>::default());
        if own.is_none() && self.0.is_empty() {
            return counts;
        }
        for (role, registers) in registers(inst, wave) {
            let overtakes = |load: &InFlight| {
                role == Role::Write && Some(load.pipe) == own && load.pipe != Pipe::ScalarMemory
            };
            for load in self.0.iter().filter(|load| registers.contains(&load.register) && !overtakes(load)) {
                let count = if load.pipe == Pipe::VectorMemory {
                    &mut counts.vector_memory
                } else {
                    &mut counts.shared_and_scalar
                };
                *count = Some(count.map_or(load.younger, |count| count.min(load.younger)));
            }
        }
        self.0.retain(|load| match load.pipe {
            Pipe::VectorMemory => counts.vector_memory.is_none_or(|left| load.younger < left),
            Pipe::Shared => counts.shared_and_scalar.is_none_or(|left| load.younger < left),
            Pipe::ScalarMemory => counts.shared_and_scalar != Some(0),
        });
        if let Some(pipe) = own {
            self.0
                .iter_mut()
                .filter(|load| load.pipe == pipe && pipe != Pipe::ScalarMemory)
                .for_each(|load| load.younger += 1);
            for register in registers(inst, wave)
                .filter(|(role, _)| *role != Role::Read)
                .flat_map(|(_, registers)| registers)
            {
                self.add(InFlight { register, pipe, younger: 0 });
            }
        }
        counts
    }

    /// Returns whether that is news.
    fn add(&mut self, load: InFlight) -> bool {
        match self.0.iter_mut().find(|known| (known.register, known.pipe) == (load.register, load.pipe)) {
            Some(known) if known.younger <= load.younger => return false,
            Some(known) => *known = load,
            None => self.0.push(load),
        }
        true
    }
}

impl Listing {
    pub fn insert_waits(&mut self) -> Result<(), BuildError> {
        let wave = self.options.wave;
        let mut entries = SecondaryMap::<BlockId, State>::new();
        let mut is_stale = vec![true; self.blocks.len()];
        while let Some(at) = is_stale.iter().position(|&is_stale| is_stale) {
            for (id, block) in self.blocks.iter().skip(at) {
                if !std::mem::take(&mut is_stale[id.index()]) {
                    continue;
                }
                let mut state = entries[id].clone();
                for inst in &block.insts {
                    state.advance(inst, wave);
                }
                for (&next, &load) in
                    block.successors.iter().flat_map(|next| state.0.iter().map(move |load| (next, load)))
                {
                    is_stale[next.index()] |= entries[next].add(load);
                }
            }
        }
        for id in self.blocks.keys() {
            let mut insts = Vec::new();
            for inst in &self.blocks[id].insts {
                let counts = entries[id].advance(inst, wave);
                if counts != Counts::default() {
                    let target = self.options.target;
                    insts.push(Inst::build(
                        target,
                        "s_waitcnt",
                        &[Operand::Imm(target.table().wait_for(counts) as i32)],
                        &[],
                    )?);
                }
                insts.push(*inst);
            }
            self.blocks[id].insts = insts;
        }
        Ok(())
    }
}
