//! A program, with the options and the seed that it is compiled and run with.

use wavecheck_amd::banks::Caps;
use wavecheck_core::program::{Action, Op, Program};
use wavecheck_impl::target::{Options, Target};

/// The fewest registers that every program can be compiled with.
pub const LEAST_VGPRS: usize = 10;
pub const LEAST_SGPRS: usize = 12;

/// A program with all that is needed to run it.
#[derive(Clone, Debug)]
pub struct Case {
    pub program: Program,
    pub options: Options,
    /// Chooses the contents of its buffers.
    pub seed: u64,
}

/// What a back end can express.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Whole,
    /// For llc and ocloc. LLVM's kernels start with every lane on, and it does not say which lanes run together in a
    /// block that leaves a loop or goes round it, or which side of an `if` runs first.
    Llvm,
    /// The same without `fma`, which Vulkan lets a compiler round twice.
    Vulkan,
}

impl Case {
    /// Whether the caps are high enough for any program.
    pub(super) fn has_enough_registers(&self) -> bool {
        let Caps { vgprs, sgprs } = self.options.caps;
        [
            (vgprs, LEAST_VGPRS + usize::from(whole_wave_vgprs(&self.program, self.options.target))),
            (sgprs, LEAST_SGPRS),
        ]
        .into_iter()
        .all(|(cap, least)| cap.is_none_or(|cap| usize::from(cap) >= least))
    }
}

/// How many VGPRs a program may need besides, which no per-lane value can use.
pub fn whole_wave_vgprs(program: &Program, target: Target) -> u16 {
    if matches!(target, Target::Amd(_))
        && program.body.has(|action| matches!(action, Action::Define { op: Op::Combine { .. }, .. }))
    {
        6
    } else {
        0
    }
}
