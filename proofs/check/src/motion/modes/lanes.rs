//! Follows the lanes that do not live through a function after `si-wqm`, by a forward data-flow analysis.

use rustc_hash::FxHashSet;
use wavecheck_amd::machine::{AddressSpace, Flags, Function, Mode, ModeRule, Operand, Role, Traits};

use super::{Part, slice};
use crate::motion::code::{Action, Effect, Pair, Source, Step};
use crate::motion::decode::{self, Liveness};
use crate::motion::liveness::live_ins;
use crate::motion::units::{Span, Unit};
use crate::motion::verdict::{Failure, Fault, FaultKind};
use crate::order::postorder;

/// Each has the lanes of the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    Live,
    /// The helpers that take the same path.
    Helpers,
    Quads,
    Wave,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Value {
    /// Where it is what it would be if those lanes lived.
    right_in: Lanes,
    /// The instruction that computed it, or a source of it, in no more than those.
    culprit: Option<usize>,
    /// Where it may have bits, as a mask.
    set_in: Lanes,
}

/// An argument, a constant, or what cannot be had in more lanes than it is.
const GIVEN: Value = Value { right_in: Lanes::Wave, culprit: None, set_in: Lanes::Wave };
const LIVE_LANES: Value = Value { right_in: Lanes::Live, culprit: None, set_in: Lanes::Live };
/// Stands for all of scratch memory.
const SCRATCH: Unit = Span::MEMORY.first;

impl Value {
    fn with(self, other: Value) -> Value {
        let worse = if other.right_in < self.right_in { other } else { self };
        Value { set_in: self.set_in.max(other.set_in), ..worse }
    }
}

impl From<Mode> for Lanes {
    fn from(mode: Mode) -> Lanes {
        match mode {
            Mode::WholeQuad => Lanes::Helpers,
            Mode::StrictQuad => Lanes::Quads,
            Mode::StrictWave => Lanes::Wave,
        }
    }
}

struct Analysis<'f> {
    before: &'f Function<'f>,
    rules: &'f [Option<ModeRule>],
    parts: &'f [Part],
    pair: &'f Pair<'f>,
    /// By instruction after the pass.
    may_be_strict: Vec<bool>,
    has_helpers: bool,
    values: Vec<Value>,
}

/// The mode in which an instruction from before the pass needs its sources.
fn need(function: &Function, rules: &[Option<ModeRule>], at: usize) -> Option<Mode> {
    let inst = &function.body.insts[at];
    let target = || function.body.operands(inst).first().and_then(Operand::immediate);
    match rules[at] {
        Some(ModeRule::Marks(mode)) => mode,
        Some(ModeRule::Export) if target().is_some_and(|it| ModeRule::DUAL_SOURCE_TARGETS.contains(&it)) => {
            Some(Mode::StrictQuad)
        }
        _ => (inst.is(Traits::DERIVATIVES) && function.abi.has_derivatives).then_some(Mode::WholeQuad),
    }
}

pub(super) fn check(
    before: &Function,
    after: &Function,
    rules: &[Option<ModeRule>],
    parts: &[Part],
) -> Result<(), Failure> {
    let pair = decode::pair(after, after, Liveness::Ignored)?;
    let (code, live) = (&pair.sides[1], live_ins(&pair, &pair.sides[1]));
    let order = postorder(code.blocks.len(), |it| code.blocks[it].exit.successors().iter().copied());
    let is_root = |at: usize| {
        let Part::Original { inst, .. } = parts[at] else { return false };
        need(before, rules, inst).is_some_and(|it| it != Mode::WholeQuad)
            || rules[inst] == Some(ModeRule::LoadsParameter)
            || after.body.insts[at].role() == Role::SetInactive
    };
    let may_be_strict = slice::of(code, &order, &live, (0..parts.len()).map(is_root).collect());
    let has_helpers = (0..rules.len()).any(|at| need(before, rules, at) == Some(Mode::WholeQuad));
    let mut analysis = Analysis {
        before,
        rules,
        parts,
        pair: &pair,
        may_be_strict,
        has_helpers,
        values: vec![GIVEN; pair.units.count()],
    };
    let mut heads = vec![None::<Vec<Value>>; code.blocks.len()];
    heads[0] = Some(
        live[0].iter().map(|it| if Span::EXEC.units().contains(it) { LIVE_LANES } else { GIVEN }).collect(),
    );
    let mut stale = FxHashSet::from_iter([0]);
    // Values only get worse, so a fault that shows in any round is there in the last.
    while !stale.is_empty() {
        for &block in order.iter().rev() {
            let Some(head) = heads[block].as_ref().filter(|_| stale.remove(&block)) else { continue };
            live[block].iter().zip(head).for_each(|(&unit, &value)| analysis.values[unit as usize] = value);
            code.blocks[block].steps.iter().try_for_each(|it| analysis.step(it))?;
            for &next in code.blocks[block].exit.successors() {
                let arriving = live[next].iter().map(|&it| analysis.values[it as usize]);
                let merged = match &heads[next] {
                    Some(known) => Vec::from_iter(known.iter().zip(arriving).map(|(old, new)| old.with(new))),
                    None => arriving.collect(),
                };
                if heads[next].as_ref() != Some(&merged) {
                    heads[next] = Some(merged);
                    stale.insert(next);
                }
            }
        }
    }
    Ok(())
}

