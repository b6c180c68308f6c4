//! Looks back from each instruction, along every path, for one that must be further away.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavecheck_amd::isa::{Role, code};
use wavecheck_amd::op::Unit;
use wavecheck_amd::timing::{Halves, MatrixPipe, Rule, RuleSet, Touch};

use super::analysis::{About, Fix, Found, Reporter, Site};
use super::code::{Code, Line};
use super::counters::BY_INDEX;
use super::operands::Touched;
use crate::hazards::graph::Graph;

/// LLVM counts an MFMA between two instructions as one wait state.
const AS_LLVM_COUNTS: &str = "matrix-as-one-state";
const REWRITTEN: &str = "rewritten-scalar";

/// What AMD's own assembly relies on, and LLVM does not.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Trusts {
    /// An MFMA holds up the next one for all its passes.
    passes: bool,
    /// An SGPR that a scalar instruction has written since is no longer a vector instruction's result.
    rewrites: bool,
}

impl Trusts {
    const ALL: Trusts = Trusts { passes: true, rewrites: true };
}

pub(super) fn check(reporter: &mut Reporter) {
    let (code, graph) = (reporter.code, &reporter.paths.graph);
    let started = code.lines.iter().fold(RuleSet::default(), |all, line| all | line.facts.as_first);
    let started = RuleSet::of(started.among(&code.timing.rules).filter(|rule| code.rules.has(rule.name)));
    let cautious = Trusts { passes: !code.rules.has(AS_LLVM_COUNTS), rewrites: !code.rules.has(REWRITTEN) };
    let mut search = Search::new(code, graph);
    for (block, insts) in
        graph.blocks.iter().map(|it| it.insts.clone()).enumerate().filter(|_| !started.is_empty())
    {
        for at in insts {
            let (site, rules) = (Site { block, at }, code.lines[at].facts.as_second & started);
            if rules.is_empty() || !reporter.is_suspect(at) {
                continue;
            }
            let mut worst = |trusts| search.worst(site, rules, trusts);
            if cautious != Trusts::ALL && worst(cautious).is_none() {
                continue;
            }
            let as_llvm = [(AS_LLVM_COUNTS, Trusts { rewrites: true, ..cautious }), (REWRITTEN, cautious)];
            let found = worst(Trusts::ALL).or_else(|| {
                let mut others = as_llvm.into_iter().filter(|it| it.1 != Trusts::ALL);
                others.find_map(|(rule, trusts)| Some(Found { rule, ..worst(trusts)? }))
            });
            if let Some(found) = found {
                reporter.report(site, found, |block| search.seen.iter().any(|it| it.0 == block));
            }
        }
    }
}

/// What lies between an instruction and the second of a rule.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Between {
    /// Wait states, as all instructions give them and as only vector instructions do.
    states: [u32; 2],
    /// The pipe of the nearest MFMA, and the wait states from that on.
    matrix: Option<(MatrixPipe, u32)>,
    /// A bit for each of the second's SGPRs that a scalar instruction writes.
    rewritten: u128,
}

/// A bit for each of these that is an SGPR or half of vcc.
fn sgprs(halves: Halves) -> u128 {
    halves.codes().filter(|&it| it < code::TTMPS.start).fold(0, |all, it| all | 1 << it)
}

impl Between {
    /// Whether some of a result that the second instruction has among its `touches` may not have been replaced.
    fn has_kept(&self, result: Halves, touches: &[Touch]) -> bool {
        let used = touches.iter().fold(0, |all, it| all | sgprs(it.halves)) & sgprs(result);
        used == 0 || used & !self.rewritten != 0
    }

    /// An MFMA keeps the next one in its pipe from starting until its own passes are over.
    fn wait_for_pipe(&mut self, line: &Line) {
        if let Some((_, from_next)) = self.matrix.filter(|(pipe, _)| line.facts.pipe == Some(*pipe)) {
            self.states[0] = self.states[0].max(from_next + line.facts.passes(&line.inst) - 1);
        }
    }

    fn pass(&mut self, line: &Line, reach: [u32; 2]) {
        let given: [u32; 2] = [line.states.into(), (line.op().unit == Unit::Vector).into()];
        self.states = [0, 1].map(|clock| reach[clock].min(self.states[clock] + given[clock]));
        self.matrix = line.facts.pipe.map(|pipe| (pipe, self.states[0])).or(self.matrix);
    }
}

struct Search<'a> {
    code: &'a Code<'a>,
    graph: &'a Graph,
    /// A block, the end of its part that is still to be looked at, and what lies after that.
    pending: Vec<(usize, usize, Between)>,
    seen: FxHashSet<(usize, Between)>,
    most_passes: u32,
    /// How far to look back for the rules of each row, on each clock.
    reaches: FxHashMap<usize, [u32; 2]>,
    /// The rules that need a register in common; those in which the first writes it; and the second.
    by_register: [RuleSet; 3],
}

