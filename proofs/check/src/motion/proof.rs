//! Runs the product of two functions until the invariants of its loops hold, and compares what each path does.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Exit, Pair};
use super::evaluate::{Machine, Read, Shared, Trace};
use super::explain::{self, Difference};
use super::join::{Layout, State, join};
use super::liveness::live_ins;
use super::loops::Loop;
use super::memory::{LazyPointers, Locate, Order};
use super::partners::{self, Choice, Partners};
use super::parts::Meeting;
use super::placement;
use super::product::{Edge, Node, Product};
use super::term::{self, Term};
use super::units::{Span, Unit};
use super::value::Value;
use super::verdict::{Failure, Fault, FaultKind, Undecided};
use crate::condition::Condition;
use crate::refusal::Side;

/// Each sweep but the last weakens an invariant, and real loops take a handful.
const MAX_SWEEPS: usize = 200;

/// The work on lane masks may grow only as the function does. A small one counts as one of so many instructions.
const RESULTS_PER_INSTRUCTION: usize = 150;
const MIN_INSTRUCTIONS: usize = 1500;

/// What came of the last run of a node.
struct Run {
    head: State,
    /// By edge.
    leaving: SmallVec<[State; 2]>,
    traces: [Trace; 2],
    difference: Option<Difference>,
    is_guess: bool,
    /// What should be equal, if partners are being looked for.
    roots: Vec<[Term; 2]>,
}

struct Proof<'p> {
    pair: &'p Pair<'p>,
    product: &'p Product,
    live: &'p [Vec<Vec<Unit>>; 2],
    shared: Shared,
    machines: [Machine<'p>; 2],
    /// For each node, the edges that lead to it.
    incoming: Vec<SmallVec<[(usize, usize); 2]>>,
    loops: FxHashMap<usize, Loop>,
    runs: Vec<Run>,
    choice: Choice<'p>,
}

pub(super) fn prove(
    pair: &Pair,
    product: &Product,
    order: Order,
    pointers: &LazyPointers,
) -> Result<(), Failure> {
    let (live, locate) =
        (pair.sides.each_ref().map(|it| live_ins(pair, it)), |operand| pointers.locate(operand));
    let (none, found) = (Partners::default(), OnceCell::new());
    let proof = |choice| Proof::new(pair, product, &live, order, &locate, choice);
    match proof(Choice::Guided(&none)).outcome() {
        Err(failure @ (Failure::Fault(_) | Failure::Undecided(Undecided::Guessed))) => {
            let partners = found.get_or_init(|| proof(Choice::Open).partners());
            // A wrong partner would look like a fault, so this can only clear the function.
            if partners.is_empty() {
                return Err(failure);
            }
            proof(Choice::Guided(partners)).outcome().map_err(|_| failure)
        }
        Err(complex @ Failure::Undecided(Undecided::TooComplex)) => {
            proof(Choice::Alike).outcome().map_err(|_| complex)
        }
        outcome => outcome,
    }
}

