//! Runs kernels. A [`Device`] holds memory and loaded code, and launches on the fast engine or on the
//! model's reference executor.
//!
//! The engine adds what the reference leaves out to stay short: threads, cached decoding, fast paths, and the
//! instruments that `diff` needs. The fuzz target `engines` holds it to the reference.

mod amd;
mod blocks;
mod device;
mod executable;
mod host;
mod kernels;
mod loaded;
mod memory;
mod monitor;
mod places;
mod races;
mod scalar;
mod schedule;
pub mod seeded;
mod signature;
mod trace;
mod trials;
mod vectorised;
mod xe;

pub use self::device::{Device, DeviceError, EngineKind, KernelId, ModuleId, Settings};
pub use self::kernels::{Code, Kernels, Run};
pub use self::memory::{Buffer, Memory, Origin, Port, SharedWords, Snapshot};
pub use self::monitor::{Event, Monitor};
pub use self::scalar::Scalar;
pub use self::seeded::Accessor;
pub use self::signature::{Assumptions, Constant, Coverage, DynamicShared, Parameter, Signature, Variable};
pub use self::trace::{Change, Observer, Traced};
pub use self::trials::Ended;
