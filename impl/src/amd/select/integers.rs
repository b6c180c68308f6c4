//! Integer arithmetic, on either unit.

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::target::Feature;
use wavecheck_core::program::{Binary, Compare, Convert, Scalar, Type, Unary, ValueId};

use super::Selector;
use crate::amd::builder::{Extras, Src};
use crate::control::Select;

const ONES: Src = Src::Const(u32::MAX as u64);

/// The scalar and the vector instruction for an operation on 32 bits.
pub(super) fn word_mnemonics(op: Binary) -> [&'static str; 2] {
    match op {
        Binary::Add => ["s_add_i32", "v_add_nc_u32"],
        Binary::Sub => ["s_sub_u32", "v_sub_nc_u32"],
        Binary::Mul => ["s_mul_i32", "v_mul_lo_u32"],
        Binary::And => ["s_and_b32", "v_and_b32"],
        Binary::Or => ["s_or_b32", "v_or_b32"],
        Binary::Xor => ["s_xor_b32", "v_xor_b32"],
        Binary::Shl => ["s_lshl_b32", "v_lshlrev_b32"],
        Binary::LShr => ["s_lshr_b32", "v_lshrrev_b32"],
        Binary::AShr => ["s_ashr_i32", "v_ashrrev_i32"],
        Binary::SMin => ["s_min_i32", "v_min_i32"],
        Binary::SMax => ["s_max_i32", "v_max_i32"],
        Binary::UMin => ["s_min_u32", "v_min_u32"],
        Binary::UMax => ["s_max_u32", "v_max_u32"],
        Binary::FAdd | Binary::FSub | Binary::FMul => unreachable!("these are not on integers"),
    }
}

