//! The GPUs, as data. The sources are AMD's ISA guides, and LLVM's AMDGPUUsage and AMDGPU.td.
//!
//! docs/targets.md says how to add one.

use super::features::Feature::*;
use super::features::Features;

pub(crate) struct Processor {
    /// What LLVM's `-mcpu` takes.
    pub(crate) name: &'static str,
    /// `EF_AMDGPU_MACH`.
    pub(crate) elf_machine: u32,
    pub(crate) design: Design,
}

/// What GPUs that differ only in name have in common.
#[derive(Clone, Copy)]
pub(crate) struct Design {
    /// The instructions are those of `tables/TABLE.rows`.
    pub(crate) table: &'static str,
    pub(crate) features: Features,
    /// The VGPRs of one SIMD, which its waves share, counted in registers of 32 lanes.
    pub(crate) vgpr_file: u16,
    /// How many of those are handed out at a time.
    pub(crate) vgpr_granule: u16,
    /// The most waves that one SIMD holds.
    pub(crate) wave_slots: u16,
    /// The most LDS that a workgroup can have.
    pub(crate) lds_bytes: u32,
    /// `EF_AMDGPU_GENERIC_VERSION`. It is 0 for a real GPU.
    pub(crate) generic_version: u8,
    /// A version of LLVM that has the GPU, if the newest no longer does.
    pub(crate) older_llvm: Option<u32>,
}

impl Design {
    const fn table(self, table: &'static str) -> Design {
        Design { table, ..self }
    }

    /// Code for a generic target runs on several GPUs. It has the instructions that all have, and the errata of any.
    const fn generic(self) -> Design {
        Design { generic_version: 1, ..self }
    }

    /// Some RDNA 3 and 4 GPUs have half as many VGPRs again.
    const fn with_large_file(self) -> Design {
        Design { vgpr_file: 1536, vgpr_granule: 24, ..self }
    }
}

const VEGA: Design = Design {
    table: "gfx900",
    features: Features::NONE
        .with(&[IeeeMode, MemoryBasesRegister, M0BeforeNull, Sdwa, MessageOperations])
        .with(&[Xnack, WaitStates, WideStoreHazard, VcczNeedsWholeWrite, DppMovesShiftedValue, GprIndexing]),
    vgpr_file: 512,
    vgpr_granule: 8,
    wave_slots: 10,
    lds_bytes: 64 << 10,
    generic_version: 0,
    older_llvm: None,
};
const VEGA20: Design = Design { table: "gfx906", features: VEGA.features.with(&[SramEcc]), ..VEGA };
const CDNA1: Design =
    Design { table: "gfx908", features: VEGA20.features.with(&[Agprs, AtomicAddFlushes]), ..VEGA20 };
const CDNA2: Design = Design {
    table: "gfx90a",
    features: CDNA1.features.with(&[UnifiedVgprs, PackedItemIds, KernargPreload]).with(&[
        Shift64Hazard,
        DgemmHidesDependency,
        BackOffBarrier,
    ]),
    vgpr_file: 1024,
    vgpr_granule: 16,
    wave_slots: 8,
    ..CDNA1
};
const CDNA3: Design = Design {
    table: "gfx942",
    features: CDNA2.features.without(&[AtomicAddFlushes, Shift64Hazard, DgemmHidesDependency]).with(&[
        ArchitectedFlatScratch,
        Cdna3Matrix,
        FnuzFloats,
        Fp8SaturatesInfinity,
        MacClearsHighHalf,
        WriteBackL2,
    ]),
    ..CDNA2
};
const EARLY_CDNA3: Design = Design { older_llvm: Some(19), ..CDNA3 };
const CDNA4: Design = Design {
    table: "gfx950",
    features: CDNA3.features.without(&[FnuzFloats]).with(&[Cdna4Matrix]),
    lds_bytes: 160 << 10,
    ..CDNA3
};

