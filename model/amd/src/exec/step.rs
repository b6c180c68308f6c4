//! An instruction made ready to run: no encoding is left in it, and nothing that depends on the target.

use half::f16;
use smallvec::SmallVec;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::registers::{File, RegisterBytes};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Ordering, Space};

use super::common::{Matrix, Rare, StateChange};
use crate::function::{BufferRules, Meaning, OutputModifiers};
use crate::isa::Special;
use crate::op::Unit;

/// The scalar file holds the SGPRs, and these above them.
pub const VCC: usize = Special::VccLo as usize;
pub const M0: usize = Special::M0 as usize;
pub const EXEC: usize = Special::ExecLo as usize;
pub const SCC: usize = 128;
/// Where `flat_scratch` is kept on the GPUs on which only `s_setreg` reaches it.
pub const HIDDEN_FLAT_SCRATCH: usize = 130;
pub const SCALARS: usize = 132;

/// The flat addresses at which LDS and scratch memory appear. Each takes 2^32 bytes.
pub const SHARED_APERTURE: u64 = 0x1000_0000 << 32;
pub const SCRATCH_APERTURE: u64 = 0x2000_0000 << 32;

pub struct Step {
    pub action: Action,
    pub unit: Unit,
    /// The address of the next instruction.
    pub next: u64,
    /// The registers that it reads or writes, into which no load may be in flight. The registers that a
    /// load itself fills are not among them.
    pub touches: SmallVec<[RegisterBytes; 4]>,
    pub issue: Option<Issue>,
    pub ordering: Option<Ordering>,
}

/// The places that an instruction takes in the queues, once its action is done.
pub struct Issue {
    /// A flat access has two. Each holds `into` in the lanes that went to its memory.
    pub pipes: SmallVec<[Pipe; 2]>,
    /// The registers that it fills.
    pub into: Option<RegisterBytes>,
    /// Earlier loads in this pipe arrive first, so they alone may be in flight into those registers.
    pub follows: Option<Pipe>,
    /// How many operations each [`Pipe`] holds. One more stalls until the oldest is done.
    pub capacities: [u64; Pipe::COUNT],
}

/// The queues in which a wave's memory operations wait. Those that end in any order have queues of their
/// own, which only a wait for zero drains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    VectorMemory,
    Lds,
    UnorderedVectorMemory,
    UnorderedLds,
    ScalarMemory,
}

impl Pipe {
    pub const COUNT: usize = Pipe::ScalarMemory as usize + 1;

    /// Whether a load in this pipe arrives after an earlier one in `other`. The part of a flat load that goes to
    /// global memory keeps its turn there, although its counter does not show that.
    pub fn arrives_after(self, other: usize) -> bool {
        other == self as usize || self == Pipe::VectorMemory && other == Pipe::UnorderedVectorMemory as usize
    }

    pub fn is_lds(self) -> bool {
        matches!(self, Pipe::Lds | Pipe::UnorderedLds)
    }
}

pub enum Action {
    /// A hint to the hardware, or an order among accesses that the model keeps anyway.
    Nothing,
    Scalar(Scalar),
    /// Saves exec in a register, then writes exec.
    SaveExec {
        save: Option<usize>,
        then: Scalar,
    },
    Vector(Compute),
    /// Two operations that both read before either writes: a dual instruction, or the halves of a packed one.
    Pair(Box<[Compute; 2]>),
    /// The same for more than two, which write no flags.
    Several(Vec<Compute>),
    Cross(Cross),
    Matrix(Box<Matrix>),
    /// Two actions, one after the other.
    Both(Box<[Action; 2]>),
    /// A move whose registers depend on these bits of M0. It is never run itself: see [`Step::steering`].
    Relative {
        m0_bits: u32,
    },
    Access(Access),
    ScalarLoad {
        address: SmallVec<[Source; 3]>,
        into: usize,
        words: usize,
        /// For less than a word: how many bits, and whether their sign is extended.
        narrow: Option<(u32, bool)>,
    },
    /// Waits until at most so many operations are left in each [`Pipe`].
    Wait([Option<u64>; Pipe::COUNT]),
    Branch {
        when: Option<Condition>,
        to: u64,
    },
    /// Saves the address of the next instruction, and jumps to an address in a register.
    Jump {
        link: Option<usize>,
        to: Option<Source>,
    },
    State(StateChange),
    /// The halves of a barrier. Most GPUs have only an instruction that does both.
    Barrier {
        signal: Option<Signal>,
        waits: bool,
    },
    /// Reads how many instructions the workgroup has run.
    Clock {
        to: Option<usize>,
        width: u32,
    },
    End,
    Stop(Cause),
}

