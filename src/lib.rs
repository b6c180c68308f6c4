//! wavecheck shows whether a GPU back end is right, with no GPU.
//!
//! | To | Start at |
//! |---|---|
//! | Allocate registers for your own compiler | [`backend::alloc`] |
//! | Check an allocation: yours, LLVM's or ACO's | [`mod@check`] |
//! | Assemble, disassemble, or look for missing waits | [`Code`] |
//! | Run a kernel | [`Device`] |
//! | Compare two builds | [`mod@compare`] |
//! | Write kernels by hand | [`generated`] |
//!
//! A job that runs to its end gives an [`Outcome`], whose [`Status`] is the verdict. One that stops short gives a
//! [`Report`], which prints like a compiler's diagnostic. `Ok` alone is therefore no pass:
//!
//! ```
//! use wavecheck::{Code, Source, Status};
//!
//! let text = "global_load_b32 v1, v[4:5], off
//!             v_add_f32 v2, v0, v1
//!             s_endpgm";
//! let hazards = Code::assemble(Source { name: "sum.s", text }, "gfx1100")?.hazards();
//! assert_eq!(hazards.status(), Status::Fault);
//! assert!(hazards.details.reports[0].to_string().contains("help: insert `s_waitcnt vmcnt(0)`"));
//! # Ok::<(), wavecheck::Report>(())
//! ```
//!
//! The crates behind this one, such as `wavecheck-driver`, have much more, and may change in any release.

#![deny(missing_docs)]

pub mod backend;
pub mod check;
mod code;
pub mod compare;
mod device;
pub mod generated;
pub mod model;

pub use code::{Code, Hazards, Machine};
pub use device::{Device, Module};
pub use report::{Outcome, Report, Source, Status};

/// Verdicts, and the diagnostics that explain them.
pub mod report {
    pub use wavecheck_driver::report::{Diagnostic, Label, OnFault, Outcome, Report, Source, Status};
}

/// AMD's GPUs and their instructions.
pub mod amd {
    /// Single instructions. [`backend::encode`](crate::backend::encode) turns them back into bytes.
    pub mod isa {
        pub use wavecheck_amd::isa::{BuildError, DecodeError, Inst, Modifier, Operand, Special, decode};
    }

    /// A code object that has been read.
    pub mod object {
        pub use wavecheck_amd::object::{CodeObject, Kernel};
    }

    /// The GPUs, each a set of features.
    pub mod target {
        pub use wavecheck_amd::target::{Feature, Target, UnknownTarget};
    }
}

/// Intel's GPUs and their instructions.
pub mod xe {
    /// Single instructions. [`backend::xe`](crate::backend::xe) turns them back into bytes.
    pub mod isa {
        pub use wavecheck_xe::isa::{DecodeError, Inst, decode, decode_all};
    }

    /// The bytes that an operand touches.
    pub mod region {
        pub use wavecheck_xe::region::Region;
    }

    /// The GPUs.
    pub mod target {
        pub use wavecheck_xe::target::{Target, UnknownTarget};
    }
}

/// One stage of LLVM at a time, with a look at each function's allocation problem. For just the verdict on a file,
/// use [`mod@check`].
pub mod foreign {
    pub use wavecheck_driver::foreign::{Checked, Extras};

    /// The MIR from before a stage and from after it.
    pub mod llvm {
        pub use wavecheck_driver::foreign::llvm::{Files, Stage};
    }
}

/// An allocation with the names and lines of the file that it came from, as [`foreign::Extras`] shows it.
pub mod judge {
    pub use wavecheck_driver::judge::{Judged, Origins};
}

/// Ways to break what a checker checks, and so to test the checker.
pub mod fuzz {
    /// Small changes to MIR from after allocation.
    pub mod corrupt_mir {
        pub use wavecheck_fuzz::corrupt_mir::{KINDS, corrupted};
    }
}

/// The kernels of one code object or zebin, each to be run afresh in a [`Memory`](model::memory::Memory). A [`Device`]
/// keeps its memory and its code from one launch to the next.
pub mod kernel {
    pub use wavecheck_driver::kernel::read_any;
}

/// wavecheck's allocator in place of LLVM's, on LLVM IR. It runs llc and `ld.lld`.
pub mod llvm {
    pub use wavecheck_driver::llvm::{Builds, Function, Options, Verified, builds, verify};
    pub use wavecheck_interop::llc::Llc;
}
