//! A shader as a program over one lane's bits.

use wavecheck_amd::aco::{Block, Inst, Lanes, Operand, Program, Role, SCC, Stage, Temp};
use wavecheck_amd::function::{BitOp, Function, Logic};
use wavecheck_core::source::Span;

use super::bits::{ACTIVE, ALIVE, ALLOWED, Bits, HERE, Key, MISSED, NEEDED, NEIGHBOUR, whole_source};
use super::selectors::{BlockSelectors, Discard, Selectors};
use super::{Fault, Kind};
use crate::condition::{Bit, Condition, Conditions, Pairs, Substitution};

pub(super) enum Step {
    Assign(Substitution),
    /// Only states in which this holds come this way.
    Assume(Condition),
    Require {
        number: usize,
        broken: Condition,
    },
}

pub(super) struct Steps {
    pub(super) start: Vec<Step>,
    pub(super) blocks: Vec<BlockSteps>,
    /// What it means for each to be broken, in the order of the shader.
    pub(super) requirements: Vec<Fault>,
}

pub(super) struct BlockSteps {
    pub(super) body: Vec<Step>,
    /// Each linear successor, and what happens on the way there.
    pub(super) edges: Vec<(usize, Vec<Step>)>,
}

struct Builder<'a> {
    program: &'a Program,
    all: &'a mut Conditions,
    bits: Bits,
    steps: Vec<Step>,
    requirements: Vec<Fault>,
    /// The block that is being translated, and the last write of exec so far.
    block: usize,
    exec_written: Option<Span>,
    /// How many free bits the next assignment has.
    free_bits: u32,
    /// What has been required since exec or a ghost bit last changed, and so need not be again.
    required: Vec<Lanes>,
}

impl Steps {
    pub(super) fn new(
        program: &Program,
        selectors: &Selectors,
        starts_full: bool,
        all: &mut Conditions,
    ) -> Steps {
        let mut builder = Builder {
            program,
            all,
            bits: Bits::new(program, selectors),
            steps: Vec::new(),
            requirements: Vec::new(),
            block: 0,
            exec_written: None,
            free_bits: 0,
            required: Vec::new(),
        };
        builder.launch(starts_full);
        let start = std::mem::take(&mut builder.steps);
        let blocks =
            selectors.blocks.iter().enumerate().map(|(index, it)| builder.block(index, it)).collect();
        Steps { start, blocks, requirements: builder.requirements }
    }
}

