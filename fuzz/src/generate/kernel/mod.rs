//! Kernels in machine code, each with a launch: compiled programs, and sequences of random instructions.

mod amd;
mod xe;

use std::fmt;

use arbitrary::Unstructured;
use wavecheck_amd::object::CodeObject;
use wavecheck_check::hazards::{self, Findings};
use wavecheck_core::seeded::{Palette, mix};
use wavecheck_driver::backend::stages::{Code, Selected};
use wavecheck_impl::engine::seeded::Seeded;
use wavecheck_impl::engine::{Kernels, Memory};
use wavecheck_interop::code_object;
use wavecheck_launch::{Given, Launch, Order};
use wavecheck_xe::object::Module;

use super::{Dice, any_case};

/// The size of the one buffer that a sequence works on.
const BUFFER_BYTES: usize = 4096;
/// The most random instructions in a sequence.
const LENGTH: usize = 14;

enum Binary {
    Amd(CodeObject),
    Xe(Module),
}

/// One kernel, and all that a run of it reads.
pub struct Sample {
    binary: Binary,
    buffers: Vec<Vec<u8>>,
    /// Its arguments are those that follow the buffers' addresses.
    launch: Launch,
    /// Whether an address outside the buffers leads to seeded memory, and not to a fault.
    is_seeded: bool,
}

impl Sample {
    /// As drawn, it has every wait that it needs.
    pub fn any(bytes: &mut Unstructured) -> Sample {
        let dice = &mut Dice(bytes);
        let (kind, is_seeded) = (dice.below(8), dice.one_in(4));
        let order = dice.pick(&[Order::Ascending, Order::Descending]);
        let seed = dice.bits();
        let (binary, buffers, launch) = match kind {
            0..5 => amd::sequence(dice, seed),
            5..7 => xe::sequence(dice, seed),
            _ => compiled(dice.0),
        };
        Sample { binary, buffers, launch: Launch { order, step_limit: 20_000, ..launch }, is_seeded }
    }

    pub fn kernels(&self) -> &dyn Kernels {
        match &self.binary {
            Binary::Amd(object) => object,
            Binary::Xe(module) => module,
        }
    }

    /// Fresh memory, the addresses of the buffers in it, and the launch.
    pub fn inputs(&self) -> (Memory, Vec<u64>, Launch) {
        let mut memory =
            if self.is_seeded { Memory::seeded(Seeded::new(0, Palette::Noise)) } else { Memory::default() };
        let addresses =
            Vec::from_iter(self.buffers.iter().map(|bytes| memory.add("a buffer", bytes.clone())));
        let mut launch = self.launch.clone();
        launch.arguments.splice(..0, addresses.iter().copied().map(Given::address));
        (memory, addresses, launch)
    }

    pub fn hazards(&self) -> Findings {
        match &self.binary {
            Binary::Amd(object) => {
                hazards::amd::check_kernel(object.target, object.kernels[0].descriptor, amd::code(object))
            }
            Binary::Xe(module) => hazards::xe::check(module.target, &module.kernels[0].code),
        }
    }

    /// Drops a few waits, or lets them leave more in flight. No instruction moves.
    pub fn weaken_waits(&mut self, bytes: &mut Unstructured) {
        let dice = &mut Dice(bytes);
        for _ in 0..dice.within(1..=3) {
            match &mut self.binary {
                Binary::Amd(object) => amd::weaken_a_wait(object, dice),
                Binary::Xe(module) => xe::weaken_a_wait(module, dice),
            };
        }
    }

    /// Puts `nop`s in the place of an instruction that stops a run, so that the next gets further. Says
    /// whether there was one to replace.
    pub fn blank(&mut self, address: u64) -> bool {
        match &mut self.binary {
            Binary::Amd(object) => amd::blank(object, address),
            Binary::Xe(module) => xe::blank(module, address),
        }
        .is_some()
    }
}

fn compiled(bytes: &mut Unstructured) -> (Binary, Vec<Vec<u8>>, Launch) {
    const PIPELINE: &str = "the target `pipeline` sees that every generated program compiles";
    let case = any_case(bytes);
    let selected = Selected::new(&case.program, case.options);
    let listing = selected.listing(&selected.allocate().expect(PIPELINE));
    let binary = match listing.and_then(|it| it.with_waits()?.code(&case.program)).expect(PIPELINE) {
        Code::Xe(module) => Binary::Xe(module),
        code => Binary::Amd(code_object::read(&code.file()).expect(PIPELINE)),
    };
    let contents = case.program.contents(case.options.wave, case.seed, Palette::Noise);
    let global = case.program.buffers.iter().filter(|(_, buffer)| buffer.space.is_global());
    let size = [case.options.wave.lanes() as u32, 1, 1];
    (binary, global.map(|(id, _)| contents[id].clone()).collect(), Launch::new(size, size, Vec::new()))
}

/// One or two workgroups of one or two waves, the last of which may be short.
fn launch(dice: &mut Dice, lanes: usize) -> Launch {
    let items = dice.pick(&[lanes, lanes, lanes - 3, lanes + 5, 2 * lanes]) as u32;
    Launch::new([if dice.one_in(4) { 2 * items } else { items }, 1, 1], [items, 1, 1], Vec::new())
}

/// A word that is often at the edge of some type, since random bits seldom are.
fn word(seed: u64, index: usize) -> u32 {
    const HALVES: [u32; 12] =
        [0, 1, 0x00ff, 0x03ff, 0x3c00, 0x7bff, 0x7c00, 0x7c01, 0x7f80, 0x7ff0, 0x7fff, 0x3ff0];
    let noise = mix(mix(seed) ^ index as u64);
    let edge = |choice: u64| HALVES[(choice >> 1 & 127) as usize % HALVES.len()] | (choice as u32 & 1) << 15;
    match noise % 8 {
        0 => (noise >> 8) as u32 % 70,
        1 => ((noise >> 8) as u32 % 70).wrapping_neg(),
        2 => edge(noise >> 8) << 16,
        3 => edge(noise >> 8) << 16 | edge(noise >> 16),
        4 | 5 => Palette::Floats.word(seed, index as u64),
        _ => (noise >> 32) as u32,
    }
}

fn data(seed: u64, bytes: usize) -> Vec<u8> {
    (0..bytes / 4).flat_map(|index| word(seed, index).to_le_bytes()).collect()
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Launch { grid: [grid, ..], group: [group, ..], order, .. } = self.launch;
        writeln!(out, "--grid {grid} --group {group}, {order:?}, seeded: {}", self.is_seeded)?;
        match &self.binary {
            Binary::Amd(object) => amd::print(object, out),
            Binary::Xe(module) => xe::print(module, out),
        }
    }
}
