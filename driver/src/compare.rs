//! Runs two builds of the same kernels on inputs that it searches for, and compares what they store.

mod booleans;
mod build;
mod examine;
mod overflow;
#[cfg(feature = "smt")]
mod proof;
mod rounding;
pub mod search;
mod stores;
mod tally;
mod trial;
mod variables;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_impl::engine::{Kernels, Parameter, Signature};

use self::build::Build;
use self::search::{Fixed, Search, Space};
use self::stores::Padding;
use self::trial::Pair;
pub use self::trial::Reason;
use crate::report::{Diagnostic, OnFault, Outcome, Report, Status};
use crate::smt;

/// What the runs of one kernel showed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    pub kernel: String,
    pub status: Status,
    /// On how many inputs the builds were compared and found to agree.
    pub inputs: usize,
    /// How many stored words that made.
    pub words: usize,
    /// How many of those were equal only but for rounding.
    pub rounded_words: usize,
    /// How many inputs showed nothing, in all and for each reason.
    pub void_trials: usize,
    pub left_out: BTreeMap<Reason, usize>,
    /// How many of the second build's instructions ran on the inputs that were compared, and how many it has.
    pub reached: usize,
    pub instructions: usize,
    /// Why the status is not `holds`.
    pub report: Option<Report>,
    /// What z3 made of it, if it was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<smt::Outcome>,
    /// Whether a proof holds only for buffers that do not overlap.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_separate_buffers: bool,
}

#[derive(Clone, Default)]
pub struct Options<'a> {
    /// What the user calls the two builds.
    pub names: [&'a str; 2],
    /// The only kernel to compare.
    pub kernel: Option<&'a str>,
    pub seed: u64,
    pub fixed: Fixed,
    /// Bytes of dynamic LDS. By default a kernel that reaches for some gets all there is.
    pub dynamic_shared: Option<u32>,
    /// The most instructions that the first build may run on one input.
    pub step_limit: Option<u64>,
    /// The builds share all but their last passes, so they must round and wrap alike.
    pub is_exact: bool,
    /// Try few inputs, for a caller whose verdict does not hinge on them.
    pub is_brief: bool,
    /// Has z3 prove it too.
    pub smt: Option<smt::Limits>,
    pub on_fault: OnFault<'a>,
}

impl Options<'_> {
    fn fixes_anything(&self) -> bool {
        let Fixed { grid, group, arguments } = &self.fixed;
        grid.or(*group).is_some() || !arguments.is_empty() || self.dynamic_shared.is_some()
    }
}

/// The comparisons of the kernels of two builds.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    pub kernels: Vec<Comparison>,
}

/// The worst verdict of [`kernels`]. With no kernel it is undecided.
pub fn builds(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    options: &Options,
) -> Result<Outcome<Compared>, Diagnostic> {
    let kernels = kernels(reference, other, options)?;
    let statuses = Vec::from_iter(kernels.iter().map(|kernel| kernel.status));
    Outcome::worst_of(statuses, Compared { kernels })
        .ok_or_else(|| Diagnostic::new(Status::Undecided, "no-kernels", "there is no kernel to compare"))
}

/// Compares each kernel with its namesake. One that has none, or one with other parameters, is bad input.
pub fn kernels(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    options: &Options,
) -> Result<Vec<Comparison>, Diagnostic> {
    smt::require_solver(options.smt.is_some())?;
    let mut names = reference.names();
    let lone = Vec::from_iter(other.names().into_iter().filter(|name| !names.contains(name)));
    names.extend(lone);
    if let Some(name) = options.kernel {
        crate::kernel::choose(reference, Some(name))?;
        names = vec![name];
    }
    let compare = |name: &str| {
        let comparison = match pair([reference, other], name, options) {
            Ok((mut pair, space)) => {
                let tested = pair.compare(Search::new(space.clone(), options.seed), options);
                #[cfg(feature = "smt")]
                let tested = pair.prove([reference, other], &space, options, tested);
                tested
            }
            Err(message) => Comparison {
                kernel: name.to_owned(),
                status: Status::BadInput,
                report: Some(Diagnostic::new(Status::BadInput, "not-comparable", message).finish()),
                ..Comparison::default()
            },
        };
        comparison.report.iter().for_each(|report| options.on_fault.tell(report));
        comparison
    };
    Ok(names.into_par_iter().map(compare).collect())
}

/// A kernel's parameters, without the names of their types.
fn layout(kernel: &Signature) -> Vec<Parameter<'static>> {
    let unnamed = |&it: &Parameter| match it {
        Parameter::Buffer => Parameter::Buffer,
        Parameter::Shared => Parameter::Shared,
        Parameter::Value { bytes, .. } => Parameter::Value { bytes, type_name: "" },
    };
    kernel.parameters.iter().map(unnamed).collect()
}

/// The two builds of a kernel, and the inputs that both can take.
fn pair<'a>(
    objects: [&'a dyn Kernels; 2],
    name: &str,
    options: &Options<'a>,
) -> Result<(Pair<'a>, Space), String> {
    let [first, second] = [0, 1].map(|side| {
        let kernel = objects[side]
            .position(name)
            .ok_or_else(|| format!("{} has no kernel `{name}`", options.names[side]))?;
        Ok::<_, String>(Build::new(objects[side], kernel, options.dynamic_shared))
    });
    let mut builds = [first?, second?];
    let [first, second] = builds.each_ref().map(|build| &build.signature);
    if layout(first) != layout(second) {
        return Err(format!("the two builds of `{name}` take different arguments"));
    }
    let [mut common, mut other] = [first.clone(), second.clone()];
    // An optimised build can drop what told that the kernel reads its launch's sizes.
    let is_triton = first.assumptions.is_triton && second.assumptions.is_triton;
    let has_full_groups = first.assumptions.has_full_groups && second.assumptions.has_full_groups;
    for kernel in [&mut common, &mut other] {
        (kernel.assumptions.is_triton, kernel.assumptions.has_full_groups) = (is_triton, has_full_groups);
    }
    common.dimensions = first.dimensions.max(second.dimensions);
    common.spare_shared = first.spare_shared.min(second.spare_shared);
    let mut space = Space::of(&common, options.fixed.clone());
    let (padding, own) = (Padding::of(first), Space::of(&other, Fixed::default()).required_group);
    space.max_group = first.max_group.min(second.max_group);
    match (space.required_group, own) {
        // The number of waves that work on a tile is the compiler's choice.
        (Some(first), Some(own)) if first != own && has_full_groups => {
            builds[1].own_group = Some((own, true))
        }
        (Some(first), Some(own)) if first != own => {
            builds[1].own_group = Some((own, false));
            space.grid_multiple = own;
        }
        (first, own) => space.required_group = first.or(own),
    }
    let pair = Pair {
        builds,
        names: options.names,
        padding,
        is_exact: options.is_exact,
        is_brief: options.is_brief,
        patience: if options.step_limit.is_some() { 0 } else { 2 },
        may_grow_grid: is_triton && options.fixed.grid.is_none(),
        may_grow_group: space.required_group.is_none() && options.fixed.group.is_none(),
    };
    Ok((pair, space))
}
