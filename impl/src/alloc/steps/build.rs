//! Walks the problem once, and deals its instructions out to the groups' streams.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{
    BankId, BlockId, InstId, Kind, Location, MaskRef, Operand, Part, Problem, ValueId,
};

use super::copies::Span;
use super::{ANYWHERE, Moment, NO_PIECE, Piece, PieceInfo, Shape, Step, StepKind, Stream, Transfer};
use crate::alloc::AllocError;
use crate::alloc::flow::Flow;
use crate::alloc::group::{Grouping, Reach};
use crate::alloc::regset::RegSet;

pub(in crate::alloc) struct Steps {
    pub(in crate::alloc) streams: Vec<Stream>,
    pub(in crate::alloc) transfers: Vec<Transfer>,
    /// One for each operand and then one for each end of a transfer. Only homes are filled in.
    pub(in crate::alloc) locations: Vec<Option<Location>>,
}

pub(in crate::alloc) fn build(problem: &Problem, flow: &Flow) -> Result<Steps, AllocError> {
    let mut builder = Builder::new(problem);
    flow.order.iter().try_for_each(|&block| builder.block(block))?;
    let Builder { streams, transfers, locations, .. } = builder;
    Ok(Steps { streams: streams.into_iter().map(|open| open.stream).collect(), transfers, locations })
}

pub(super) struct Builder<'a> {
    pub(super) problem: &'a Problem,
    pub(super) grouping: Grouping,
    pub(super) streams: Vec<OpenStream>,
    /// The problem's values, then temporaries.
    pub(super) values: Vec<ValuePieces>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) locations: Vec<Option<Location>>,
    pub(super) moment: Moment,
    /// For each of the problem's values. Empty until the first copy.
    pub(super) spans: Vec<Span>,
}

/// A stream, and what is needed only while it grows.
pub(super) struct OpenStream {
    pub(super) stream: Stream,
    pub(super) register_bytes: u16,
    /// The shapes made so far from each class, and after the classes, from each fixed register.
    pub(super) shapes_made: Vec<SmallVec<[u32; 4]>>,
    /// Pieces that nothing writes, for operands that only name a place.
    pub(super) blank: std::ops::Range<Piece>,
}

#[derive(Clone, Copy)]
pub(super) struct ValuePieces {
    /// Pieces are numbered at a value's first touch, which keeps neighbours in time close in memory.
    pub(super) first: Piece,
    pub(super) bytes: u16,
    pub(super) group: u8,
    pub(super) home: Option<u16>,
}

impl OpenStream {
    pub(super) fn add_pieces(&mut self, count: u16) -> Piece {
        let pieces = &mut self.stream.pieces;
        let first = pieces.len();
        let unknown = PieceInfo {
            partners: [NO_PIECE; 2],
            shape: ANYWHERE,
            fixed: None,
            writes: 0,
            linked: false,
            follows: false,
        };
        pieces.resize(first + usize::from(count), unknown);
        first as Piece
    }

    /// The register that holds byte `offset`, and the byte's place in it.
    pub(super) fn split(&self, offset: u16) -> (u16, u16) {
        (offset >> self.register_bytes.trailing_zeros(), offset & (self.register_bytes - 1))
    }

    /// How many registers the first `bytes` touch.
    pub(super) fn registers(&self, bytes: u16) -> u16 {
        self.split(bytes - 1).0 + 1
    }

    fn has_open_windows(&self) -> bool {
        self.stream.windows.len() as u32 > self.first_open_window()
    }

    pub(super) fn first_open_window(&self) -> u32 {
        self.stream.steps.last().map_or(0, |step| step.windows_end)
    }

    fn close_step(&mut self, moment: Moment, kind: StepKind) {
        self.stream.steps.push(Step { moment, kind, windows_end: self.stream.windows.len() as u32 });
    }
}

