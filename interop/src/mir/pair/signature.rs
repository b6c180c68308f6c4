//! What allocation leaves alone in an instruction.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::mir::body::{Flags, Inst, Operand, OperandKind, Register};
use crate::mir::module::Function;
use crate::mir::opcode::{Role, TERMINATOR_SUFFIX};

/// What is in the names of opcodes whose result depends on more than their operands.
const UNREPEATABLE: [&str; 11] =
    ["MFMA", "WMMA", "SWAP", "GETREG", "TIME", "SENDMSG", "_dpp", "PERMLANE", "MOVREL", "BARRIER", "S_GET_"];

/// Equal for an instruction before allocation and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::mir) struct Signature(u64);

/// A register that allocation may have chosen, or that holds a value which it follows.
pub(super) fn is_general(function: &Function, operand: &Operand) -> bool {
    operand.register().is_some_and(|it| match it.register {
        Register::Virtual { .. } => true,
        Register::Physical(physical) => {
            physical.tuple().is_some_and(|tuple| !function.is_stack_register(tuple))
        }
    })
}

/// Whether the first `count` operands of `inst` are all such registers.
pub(super) fn starts_with_general(function: &Function, inst: &Inst, count: usize) -> bool {
    let first = function.body.operands(inst).get(..count);
    first.is_some_and(|first| first.iter().all(|it| is_general(function, it)))
}

/// Whether `inst` only copies some general registers to themselves. The rewriter drops that.
pub(in crate::mir) fn is_identity_copy(function: &Function, inst: &Inst) -> bool {
    let is_same = |to: &Operand, from: &Operand| to.tuple().is_some() && to.tuple() == from.tuple();
    inst.role == Role::Copy && matches!(function.body.operands(inst), [to, from] if is_same(to, from))
}

/// For a scalar load: whether its memory never changes, so that it can be repeated.
fn reads_fixed_memory(inst: &Inst) -> Option<bool> {
    let inst = Some(inst).filter(|it| it.role == Role::Plain && it.opcode.starts_with("S_"))?;
    let is_access = ["LOAD", "ATOMIC"].iter().any(|part| inst.opcode.contains(part));
    inst.memory().map(|memory| memory.contains("invariant load")).or(is_access.then_some(false))
}

impl Signature {
    pub(in crate::mir) fn of(function: &Function, inst: &Inst) -> Signature {
        let mut hasher = FxHasher::default();
        // After allocation LLVM picks the form of a matrix instruction that suits the registers.
        inst.opcode
            .split("_vgprcd")
            .flat_map(|part| part.split("_mac"))
            .flat_map(str::bytes)
            .for_each(|byte| hasher.write_u8(byte));
        for operand in function.body.operands(inst).iter().filter(|it| it.is_explicit()) {
            (std::mem::discriminant(&operand.kind), operand.has(Flags::DEF)).hash(&mut hasher);
            match operand.kind {
                _ if is_general(function, operand) => {}
                // Frame lowering moves the scratch buffer's descriptor, so these go by their size.
                _ if let Some(part) = operand.tuple()
                    && let Some(whole) = function.stack_register_with(part) =>
                {
                    [whole.bytes.len, part.bytes.offset - whole.bytes.offset, part.bytes.len]
                        .hash(&mut hasher)
                }
                OperandKind::Register(_) => operand.text.rsplit('$').next().hash(&mut hasher),
                OperandKind::Block(number) | OperandKind::Stack(number) => number.hash(&mut hasher),
                // Reading MIR back renumbers these two.
                OperandKind::FixedStack(number) => function.fixed_stack_offset(number).hash(&mut hasher),
                _ if operand.text.starts_with('!') => {}
                _ => operand.text.hash(&mut hasher),
            }
        }
        reads_fixed_memory(inst).hash(&mut hasher);
        Signature(hasher.finish())
    }
}

/// Whether an allocator could run `inst` again or leave it out: it has one result, which depends only
/// on its operands. That is more than LLVM does repeat, and serves only to explain a difference.
pub(super) fn is_repeatable(function: &Function, inst: &Inst) -> bool {
    let [result, rest @ ..] = function.body.operands(inst) else { return false };
    let is_input = |operand: &Operand| {
        operand.register().is_none_or(|it| {
            let reads_exec = it.is_exec() && !it.flags.contains(Flags::IMPLICIT);
            let is_tied = result.register().is_some_and(|result| result.register == it.register);
            !it.flags.contains(Flags::DEF) && !reads_exec && !is_tied
        })
    };
    let has_role = match inst.role {
        Role::VectorAlu => !inst.opcode.starts_with("V_CMP"),
        Role::VectorMove | Role::Bitwise { .. } => !inst.opcode.ends_with(TERMINATOR_SUFFIX),
        Role::Plain => inst.opcode.starts_with("S_") && reads_fixed_memory(inst) != Some(false),
        _ => false,
    };
    let has_result =
        result.register().is_some_and(|it| it.flags.contains(Flags::DEF)) && is_general(function, result);
    has_role
        && has_result
        && rest.iter().all(is_input)
        && !UNREPEATABLE.iter().any(|part| inst.opcode.contains(part))
}
