//! Instructions that work on a wave's mode, or that split and join its lanes.

use wavecheck_core::registers::ScalarFile;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Stop};

use crate::exec::step::{EXEC, Source, Storage};
use crate::function::Mode;

const STACK_POINTER_BITS: u32 = 3;

pub enum StateChange {
    /// Writes a field of the mode with `bits`, from their bit `from_bit` on.
    SetMode {
        start: u32,
        width: u32,
        bits: Source,
        from_bit: Source,
    },
    GetMode {
        start: u32,
        width: u32,
        to: Option<usize>,
    },
    /// The lanes in `mask` go to a label, and the others on. The larger group waits on a stack in the first SGPRs.
    Fork {
        mask: Source,
        to: u64,
    },
    /// The same, to an address in registers.
    IndirectFork {
        mask: Source,
        to: Source,
    },
    /// Takes up the lanes that wait, unless the stack is as deep as it was before the fork.
    Join {
        depth: Source,
    },
    /// `saved` keeps the half of exec that is not being run. `to` is the other end of the loop.
    BeginSubvector {
        saved: usize,
        to: u64,
    },
    EndSubvector {
        saved: usize,
        to: u64,
    },
}

/// What a [`StateChange`] works on.
pub struct State<'a> {
    pub scalars: &'a mut ScalarFile,
    pub mode: &'a mut Mode,
    /// Where the code object lies in memory.
    pub image: u64,
}

impl State<'_> {
    /// Returns where the wave goes on. `next` is the address of the next instruction.
    pub fn change(&mut self, change: &StateChange, next: u64) -> Result<u64, Stop> {
        match *change {
            StateChange::SetMode { start, width, bits, from_bit } => {
                let from_bit = steering(self.read(from_bit).field(0, 5))? as u32;
                let bits = steering(self.read(bits).field(from_bit, width))?;
                *self.mode = self.mode.with_field(start, width, bits)?;
            }
            StateChange::GetMode { start, width, to } => to
                .into_iter()
                .for_each(|to| self.scalars.set(to, 32, Value::new(self.mode.field(start, width)))),
            StateChange::Fork { mask, to } => return self.fork(mask, to, next),
            StateChange::IndirectFork { mask, to } => {
                return self.fork(mask, steering(self.read(to))?.wrapping_sub(self.image), next);
            }
            StateChange::Join { depth } if steering(self.read(depth))? == self.depth() => {}
            StateChange::Join { .. } => {
                self.set_depth(self.depth().wrapping_sub(1))?;
                let [lanes, address] =
                    [0, 2].map(|n| steering(self.scalars.get(4 * self.depth() as usize + n, 64)));
                self.scalars.set(EXEC, 64, Value::new(lanes?));
                return Ok(address?.wrapping_sub(self.image));
            }
            StateChange::BeginSubvector { saved, to } => match self.exec_halves() {
                [0, 0] => return Ok(to),
                [0, high] => self.set_subvector(saved, 0, [0, high]),
                [low, high] => self.set_subvector(saved, high, [low, 0]),
            },
            StateChange::EndSubvector { saved, to } => {
                match (steering(self.scalars.get(saved, 32))?, self.exec_halves()) {
                    (0, [_, 0]) => {}
                    (high, [low, 0]) => {
                        self.set_subvector(saved, low, [0, high]);
                        return Ok(to);
                    }
                    (low, [_, high]) => self.set_subvector(saved, low, [low, high]),
                }
            }
        }
        Ok(next)
    }

    fn read(&self, source: Source) -> Value {
        source.select(match source.storage {
            Storage::Constant(bits) => Value::new(bits),
            Storage::Scalar(register) => self.scalars.get(register, source.width.max(32)),
            Storage::Vector(_) => Value::UNDEFINED,
        })
    }

    fn fork(&mut self, mask: Source, to: u64, next: u64) -> Result<u64, Stop> {
        let exec = self.scalars.get(EXEC, 64).bits;
        let taken = steering(self.read(mask).rearrange(|bits| bits & exec))?;
        let (now, later) = match exec & !taken {
            0 => return Ok(to),
            others if others == exec => return Ok(next),
            others if others.count_ones() < taken.count_ones() => ((others, next), (taken, to)),
            others => ((taken, to), (others, next)),
        };
        let top = 4 * self.depth() as usize;
        self.scalars.set(top, 64, Value::new(later.0));
        self.scalars.set(top + 2, 64, Value::new(later.1.wrapping_add(self.image)));
        self.scalars.set(EXEC, 64, Value::new(now.0));
        self.set_depth(self.depth() + 1)?;
        Ok(now.1)
    }

    fn depth(&self) -> u64 {
        self.mode.field(Mode::BRANCH_STACK, STACK_POINTER_BITS)
    }

    fn set_depth(&mut self, depth: u64) -> Result<(), Cause> {
        self.mode.with_field(Mode::BRANCH_STACK, STACK_POINTER_BITS, depth).map(|mode| *self.mode = mode)
    }

    fn exec_halves(&self) -> [u64; 2] {
        [EXEC, EXEC + 1].map(|register| self.scalars.get(register, 32).bits)
    }

    fn set_subvector(&mut self, saved: usize, waiting: u64, [low, high]: [u64; 2]) {
        self.scalars.set(saved, 32, Value::new(waiting));
        self.scalars.set(EXEC, 64, Value::new(low | high << 32));
    }
}

fn steering(value: Value) -> Result<u64, Stop> {
    value.defined().ok_or_else(|| Cause::Undefined(Sink::Branch).into())
}
