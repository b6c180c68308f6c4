//! A function's calling convention, and which registers outlive a call.

use wavecheck_core::lanes::WaveSize;

use super::{LOW_VGPRS, Tuple};
use crate::banks::{File, VCC};

#[derive(Clone, Debug, Default)]
pub struct Abi {
    /// Whether the hardware starts the function.
    pub is_entry: bool,
    pub convention: Convention,
    /// None if the module has no triple.
    pub system: Option<System>,
    /// What the function owes its caller. None for a kernel, and for a convention that is not known.
    pub owes: Option<Preserved>,
    /// Whether LLVM may leave it to this function's callers to save their registers. It does that where
    /// it compiles the callers afterwards and shows them what was used, but not when it goes through MIR.
    pub may_skip_saving: bool,
    /// Whether image instructions get helper lanes for their derivatives: in a pixel shader, unless it is for llc's generic GPU.
    pub has_derivatives: bool,
    /// As its target features say.
    pub wave: Option<WaveSize>,
    pub architected_flat_scratch: Option<bool>,
    pub enables_flat_scratch: bool,
    /// Whether it uses `llvm.amdgcn.init.whole.wave`, by which a chain function takes the inactive lanes for itself.
    pub takes_whole_wave: bool,
    /// With dynamic VGPRs on a compute queue, the trap handler has so many bytes at the start of each lane's scratch memory.
    pub reserved_scratch: u32,
    /// The high half of the address of PAL's global information table, if that is fixed.
    pub table_address_high: Option<u32>,
    pub scratch_arguments: ScratchArguments,
}

/// The conventions that find their scratch memory, or treat lanes, in ways of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    Kernel,
    ComputeShader,
    /// A hull or geometry shader, which the hardware may merge with the stage before it.
    MergeableShader,
    /// It is jumped to and never returns, so its stack starts at 0. `amdgpu_cs_chain_preserve` passes on the active lanes of its VGPRs.
    Chain {
        preserves: bool,
    },
    /// It turns every lane on, and gives the inactive ones back as they were.
    WholeWave,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Hsa,
    Mesa,
    Pal,
    Other,
}

/// The preloaded registers by which a kernel or a shader finds its scratch memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScratchArguments {
    pub descriptor: Option<Tuple>,
    pub implicit_buffer: Option<Tuple>,
    pub wave_offset: Option<Tuple>,
    pub flat_scratch_init: Option<Tuple>,
}

/// The register mask of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallMask {
    Convention(Preserved),
    /// The registers that interprocedural allocation has found the callee to keep.
    Listed(Vec<Tuple>),
    Unknown,
}

/// The registers that a callee must give back as it got them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preserved {
    pub sgprs: SavedSgprs,
    pub vgprs: bool,
    pub agprs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavedSgprs {
    None,
    /// Those of the C and fast conventions.
    Standard,
    /// The same before LLVM 21, which gave callers every other eight.
    Unstriped,
    /// Those of `amdgpu_gfx`.
    Graphics,
}

impl Preserved {
    /// The same on a GPU whose callees keep AGPRs too.
    pub fn with_agprs(self) -> Preserved {
        Preserved { agprs: self.vgprs, ..self }
    }

    pub fn contains(self, file: File, register: u16) -> bool {
        match (file, self.sgprs) {
            (File::Scalar, SavedSgprs::Standard) => {
                matches!(register, 30..40 | 96..VCC) || (48..96).contains(&register) && register % 16 < 8
            }
            (File::Scalar, SavedSgprs::Unstriped) => (30..VCC).contains(&register),
            (File::Scalar, SavedSgprs::Graphics) => matches!(register, 4..32 | 64..VCC),
            (File::Vector, _) => self.vgprs && (40..LOW_VGPRS).contains(&register) && register % 16 >= 8,
            (File::Accumulator, _) => self.agprs && register >= 32,
            (File::Scalar, SavedSgprs::None) | (File::Condition, _) => false,
        }
    }
}
