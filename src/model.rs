//! What is common to every GPU: lanes, allocation problems, launches and memory.

/// The lanes of a wave.
pub mod lanes {
    pub use wavecheck_core::lanes::{LaneMask, WaveSize};
}

/// Register allocation as any compiler can state it, and its solutions.
pub mod problem {
    pub use wavecheck_core::problem::{
        Access, Allocation, Bank, BankId, Block, BlockId, Class, ClassId, ClobberId, Constraint, Decision,
        Edit, Inst, InstId, Invalid, Kind, Lanes, Layout, Location, MaskEffect, MaskRef, OccupancyStep,
        Operand, Operation, Part, Problem, RegisterSet, Site, Spills, Stride, Subject, Value, ValueId,
    };

    /// Runs a problem with and without its allocation. It shares no analysis with [the checker](crate::check::check).
    pub mod execute {
        pub use wavecheck_check::execute::{Coverage, Failure, Mismatch, Runs, execute};
    }

    /// The text form, which `docs/problems.md` describes.
    pub mod text {
        pub use wavecheck_core::source::{ParseError, Span};
        pub use wavecheck_interop::problem::{Function, Names, parse, print};
    }
}

/// A grid with its arguments, the kernels that it can run, and why a run stops.
pub mod launch {
    pub use wavecheck_impl::engine::{Coverage, Kernels, Parameter, Run, Signature, Traced};
    pub use wavecheck_launch::{Cause, Given, Launch, Order, Site, Stop};
}

/// The global memory of one run.
pub mod memory {
    pub use wavecheck_impl::engine::Memory;
}
