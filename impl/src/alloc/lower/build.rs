//! Visits the problem once, and deals its instructions out to the groups' streams.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{
    BankId, BlockId, InstId, Kind, Layout, Location, MaskRef, Operand, Part, Problem, ValueId,
};

use super::copies::Lifetime;
use super::{
    ANYWHERE, ExplicitMove, InsertPoint, NO_UNIT, Step, StepKind, Stream, TupleClass, Unit, UnitInfo,
};
use crate::alloc::AllocError;
use crate::alloc::cfg::Cfg;
use crate::alloc::group::{Grouping, Reach};
use crate::alloc::masked_writes;
use crate::alloc::regset::RegSet;
use crate::alloc::trace::{self, Names};

pub(in crate::alloc) struct Lowered {
    pub(in crate::alloc) streams: Vec<Stream>,
    pub(in crate::alloc) explicit_moves: Vec<ExplicitMove>,
    /// One for each operand and then one for each end of an explicit move. Only homes are filled in.
    pub(in crate::alloc) locations: Vec<Option<Location>>,
}

pub(in crate::alloc) fn build(
    problem: &Problem,
    cfg: &Cfg,
    grouping: Grouping,
) -> Result<Lowered, AllocError> {
    let kills = masked_writes::kills(problem, cfg, &grouping);
    let mut builder = Builder::new(problem, grouping, kills);
    cfg.order.iter().try_for_each(|&block| builder.block(block))?;
    let Builder { streams, explicit_moves, locations, .. } = builder;
    Ok(Lowered { streams: streams.into_iter().map(|open| open.stream).collect(), explicit_moves, locations })
}

pub(super) struct Builder<'a> {
    pub(super) problem: &'a Problem,
    pub(super) grouping: Grouping,
    pub(super) streams: Vec<OpenStream>,
    /// The problem's values, then temporaries.
    pub(super) values: Vec<ValueUnits>,
    pub(super) explicit_moves: Vec<ExplicitMove>,
    pub(super) locations: Vec<Option<Location>>,
    pub(super) point: InsertPoint,
    /// For each of the problem's values. Empty until the first copy.
    pub(super) lifetimes: Vec<Lifetime>,
    /// From [`masked_writes::kills`].
    kills: Vec<bool>,
    /// What the instruction in hand writes, and no inactive lane needs.
    pub(super) killed: SmallVec<[Part; 2]>,
}

/// A stream, and what is needed only while it grows.
pub(super) struct OpenStream {
    pub(super) stream: Stream,
    pub(super) register_bytes: u16,
    /// The tuple classes made so far from each class, and after the classes, from each fixed register.
    pub(super) classes_made: Vec<SmallVec<[u32; 4]>>,
    /// Units that nothing writes, for operands whose contents are ignored.
    pub(super) blank: std::ops::Range<Unit>,
}

#[derive(Clone, Copy)]
pub(super) struct ValueUnits {
    /// Units are numbered where a value first occurs, which keeps neighbours in time close in memory.
    pub(super) first: Unit,
    pub(super) bytes: u16,
    pub(super) group: u8,
    pub(super) home: Option<u16>,
}

impl OpenStream {
    pub(super) fn add_units(&mut self, count: u16) -> Unit {
        let units = &mut self.stream.units;
        let first = units.len();
        let unknown = UnitInfo {
            affinities: [NO_UNIT; 2],
            class: ANYWHERE,
            fixed: None,
            writes: 0,
            linked: false,
            follows: false,
        };
        units.resize(first + usize::from(count), unknown);
        first as Unit
    }

    /// The register that holds byte `offset`, and the byte's place in it.
    pub(super) fn split(&self, offset: u16) -> (u16, u16) {
        (offset >> self.register_bytes.trailing_zeros(), offset & (self.register_bytes - 1))
    }

    /// How many registers the first `bytes` touch.
    pub(super) fn registers(&self, bytes: u16) -> u16 {
        self.split(bytes - 1).0 + 1
    }

    fn has_open_operands(&self) -> bool {
        self.stream.operands.len() as u32 > self.first_open_operand()
    }

    pub(super) fn first_open_operand(&self) -> u32 {
        self.stream.steps.last().map_or(0, |step| step.operands_end)
    }

    fn close_step(&mut self, point: InsertPoint, kind: StepKind) {
        self.stream.steps.push(Step { point, kind, operands_end: self.stream.operands.len() as u32 });
    }
}

