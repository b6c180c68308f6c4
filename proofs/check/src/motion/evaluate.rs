//! Runs the blocks of one function on terms.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_amd::function::Logic;

use super::code::{Action, Code, Effect, Name, Operation, Pair, Source, Step};
use super::memory::{Address, Locate, MAX_STORES, Memory, Order};
use super::term::{Arguments, Node, Term, Terms};
use super::units::{Span, Unit};
use super::value::Value;
use crate::condition::Condition;
use crate::refusal::Side;

type Values = SmallVec<[Value; 8]>;

/// One run of an operation that has vector sources.
pub(super) struct Read {
    pub(super) operation: Term,
    pub(super) inst: usize,
    pub(super) exec: Condition,
    /// The sources that are not known to have reached all of `exec`.
    pub(super) partial: Vec<Value>,
}

/// What a path has done, besides changing registers.
#[derive(Default)]
pub(super) struct Trace {
    /// Its stores and side effects, each with its instruction.
    pub(super) events: Vec<(Term, usize)>,
    pub(super) reads: Vec<Read>,
    /// Those that may fault.
    pub(super) loads: Vec<(Term, usize)>,
    pub(super) reloads: Vec<(Unit, Term)>,
    pub(super) is_too_long: bool,
}

/// What both functions are run with.
pub(super) struct Shared {
    pub(super) terms: Terms,
    /// By the head of each loop, the lanes that run an iteration.
    pub(super) iterating: FxHashMap<u32, Condition>,
    /// By their names, the first function's operations with an undefined source. Any value may stand there in the second.
    patterns: FxHashMap<Name, Vec<Term>>,
    /// By each dword of a lane mask that a vector instruction gave: its number, that dword of exec, and the active lanes' bit.
    ballots: FxHashMap<Term, (usize, Condition, Condition)>,
    /// By side and by term, an instruction that computes it and the node in which that runs.
    origins: [Vec<Option<[u32; 2]>>; 2],
    /// The node that is running.
    pub(super) node: u32,
}

impl Shared {
    pub(super) fn new() -> Shared {
        Shared {
            terms: Terms::new(),
            iterating: FxHashMap::default(),
            patterns: FxHashMap::default(),
            ballots: FxHashMap::default(),
            origins: Default::default(),
            node: 0,
        }
    }

    fn operation(&mut self, side: Side, name: Name, arguments: Arguments) -> Term {
        let has_freedom = arguments.iter().any(|&it| self.terms.has_freedom(it));
        let node = Node::Apply(name, arguments);
        if side == Side::Before {
            let term = self.terms.add(node);
            if has_freedom && self.origin(side, term).is_none() {
                self.patterns.entry(name).or_default().push(term);
            }
            return term;
        }
        let known = self.terms.find(&node).filter(|&it| self.origin(Side::Before, it).is_some());
        known.or_else(|| self.refined(&node)).unwrap_or_else(|| self.terms.add(node))
    }

    fn refined(&mut self, node: &Node) -> Option<Term> {
        let Node::Apply(name, theirs) = node else { return None };
        self.patterns.get(name)?.iter().rev().copied().find(|&pattern| {
            let Node::Apply(_, ours) = self.terms.node(pattern).clone() else { return false };
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(&ours, &theirs)| self.terms.refines(ours, theirs))
        })
    }

    pub(super) fn origin(&self, side: Side, term: Term) -> Option<usize> {
        Some((*self.origins[side as usize].get(term.index())?)?[0] as usize)
    }

    pub(super) fn node_of(&self, side: Side, term: Term) -> Option<u32> {
        Some((*self.origins[side as usize].get(term.index())?)?[1])
    }

    fn set_origin(&mut self, side: Side, term: Term, inst: usize) {
        let origins = &mut self.origins[side as usize];
        origins.resize(origins.len().max(term.index() + 1), None);
        origins[term.index()] = Some([inst as u32, self.node]);
    }
}

pub(super) struct Machine<'p> {
    side: Side,
    pair: &'p Pair<'p>,
    code: &'p Code<'p>,
    /// By unit. All are undefined but those in `written`.
    values: Vec<Value>,
    written: Vec<Unit>,
    pub(super) memory: Memory<'p>,
    pub(super) exec: Condition,
    /// The lanes whose own path leads here. At a join they are more than exec, until that is restored.
    pub(super) present: Condition,
    /// The same before exec last changed.
    pub(super) present_before: Condition,
    pub(super) trace: Trace,
}

