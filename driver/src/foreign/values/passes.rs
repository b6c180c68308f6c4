//! Which of LLVM's passes only move values.

use std::ops::Range;

use wavecheck_interop::llc::Passes;

/// Each of these is worth the two dumps around it.
const MOVERS: &str = "early-machinelicm machine-sink si-opt-vgpr-liverange phi-node-elimination si-lower-control-flow \
    twoaddressinstruction register-coalescer rename-independent-subregs machine-scheduler si-optimize-exec-masking-pre-ra \
    stack-slot-coloring machine-cp machinelicm si-optimize-exec-masking postra-machine-sink branch-folder tailduplication \
    postrapseudos postmisched post-RA-sched block-placement gcn-create-vopd";
/// These only move values too, and are checked where they stand beside one of those. `unreachable-mbb-elimination` is
/// not among them, since it renumbers the blocks by which joins are paired.
const NEIGHBOURS: &str = "dead-mi-elimination rewrite-partial-reg-uses amdgpu-pre-ra-optimizations si-form-memory-clauses amdgpu-pre-ra-long-branch-reg \
    amdgpu-mark-last-scratch-load si-fix-vgpr-copies removeredundantdebugvalues fixup-statepoint-caller-saved shrink-wrap \
    machine-latecleanup si-post-ra-bundler fentry-insert xray-instrumentation";
/// This one changes the lanes that run, and has a check of its own.
pub(super) const MODES: &str = "si-wqm";
/// This one may commute operands, and is not checked.
const CSE: &str = "machine-cse";

/// This one ends values in some lanes. Once their registers are reused, only its own output shows that.
const LIVE_RANGES: &str = "si-opt-vgpr-liverange";

fn is_among(pass: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == pass)
}

/// Whether a difference that this pass makes is a fault.
pub fn only_moves(pass: &str) -> bool {
    is_among(pass, MOVERS) || is_among(pass, NEIGHBOURS) || pass == MODES
}

/// The passes within a span that the rest is checked across only where they have changed nothing.
pub(super) fn interruptions(passes: &Passes, span: &Range<usize>) -> impl Iterator<Item = usize> {
    span.clone().filter(|&at| [MODES, CSE, LIVE_RANGES].contains(&&*passes.all()[at].name))
}

/// The runs of passes that are checked as one, by their indices.
pub(super) fn spans(passes: &Passes) -> Vec<Range<usize>> {
    let name = |at: usize| &passes.all()[at].name[..];
    let indices =
        Vec::from_iter(passes.outside_stages().filter(|&at| only_moves(name(at)) || name(at) == CSE));
    let span = |run: &[usize]| {
        let mut own = run.iter().filter(|&&at| only_moves(name(at)));
        run.iter()
            .any(|&at| is_among(name(at), MOVERS) || name(at) == MODES)
            .then_some(*own.clone().next()?..own.next_back()? + 1)
    };
    indices.chunk_by(|a, b| a + 1 == *b).filter_map(span).collect()
}
