//! The parts of an instruction that are not operands.

macro_rules! modifiers {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// One that a row lacks reads as zero.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Modifier {
            $($(#[$doc])* $variant,)*
        }

        impl Modifier {
            pub const ALL: [Modifier; [$($name),*].len()] = [$(Modifier::$variant),*];

            /// The name in a table.
            pub fn name(self) -> &'static str {
                match self {
                    $(Modifier::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Modifier> {
                match name {
                    $($name => Some(Modifier::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

modifiers! {
    /// Bit `n` clears the sign of source `n`.
    Abs "abs",
    /// Bit `n` flips the sign of source `n`, after `Abs`.
    Neg "neg",
    /// Bit `n` flips the sign of the low half of packed source `n`.
    NegLo "neg_lo",
    NegHi "neg_hi",
    /// Bit `n` picks the high half of source `n`, and bit 3 that of the result. In a packed
    /// operation it picks the half that feeds the low result.
    OpSel "op_sel",
    /// Bit `n` picks the half of source `n` that feeds the high result; all are set by default.
    /// In `v_fma_mix*` it marks an `f16` source, and none is set by default.
    OpSelHi "op_sel_hi",
    Clamp "clamp",
    /// 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    Omod "omod",
    /// In bytes. It may be negative in scalar, global and scratch accesses.
    Offset "offset",
    /// The offsets of a two-address LDS access, in elements.
    Offset0 "offset0",
    Offset1 "offset1",
    /// The lane pattern of `ds_swizzle_b32`.
    Swizzle "swizzle",
    Gds "gds",
    /// On an atomic, this asks for the old value.
    Glc "glc",
    Slc "slc",
    Dlc "dlc",
    Idxen "idxen",
    Offen "offen",
    Tfe "tfe",
    /// How a typed buffer access converts its data.
    DataFormat "data_format",
    /// Which lane each lane of a row of 16 reads `src0` from.
    DppCtrl "dpp_ctrl",
    /// Three bits for each lane of a group of 8: the lane that it reads `src0` from.
    Dpp8 "dpp8",
    /// All are set by default.
    RowMask "row_mask",
    /// All are set by default.
    BankMask "bank_mask",
    BoundCtrl "bound_ctrl",
    /// Inactive lanes may be read.
    Fi "fi",
    /// Bit `n` extends source `n` by its sign.
    Sext "sext",
    /// SDWA: the byte or half that is written, what becomes of the other bits, and the parts that are read.
    DstSel "dst_sel",
    DstUnused "dst_unused",
    Src0Sel "src0_sel",
    Src1Sel "src1_sel",
    Scc "scc",
    /// The temporal hint. Its bit 0 is in `Glc` where a row has that.
    Th "th",
    Scope "scope",
    /// The load goes to LDS.
    Lds "lds",
    /// How a matrix operation shares its factors among blocks and lanes, or else their types.
    Cbsz "cbsz",
    Abid "abid",
    Blgp "blgp",
    /// Bit `n` flips the signs of matrix `n`.
    Signs "signs",
    IndexKey "index_key",
    ByteSel "byte_sel",
    /// The truth table of `v_bitop3`.
    Bitop3 "bitop3",
    High "high",
    WaitExp "wait_exp",
    WaitVdst "wait_vdst",
    WaitVmVsrc "wait_vm_vsrc",
    Done "done",
    Compr "compr",
    Vm "vm",
    RowEn "row_en",
    /// The channels of an image that are moved.
    Dmask "dmask",
    Dim "dim",
    Unorm "unorm",
    R128 "r128",
    A16 "a16",
    Lwe "lwe",
    Da "da",
    D16 "d16",
}

/// How the value of a modifier is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The name alone.
    Flag,
    Decimal,
    Hex,
    /// As `[1,0]`.
    List,
    /// As one of these.
    Named(&'static [&'static str]),
    /// Around an operand.
    OnOperand,
    /// In a way of its own.
    Own,
}

impl Modifier {
    pub fn style(self) -> Style {
        use Modifier::*;
        match self {
            Abs | Neg | Sext => Style::OnOperand,
            NegLo | NegHi | OpSel | OpSelHi | Signs => Style::List,
            Offset | Offset0 | Offset1 | BoundCtrl | Fi | Cbsz | Abid | Blgp | IndexKey | ByteSel
            | Bitop3 | WaitExp | WaitVdst | WaitVmVsrc => Style::Decimal,
            RowMask | BankMask | Dmask => Style::Hex,
            DstSel | Src0Sel | Src1Sel => {
                Style::Named(&["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"])
            }
            DstUnused => Style::Named(&["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"]),
            Scope => Style::Named(&["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"]),
            Dim => Style::Named(&[
                "SQ_RSRC_IMG_1D",
                "SQ_RSRC_IMG_2D",
                "SQ_RSRC_IMG_3D",
                "SQ_RSRC_IMG_CUBE",
                "SQ_RSRC_IMG_1D_ARRAY",
                "SQ_RSRC_IMG_2D_ARRAY",
                "SQ_RSRC_IMG_2D_MSAA",
                "SQ_RSRC_IMG_2D_MSAA_ARRAY",
            ]),
            Omod | Swizzle | DataFormat | DppCtrl | Dpp8 | Th => Style::Own,
            Clamp | Gds | Glc | Slc | Dlc | Idxen | Offen | Tfe | Scc | Lds | High | Done | Compr | Vm
            | RowEn | Unorm | R128 | A16 | Lwe | Da | D16 => Style::Flag,
        }
    }
}

/// How one row writes a modifier.
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    pub name: &'static str,
    /// For a list, the bit of each entry. A `.` is always zero.
    pub list: &'static str,
    /// It is written even when it has its default.
    pub always: bool,
}
