//! The passes that one llc runs with one set of flags, and the places between them at which it can stop.

use std::ops::{Range, RangeInclusive};

use crate::mir::Stage;

/// These keep their assignment aside, and it shows in MIR only once a rewriter has run.
const DEFERRING_ALLOCATORS: [&str; 2] = ["greedy", "regallocbasic"];
const FAST_ALLOCATOR: &str = "regallocfast";
/// Each under the legacy pass manager's name, and then the new one's.
const REWRITERS: [&str; 2] = ["virtregrewriter", "virt-reg-rewriter"];
const FRAME_LOWERING: [&str; 2] = ["prologepilog", "prolog-epilog"];
/// The first pass of SelectionDAG, and of GlobalISel.
const SELECTORS: [&str; 2] = ["amdgpu-isel", "irtranslator"];
const COALESCER: &str = "register-coalescer";
/// The passes that change no code. One that is not listed is taken to change it.
const ANALYSES: &str = "aa amdgpu-aa amdgpu-argument-reg-usage-info amdgpu-resource-usage assumption-cache-tracker \
    basic-aa basiccg block-freq branch-prob collector-metadata cseinfo cycles domfrontier domtree DummyCGSCCPass \
    edge-bundles external-aa free-machine-function gisel-known-bits invalidate iv-users lazy-block-freq \
    lazy-branch-prob lazy-machine-block-freq lazy-value-info lcssa-verification libcall-lowering-info \
    livedebugvars liveintervals liveregmatrix livestacks loops machine-block-freq machine-branch-prob \
    machine-cycles machine-loops machine-opt-remark-emitter machine-uniformity machinedomtree machinemoduleinfo \
    machinepostdomtree machineverifier memoryssa opt-remark-emitter postdomtree profile-summary-info \
    reg-usage-collector reg-usage-info regalloc-evict regalloc-priority regions RegUsageInfoCollector require \
    runtime-library-info scalar-evolution scoped-noalias-aa slotindexes spill-code-placement stack-frame-layout \
    targetlibinfo targetpassconfig tbaa tti uniformity verify virtregmap";

/// A pass that changes code.
#[derive(Clone, Debug)]
pub struct Pass {
    pub name: String,
    /// As llc's flags take it, such as `greedy,2`.
    pub instance: String,
    /// Whether an allocator has made an assignment by its end that no rewriter has applied.
    pub leaves_assignment_pending: bool,
}

impl Pass {
    pub fn stop_before(&self) -> String {
        format!("-stop-before={}", self.instance)
    }

    pub fn stop_after(&self) -> String {
        format!("-stop-after={}", self.instance)
    }
}

/// The passes of one run of llc that change code.
#[derive(Clone, Debug)]
pub struct Passes {
    all: Vec<Pass>,
    /// From the first allocator to the last pass that replaces virtual registers.
    allocation: RangeInclusive<usize>,
    frame_lowering: usize,
}

impl Passes {
    /// From what `-debug-pass=Arguments` prints. None if they allocate no registers.
    pub(super) fn of_legacy_manager(listing: &str) -> Option<Passes> {
        let lists = listing.lines().filter_map(|line| line.strip_prefix("Pass Arguments:"));
        Passes::new(lists.flat_map(str::split_ascii_whitespace).map(|name| name.trim_start_matches('-')), 0)
    }

    /// From what `-print-pipeline-passes` prints, such as `function(greedy<sgpr>,machine-cp)`.
    pub(super) fn of_new_manager(pipeline: &str) -> Option<Passes> {
        let innermost = pipeline.split([',', ')']).filter_map(|entry| entry.rsplit('(').next());
        Passes::new(innermost.filter_map(|entry| entry.split('<').next()).map(str::trim), 1)
    }