#[derive(Clone, Copy)]
pub struct Signal {
    /// `scc` learns whether this wave is the first.
    pub tells_first: bool,
    /// The barrier does not pass the wave's LDS operations, even if they are in flight.
    pub follows_lds: bool,
}

/// Holds if `register` is zero, or if it is not.
pub struct Condition {
    pub register: Source,
    pub zero: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Vector(usize),
    Scalar(usize),
    Constant(u64),
}

/// Some bits of a register or a constant, and what is done to them on the way to an operation.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub storage: Storage,
    pub start: u32,
    pub width: u32,
    pub abs: bool,
    pub neg: bool,
    /// The bits are an `f16`, and the operation takes an `f32`.
    pub widen: bool,
    /// Only so many bits are taken, and their sign is extended or not.
    pub part: Option<(u8, bool)>,
}

impl Source {
    pub const NONE: Source = Source::new(Storage::Constant(0), 0);

    pub const fn new(storage: Storage, width: u32) -> Source {
        Source { storage, start: 0, width, abs: false, neg: false, widen: false, part: None }
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.width >= 32 && !(self.abs || self.neg) && self.part.is_none()
    }

    /// The bytes that it reads, unless it is a constant.
    pub fn bytes(&self) -> Option<RegisterBytes> {
        let (file, register) = match self.storage {
            Storage::Vector(register) => (File::Vector, register),
            Storage::Scalar(register) => (File::Scalar, register),
            Storage::Constant(_) => return None,
        };
        let first = 4 * register + self.start as usize / 8;
        Some(RegisterBytes {
            file,
            bytes: first
                ..first + self.part.map_or(self.width, |(width, _)| width.into()).div_ceil(8) as usize,
        })
    }

    /// The operand, given all that its storage holds.
    #[inline(always)]
    pub fn select(&self, held: Value) -> Value {
        let sign = (1_u64 << 63).checked_shr(64 - self.width).unwrap_or(0);
        let (cleared, flipped) = (u64::from(self.abs) * sign, u64::from(self.neg) * sign);
        let taken = match self.part {
            Some((width, true)) => {
                held.field(self.start, width.into()).sign_extend(width.into()).field(0, self.width)
            }
            Some((width, false)) => held.field(self.start, self.width.min(width.into())),
            None => held.field(self.start, self.width),
        };
        let mut value = taken.rearrange(|bits| bits & !cleared);
        value.bits ^= flipped;
        if !self.widen {
            return value;
        }
        let widened = |bits| Value::new(f16::from_bits(bits as u16).to_f32().to_bits().into());
        value.defined().map_or(Value::UNDEFINED.field(0, 32), widened)
    }
}

/// Bits of a vector register, which may run on into the next.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub register: usize,
    pub start: u32,
    pub width: u32,
    pub rest: Rest,
}

/// What becomes of the bits of a register that are not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Zero,
    /// Those above get the sign, and those below zero.
    Sign,
    Kept,
}

pub struct Scalar {
    pub meaning: Meaning,
    pub sources: [Source; 3],
    pub result: Option<usize>,
    pub modifiers: OutputModifiers,
}

pub struct Compute {
    pub meaning: Meaning,
    pub sources: [Source; 3],
    pub flags_from: Source,
    pub result: Option<Destination>,
    pub flags_to: Option<usize>,
    pub modifiers: OutputModifiers,
    /// The sources that come from other lanes, each by its number.
    pub shuffles: Vec<(usize, Shuffle)>,
}

