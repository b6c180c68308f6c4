//! What one GPU has and another lacks. Code asks for a feature, and never for a GPU or a generation.
//!
//! Which instructions exist is no feature: the instruction table says that. A name in brackets is LLVM's.

macro_rules! features {
    ($($(#[doc = $doc:literal])+ $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature {
            $($(#[doc = $doc])+ $name,)*
        }

        impl Feature {
            /// The feature that a data file names, spelled as here.
            pub fn named(name: &str) -> Option<Feature> {
                match name {
                    $(stringify!($name) => Some(Feature::$name),)*
                    _ => None,
                }
            }
        }
    };
}

features! {
    // Waves and register files.
    /// Waves have 32 lanes or 64. Without it they have 64.
    Wave32,
    /// A workgroup can spread over two compute units.
    WgpMode,
    /// Every wave has 106 SGPRs, whatever its descriptor says. Without it there are 102, and `flat_scratch` and
    /// `xnack_mask` are operands above them.
    FixedSgprs,
    /// Accumulation registers, for matrix instructions.
    Agprs,
    /// The AGPRs follow the VGPRs in one file, and every tuple of either starts at an even register.
    UnifiedVgprs,

    // How a wave starts.
    /// A lane's three ids are in `v0`, and not in a register each.
    PackedItemIds,
    /// The workgroup's ids are in `ttmp9` and `ttmp7`.
    GroupIdsInTtmps,
    /// The hardware points `flat_scratch` at the wave's scratch memory. Without it a kernel must.
    ArchitectedFlatScratch,
    /// The first arguments can be loaded into user SGPRs before a wave starts.
    KernargPreload,
    /// The mode register has the bits `ieee` and `dx10_clamp`.
    IeeeMode,
    /// `s_getreg_b32` can read the bases of the LDS and scratch apertures.
    MemoryBasesRegister,

    // Operands and syntax.
    /// The operand `null`.
    NullRegister,
    /// `m0` has the code 124 and `null` 125. Without it they are the other way round.
    M0BeforeNull,
    /// A vector instruction can read two SGPRs or literals, and not only one.
    WideConstantBus,
    /// An operand can be any byte or half of a register.
    Sdwa,
    /// An operand can name a half of a VGPR, as in `v0.h`.
    True16,
    /// LLVM's text names the low half too, as `v0.l`.
    NamesLowHalves,
    /// LLVM's text leaves out a scalar load's offset of 0 after `null`.
    HidesZeroSmemOffset,
    /// A message has an operation and a stream, above four bits for itself.
    MessageOperations,
    /// The DPP controls from 0x150 are `row_share`. Without it they are `row_newbcast`, if anything.
    DppRowShare,
    /// In a VOPD pair of two moves, the second reads its source through another port.
    VopdMovePort,
    /// `s_waitcnt_depctr` has the field `hold_cnt`.
    HoldCount,
    /// The halves of a VOPD pair may read the same VGPR. LLVM 22 refuses that, and later versions emit it.
    VopdSharesSources,
    /// Code is padded with `s_code_end`.
    CodeEnd,

    // What instructions do.
    /// `v_cmpx` writes only exec, and no mask beside it. \[NoSdstCMPX\]
    CmpxWritesOnlyExec,
    /// Every 16-bit result leaves the other half of its register alone. Without it most clear it.
    KeepsHighHalf,
    /// `v_mac_f16`, `v_madak_f16` and `v_madmk_f16` clear it too, as the pseudocode of CDNA has it.
    MacClearsHighHalf,
    /// `fp8` and `bf8` are the "fnuz" formats. Without it they are those of the Open Compute Project.
    FnuzFloats,
    /// Under `FP16_OVFL`, a conversion to `fp8` or `bf8` makes even an infinity the greatest number.
    Fp8SaturatesInfinity,
    /// Of two NaNs that do not signal, `v_min_f32` and its kin give the first. Without it they give the second.
    FirstQuietNanWins,
    /// The mode register can have vector instructions indexed or skipped, and points into a stack of branches.
    GprIndexing,
    /// DPP moves the value that a reversed shift shifts, and not its amount.
    DppMovesShiftedValue,
    /// `ds_bpermute_b32` reaches only the 32 lanes of its half of a wave.
    HalfWavePermute,
    /// A buffer's descriptor chooses how its bounds are checked.
    BufferOobSelect,
    /// A buffer's format has six bits, and its descriptor gives the size of a swizzled element.
    ShortBufferFormats,
    /// A buffer's descriptor has a factor for its stride.
    BufferStrideScale,
    /// Memory can have error correction, and a d16 load then clears the other half of its register.
    SramEcc,
    /// An access that meets a page fault can be replayed.
    Xnack,
    /// Each half of the wave holds all of a WMMA's factors. Without it the lanes share them out.
    WmmaRepeatsFactors,
    /// An atomic sum of `f32`s in global memory flushes denormals. It is the opposite of
    /// \[MemoryAtomicFAddF32DenormalSupport\].
    AtomicAddFlushes,
    /// An MFMA of `f16` or `bf16` flushes denormals. PyTorch's notes on numerical accuracy say so of the MI200.
    MatrixFlushesHalves,
    /// Each die has an L2 cache of its own, which a release must write back. `sc0` and `sc1` give an access its scope.
    WriteBackL2,
    /// The matrix unit of CDNA 3: f32 products have a pipe of their own, and the others take half the passes.
    Cdna3Matrix,
    /// The matrix unit of CDNA 4: f64 products take twice the passes.
    Cdna4Matrix,

    // Counters.
    /// Stores have a counter of their own. Without it `vmcnt` counts them among the loads. \[Vscnt\]
    StoreCounter,
    /// Loads, samples and ray intersections return in order only among their own kind.
    VmemReturnsByKind,
    /// A flat access leaves both of its counters in order. \[FlatLgkmVMemCountInOrder\]
    FlatCountsInOrder,
    /// LDS, scalar memory, samples and ray intersections have a counter and a wait instruction each.
    SeparateWaits,

    // Dependencies that the hardware does not see.
    /// Software keeps dependent instructions apart by wait states. It is the opposite of \[NoDataDepHazard\].
    WaitStates,
    /// A store of more than two dwords reads its data after the next instruction has begun.
    WideStoreHazard,
    /// In waves of 64 lanes, a result that is forwarded across a write of exec may be partly stale.
    PartialForwardingHazard,
    /// In waves of 64 lanes, a scalar write may overtake a vector instruction's read of a lane mask.
    MaskWriteHazard,
    /// Once a vector instruction has read an SGPR, a later read may miss a write to it.
    SgprReadHazard,
    /// A vector instruction may miss a transcendental's result that is a few instructions old.
    TransUseHazard,
    /// `v_permlane` may miss the exec of a `v_cmpx` just before it.
    CmpxPermlaneHazard,
    /// A float atomic may see a denormal mode that is set just after it.
    AtomicDenormHazard,
    /// A 64-bit shift reads past its amount's register, which must not be the wave's last.
    Shift64Hazard,
    /// A DGEMM hides the dependency of the next memory instruction on the previous vector instruction.
    DgemmHidesDependency,
    /// `vccz` follows only writes of all of `vcc`.
    VcczNeedsWholeWrite,
    /// Exports may hang unless the wave then lowers its priority.
    ExportPriorityHazard,
    /// A point sample may be done as a load, and so return out of the order of samples.
    PointSampleLoads,
    /// A wave at a barrier can take an exception from a memory access that is still in flight.
    BackOffBarrier,
    /// The register `SCHED_MODE` can switch off the checks between vector and memory instructions.
    ExpertMode,
    /// The errata of RDNA 1, which `hazards --explain` lists.
    Rdna1Errata,
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(u128);

impl Features {
    pub const NONE: Features = Features(0);

    pub const fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    pub const fn with(self, features: &[Feature]) -> Features {
        match features {
            [] => self,
            [first, rest @ ..] => Features(self.0 | 1 << *first as u32).with(rest),
        }
    }

    pub const fn without(self, features: &[Feature]) -> Features {
        Features(self.0 & !Features::NONE.with(features).0)
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub const fn sgprs(self) -> u16 {
        if self.has(Feature::FixedSgprs) { 106 } else { 102 }
    }
}
