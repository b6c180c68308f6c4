//! The opcodes.

use super::names::named;
use Op::*;

named! {
    Op {
        Illegal = 0x00, "illegal";
        Sync = 0x01, "sync";
        Jmpi = 0x20, "jmpi";
        Brd = 0x21, "brd";
        If = 0x22, "if";
        Brc = 0x23, "brc";
        Else = 0x24, "else";
        Endif = 0x25, "endif";
        While = 0x27, "while";
        Break = 0x28, "break";
        Cont = 0x29, "cont";
        Halt = 0x2a, "halt";
        Calla = 0x2b, "calla";
        Call = 0x2c, "call";
        Ret = 0x2d, "ret";
        Goto = 0x2e, "goto";
        Join = 0x2f, "join";
        Send = 0x31, "send";
        Sendc = 0x32, "sendc";
        Math = 0x38, "math";
        Add = 0x40, "add";
        Mul = 0x41, "mul";
        Avg = 0x42, "avg";
        Frc = 0x43, "frc";
        Rndu = 0x44, "rndu";
        Rndd = 0x45, "rndd";
        Rnde = 0x46, "rnde";
        Rndz = 0x47, "rndz";
        Mac = 0x48, "mac";
        Mach = 0x49, "mach";
        Lzd = 0x4a, "lzd";
        Fbh = 0x4b, "fbh";
        Fbl = 0x4c, "fbl";
        Cbit = 0x4d, "cbit";
        Addc = 0x4e, "addc";
        Subb = 0x4f, "subb";
        Add3 = 0x52, "add3", TernaryIntegers;
        Macl = 0x53, "macl", Macl;
        Srnd = 0x54, "srnd", ShortFloats;
        Dp4a = 0x58, "dp4a";
        Dpas = 0x59, "dpas", Systolic;
        Dpasw = 0x5a, "dpasw", Dpasw;
        Mad = 0x5b, "mad";
        Madm = 0x5d, "madm", Madm;
        Nop = 0x60, "nop";
        Mov = 0x61, "mov";
        Sel = 0x62, "sel";
        Movi = 0x63, "movi";
        Not = 0x64, "not";
        And = 0x65, "and";
        Or = 0x66, "or";
        Xor = 0x67, "xor";
        Shr = 0x68, "shr";
        Shl = 0x69, "shl";
        Bfn = 0x6b, "bfn", TernaryIntegers;
        Asr = 0x6c, "asr";
        Ror = 0x6e, "ror";
        Rol = 0x6f, "rol";
        Cmp = 0x70, "cmp";
        Cmpn = 0x71, "cmpn";
        Csel = 0x72, "csel";
        Bfrev = 0x77, "bfrev";
        Bfe = 0x78, "bfe";
        Bfi1 = 0x79, "bfi1";
        Bfi2 = 0x7a, "bfi2";
    }
}

/// Which operands an opcode has, and so which format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// No operands.
    Bare,
    Sync,
    Unary,
    Binary,
    /// One source or two, by its function.
    Math,
    Ternary,
    Dpas,
    Send,
    /// One target, JIP, which may be in a register.
    Jump,
    /// Two targets, JIP and then UIP.
    Fork,
    /// A target, and a destination for the return address.
    Call,
}

impl Op {
    #[inline]
    pub fn form(self) -> Form {
        match self {
            Illegal | Nop => Form::Bare,
            Sync => Form::Sync,
            Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit | Mov | Not | Bfrev => Form::Unary,
            Add | Mul | Avg | Mac | Mach | Macl | Addc | Subb | Srnd | Sel | Movi | And | Or | Xor | Shr
            | Shl | Asr | Ror | Rol | Cmp | Cmpn | Bfi1 => Form::Binary,
            Math => Form::Math,
            Add3 | Dp4a | Mad | Madm | Bfn | Csel | Bfe | Bfi2 => Form::Ternary,
            Dpas | Dpasw => Form::Dpas,
            Send | Sendc => Form::Send,
            Jmpi | Brd | Endif | While | Join | Ret => Form::Jump,
            If | Brc | Else | Break | Cont | Halt | Goto => Form::Fork,
            Call | Calla => Form::Call,
        }
    }

    pub fn is_branch(self) -> bool {
        matches!(self.form(), Form::Jump | Form::Fork | Form::Call)
    }

    /// Whether it works on numbers, as all do but messages, branches, waits and `nop`.
    #[inline]
    pub fn computes(self) -> bool {
        matches!(self.form(), Form::Unary | Form::Binary | Form::Math | Form::Ternary | Form::Dpas)
    }

    /// Whether `acc0` is a source that it does not name.
    #[inline]
    pub fn reads_accumulator(self) -> bool {
        matches!(self, Mac | Mach | Macl)
    }

    #[inline]
    pub(crate) fn takes_predicate(self) -> bool {
        !matches!(self, Illegal | Nop | Sync | Else | Endif | Csel | Dpas | Dpasw | Srnd)
    }

    /// Of the opcodes that compute.
    #[inline]
    pub(super) fn takes_saturation(self) -> bool {
        !(self.is_bitwise()
            || self.moves_bits()
            || matches!(self, Addc | Cmp | Cmpn | Frc | Mach | Macl | Madm | Rol | Ror))
    }

    /// Of the opcodes that compute.
    #[inline]
    pub(super) fn takes_condition(self) -> bool {
        !(self.moves_bits() || matches!(self, Mach | Macl | Madm | Movi | Math | Srnd))
    }

    /// Whether sources can be negated and made absolute. Of the opcodes that compute.
    #[inline]
    pub(super) fn takes_source_modifiers(self) -> bool {
        !(self.moves_bits() || matches!(self, Addc | Subb | Rol | Ror | Dp4a | Bfn | Srnd))
    }

    #[inline]
    fn moves_bits(self) -> bool {
        matches!(self, Bfi1 | Bfi2 | Bfe | Bfrev | Cbit | Fbh | Fbl)
    }

    /// On these a source's negation is a bitwise not, and is written `~`.
    pub fn is_bitwise(self) -> bool {
        matches!(self, Not | And | Or | Xor | Bfn)
    }
}