impl<'p> Proof<'p> {
    fn new(
        pair: &'p Pair<'p>,
        product: &'p Product,
        live: &'p [Vec<Vec<Unit>>; 2],
        order: Order,
        locate: Locate<'p>,
        choice: Choice<'p>,
    ) -> Proof<'p> {
        let mut proof = Proof {
            pair,
            product,
            live,
            shared: Shared::new(),
            machines: Side::BOTH.map(|side| Machine::new(pair, side, order, locate)),
            incoming: vec![SmallVec::new(); product.nodes.len()],
            loops: FxHashMap::default(),
            runs: Vec::new(),
            choice,
        };
        let instructions = pair.sides[0].body.insts.len().max(MIN_INSTRUCTIONS);
        proof.shared.terms.conditions.limit(instructions * RESULTS_PER_INSTRUCTION);
        for (from, node) in product.nodes.iter().enumerate() {
            for (way, edge) in node.edges.iter().enumerate() {
                proof.incoming[edge.to].push((from, way));
                if edge.to <= from {
                    proof.loops.entry(edge.to).or_default();
                }
            }
        }
        proof
    }

    /// Whether the invariants of all loops have been found.
    fn settle(&mut self) -> bool {
        (0..MAX_SWEEPS).any(|_| !self.sweep()) && !self.shared.terms.conditions.is_exhausted()
    }

    fn outcome(mut self) -> Result<(), Failure> {
        if !self.settle() {
            return Err(Undecided::TooComplex.into());
        }
        let outcome = self.compare();
        let is_guess = self.runs.iter().any(|it| it.is_guess) || self.loops.values().any(|it| it.is_guess);
        match outcome {
            _ if self.shared.terms.conditions.is_exhausted() => Err(Undecided::TooComplex.into()),
            Err(Failure::Fault(_)) if self.product.is_doubtful => Err(Undecided::OtherBranches.into()),
            Err(Failure::Fault(_)) if is_guess => Err(Undecided::Guessed.into()),
            outcome => outcome,
        }
    }

    fn partners(mut self) -> Partners {
        if !self.settle() {
            return Partners::default();
        }
        let meetings = meetings(self.product, &self.live[0], &self.incoming, &self.runs);
        partners::find(
            &mut self.shared.terms,
            self.runs.iter().flat_map(|it| &it.roots).copied().collect(),
            &meetings,
        )
    }

    fn layout(&self, node: usize) -> Layout<'p> {
        let (start, live) = (self.product.nodes[node].start, self.live);
        Layout {
            pair: self.pair,
            choice: self.choice,
            node: node as u32,
            live: [0, 1].map(|side| &live[side][start[side]][..]),
        }
    }

    /// Runs each node whose state has changed. Says whether an invariant had to be weakened.
    fn sweep(&mut self) -> bool {
        let (product, mut has_weakened) = (self.product, false);
        for (index, node) in product.nodes.iter().enumerate() {
            if self.shared.terms.conditions.is_exhausted() {
                return false;
            }
            let (head, is_guess) = self.head(index);
            if self.runs.get(index).is_none_or(|it| it.head != head) {
                let run = Run { is_guess, ..self.run(index, node, head) };
                self.runs.splice(index..self.runs.len().min(index + 1), [run]);
            }
            for (way, edge) in node.edges.iter().enumerate().filter(|(_, it)| it.to <= index) {
                let (layout, head, back) =
                    (self.layout(edge.to), &self.runs[edge.to].head, &self.runs[index].leaving[way]);
                let invariants = self.loops.get_mut(&edge.to).expect("each head has them");
                has_weakened |= invariants.weaken(&mut self.shared.terms, layout, head, back);
            }
        }
        has_weakened
    }

    fn head(&mut self, index: usize) -> (State, bool) {
        let (layout, terms) = (self.layout(index), &mut self.shared.terms);
        let edges = SmallVec::<[&State; 2]>::from_iter(
            self.incoming[index]
                .iter()
                .filter(|it| it.0 < index)
                .map(|&(from, way)| &self.runs[from].leaving[way]),
        );
        let (mut head, is_guess) =
            if index == 0 { (entry(terms, layout), false) } else { join(terms, layout, &edges) };
        if let Some(invariants) = self.loops.get_mut(&index) {
            invariants.generalize(terms, layout, &mut head);
            head.present = [0, 1].map(|side| exec_in(terms, layout, &head, side));
            invariants.confine(terms, layout, &mut head);
            self.shared.iterating.insert(layout.node, head.present[0]);
        }
        (head, is_guess)
    }

    fn run(&mut self, index: usize, node: &Node, head: State) -> Run {
        let layout = self.layout(index);
        self.shared.node = layout.node;
        for (side, range) in [layout.ours(), layout.theirs()].into_iter().enumerate() {
            let (machine, path) = (&mut self.machines[side], &node.paths[side]);
            machine.start(&mut self.shared.terms, layout.live[side], &head.values[range], head.present[side]);
            for (step, &block) in path.iter().enumerate() {
                if step > 0 {
                    machine.enter(&mut self.shared, path[step - 1], block);
                }
                machine.run(&mut self.shared, block);
            }
            machine.memory.settle(&mut self.shared.terms);
        }
        let difference = self.difference(node);
        let roots = if layout.is_open() { self.roots(node) } else { Vec::new() };
        // A difference is reported where it arises, and not again at each later access.
        for (unit, state) in Span::MEMORY.units().zip(self.machines[0].memory.states) {
            self.machines.iter_mut().for_each(|it| it.set(unit, Value::everywhere(state)));
        }
        let leaving = node.edges.iter().enumerate().map(|(way, edge)| self.leave(node, way, edge)).collect();
        let traces = self.machines.each_mut().map(|it| std::mem::take(&mut it.trace));
        Run { head, leaving, traces, difference, is_guess: false, roots }
    }

    fn roots(&self, node: &Node) -> Vec<[Term; 2]> {
        let mut roots = partners::pair_events(
            &self.shared.terms,
            self.machines.each_ref().map(|it| &it.trace.events[..]),
        );
        if let [Exit::Branch { tested, .. }, _] = self.exits(node) {
            roots.extend(tested.units().map(|unit| self.machines.each_ref().map(|it| it.get(unit).term)));
        }
        roots
    }

    fn exits(&self, node: &Node) -> [Exit; 2] {
        [0, 1].map(|side| {
            node.paths[side].last().map_or(Exit::End, |&it| self.pair.sides[side].blocks[it].exit)
        })
    }

    /// The state in which both functions take an edge.
    fn leave(&mut self, node: &Node, way: usize, edge: &Edge) -> State {
        let skips = node.edges.len() == 2
            && way == 0
            && matches!(self.exits(node)[0], Exit::Branch { tested, .. } if tested == self.pair.exec);
        let (live, mut state) =
            (self.layout(edge.to).live, State { values: Vec::new(), present: [Condition::NEVER; 2] });
        for (side, machine) in self.machines.iter_mut().enumerate() {
            let present = machine.present;
            // The lanes that take the way for an empty exec are those that have just been switched off.
            if skips {
                machine.present = self.shared.terms.conditions.choose(
                    machine.exec,
                    Condition::NEVER,
                    machine.present_before,
                );
            }
            let from = node.paths[side].last().into_iter().chain(&edge.entered[side]);
            let replaced = Vec::from_iter(
                from.zip(&edge.entered[side])
                    .flat_map(|(&from, &to)| machine.enter(&mut self.shared, from, to)),
            );
            state.values.extend(live[side].iter().map(|&it| machine.get(it)));
            state.present[side] = std::mem::replace(&mut machine.present, present);
            replaced.into_iter().rev().for_each(|(unit, value)| machine.set(unit, value));
        }
        state
    }

    /// What the two paths that have just run do not have in common.
    fn difference(&mut self, node: &Node) -> Option<Difference> {
        let [ours, theirs] = &self.machines;
        if ours.trace.is_too_long || theirs.trace.is_too_long {
            return Some(Difference::TooLong);
        }
        explain::of_events(&self.shared.terms, [&ours.trace.events, &theirs.trace.events]).or_else(|| {
            match self.exits(node) {
                [
                    Exit::Branch { tested, is_undefined: false, inst: before, .. },
                    Exit::Branch { is_undefined, inst: after, .. },
                ] if node.edges.len() == 2 => {
                    let found = |unit| if is_undefined { Term::UNDEFINED } else { theirs.get(unit).term };
                    let mut pairs = tested.units().map(|unit| [ours.get(unit).term, found(unit)]);
                    let terms = pairs.find(|&[ours, theirs]| ours != theirs && ours != Term::UNDEFINED)?;
                    Some(Difference::Values { kind: FaultKind::WrongBranch, terms, insts: [before, after] })
                }
                [Exit::Return { inst: before }, Exit::Return { inst: after }] => {
                    // What the first function has not taken the trouble to give back, its callers cannot count on.
                    let is_given_back = |&unit: &Unit| {
                        let term = ours.get(unit).term;
                        *self.shared.terms.node(term) == term::Node::Entry(unit)
                            || ours.trace.reloads.contains(&(unit, term))
                    };
                    let mut pairs = self
                        .pair
                        .owed
                        .iter()
                        .copied()
                        .filter(is_given_back)
                        .map(|it| [ours.get(it).term, theirs.get(it).term]);
                    let terms = pairs.find(|[ours, theirs]| ours != theirs)?;
                    Some(Difference::Values { kind: FaultKind::NotRestored, terms, insts: [before, after] })
                }
                _ => None,
            }
        })
    }

    fn compare(&mut self) -> Result<(), Failure> {
        if let Some(difference) = self.runs.iter().find_map(|it| it.difference) {
            let meetings = meetings(self.product, &self.live[0], &self.incoming, &self.runs);
            return Err(explain::failure(&mut self.shared, difference, &meetings));
        }
        let mut events = self.runs.iter().map(|it| it.traces.each_ref().map(|it| &it.events[..]));
        let loads = self.runs.iter().map(|it| it.traces.each_ref().map(|it| &it.loads[..]));
        let misplaced = events.find_map(|it| placement::of_exports(self.pair.sides[0].body, it));
        Ok(misplaced
            .or_else(|| placement::of_loads(self.product, loads))
            .map_or_else(|| self.compare_lanes(), Err)?)
    }

    /// Where the second function may lack a source in an active lane, the first must not have had it there either.
    fn compare_lanes(&mut self) -> Result<(), Fault> {
        let reads = |side: usize| self.runs.iter().flat_map(move |it| &it.traces[side].reads);
        let mut originals = FxHashMap::from_iter(reads(1).map(|it| (it.operation, Vec::new())));
        reads(0).for_each(|read| originals.get_mut(&read.operation).into_iter().for_each(|it| it.push(read)));
        let conditions = &mut self.shared.terms.conditions;
        for theirs in reads(1) {
            let originals = &originals[&theirs.operation];
            let has_stayed = originals.iter().any(|it| it.exec == theirs.exec);
            let mut partners = originals.iter().filter(|it| !has_stayed || it.exec == theirs.exec);
            let is_refined = |ours: &&&Read| {
                let both = conditions.and(ours.exec, theirs.exec);
                theirs.partial.iter().all(|found| {
                    let mut same =
                        ours.partial.iter().filter(|it| it.term == found.term).map(|it| it.lanes).peekable();
                    let whole = same.peek().is_none().then_some(Condition::ALWAYS);
                    same.chain(whole).any(|lanes| {
                        let had = conditions.and(both, lanes);
                        conditions.implies(had, found.lanes)
                    })
                })
            };
            if let Some(first) = partners.clone().next().filter(|_| partners.find(is_refined).is_none()) {
                return Err(Fault {
                    kind: FaultKind::StaleLanes,
                    before: Some(first.inst),
                    after: Some(theirs.inst),
                    culprit: None,
                });
            }
        }
        Ok(())
    }
}

