//! The one-lane functions, each with the words that name it in the instruction tables.
//!
//! The build script includes this file, so it uses nothing else of the crate.

use serde::{Deserialize, Serialize};

/// What an arithmetic instruction computes in one lane, on any target and in any encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    Logic(Logic, Width),
    /// Also sets SCC if the result is not zero.
    ScalarLogic(Logic, Width),
    /// Bit `4a + 2b + c` of the table is the result for those bits of the sources.
    TruthTable(u8, Width),
    Integer(IntegerOp, Integer),
    IntegerExtreme(Extreme, Integer),
    CompareIntegers(Test, Integer),
    /// Of the elements of this many bits in two words. Each of those, and the sum, is signed or not.
    Dot(u8, [bool; 3]),
    SaturatingDot(u8, [bool; 3]),
    Vector(VectorOp),
    Saturating(VectorOp),
    Scalar(ScalarOp),
    ScalarBits(BitOp, Width),
    Atomic(AtomicOp, Width),
    Float(FloatOp, Precision),
    FloatExtreme(Extreme, NanRule, Precision),
    CompareFloats(Test, Precision),
    MixedFloat(MixedOp),
    Convert(Conversion),
    Recode(Recoding),
    FloatDot(FloatDot),
}

/// The conversion of one element to or from a float of 8 bits or fewer, or one that rounds stochastically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recoding {
    pub from: Format,
    pub to: Format,
    pub is_scaled: bool,
    /// It rounds stochastically, once its seed has gone so many times through `v_prng_b32`.
    pub draws: Option<u8>,
    pub saturation: Saturation,
}

/// What becomes the greatest number, and no infinity or NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Saturation {
    None,
    Finite,
    All,
}

/// An addend, plus the products of the floats in two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FloatDot {
    pub factors: [Format; 2],
    pub sum: Format,
    /// Bit `2n + h` of these three applies to half `h` of source `n`. A swapped half is read from the other one.
    pub swapped: u8,
    pub absolute: u8,
    pub negated: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Test {
    Is(Relation),
    IsNot(Relation),
}

