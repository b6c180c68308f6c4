//! Runs two builds of the same kernels on inputs that it searches for, and compares what they store.
//!
//! ```
//! use wavecheck::compare::{Terms, compare};
//! use wavecheck::report::OnFault;
//! use wavecheck::{Code, Source, Status};
//!
//! let build = |operation: &str| {
//!     let text = format!("output out[16]\n%x: i32 = load out[0]\n%y: i32 = {operation}\nstore out[0], %y");
//!     Code::compile(Source { name: "double.wave", text: &text }, "gfx1100")?.kernels()
//! };
//! let reference = build("mul %x, 2")?;
//! for (operation, status) in [("shl %x, 1", Status::Holds), ("shl %x, 2", Status::Fault)] {
//!     let kernels = compare(&*reference, &*build(operation)?, Terms::default(), OnFault::default())?;
//!     assert_eq!(kernels[0].status, status);
//! }
//! # Ok::<(), wavecheck::Report>(())
//! ```

use wavecheck_driver::compare::{self as driver, Options};
pub use wavecheck_driver::compare::{Comparison, Reason};

use crate::Status;
use crate::model::launch::Kernels;
use crate::report::{Diagnostic, OnFault, Report};

/// How two builds are compared.
#[derive(Clone, Copy, Debug)]
pub struct Terms<'a> {
    /// What reports call the two builds.
    pub names: [&'a str; 2],
    /// Chooses the inputs.
    pub seed: u64,
    /// A reason, known to the caller, for which right builds could differ. A difference is then undecided.
    pub excuse: Option<&'a str>,
}

impl Default for Terms<'_> {
    fn default() -> Self {
        Terms { names: ["the reference", "the other build"], seed: 0, excuse: None }
    }
}

/// Compares each kernel with its namesake. It is an error if there is none, or if one has no namesake with the same
/// parameters.
pub fn compare(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    terms: Terms,
    on_fault: OnFault,
) -> Result<Vec<Comparison>, Diagnostic> {
    terms.compare([reference, other], None, on_fault)
}

/// As [`compare`], for only the kernels that have these names.
pub fn compare_named(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    kernels: &[&str],
    terms: Terms,
) -> Result<Vec<Comparison>, Diagnostic> {
    let each = |&name: &&str| terms.compare([reference, other], Some(name), OnFault::default());
    Ok(kernels.iter().map(each).collect::<Result<Vec<_>, _>>()?.concat())
}

impl Terms<'_> {
    fn compare(
        self,
        [reference, other]: [&dyn Kernels; 2],
        kernel: Option<&str>,
        on_fault: OnFault,
    ) -> Result<Vec<Comparison>, Diagnostic> {
        let on_fault = if self.excuse.is_some() { OnFault::default() } else { on_fault };
        let options = Options { names: self.names, kernel, seed: self.seed, on_fault, ..Options::default() };
        let kernels = driver::builds(reference, other, &options)?.details.kernels;
        kernels.into_iter().map(|comparison| self.settle(comparison)).collect()
    }

    fn settle(self, comparison: Comparison) -> Result<Comparison, Diagnostic> {
        match (comparison.report.clone(), self.excuse) {
            (Some(Report { status: Status::BadInput, code, message, .. }), _) => {
                Err(Diagnostic::new(Status::BadInput, code, message))
            }
            (Some(report), Some(excuse)) if report.status == Status::Fault => Ok(Comparison {
                status: Status::Undecided,
                report: Some(report.excused(excuse)),
                ..comparison
            }),
            _ => Ok(comparison),
        }
    }
}