impl<'p> Machine<'p> {
    pub(super) fn new(pair: &'p Pair<'p>, side: Side, order: Order, locate: Locate<'p>) -> Machine<'p> {
        let code = &pair.sides[side as usize];
        Machine {
            side,
            pair,
            code,
            values: vec![Value::UNDEFINED; pair.units.count()],
            written: Vec::new(),
            memory: Memory::new(code.body, order, locate),
            exec: Condition::ALWAYS,
            present: Condition::ALWAYS,
            present_before: Condition::ALWAYS,
            trace: Trace::default(),
        }
    }

    pub(super) fn start(&mut self, terms: &mut Terms, units: &[Unit], values: &[Value], present: Condition) {
        self.written.drain(..).for_each(|it| self.values[it as usize] = Value::UNDEFINED);
        units.iter().zip(values).for_each(|(&unit, &value)| self.set(unit, value));
        self.memory.states = std::array::from_fn(|space| self.get(Span::MEMORY.first + space as Unit).term);
        self.exec = terms.lanes(&self.terms_of(self.pair.exec));
        (self.present, self.present_before) = (present, present);
    }

    pub(super) fn get(&self, unit: Unit) -> Value {
        self.values[unit as usize]
    }

    pub(super) fn set(&mut self, unit: Unit, value: Value) {
        self.values[unit as usize] = value;
        self.written.push(unit);
    }

    pub(super) fn terms_of(&self, span: Span) -> Arguments {
        span.units().map(|it| self.get(it).term).collect()
    }

    pub(super) fn run(&mut self, shared: &mut Shared, block: usize) {
        let code = self.code;
        for step in &code.blocks[block].steps {
            match step.action {
                Action::Move { in_all_lanes } => {
                    let lanes = if in_all_lanes { Condition::ALWAYS } else { self.exec };
                    self.assign(
                        shared,
                        step.results.iter().copied().zip(step.sources.iter().copied()),
                        [lanes; 2],
                    );
                }
                Action::Undefine => {
                    let units = step.results.iter().flat_map(|it| it.units());
                    units.for_each(|it| self.write(&mut shared.terms, it, Value::UNDEFINED, self.exec));
                }
                Action::Bitwise(_) | Action::WholeQuads => self.compute_mask(shared, step),
                Action::Operate(operation) => self.operate(shared, step, operation),
                Action::Clobber(mask) => {
                    let is_kept = |unit: &Unit| {
                        step.sources.iter().filter_map(|it| it.span()).any(|it| it.units().contains(unit))
                    };
                    code.clobbered[mask]
                        .iter()
                        .filter(|it| !is_kept(it))
                        .for_each(|&it| self.set(it, Value::UNDEFINED));
                }
            }
            if step.results.iter().any(|it| it.overlaps(self.pair.exec)) {
                self.exec = shared.terms.lanes(&self.terms_of(self.pair.exec));
                self.present_before = std::mem::replace(&mut self.present, self.exec);
            }
        }
    }

    /// Runs the phis of `block`, for the lanes that come from `from`. Gives what their results held before.
    pub(super) fn enter(&mut self, shared: &mut Shared, from: usize, block: usize) -> Vec<(Unit, Value)> {
        let (position, phis) = (self.code.blocks[from].position, &self.code.blocks[block].phis);
        let old = phis.iter().flat_map(|it| it.result.units()).map(|it| (it, self.get(it))).collect();
        let moves = phis.iter().map(|phi| {
            (
                phi.result,
                phi.sources.iter().find(|it| it.0 == position).map_or(Source::Undefined(0), |it| it.1),
            )
        });
        // An undefined source stands for an `IMPLICIT_DEF` before the terminators, which may switch to other lanes.
        let undefining = if shared.terms.conditions.and(self.present, self.present_before) == Condition::NEVER
        {
            self.present_before
        } else {
            self.present
        };
        self.assign(shared, moves, [self.present, undefining]);
        old
    }

    /// `lanes` are those that take part, and those that take part where the source is undefined.
    fn assign(
        &mut self,
        shared: &mut Shared,
        moves: impl Iterator<Item = (Span, Source)>,
        [lanes, undefining]: [Condition; 2],
    ) {
        let mut writes = SmallVec::<[(Unit, Value); 8]>::new();
        for (to, from) in moves {
            let values = self.units_for(shared, to, from, lanes);
            writes.extend(to.units().zip(values.into_iter().chain(std::iter::repeat(Value::UNDEFINED))));
        }
        for (unit, value) in writes {
            self.write(
                &mut shared.terms,
                unit,
                value,
                if value.term == Term::UNDEFINED { undefining } else { lanes },
            );
        }
    }

    /// What a move gives the units of `to`. If they are fewer, the rest are undefined.
    fn units_for(&self, shared: &mut Shared, to: Span, from: Source, lanes: Condition) -> Values {
        if let Some(span) = from.span().filter(|it| it.is_vector) {
            return span
                .units()
                .map(|it| self.get(it).seen_by(lanes, &mut shared.terms.conditions))
                .collect();
        }
        let count = self.pair.units.bytes(to).div_ceil(DWORD);
        // A copy that only gives another name is for all lanes, but the active ones take the scalar as it is now.
        let readers = if lanes == Condition::ALWAYS { self.exec } else { lanes };
        let dwords = self.scalar_dwords(shared, from, count, to.is_vector.then_some(readers));
        dwords
            .into_iter()
            .flat_map(|it| self.split(&mut shared.terms, to, it))
            .map(Value::everywhere)
            .collect()
    }

    /// The terms of the units that a dword of `span` has.
    fn split(&self, terms: &mut Terms, span: Span, dword: Term) -> SmallVec<[Term; 2]> {
        match span.is_vector && self.pair.units.grain < DWORD {
            true => [false, true].map(|is_upper| terms.half(dword, is_upper)).into(),
            false => SmallVec::from_slice(&[dword]),
        }
    }

    /// A constant or a symbol has `count` of them. `readers` are the lanes that take the scalar, if any do.
    fn scalar_dwords(
        &self,
        shared: &mut Shared,
        source: Source,
        count: u16,
        readers: Option<Condition>,
    ) -> Arguments {
        let terms = &mut shared.terms;
        match source {
            Source::Undefined(_) => (0..count).map(|_| Term::UNDEFINED).collect(),
            Source::Constant(bits) => {
                (0..count).map(|dword| terms.dword(bits >> (32 * dword.min(1)))).collect()
            }
            Source::Symbol(name) => {
                let symbol = terms.add(Node::Symbol(name));
                (0..count).map(|dword| terms.result(symbol, dword.into())).collect()
            }
            Source::Units(span) => {
                let seen = |term: Term| match readers.zip(terms.latest_loop(term)) {
                    Some((readers, head)) if !terms.conditions.implies(readers, shared.iterating[&head]) => {
                        terms.add(Node::AfterLoop(term))
                    }
                    _ => term,
                };
                self.terms_of(span).into_iter().map(seen).collect()
            }
        }
    }

    fn write(&mut self, terms: &mut Terms, unit: Unit, value: Value, lanes: Condition) {
        let new = match self.pair.units.is_vector(unit) {
            true => self.get(unit).after_write(value, lanes, &mut terms.conditions),
            false => Value::everywhere(value.term),
        };
        self.set(unit, new);
    }

    fn compute_mask(&mut self, shared: &mut Shared, step: &Step) {
        let result = step.results[0];
        let [a, b] = [0, step.sources.len() - 1]
            .map(|at| self.scalar_dwords(shared, step.sources[at], result.len, None));
        let terms = &mut shared.terms;
        for (dword, unit) in result.units().enumerate() {
            let [a, b] = [&a, &b].map(|it| it.get(dword).copied().unwrap_or(Term::UNDEFINED));
            let (function, b) = match step.action {
                Action::Bitwise(function) => (function, b),
                _ => (Logic::Or, terms.apply(Name::WHOLE_QUADS, &[a])),
            };
            let ([a, b], table) = ([a, b].map(|it| terms.bit(it)), function.table(0b1100, 0b1010, 0));
            let row = |at: u8| if table >> at & 1 == 1 { Condition::ALWAYS } else { Condition::NEVER };
            let [if_clear, if_set] = [0, 2].map(|at| terms.conditions.choose(b, row(at + 1), row(at)));
            let bit = terms.conditions.choose(a, if_set, if_clear);
            self.set(unit, Value::everywhere(terms.mask(bit)));
        }
        if let Some(flag) = step.results.get(1) {
            self.set(flag.first, Value::everywhere(terms.apply(Name::IS_NOT_ZERO, &self.terms_of(result))));
        }
    }

    /// The arguments that a source gives an operation. Those that may be missing from an active lane go to `partial` too.
    fn arguments(
        &self,
        shared: &mut Shared,
        source: Source,
        is_masked: bool,
        partial: &mut Vec<Value>,
    ) -> Arguments {
        let span = match source {
            Source::Units(span) if span.is_vector => span,
            Source::Constant(bits) => {
                return Arguments::from_slice(&[shared.terms.add(Node::Constant(bits))]);
            }
            Source::Undefined(bytes) => {
                return self.scalar_dwords(shared, source, bytes.div_ceil(DWORD), None);
            }
            _ => return self.scalar_dwords(shared, source, 1, is_masked.then_some(self.exec)),
        };
        let terms = &mut shared.terms;
        let values =
            Values::from_iter(span.units().map(|it| self.get(it).seen_by(self.exec, &mut terms.conditions)));
        let dword = |units: &[Value]| {
            let term =
                if let [low, high] = *units { terms.pack([low.term, high.term]) } else { units[0].term };
            let defined = units.iter().filter(|it| it.term != Term::UNDEFINED);
            let lanes = defined.fold(Condition::ALWAYS, |all, it| terms.conditions.and(all, it.lanes));
            if !terms.conditions.implies(self.exec, lanes) {
                partial.push(Value::new(term, lanes));
            }
            term
        };
        values.chunks((DWORD / self.pair.units.grain).into()).map(dword).collect()
    }

    fn operate(&mut self, shared: &mut Shared, step: &Step, operation: Operation) {
        let has_vectors = step.sources.iter().filter_map(|it| it.span()).any(|it| it.is_vector);
        let writes_vectors = step.results.iter().any(|it| it.is_vector);
        let is_masked =
            !operation.writes_all_lanes && (has_vectors || writes_vectors || operation.gives_lane_mask);
        let mut partial = Vec::new();
        let mut of = |sources: &[Source]| {
            Arguments::from_iter(
                sources.iter().flat_map(|&it| self.arguments(shared, it, is_masked, &mut partial)),
            )
        };
        let mut arguments = match operation.commutes {
            true => {
                let mut groups = [of(&step.sources[..2]), of(&step.sources[2..4]), of(&step.sources[4..])];
                groups[..2].sort();
                groups.into_iter().flatten().collect()
            }
            false => of(&step.sources),
        };
        if operation.takes_lane_mask {
            self.unmask(shared, &mut arguments);
        }
        if operation.depends_on_exec {
            arguments.push(shared.terms.apply(Name::EXEC, &self.terms_of(self.pair.exec)));
        }
        let term = self.with_effect(shared, step, operation, arguments);
        shared.set_origin(self.side, term, step.inst);
        self.trace.loads.extend(operation.may_fault.then_some((term, step.inst)));
        if let Node::Apply(_, needed) = shared.terms.node(term) {
            partial.retain(|it| needed.contains(&it.term));
        }
        if !operation.writes_all_lanes && (self.side == Side::Before && is_masked || !partial.is_empty()) {
            self.trace.reads.push(Read { operation: term, inst: step.inst, exec: self.exec, partial });
        }
        self.write_results(shared, step, operation, term);
    }

    /// Puts in the place of each comparison's mask what that is for the active lanes, wherever it was computed.
    fn unmask(&self, shared: &mut Shared, arguments: &mut [Term]) {
        for argument in arguments {
            if let Some(&(dword, computed_in, bit)) = shared.ballots.get(argument) {
                let active = shared.terms.bit(self.get(Span::EXEC.first + dword as Unit).term);
                if shared.terms.conditions.implies(active, computed_in) {
                    *argument = shared.terms.mask(bit);
                }
            }
        }
    }

    /// Where the first function leaves an address undefined, the second's must be too, or the two would follow other stores.
    fn address(
        &self,
        shared: &mut Shared,
        step: &Step,
        name: Name,
        arguments: &Arguments,
    ) -> Option<Address> {
        let (family, extent) = step.address.as_deref()?;
        let mut address = Address { family: *family, base: Arguments::new(), bytes: SmallVec::new() };
        let Some(extent) = extent else { return Some(address) };
        let site = shared.operation(self.side, name, arguments.clone());
        shared.set_origin(self.side, site, step.inst);
        let Node::Apply(_, arguments) = shared.terms.node(site) else { return None };
        let mut rest = arguments.iter().copied();
        for (position, source) in step.sources.iter().enumerate() {
            let count = match *source {
                Source::Units(span) => self.pair.units.bytes(span).div_ceil(DWORD),
                Source::Undefined(bytes) => bytes.div_ceil(DWORD),
                Source::Constant(_) | Source::Symbol(_) => 1,
            };
            address.base.extend(rest.by_ref().take(count.into()).filter(|_| extent.base.contains(&position)));
        }
        // Loads and stores list their bases in other orders.
        address.base.sort_unstable();
        Some(Address { bytes: extent.bytes.clone(), ..address })
    }

    fn with_effect(
        &mut self,
        shared: &mut Shared,
        step: &Step,
        operation: Operation,
        mut arguments: Arguments,
    ) -> Term {
        self.trace.is_too_long |= self.memory.store_count() > MAX_STORES;
        let access = (matches!(operation.effect, Effect::Load | Effect::Store) && !self.trace.is_too_long)
            .then(|| self.memory.access(step.inst, self.address(shared, step, operation.name, &arguments)));
        arguments.extend(access.as_ref().map(|it| self.memory.seen_by(&mut shared.terms, it)));
        if operation.effect == Effect::Barrier {
            self.memory.settle(&mut shared.terms);
            arguments.push(shared.terms.apply(Name::MEMORY, &self.memory.states));
        }
        let term = shared.operation(self.side, operation.name, arguments);
        match (operation.effect, access) {
            (Effect::None | Effect::Load, _) => return term,
            (Effect::Store, Some(access)) => self.memory.store(access, term),
            (Effect::Barrier, _) => self.memory.barrier(term),
            _ => {}
        }
        self.trace.events.push((term, step.inst));
        term
    }

    fn write_results(&mut self, shared: &mut Shared, step: &Step, operation: Operation, term: Term) {
        let (terms, exec) = (&mut shared.terms, self.terms_of(self.pair.exec));
        let lanes = if operation.writes_all_lanes { Condition::ALWAYS } else { self.exec };
        let mut count = 0;
        for &span in &step.results {
            let mut units = span.units();
            for dword in 0..usize::from(self.pair.units.bytes(span).div_ceil(DWORD)) {
                let mut result = terms.result(term, count);
                count += 1;
                if let Some(&exec) = exec.get(dword).filter(|_| operation.gives_lane_mask && !span.is_vector)
                {
                    let [exec, bit] = [
                        terms.bit(exec),
                        selected_zero(terms, term, dword).unwrap_or_else(|| terms.bit(result)),
                    ];
                    let both = terms.conditions.and(exec, bit);
                    result = terms.mask(both);
                    shared.ballots.extend((both != Condition::NEVER).then_some((result, (dword, exec, bit))));
                }
                for (part, unit) in self.split(terms, span, result).into_iter().zip(units.by_ref()) {
                    self.write(terms, unit, Value::everywhere(part), lanes);
                    self.trace.reloads.extend(operation.is_reload.then_some((unit, part)));
                }
            }
        }
    }
}

/// If `comparison` asks whether a selection between 0 and 1 is not 1: where that is so, in a dword of the selection's mask.
/// `si-optimize-exec-masking-pre-ra` puts the mask in the place of both.
fn selected_zero(terms: &mut Terms, comparison: Term, dword: usize) -> Option<Condition> {
    let one = terms.find(&Node::Constant(1))?;
    let Node::Apply(name, compared) = terms.node(comparison) else { return None };
    let (&[a, b], true) = (&compared[..], Name::NOT_EQUAL.contains(name)) else { return None };
    let Node::Apply(Name::SELECT, arguments) =
        terms.node(if a == one { b } else { Some(a).filter(|_| b == one)? })
    else {
        return None;
    };
    let mask = *arguments.strip_prefix(&[Term::ZERO, Term::ZERO, Term::ZERO, one])?.get(dword)?;
    let bit = terms.bit(mask);
    Some(terms.conditions.not(bit))
}
