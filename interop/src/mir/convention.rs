//! Which registers outlive a call. MIR gives only the name of the set.

use wavecheck_amd::banks::{File, VCC};

use super::module::Function;
use super::register::LOW_VGPRS;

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
    /// The same before LLVM 21, which gave callers every other eight.
    Unstriped,
    /// Those of `amdgpu_gfx`.
    Graphics,
}

impl Preserved {
    /// By the name of a call's register mask.
    fn named(mask: &str, is_striped: bool) -> Option<Preserved> {
        let (name, agprs) = mask.strip_suffix("_gfx90ainsts").map_or((mask, false), |name| (name, true));
        let scalars = match name {
            "csr_amdgpu" if is_striped => Scalars::Standard,
            "csr_amdgpu" => Scalars::Unstriped,
            "csr_amdgpu_si_gfx" => Scalars::Graphics,
            "csr_amdgpu_noregs" => Scalars::None,
            _ => return None,
        };
        Some(Preserved { scalars, vgprs: scalars != Scalars::None, agprs })
    }

    /// The same on gfx90a and later, whose callees keep AGPRs too.
    pub(super) fn with_agprs(self) -> Preserved {
        Preserved { agprs: self.vgprs, ..self }
    }

    pub(super) fn contains(self, file: File, register: u16) -> bool {
        match (file, self.scalars) {
            (File::Scalar, Scalars::Standard) => {
                matches!(register, 30..40 | 96..VCC) || (48..96).contains(&register) && register % 16 < 8
            }
            (File::Scalar, Scalars::Unstriped) => (30..VCC).contains(&register),
            (File::Scalar, Scalars::Graphics) => matches!(register, 4..32 | 64..VCC),
            (File::Vector, _) => self.vgprs && (40..LOW_VGPRS).contains(&register) && register % 16 >= 8,
            (File::Accumulator, _) => self.agprs && register >= 32,
            (File::Scalar, Scalars::None) | (File::Condition, _) => false,
        }
    }
}

impl Function<'_> {
    /// What a call with this register mask preserves.
    pub(super) fn preserved_by(&self, mask: &str) -> Option<Preserved> {
        // The release that changed the convention renamed a field and changed the data layout.
        // With `-simplify-mir` the field is left out.
        let has = |key| self.field(&[key]).is_some();
        Preserved::named(mask, has("hasEHContTarget") || !has("hasEHCatchret") && !self.has_old_layout)
    }

    /// What it owes its caller. None for a kernel, and for a convention that is not known.
    pub(super) fn owes(&self) -> Option<Preserved> {
        match self.attributes.convention {
            _ if self.is_entry() => None,
            None => self.preserved_by("csr_amdgpu"),
            Some("amdgpu_gfx") => self.preserved_by("csr_amdgpu_si_gfx"),
            Some(_) => None,
        }
    }
}