impl<'a> Search<'a> {
    fn new(code: &'a Code<'a>, graph: &'a Graph) -> Search<'a> {
        let rules = |has: fn(&Rule) -> bool| RuleSet::of(code.timing.rules.iter().filter(|it| has(it)));
        let products = code.lines.iter().filter(|it| it.op().matrix().is_some());
        Search {
            code,
            graph,
            pending: Vec::new(),
            seen: FxHashSet::default(),
            most_passes: products.map(|it| it.facts.passes(&it.inst)).max().unwrap_or(0),
            reaches: FxHashMap::default(),
            by_register: [
                rules(Rule::is_between_touches),
                rules(|it| it.needs_writes()[0]),
                rules(|it| it.needs_writes()[1]),
            ],
        }
    }

    /// The rules that cannot bind two instructions, by a quick look at their registers.
    #[inline]
    fn ruled_out(&self, first: &Touched, second: &Touched) -> RuleSet {
        let [shared, first_writes, second_writes] = self.by_register;
        let unless = |is_met, rules| if is_met { RuleSet::default() } else { rules };
        match first.all.meet(&second.all) {
            true => {
                unless(first.written.meet(&second.all), first_writes)
                    | unless(first.all.meet(&second.written), second_writes)
            }
            false => shared,
        }
    }

    /// The hazard that takes the most wait states to fix.
    fn worst(&mut self, site: Site, rules: RuleSet, trusts: Trusts) -> Option<Found> {
        let (code, all, second) = (self.code, &self.code.timing.rules, &self.code.lines[site.at]);
        let reach = *self.reaches.entry(second.inst.opcode.index).or_insert_with(|| {
            let on = |clock| rules.among(all).filter(move |it| it.clock() == clock);
            [0, 1].map(|clock| on(clock).map(|it| it.reach(self.most_passes)).max().unwrap_or(0))
        });
        let (touches, mut worst) = (code.reach(second), None::<(u32, &Rule, usize, Halves)>);
        self.seen.clear();
        self.pending.push((site.block, site.at, Between::default()));
        while let Some((block, end, mut between)) = self.pending.pop() {
            for first in (self.graph.blocks[block].insts.start..end).rev() {
                let line = &code.lines[first];
                if trusts.passes {
                    between.wait_for_pipe(line);
                }
                let possible = (line.facts.as_first & rules) - self.ruled_out(&line.touched, &second.touched);
                for rule in possible.among(all) {
                    let lacking =
                        rule.states(&line.inst, line.facts).saturating_sub(between.states[rule.clock()]);
                    if lacking > worst.map_or(0, |(most, ..)| most) {
                        let is_last = |it: &&Touch| {
                            it.role == Role::Read
                                || it.halves.is_vector()
                                || between.has_kept(it.halves, touches)
                        };
                        let own = SmallVec::<[Touch; 6]>::from_iter(
                            code.reach(line).iter().filter(is_last).copied(),
                        );
                        let ours = (&line.inst, &own[..]);
                        let theirs = (&second.inst, touches);
                        worst =
                            rule.binds(ours, theirs).map(|halves| (lacking, rule, first, halves)).or(worst);
                    }
                }
                if trusts.rewrites
                    && line.op().unit == Unit::Scalar
                    && line.touched.written.meet(&second.touched.all)
                {
                    let results =
                        code.touches(line).iter().filter(|it| it.role != Role::Read && line.indexed == 0);
                    between.rewritten |= results.fold(0, |all, it| all | sgprs(it.halves));
                }
                between.pass(line, reach);
                if between.states == reach {
                    break;
                }
            }
            for &before in self.graph.blocks[block].predecessors.iter().filter(|_| between.states != reach) {
                if self.seen.insert((before, between)) {
                    self.pending.push((before, self.graph.blocks[before].insts.end, between));
                }
            }
        }
        let (lacking, rule, first, halves) = worst?;
        let roles = touches.iter().filter(|it| it.halves.shared_with(halves).is_some()).map(|it| it.role);
        let about = About::Register(halves, if roles.eq([Role::Write]) { Role::Write } else { Role::Read });
        let fix = if rule.counts_vector_only { Fix::VectorState } else { Fix::States(lacking) };
        let is_indexed = (code.lines[first].indexed | second.indexed) != 0 && halves.is_vector();
        Some(Found { doubt: is_indexed.then_some(BY_INDEX), ..Found::new(rule.name, first, about, fix) })
    }
}
