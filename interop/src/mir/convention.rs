//! Which registers outlive a call. MIR gives only the name of the set.

use wavecheck_amd::banks::{File, VCC};

/// The registers that a callee must give back as it got them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Preserved {
    scalars: Scalars,
    vgprs: bool,
    agprs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scalars {
    None,
    /// Those of the C and fast conventions.
    Standard,
    /// Those of `amdgpu_gfx`.
    Graphics,
}

impl Preserved {
    /// By the name of a call's register mask.
    pub(super) fn named(mask: &str) -> Option<Preserved> {
        let (name, agprs) = mask.strip_suffix("_gfx90ainsts").map_or((mask, false), |name| (name, true));
        let scalars = match name {
            "csr_amdgpu" => Scalars::Standard,
            "csr_amdgpu_si_gfx" => Scalars::Graphics,
            "csr_amdgpu_noregs" => Scalars::None,
            _ => return None,
        };
        Some(Preserved { scalars, vgprs: scalars != Scalars::None, agprs })
    }

    /// What a function of this calling convention owes its caller.
    pub(super) fn by_callee(convention: Option<&str>) -> Option<Preserved> {
        match convention {
            None => Preserved::named("csr_amdgpu"),
            Some("amdgpu_gfx") => Preserved::named("csr_amdgpu_si_gfx"),
            Some(_) => None,
        }
    }

    pub(super) fn contains(self, file: File, register: u16) -> bool {
        match (file, self.scalars) {
            (File::Scalar, Scalars::Standard) => {
                matches!(register, 30..40 | 96..VCC) || (48..96).contains(&register) && register % 16 < 8
            }
            (File::Scalar, Scalars::Graphics) => matches!(register, 4..32 | 64..VCC),
            (File::Vector, _) => self.vgprs && register >= 40 && register % 16 >= 8,
            (File::Accumulator, _) => self.agprs && register >= 32,
            (File::Scalar, Scalars::None) | (File::Condition, _) => false,
        }
    }
}
