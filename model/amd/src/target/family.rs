//! Until every caller asks for a feature.

use Family::*;

use super::Target;

/// GPUs that share an instruction table. Those that share a feature are mostly neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    /// Vega.
    Gfx900,
    Gfx906,
    /// CDNA 1 to 4.
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    /// RDNA 2 to 4.
    Gfx1030,
    Gfx1100,
    Gfx1201,
}

impl Family {
    pub(crate) const COUNT: usize = Gfx1201 as usize + 1;

    /// The others run waves of 64 lanes only, have no `null`, and take no literal in a long instruction.
    pub fn is_rdna(self) -> bool {
        self >= Gfx1030
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub fn sgprs(self) -> u16 {
        if self.is_rdna() { 106 } else { 102 }
    }

    pub fn has_agprs(self) -> bool {
        (Gfx908..=Gfx950).contains(&self)
    }

    /// The AGPRs follow the VGPRs in one file, and every tuple of either starts at an even register.
    pub fn has_unified_vgprs(self) -> bool {
        (Gfx90a..=Gfx950).contains(&self)
    }

    /// A lane's three ids are in `v0`, and not in a register each.
    pub fn packs_item_ids(self) -> bool {
        self.has_unified_vgprs() || self >= Gfx1100
    }

    /// Otherwise a kernel must point `flat_scratch` at its scratch memory itself.
    pub fn sets_up_scratch(self) -> bool {
        matches!(self, Gfx942 | Gfx950 | Gfx1100 | Gfx1201)
    }

    /// An operand can be any byte or half of a register, by SDWA. Later families can name each half.
    pub fn has_sdwa(self) -> bool {
        self < Gfx1100
    }

    /// Where memory has error correction, a load of one half of a register clears the other.
    pub fn loads_keep_halves(self) -> bool {
        self == Gfx900 || self.is_rdna()
    }

    /// A store takes a place among the loads that `vmcnt` counts.
    pub(crate) fn counts_stores_with_loads(self) -> bool {
        !self.is_rdna()
    }

    /// Shared and scalar memory have a counter and a wait instruction each.
    pub fn has_separate_waits(self) -> bool {
        self >= Gfx1201
    }

    /// The workgroup's ids are in `ttmp9` and `ttmp7`.
    pub fn has_group_ids_in_ttmps(self) -> bool {
        self >= Gfx1201
    }

    /// `m0` has the code 124 and `null` 125, where later families have them the other way round.
    pub(crate) fn has_m0_first(self) -> bool {
        self < Gfx1100
    }
}

impl Target {
    pub fn family(self) -> Family {
        match self.table_name() {
            "gfx900" => Gfx900,
            "gfx906" => Gfx906,
            "gfx908" => Gfx908,
            "gfx90a" => Gfx90a,
            "gfx942" => Gfx942,
            "gfx950" => Gfx950,
            "gfx1030" => Gfx1030,
            "gfx1100" => Gfx1100,
            _ => Gfx1201,
        }
    }
}
