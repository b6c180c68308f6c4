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
/// These mostly do no more, but may commute operands or change the lanes that run. A span may reach across them.
const BYSTANDERS: &str = "machine-cse si-wqm";

fn is_among(pass: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == pass)
}

/// Whether a difference that this pass makes is a fault.
pub(super) fn only_moves(pass: &str) -> bool {
    is_among(pass, MOVERS) || is_among(pass, NEIGHBOURS)
}

/// The runs of passes that are checked as one, by their indices.
pub(super) fn spans(passes: &Passes) -> Vec<Range<usize>> {
    let name = |at: usize| &passes.all()[at].name[..];
    let indices = Vec::from_iter(
        passes.outside_stages().filter(|&at| only_moves(name(at)) || is_among(name(at), BYSTANDERS)),
    );
    let span = |run: &[usize]| {
        let mut own = run.iter().filter(|&&at| only_moves(name(at)));
        run.iter().any(|&at| is_among(name(at), MOVERS)).then_some(*own.clone().next()?..own.next_back()? + 1)
    };
    indices.chunk_by(|a, b| a + 1 == *b).filter_map(span).collect()
}
