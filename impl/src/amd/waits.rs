//! Makes each instruction wait for the loads whose registers it touches, and for no more.
//!
//! A counter says how many operations are left. Where they complete in order, a load is done once
//! no more are left than were issued after it. Scalar loads complete in any order, so they need zero.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_amd::isa::{BuildError, Counts, Inst, Operand, Role};
use wavecheck_amd::target::Target;
use wavecheck_core::problem::BlockId;

use super::Options;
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
        format if format.starts_with("SMEM") => Some(Pipe::ScalarMemory),
        "DS" => Some(Pipe::Shared),
        // Where stores are counted too, leaving them out only makes a wait longer.
        format => (format.starts_with("GLOBAL") || format.starts_with("SCRATCH"))
            .then_some(Pipe::VectorMemory)
            .filter(|_| inst.named("vdst").is_some()),
    }
}

impl State {
    /// Steps over `inst`, and returns what it must wait for in each pipe.
    fn advance(&mut self, inst: &Inst, Options { target, wave, .. }: Options) -> [Option<u32>; 3] {
        let (own, mut counts) = (pipe(inst), [None::<u32>; 3]);
        if own.is_none() && self.0.is_empty() {
            return counts;
        }
        for (role, registers) in inst.all_registers(wave) {
            let overtakes = |load: &InFlight| {
                role == Role::Write && Some(load.pipe) == own && load.pipe != Pipe::ScalarMemory
            };
            for load in self.0.iter().filter(|load| registers.contains(&load.register) && !overtakes(load)) {
                let count = &mut counts[load.pipe as usize];
                *count = Some(count.map_or(load.younger, |count| count.min(load.younger)));
            }
        }
        if !target.family().has_separate_waits() {
            let least = counts[1..].iter().flatten().min().copied();
            counts[1..].fill(least);
        }
        self.0.retain(|load| match (load.pipe, counts[load.pipe as usize]) {
            (Pipe::ScalarMemory, count) => count != Some(0),
            (_, count) => count.is_none_or(|left| load.younger < left),
        });
        if let Some(pipe) = own {
            self.0
                .iter_mut()
                .filter(|load| load.pipe == pipe && pipe != Pipe::ScalarMemory)
                .for_each(|load| load.younger += 1);
            for register in inst
                .all_registers(wave)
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
        let options = self.options;
        let mut entries = SecondaryMap::<BlockId, State>::new();
        let mut is_stale = vec![true; self.blocks.len()];
        while let Some(at) = is_stale.iter().position(|&is_stale| is_stale) {
            for (id, block) in self.blocks.iter().skip(at) {
                if !std::mem::take(&mut is_stale[id.index()]) {
                    continue;
                }
                let mut state = entries[id].clone();
                for inst in &block.insts {
                    state.advance(inst, options);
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
                push_waits(options.target, entries[id].advance(inst, options), &mut insts)?;
                insts.push(*inst);
            }
            self.blocks[id].insts = insts;
        }
        self.insert_wait_states()
    }
}

fn push_waits(target: Target, counts: [Option<u32>; 3], insts: &mut Vec<Inst>) -> Result<(), BuildError> {
    const LARGEST_COUNT: u32 = 62;
    let mut push = |operation, count: u32| {
        Inst::build(target, operation, &[Operand::Imm(count as i32)], &[]).map(|it| insts.push(it))
    };
    match counts {
        [None, None, None] => Ok(()),
        _ if target.family().has_separate_waits() => {
            let mut waits = ["s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt"].into_iter().zip(counts);
            waits.try_for_each(|(operation, count)| {
                count.map_or(Ok(()), |count| push(operation, count.min(LARGEST_COUNT)))
            })
        }
        [vector_memory, shared_and_scalar, _] => push(
            "s_waitcnt",
            target.table().wait_for(Counts { vector_memory, export: None, shared_and_scalar }),
        ),
    }
}