impl<'a> Builder<'a> {
    fn new(problem: &'a Problem, grouping: Grouping, kills: Vec<bool>) -> Builder<'a> {
        let streams = grouping.groups.iter().map(|&group| {
            let bank = &problem.banks[group.bank];
            let stream = Stream {
                group,
                // Room that is never touched costs nothing, and growing would copy.
                steps: Vec::with_capacity(problem.insts().len() + problem.blocks.len()),
                operands: Vec::with_capacity(problem.all_operands().len()),
                units: Vec::with_capacity(problem.values.len() * 2),
                block_starts: vec![0],
                classes: vec![TupleClass {
                    starts: RegSet::ALL,
                    count: 1,
                    fixed: None,
                    hint: None,
                    lingers: false,
                }],
                calls: Vec::new(),
                occurrences: 0,
                names: Names::new(bank.prefix.clone()),
            };
            OpenStream { stream, register_bytes: bank.register_bytes, classes_made: Vec::new(), blank: 0..0 }
        });
        let values = problem.values.values().map(|value| ValueUnits {
            first: NO_UNIT,
            bytes: value.bytes,
            group: grouping.index(value.bank, value.whole_wave),
            home: value.home,
        });
        let mut locations = Vec::with_capacity(problem.all_operands().len() * 2);
        locations.resize(problem.all_operands().len(), None);
        Builder {
            problem,
            streams: streams.collect(),
            values: values.collect(),
            grouping,
            explicit_moves: Vec::new(),
            locations,
            point: InsertPoint { inst: InstId::new(0), serial: 0 },
            lifetimes: Vec::new(),
            kills,
            killed: SmallVec::new(),
        }
    }

    fn block(&mut self, block: BlockId) -> Result<(), AllocError> {
        let problem = self.problem;
        let returns = problem.blocks[block].successors.is_empty();
        let mut tail = None;
        for inst in problem.blocks[block].insts() {
            self.point.inst = inst;
            if let Some(kills) = self.kills.get(problem.operand_indices(inst)) {
                let operands = problem.operands(inst).iter().zip(kills);
                self.killed = operands.filter(|(_, kills)| **kills).map(|(write, _)| write.part).collect();
            }
            let kind = problem.kind(inst);
            let branches = matches!(kind, Kind::Branch(_)) && !returns;
            if tail.is_none() && (branches || problem.effects(inst).iter().any(|e| e.result == MaskRef::Exec))
            {
                tail = Some(self.point);
            }
            if tail.is_some() && kind != Kind::Undefine && self.has_lane_operand(inst) {
                let reason = "it has a per-lane operand in the tail of its block";
                return Err(AllocError::Unsupported { inst, reason });
            }
            match kind {
                Kind::Copy => self.copy(block, inst),
                Kind::Undefine => self.undefine(inst),
                Kind::Branch(_) if branches => self.lower_operands(inst, problem.operands(inst)),
                _ => self.instruction(inst)?,
            }
        }
        for open in &mut self.streams {
            // Moves for the successors go above the tail, while exec still has the lanes that need them.
            // Scalars can wait for the branch.
            let masked = problem.banks[open.stream.group.bank].layout == Layout::Across;
            open.close_step(tail.filter(|_| masked).unwrap_or(self.point), StepKind::BlockEnd);
            open.stream.block_starts.push(open.stream.steps.len() as u32);
        }
        Ok(())
    }

    fn has_lane_operand(&self, inst: InstId) -> bool {
        let reach = |operand: &Operand| self.stream_of(operand.part.value).stream.group.reach;
        self.problem.operands(inst).iter().any(|operand| reach(operand) != Reach::Scalar)
    }

    /// Ends the step in each stream that got operands, and in all of them at a call.
    pub(super) fn close_steps(&mut self, kind: StepKind) {
        for open in &mut self.streams {
            if kind == StepKind::Call || open.has_open_operands() {
                open.close_step(self.point, kind);
            }
        }
        self.point.serial += 1;
    }

    pub(super) fn stream_of(&self, value: ValueId) -> &OpenStream {
        &self.streams[usize::from(self.values[value.index()].group)]
    }

    pub(super) fn first_unit(&mut self, id: ValueId) -> Unit {
        let value = &mut self.values[id.index()];
        if value.first == NO_UNIT {
            let open = &mut self.streams[usize::from(value.group)];
            value.first = open.add_units(open.registers(value.bytes));
            if trace::is_on() && self.problem.values.is_valid(id) {
                open.stream.names.add(value.first..open.stream.units.len() as Unit, id);
            }
        }
        value.first
    }

    /// `bytes` bytes, `sub_offset` into a new value in the group of `like`, with `excess` to spare.
    pub(super) fn temporary(&mut self, like: ValueId, sub_offset: u16, bytes: u16, excess: u16) -> Part {
        let group = self.values[like.index()].group;
        self.values.push(ValueUnits {
            first: NO_UNIT,
            bytes: sub_offset + bytes + excess,
            group,
            home: None,
        });
        Part::new(ValueId::new(self.values.len() - 1), sub_offset, bytes)
    }

    pub(super) fn bank_of(&self, value: ValueId) -> BankId {
        self.stream_of(value).stream.group.bank
    }
}
