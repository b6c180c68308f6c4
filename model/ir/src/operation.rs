//! What an instruction does. A call of an intrinsic is an operation like any other.

use crate::Type;
use crate::cast::Cast;
use crate::float::{FloatOp, FloatPredicate};
use crate::integer::{IntegerOp, Predicate};

bitflags::bitflags! {
    /// What an instruction promises of its operands, and the liberties that it grants.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NNAN = 1 << 7;
        const NINF = 1 << 8;
        const NSZ = 1 << 9;
        const ARCP = 1 << 10;
        const CONTRACT = 1 << 11;
        const AFN = 1 << 12;
        const REASSOC = 1 << 13;
        const VOLATILE = 1 << 14;
        /// Nothing ever stores to what it loads.
        const INVARIANT = 1 << 15;
        /// A `cmpxchg` that may fail for no reason.
        const WEAK = 1 << 16;
        /// Its address is not in scratch memory.
        const NOT_PRIVATE = 1 << 17;
        /// Its metadata says what it does not alias, which a run does not check.
        const ALIAS_METADATA = 1 << 18;
        const UNSAFE_MATH = Self::NSZ.bits() | Self::ARCP.bits() | Self::CONTRACT.bits() | Self::AFN.bits() | Self::REASSOC.bits();
        const FAST = Self::UNSAFE_MATH.bits() | Self::NNAN.bits() | Self::NINF.bits();
    }
}

/// A function of one element of each operand. A scalar operand serves every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elementwise {
    Integer(IntegerOp),
    Compare(Predicate),
    Float(FloatOp),
    CompareFloats(FloatPredicate),
    Cast(Cast),
    Select,
    Freeze,
    Copy,
}

/// What `atomicrmw` makes of the old value and its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Integer(IntegerOp),
    Float(FloatOp),
}

/// What a work item can ask about itself and its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    ItemId(usize),
    GroupId(usize),
    WaveSize,
    /// The wave's number in its workgroup.
    WaveId,
    DispatchPacket,
    Arguments,
    ImplicitArguments,
    /// How many bits of a mask are set below the lane's own, in this half of the wave.
    LanesBelow {
        is_high: bool,
    },
    IsShared,
    IsPrivate,
}

/// An operation in which lanes meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cross {
    Ballot,
    /// A ballot of a comparison, whose predicate is the third operand, by LLVM's number for it.
    CompareBallot,
    InverseBallot,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    /// `mov.dpp` has no old value.
    Dpp {
        has_old: bool,
    },
    Dpp8,
    Permlane16 {
        crosses_rows: bool,
        is_variable: bool,
    },
    Permlane64,
    /// Swaps the odd blocks of so many lanes of one value with the even blocks of another.
    PermlaneSwap(usize),
    Swizzle,
    BackwardPermute,
    Reduce(IntegerOp),
}

/// How a buffer intrinsic lists its operands after any data: a resource, an index, an offset and a scalar offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferForm {
    Raw,
    Structured,
    /// It has only the one offset.
    Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Load,
    Store,
    Update(Update),
    CompareExchange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Elementwise(Elementwise),
    /// Gives a struct of two results.
    Pair([Elementwise; 2]),
    /// Folds all the elements of its operands.
    Reduce(Elementwise),
    Bitcast,
    /// Adds each index times its stride to the first operand.
    Offset {
        strides: Vec<u64>,
    },
    ExtractElement,
    InsertElement,
    /// The third operand is the mask.
    Shuffle,
    /// Each by the number of leaves that come before the member.
    ExtractValue(usize),
    InsertValue(usize),
    Allocate {
        element: Type,
        align: u64,
    },
    /// The pointer is the first operand.
    Access {
        transfer: Transfer,
        align: u64,
    },
    Buffer(Transfer, BufferForm),
    MakeBufferResource,
    MaskedLoad,
    MaskedStore,
    CopyMemory {
        may_overlap: bool,
    },
    SetMemory,
    /// The variable that the last operand points to loses its contents.
    Lifetime,
    /// The callee is the last operand.
    Call {
        convention: String,
    },
    /// Assembly text that has no instruction. Each result is the operand that it is tied to, if any.
    EmptyAssembly {
        ties: Vec<Option<usize>>,
    },
    Assume,
    /// No variable dies of it here, but the machine's stack pointer becomes its operand.
    RestoreStack,
    Query(Query),
    Cross(Cross),
    /// A product of matrices that the lanes hold together, by the rest of its name.
    Matrix(String),
    SetInactive,
    /// Its operand is computed in all lanes, whether they are active or not.
    WholeWave,
    /// It orders LDS among the waves of a workgroup. Any other fence is [`Operation::Nothing`].
    Fence {
        releases: bool,
        acquires: bool,
    },
    Barrier,
    WaveBarrier,
    /// An `llvm.amdgcn` intrinsic that may stand for one instruction of the GPU, by the rest of its name.
    Instruction(String),
    /// It changes nothing that a program can see, and any result is unknown.
    Nothing,
    Unsupported(String),
}
