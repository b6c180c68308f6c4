//! Whether one allocation can differ from its problem, for any data and any masks.
//!
//! This is a second opinion on the checker, and shares nothing with it. It runs forward, and has whole
//! masks. Each write makes bytes that are like no others, which is the most general data there is.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::{EntityRef, EntitySet};
use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::problem::{
    Allocation, BankId, BlockId, Decision, Edit, InstId, Kind, Lanes, Layout, Location, MaskEffect, MaskRef,
    Operand, Part, Problem, ValueId,
};

use crate::machine::any_lane;
use crate::property::{Claim, Property};
use crate::sweep::{Guarded, sweep};

const UNDEFINED: u32 = 0;
const RUBBISH: u32 = 1;
/// Where exec is in the state.
const EXEC: usize = 0;

/// That every read gets its value, in every run in which no loop has more than `rounds` rounds.
pub struct Equivalence {
    pub problem: Problem,
    /// It must be valid for the problem.
    pub allocation: Allocation,
    pub rounds: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Value(ValueId, u16),
    Mask(ValueId, u16),
    Storage(Location),
}

struct Run<'a, B: BitVec> {
    problem: &'a Problem,
    allocation: &'a Allocation,
    input: &'a mut dyn FnMut(&str) -> B,
    lane: B,
    /// The size of the pieces that nothing cuts.
    grain: u16,
    /// The values that can reach exec.
    masks: EntitySet<ValueId>,
    /// The lanes of each register that hold scalars.
    guests: BTreeMap<Location, Vec<u8>>,
    /// Where each place is in the state, and what it holds at the entry.
    places: HashMap<Place, usize>,
    initial: Vec<B>,
    constants: HashMap<(Kind, u16), u32>,
    writes: u32,
    unknowns: u32,
    conclusions: Vec<(String, B::Truth)>,
}

impl Property for Equivalence {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let Equivalence { problem, allocation, rounds } = self;
        let ((lane, assumed), exec) =
            (any_lane(problem.wave, input), input("exec") & B::wide(problem.wave.all().0));
        let mut run = Run {
            problem,
            allocation,
            input,
            lane,
            grain: self.grain(),
            masks: self.masks(),
            guests: self.guests(),
            places: HashMap::new(),
            initial: vec![exec],
            constants: HashMap::new(),
            writes: RUBBISH,
            unknowns: 0,
            conclusions: Vec::new(),
        };
        // One pass finds every place, so that all states have one shape.
        let mut scrap = Guarded { when: false.into(), state: run.initial.clone() };
        problem.blocks.keys().try_for_each(|block| run.block(block, &mut scrap).map(drop))?;
        run.conclusions.clear();
        let successors: Vec<Vec<usize>> = problem
            .blocks
            .values()
            .map(|block| block.successors.iter().map(|next| next.index()).collect())
            .collect();
        sweep(&successors, *rounds, run.initial.clone(), |at, here| run.block(BlockId::new(at), here))?;
        Ok(Claim { assumed, conclusions: run.conclusions })
    }
}

impl Equivalence {
    fn grain(&self) -> u16 {
        let is_cut = |bank: BankId| self.problem.banks[bank].bytes() > 1;
        let operands = self
            .problem
            .all_operands()
            .iter()
            .zip(&self.allocation.locations)
            .filter(|(it, _)| is_cut(self.problem.values[it.part.value].bank));
        let of_operands = operands.map(|(it, at)| {
            at.map_or(0, Location::offset) as u16
                | it.part.offset
                | it.part.bytes
                | u16::from(it.excess | it.stride.map_or(0, |it| it.element | it.pitch))
        });
        let of_edits = self.allocation.edits.iter().map(|(_, edit)| match *edit {
            Edit::Move { to, from, bytes, .. } => (to.offset() | from.offset()) as u16 | bytes,
            Edit::Swap { offsets: [a, b], bytes, .. } => a | b | bytes,
            Edit::Destroy { at, bytes, .. } => at.offset() as u16 | bytes,
            Edit::Repeat { ref locations, .. } => {
                locations.iter().fold(0, |all, at| all | at.offset() as u16)
            }
        });
        let of_banks =
            self.problem.banks.iter().filter(|(id, _)| is_cut(*id)).map(|(_, bank)| bank.register_bytes);
        1 << of_operands.chain(of_edits).chain(of_banks).fold(4, |all, number| all | number).trailing_zeros()
    }

