//! Truth values, which are lane masks.

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{Compare, Scalar};

use super::{Dwords, Selector};
use crate::amd::builder::{Extras, Src};
use crate::control::{Logic, Select};

impl Selector<'_> {
    pub(super) fn wave(&self) -> WaveSize {
        self.code.selected.options.wave
    }

    pub(super) fn all_lanes(&self) -> Src {
        Src::Const(self.wave().all().0)
    }

    /// All lanes if `scc` is `wanted`, and otherwise none.
    fn mask_of_scc(&mut self, wanted: bool) -> Src {
        let (result, all, none) = (self.new_mask(), self.all_lanes(), Src::Const(0));
        let operands = if wanted { [result, all, none] } else { [result, none, all] };
        self.code.emit(&format!("s_cselect_b{}", self.wave().lanes()), &operands, Extras::default());
        result
    }

    pub(super) fn ballot(&mut self, mask: Src) -> Src {
        let running = self.logic(Logic::And, &[mask, Src::EXEC]);
        if self.wave() == WaveSize::W64 {
            running
        } else {
            self.joined(File::Scalar, &[running, Src::Const(0)])
        }
    }

    pub(super) fn vote(&mut self, of_all: bool, mask: Src) -> Src {
        self.logic(if of_all { Logic::AndNot } else { Logic::And }, &[Src::EXEC, mask]);
        self.mask_of_scc(!of_all)
    }

    pub(super) fn compare(&mut self, op: Compare, ty: Scalar, mut sources: [Src; 2]) -> Src {
        let (kind, relation) = match op.keyword() {
            "fne" => ('f', "neq"),
            word if word.len() == 2 => ('u', word),
            word => (if word.starts_with('s') { 'i' } else { char::from(word.as_bytes()[0]) }, &word[1..]),
        };
        let is_scalar = sources.iter().all(|&src| self.code.file(src) == File::Scalar);
        if kind == 'i' {
            sources = sources
                .map(|src| self.sign_extended(if is_scalar { File::Scalar } else { File::Vector }, ty, src));
        }
        if is_scalar && kind != 'f' && ty != Scalar::I64 {
            let relation = if relation == "ne" { "lg" } else { relation };
            self.code.emit(&format!("s_cmp_{relation}_{kind}32"), &sources, Extras::default());
            return self.mask_of_scc(true);
        }
        let bits = if kind == 'f' { ty.bits() } else { ty.bits().max(32) };
        self.code.make_mask(&format!("v_cmp_{relation}_{kind}{bits}"), &sources)
    }

    /// The dwords `if_set` where `mask` holds, and `if_clear` elsewhere.
    pub(super) fn choose(&mut self, file: File, mask: Src, if_set: &[Src], if_clear: &[Src]) -> Src {
        if file == File::Scalar {
            self.test(mask);
        }
        let choose = |(&if_set, &if_clear): (&Src, &Src)| match file {
            File::Scalar => self.code.make(file, DWORD, "s_cselect_b32", &[if_set, if_clear]),
            _ => self.code.make(file, DWORD, "v_cndmask_b32", &[if_clear, if_set, mask]),
        };
        let dwords: Dwords = if_set.iter().zip(if_clear).map(choose).collect();
        self.joined(file, &dwords)
    }
}
