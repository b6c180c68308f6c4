//! Checks LLVM's frame lowering.

use std::time::Instant;

use wavecheck_interop::mir::{Function, Look, Stage};

use super::allocation::{Attempt, Subject};
use super::{Checked, Extras};
use crate::report::{Report, Source};

/// What the output says of a function that is proved.
pub(super) const PROVES: &str = "no added instruction destroys a live register, lane or scc";
/// What the output says that this leaves open.
pub(super) const LEAVES_OPEN: &[&str] = &["stack addresses"];

/// `cpu` is a processor such as `gfx803`, or `generic` or `generic-hsa` where llc was given none. `files` are
/// those of `before` and `after`. An error means that a file is not what it should be.
pub(super) fn check_function(
    before: Function,
    after: Function,
    cpu: &str,
    files: [Source; 2],
    extras: Extras,
) -> Result<Checked, Report> {
    let (name, instructions, started) = (before.name, before.body.insts.len(), Instant::now());
    let attempt = Attempt::new(Stage::FrameLowering, [before, after], cpu, Look::Quick);
    Subject { stage: Stage::FrameLowering, name, instructions, files }.conclude(
        attempt,
        started.elapsed(),
        extras,
    )
}