    fn masks(&self) -> EntitySet<ValueId> {
        let (problem, mut masks) = (&self.problem, EntitySet::new());
        loop {
            let mut has_grown = false;
            for inst in problem.insts().keys().rev() {
                let value = |index: usize| problem.operands(inst)[index].part.value;
                has_grown |= matches!(problem.kind(inst), Kind::Branch(Decision::FirstIfEmpty { .. }))
                    && masks.insert(value(0));
                let effects = problem
                    .effects(inst)
                    .iter()
                    .flat_map(|it| it.used_inputs().map(|input| (it.result, input)));
                let copies = (0..problem.operands(inst).len() as u16)
                    .step_by(2)
                    .filter(|_| problem.kind(inst) == Kind::Copy);
                for (result, input) in
                    effects.chain(copies.map(|to| (MaskRef::Operand(to), MaskRef::Operand(to + 1))))
                {
                    let matters =
                        !matches!(result, MaskRef::Operand(index) if !masks.contains(value(index.into())));
                    has_grown |= matches!(input, MaskRef::Operand(index) if matters && masks.insert(value(index.into())));
                }
            }
            if !has_grown {
                return masks;
            }
        }
    }

    fn guests(&self) -> BTreeMap<Location, Vec<u8>> {
        let mut guests = BTreeMap::<_, Vec<u8>>::new();
        for (_, edit) in &self.allocation.edits {
            if let Edit::Move { to: Location::Lane { bank, offset, lane }, bytes, .. } = *edit {
                (offset..offset + bytes).for_each(|offset| {
                    guests.entry(Location::Register { bank, offset }).or_default().push(lane)
                });
            }
        }
        guests
    }
}