    /// The two pass managers number the instances of a pass from `first_instance`, which differs.
    fn new<'a>(names: impl Iterator<Item = &'a str>, first_instance: usize) -> Option<Passes> {
        let (mut all, mut is_pending) = (Vec::<Pass>::new(), false);
        for name in names.filter(|name| !name.is_empty() && !ANALYSES.split(' ').any(|it| it == *name)) {
            let instance = match all.iter().filter(|pass| pass.name == name).count() {
                0 => name.to_owned(),
                earlier => format!("{name},{}", first_instance + earlier),
            };
            is_pending = DEFERRING_ALLOCATORS.contains(&name) || is_pending && !REWRITERS.contains(&name);
            all.push(Pass { name: name.to_owned(), instance, leaves_assignment_pending: is_pending });
        }
        let names = || all.iter().map(|pass| pass.name.as_str());
        let first =
            names().position(|name| name == FAST_ALLOCATOR || DEFERRING_ALLOCATORS.contains(&name))?;
        let last = names().rposition(|name| name == FAST_ALLOCATOR || REWRITERS.contains(&name))?;
        let frame_lowering = names().position(|name| FRAME_LOWERING.contains(&name))?;
        (first <= last && last < frame_lowering).then_some(Passes {
            all,
            allocation: first..=last,
            frame_lowering,
        })
    }

    /// The indices of its passes.
    pub fn span(&self, stage: Stage) -> Range<usize> {
        match stage {
            Stage::Allocation => *self.allocation.start()..self.allocation.end() + 1,
            Stage::FrameLowering => self.frame_lowering..self.frame_lowering + 1,
        }
    }

    /// The passes of a stage. There is at least one.
    pub fn of(&self, stage: Stage) -> &[Pass] {
        &self.all[self.span(stage)]
    }

    /// The flags that stop llc just before a stage, and just after it.
    pub fn around(&self, stage: Stage) -> [String; 2] {
        let Range { start, end } = self.span(stage);
        [self.all[start].stop_before(), self.all[end - 1].stop_after()]
    }

    pub(super) fn start_after_allocation(&self) -> String {
        format!("-start-after={}", self.all[*self.allocation.end()].instance)
    }

    pub fn coalescer(&self) -> Option<&Pass> {
        Some(&self.all[self.coalescer_index()?])
    }

    pub fn coalescer_index(&self) -> Option<usize> {
        self.before_allocation().iter().position(|pass| pass.name == COALESCER)
    }

    fn selection(&self) -> usize {
        self.all.iter().position(|pass| SELECTORS.contains(&pass.name.as_str())).unwrap_or(0)
    }

    pub fn uses_global_isel(&self) -> bool {
        self.all[self.selection()].name == SELECTORS[1]
    }

    pub fn all(&self) -> &[Pass] {
        &self.all
    }

    /// The indices of the passes from instruction selection on that are in no stage.
    pub fn outside_stages(&self) -> impl Iterator<Item = usize> {
        (self.selection()..self.all.len())
            .filter(|at| !self.allocation.contains(at) && *at != self.frame_lowering)
    }

    pub fn on_ir(&self) -> &[Pass] {
        &self.all[..self.selection()]
    }

    /// From instruction selection on.
    pub fn on_machine_code(&self) -> &[Pass] {
        &self.all[self.selection()..]
    }

    pub fn before_allocation(&self) -> &[Pass] {
        &self.all[..*self.allocation.start()]
    }

    /// The passes from the first allocator on that are in none of `stages`.
    pub fn later_outside(&self, stages: &[Stage]) -> impl Iterator<Item = &Pass> {
        let is_outside = |at: &usize| stages.iter().all(|&stage| !self.span(stage).contains(at));
        (*self.allocation.start()..self.all.len()).filter(is_outside).map(|at| &self.all[at])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_manager_has_its_own_names_and_numbers() {
        let legacy = "Pass Arguments: -tti -greedy -virtregrewriter -virtregmap -greedy -virtregrewriter -prologepilog";
        let new = "require<x>,cgscc(function(greedy<sgpr>,virt-reg-rewriter<a>,greedy<vgpr>,virt-reg-rewriter)),prolog-epilog\n";
        let [legacy, new] =
            [Passes::of_legacy_manager(legacy), Passes::of_new_manager(new)].map(Option::unwrap);
        assert_eq!(
            legacy.around(Stage::Allocation),
            ["-stop-before=greedy", "-stop-after=virtregrewriter,1"]
        );
        assert_eq!(new.around(Stage::Allocation), ["-stop-before=greedy", "-stop-after=virt-reg-rewriter,2"]);
        let pending = legacy.of(Stage::Allocation).iter().map(|pass| pass.leaves_assignment_pending);
        assert!(pending.eq([true, false, true, false]));
        assert!(Passes::of_legacy_manager("Pass Arguments: -machine-cp -prologepilog").is_none());
    }
}
