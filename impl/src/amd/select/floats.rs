//! Float arithmetic, which only the vector unit has.

use wavecheck_amd::banks::File;
use wavecheck_core::program::{Binary, Compare, Convert, Scalar};

use super::Selector;
use crate::amd::builder::Src;

impl Selector<'_> {
    pub(super) fn float_binary(&mut self, op: Binary, ty: Scalar, sources: [Src; 2]) -> Src {
        self.float(&op.keyword()[1..], ty, &sources)
    }

    pub(super) fn float(&mut self, stem: &str, ty: Scalar, sources: &[Src]) -> Src {
        let result = self.make(File::Vector, &format!("v_{stem}_{}", ty.keyword()), sources);
        self.canonical(ty, result)
    }

    pub(super) fn float_convert(&mut self, op: Convert, to: Scalar, a: Src) -> Src {
        let mnemonic = match (op, to) {
            (Convert::SToF, _) => "v_cvt_f32_i32",
            (Convert::UToF, _) => "v_cvt_f32_u32",
            (Convert::FToS, _) => "v_cvt_i32_f32",
            (Convert::FToU, _) => "v_cvt_u32_f32",
            (_, Scalar::F16) => "v_cvt_f16_f32",
            _ => "v_cvt_f32_f16",
        };
        let result = self.make(File::Vector, mnemonic, &[a]);
        if op == Convert::FConvert { self.canonical(to, result) } else { result }
    }

    /// The hardware passes a NaN's payload on, and leaves the upper half of an `f16`'s register alone.
    fn canonical(&mut self, ty: Scalar, result: Src) -> Src {
        let result = self.narrowed(File::Vector, ty, result);
        let is_number = self.compare(Compare::FEq, ty, [result, result]);
        self.choose(File::Vector, is_number, &[result], &[Src::Const(ty.nan())])
    }
}