impl<'a> Builder<'a> {
    fn new(problem: &'a Problem) -> Builder<'a> {
        let grouping = Grouping::new(problem);
        let streams = grouping.groups.iter().map(|&group| {
            let bank = &problem.banks[group.bank];
            let stream = Stream {
                group,
                // Room that is never touched costs nothing, and growing would copy.
                steps: Vec::with_capacity(problem.insts().len() + problem.blocks.len()),
                windows: Vec::with_capacity(problem.all_operands().len()),
                pieces: Vec::with_capacity(problem.values.len() * 2),
                block_starts: vec![0],
                shapes: vec![Shape {
                    starts: RegSet::ALL,
                    count: 1,
                    fixed: None,
                    hint: None,
                    lingers: false,
                }],
                calls: Vec::new(),
                touches: 0,
            };
            OpenStream { stream, register_bytes: bank.register_bytes, shapes_made: Vec::new(), blank: 0..0 }
        });
        let values = problem.values.values().map(|value| ValuePieces {
            first: NO_PIECE,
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
            transfers: Vec::new(),
            locations,
            moment: Moment { inst: InstId::new(0), serial: 0 },
            spans: Vec::new(),
        }
    }

    fn block(&mut self, block: BlockId) -> Result<(), AllocError> {
        let problem = self.problem;
        let returns = problem.blocks[block].successors.is_empty();
        let mut tail = None;
        for inst in problem.blocks[block].insts() {
            self.moment.inst = inst;
            let kind = problem.kind(inst);
            let branches = matches!(kind, Kind::Branch(_)) && !returns;
            if tail.is_none() && (branches || problem.effects(inst).iter().any(|e| e.result == MaskRef::Exec))
            {
                tail = Some(self.moment);
            }
            if tail.is_some() && kind != Kind::Undefine && self.has_lane_operand(inst) {
                let reason = "it has a per-lane operand in the tail of its block";
                return Err(AllocError::Unsupported { inst, reason });
            }
            match kind {
                Kind::Copy => self.copy(block, inst),
                Kind::Undefine => self.undefine(inst),
                Kind::Branch(_) if branches => self.add_windows(inst, problem.operands(inst)),
                _ => self.instruction(inst)?,
            }
        }
        for open in &mut self.streams {
            let masked = open.stream.group.reach == Reach::RunningLanes;
            open.close_step(tail.filter(|_| masked).unwrap_or(self.moment), StepKind::Exit);
            open.stream.block_starts.push(open.stream.steps.len() as u32);
        }
        Ok(())
    }

    fn has_lane_operand(&self, inst: InstId) -> bool {
        let reach = |operand: &Operand| self.stream_of(operand.part.value).stream.group.reach;
        self.problem.operands(inst).iter().any(|operand| reach(operand) != Reach::Scalar)
    }

    /// Ends the step in each stream that got windows, and in all of them at a call.
    pub(super) fn close_steps(&mut self, kind: StepKind) {
        for open in &mut self.streams {
            if kind == StepKind::Call || open.has_open_windows() {
                open.close_step(self.moment, kind);
            }
        }
        self.moment.serial += 1;
    }

    pub(super) fn stream_of(&self, value: ValueId) -> &OpenStream {
        &self.streams[usize::from(self.values[value.index()].group)]
    }

    pub(super) fn first_piece(&mut self, value: ValueId) -> Piece {
        let value = &mut self.values[value.index()];
        if value.first == NO_PIECE {
            let open = &mut self.streams[usize::from(value.group)];
            value.first = open.add_pieces(open.registers(value.bytes));
        }
        value.first
    }

    /// `bytes` bytes, `skew` into a new value in the group of `like`, with `excess` to spare.
    pub(super) fn temporary(&mut self, like: ValueId, skew: u16, bytes: u16, excess: u16) -> Part {
        let group = self.values[like.index()].group;
        self.values.push(ValuePieces { first: NO_PIECE, bytes: skew + bytes + excess, group, home: None });
        Part::new(ValueId::new(self.values.len() - 1), skew, bytes)
    }

    pub(super) fn bank_of(&self, value: ValueId) -> BankId {
        self.stream_of(value).stream.group.bank
    }
}
