//! What one of Intel's GPUs has and another lacks. Code asks for a feature, and never for a GPU or a generation.

use Feature::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    // Instructions and types.
    /// `add3` and `bfn`.
    TernaryIntegers,
    /// `math.idiv`, `math.iqot` and `math.irem`.
    IntegerDivision,
    Madm,
    /// `macl`. Without it, that is a `mach` which does not write the accumulator.
    Macl,
    /// `srnd`, and the types `bf8` and `tf32`.
    ShortFloats,
    /// `dpas`, with the type `bf` and the integers of 2 and 4 bits.
    Systolic,
    Dpasw,
    /// `dpas` takes `df`, has no depth of 1, and is compacted by tables of its own.
    DoubleSystolic,
    /// The predicates `anyv`, `allv`, and `any2h` to `all32h`.
    GroupPredicates,
    /// The predicates `any` and `all`.
    WholePredicates,
    /// `sync.fence`, and `sync.bar` with the number of a barrier.
    NamedBarriers,

    // Registers.
    /// The register `sp`.
    StackPointer,
    /// The accumulators from the ninth on are called `mme0` to `mme7`.
    MacroAccumulators,
    /// A thread gets a register for its local ids even if it has none.
    PerThreadRegister,
    /// `r0` has the thread's number in its workgroup.
    ThreadNumber,

    // Messages.
    /// The shared functions `ugm`, `ugml`, `tgm` and `slm`.
    LoadStoreCache,
    /// `btd` and `rta`.
    RayTracing,
    /// `vme` and `cre`.
    MotionEstimation,
    /// `ts`, to which a thread sends its end. Without it that goes to the gateway.
    ThreadSpawner,
    /// The option `ExBSO`.
    ExBso,
    /// IGA prints the length of `src1` as a part of an immediate extended descriptor.
    LengthInDescriptor,

    // The scoreboard.
    /// Floats, integers and long numbers have a pipe each, and a distance can name one.
    SeparatePipes,
    /// `math` runs in order, in a pipe of its own.
    MathPipe,
    /// The long pipe also takes 64-bit integers, and whatever has a long source.
    LongSources,
    /// A flag can be overwritten from another pipe while an instruction has yet to read it as a source (oneDNN's
    /// pull request 4079).
    FlagOverwriteErratum,
    /// A `send` frees its sources while two registers of them still wait to be read, and `df` arithmetic can hold those
    /// reads up (oneDNN's pull request 2472, and IGC's `PVCSendWARWA`).
    PayloadOverwriteErratum,

    // Encoding.
    /// The layout for registers of 64 bytes and 32 tokens. Its wider fields displace `AccWrEn` and `Serialize`.
    WideEncoding,
    /// The destination of three sources has a source's offset field. Without it, it starts at a multiple of 8 bytes.
    FineTernaryOffsets,
}

/// All that sets a target apart, but for its tables of compacted instructions.
pub(super) struct Design {
    pub(super) name: &'static str,
    pub(super) iga_platform: &'static str,
    pub(super) ocloc_device: &'static str,
    pub(super) features: u64,
    pub(super) register_bytes: u32,
    pub(super) most_registers: u32,
    pub(super) flag_registers: u8,
    pub(super) simd_widths: &'static [u8],
    pub(super) encodable_tokens: u8,
    pub(super) slm_bytes: u32,
    pub(super) long_pipe_depth: u8,
    pub(super) systolic_depth: u8,
}

const fn set(features: &[Feature]) -> u64 {
    match features {
        [] => 0,
        [first, rest @ ..] => 1 << *first as u32 | set(rest),
    }
}

const DATA_PORT_DESIGNS: u64 = set(&[IntegerDivision, MotionEstimation, ThreadSpawner, LengthInDescriptor]);
const NARROW_DESIGNS: u64 = set(&[GroupPredicates, MacroAccumulators]);
const HIGH_PERFORMANCE: u64 =
    set(&[TernaryIntegers, Madm, Systolic, ExBso, SeparatePipes, FineTernaryOffsets, ThreadNumber]);

pub(super) const GEN12LP: Design = Design {
    name: "gen12lp",
    iga_platform: "12p1",
    ocloc_device: "tgllp",
    features: DATA_PORT_DESIGNS | NARROW_DESIGNS | set(&[StackPointer, PerThreadRegister]),
    register_bytes: 32,
    most_registers: 128,
    flag_registers: 2,
    simd_widths: &[8, 16, 32],
    encodable_tokens: 16,
    slm_bytes: 64 << 10,
    long_pipe_depth: 14,
    systolic_depth: 28,
};

pub(super) const XEHP: Design = Design {
    name: "xehp",
    iga_platform: "12p5",
    ocloc_device: "xe_hp_sdv",
    features: DATA_PORT_DESIGNS | NARROW_DESIGNS | HIGH_PERFORMANCE | set(&[Dpasw, LongSources]),
    most_registers: 256,
    ..GEN12LP
};

pub(super) const XEHPG: Design = Design {
    name: "xehpg",
    iga_platform: "12p71",
    ocloc_device: "dg2",
    features: NARROW_DESIGNS | HIGH_PERFORMANCE | set(&[Dpasw, LongSources, LoadStoreCache, RayTracing]),
    systolic_depth: 32,
    ..XEHP
};

pub(super) const XEHPC: Design = Design {
    name: "xehpc",
    iga_platform: "12p72",
    ocloc_device: "pvc",
    features: HIGH_PERFORMANCE
        | set(&[LoadStoreCache, RayTracing, Macl, ShortFloats, DoubleSystolic])
        | set(&[WholePredicates, NamedBarriers, MathPipe, WideEncoding])
        | set(&[FlagOverwriteErratum, PayloadOverwriteErratum]),
    register_bytes: 64,
    most_registers: 256,
    flag_registers: 4,
    simd_widths: &[16, 32],
    encodable_tokens: 32,
    slm_bytes: 128 << 10,
    // This is iga64's. IGC and nGEN have 14.
    long_pipe_depth: 12,
    systolic_depth: 28,
};
