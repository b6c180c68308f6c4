//! Finds the sources whose upper halves cannot matter.
//!
//! When LLVM widens a value without caring for the new bits, its coalescer may give those the name of
//! some other value. Its live intervals remember that they are undefined, and its allocator uses that,
//! but MIR does not show it. What MIR does show is that nothing depends on them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::body::{Body, Flags, Inst, Operand, Register};
use crate::mir::register::{Bytes, Physical};

/// The lower half of what these give comes from the lower halves of their sources. By the size of a half.
const UPWARD: [(u16, &[&str]); 2] = [
    (
        2,
        &[
            "V_AND_B32",
            "V_OR_B32",
            "V_XOR_B32",
            "V_NOT_B32",
            "V_ADD_U32",
            "V_SUB_U32",
            "V_ADD3_U32",
            "V_MUL_LO_U32",
            "V_LSHLREV_B32",
            "V_CNDMASK_B32",
            "V_READFIRSTLANE_B32",
            "S_AND_B32",
            "S_OR_B32",
            "S_XOR_B32",
            "S_ADD_I32",
            "S_SUB_I32",
            "S_MUL_I32",
            "S_LSHL_B32",
            "S_CSELECT_B32",
        ],
    ),
    (
        4,
        &[
            "S_LSHL_B64",
            "S_ADD_U64",
            "S_SUB_U64",
            "S_MUL_U64",
            "V_LSHLREV_B64",
            "V_LSHL_ADD_U64",
            "V_ADD_U64",
            "V_MAD_U64_U32",
            "V_MAD_I64_I32",
        ],
    ),
];
const MAX_DEPTH: usize = 4;

/// Each instruction that needs only a half of its sources of some size, with the size of that half.
pub(super) fn with_idle_upper_halves(body: &Body) -> FxHashSet<(usize, u16)> {
    let mut accesses = FxHashMap::<u32, Vec<usize>>::default();
    for (at, inst) in body.insts.iter().enumerate() {
        for register in body.registers(inst) {
            if let Register::Virtual { number, .. } = register.register {
                accesses.entry(number).or_default().push(at);
            }
        }
    }
    let demand = Demand { body, accesses };
    let all = (0..body.insts.len())
        .filter(|&at| body.insts[at].opcode != "COPY")
        .flat_map(|at| UPWARD.map(|(half, _)| (at, half)));
    all.filter(|&(at, half)| !demand.needs(at, Bytes { offset: half, len: half }, 0)).collect()
}

struct Demand<'a, 'b> {
    body: &'b Body<'a>,
    /// The instructions that name each virtual register.
    accesses: FxHashMap<u32, Vec<usize>>,
}

fn is_sdwa(inst: &Inst) -> bool {
    inst.opcode.ends_with("sdwa")
}

/// Whether a sum saturates, so that each of its bits depends on all those of its sources.
fn is_clamped(inst: &Inst, sources: &[Operand]) -> bool {
    ["V_ADD_U", "V_SUB_U", "V_MAD_"].iter().any(|name| inst.opcode.starts_with(name))
        && inst.opcode.ends_with("_e64")
        && sources.iter().rfind(|it| it.is_explicit()).and_then(Operand::number) == Some(1)
}

/// How many of the lowest bits of its source an instruction looks at, if a constant limits that.
fn bits_used(inst: &Inst, sources: &[Operand]) -> Option<u32> {
    let number = |at: usize| sources.get(at)?.number();
    let is = |names: &[&str]| names.iter().any(|name| inst.opcode.starts_with(name));
    match () {
        // Its immediates are modifiers and selectors.
        () if is_sdwa(inst) => None,
        () if is(&["S_BFE_"]) => number(1).map(|field| (field & 63) + (field >> 16 & 127)),
        () if is(&["V_BFE_"]) => number(1)?.checked_add(number(2)?),
        () if is(&["V_AND_B32", "S_AND_B32"]) => {
            number(0).or(number(1)).map(|mask| u32::BITS - mask.leading_zeros())
        }
        () if is(&["V_LSHLREV_B32"]) => number(0).map(|by| u32::BITS - by % 32),
        () if is(&["S_LSHL_B32"]) => number(1).map(|by| u32::BITS - by % 32),
        () => is(&["S_SEXT_I32_", "S_PACK_LL_"]).then_some(16),
    }
}

impl Demand<'_, '_> {
    /// Whether an instruction needs these bytes of its sources.
    fn needs(&self, at: usize, bytes: Bytes, depth: usize) -> bool {
        let inst = &self.body.insts[at];
        let [result, sources @ ..] = self.body.operands(inst) else { return true };
        if bits_used(inst, sources).is_some_and(|bits| bits <= 8 * u32::from(bytes.offset)) {
            return false;
        }
        let is_second_result = |it: &Operand| {
            it.register().is_some_and(|it| {
                it.flags.contains(Flags::DEF)
                    && !it.flags.contains(Flags::DEAD)
                    && it.register != Register::Physical(Physical::Other)
            })
        };
        let is_upward = |&(half, names): &(u16, &[&str])| {
            bytes == Bytes { offset: half, len: half }
                && names.iter().any(|name| inst.opcode.starts_with(name))
        };
        let passes_on = inst.opcode == "COPY"
            || UPWARD.iter().any(is_upward)
                && !is_sdwa(inst)
                && !is_clamped(inst, sources)
                && !sources.iter().any(is_second_result);
        match result.register().map(|it| it.register) {
            Some(Register::Virtual { number, part }) if passes_on && depth < MAX_DEPTH => self.is_read(
                number,
                Bytes { offset: part.map_or(0, |it| it.offset) + bytes.offset, ..bytes },
                at,
                depth + 1,
            ),
            _ => true,
        }
    }

    /// Whether anything needs some bytes that the instruction at `written` writes.
    fn is_read(&self, register: u32, bytes: Bytes, written: usize, depth: usize) -> bool {
        let all = &self.accesses[&register];
        let parts = |at: usize, writes: bool| {
            let registers = self
                .body
                .registers(&self.body.insts[at])
                .filter(move |it| it.flags.contains(Flags::DEF) == writes);
            registers.filter_map(move |it| match it.register {
                Register::Virtual { number, part } if number == register => {
                    Some(part.unwrap_or(Bytes { offset: 0, len: u16::MAX }))
                }
                _ => None,
            })
        };
        let reads = |&at: &usize| {
            let mut touching = parts(at, false).filter(|part| part.overlaps(bytes));
            touching.any(|part| {
                !part.contains(bytes)
                    || self.needs(at, Bytes { offset: bytes.offset - part.offset, ..bytes }, depth)
            })
        };
        let end = self.body.blocks[self.body.block_of(written)].insts.end;
        let later = &all[all.partition_point(|&at| at <= written)..all.partition_point(|&at| at < end)];
        later
            .iter()
            .position(|&at| parts(at, true).any(|part| part.contains(bytes)))
            .map_or(&all[..], |rewritten| &later[..=rewritten])
            .iter()
            .any(reads)
    }
}
