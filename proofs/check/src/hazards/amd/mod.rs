//! Missing waits in the code of one function for an AMD GPU.
//!
//! `code` decodes the function and finds its blocks. Each analysis then runs on that graph, and most code passes
//! there. Only if something is reported, or a jump is not understood, does `unfold` follow constants to a finer
//! graph, with no impossible paths and with the addresses of LDS accesses. The same analyses run on that.

mod analysis;
mod caution;
mod code;
mod counters;
mod errata;
mod expert;
mod lds;
mod legality;
mod memory_order;
mod operands;
mod sgprs;
mod slack;
mod unfold;
mod wait_states;

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::op::Control;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use self::analysis::Reporter;
use self::code::{Code, Paths};
pub use self::slack::{Slack, SlackError, slack};
use self::unfold::Depth;
use super::Findings;
use super::rules::Selection;

/// What is said of a function that counts on its caller to have nothing in flight, or to wait for it.
pub const DEPENDS_ON_CALLER: &str =
    "a function does not start by waiting for what its caller may have in flight";
/// How the words for an operation in flight at a return or a computed jump end.
pub const AT_UNKNOWN_JUMP: &str = "is in flight at a jump to code that is not known";

/// Some code, and what its file says of it.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub target: Target,
    pub wave: WaveSize,
    pub bytes: &'a [u8],
    /// Only a kernel has one.
    pub descriptor: Option<Descriptor>,
    /// The most work items in a workgroup.
    pub max_group: Option<u32>,
    /// Whether it must run with XNACK on, or off. None if either will do.
    pub xnack: Option<bool>,
    /// Whether it is built for `+tgsplit`, even if no descriptor says so.
    pub splits_group: bool,
    /// Whether its compiler says that each computed jump, other than a return, is a tail call.
    pub has_tail_calls: bool,
}

impl<'a> Function<'a> {
    /// Code of which nothing more is known.
    pub fn bare(target: Target, wave: WaveSize, bytes: &'a [u8]) -> Function<'a> {
        Function {
            target,
            wave,
            bytes,
            descriptor: None,
            max_group: None,
            xnack: None,
            splits_group: false,
            has_tail_calls: false,
        }
    }
}

/// Checks a function that starts with nothing in flight, against the rules of the hardware.
pub fn check(target: Target, wave: WaveSize, bytes: &[u8]) -> Findings {
    check_function(&Function::bare(target, wave, bytes), Selection::hardware())
}

/// As [`check`], for a kernel, which must also keep to the registers that its descriptor declares.
pub fn check_kernel(target: Target, descriptor: Descriptor, bytes: &[u8]) -> Findings {
    let bare = Function::bare(target, descriptor.wave(), bytes);
    check_function(&Function { descriptor: Some(descriptor), ..bare }, Selection::hardware())
}

pub fn check_function(function: &Function, rules: &Selection) -> Findings {
    let code = Code::new(function, rules);
    let mut findings = on_feasible_paths(&code);
    findings.undecided.extend(code.unfollowed.iter().cloned());
    if counters::ignores_its_caller(&code) {
        findings.undecided.push((0, DEPENDS_ON_CALLER.to_owned()));
    }
    let mut reporter = Reporter::new(&code, &code.paths, findings);
    legality::check(&mut reporter);
    Findings { instructions: code.lines.len(), ..reporter.finish() }
}

/// Checks the kernel that starts at the offset `entry` together with the functions that it calls, all of which are in
/// `section`. Also gives the offsets of the blocks that it reaches. None if some jump cannot be followed.
pub fn check_with_callees(
    section: &Function,
    entry: usize,
    rules: &Selection,
) -> Option<(Findings, Vec<usize>)> {
    let code = Code::new(section, rules);
    let paths = unfold::from(&code, code.line_at(entry as u64)?, Depth::Addresses)?;
    let reached = paths.graph.blocks.iter().map(|block| code.lines[block.insts.start].offset);
    (!paths.leaves.contains(&code::Leaves::ToUnknown)).then(|| (on(&code, &paths), reached.collect()))
}

/// Each branch and computed jump that can be followed: its offset, and that of its target.
pub fn jumps(function: &Function) -> Vec<[usize; 2]> {
    let code = Code::new(function, Selection::hardware());
    let labels =
        code.lines.iter().filter_map(|line| Some([line.offset, code.lines[line.label? as usize].offset]));
    let unfolded = code.has_computed_jumps().then(|| unfold::whole(&code, Depth::Branches)).flatten();
    let blocks = unfolded.map(|paths| paths.graph.blocks).unwrap_or_default();
    let edges = blocks
        .iter()
        .flat_map(|from| from.successors.iter().map(|&to| [from.insts.end - 1, blocks[to].insts.start]));
    let computed = edges
        .filter(|&[from, _]| matches!(code.lines[from].control(), Some(Control::SetPc | Control::SwapPc)));
    labels.chain(computed.map(|edge| edge.map(|at| code.lines[at].offset))).collect()
}

const ANALYSES: [fn(&mut Reporter); 8] = [
    counters::check,
    wait_states::check,
    lds::check,
    errata::check,
    sgprs::check,
    expert::check,
    memory_order::check,
    caution::check,
];

fn on_feasible_paths(code: &Code) -> Findings {
    let mut coarse = Reporter::new(code, &code.paths, Findings::default());
    let has_reported = ANALYSES.map(|analysis| {
        let before = coarse.calls();
        analysis(&mut coarse);
        coarse.calls() > before
    });
    let needs_addresses = |reporter: &Reporter| {
        reporter.has_open_barrier || reporter.hazards().any(|(rule, _)| lds::RULES.contains(&rule))
    };
    let (has_hazards, jumps) = (coarse.hazards().next().is_some(), code.has_computed_jumps());
    let depth = match needs_addresses(&coarse) {
        true => Depth::Addresses,
        false if jumps || has_hazards && code.paths.graph.blocks.len() > 1 => Depth::Branches,
        false => return coarse.finish(),
    };
    let Some(paths) = unfold::whole(code, depth) else { return code.with_jumps_lost(coarse.finish()) };
    let mut fine = Reporter::new(code, &paths, Findings::default());
    // With no jump to follow, unfolding only takes paths away, so what has passed still does.
    let adds_paths = jumps || code.exits().any(|(_, leaves)| leaves != code::Leaves::Not);
    fine.suspects = (!adds_paths).then(|| coarse.hazards().map(|(_, second)| second).collect());
    for (analysis, _) in
        ANALYSES.iter().zip(has_reported).filter(|&(_, has_reported)| has_reported || adds_paths)
    {
        analysis(&mut fine);
    }
    // A computed jump may have led to LDS accesses that the first graph kept apart.
    let finer =
        (depth == Depth::Branches && needs_addresses(&fine)).then(|| unfold::whole(code, Depth::Addresses));
    finer.flatten().map_or_else(|| fine.finish(), |paths| on(code, &paths))
}

fn on(code: &Code, paths: &Paths) -> Findings {
    let mut reporter = Reporter::new(code, paths, Findings::default());
    ANALYSES.iter().for_each(|analysis| analysis(&mut reporter));
    reporter.finish()
}
