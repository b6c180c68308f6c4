//! Runs compiled code on the model, beside the interpreter.

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{Buffer, BufferId, Contents, Program, Space, StepLimit};
use wavecheck_core::seeded::Palette;
use wavecheck_impl::engine::{Kernels, Memory, Run};
use wavecheck_launch::{Given, Launch, Stop};

pub const PALETTES: [Palette; 4] = [Palette::Noise, Palette::Tiny, Palette::TinyPositive, Palette::Floats];

/// Why a run of compiled code did not show that it is right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunFailure {
    /// The interpreter gave up, so there is nothing to compare with.
    #[error(transparent)]
    Endless(#[from] StepLimit),
    #[error(transparent)]
    Stopped(#[from] Stop),
    #[error(
        "lane {lane} leaves {found:#010x} at byte {byte} of its row, where the program gives {expected:#010x}"
    )]
    Different { buffer: BufferId, lane: usize, byte: usize, expected: u32, found: u32 },
}

/// Whether the interpreter changes an output on any of the inputs of [`Runner::run_all`]. If not, runs show nothing.
pub fn changes_output(program: &Program, wave: WaveSize, seed: u64) -> bool {
    PALETTES.into_iter().any(|palette| {
        let before = program.contents(wave, seed, palette);
        let mut after = before.clone();
        let mut outputs = program.buffers.iter().filter(|(_, buffer)| buffer.space == Space::Output);
        program.interpret(wave, &mut after).is_ok() && outputs.any(|(id, _)| before[id] != after[id])
    })
}

/// Runs a build of one program beside the interpreter.
pub struct Runner<'a> {
    program: &'a Program,
    wave: WaveSize,
    pub executable: Box<dyn Run<'a> + 'a>,
}

impl<'a> Runner<'a> {
    /// `kernel` is the index of the program's kernel in `object`.
    pub fn new(program: &'a Program, object: &'a dyn Kernels, kernel: usize) -> Runner<'a> {
        Runner { program, wave: object.signature(kernel).wave, executable: object.executable(kernel) }
    }

    /// Runs on each kind of input. Returns how many words of output the program changed.
    pub fn run_all(&mut self, seed: u64) -> Result<usize, RunFailure> {
        PALETTES.into_iter().map(|palette| self.run(seed, palette)).sum()
    }

    /// Returns how many words of output the program changed.
    pub fn run(&mut self, seed: u64, palette: Palette) -> Result<usize, RunFailure> {
        let before = self.program.contents(self.wave, seed, palette);
        let mut expected: Contents = before.clone();
        let statements = self.program.interpret(self.wave, &mut expected)?;

        let mut memory = Memory::default();
        let global = self.program.buffers.iter().filter(|(_, buffer)| buffer.space.is_global());
        let add = |(id, buffer): (BufferId, &Buffer)| {
            let writable = if buffer.space == Space::Output { 0..u64::MAX } else { 0..0 };
            (id, memory.add_protected(format!("`{}`", buffer.name), before[id].clone(), writable))
        };
        let addresses: Vec<(BufferId, u64)> = global.map(add).collect();
        let size = [self.wave.lanes() as u32, 1, 1];
        let launch =
            Launch::new(size, size, addresses.iter().map(|&(_, address)| Given::address(address)).collect());
        // No statement takes anywhere near this many instructions, so more means a loop that never ends.
        let step_limit = 100_000 + 2_000 * statements;
        self.executable.run(&Launch { step_limit, has_canonical_nans: true, ..launch }, &mut memory)?;

        fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
            bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
        }
        let mut changed = 0;
        for &(buffer, address) in &addresses {
            let (row, stored) = (
                self.program.buffers[buffer].row_bytes as usize,
                memory.contents(address).unwrap_or_default(),
            );
            if let Some((at, (expected, found))) =
                words(&expected[buffer]).zip(words(&stored)).enumerate().find(|(_, (a, b))| a != b)
            {
                return Err(RunFailure::Different {
                    buffer,
                    lane: 4 * at / row,
                    byte: 4 * at % row,
                    expected,
                    found,
                });
            }
            changed += words(&before[buffer]).zip(words(&stored)).filter(|(old, new)| old != new).count();
        }
        Ok(changed)
    }
}
