//! What an instruction does to values and to the exec mask.

use std::ops::Range;

use super::{ClassId, ClobberId, ValueId};

/// An instruction reads all its operands, then writes all its results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub kind: Kind,
    pub(super) operands: Range<u32>,
    pub(super) effects: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Anything that allocation must keep as it is. A function's arguments are the fixed results of
    /// a first instruction of this kind.
    Opaque,
    /// Its one result depends on its reads alone, so it may be rematerialized in place of a reload, and
    /// left out if nothing needs it. Each lane's result comes from that lane's reads.
    Pure(Operation),
    /// An opaque instruction that destroys a set of registers after it reads and before it writes.
    Call(ClobberId),
    /// The operands are pairs, a write and then a read of the same size, copied all at once. All
    /// writes go to one bank and all reads come from one; a scalar source goes to each active lane.
    ///
    /// It becomes no code, and its operands have no constraint and no location: it only gives new
    /// names to what the registers hold. Any moves that it takes are among the allocation's edits.
    Copy,
    /// Makes the bytes that it writes undefined. Like a copy, it becomes no code.
    Undefine,
    /// Ends a block. It writes nothing, and in a block with successors its reads are all fixed.
    Branch(Decision),
}

impl Kind {
    /// Whether it becomes code, so that its operands have locations.
    pub fn is_code(self) -> bool {
        !matches!(self, Kind::Copy | Kind::Undefine)
    }
}

/// Pure instructions with the same number compute the same function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation(pub u32);

/// How a branch picks among its block's successors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decision {
    /// In some way that depends on what it reads. Also for a jump, a fall-through and a return.
    Opaque,
    /// The first if exec is zero, otherwise the second.
    FirstIfNoLaneRuns,
    /// The first if its first operand, a mask, has no lane. `is_flag` promises that it has all active
    /// lanes or none.
    FirstIfEmpty { is_flag: bool },
}

/// A range of a value's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub value: ValueId,
    pub offset: u16,
    pub bytes: u16,
}

impl Part {
    pub fn new(value: ValueId, offset: u16, bytes: u16) -> Part {
        Part { value, offset, bytes }
    }

    pub fn range(self) -> Range<usize> {
        usize::from(self.offset)..usize::from(self.offset) + usize::from(self.bytes)
    }

    pub fn contains(self, inner: Part) -> bool {
        self.value == inner.value && self.offset <= inner.offset && inner.range().end <= self.range().end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub part: Part,
    pub access: Access,
    pub constraint: Constraint,
    pub lanes: Lanes,
    /// For a write: the rest of the value becomes undefined, in the lanes that are written. In a
    /// bank whose lanes do not lie across, that is every byte outside the part, whatever exec is.
    pub fresh: bool,
    /// For a write: how many more bytes, straight after the part, it fills with undefined bytes.
    pub excess: u8,
    /// In a [`super::Layout::Along`] bank: which of the part's bytes each lane touches. Without it
    /// the operand touches them all, whatever exec is.
    pub stride: Option<Stride>,
}

impl Operand {
    pub fn new(access: Access, part: Part, constraint: Constraint) -> Operand {
        Operand { part, access, constraint, lanes: Lanes::Running, fresh: false, excess: 0, stride: None }
    }

    pub fn read(part: Part, constraint: Constraint) -> Operand {
        Operand::new(Access::Read, part, constraint)
    }

    pub fn write(part: Part, constraint: Constraint) -> Operand {
        Operand::new(Access::Write, part, constraint)
    }

    /// How many bytes of registers it spans, with its excess.
    pub fn extent(&self) -> usize {
        usize::from(self.part.bytes) + usize::from(self.excess)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// A read that no result may overlap (late-kill).
    LateRead,
    /// Names a register, and ignores what it holds (an undef use).
    Mention,
    Write,
    /// A write that may overlap no read, save one that it is tied to (early-clobber).
    EarlyWrite,
}

impl Access {
    pub fn reads(self) -> bool {
        matches!(self, Access::Read | Access::LateRead)
    }

    pub fn writes(self) -> bool {
        matches!(self, Access::Write | Access::EarlyWrite)
    }
}

/// Where in its value's bank an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// For an operand of a copy or an undefine, and of a value that has a home.
    None,
    Class(ClassId),
    /// Pre-coloured: at this byte offset.
    Fixed(u16),
    /// For a write: where the instruction's operand with this index is, a read of the same size.
    Tied(u16),
}

/// The lanes that an operand or a move touches. It means nothing in a scalar bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Running,
    All,
}

/// Lane `first_lane + n` touches `element` bytes, `n * pitch` bytes into the part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    pub element: u8,
    pub pitch: u8,
    pub first_lane: u8,
}

impl Stride {
    /// The lane that touches this byte of the part. There is none in the gaps between elements.
    pub fn lane_of(self, byte: usize) -> Option<usize> {
        let pitch = usize::from(self.pitch);
        (byte % pitch < self.element.into()).then_some(usize::from(self.first_lane) + byte / pitch)
    }
}

/// In each lane, the bit of `result` becomes a function of that lane's bits of `inputs`.
///
/// All effects of an instruction read before any writes. A scalar result that has no effect is
/// arbitrary as a mask; exec changes only by an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaskEffect {
    pub result: MaskRef,
    pub inputs: [MaskRef; 3],
    /// Bit `a + 2b + 4c` is the result for the input bits `[a, b, c]`.
    pub table: u8,
}

impl MaskEffect {
    /// The table of each input by itself.
    pub const COLUMNS: [u8; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];

    /// The effect of a bitwise function, such as `|[exec, saved]| exec | saved`.
    pub fn new<const N: usize>(
        result: MaskRef,
        inputs: [MaskRef; N],
        function: impl FnOnce([u8; N]) -> u8,
    ) -> MaskEffect {
        const { assert!(N <= MaskEffect::COLUMNS.len()) };
        MaskEffect {
            result,
            inputs: std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(MaskRef::Unknown)),
            table: function(std::array::from_fn(|index| MaskEffect::COLUMNS[index])),
        }
    }

    /// Whether the table depends on the input with this index.
    pub fn uses(&self, input: usize) -> bool {
        (0..8).any(|row| (self.table >> row ^ self.table >> (row ^ 1 << input)) & 1 == 1)
    }

    /// The inputs that the table depends on.
    pub fn used_inputs(&self) -> impl Iterator<Item = MaskRef> {
        (0..self.inputs.len()).filter(|&input| self.uses(input)).map(|input| self.inputs[input])
    }
}

/// One bit for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskRef {
    Exec,
    /// The instruction's operand with this index, a scalar as wide as the wave.
    Operand(u16),
    /// Bits that the instruction computes in some other way, as a comparison does. Each effect has
    /// its own.
    Unknown,
}