impl Builder<'_> {
    fn has_helpers(&self) -> bool {
        self.program.stage == Stage::Fragment
    }

    fn launch(&mut self, starts_full: bool) {
        let alive = if starts_full { Condition::ALWAYS } else { self.free() };
        let neighbour = if self.has_helpers() { self.free() } else { Condition::NEVER };
        let in_quad = self.all.or(alive, neighbour);
        let waiting = self.bits.awaited[0].iter().filter_map(|&it| self.bits.get(Key::Waiting(it)));
        let cleared = Vec::from_iter(waiting.chain([MISSED]).map(|bit| (bit, Condition::NEVER)));
        let set =
            [(ACTIVE, alive), (ALIVE, alive), (NEIGHBOUR, neighbour), (ALLOWED, in_quad), (NEEDED, in_quad)];
        self.assign(set.into_iter().chain(cleared));
    }

    fn block(&mut self, index: usize, selectors: &BlockSelectors) -> BlockSteps {
        let block = &self.program.blocks[index];
        self.block = index;
        let waiting = self.waiting(index);
        // Helpers that were dropped from a mask on the way may be turned on again at the top level.
        let here =
            if block.is_top_level { Condition::ALWAYS } else { waiting.map_or(Condition::NEVER, |it| it.1) };
        self.assign([(HERE, here)].into_iter().chain(waiting.map(|it| (it.0, Condition::NEVER))));
        let mut is_logical = false;
        for (at, inst) in block.insts.iter().enumerate() {
            selectors.discards.iter().filter(|it| it.at == at).for_each(|it| self.discard(it));
            // Stages that are merged set exec themselves, and then run in all those lanes.
            if inst.role == Role::LogicalStart && index == 0 && self.program.stage == Stage::Other {
                let active = self.all.is_set(ACTIVE);
                self.assign([(ALIVE, active)]);
            }
            is_logical |= inst.role == Role::LogicalStart;
            if is_logical {
                self.require_lanes(lanes_for(inst, block, selectors), inst.span);
            }
            is_logical &= inst.role != Role::LogicalEnd;
            self.inst(inst);
        }
        self.send_lanes(block, selectors);
        let body = std::mem::take(&mut self.steps);
        BlockSteps {
            body,
            edges: block.linear.successors.iter().map(|&to| (to, self.edge(block, to))).collect(),
        }
    }

    fn require_lanes(&mut self, lanes: Lanes, at: Span) {
        if lanes == Lanes::Any || self.required.contains(&lanes) {
            return;
        }
        // A demoted lane that no derivative needs may be anywhere: ACO can turn it on again with an older mask.
        let [needed, allowed] = if self.has_helpers() { [NEEDED, ALLOWED] } else { [ALIVE; 2] };
        let [elsewhere, ended] = [self.state([ACTIVE, needed], [HERE]), self.state([ACTIVE], [allowed])];
        let extra = self.all.or(elsewhere, ended);
        let missing = self.state([HERE, ALIVE], [ACTIVE]);
        self.require(Kind::ExtraLane, extra, at);
        self.require(Kind::MissingLane, missing, at);
        match lanes {
            Lanes::Exact if self.has_helpers() => {
                let helper = self.state([ACTIVE], [ALIVE]);
                self.require(Kind::ActiveHelper, helper, at);
            }
            Lanes::WholeQuads => {
                let [off, missed] =
                    [self.state([HERE, NEEDED], [ACTIVE]), self.state([HERE, NEEDED, MISSED], [])];
                let either = self.all.or(off, missed);
                self.require(Kind::MissingHelper, either, at);
            }
            Lanes::Computing if self.has_helpers() => {
                let off = self.state([HERE], [ACTIVE]);
                self.miss_if(off);
            }
            _ => {}
        }
        self.required.push(lanes);
    }

    fn miss_if(&mut self, condition: Condition) {
        let missed = self.all.is_set(MISSED);
        let missed = self.all.or(missed, condition);
        self.assign([(MISSED, missed)]);
    }

    fn discard(&mut self, discard: &Discard) {
        let selected = match discard.lanes {
            Some(mask) => self.lane(mask),
            None => self.all.is_set(ACTIVE),
        };
        let [here, alive, allowed, needed, neighbour] =
            [HERE, ALIVE, ALLOWED, NEEDED, NEIGHBOUR].map(|bit| self.all.is_set(bit));
        let (ends, survives) = (self.all.and(selected, here), self.free());
        let [alive, spared, still_needed] =
            [alive, allowed, needed].map(|it| self.all.choose(ends, Condition::NEVER, it));
        let neighbour = self.all.and(neighbour, survives);
        let in_quad = self.all.or(alive, neighbour);
        let needed = self.all.and(if discard.demotes == Some(true) { needed } else { still_needed }, in_quad);
        let allowed = if discard.demotes == Some(false) { spared } else { allowed };
        self.assign([(ALIVE, alive), (ALLOWED, allowed), (NEEDED, needed), (NEIGHBOUR, neighbour)]);
    }

    fn inst(&mut self, inst: &Inst) {
        let mut pairs = Pairs::new();
        match &inst.role {
            Role::LinearPhi => {}
            Role::Copy(results) => {
                let sources =
                    results.iter().map(|it| whole_source(it)).chain(std::iter::repeat(Operand::Undefined));
                inst.results.iter().zip(sources).for_each(|(&to, from)| self.copy(to, from, &mut pairs));
            }
            Role::ExitEarly => {
                let (zero, alive) = (self.may_be_zero(inst.operand(0)), self.all.is_set(ALIVE));
                let broken = self.all.and(zero, alive);
                self.require(Kind::EarlyExit, broken, inst.span);
            }
            Role::Spill => {
                let written = self.bits.slot(inst);
                for slot in
                    self.bits.slots.clone().into_iter().filter(|&it| written.is_none_or(|to| to.overlaps(it)))
                {
                    let lane =
                        self.lane(if written == Some(slot) { inst.operand(2) } else { Operand::Undefined });
                    pairs.extend(self.bits.get(Key::Slot(slot)).map(|bit| (bit, lane)));
                }
            }
            _ if inst.results.iter().any(|&it| self.bits.lane(it).is_some()) => {
                self.compute(inst, &mut pairs)
            }
            _ => {}
        }
        self.assign(pairs);
        if inst.writes_exec() {
            self.exec_written = Some(inst.span);
        }
    }

    fn compute(&mut self, inst: &Inst, pairs: &mut Pairs) {
        let mask = self.mask_of(inst);
        for (n, &result) in inst.results.iter().enumerate() {
            let lane = match mask {
                _ if inst.saves_exec() && n == 0 => self.all.is_set(ACTIVE),
                Some(mask) if result.is_in(SCC) || result.bytes == self.program.mask_bytes => mask,
                _ => self.free(),
            };
            let others = self.free();
            let non_zero = self.all.or(lane, others);
            let lane = if result.is_in(SCC) { self.free() } else { lane };
            self.define(result, [lane, non_zero], pairs);
        }
    }

    /// The lane's bit of the mask that an instruction computes, if anything is known of it.
    fn mask_of(&mut self, inst: &Inst) -> Option<Condition> {
        if inst.role == Role::Reload {
            return Some(self.all.is_set(self.bits.get(Key::Slot(self.bits.slot(inst)?))?));
        }
        if inst.op?.writes_lane_mask {
            let (active, outcome) = (self.all.is_set(ACTIVE), self.free());
            return Some(self.all.and(active, outcome));
        }
        if inst.results.first()?.bytes != self.program.mask_bytes {
            return None;
        }
        let [a, b] = [0, 1].map(|n| self.lane(inst.operand(n)));
        if let Some(Function::ScalarBits(BitOp::WholeQuads, _)) = inst.function() {
            return Some(self.whole_quads(a, inst));
        }
        let logic = inst.logic()?;
        let flag = self.non_zero(inst.operand(2));
        let [yes, no] = [true, false].map(|flag| {
            let [yes, no] = [1_u32, 0].map(|a| {
                let [yes, no] = [1, 0].map(|b| truth(logic.apply(a, b, flag) & 1 == 1));
                self.all.choose(b, yes, no)
            });
            self.all.choose(a, yes, no)
        });
        Some(self.all.choose(flag, yes, no))
    }

    fn whole_quads(&mut self, mask: Condition, inst: &Inst) -> Condition {
        let others = if inst.writes_exec() {
            let [alive, dead] = [self.state([ALIVE], []), self.state([], [ALIVE])];
            let differs = self.all.choose(mask, dead, alive);
            self.require(Kind::WrongQuads, differs, inst.span);
            // Lanes that were discarded come back as helpers.
            let [neighbour, allowed] = [NEIGHBOUR, ALLOWED].map(|bit| self.all.is_set(bit));
            let allowed = self.all.or(allowed, neighbour);
            self.assign([(ALLOWED, allowed)]);
            neighbour
        } else {
            self.free()
        };
        self.all.or(mask, others)
    }

    /// Unless the branch is uniform, in which case the lanes follow the wave.
    fn send_lanes(&mut self, block: &Block, selectors: &BlockSelectors) {
        match block.logical.successors[..] {
            [then, otherwise] if block.diverges => {
                let taken = self.lane(selectors.branch.unwrap_or(Operand::Undefined));
                let not_taken = self.all.not(taken);
                self.send([(then, taken), (otherwise, not_taken)]);
            }
            [only] => self.send([(only, Condition::ALWAYS)]),
            _ => {}
        }
    }

    fn send<const N: usize>(&mut self, ways: [(usize, Condition); N]) {
        let here = self.all.is_set(HERE);
        let pairs = ways.map(|(to, condition)| {
            let ((bit, waiting), goes) = (self.waiting(to)?, self.all.and(here, condition));
            Some((bit, self.all.or(waiting, goes)))
        });
        self.assign(pairs.into_iter().flatten());
    }

    fn edge(&mut self, block: &Block, to: usize) -> Vec<Step> {
        let from = self.block;
        let last = block.insts.last();
        if let Some(branch) =
            last.filter(|it| matches!(it.role, Role::Branch { if_zero, .. } if if_zero == Some(to)))
        {
            let zero = self.may_be_zero(branch.operand(0));
            self.steps.push(Step::Assume(zero));
        }
        if !block.diverges && block.logical.successors.len() > 1 {
            self.send([(to, Condition::ALWAYS)]);
        }
        let [before, after] = [from, to].map(|it| self.bits.awaited[it].clone());
        for &skipped in before.iter().filter(|it| !after.contains(it)) {
            let (Some((bit, waiting)), Some(last)) = (self.waiting(skipped), last) else { continue };
            let lost = self.state([bit, ALIVE], []);
            self.require(Kind::Skipped(skipped), lost, last.span);
            if self.has_helpers() {
                self.miss_if(waiting);
            }
        }
        let fresh =
            after.iter().filter(|it| !before.contains(it)).filter_map(|&it| self.bits.get(Key::Waiting(it)));
        let mut pairs = Pairs::from_iter(fresh.map(|bit| (bit, Condition::NEVER)));
        for (_, result, operand) in self.program.incoming([from, to], Role::LinearPhi) {
            self.copy(result, operand, &mut pairs);
        }
        self.assign(pairs);
        std::mem::take(&mut self.steps)
    }

    fn copy(&mut self, to: Temp, from: Operand, pairs: &mut Pairs) {
        if self.bits.lane(to).is_some() {
            let bits = [self.lane(from), self.non_zero(from)];
            self.define(to, bits, pairs);
        }
    }

    fn define(&mut self, temp: Temp, [lane, non_zero]: [Condition; 2], pairs: &mut Pairs) {
        pairs.extend(self.bits.lane(temp).map(|bit| (bit, lane)));
        pairs.extend(self.bits.get(Key::NonZero(temp.number)).map(|bit| (bit, non_zero)));
    }

    fn lane(&mut self, mask: Operand) -> Condition {
        let all_lanes = self.bits.all_lanes();
        match mask {
            Operand::Constant(0) => Condition::NEVER,
            Operand::Constant(bits) if bits & all_lanes == all_lanes => Condition::ALWAYS,
            Operand::Constant(bits) => self.bit_or_free(self.bits.get(Key::Constant(bits & all_lanes))),
            _ => self.bit_or_free(mask.temp().and_then(|it| self.bits.lane(it))),
        }
    }

    fn non_zero(&mut self, value: Operand) -> Condition {
        match value {
            Operand::Constant(bits) => truth(bits != 0),
            _ => self.bit_or_free(value.temp().and_then(|it| self.bits.get(Key::NonZero(it.number)))),
        }
    }

    fn may_be_zero(&mut self, value: Operand) -> Condition {
        let witness = |it: Temp| {
            if it.is_in(SCC) { self.bits.get(Key::NonZero(it.number)) } else { self.bits.lane(it) }
        };
        value.temp().and_then(witness).map_or(Condition::ALWAYS, |bit| self.state([], [bit]))
    }

    fn waiting(&mut self, block: usize) -> Option<(Bit, Condition)> {
        self.bits.get(Key::Waiting(block)).map(|bit| (bit, self.all.is_set(bit)))
    }

    /// That some bits are set and others are clear.
    fn state<const N: usize, const M: usize>(&mut self, set: [Bit; N], clear: [Bit; M]) -> Condition {
        let bits = set.map(|bit| (bit, true)).into_iter().chain(clear.map(|bit| (bit, false)));
        bits.fold(Condition::ALWAYS, |rest, (bit, is_set)| {
            let (bit, [yes, no]) = (
                self.all.is_set(bit),
                if is_set { [rest, Condition::NEVER] } else { [Condition::NEVER, rest] },
            );
            self.all.choose(bit, yes, no)
        })
    }

    fn bit_or_free(&mut self, bit: Option<Bit>) -> Condition {
        match bit {
            Some(bit) => self.all.is_set(bit),
            None => self.free(),
        }
    }

    /// A bit that may be anything, for the next assignment.
    fn free(&mut self) -> Condition {
        self.free_bits += 1;
        self.all.is_set(Bit(Bit::FIRST_FREE.0 + self.free_bits))
    }

    fn assign(&mut self, pairs: impl IntoIterator<Item = (Bit, Condition)>) {
        let pairs = Pairs::from_iter(pairs);
        if pairs.iter().any(|it| it.0 < MISSED) {
            self.required.clear();
        }
        if !pairs.is_empty() {
            self.steps.push(Step::Assign(self.all.substitution(pairs)));
        }
        self.free_bits = 0;
    }

    fn require(&mut self, kind: Kind, broken: Condition, at: Span) {
        self.steps.push(Step::Require { number: self.requirements.len(), broken });
        self.requirements.push(Fault { kind, block: self.block, at, exec_written: self.exec_written });
    }
}

fn truth(holds: bool) -> Condition {
    if holds { Condition::ALWAYS } else { Condition::NEVER }
}

/// The lanes that an instruction of a logical block needs.
fn lanes_for(inst: &Inst, block: &Block, selectors: &BlockSelectors) -> Lanes {
    // While a discard updates the masks, exec may hold those of outer blocks.
    let may_update_masks = inst.role == Role::ExitEarly
        || inst.writes_exec()
        || !selectors.discards.is_empty() && matches!(inst.logic(), Some(Logic::And | Logic::AndNotSecond));
    match inst.lanes {
        // The copies of logical phis are made here.
        Lanes::Any if inst.role == Role::LogicalEnd && !block.logical.successors.is_empty() => Lanes::Running,
        Lanes::Any if inst.operands.iter().any(|it| it.is_exec()) && !may_update_masks => Lanes::Running,
        lanes => lanes,
    }
}
