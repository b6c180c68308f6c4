//! Runs kernels. A [`Device`] holds memory and loaded code, and launches on the fast engine or on the
//! model's reference executor.
//!
//! The engine adds what the reference leaves out to stay short: threads, cached decoding, fast paths, and the
//! instruments that `diff` needs. The fuzz target `engines` holds it to the reference.

mod amd;
mod device;
mod executable;
mod kernels;
mod loaded;
mod port;
mod schedule;
mod trace;
mod xe;

pub use wavecheck_core::launch::{
    Assumptions, Change, Constant, Coverage, DynamicShared, Event, Monitor, Parameter, Scalar, Signature,
    Traced, Variable,
};
pub use wavecheck_core::memory::Memory;
pub use wavecheck_core::seeded::Accessor;

/// Memory for kernels that come with no inputs.
pub mod seeded {
    pub use wavecheck_core::seeded::{Conflicts, Contents, Overlap, Seeded, Values};
}

pub use self::device::{Device, DeviceError, EngineKind, KernelId, ModuleId, Settings};
pub use self::kernels::{Code, Kernels, Run};
pub use self::port::Port;
pub use self::trace::Observer;