/// Declares enums whose variants have names in the tables.
macro_rules! named {
    ($($(#[$about:meta])* $list:ident { $($(#[$note:meta])* $variant:ident $(= $names:pat)?,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $list {
            $($(#[$note])* $variant,)*
        }

        impl $list {
            pub const ALL: &[$list] = &[$($list::$variant),*];

            pub fn named(name: &str) -> Option<$list> {
                match name {
                    $($($names => Some($list::$variant),)?)*
                    _ => None,
                }
            }
        }
    )*};
}

named! {
    Width {
        B16 = "b16" | "u16",
        B32 = "b32" | "u32",
        B64 = "b64" | "u64",
    }

    Integer {
        U16 = "u16" | "b16",
        I16 = "i16",
        U32 = "u32" | "b32",
        I32 = "i32",
        U64 = "u64" | "b64",
        I64 = "i64",
    }

    Precision {
        F16 = "f16",
        F32 = "f32",
        F64 = "f64",
    }

    Format {
        F32 = "f32",
        F16 = "f16",
        Bf16 = "bf16",
        Fp8 = "fp8",
        Bf8 = "bf8",
        Fp8Fnuz,
        Bf8Fnuz,
        Fp6 = "fp6",
        Bf6 = "bf6",
        Fp4 = "fp4",
    }

    /// What moves and mask sequences are made of.
    Logic {
        Move = "mov" | "accvgpr",
        Not = "not",
        And = "and",
        Or = "or",
        Xor = "xor",
        Nand = "nand",
        Nor = "nor",
        Xnor = "xnor",
        AndNotFirst = "and_not0",
        AndNotSecond = "and_not1",
        OrNotFirst = "or_not0",
        OrNotSecond = "or_not1",
        FirstIfFlag = "cselect" | "cmov",
        SecondIfFlag = "cndmask",
    }

    IntegerOp {
        Add = "add" | "add_nc",
        Sub = "sub" | "sub_nc",
        SubRev = "subrev_nc" | "rsub",
        Mul = "mul" | "mul_lo",
        Mad = "mad" | "mad_legacy",
        ShlRev = "lshlrev",
        ShrRev = "lshrrev" | "ashrrev",
        SaturatingAdd,
        SaturatingSub = "csub" | "sub_clamp",
        SaturatingSubRev,
        SaturatingMad,
    }

    Extreme {
        Min = "min" | "minimum",
        Max = "max" | "maximum",
        Min3 = "min3" | "minimum3",
        Max3 = "max3" | "maximum3",
        MinMax = "minmax" | "minimummaximum",
        MaxMin = "maxmin" | "maximumminimum",
        Med3 = "med3",
    }

    /// Which NaNs win against a number, by how the name ends.
    NanRule {
        Signalling,
        Never = "num",
        Always = "mum" | "mum3",
    }

    /// None of these holds of a NaN.
    Relation {
        Never = "f",
        Less = "lt",
        Equal = "eq",
        LessOrEqual = "le",
        Greater = "gt",
        LessOrGreater = "lg",
        GreaterOrEqual = "ge",
        Ordered = "o",
    }

    /// Integer operations whose names give the type of each operand.
    VectorOp {
        Or3 = "or3_b32",
        Xor3 = "xor3_b32",
        AndOr = "and_or_b32",
        Bfi = "bfi_b32",
        Bfrev = "bfrev_b32",
        Pack = "pack_b32_f16",
        ShlOr = "lshl_or_b32",
        BfeU32 = "bfe_u32",
        BfeI32 = "bfe_i32",
        Bfm = "bfm_b32",
        AlignBit = "alignbit_b32",
        AlignByte = "alignbyte_b32",
        Perm = "perm_b32",
        AddCarryOut = "add_co_u32",
        SubBorrowOut = "sub_co_u32",
        SubRevBorrowOut = "subrev_co_u32",
        AddWithCarry = "add_co_ci_u32",
        SubWithBorrow = "sub_co_ci_u32",
        SubRevWithBorrow = "subrev_co_ci_u32",
        Add3 = "add3_u32",
        XorAdd = "xad_u32",
        ShlAddU32 = "lshl_add_u32",
        ShlAddU64 = "lshl_add_u64",
        AddShl = "add_lshl_u32",
        MulU24 = "mul_u32_u24",
        MulI24 = "mul_i32_i24",
        MadU24 = "mad_u32_u24",
        MadI24 = "mad_i32_i24",
        MadU32U16 = "mad_u32_u16",
        MadI32I16 = "mad_i32_i16",
        MadU64U32 = "mad_u64_u32",
        MadI64I32 = "mad_i64_i32",
        MulHiU32 = "mul_hi_u32",
        MulHiI32 = "mul_hi_i32",
        MulHiU24 = "mul_hi_u32_u24",
        MulHiI24 = "mul_hi_i32_i24",
        Bcnt = "bcnt_u32_b32",
        Clz = "clz_i32_u32",
        Ctz = "ctz_i32_b32",
        Cls = "cls_i32",
        SadU8 = "sad_u8",
        SadHiU8 = "sad_hi_u8",
        SadU16 = "sad_u16",
        SadU32 = "sad_u32",
        /// Leaves out the bytes that are zero in the second source.
        MaskedSad = "msad_u8" | "mqsad_u32_u8",
        /// These two give one of the four sums of their instructions.
        ShortSad = "qsad_pk_u16_u8",
        ShortMaskedSad = "mqsad_pk_u16_u8",
        Prng = "prng_b32",
        Lerp = "lerp_u8",
        AshrPkI8 = "ashr_pk_i8_i32",
        AshrPkU8 = "ashr_pk_u8_i32",
        SatPkU8 = "sat_pk_u8_i16",
    }

    /// Scalar operations whose names give the type of each operand.
    ScalarOp {
        AddI32 = "add_i32" | "addk_i32",
        SubI32 = "sub_i32",
        MinI32 = "min_i32",
        MinU32 = "min_u32",
        MaxI32 = "max_i32",
        MaxU32 = "max_u32",
        Abs = "abs_i32",
        AbsDiff = "absdiff_i32",
        Shl1Add = "lshl1_add_u32",
        Shl2Add = "lshl2_add_u32",
        Shl3Add = "lshl3_add_u32",
        Shl4Add = "lshl4_add_u32",
        SextI8 = "sext_i32_i8",
        SextI16 = "sext_i32_i16",
        PackLowLow = "pack_ll_b32_b16",
        PackLowHigh = "pack_lh_b32_b16",
        PackHighLow = "pack_hl_b32_b16",
        PackHighHigh = "pack_hh_b32_b16",
        BitReplicate = "bitreplicate_b64_b32",
        AshrI32 = "ashr_i32",
        AshrI64 = "ashr_i64",
        BfeI32 = "bfe_i32",
        BfeI64 = "bfe_i64",
        ClsI64 = "cls_i32_i64",
    }

    /// Scalar operations on the bits of one register or of a pair.
    BitOp {
        Shl = "lshl",
        Shr = "lshr",
        Bfe = "bfe",
        Bfm = "bfm",
        Reverse = "brev",
        CountZeros = "bcnt0_i32",
        CountOnes = "bcnt1_i32",
        FirstZero = "ff0_i32",
        Ctz = "ctz_i32",
        Clz = "clz_i32",
        ClearBit = "bitset0",
        SetBit = "bitset1",
        IsClear = "bitcmp0",
        IsSet = "bitcmp1",
        WholeQuads = "wqm",
        QuadMask = "quadmask",
    }

    /// What only atomics do. The first source is the value in memory.
    AtomicOp {
        Swap = "swap" | "storexchg",
        CompareSwap = "cmpswap" | "cmpstore",
        /// The value to compare with comes before the new one.
        CompareFirstSwap = "cmpst",
        /// As those two, but the values are compared as floats.
        CompareFloatsSwap,
        CompareFloatsFirstSwap,
        /// Each dword of the data is stored if its top bit is set, and without that.
        ConditionalSwap = "condxchg32",
        ConditionalSub = "cond_sub",
        /// Subtracts the first value if that leaves no borrow, and else adds the second.
        Wrap = "wrap",
        PackedAddBf16,
        MaskOr = "mskor",
        Increment = "inc",
        Decrement = "dec",
    }

    FloatOp {
        Add = "add",
        Sub = "sub",
        SubRev = "subrev",
        Mul = "mul",
        MulDx9Zero = "mul_dx9_zero",
        Fma = "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy",
        FmaDx9Zero = "fma_dx9_zero" | "fmac_dx9_zero",
        Mad = "mad" | "mac" | "madak" | "madmk" | "mad_legacy",
        MadDx9Zero = "mad_dx9_zero" | "mac_dx9_zero",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        RoundEven = "rndne",
        Fract = "fract",
        Ldexp = "ldexp",
        FrexpMant = "frexp_mant",
        FrexpExp = "frexp_exp_i16" | "frexp_exp_i32",
        Rcp = "rcp",
        /// The reciprocal that an integer division starts with.
        RcpIflag = "rcp_iflag",
        Rsq = "rsq",
        Sqrt = "sqrt",
        Exp = "exp" | "exp_legacy",
        Log = "log" | "log_legacy",
        Sin = "sin",
        Cos = "cos",
        DivScale = "div_scale",
        DivFmas = "div_fmas",
        DivFixup = "div_fixup" | "div_fixup_legacy",
        Class = "cmp_class" | "cmpx_class",
    }

    /// Float arithmetic whose names give the type of each operand.
    MixedOp {
        MadToF16 = "mad_mixlo_f16" | "mad_mixhi_f16",
        FmaToF16 = "fma_mixlo_f16" | "fma_mixhi_f16",
        /// These two round toward zero in every mode.
        TruncatedFma,
        TruncatedFmaToF16,
        /// The face of a cube that a vector points to, the two coordinates on that face, and twice the major axis.
        CubeFace = "cubeid_f32",
        CubeS = "cubesc_f32",
        CubeT = "cubetc_f32",
        CubeMajor = "cubema_f32",
        MulLit = "mullit_f32",
        TrigPreop = "trig_preop_f64",
        /// Both halves at once, as an atomic does it.
        PackedAddF16,
    }

    /// As in the names, the result's type comes first.
    Conversion {
        F32I32 = "cvt_f32_i32",
        F32U32 = "cvt_f32_u32",
        F64I32 = "cvt_f64_i32",
        F64U32 = "cvt_f64_u32",
        F16I16 = "cvt_f16_i16",
        F16U16 = "cvt_f16_u16",
        I32F32 = "cvt_i32_f32",
        U32F32 = "cvt_u32_f32",
        I32F64 = "cvt_i32_f64",
        U32F64 = "cvt_u32_f64",
        I16F16 = "cvt_i16_f16",
        U16F16 = "cvt_u16_f16",
        FloorI32F32 = "cvt_floor_i32_f32",
        NearestI32F32 = "cvt_nearest_i32_f32",
        F32F16 = "cvt_f32_f16",
        F32HighF16 = "cvt_hi_f32_f16",
        F16F32 = "cvt_f16_f32",
        F32F64 = "cvt_f32_f64",
        F64F32 = "cvt_f64_f32",
        F32Bf16 = "cvt_f32_bf16",
        F32Byte0 = "cvt_f32_ubyte0",
        F32Byte1 = "cvt_f32_ubyte1",
        F32Byte2 = "cvt_f32_ubyte2",
        F32Byte3 = "cvt_f32_ubyte3",
        OffsetF32I4 = "cvt_off_f32_i4",
        U32U16 = "cvt_u32_u16",
        I32I16 = "cvt_i32_i16",
        PackedRtzF16F32 = "cvt_pk_rtz_f16_f32",
        PackedF16F32 = "cvt_pk_f16_f32",
        PackedBf16F32 = "cvt_pk_bf16_f32",
        PackedU16U32 = "cvt_pk_u16_u32",
        PackedI16I32 = "cvt_pk_i16_i32",
        PackedU16F32 = "cvt_pk_u16_f32",
        PackedI16F32 = "cvt_pk_i16_f32",
        /// Replaces the byte of its third source that the second picks.
        PackedU8F32 = "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32",
        NormU16F16 = "cvt_norm_u16_f16",
        NormI16F16 = "cvt_norm_i16_f16",
        PackedNormU16F16 = "cvt_pk_norm_u16_f16",
        PackedNormI16F16 = "cvt_pk_norm_i16_f16",
        PackedNormU16F32 = "cvt_pk_norm_u16_f32",
        PackedNormI16F32 = "cvt_pk_norm_i16_f32",
    }
}

impl Format {
    pub const fn width(self) -> u32 {
        match self {
            Format::F32 => 32,
            Format::F16 | Format::Bf16 => 16,
            Format::Fp8 | Format::Bf8 | Format::Fp8Fnuz | Format::Bf8Fnuz => 8,
            Format::Fp6 | Format::Bf6 => 6,
            Format::Fp4 => 4,
        }
    }

    /// What the name means on a target with `Feature::FnuzFloats`.
    pub const fn fnuz(self) -> Format {
        match self {
            Format::Fp8 => Format::Fp8Fnuz,
            Format::Bf8 => Format::Bf8Fnuz,
            other => other,
        }
    }
}

impl Function {
    pub const fn copy(width: Width) -> Function {
        Function::Logic(Logic::Move, width)
    }

    /// With `bitop3`'s table.
    pub fn with_table(self, table: u8) -> Function {
        if let Function::TruthTable(_, width) = self { Function::TruthTable(table, width) } else { self }
    }

    /// For a dot product whose modifiers say which factors are signed.
    pub fn with_signs(self, [a, b]: [bool; 2]) -> Function {
        if let Function::Dot(width, [.., sum]) = self { Function::Dot(width, [a, b, sum]) } else { self }
    }

    /// What a function whose result is no float does with `clamp` set, if that is known.
    pub fn clamped(self) -> Option<Function> {
        use VectorOp::*;
        Some(match self {
            Function::Integer(_, Integer::U64 | Integer::I64) => return None,
            Function::Integer(IntegerOp::Add, ty) => Function::Integer(IntegerOp::SaturatingAdd, ty),
            Function::Integer(IntegerOp::Sub, ty) => Function::Integer(IntegerOp::SaturatingSub, ty),
            Function::Integer(IntegerOp::SubRev, ty) => Function::Integer(IntegerOp::SaturatingSubRev, ty),
            Function::Integer(IntegerOp::Mad, ty) => Function::Integer(IntegerOp::SaturatingMad, ty),
            Function::Dot(width, signs) => Function::SaturatingDot(width, signs),
            Function::Vector(
                op @ (AddCarryOut | SubBorrowOut | SubRevBorrowOut | AddWithCarry | SubWithBorrow
                | SubRevWithBorrow),
            )
            | Function::Vector(
                op @ (MulU24 | MulI24 | MadU24 | MadI24 | MadU32U16 | MadI32I16 | MadU64U32 | MadI64I32),
            )
            | Function::Vector(
                op @ (SadU8 | SadHiU8 | SadU16 | SadU32 | MaskedSad | ShortSad | ShortMaskedSad),
            ) => Function::Saturating(op),
            // Their results are floats in all but type.
            Function::Convert(Conversion::F32Bf16 | Conversion::PackedF16F32 | Conversion::PackedBf16F32) => {
                return None;
            }
            // On a comparison a clamp only asks for signalling, and the others cannot leave their range.
            Function::CompareIntegers(..) | Function::CompareFloats(..) | Function::IntegerExtreme(..) => {
                self
            }
            Function::Float(FloatOp::Class | FloatOp::FrexpExp, _) | Function::Convert(_) => self,
            Function::Integer(IntegerOp::ShrRev, _) | Function::Logic(Logic::Move, _) => self,
            _ => return None,
        })
    }

    pub fn logic(self) -> Option<Logic> {
        if let Function::Logic(logic, _) | Function::ScalarLogic(logic, _) = self {
            Some(logic)
        } else {
            None
        }
    }
}
