//! Runs kernels fast.

mod port;

pub use wavecheck_core::launch::{
    Assumptions, Constant, Coverage, DynamicShared, Event, Monitor, Parameter, Scalar, Signature, Variable,
};
pub use wavecheck_core::memory::Memory;
pub use wavecheck_core::seeded::Accessor;

pub use self::port::Port;
