//! Shorter encodings, for which it must be known where the operands are.

use smallvec::SmallVec;
use wavecheck_amd::isa::{Inst, Name, Operand, Port, Suffix};
use wavecheck_amd::op::Unit;

use super::Options;
use crate::encode::pack;

type Operands = SmallVec<[Operand; 6]>;

/// An instruction that does the same in fewer bytes, if there is one.
pub(super) fn shortened(inst: &Inst, options: Options) -> Option<Inst> {
    let row = inst.opcode;
    let is_long = row.implied_suffix == Suffix::E64 || row.op.unit == Unit::Scalar && inst.has_literal();
    if !is_long || !row.layout.modifiers.iter().all(|&it| inst.has_default(it)) {
        return None;
    }
    let operands: Operands = inst.operands().collect();
    let shorter = |operation: Name, operands: &[Operand]| {
        let rows = options.target.table().forms_of(operation).take_while(|row| row.layout.words == 1);
        let mut all = rows.filter_map(|row| Inst::new(row, operands).ok());
        all.find(|it| pack(it, options.wave).1 && it.check_rules(options.target, options.wave).is_ok())
    };
    let either_way = |operation: Name, mut operands: Operands| {
        shorter(operation, &operands).or_else(|| {
            let commutes = options.target.table().forms_of(operation).next()?.op.is_commutative;
            let first = row.position(Port::Src0).filter(|_| commutes)?;
            operands.swap(first, first + 1);
            shorter(operation, &operands)
        })
    };
    let with_immediate =
        |register, word: u32| shorter(row.short_form?, &[register, Operand::Imm(word as i32)]);
    match (row.op.unit, row.short_form, &operands[..]) {
        (Unit::Vector, Some(updating), &[to, _, _, addend]) if to == addend => {
            either_way(updating, operands[..3].into())
        }
        (Unit::Vector, ..) => either_way(row.operation, operands),
        (_, _, &[register, Operand::Literal(word)]) => with_immediate(register, word),
        (_, _, &[to, from, Operand::Literal(word)] | &[to, Operand::Literal(word), from]) if to == from => {
            with_immediate(to, word)
        }
        _ => None,
    }
}
