//! Which 16-bit halves of its sources an instruction needs, to give some halves of its result.

use super::opcode::Demand;
use super::{Body, Bytes, Halves, Inst, Operand, Role, Traits};
use crate::banks::{DWORD, File};

/// The bits of a packed source's modifiers that pick its upper element: for the low result, and for the high one.
const OP_SEL: u32 = 1 << 2;
const OP_SEL_HI: u32 = 1 << 3;

impl Body<'_> {
    /// What `inst` needs of its operand at `position`, if only `of_result` of its first result is used.
    pub fn demanded(&self, inst: &Inst, position: usize, of_result: Halves) -> Halves {
        let operands = self.operands(inst);
        let (source, sources) = (&operands[position], &operands[1..]);
        let width = |operand| self.bytes(operand).map(|it| it.len);
        let number = |at: usize| sources.get(at)?.number();
        let (is_upward, bits) = match inst.opcode.demand {
            _ if !source.is_explicit() => return Halves::ALL,
            _ if inst.role() == Role::Copy => return of_result,
            Demand::All => return Halves::ALL,
            Demand::Packed { element } => {
                return self.of_packed(inst, element, position, of_result).unwrap_or(Halves::ALL);
            }
            Demand::PackedMove => {
                return self.of_packed(inst, DWORD, position, of_result).unwrap_or(Halves::ALL);
            }
            Demand::Upward => (true, None),
            Demand::And => (true, number(0).or(number(1)).map(|mask| u32::BITS - mask.leading_zeros())),
            Demand::ShiftLeft { amount } => (true, number(amount.into()).map(|by| u32::BITS - by % 32)),
            Demand::ScalarField => (false, number(1).map(|field| (field & 63) + (field >> 16 & 127))),
            Demand::VectorField => (false, number(1).zip(number(2)).and_then(|(a, b)| a.checked_add(b))),
            Demand::LowHalf => (false, Some(16)),
        };
        let last = operands.iter().rposition(Operand::is_explicit).unwrap_or(0);
        let is_upward = is_upward
            && width(source) == width(&operands[0])
            && !(inst.is(Traits::SELECTS) && position == last)
            && !(inst.is(Traits::CLAMPS) && operands[last].number() == Some(1));
        let by_constant = bits.filter(|&bits| bits < u64::BITS);
        let by_constant = by_constant.map_or(Halves::ALL, |bits| Halves::low(bits.max(1).div_ceil(8) as u16));
        if is_upward { by_constant & of_result.and_all_below() } else { by_constant }
    }

    /// For a VOP3P instruction that works on each of two elements by itself. Each source follows its modifiers.
    fn of_packed(&self, inst: &Inst, element: u16, position: usize, of_result: Halves) -> Option<Halves> {
        let operands = self.operands(inst);
        let source =
            Some(&operands[position]).filter(|it| self.bytes(it).is_some_and(|it| it.len == 2 * element))?;
        let modifiers =
            operands[position.checked_sub(1)?].number().filter(|_| matches!(position, 2 | 4 | 6))?;
        let nth = |is_upper: bool| Halves::of(Bytes { offset: u16::from(is_upper) * element, len: element });
        let for_result = |is_upper: bool, selector: u32| {
            if of_result & nth(is_upper) == Halves::NONE {
                Halves::NONE
            } else {
                nth(modifiers & selector != 0)
            }
        };
        let selected = match inst.opcode.demand {
            // Each element of its result comes from one source, and `op_sel` picks for both.
            Demand::PackedMove => for_result(position == 4, OP_SEL),
            _ => for_result(false, OP_SEL) | for_result(true, OP_SEL_HI),
        };
        // gfx1250 reads the first SGPR of a pair, whatever is selected.
        Some(if element == DWORD && self.is_scalar(source) { selected | nth(false) } else { selected })
    }

    fn is_scalar(&self, operand: &Operand) -> bool {
        let class = operand.virtual_number().and_then(|number| self.class(number));
        class.map(|it| it.file).or(operand.tuple().map(|it| it.file)) == Some(File::Scalar)
    }
}
