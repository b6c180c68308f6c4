//! The description of an operation, as plain data. The build script compiles this file too.

use serde::{Deserialize, Serialize};

use crate::function::{Function, Recoding};

/// What the instructions of one table row do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Op {
    pub kind: Kind,
    pub unit: Unit,
    /// What it leaves in flight, for a wait counter to count.
    pub event: Option<Event>,
    pub fence: Option<Fence>,
    pub extension: Option<Extension>,
    pub class: Option<Class>,
    /// A result is tied to a source: it is read, and then written.
    pub updates_result: bool,
    /// It gives a comparison or a carry, with a bit for each lane. That bit is 0 in inactive lanes.
    pub writes_lane_mask: bool,
    /// It writes some of its result before it has read all its sources, so they may not overlap.
    pub has_early_clobber: bool,
    /// Its first two sources can change places.
    pub is_commutative: bool,
    /// It reads only one SGPR or literal, even where the constant bus carries two.
    pub has_narrow_bus: bool,
    /// [`Op::keeps_other_half`] tells what this means on a target.
    pub(crate) other_half: OtherHalf,
    /// [`Op::reads`] and [`Op::writes`] add the flag of a one-lane function to these two.
    pub(crate) reads: Implicit,
    pub(crate) writes: Implicit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Computed once for the wave. Its flag is `scc`.
    Scalar(Function),
    /// Saves exec, and sets it to the function of a source and exec.
    SaveExec(Function),
    /// Sets exec and a register to the function of a source and exec.
    WriteExec(Function),
    /// Computed in each active lane. Its flag is the lane's bit of a mask.
    Vector(Function),
    /// A dot product whose `neg_lo` says which factors are signed.
    MixedSignDot(Function),
    /// `v_cmpx`.
    CompareToExec(Function),
    /// Computed on each of two elements.
    Packed(Function),
    /// Each element of the result comes from one of the two sources.
    PackedMove,
    /// Each source is an `f32`, or else an `f16` in either half. A 16-bit result goes to the given half.
    Mixed(Function, Half),
    /// Converts `count` elements, which come by turns from so many `sources`.
    Recode {
        recoding: Recoding,
        count: u8,
        sources: u8,
    },
    /// Computed four times: on a first source that moves on by a byte, and on the next element of the third.
    Sliding(Function),
    /// A step of an interpolation, whose parameters lie in the lanes of each quad. `has_halves` if they are `f16`.
    Interpolate {
        function: Function,
        is_first: bool,
        has_halves: bool,
    },
    Parameter(Parameter),
    /// Exchanges two registers, by two of this move.
    Swap(Function),
    /// A move that adds M0 to the number of its source, of its result, or of both.
    Indexed {
        source: bool,
        result: bool,
    },
    /// A move or an exchange that adds the low half of M0 to the number of its source, and the high half to its result's.
    OtherIndexed,
    /// Two vector instructions that are issued together. The row's `halves` describe them.
    Dual,
    /// Its results depend only on its operands, in its own lane, but it has no one-lane function yet.
    Arithmetic,
    Cross(Cross),
    Matrix(Matrix),
    /// Gives its scales to the matrix operation that follows.
    MatrixScales,
    Memory(Access),
    Wait(Wait),
    Control(Control),
    Setting(Setting),
    /// Reads a counter of time.
    Clock,
    /// `s_nop`, which lasts for as many wait states as it says.
    Nop,
    /// Changes no value: a hint, cache control, or a wait on which no register depends.
    Hint,
    /// Nothing more is known, so it may have any effect.
    Other,
}

/// A read of a pixel's parameters from LDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parameter {
    Load,
    DirectLoad,
    Move,
    /// A step of an interpolation. Its function multiplies `factor` by a coordinate, and adds to that.
    Step {
        function: Function,
        factor: Coefficient,
    },
}

/// The value at a primitive's first vertex, and its differences to the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coefficient {
    P0,
    P10,
    P20,
}

/// Where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    Scalar,
    ScalarMemory,
    Vector,
    VectorMemory,
    Lds,
    /// Exports, and the loads of pixel parameters, which share their counter.
    Export,
}

/// An operation that ends after its instruction has been issued. `timing` says which counter has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// In vector memory, with an answer to wait for. An atomic that returns a value is one.
    Load,
    /// In vector memory, with none.
    Store,
    Sample,
    Bvh,
    Lds,
    /// A scalar access, or a message with an answer.
    Scalar,
    Export,
    ParameterLoad,
}

/// What an instruction does towards a fence between workgroups, if its modifiers ask for that scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fence {
    /// Waits on the counter that only stores have.
    AwaitStores,
    WriteBack,
    Invalidate,
    WriteBackAndInvalidate,
}

/// Instructions that a wait rule or an erratum singles out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    /// It runs in a pipe of its own, beside other vector instructions.
    Transcendental,
    VectorNop,
    LdsNop,
    Permlane,
    AgprMove,
    /// It invalidates a vector cache, and no counter counts it.
    Invalidate,
    /// A wait on the counter of stores alone.
    StoreWait,
    /// It goes to GDS, with or without the modifier.
    AlwaysGds,
    FloatAtomic,
    /// A sample that the hardware may turn into a load.
    PointSample,
    SetPriority,
    Clause,
}

/// A word that rearranges an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extension {
    Dpp,
    Sdwa,
}

