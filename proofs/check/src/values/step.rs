//! Carries the needs backward over one instruction or edit.

use wavecheck_core::problem::{
    Access, Constraint, Edit, InstId, Kind, Layout, Location, Operand, Part, Site,
};

use super::Search;
use super::needs::{Claim, Found, Need, Wanted};
use super::trace::Event;
use super::writes::{Contents, Meaning, Reach, Write};
use crate::condition::Condition;
use crate::rules::is_chosen;
use crate::verdict::{Loss, LostLanes, Undecided};

/// What is known of an [`Claim::Equal`] need partway through a step.
#[derive(Clone, Copy)]
struct Pending {
    wanted: Wanted,
    found: Found,
    lane: Option<u8>,
    need: Need,
}

impl Pending {
    fn into_need(self) -> Need {
        Need { claim: Claim::Equal { wanted: self.wanted, found: self.found, lane: self.lane }, ..self.need }
    }
}

impl Search<'_> {
    /// `with_reads` adds the needs of the instruction's own reads.
    pub(super) fn back_over_inst(&mut self, inst: InstId, with_reads: bool) {
        let (problem, allocation) = (self.code.problem, self.code.allocation);
        // Exec masks an instruction as it was before it, so the conditions go back first.
        if let Some(substitution) = self.masks.before(inst) {
            self.needs.change_conditions(|when| self.masks.conditions.substitute(when, &substitution));
        }
        self.writes.clear();
        self.code.of_inst(inst, &mut self.writes);
        self.back_over_changed_inputs(inst);
        self.back_over_writes(Site::Inst(inst));
        if with_reads && problem.kind(inst).is_code() && !allocation.omitted.contains(inst) {
            self.read_all(Site::Inst(inst), inst, allocation.locations(problem, inst).iter().flatten());
        }
    }

    pub(super) fn back_over_edit(&mut self, index: usize) {
        let edit = &self.code.allocation.edits[index].1;
        self.writes.clear();
        self.code.of_edit(edit, &mut self.writes);
        self.result_is_needed = false;
        self.back_over_writes(Site::Edit(index));
        if let (Edit::Rematerialize { inst, locations }, true) = (edit, self.result_is_needed) {
            self.read_all(Site::Edit(index), *inst, locations.iter());
        }
    }

    /// Adds the needs of `inst`, or of a rematerialization of it, with its operands at `locations`.
    fn read_all<'a>(
        &mut self,
        site: Site,
        inst: InstId,
        locations: impl Iterator<Item = &'a Location> + Clone,
    ) {
        let operands = self.code.problem.operands(inst).iter().zip(locations.copied());
        operands.clone().for_each(|(operand, at)| self.read(site, operand, at));
        self.back_over_early_writes(site, (0..).zip(operands));
    }

    /// A source that lies under an early result must be undefined there, unless the two are tied, or the
    /// problem itself puts both there.
    fn back_over_early_writes<'a>(
        &mut self,
        site: Site,
        operands: impl Iterator<Item = (u16, (&'a Operand, Location))> + Clone,
    ) {
        for (_, (result, at)) in operands.clone().filter(|(_, (it, _))| it.access == Access::EarlyWrite) {
            let is_exposed = |index, source: &Operand| {
                source.access.reads()
                    && result.constraint != Constraint::Tied(index)
                    && (is_chosen(result) || is_chosen(source))
            };
            for (_, (source, from)) in operands
                .clone()
                .filter(|&(index, (it, from))| is_exposed(index, it) && from.bank() == at.bank())
            {
                for (byte, reach) in self.code.units(source).filter(|&(byte, _)| {
                    (at.offset()..at.offset() + result.extent()).contains(&from.plus(byte).offset())
                }) {
                    let mut it = self.need_of_read(site, source, from, byte, reach);
                    it.need.trace = self.traces.extend(
                        it.need.trace,
                        Event::Replaced { site, loss: Loss::EarlyWrite, lanes: lanes_of(reach) },
                    );
                    self.add(Pending { found: Found::Clobbered, ..it }.into_need());
                }
            }
        }
    }

    fn read(&mut self, site: Site, operand: &Operand, location: Location) {
        if operand.access.reads() {
            for (byte, reach) in self.code.units(operand) {
                let need = self.need_of_read(site, operand, location, byte, reach).need;
                self.add(need);
            }
        }
    }

    #[inline]
    fn need_of_read(
        &mut self,
        site: Site,
        operand: &Operand,
        location: Location,
        byte: u16,
        reach: Reach,
    ) -> Pending {
        let numbering = self.code.numbering;
        let (when, lane) = match reach {
            Reach::RunningLanes => (self.masks.on, None),
            Reach::IfRunning(lane) => (self.masks.on, Some(lane)),
            _ => (Condition::ALWAYS, None),
        };
        let part =
            Part::new(operand.part.value, operand.part.offset + byte, numbering.bytes(location.bank()));
        let trace = self.traces.start(Event::Read { site, part, location: location.plus(byte) });
        let (wanted, found) =
            (Wanted::Grain(numbering.grain(part, 0)), Found::Cell(numbering.cell(location, byte)));
        Pending {
            wanted,
            found,
            lane,
            need: Need { claim: Claim::Equal { wanted, found, lane }, when, trace },
        }
    }

    fn add(&mut self, need: Need) {
        self.needs.add(need, &mut self.masks.conditions);
    }

    /// A rematerialization stands for an earlier result only while its inputs are unchanged.
    fn back_over_changed_inputs(&mut self, inst: InstId) {
        let mut taken = Vec::new();
        self.needs.take_finding_results(&mut taken);
        let problem = self.code.problem;
        for need in taken {
            let Claim::Equal { wanted, found: Found::Result(original, _), lane } = need.claim else {
                continue;
            };
            let is_input = |written: &&Operand| {
                problem.operands(original).iter().filter(|read| read.access.reads()).any(
                    |Operand { part, .. }| {
                        let overlaps = part.offset < written.part.offset + written.part.bytes
                            && written.part.offset < part.offset + part.bytes;
                        part.value == written.part.value && (overlaps || written.fresh)
                    },
                )
            };
            let (mut changed, mut kept) = (Condition::NEVER, need.when);
            for written in problem.operands(inst).iter().filter(|it| it.access.writes()).filter(is_input) {
                let reach = self.code.units(written).next().map_or(Reach::Scalar, |(_, reach)| reach);
                let [reached, missed] = self.sides(kept, reach, lane.filter(|_| written.stride.is_none()));
                (changed, kept) = (self.masks.conditions.or(changed, reached), missed);
            }
            self.add(Need { when: kept, ..need });
            if problem.kind(inst) == Kind::Copy {
                self.doubt(Need { when: changed, ..need }, Undecided::InputCopied(Site::Inst(inst)));
            } else {
                self.add(Need {
                    claim: Claim::Equal { wanted, found: Found::Clobbered, lane },
                    when: changed,
                    ..need
                });
            }
        }
    }

    fn back_over_writes(&mut self, site: Site) {
        let mut taken = std::mem::take(&mut self.taken);
        for write in &self.writes {
            write.value.into_iter().for_each(|(grain, _)| self.needs.take_wanting(grain, &mut taken));
            write.cell.into_iter().for_each(|(cell, _)| self.needs.take_finding(cell, &mut taken));
        }
        for need in taken.drain(..) {
            if let Claim::Equal { wanted, found, lane } = need.claim {
                self.back_over_some(
                    site,
                    Pending { wanted, found, lane, need },
                    self.writes.len(),
                    None,
                    None,
                );
            }
        }
        self.taken = taken;
    }

    /// Splits a need by which of the first `count` writes reach its lane, latest first. `value` and
    /// `cell` are the indices of those that are known to decide its two sides.
    fn back_over_some(
        &mut self,
        site: Site,
        mut it: Pending,
        count: usize,
        value: Option<usize>,
        cell: Option<usize>,
    ) {
        if it.need.when == Condition::NEVER {
            return;
        }
        let sets_value = |write: &Write| {
            value.is_none() && write.value.is_some_and(|(grain, _)| it.wanted == Wanted::Grain(grain))
        };
        let sets_cell = |write: &Write| {
            cell.is_none() && write.cell.is_some_and(|(cell, _)| it.found == Found::Cell(cell))
        };
        let Some(at) = self.writes[..count].iter().rposition(|write| sets_value(write) || sets_cell(write))
        else {
            return self.conclude(site, it, value, cell);
        };
        let write = self.writes[at];
        let (new_value, new_cell) = (sets_value(&write).then_some(at), sets_cell(&write).then_some(at));
        // A lane of a register holds a scalar, and the value of that has no lanes.
        let lane = it.lane.filter(|_| new_cell.is_some() || matches!(write.reach, Reach::IfRunning(_)));
        let [reached, missed] = self.sides(it.need.when, write.reach, lane);
        let hit = Pending { need: Need { when: reached, ..it.need }, ..it };
        self.back_over_some(site, hit, at, value.or(new_value), cell.or(new_cell));
        it.need.when = missed;
        // A move to one lane misses the others by design, not because they are off.
        let is_masked = missed != Condition::NEVER && write.reach == Reach::RunningLanes;
        if let (Some((_, Contents::Move(from))), true) = (write.cell, self.explains && is_masked) {
            let instead = self.moved(it, write.reach, from).into_need();
            it.need.trace = self.traces.extend(it.need.trace, Event::Missed { site, instead });
        }
        self.back_over_some(site, it, at, value, cell);
    }

    /// When, within `when`, a write reaches a need's unit, and when it does not. Where that depends
    /// on another lane than the one that is followed, either can happen.
    fn sides(&mut self, when: Condition, reach: Reach, lane: Option<u8>) -> [Condition; 2] {
        let by_exec = match (reach, lane) {
            (Reach::Scalar | Reach::AllLanes, _) => return [when, Condition::NEVER],
            (Reach::Lane(written), Some(lane)) if written == lane => return [when, Condition::NEVER],
            (Reach::Lane(_), Some(_)) => return [Condition::NEVER, when],
            (Reach::RunningLanes, None) => true,
            (Reach::IfRunning(writer), lane) => lane == Some(writer),
            (Reach::RunningLanes | Reach::Lane(_), _) => false,
        };
        if by_exec {
            [self.masks.on, self.masks.off].map(|side| self.masks.conditions.and(side, when))
        } else {
            [when; 2]
        }
    }

    /// Restates a need in terms of what was there before the writes that reach it.
    fn conclude(&mut self, site: Site, mut it: Pending, value: Option<usize>, cell: Option<usize>) {
        let meaning = value.and_then(|at| Some((self.writes[at].value?.1, self.writes[at].reach)));
        if value.is_some() && value == cell {
            if it.lane.is_some() && self.is_per_lane(it.wanted) {
                self.doubt(it.need, Undecided::ThroughOneLane(site));
            }
            return;
        }
        if let Some(Write { cell: Some((_, contents)), reach, .. }) = cell.map(|at| self.writes[at]) {
            it = self.replaced(site, it, contents, reach);
        }
        match meaning {
            Some((Meaning::Copy(source), _)) => it.wanted = Wanted::Grain(source),
            Some((Meaning::Constant(constant), reach)) => {
                it.wanted = Wanted::Constant(constant);
                it.need.trace =
                    self.traces.extend(it.need.trace, Event::Defined { site, lanes: lanes_of(reach) });
            }
            Some((Meaning::Result(byte), reach)) => {
                if !self.rematerializes(it.found, site, byte) {
                    let trace =
                        self.traces.extend(it.need.trace, Event::Defined { site, lanes: lanes_of(reach) });
                    self.add(Need { claim: Claim::Unreachable, trace, ..it.need });
                }
                return;
            }
            Some((Meaning::Undefined, _)) => return,
            None => {}
        }
        match (it.wanted, it.found) {
            (Wanted::Constant(wanted), Found::Constant(found)) if wanted == found => {}
            (Wanted::Grain(_), _) | (_, Found::Cell(_)) => self.add(it.into_need()),
            (Wanted::Constant(_), _) => self.add(Need { claim: Claim::Unreachable, ..it.need }),
        }
    }

    fn replaced(&mut self, site: Site, mut it: Pending, contents: Contents, reach: Reach) -> Pending {
        let ignores_exec = matches!(reach, Reach::AllLanes | Reach::Lane(_)) && it.lane.is_none();
        let is_inactive = ignores_exec
            && self.explains
            && self.masks.conditions.and(it.need.when, self.masks.off) != Condition::NEVER;
        let (found, loss) = match contents {
            Contents::Move(from) => {
                it.need.trace =
                    self.traces.extend(it.need.trace, Event::Moved { site, from, kept: it.into_need() });
                return self.moved(it, reach, from);
            }
            Contents::ClobberedByCall => (Found::Clobbered, Loss::Call),
            Contents::Clobbered => (Found::Clobbered, Loss::Overwritten),
            Contents::Constant(constant) => (Found::Constant(constant), Loss::Overwritten),
            Contents::Result(inst, byte) if site == Site::Inst(inst) => {
                (Found::Result(inst, byte), Loss::Overwritten)
            }
            Contents::Result(inst, byte) => (Found::Result(inst, byte), Loss::WrongRematerialization),
        };
        self.result_is_needed = true;
        let lanes = it.lane.map_or(lanes_of(reach), LostLanes::One);
        let (loss, lanes) =
            if is_inactive { (Loss::InactiveLanes, LostLanes::Inactive) } else { (loss, lanes) };
        it.need.trace = self.traces.extend(it.need.trace, Event::Replaced { site, loss, lanes });
        Pending { found, ..it }
    }

    fn moved(&self, it: Pending, reach: Reach, from: Location) -> Pending {
        let is_from_scalar = self.code.problem.banks[from.bank()].layout == Layout::Scalar;
        let lane = match from {
            Location::Lane { lane, .. } => Some(lane),
            _ if is_from_scalar && reach != Reach::Scalar => None,
            _ => it.lane,
        };
        Pending { found: Found::Cell(self.code.numbering.cell(from, 0)), lane, ..it }
    }

    fn is_per_lane(&self, wanted: Wanted) -> bool {
        matches!(wanted, Wanted::Grain(grain) if self.code.problem.layout(self.code.numbering.value_of(grain)) == Layout::Across)
    }

    /// Whether `found` is what the instruction at `site` gives from `byte` on.
    fn rematerializes(&self, found: Found, site: Site, byte: u16) -> bool {
        let (Found::Result(original, original_byte), Site::Inst(inst)) = (found, site) else { return false };
        let problem = self.code.problem;
        let inputs = |inst| {
            problem.operands(inst).iter().filter(|it| it.access.reads()).map(|it| (it.part, it.stride))
        };
        byte == original_byte
            && problem.kind(inst) == problem.kind(original)
            && inputs(inst).eq(inputs(original))
    }

    fn doubt(&mut self, need: Need, why: Undecided) {
        let trace = self.traces.extend(need.trace, Event::Doubted(why));
        self.add(Need { claim: Claim::Doubtful, trace, ..need });
    }
}

fn lanes_of(reach: Reach) -> LostLanes {
    match reach {
        Reach::Scalar | Reach::AllLanes => LostLanes::All,
        Reach::RunningLanes => LostLanes::Active,
        Reach::Lane(lane) | Reach::IfRunning(lane) => LostLanes::One(lane),
    }
}
