//! Which 16-bit halves of its sources an instruction needs, to give some halves of its result.

use smallvec::SmallVec;

use super::opcode::demands_of;
use super::{Body, Bytes, Flags, Halves, Inst, Operand, Role};
use crate::banks::{DWORD, File};
use crate::function::{Logic, Meaning};
use crate::op::{Kind, Op};

/// The bits of a packed source's modifiers that pick its upper element: for the low result, and for the high one.
const OP_SEL: u32 = 1 << 2;
const OP_SEL_HI: u32 = 1 << 3;

impl Body<'_> {
    /// What `inst` needs of its operand at `position`, if only `of_result` of its first result is used.
    pub fn demanded(&self, inst: &Inst, position: usize, of_result: Halves) -> Halves {
        let demanded = match demands_of(inst.name) {
            _ if !self.operands(inst)[position].is_explicit() => None,
            _ if inst.role() == Role::Copy => Some(of_result),
            Some(op) if op.packed_element_bytes().is_some() => self.of_packed(inst, op, position, of_result),
            Some(op) => self.of_unmodified(inst, op, position, of_result),
            None => None,
        };
        demanded.unwrap_or(Halves::ALL)
    }

    /// None if a modifier may move bits about or clamp the result, as those of all 16-bit operations can.
    fn of_unmodified(&self, inst: &Inst, op: Op, position: usize, of_result: Halves) -> Option<Halves> {
        let (operands, meaning) = (self.operands(inst), op.function().map(Meaning::of));
        let arity = meaning.map_or(1, |it| it.sources.iter().filter(|it| it.width > 0).count());
        let is_source = |&at: &usize| operands[at].is_explicit() && !operands[at].has(Flags::DEF);
        let mut sources: SmallVec<[usize; 4]> = (0..operands.len()).filter(is_source).collect();
        match sources[..] {
            // The modifiers of a selection change only a sign bit.
            [_, first, _, second, _] if op.function()?.logic() == Some(Logic::SecondIfFlag) => {
                sources = [first, second][..].into()
            }
            [.., clamp] if sources.len() == arity + 1 && operands[clamp].immediate() == Some(0) => {
                sources.truncate(arity)
            }
            _ => {}
        }
        let is_plain = sources.len() == arity && meaning.is_none_or(|it| it.result.width >= u32::BITS);
        let source = sources.iter().position(|&at| at == position).filter(|_| is_plain)?;
        let constants =
            [0, 1, 2].map(|index| Some(operands[*sources.get(index)?].immediate()?.cast_unsigned()));
        Some(op.demanded_bits(source, of_result.bits(), constants))
            .filter(|&bits| bits != u64::MAX)
            .map(Halves::with_bits)
    }

    /// For a VOP3P instruction that works on each of two elements by itself. Each source follows its modifiers.
    fn of_packed(&self, inst: &Inst, op: Op, position: usize, of_result: Halves) -> Option<Halves> {
        let (operands, element) = (self.operands(inst), op.packed_element_bytes()?);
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
        let selected = match op.kind {
            // Each element of its result comes from one source, and `op_sel` picks for both.
            Kind::PackedMove => for_result(position == 4, OP_SEL),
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