impl<B: BitVec> Run<'_, B> {
    fn unknown(&mut self, what: &str) -> B {
        self.unknowns += 1;
        (self.input)(&format!("{what}.{}", self.unknowns)) & B::wide(self.problem.wave.all().0)
    }

    fn at<'s>(&mut self, state: &'s mut Vec<B>, place: Place) -> &'s mut B {
        let index = self.places.get(&place).copied().unwrap_or_else(|| {
            let initial = match place {
                Place::Value(..) => UNDEFINED.into(),
                Place::Mask(value, _) => self.unknown(&format!("undefined mask {value}")),
                Place::Storage(_) => RUBBISH.into(),
            };
            self.initial.push(initial);
            state.push(initial);
            self.places.insert(place, state.len() - 1);
            state.len() - 1
        });
        &mut state[index]
    }

    fn set(&mut self, state: &mut Vec<B>, place: Place, when: B::Truth, value: B) {
        let old = self.at(state, place);
        *old = B::select(when, value, *old);
    }

    fn steps(&self, bytes: u16) -> impl Iterator<Item = u16> + use<B> {
        (0..bytes).step_by(self.grain.into())
    }

    /// Whether a step in `bank` reaches the lane.
    fn reaches(&self, exec: B, bank: BankId, lanes: Lanes) -> B::Truth {
        !(exec & self.lane).is(0)
            | (self.problem.banks[bank].layout != Layout::Across || lanes == Lanes::All).into()
    }

    fn touches(&self, exec: B, operand: &Operand, byte: u16) -> B::Truth {
        let Some(stride) = operand.stride else {
            return self.reaches(exec, self.problem.values[operand.part.value].bank, operand.lanes);
        };
        stride.lane_of(byte.into()).map_or(false.into(), |lane| {
            !(exec >> lane as u32).masked(1).is(0) | (operand.lanes == Lanes::All).into()
        })
    }

    fn store(&mut self, state: &mut Vec<B>, to: Location, lanes: Lanes, when: B::Truth, value: B) {
        if let Location::Lane { bank, offset, lane } = to {
            self.set(state, Place::Storage(to), true.into(), value);
            let is_followed = self.lane.equals(B::from(1) << lane.into());
            return self.set(
                state,
                Place::Storage(Location::Register { bank, offset }),
                is_followed,
                RUBBISH.into(),
            );
        }
        self.set(state, Place::Storage(to), when, value);
        for lane in self.guests.get(&to).cloned().unwrap_or_default() {
            let is_hit = !(state[EXEC] >> lane.into()).masked(1).is(0) | (lanes == Lanes::All).into();
            self.set(
                state,
                Place::Storage(Location::Lane { bank: to.bank(), offset: to.offset() as u16, lane }),
                is_hit,
                RUBBISH.into(),
            );
        }
    }

    fn destroy(&mut self, state: &mut Vec<B>, at: Location, bytes: u16, lanes: Lanes) {
        let when = self.reaches(state[EXEC], at.bank(), lanes);
        self.steps(bytes).for_each(|byte| self.store(state, at.plus(byte), lanes, when, RUBBISH.into()));
    }

    /// New bytes, unless the instruction always gives the same.
    fn result(&mut self, inst: InstId, byte: u16) -> B {
        self.writes += 1;
        let kind = self.problem.kind(inst);
        let is_constant =
            matches!(kind, Kind::Pure(_)) && self.problem.operands(inst).iter().all(|it| !it.access.reads());
        if is_constant { *self.constants.entry((kind, byte)).or_insert(self.writes) } else { self.writes }
            .into()
    }

    fn block(&mut self, block: BlockId, here: &mut Guarded<B>) -> Result<Vec<B::Truth>, String> {
        let (problem, allocation) = (self.problem, self.allocation);
        for inst in problem.blocks[block].insts() {
            allocation
                .edits_before(inst)
                .iter()
                .try_for_each(|(_, edit)| self.edit(edit, &mut here.state))?;
            self.instruction(inst, here);
        }
        let ways = problem.blocks[block].successors.len() as u32;
        let tested = problem.blocks[block].insts().next_back().and_then(|branch| {
            match (problem.kind(branch), problem.operands(branch)) {
                (Kind::Branch(Decision::FirstIfNoLaneRuns), _) => Some(here.state[EXEC]),
                (Kind::Branch(Decision::FirstIfEmpty { .. }), [Operand { part, .. }, ..]) => {
                    Some(*self.at(&mut here.state, Place::Mask(part.value, part.offset)))
                }
                _ => None,
            }
        });
        if let Some(mask) = tested {
            return Ok(vec![mask.is(0), !mask.is(0)]);
        }
        let way = if ways > 1 { self.unknown(&format!("way from {block}")) } else { 0.into() };
        Ok((0..ways)
            .map(|number| if number + 1 == ways { !way.below(number.into()) } else { way.is(number) })
            .collect())
    }

    fn edit(&mut self, edit: &Edit, state: &mut Vec<B>) -> Result<(), String> {
        let (ends, bytes, lanes) = match *edit {
            Edit::Move { to, from, bytes, lanes } => (vec![(to, from)], bytes, lanes),
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [a, b] = offsets.map(|offset| Location::Register { bank, offset });
                (vec![(a, b), (b, a)], bytes, lanes)
            }
            Edit::Destroy { at, bytes, lanes } => {
                self.destroy(state, at, bytes, lanes);
                return Ok(());
            }
            Edit::Repeat { inst, ref locations } => {
                let [operand] = self.problem.operands(inst) else {
                    return Err("an instruction with inputs is repeated".to_owned());
                };
                self.destroy(
                    state,
                    locations[0].plus(operand.part.bytes),
                    operand.excess.into(),
                    operand.lanes,
                );
                for byte in self.steps(operand.part.bytes) {
                    let (when, value) = (self.touches(state[EXEC], operand, byte), self.result(inst, byte));
                    self.store(state, locations[0].plus(byte), operand.lanes, when, value);
                }
                return Ok(());
            }
        };
        let pieces: Vec<_> = self
            .steps(bytes)
            .flat_map(|byte| ends.iter().map(move |(to, from)| (to.plus(byte), from.plus(byte))))
            .collect();
        let moved: Vec<_> =
            pieces.into_iter().map(|(to, from)| (to, *self.at(state, Place::Storage(from)))).collect();
        moved.into_iter().for_each(|(to, value)| {
            self.store(state, to, lanes, self.reaches(state[EXEC], to.bank(), lanes), value)
        });
        Ok(())
    }

    fn instruction(&mut self, inst: InstId, Guarded { when: is_here, state }: &mut Guarded<B>) {
        let (problem, exec) = (self.problem, state[EXEC]);
        let (kind, operands, locations) =
            (problem.kind(inst), problem.operands(inst), self.allocation.locations(problem, inst));
        let value = |part: Part, byte| Place::Value(part.value, part.offset + byte);
        let mut results = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            for byte in self.steps(operand.part.bytes) {
                let when = self.touches(exec, operand, byte);
                match (locations[index], kind) {
                    (Some(at), _) if operand.access.reads() => {
                        let [wanted, found] = [value(operand.part, byte), Place::Storage(at.plus(byte))]
                            .map(|place| *self.at(state, place));
                        let holds = (*is_here & when & !wanted.is(UNDEFINED)).implies(wanted.equals(found));
                        self.conclusions.push((
                            format!("{inst} finds {} in {}", operand.part.value, at.plus(byte).name(problem)),
                            holds,
                        ));
                    }
                    _ if !operand.access.writes() => {}
                    (_, Kind::Copy) => results.push((
                        index,
                        byte,
                        when,
                        *self.at(state, value(operands[index + 1].part, byte)),
                    )),
                    (_, Kind::Undefine) => results.push((index, byte, when, UNDEFINED.into())),
                    _ => results.push((index, byte, when, self.result(inst, byte))),
                }
            }
        }
        let masks = self.new_masks(inst, state);
        if let Kind::Call(clobber) = kind {
            for (bank, registers) in &problem.clobbers[clobber] {
                let size = problem.banks[bank].register_bytes;
                registers.ones().for_each(|it| {
                    self.destroy(
                        state,
                        Location::Register { bank, offset: it as u16 * size },
                        size,
                        Lanes::Running,
                    )
                });
            }
        }
        for (operand, location) in operands.iter().zip(locations) {
            let whole = problem.values[operand.part.value];
            for byte in self
                .steps(whole.bytes)
                .filter(|&byte| operand.fresh && !operand.part.range().contains(&byte.into()))
            {
                self.set(
                    state,
                    Place::Value(operand.part.value, byte),
                    self.reaches(exec, whole.bank, operand.lanes),
                    UNDEFINED.into(),
                );
            }
            location.iter().for_each(|at| {
                self.destroy(state, at.plus(operand.part.bytes), operand.excess.into(), operand.lanes)
            });
        }
        for (index, byte, when, result) in results {
            self.set(state, value(operands[index].part, byte), when, result);
            locations[index]
                .into_iter()
                .for_each(|at| self.store(state, at.plus(byte), operands[index].lanes, when, result));
        }
        for (place, mask) in masks {
            *if let Some(place) = place { self.at(state, place) } else { &mut state[EXEC] } = mask;
        }
    }

    /// What each mask that an instruction writes becomes. None stands for exec.
    fn new_masks(&mut self, inst: InstId, state: &mut Vec<B>) -> Vec<(Option<Place>, B)> {
        let (problem, bytes) = (self.problem, self.problem.mask_bytes());
        let effect_on = |result| problem.effects(inst).iter().find(|effect| effect.result == result);
        let mut masks =
            Vec::from_iter(effect_on(MaskRef::Exec).map(|effect| (None, self.mask_of(inst, effect, state))));
        for (index, Operand { part, fresh, .. }) in
            problem.operands(inst).iter().enumerate().filter(|(_, it)| it.access.writes())
        {
            let end = if self.masks.contains(part.value) { problem.values[part.value].bytes } else { 0 };
            for offset in self
                .steps(end)
                .filter(|&offset| *fresh || offset < part.offset + part.bytes && part.offset < offset + bytes)
            {
                let within = offset.checked_sub(part.offset).filter(|at| at + bytes <= part.bytes);
                let source =
                    problem.operands(inst).get(index + 1).filter(|_| problem.kind(inst) == Kind::Copy);
                let mask = match (within, effect_on(MaskRef::Operand(index as u16)), source) {
                    (Some(_), Some(effect), _) => self.mask_of(inst, effect, state),
                    (Some(at), _, Some(from)) if problem.layout(from.part.value) == Layout::Scalar => {
                        *self.at(state, Place::Mask(from.part.value, from.part.offset + at))
                    }
                    _ => self.unknown(&format!("mask of {inst}")),
                };
                masks.push((Some(Place::Mask(part.value, offset)), mask));
            }
        }
        masks
    }

    fn mask_of(&mut self, inst: InstId, effect: &MaskEffect, state: &mut Vec<B>) -> B {
        let mut rows: Vec<B> = (0..8)
            .map(|row| B::wide(self.problem.wave.all().0 * u64::from(effect.table >> row & 1)))
            .collect();
        for (column, input) in effect.inputs.into_iter().enumerate() {
            let operand = |index: u16| {
                Some(self.problem.operands(inst)[usize::from(index)]).filter(|it| it.access.reads())
            };
            let mask = match input {
                _ if !effect.uses(column) => 0.into(),
                MaskRef::Exec => state[EXEC],
                MaskRef::Operand(index) if let Some(Operand { part, .. }) = operand(index) => {
                    *self.at(state, Place::Mask(part.value, part.offset))
                }
                _ => self.unknown(&format!("mask of {inst}")),
            };
            rows = rows.chunks(2).map(|pair| pair[0] ^ (pair[0] ^ pair[1]) & mask).collect();
        }
        rows[0]
    }
}