/// By node. `live` are the first function's.
fn meetings<'m>(
    product: &Product,
    live: &[Vec<Unit>],
    incoming: &[SmallVec<[(usize, usize); 2]>],
    runs: &'m [Run],
) -> Vec<Meeting<'m>> {
    let meeting = |(node, run): (usize, &'m Run)| Meeting {
        head: &run.head,
        edges: incoming[node].iter().map(|&(from, way)| &runs[from].leaving[way]).collect(),
        ours: live[product.nodes[node].start[0]].len(),
    };
    runs.iter().enumerate().map(meeting).collect()
}

fn entry(terms: &mut term::Terms, layout: Layout) -> State {
    let value = |at: usize| match layout.unit(at) {
        unit if (unit as usize) < layout.pair.units.physical_count() => {
            Value::everywhere(terms.add(term::Node::Entry(unit)))
        }
        _ => Value::UNDEFINED,
    };
    let mut state =
        State { values: (0..layout.theirs().end).map(value).collect(), present: [Condition::ALWAYS; 2] };
    state.present = [exec_in(terms, layout, &state, 0); 2];
    state
}

fn exec_in(terms: &mut term::Terms, layout: Layout, state: &State, side: usize) -> Condition {
    let first = layout.live[0].len() * side
        + layout.live[side].binary_search(&Span::EXEC.first).expect("exec is live");
    let dwords = term::Arguments::from_iter(
        state.values[first..][..layout.pair.exec.len.into()].iter().map(|it| it.term),
    );
    terms.lanes(&dwords)
}
