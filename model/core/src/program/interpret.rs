//! Runs a program lane by lane. This is what a program means.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::{
    Action, Address, Block, Buffer, BufferId, Convert, Jump, Loop, Op, Over, Program, Retire, Space, Type,
    ValueId, Vote, arithmetic,
};
use crate::lanes::{LaneMask, WaveSize};
use crate::seeded::Palette;

/// The bytes of each buffer.
pub type Contents = PrimaryMap<BufferId, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program did not end within {0} statements")]
pub struct StepLimit(pub u64);

impl Program {
    /// How many statements a run may take.
    pub const STEP_LIMIT: u64 = 1_000_000;

    /// Shared buffers of zeros, and global ones with words that follow from `seed`.
    pub fn contents(&self, wave: WaveSize, seed: u64, palette: Palette) -> Contents {
        let fill = |(id, buffer): (BufferId, &Buffer)| {
            let word = |at: u64| {
                if buffer.space.is_global() { palette.word(seed, (id.index() as u64) << 32 | at) } else { 0 }
            };
            (0..buffer.bytes(wave) as u64 / 4)
                .map(|at| word(at).to_le_bytes())
                .collect::<Vec<_>>()
                .into_flattened()
        };
        self.buffers.iter().map(fill).collect()
    }

    /// Runs a valid program on buffers of the right sizes. Returns how many statements ran.
    pub fn interpret(&self, wave: WaveSize, contents: &mut Contents) -> Result<u64, StepLimit> {
        self.interpret_within(Program::STEP_LIMIT, wave, contents)
    }

    /// The same, in at most `limit` statements.
    pub fn interpret_within(
        &self,
        limit: u64,
        wave: WaveSize,
        contents: &mut Contents,
    ) -> Result<u64, StepLimit> {
        let mut values = vec![0; self.values.len() * wave.lanes()];
        for (lanes, value) in values.chunks_mut(wave.lanes()).zip(self.values.values()) {
            value.literal.into_iter().for_each(|bits| lanes.fill(bits.into()));
        }
        let (real, alive) = (self.lanes & wave.all(), self.first_lanes(wave));
        let mut run = Run { program: self, wave, contents, values, real, alive, steps: 0, limit };
        run.block(&self.body, alive, &[], &mut Round::default())?;
        Ok(run.steps)
    }
}

struct Run<'a> {
    program: &'a Program,
    wave: WaveSize,
    contents: &'a mut Contents,
    /// Each value in each lane.
    values: Vec<u128>,
    /// The lanes that have not stopped for good, and those of them that are no helpers.
    alive: LaneMask,
    real: LaneMask,
    steps: u64,
    limit: u64,
}

/// One round of the innermost loop.
#[derive(Default)]
struct Round<'a> {
    of: Option<&'a Loop>,
    continued: LaneMask,
}

impl<'a> Run<'a> {
    /// Returns the lanes that yield.
    fn block(
        &mut self,
        block: &'a Block,
        mut lanes: LaneMask,
        results: &[ValueId],
        round: &mut Round<'a>,
    ) -> Result<LaneMask, StepLimit> {
        for statement in &block.statements {
            lanes = lanes & self.alive;
            if lanes.is_empty() {
                return Ok(lanes);
            }
            self.count_step()?;
            match &statement.action {
                Action::Define { result, op } => self.define(*result, op, lanes),
                Action::Store { to, value } => {
                    (lanes & self.real).iter().for_each(|lane| self.store(*to, *value, lane))
                }
                Action::Retire { how, condition } => {
                    let chosen = self.holding(*condition, lanes);
                    self.real = self.real - chosen;
                    let stopped = if *how == Retire::Discard { chosen } else { LaneMask::NONE };
                    self.alive = (self.alive - stopped) & self.real.whole_quads();
                }
                Action::If(it) => {
                    let chosen = self.holding(it.condition, lanes);
                    lanes = self.block(&it.then, chosen, &it.results, round)?
                        | self.block(&it.otherwise, lanes - chosen, &it.results, round)?;
                }
                Action::Loop(it) => {
                    self.assign(&it.carried, &it.initial, lanes);
                    let mut running = lanes;
                    while !running.is_empty() {
                        self.count_step()?;
                        let mut round = Round { of: Some(it), continued: LaneMask::NONE };
                        self.block(&it.body, running, &[], &mut round)?;
                        running = round.continued & self.alive;
                    }
                }
            }
        }
        let (targets, yielded) = match (block.exit.jump, round.of) {
            (Jump::Break, Some(it)) => (&it.results[..], LaneMask::NONE),
            (Jump::Continue, Some(it)) => {
                round.continued = round.continued | lanes;
                (&it.carried[..], LaneMask::NONE)
            }
            _ => (results, lanes),
        };
        self.assign(targets, &block.exit.values, lanes);
        Ok(yielded)
    }

    fn count_step(&mut self) -> Result<(), StepLimit> {
        self.steps += 1;
        if self.steps > self.limit { Err(StepLimit(self.limit)) } else { Ok(()) }
    }

    fn get(&self, id: ValueId, lane: usize) -> u128 {
        self.values[id.index() * self.wave.lanes() + lane]
    }

    fn set(&mut self, id: ValueId, lane: usize, bits: u128) {
        self.values[id.index() * self.wave.lanes() + lane] = bits;
    }