impl Selector<'_> {
    /// An operation on 32 bits.
    pub(super) fn word(&mut self, op: Binary, file: File, a: Src, b: Src) -> Src {
        let [scalar, vector] = word_mnemonics(op);
        // The short vector forms take a scalar only as their first source, and shifts have the amount there.
        let swaps = is_shift(op) || op != Binary::Sub && self.code.file(b) == File::Scalar;
        match file {
            File::Scalar => self.make(file, scalar, &[a, b]),
            _ => self.make(file, vector, &if swaps { [b, a] } else { [a, b] }),
        }
    }

    /// The low bits of a dword that a `ty` has, with zeros above them.
    pub(super) fn narrowed(&mut self, file: File, ty: Scalar, src: Src) -> Src {
        if ty.bits() < 32 { self.word(Binary::And, file, src, Src::Const(ty.mask())) } else { src }
    }

    /// A narrow integer with its sign above it. Any other stays as it is.
    pub(super) fn sign_extended(&mut self, file: File, ty: Scalar, src: Src) -> Src {
        match (file, src) {
            _ if ty.bits() >= 32 => src,
            (_, Src::Const(bits)) => Src::Const(ty.signed(bits) as u64).dword(0),
            (File::Scalar, _) => self.make(file, &format!("s_sext_i32_i{}", ty.bits()), &[src]),
            _ => self.make(file, "v_bfe_i32", &[src, Src::Const(0), Src::Const(ty.bits().into())]),
        }
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Scalar, file: File, a: Src) -> Src {
        let sign = 1 << (ty.bits() - 1);
        match (op, file) {
            (Unary::Not, _) => self.binary(Binary::Xor, ty, file, [a, Src::Const(ty.mask())]),
            (Unary::Neg, _) => self.binary(Binary::Sub, ty, file, [Src::Const(0), a]),
            (Unary::FNeg, _) => self.word(Binary::Xor, file, a, Src::Const(sign)),
            (Unary::FAbs, _) => self.word(Binary::And, file, a, Src::Const(sign - 1)),
            (Unary::Popcount, _) => {
                let dwords = ty.bits().div_ceil(32) as u16;
                let count = match file {
                    File::Scalar => self.make(file, &format!("s_bcnt1_i32_b{}", 32 * dwords), &[a]),
                    _ => (0..dwords).fold(Src::Const(0), |sum, index| {
                        self.make(file, "v_bcnt_u32_b32", &[a.dword(index), sum])
                    }),
                };
                self.joined(file, &[count, Src::Const(0)][..dwords.into()])
            }
        }
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Scalar, file: File, [mut a, mut b]: [Src; 2]) -> Src {
        if ty == Scalar::I64 {
            return self.wide(op, file, a, b);
        }
        if is_shift(op) && ty.bits() < 32 {
            b = self.word(Binary::And, file, b, Src::Const((ty.bits() - 1).into()));
        }
        if let Binary::AShr | Binary::SMin | Binary::SMax = op {
            a = self.sign_extended(file, ty, a);
        }
        if let Binary::SMin | Binary::SMax = op {
            b = self.sign_extended(file, ty, b);
        }
        let result = self.word(op, file, a, b);
        let keeps_zeros =
            matches!(op, Binary::And | Binary::Or | Binary::Xor | Binary::LShr | Binary::UMin | Binary::UMax);
        if keeps_zeros { result } else { self.narrowed(file, ty, result) }
    }

    fn wide(&mut self, op: Binary, file: File, a: Src, b: Src) -> Src {
        let ([a_low, a_high], [b_low, b_high]) = ([0, 1].map(|it| a.dword(it)), [0, 1].map(|it| b.dword(it)));
        let mut extreme = |compare| {
            let a_wins = self.compare(compare, Scalar::I64, [a, b]);
            self.choose(file, a_wins, &[a_low, a_high], &[b_low, b_high])
        };
        let halves = match op {
            Binary::SMin => return extreme(Compare::SLt),
            Binary::SMax => return extreme(Compare::SGt),
            Binary::UMin => return extreme(Compare::ULt),
            Binary::UMax => return extreme(Compare::UGt),
            Binary::Shl | Binary::LShr | Binary::AShr => {
                let (stem, ty) = if op == Binary::AShr {
                    ("ashr", "i64")
                } else {
                    (if op == Binary::Shl { "lshl" } else { "lshr" }, "b64")
                };
                return match file {
                    File::Scalar => self.code.make(file, 2 * DWORD, &format!("s_{stem}_{ty}"), &[a, b_low]),
                    _ => self.code.make(file, 2 * DWORD, &format!("v_{stem}rev_{ty}"), &[b_low, a]),
                };
            }
            Binary::Add | Binary::Sub if file == File::Scalar => {
                let [low, high] =
                    if op == Binary::Add { ["s_add_u32", "s_addc_u32"] } else { ["s_sub_u32", "s_subb_u32"] };
                [self.make(file, low, &[a_low, b_low]), self.make(file, high, &[a_high, b_high])]
            }
            Binary::Add | Binary::Sub => {
                let (carry, stem) = (self.new_mask(), op.keyword());
                let low = self.make(file, &format!("v_{stem}_co_u32"), &[carry, a_low, b_low]);
                let unused = if self.code.selected.options.target.has(Feature::NullRegister) {
                    Src::NULL
                } else {
                    self.new_mask()
                };
                [low, self.make(file, &format!("v_{stem}_co_ci_u32"), &[unused, a_high, b_high, carry])]
            }
            Binary::Mul => {
                let [low, carried] = self.full_product(file, a_low, b_low);
                let crossed =
                    [(a_low, b_high), (a_high, b_low)].map(|(a, b)| self.word(Binary::Mul, file, a, b));
                [low, crossed.into_iter().fold(carried, |sum, term| self.word(Binary::Add, file, sum, term))]
            }
            _ => [(a_low, b_low), (a_high, b_high)].map(|(a, b)| self.word(op, file, a, b)),
        };
        self.joined(file, &halves)
    }

    fn full_product(&mut self, file: File, a: Src, b: Src) -> [Src; 2] {
        if file == File::Scalar {
            return ["s_mul_i32", "s_mul_hi_u32"].map(|mnemonic| self.make(file, mnemonic, &[a, b]));
        }
        let (product, carry) = (Src::from(self.code.value(file, 2 * DWORD)), self.new_mask());
        self.code.emit("v_mad_u64_u32", &[product, carry, a, b, Src::Const(0)], Extras::default());
        [0, 1].map(|index| product.dword(index))
    }

    /// Extends or truncates.
    pub(super) fn resize(&mut self, op: Convert, a: ValueId, to: Scalar, file: File) -> Src {
        let (from, src, is_signed) = (self.ty(a), self.get(a), op == Convert::SExt);
        let low = match from {
            Type::I1 => {
                self.choose(file, src, &[if is_signed { ONES } else { Src::Const(1) }], &[Src::Const(0)])
            }
            _ if is_signed => self.sign_extended(file, from.scalar(), src),
            _ => src.dword(0),
        };
        if to != Scalar::I64 {
            return if op == Convert::ZExt { low } else { self.narrowed(file, to, low) };
        }
        let high = if is_signed { self.word(Binary::AShr, file, low, Src::Const(31)) } else { Src::Const(0) };
        self.joined(file, &[low, high])
    }
}

fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::Shl | Binary::LShr | Binary::AShr)
}