impl Analysis<'_> {
    fn read(&self, source: &Source) -> Value {
        match source {
            Source::Units(span) => {
                span.units().map(|it| self.values[it as usize]).reduce(Value::with).unwrap_or(GIVEN)
            }
            Source::Constant(0) | Source::Undefined(_) => Value { set_in: Lanes::Live, ..GIVEN },
            _ => GIVEN,
        }
    }

    fn write(&mut self, span: Span, value: Value) {
        span.units().for_each(|it| self.values[it as usize] = value);
    }

    fn step(&mut self, step: &Step) -> Result<(), Fault> {
        let part = self.parts[step.inst];
        let exec = Value { culprit: Some(step.inst), ..self.read(&Source::Units(self.pair.exec)) };
        let sources = step.sources.iter().map(|it| self.read(it)).reduce(Value::with).unwrap_or(GIVEN);
        let is_vector = |it: &Span| it.is_vector;
        let has_vectors = step.results.iter().any(is_vector)
            || step.sources.iter().any(|it| it.span().as_ref().is_some_and(is_vector));
        let is_masked = match step.action {
            Action::Move { in_all_lanes } => {
                has_vectors && !in_all_lanes && !matches!(step.sources[..], [Source::Undefined(_)])
            }
            Action::Operate(it) => !it.writes_all_lanes && (has_vectors || it.gives_lane_mask),
            _ => false,
        };
        let mut result = match step.action {
            Action::Move { .. } => sources,
            Action::Undefine | Action::Clobber(_) => Value { set_in: Lanes::Live, ..GIVEN },
            Action::Bitwise(function) => {
                let reaches = |lanes: &Lanes| {
                    let free = |at: usize, table| {
                        if self.read(&step.sources[at]).set_in >= *lanes { table } else { 0 }
                    };
                    function.table(free(0, 0b1100), free(step.sources.len() - 1, 0b1010), 0) & 0b1111 != 0
                };
                Value {
                    set_in: [Lanes::Wave, Lanes::Quads].into_iter().find(reaches).unwrap_or(Lanes::Live),
                    ..sources
                }
            }
            Action::WholeQuads => Value { set_in: sources.set_in.max(Lanes::Quads), ..sources },
            Action::Operate(it) => {
                Value { set_in: if it.gives_lane_mask { exec.set_in } else { Lanes::Wave }, ..sources }
            }
        };
        if is_masked && exec.right_in < result.right_in {
            (result.right_in, result.culprit) = (exec.right_in, exec.culprit);
        }
        match (part, step.action, self.pair.sides[1].body.insts[step.inst].role()) {
            (Part::Original { inst, is_strict }, ..) => {
                let is_exec = |it: &Source| it.span().is_some_and(|it| it.overlaps(Span::EXEC));
                let depends_on_exec = is_masked || step.sources.iter().any(is_exec);
                result = self.original(step, inst, [sources, exec, result], is_strict && depends_on_exec)?;
            }
            (Part::Prologue, ..) => {
                result = if step.results[0].overlaps(Span::EXEC) { LIVE_LANES } else { GIVEN }
            }
            (_, Action::Bitwise(_), Role::EnterWholeWave) => result.right_in = Lanes::Wave,
            (_, Action::WholeQuads, _) => result.right_in = result.right_in.max(Lanes::Quads),
            (Part::Added { keeps_demoted: true }, ..) => result.set_in = result.set_in.max(Lanes::Quads),
            _ => {}
        }
        match (step.action, &step.sources[..]) {
            // The elements of a tuple are right in lanes of their own.
            (Action::Move { .. }, &[Source::Units(from)])
                if from.len > 1 && from.len == step.results[0].len && result.right_in == sources.right_in =>
            {
                let floor = if is_masked { exec } else { GIVEN };
                let moved = Vec::from_iter(
                    from.units()
                        .map(|it| Value { set_in: result.set_in, ..self.values[it as usize].with(floor) }),
                );
                step.results[0]
                    .units()
                    .zip(moved)
                    .for_each(|(unit, value)| self.values[unit as usize] = value);
            }
            _ => step.results.iter().for_each(|&it| self.write(it, result)),
        }
        Ok(())
    }

    /// Holds an instruction from before the pass to its rules, and gives its result.
    fn original(
        &mut self,
        step: &Step,
        inst: usize,
        [sources, exec, result]: [Value; 3],
        runs_strict: bool,
    ) -> Result<Value, Fault> {
        let (rule, old) = (self.rules[inst], &self.before.body.insts[inst]);
        let fault = |kind, culprit| Err(Fault { kind, before: Some(inst), after: Some(step.inst), culprit });
        let needed = match (need(self.before, self.rules, inst), rule) {
            (Some(Mode::WholeQuad), Some(ModeRule::Marks(_))) => Some((Lanes::Helpers, result)),
            (Some(mode), _) => Some((mode.into(), sources)),
            (_, Some(ModeRule::LoadsParameter)) => Some((Lanes::Quads, exec)),
            _ => None,
        };
        if let Some((_, value)) = needed.filter(|(lanes, value)| value.right_in < *lanes) {
            return fault(FaultKind::MissingLanes, value.culprit.filter(|&it| it != step.inst));
        }
        let is_exact = matches!(rule, Some(ModeRule::Exact | ModeRule::Export));
        let has_helpers = is_exact && exec.set_in > Lanes::Live
            || rule == Some(ModeRule::LiveMask) && sources.set_in > Lanes::Live;
        if has_helpers || runs_strict && !self.may_be_strict[step.inst] {
            return fault(FaultKind::ExtraLanes, None);
        }
        let is_in_scratch = self.has_helpers
            && self.before.body.accesses(old).iter().any(|it| it.space == AddressSpace::Scratch);
        let scratch = self.values[SCRATCH as usize];
        Ok(match step.action {
            _ if is_exact || rule == Some(ModeRule::LiveMask) => Value { set_in: result.set_in, ..GIVEN },
            // Its inactive lanes get the other source, and the active ones need no more than they have.
            Action::Operate(_) if old.role() == Role::SetInactive => self.read(&step.sources[1]).with(exec),
            _ if old.role() == Role::SetInactive && !self.gives_inactive_lanes(inst) => GIVEN,
            Action::Operate(it) if is_in_scratch && it.effect == Effect::Store => {
                self.values[SCRATCH as usize] = scratch.with(result);
                result
            }
            Action::Operate(_) if is_in_scratch && scratch.right_in == Lanes::Live => result.with(scratch),
            // Assembly has set exec, and so says which lanes live.
            Action::Operate(_) if step.results.iter().any(|it| it.overlaps(Span::EXEC)) => {
                Value { set_in: exec.set_in, ..result }
            }
            // A branch may take some lanes of a quad.
            _ if step.results.iter().any(|it| it.overlaps(Span::EXEC)) => {
                Value { right_in: result.right_in.min(Lanes::Helpers), ..result }
            }
            _ => result,
        })
    }

    /// Whether a `V_SET_INACTIVE` must run in WWM for that. LLVM 19's turns exec round by itself.
    fn gives_inactive_lanes(&self, inst: usize) -> bool {
        let operands = self.before.body.operands(&self.before.body.insts[inst]);
        operands.get(4).is_some_and(|it| it.is_explicit() && !it.has(Flags::UNDEF))
    }
}
