//! Why two builds of a kernel may differ although both are right.

use std::cell::LazyCell;
use std::collections::HashSet;

use wavecheck_amd::object::CodeObject;

use crate::compare::{self, Comparison};
use crate::report::{Report, Status};

/// The flags that have llc allocate in other ways than it does by default.
pub(super) const OTHER_ALLOCATORS: [&[&str]; 2] =
    [&["-sgpr-regalloc=basic", "-vgpr-regalloc=basic"], &["-sgpr-regalloc=fast", "-vgpr-regalloc=fast"]];

/// The report of each kernel whose builds differ. One that has an excuse is undecided, and never a pass.
/// `other_builds` gives those of LLVM under [`OTHER_ALLOCATORS`], which are compared with `reference` on `terms`.
pub(super) fn reports(
    kernels: &[Comparison],
    reach_assembly: &HashSet<String>,
    reference: &CodeObject,
    terms: &compare::Options,
    other_builds: impl FnOnce() -> Vec<CodeObject>,
) -> Vec<Report> {
    let other_builds = LazyCell::new(other_builds);
    // A kernel that stores an undefined value stores whatever was last in some register.
    let depends_on_registers = |kernel: &str| {
        let terms = compare::Options { kernel: Some(kernel), ..terms.clone() };
        let compared = other_builds.iter().flat_map(|other| compare::kernels(reference, other, &terms));
        compared.flatten().any(|it| it.status == Status::Fault)
    };
    let report = |comparison: &Comparison| {
        let report = comparison.report.clone().filter(|report| report.status > Status::Undecided)?;
        Some(if reach_assembly.contains(&comparison.kernel) {
            report.excused(
                "but the kernel reaches inline assembly, which may depend on the choice of registers",
            )
        } else if depends_on_registers(&comparison.kernel) {
            report.excused(
                "but so do LLVM's own builds with two allocators, as when a kernel uses an undefined value",
            )
        } else {
            report
        })
    };
    kernels.iter().filter_map(report).collect()
}
