//! Tries programs on ocloc, and runs its code.
//!
//! Only the runs watch the scoreboard. ocloc leaves waits out on paths that a uniform condition rules out,
//! and the search for hazards would leave those programs undecided.

use wavecheck_interop::tool::ToolError;
use wavecheck_interop::{ocloc, opencl, zebin};
use wavecheck_xe::target::Target;

use crate::backend::{Case, Judgement, refusal, run_named, without_panic};

/// The OpenCL C of some cases. Their kernels are `k0`, `k1` and so on.
pub fn source(cases: &[&Case]) -> String {
    let kernel =
        |(at, case): (usize, &&Case)| opencl::kernel(&format!("k{at}"), &case.program, case.options.wave);
    std::iter::once(opencl::PRELUDE.to_owned()).chain(cases.iter().enumerate().map(kernel)).collect()
}

/// One outcome for each of some cases for `target`.
pub(crate) fn judge(target: Target, cases: &[&Case]) -> Result<Vec<Judgement>, ToolError> {
    let obstacle = cases.iter().find_map(|case| opencl::obstacle(&case.program, case.options.wave));
    let failure = match obstacle.map_or_else(|| Ok(ocloc::build(target, &source(cases))), Err) {
        Ok(Ok(bytes)) => return Ok(outcomes(&bytes, cases)),
        Ok(Err(error @ (ToolError::Missing { .. } | ToolError::Io { .. }))) => return Err(error),
        Ok(Err(error)) => refusal(&error),
        Err(why) => Judgement::Undecided(why.to_owned()),
    };
    if cases.len() == 1 {
        return Ok(vec![failure]);
    }
    // One kernel spoils the module, and halving finds it.
    let halves = cases.chunks(cases.len().div_ceil(2)).map(|half| judge(target, half));
    Ok(halves.collect::<Result<Vec<_>, _>>()?.concat())
}

fn outcomes(bytes: &[u8], cases: &[&Case]) -> Vec<Judgement> {
    let module = zebin::read(bytes);
    let judge = |(at, case): (usize, &&Case)| run_named(case, module.as_ref(), &format!("k{at}"));
    cases.iter().enumerate().map(|it| without_panic(|| judge(it))).collect()
}