const RDNA2: Design = Design {
    table: "gfx1030",
    features: Features::NONE
        .with(&[Wave32, WgpMode, FixedSgprs, IeeeMode, MemoryBasesRegister])
        .with(&[NullRegister, M0BeforeNull, WideConstantBus, Sdwa, HidesZeroSmemOffset])
        .with(&[MessageOperations, DppRowShare, DppMovesShiftedValue, HoldCount, CodeEnd])
        .with(&[CmpxWritesOnlyExec, KeepsHighHalf, HalfWavePermute, BufferOobSelect])
        .with(&[StoreCounter, VmemReturnsByKind, FlatCountsInOrder, BackOffBarrier, AtomicDenormHazard]),
    vgpr_file: 1024,
    vgpr_granule: 16,
    wave_slots: 16,
    ..VEGA
};
const RDNA1: Design = Design {
    table: "gfx1010",
    features: RDNA2.features.without(&[HoldCount]).with(&[Xnack, Rdna1Errata, CmpxPermlaneHazard]),
    vgpr_granule: 8,
    wave_slots: 20,
    ..RDNA2
};
const RDNA3: Design = Design {
    table: "gfx1100",
    features: RDNA2
        .features
        .without(&[M0BeforeNull, Sdwa, MessageOperations, DppMovesShiftedValue, AtomicDenormHazard])
        .with(&[PackedItemIds, ArchitectedFlatScratch, True16, NamesLowHalves, WmmaRepeatsFactors])
        .with(&[ShortBufferFormats, PartialForwardingHazard, MaskWriteHazard, FirstQuietNanWins])
        .with(&[TransUseHazard, CmpxPermlaneHazard]),
    ..RDNA2
};
const RDNA3_5: Design = Design {
    table: "gfx1150",
    features: RDNA3.features.without(&[TransUseHazard]).with(&[ExportPriorityHazard]),
    ..RDNA3
};
const EARLY_RDNA3_5: Design = Design { features: RDNA3_5.features.with(&[PointSampleLoads]), ..RDNA3_5 };
const ANY_RDNA3: Design =
    Design { features: RDNA3.features.with(&[ExportPriorityHazard]), ..RDNA3.generic() };
const RDNA4: Design = Design {
    table: "gfx1201",
    features: RDNA3
        .features
        .without(&[IeeeMode, MemoryBasesRegister, NamesLowHalves, HidesZeroSmemOffset, HalfWavePermute])
        .without(&[WmmaRepeatsFactors, PartialForwardingHazard, MaskWriteHazard, TransUseHazard])
        .with(&[
            ExpertMode,
            VopdSharesSources,
            GroupIdsInTtmps,
            VopdMovePort,
            BufferStrideScale,
            SeparateWaits,
            SgprReadHazard,
        ]),
    ..RDNA3.with_large_file()
};

const fn gpu(name: &'static str, elf_machine: u32, design: Design) -> Processor {
    Processor { name, elf_machine, design }
}

/// The first is the default.
pub(crate) const PROCESSORS: &[Processor] = &[
    gpu("gfx1100", 0x41, RDNA3.with_large_file()),
    gpu("gfx1101", 0x46, RDNA3.with_large_file()),
    gpu("gfx1102", 0x47, RDNA3),
    gpu("gfx1103", 0x44, RDNA3),
    gpu("gfx900", 0x2c, VEGA),
    gpu("gfx902", 0x2d, VEGA),
    gpu("gfx909", 0x31, VEGA),
    gpu("gfx90c", 0x32, VEGA),
    gpu("gfx906", 0x2f, VEGA20),
    gpu("gfx908", 0x30, CDNA1),
    gpu("gfx90a", 0x3f, Design { features: CDNA2.features.with(&[MatrixFlushesHalves]), ..CDNA2 }),
    gpu("gfx940", 0x40, EARLY_CDNA3),
    gpu("gfx941", 0x4b, EARLY_CDNA3),
    gpu("gfx942", 0x4c, CDNA3),
    gpu("gfx950", 0x4f, CDNA4),
    gpu("gfx1010", 0x33, RDNA1),
    gpu("gfx1011", 0x34, RDNA1.table("gfx1011")),
    gpu("gfx1012", 0x35, RDNA1.table("gfx1011")),
    gpu("gfx1030", 0x36, RDNA2),
    gpu("gfx1031", 0x37, RDNA2),
    gpu("gfx1032", 0x38, RDNA2),
    gpu("gfx1033", 0x39, RDNA2),
    gpu("gfx1034", 0x3e, RDNA2),
    gpu("gfx1035", 0x3d, RDNA2),
    gpu("gfx1036", 0x45, RDNA2),
    gpu("gfx1150", 0x43, EARLY_RDNA3_5),
    gpu("gfx1151", 0x4a, EARLY_RDNA3_5.with_large_file()),
    gpu("gfx1152", 0x55, EARLY_RDNA3_5),
    gpu("gfx1153", 0x58, RDNA3_5),
    gpu("gfx1200", 0x48, RDNA4),
    gpu("gfx1201", 0x4e, RDNA4),
    gpu("gfx9-generic", 0x51, VEGA.table("gfx9-generic").generic()),
    gpu("gfx9-4-generic", 0x5f, CDNA3.table("gfx9-4-generic").generic()),
    gpu("gfx10-1-generic", 0x52, RDNA1.generic()),
    gpu("gfx10-3-generic", 0x53, RDNA2.generic()),
    gpu("gfx11-generic", 0x54, ANY_RDNA3),
    gpu("gfx12-generic", 0x59, RDNA4.generic()),
];
