//! What the analyses share: a forward dataflow, and the way from what it finds to a [`Hazard`].

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::isa::Role;
use wavecheck_amd::op::{Class, Control, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Dependency, Halves, Waits};

use super::code::{Code, Leaves, Line, Paths};
use crate::hazards::{Findings, Hazard, Remedy};

/// The most wait states that one `s_nop` gives on every target.
const LONGEST_NOP: u32 = 8;

/// An instruction in one block of a graph.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) block: usize,
    pub(super) at: usize,
}

/// What may still be pending at some point, on any path.
pub(super) trait Flow: Clone + Default {
    /// Returns whether that changed it.
    fn join(&mut self, other: &Self) -> bool;

    /// Whether something that the instruction `by` began is pending.
    fn has(&self, by: usize) -> bool;

    /// A function that is called waits for everything.
    fn call(&mut self) {
        *self = Self::default();
    }
}

/// Merges lists that have one entry for each `key`. `weaken` makes an entry cover another, and says whether it changed.
pub(super) fn join_lists<T: Copy, K: PartialEq>(
    known: &mut Vec<T>,
    new: &[T],
    key: impl Fn(&T) -> K,
    weaken: impl Fn(&mut T, &T) -> bool,
) -> bool {
    if known.is_empty() {
        known.extend(new);
        return !new.is_empty();
    }
    new.iter().fold(false, |has_changed, new| match known.iter_mut().find(|it| key(it) == key(new)) {
        Some(known) => weaken(known, new) | has_changed,
        None => {
            known.push(*new);
            true
        }
    })
}

