//! The integer operations that addresses, stack pointers and exec masks are computed with.

/// Bit `a + 2 * b` is the result for the bits `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TruthTable(pub u8);

impl TruthTable {
    pub const FIRST: TruthTable = TruthTable(0b1010);
    pub const SECOND: TruthTable = TruthTable(0b1100);
    pub const AND: TruthTable = TruthTable(0b1000);
    pub const OR: TruthTable = TruthTable(0b1110);
    pub const XOR: TruthTable = TruthTable(0b0110);
    pub const ONES: TruthTable = TruthTable(0b1111);

    pub fn apply(self, a: u32, b: u32) -> u32 {
        let rows = [!a & !b, a & !b, !a & b, a & b].into_iter().enumerate();
        rows.filter(|(row, _)| self.0 >> row & 1 == 1).fold(0, |all, (_, bits)| all | bits)
    }
}

/// A function of the sources `a`, `b` and `c`, and the flag that goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    /// `a + b + c`, and the carry.
    Add,
    /// `a + b`, and signed overflow.
    AddSigned,
    /// `a - b - c`, and the borrow.
    Subtract,
    SubtractSigned,
    /// The low 24 bits of `a` times those of `b`, plus `c`.
    MultiplyAdd24,
    /// For these three, the flag is whether the result is not zero.
    ShiftLeft,
    ShiftRight,
    Bitwise(TruthTable),
    /// `a` if `c`, or else `b`.
    Select,
    /// Bit `b` of `a`, which is the flag too.
    TestBit,
    /// `a` without its bit `b`.
    ClearBit,
}
