//! Shorter encodings, for which it must be known where the operands are.

use smallvec::SmallVec;
use wavecheck_amd::isa::{Inst, Operand};

use super::Options;
use crate::encode::pack;

/// The vector operations whose first two sources can change places.
const COMMUTATIVE: [&str; 12] = [
    "v_add_",
    "v_mul_",
    "v_and_",
    "v_or_",
    "v_xor_",
    "v_min_",
    "v_max_",
    "v_fmac_",
    "v_cmp_eq_",
    "v_cmp_ne_",
    "v_cmp_neq_",
    "v_cmp_lg_",
];

type Operands = SmallVec<[Operand; 6]>;

/// An instruction that does the same in fewer bytes, if there is one.
pub(super) fn shortened(inst: &Inst, options: Options) -> Option<Inst> {
    let is_long =
        inst.opcode.format.starts_with("VOP3") || inst.has_literal() && inst.opcode.format.starts_with("SOP");
    if !is_long || !inst.opcode.layout.modifiers.iter().all(|&it| inst.has_default(it)) {
        return None;
    }
    let operands: Operands = inst.operands().collect();
    let shorter = |operation: &str, operands: &[Operand]| {
        let rows = options.target.table().doing(operation).iter().take_while(|row| row.layout.words == 1);
        let mut all = rows.filter_map(|&row| Inst::new(row, operands).ok());
        all.find(|it| pack(it, options.wave).1 && it.check_rules(options.target, options.wave).is_ok())
    };
    let either_way = |operation: &str, mut operands: Operands| {
        shorter(operation, &operands).or_else(|| {
            let first = inst
                .opcode
                .position("src0")
                .filter(|_| COMMUTATIVE.iter().any(|it| operation.starts_with(it)))?;
            operands.swap(first, first + 1);
            shorter(operation, &operands)
        })
    };
    let immediate = |word: u32| Operand::Imm(word as i32);
    match (inst.opcode.operation, &operands[..]) {
        ("v_fma_f32", &[to, _, _, addend]) if to == addend => either_way("v_fmac_f32", operands[..3].into()),
        ("s_mov_b32", &[to, Operand::Literal(word)]) => shorter("s_movk_i32", &[to, immediate(word)]),
        (
            operation @ ("s_add_i32" | "s_mul_i32"),
            &[to, from, Operand::Literal(word)] | &[to, Operand::Literal(word), from],
        ) if to == from => shorter(&operation.replace("_i32", "k_i32"), &[to, immediate(word)]),
        (operation, &[register, Operand::Literal(word)]) if operation.starts_with("s_cmp_") => {
            shorter(&operation.replace("cmp", "cmpk"), &[register, immediate(word)])
        }
        (operation, _) if operation.starts_with("v_") => either_way(operation, operands),
        _ => None,
    }
}
