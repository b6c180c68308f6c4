//! What it means to run a kernel.
//!
//! - [`prepare`] turns an instruction into a [`step::Step`], which has no encoding and no target left in it.
//! - [`Dispatch`] is what the runtime and the hardware set up before the first instruction.
//! - [`Reference`] runs steps, one lane at a time. It defines what a run gives, and which runs are faults.
//! - [`common`] has the steps that the fast engine runs by the same code.
//!
//! The fast engine, in `wavecheck-impl`, starts from the same dispatch, steps and one-lane functions.

mod barrier;
pub mod common;
mod dispatch;
pub mod prepare;
mod reference;
pub mod step;

pub use self::barrier::{barrier, clock, place_for_barrier};
pub use self::dispatch::{
    Dispatch, IdField, Preset, SCRATCH_BASE, SCRATCH_BUFFER, Services, WaveStart, flat_scratch_register,
};
pub use self::reference::{Reference, Wave};
pub use crate::function::Logic as Form;