    fn holding(&self, condition: ValueId, lanes: LaneMask) -> LaneMask {
        lanes.iter().filter(|&lane| self.get(condition, lane) != 0).collect()
    }

    fn assign(&mut self, targets: &[ValueId], sources: &[ValueId], lanes: LaneMask) {
        for lane in lanes.iter() {
            let values: smallvec::SmallVec<[u128; 8]> =
                sources.iter().map(|&source| self.get(source, lane)).collect();
            targets.iter().zip(values).for_each(|(&target, bits)| self.set(target, lane, bits));
        }
    }

    fn define(&mut self, result: ValueId, op: &Op, lanes: LaneMask) {
        let ty = self.program.values[result].ty;
        let same_for_all = match *op {
            Op::Ballot(a) => Some(self.holding(a, lanes).0.into()),
            Op::Vote(Vote::Any, a) => Some((!self.holding(a, lanes).is_empty()).into()),
            Op::Vote(Vote::All, a) => Some((self.holding(a, lanes) == lanes).into()),
            _ => None,
        };
        lanes.iter().for_each(|lane| {
            self.set(result, lane, same_for_all.unwrap_or_else(|| self.evaluate(op, ty, lane, lanes)))
        });
    }

    fn evaluate(&self, op: &Op, ty: Type, lane: usize, lanes: LaneMask) -> u128 {
        let (get, scalar) = (|id| self.get(id, lane), |id| self.get(id, lane) as u64);
        let (element, type_of) = (ty.scalar(), |id: ValueId| self.program.values[id].ty.scalar());
        let place = |index: u8| u32::from(index) * element.bits();
        let lane_number = |id| scalar(id) as usize % self.wave.lanes();
        match *op {
            Op::LaneId => lane as u128,
            Op::WaveSize => self.wave.lanes() as u128,
            Op::Copy(a) | Op::Convert(Convert::Bitcast, a) => get(a),
            Op::Unary(op, a) => arithmetic::unary(op, element, scalar(a)).into(),
            Op::Binary(op, a, b) => arithmetic::binary(op, element, scalar(a), scalar(b)).into(),
            Op::Fma(a, b, c) => arithmetic::fma(element, [a, b, c].map(scalar)).into(),
            Op::Compare(op, a, b) => arithmetic::compare(op, type_of(a), scalar(a), scalar(b)).into(),
            Op::Convert(op, a) => arithmetic::convert(op, type_of(a), element, scalar(a)).into(),
            Op::Select { condition, if_true, if_false } => {
                get(if get(condition) != 0 { if_true } else { if_false })
            }
            Op::Vector(ref elements) => {
                elements.iter().zip(0..).map(|(&id, index)| get(id) << place(index)).sum()
            }
            Op::Extract { vector, index } => get(vector) >> place(index) & u128::from(element.mask()),
            Op::Insert { vector, index, element: new } => {
                get(vector) & !(u128::from(element.mask()) << place(index)) | get(new) << place(index)
            }
            Op::Load(address) => self.load(address, ty, lane, lane),
            Op::LoadFrom { address, lane: owner } => self.load(address, ty, lane, lane_number(owner)),
            Op::First(a) => self.get(a, lanes.lowest().unwrap_or(lane)),
            Op::Shuffle { value, lane: from } if lanes.contains(lane_number(from)) => {
                self.get(value, lane_number(from))
            }
            Op::Quad { op, value, index } if lanes.contains(op.source(lane, index)) => {
                self.get(value, op.source(lane, index))
            }
            Op::Shuffle { .. } | Op::Quad { .. } => 0,
            Op::IsHelper => (!self.real.contains(lane)).into(),
            Op::Combine { over, op, value, cluster } => {
                let first = lane - lane % usize::from(cluster);
                let end = match over {
                    Over::All => first + usize::from(cluster),
                    Over::UpToOwn => lane + 1,
                    Over::BelowOwn => lane,
                };
                let others = (lanes & LaneMask::first(end)) - LaneMask::first(first);
                let combine =
                    |sum, other| arithmetic::binary(op, element, sum, self.get(value, other) as u64);
                others.iter().fold(op.identity(element).unwrap_or(0), combine).into()
            }
            Op::Ballot(_) | Op::Vote(..) => unreachable!("these are the same for all lanes"),
        }
    }

    /// The bytes that `lane` addresses in the row of `owner`.
    fn range(&self, address: Address, ty: Type, lane: usize, owner: usize) -> std::ops::Range<usize> {
        let buffer = &self.program.buffers[address.buffer];
        let row = if buffer.space == Space::Input { 0 } else { owner * buffer.row_bytes as usize };
        let start = row
            + ((self.get(address.index, lane) as u32).wrapping_mul(ty.stride()) % buffer.row_bytes) as usize;
        start..start + ty.bytes() as usize
    }

    fn load(&self, address: Address, ty: Type, lane: usize, owner: usize) -> u128 {
        let bytes = &self.contents[address.buffer][self.range(address, ty, lane, owner)];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    fn store(&mut self, address: Address, value: ValueId, lane: usize) {
        let (range, bytes) = (
            self.range(address, self.program.values[value].ty, lane, lane),
            self.get(value, lane).to_le_bytes(),
        );
        self.contents[address.buffer][range.clone()].copy_from_slice(&bytes[..range.len()]);
    }
}