/// What the write of a 16-bit result does to the other half of its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum OtherHalf {
    Kept,
    /// Unless SDWA selects a part, and says itself what becomes of the rest.
    Cleared,
    ClearedUnlessTargetKeeps,
    KeptUnlessMacClears,
    ClearedWithEcc,
}

/// Registers that are no operand. Every vector instruction reads exec, which is not noted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Implicit {
    pub scc: bool,
    pub vcc: bool,
    pub exec: bool,
    pub m0: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Half {
    Low,
    High,
}

/// An operation that moves values between lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cross {
    ReadFirstLane,
    ReadLane,
    WriteLane,
    /// `v_mbcnt`, over this half of a mask.
    CountLower(Half),
    /// `v_permlane16` and `v_permlanex16`.
    PermuteRow {
        other_row: bool,
    },
    /// Their `_var` forms, in which each lane has its own choice.
    PermuteRowByLane {
        other_row: bool,
    },
    /// `v_permlane16_swap` and `v_permlane32_swap`.
    Exchange {
        distance: u8,
    },
    /// `v_permlane64`.
    SwapWaveHalves,
    /// These three go through the crossbar of LDS, but touch none of its bytes.
    Permute,
    BackwardPermute {
        reads_inactive: bool,
    },
    Swizzle,
    /// One that has no semantics yet.
    Other,
}

/// `D = A × B + C`, where `D` has `size × size` elements and each is a sum of `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matrix {
    /// Otherwise it is an MFMA.
    pub is_wmma: bool,
    /// It adds to its result, and has an index in the addend's place.
    pub is_sparse: bool,
    pub is_scaled: bool,
    pub size: u8,
    pub depth: u8,
    /// How many such products it makes at once. Only CDNA 3 and later say so, and others have 1 here.
    pub named_blocks: u8,
    pub factors: Factors,
    pub result: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Factors {
    Of(Element),
    /// Those of A, and those of B.
    Bytes([Float8; 2]),
    /// Floats of 8, 6 or 4 bits, as `cbsz` and `blgp` choose.
    Chosen,
}

/// The target says which format each name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Float8 {
    Fp8,
    Bf8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    F16,
    Bf16,
    F32,
    /// An `f32` of whose fraction only the first 10 bits count.
    Xf32,
    F64,
    Integer {
        width: u32,
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub segment: Segment,
    pub direction: Direction,
    pub part: Part,
    /// None if it has no semantics yet.
    pub data: Option<Data>,
}

/// How an address is formed, and what it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Segment {
    Global,
    Scratch,
    Lds,
    /// The address says which of those three it is in.
    Flat,
    Buffer,
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Load,
    Store,
    Atomic,
    /// Between LDS and the segment, through no register.
    WithLds,
}

/// How much of its data registers an access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Whole,
    /// A d16 load, or a store of 16 bits or fewer.
    Half(Half),
    /// Several channels of 16 bits, which may leave the last half over.
    Halves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Data {
    Bytes {
        count: u8,
        is_signed: bool,
    },
    /// Two elements of `count` bytes, whose offsets are in units of `stride` elements.
    Two {
        count: u8,
        stride: u8,
    },
    /// From the value in memory and the data to the new value in memory.
    Updated(Function),
    /// The same, with data that is in LDS too.
    UpdatedFromLds(Function),
    /// A word that changes by `step` for each active lane.
    Counted {
        step: i8,
    },
    /// A dword, at four times the lane's number.
    ByLane,
    /// Up to 32 dwords, as M0 chooses.
    Block,
    /// Each lane loads `count` bytes, and the lanes then exchange elements of `width` bits.
    Transposed {
        count: u8,
        width: u8,
    },
    /// So many channels of a typed buffer's element.
    Channels(u8),
}

/// How an instruction says what it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// `s_waitcnt`.
    Packed,
    One(Counter),
    LdsAndScalar,
    /// The count for LDS is in the low byte, and that of this counter above it.
    LdsAnd(Option<Counter>),
    Everything,
}

/// Before gfx12, `vmcnt` stands for the first three, and `lgkmcnt` for the next two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counter {
    Load,
    Sample,
    Bvh,
    Lds,
    Scalar,
    Export,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    Branch,
    BranchIf {
        tested: Tested,
        is_zero: bool,
    },
    /// On the state of a debugger.
    DebugBranch,
    /// Runs some lanes at a label, and the others first or afterwards.
    Fork(Fork),
    /// The same, at an address in a register. One that `joins` goes on with the lanes that a fork put aside.
    IndirectFork {
        joins: bool,
    },
    GetPc,
    SetPc,
    SwapPc,
    /// `s_call_b64`, to a label.
    Call,
    ReturnFromTrap,
    End,
    /// Ends the program, and tells the hardware more.
    SpecialEnd,
    /// Padding, which is never to be run.
    CodeEnd,
    Trap,
    Barrier,
    BarrierSignal,
    /// Also sets `scc` if no other wave has signalled yet.
    BarrierSignalIsFirst,
    BarrierWait,
    Message,
    /// A message with an answer.
    Query,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fork {
    ByMask,
    /// A loop that runs for one half of the wave, and then for the other.
    SubvectorBegin,
    SubvectorEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tested {
    Scc,
    Vcc,
    Exec,
}

/// An access to a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    RoundMode,
    DenormMode,
    SetRegister,
    GetRegister,
    VectorSkip,
    /// `s_set_gpr_idx_*`, which set the index, the operands that it applies to, or both.
    Indexing {
        index: bool,
        mode: bool,
    },
}