#[derive(Clone, Copy)]
pub(super) enum Fix {
    Waits(Waits),
    States(u32),
    /// A wait state that only a vector instruction gives.
    VectorState,
    Dependency(Dependency, u32),
    Insert(&'static str),
    Advice(&'static str),
}

/// A broken rule, at the instruction that is being stepped over.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) rule: &'static str,
    pub(super) first: usize,
    pub(super) fix: Fix,
    /// The instruction that the fix goes before, if that is not the second.
    pub(super) fix_at: Option<usize>,
    pub(super) about: About,
    pub(super) doubt: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum About {
    /// The second instruction does this to these registers, too early.
    Register(Halves, Role),
    /// What the two instructions do.
    Pair([&'static str; 2]),
}

impl Found {
    pub(super) fn new(rule: &'static str, first: usize, about: About, fix: Fix) -> Found {
        Found { rule, first, fix, fix_at: None, about, doubt: None }
    }
}

/// A hazard that is not yet in words. Most are dropped on a closer look.
struct Noted {
    second: usize,
    found: Found,
    path: Vec<usize>,
    /// What stands in for the words of its fix.
    advice: Option<String>,
}

pub(super) struct Reporter<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) paths: &'a Paths,
    findings: Findings,
    noted: Vec<Noted>,
    calls: usize,
    /// For a rule and its two instructions, their place in `noted`.
    reported: FxHashMap<(&'static str, usize, usize), usize>,
    /// The rules and first opcodes that have a hazard with its path. Only the first of each is shown.
    traced: FxHashSet<(&'static str, usize, bool)>,
    /// The only instructions that can come too early, if a coarser graph has shown that.
    pub(super) suspects: Option<FixedBitSet>,
    /// Whether an access to LDS is in flight at some barrier. Waves on other paths may then meet it.
    pub(super) has_open_barrier: bool,
}

impl<'a> Reporter<'a> {
    pub(super) fn new(code: &'a Code<'a>, paths: &'a Paths, findings: Findings) -> Reporter<'a> {
        let (noted, calls, reported, traced, suspects, has_open_barrier) = Default::default();
        Reporter { code, paths, findings, noted, calls, reported, traced, suspects, has_open_barrier }
    }

    pub(super) fn finish(self) -> Findings {
        let mut findings = self.findings;
        findings.hazards.extend(self.noted.into_iter().map(|it| it.into_hazard(self.code)));
        findings.hazards.sort_by_key(|it| it.second.offset);
        findings.undecided.sort();
        findings.undecided.dedup();
        findings
    }

    /// The rule and the second instruction of each hazard so far.
    pub(super) fn hazards(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.noted.iter().map(|it| (it.found.rule, it.second))
    }

    /// How often it has been told of something, with repeats.
    pub(super) fn calls(&self) -> usize {
        self.calls + self.findings.undecided.len() + usize::from(self.has_open_barrier)
    }

    #[inline]
    pub(super) fn is_suspect(&self, at: usize) -> bool {
        self.suspects.as_ref().is_none_or(|it| it.contains(at))
    }

    pub(super) fn undecided(&mut self, at: usize, why: String) {
        self.findings.undecided.push((self.code.lines[at].offset, why));
    }

    /// Runs `step` to a fixed point, and reports what it finds there. Also gives the state at each jump to
    /// unknown code, with that jump.
    pub(super) fn analyse<S: Flow>(
        &mut self,
        mut step: impl FnMut(&mut S, Site, &mut dyn FnMut(Found)),
    ) -> Vec<(usize, S)> {
        let (Paths { graph, leaves, .. }, rules) = (self.paths, self.code.rules);
        // From the latest visit of each block, which is the one that starts with all that can be pending.
        let (mut found, mut lost) = (FxHashMap::<usize, Vec<_>>::default(), FxHashMap::default());
        let run = |block: usize, state: &mut S| {
            let (insts, mut here) = (graph.blocks[block].insts.clone(), Vec::new());
            for at in insts.clone() {
                step(state, Site { block, at }, &mut |it| {
                    here.extend(rules.has(it.rule).then_some((at, it)))
                });
            }
            match leaves[block] {
                Leaves::ByCall => state.call(),
                Leaves::ToUnknown => _ = lost.insert(block, (insts.end - 1, state.clone())),
                Leaves::Not => {}
            }
            if here.is_empty() {
                found.remove(&block)
            } else {
                found.insert(block, here)
            };
        };
        let entries = graph.flow_by_index(run, |entry, state, _| entry.join(state));
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|&(block, _)| block);
        for (block, (at, it)) in
            found.into_iter().flat_map(|(block, all)| all.into_iter().map(move |it| (block, it)))
        {
            self.report(Site { block, at }, it, |block| entries[block].has(it.first));
        }
        lost.into_values().collect()
    }

    /// `is_open` says whether what the first instruction began can be pending at the start of a block.
    pub(super) fn report(&mut self, second: Site, found: Found, is_open: impl Fn(usize) -> bool) {
        let (code, Found { rule, first, doubt, .. }) = (self.code, found);
        if !code.rules.has(rule) {
            return;
        }
        self.calls += 1;
        let place = *self.reported.entry((rule, first, second.at)).or_insert(self.noted.len());
        if self.noted.get(place).is_some_and(|known| doubt.is_some() || known.found.doubt.is_none()) {
            return;
        }
        let is_shown = self.traced.insert((rule, code.lines[first].inst.opcode.index, doubt.is_some()));
        let path = if is_shown { self.path(first, second, is_open) } else { Vec::new() };
        let noted = Noted { second: second.at, found, path, advice: None };
        match self.noted.get_mut(place) {
            Some(doubtful) => *doubtful = noted,
            None => self.noted.push(noted),
        }
    }

    /// Gives the last hazard advice that is made for it.
    pub(super) fn advise(&mut self, rule: &str, advice: String) {
        if let Some(last) = self.noted.last_mut().filter(|it| it.found.rule == rule) {
            last.advice = Some(advice);
        }
    }

    /// The offsets of the blocks on a shortest way from `first` to `second`, after the first one's own.
    fn path(&self, first: usize, second: Site, is_open: impl Fn(usize) -> bool) -> Vec<usize> {
        let blocks = &self.paths.graph.blocks;
        if (blocks[second.block].insts.start..=second.at).contains(&first)
            && !(first == second.at && is_open(second.block))
        {
            return Vec::new();
        }
        let (mut leads_to, mut queue) = (FxHashMap::default(), VecDeque::from([second.block]));
        let mut start = second.block;
        while let Some(block) = queue.pop_front() {
            if blocks[block].predecessors.iter().any(|&before| blocks[before].insts.contains(&first)) {
                start = block;
                break;
            }
            for &before in blocks[block].predecessors.iter().filter(|&&it| it != second.block && is_open(it))
            {
                leads_to.entry(before).or_insert_with(|| {
                    queue.push_back(before);
                    block
                });
            }
        }
        let way = std::iter::successors(Some(start), |block| leads_to.get(block).copied());
        way.map(|block| self.code.lines[blocks[block].insts.start].offset).collect()
    }
}

impl Noted {
    fn into_hazard(self, code: &Code) -> Hazard {
        let Found { rule, first, fix, fix_at, about, doubt } = self.found;
        let (register, overwrites, remarks) = match about {
            About::Register(halves, role) => (halves.to_string(), role == Role::Write, None),
            About::Pair(remarks) => (String::new(), false, Some(remarks)),
        };
        Hazard {
            code: match fix {
                Fix::States(_) | Fix::VectorState => "missing-wait-states",
                Fix::Advice(_) => "illegal-instruction",
                _ => "missing-wait",
            },
            rule,
            register,
            first: code.place(first),
            second: code.place(self.second),
            overwrites,
            path: self.path,
            mend: self.advice.unwrap_or_else(|| fix.text(code)),
            remedy: match (fix, fix_at) {
                (Fix::Advice(_), _) => Remedy::Advice,
                (_, Some(at)) => Remedy::InsertBefore(code.lines[at].offset),
                (_, None) => remedy(code, first, self.second),
            },
            remarks,
            doubt,
        }
    }
}

/// Where a wait for the instruction `second` goes.
fn remedy(code: &Code, first: usize, second: usize) -> Remedy {
    // The additions that make an address of the program counter have their own distance from it built in.
    const ADDRESS_SEQUENCE: usize = 3;
    const LONGEST_CLAUSE: usize = 64;
    let before = |most| (second.saturating_sub(most)..second).rev().map(|at| (at, &code.lines[at]));
    let mut scalars =
        before(ADDRESS_SEQUENCE).take_while(|&(at, line)| at != first && line.op().unit == Unit::Scalar);
    let adds = |line: &Line| line.op().unit == Unit::Scalar && line.inst.size() > 4;
    let is_in_address = code.lines[second..].iter().take(2).any(adds);
    let covers = |&(at, line): &(usize, &Line)| {
        line.is(Class::Clause) && second - at <= line.inst.values[0] as usize % LONGEST_CLAUSE + 1
    };
    if let Some((_, line)) = scalars.find(|it| is_in_address && it.1.control() == Some(Control::GetPc)) {
        Remedy::InsertBefore(line.offset)
    } else if let Some((_, line)) =
        before(LONGEST_CLAUSE).filter(|_| code.has_class(Class::Clause)).find(covers)
    {
        Remedy::InsertInClause(line.offset)
    } else {
        Remedy::InsertBeforeSecond
    }
}

impl Fix {
    fn text(self, code: &Code) -> String {
        match self {
            Fix::Waits(waits) => {
                let insts = waits.instructions(code.target).unwrap_or_default();
                Vec::from_iter(insts.iter().map(|it| code.text(it))).join("; ")
            }
            Fix::States(states) => {
                let nop = |given| format!("s_nop {}", u32::min(states - given, LONGEST_NOP) - 1);
                Vec::from_iter((0..states).step_by(LONGEST_NOP as usize).map(nop)).join("; ")
            }
            Fix::Dependency(dependency, count) => Dependency::wait(code.target, &[(dependency, count)])
                .map(|it| code.text(&it))
                .unwrap_or_default(),
            Fix::VectorState if code.has(Feature::Rdna1Errata) => "v_mov_b32 v0, v0".to_owned(),
            Fix::VectorState => "v_nop".to_owned(),
            Fix::Insert(text) | Fix::Advice(text) => text.to_owned(),
        }
    }
}
