//! Whether one allocation can differ from its problem, for any data and any masks.
//!
//! This is a second opinion on the checker, and shares nothing with it. It runs forward, and has whole
//! masks. Each write makes bytes that are like no others, which is the most general data there is.

mod masks;
mod steps;

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::{EntityRef, EntitySet};
use wavecheck_core::bits::BitVec;
use wavecheck_core::problem::{
    Allocation, BankId, BlockId, Edit, InstId, Kind, Lanes, Layout, Location, Operand, Problem, ValueId,
};

use crate::machine::any_lane;
use crate::property::{Claim, Property};
use crate::sweep::{Guarded, sweep};

const UNDEFINED: u32 = 0;
const CLOBBERED: u32 = 1;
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
enum StateKey {
    Value(ValueId, u16),
    Mask(ValueId, u16),
    Storage(Location),
}

struct Run<'a, B: BitVec> {
    problem: &'a Problem,
    allocation: &'a Allocation,
    input: &'a mut dyn FnMut(&str) -> B,
    lane: B,
    /// The size of the cells that nothing cuts.
    grain: u16,
    /// The values that can reach exec.
    masks: EntitySet<ValueId>,
    /// The lanes of each register that hold scalars.
    guests: BTreeMap<Location, Vec<u8>>,
    /// Where each key is in the state, and what it holds at the entry.
    keys: HashMap<StateKey, usize>,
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
            masks: masks::that_matter(problem),
            guests: self.guests(),
            keys: HashMap::new(),
            initial: vec![exec],
            constants: HashMap::new(),
            writes: CLOBBERED,
            unknowns: 0,
            conclusions: Vec::new(),
        };
        // One pass finds every key, so that all states have one shape.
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
            Edit::Rematerialize { ref locations, .. } => {
                locations.iter().fold(0, |all, at| all | at.offset() as u16)
            }
        });
        let of_banks =
            self.problem.banks.iter().filter(|(id, _)| is_cut(*id)).map(|(_, bank)| bank.register_bytes);
        1 << of_operands.chain(of_edits).chain(of_banks).fold(4, |all, number| all | number).trailing_zeros()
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

    fn at<'s>(&mut self, state: &'s mut Vec<B>, key: StateKey) -> &'s mut B {
        let index = self.keys.get(&key).copied().unwrap_or_else(|| {
            let initial = match key {
                StateKey::Value(..) => UNDEFINED.into(),
                StateKey::Mask(value, _) => self.unknown(&format!("undefined mask {value}")),
                StateKey::Storage(_) => CLOBBERED.into(),
            };
            self.initial.push(initial);
            state.push(initial);
            self.keys.insert(key, state.len() - 1);
            state.len() - 1
        });
        &mut state[index]
    }

    fn set(&mut self, state: &mut Vec<B>, key: StateKey, when: B::Truth, value: B) {
        let old = self.at(state, key);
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
            self.set(state, StateKey::Storage(to), true.into(), value);
            let is_followed = self.lane.equals(B::from(1) << lane.into());
            return self.set(
                state,
                StateKey::Storage(Location::Register { bank, offset }),
                is_followed,
                CLOBBERED.into(),
            );
        }
        self.set(state, StateKey::Storage(to), when, value);
        for lane in self.guests.get(&to).cloned().unwrap_or_default() {
            let is_hit = !(state[EXEC] >> lane.into()).masked(1).is(0) | (lanes == Lanes::All).into();
            self.set(
                state,
                StateKey::Storage(Location::Lane { bank: to.bank(), offset: to.offset() as u16, lane }),
                is_hit,
                CLOBBERED.into(),
            );
        }
    }

    fn destroy(&mut self, state: &mut Vec<B>, at: Location, bytes: u16, lanes: Lanes) {
        let when = self.reaches(state[EXEC], at.bank(), lanes);
        self.steps(bytes).for_each(|byte| self.store(state, at.plus(byte), lanes, when, CLOBBERED.into()));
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
}
