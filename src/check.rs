//! Proves an allocation or a frame lowering right, on every path and in every lane, with no inputs.
//!
//! [`check`] takes a [`Problem`](crate::model::problem::Problem) and its allocation in memory. The other functions take
//! what a compiler prints, and their reports point at its lines.
//!
//! ```
//! use wavecheck::{Source, Status, check};
//!
//! let text = "wavecheck-problem 1
//!     wave 32
//!     bank v across register-bytes(4) registers(2)
//!     class any align-bytes(4) registers(0-1)
//!     value %x v bytes(4)
//!     value %y v bytes(4)
//!     block entry
//!       inst def %x:any @v0
//!       inst def %y:any @v0
//!       return use %x:any @v0
//!     end";
//! let outcome = check::problems(Source { name: "f.problem", text }, &check::Options::default())?;
//! assert_eq!(outcome.status(), Status::Fault);
//! let report = outcome.details.functions[0].report.as_ref().unwrap();
//! assert_eq!((report.code.as_str(), report.places[0].line), ("overwritten", 9));
//! # Ok::<(), wavecheck::Report>(())
//! ```

pub use wavecheck_check::{
    BrokenRule, Fault, Loss, LostLanes, LostValue, Malformed, Rule, Undecided, Verdict, check,
};
use wavecheck_driver::check::{self as driver, Input};
pub use wavecheck_driver::check::{Stage, StageSummary, Summary};

use crate::llvm::Llc;
use crate::report::OnFault;
use crate::{Outcome, Report, Source};

/// Missing waits in the bytes of one function. [`Code::hazards`](crate::Code::hazards) takes whole files, and gives
/// diagnostics.
pub mod hazards {
    pub use wavecheck_check::hazards::{Findings, Hazard};

    /// AMD's counters and wait states.
    pub mod amd {
        pub use wavecheck_check::hazards::amd::check;
    }

    /// Intel's scoreboard.
    pub mod xe {
        pub use wavecheck_check::hazards::xe::check;
    }
}

/// What to check. The default suits any input that names its GPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The GPU, if the input names none. It can be any that llc has, or a target id.
    pub target: Option<String>,
    /// Empty for the default: all for LLVM IR, and else allocation.
    pub stages: Vec<Stage>,
    /// Whether the problem executor is to look for a run that shows each fault of allocation.
    pub confirms: bool,
}

impl Options {
    /// The default, for input that names no GPU.
    pub fn for_target(target: impl Into<String>) -> Options {
        Options { target: Some(target.into()), ..Options::default() }
    }

    fn check(&self, input: Input) -> Result<Outcome<Summary>, Report> {
        let Options { target, stages, confirms } = self;
        let (target, on_fault) = (target.as_deref(), OnFault::default());
        driver::check(
            input,
            &driver::Options { target, stages, confirms: *confirms, on_fault, ..Default::default() },
        )
    }
}

/// Checks problems in [their text form](crate::model::problem::text). Each must have an allocation.
pub fn problems(source: Source, options: &Options) -> Result<Outcome<Summary>, Report> {
    options.check(Input::Problems(source))
}

/// Checks the one stage between two MIR files.
///
/// ```
/// use wavecheck::{Source, Status, check};
///
/// let mir = |register: &str, class: &str| {
///     format!(
///         "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    {register}{class} = V_MOV_B32_e32 7, implicit $exec\n    \
///          S_ENDPGM 0, implicit {register}\n...\n"
///     )
/// };
/// let (before, after) = (mir("%0", ":vgpr_32"), mir("$vgpr3", ""));
/// let [before, after] = [("before.mir", &before), ("after.mir", &after)].map(|(name, text)| Source { name, text });
/// assert_eq!(check::mir(before, after, &check::Options::for_target("gfx1100"))?.status(), Status::Holds);
/// # Ok::<(), wavecheck::Report>(())
/// ```
pub fn mir(before: Source, after: Source, options: &Options) -> Result<Outcome<Summary>, Report> {
    options.check(Input::Mir { before, after })
}

/// Runs `llc` on LLVM IR, which is text or bitcode, and checks each stage. [`Llc::default`] is `llc-22` with no flags.
pub fn ir(name: &str, ir: &[u8], llc: &Llc, options: &Options) -> Result<Outcome<Summary>, Report> {
    options.check(Input::Ir { name, stem: name, ir, llc })
}

/// Checks ACO's allocation, exec masks and copies in each shader in a RADV log.
pub fn radv_log(log: Source, options: &Options) -> Result<Outcome<Summary>, Report> {
    options.check(Input::RadvLog(log))
}