/// DPP: each lane takes a source from another lane.
pub struct Shuffle {
    pub from: [Option<u8>; 64],
    /// The lanes that may be written at all.
    pub enabled: LaneMask,
    /// A lane with nothing to read takes zero. Otherwise it is not written.
    pub zero_fill: bool,
    pub read_inactive: bool,
}

/// An operation that moves values between lanes.
pub enum Cross {
    /// Reads the given lane, or else the first that is on.
    ReadLane {
        from: Source,
        lane: Option<Source>,
        to: Option<usize>,
    },
    WriteLane {
        from: Source,
        lane: Source,
        to: usize,
    },
    /// Adds to `plus` the number of lower lanes whose bit is set in one half of a mask.
    CountLower {
        mask: Source,
        half: usize,
        plus: Source,
        to: usize,
    },
    /// Each lane reads another lane.
    Gather {
        from: Source,
        route: Route,
        to: usize,
    },
    /// The lanes of the first register that have the bit `distance` swap with those of the second that do not.
    Exchange {
        registers: [usize; 2],
        distance: usize,
    },
    /// Each lane writes to the lane at a byte address. Lanes that nobody writes to get zero.
    Scatter {
        from: Source,
        address: Source,
        offset: u64,
        to: usize,
    },
}

/// Which lane a [`Cross::Gather`] reads.
pub enum Route {
    Fixed(Box<Shuffle>),
    /// The lane at a byte address, four bytes a lane, among those that the crossbar joins.
    Addressed {
        address: Source,
        offset: u64,
        read_inactive: bool,
    },
    /// A lane of the own row of 16, or of its neighbour.
    Row {
        choices: Choices,
        other_row: bool,
        zero_fill: bool,
        read_inactive: bool,
    },
}

impl Route {
    pub fn reads_inactive(&self) -> bool {
        match *self {
            Route::Fixed(ref shuffle) => shuffle.read_inactive,
            Route::Addressed { read_inactive, .. } | Route::Row { read_inactive, .. } => read_inactive,
        }
    }
}

/// Four bits for each lane.
pub enum Choices {
    /// Sixteen in two scalars, which serve every row.
    Packed([Source; 2]),
    Own(Source),
}

impl Choices {
    /// Where a lane's choice is.
    #[inline]
    pub fn of(&self, lane: usize) -> Source {
        match *self {
            Choices::Packed(words) => {
                Source { start: 4 * (lane as u32 % 8), width: 4, ..words[lane / 8 % 2] }
            }
            Choices::Own(source) => Source { width: 4, ..source },
        }
    }
}

/// A memory instruction, other than a plain scalar load.
pub struct Access {
    /// `None` for a flat address, which says itself what space it is in.
    pub space: Option<Space>,
    pub address: Address,
    pub transfer: Transfer,
}

pub enum Address {
    Sum([Source; 2]),
    /// This, plus four times the lane's number.
    ByLane(Source),
    /// Through the four scalar registers of a buffer descriptor.
    Buffer {
        descriptor: usize,
        rules: BufferRules,
        index: Source,
        offset: Source,
        scalar_offset: Source,
    },
}

pub enum Transfer {
    Load(Vec<MemoryPart>),
    Store(Vec<MemoryPart>),
    /// The meaning takes the value in memory and then `data`, and gives the new value in memory.
    Atomic {
        meaning: Meaning,
        offset: i64,
        data: [Source; 2],
        old_to: Option<Destination>,
    },
    Rare(Box<Rare>),
}

/// Up to four bytes of memory, and the bits of a register that they go to or come from.
#[derive(Clone, Copy, Debug)]
pub struct MemoryPart {
    pub offset: i64,
    pub size: usize,
    pub signed: bool,
    pub register: Destination,
}

impl Destination {
    pub const fn whole(register: usize) -> Destination {
        Destination { register, start: 0, width: 32, rest: Rest::Kept }
    }

    /// The same bits, to be read.
    pub fn as_source(self) -> Source {
        Source { start: self.start, ..Source::new(Storage::Vector(self.register), self.width) }
    }
}
