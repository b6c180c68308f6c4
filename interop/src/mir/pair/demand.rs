//! Finds the 64-bit sources whose upper halves cannot matter.
//!
//! When LLVM widens a value without caring for the new bits, its coalescer may give those the name of
//! some other value. Its live intervals remember that they are undefined, and its allocator uses that,
//! but MIR does not show it. What MIR does show is that nothing depends on them.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::banks::DWORD;

use crate::mir::body::{Body, Flags, Operand, Register};
use crate::mir::register::{Bytes, Physical};

/// The lower half of what these give comes from the lower halves of their sources.
const UPWARD: [&str; 10] = [
    "COPY",
    "S_LSHL_B64",
    "S_ADD_U64",
    "S_SUB_U64",
    "S_MUL_U64",
    "V_LSHLREV_B64",
    "V_LSHL_ADD_U64",
    "V_ADD_U64",
    "V_MAD_U64_U32",
    "V_MAD_I64_I32",
];
const MAX_DEPTH: usize = 6;

/// Each instruction that has such sources, by its index.
pub(super) fn with_idle_upper_halves(body: &Body) -> FxHashSet<usize> {
    let mut accesses = FxHashMap::<u32, Vec<usize>>::default();
    for (at, inst) in body.insts.iter().enumerate() {
        for register in body.registers(inst) {
            if let Register::Virtual { number, .. } = register.register {
                accesses.entry(number).or_default().push(at);
            }
        }
    }
    let demand = Demand { body, accesses };
    (0..body.insts.len())
        .filter(|&at| body.insts[at].opcode != "COPY" && !demand.needs(at, DWORD, 0))
        .collect()
}

struct Demand<'a, 'b> {
    body: &'b Body<'a>,
    /// The instructions that name each virtual register.
    accesses: FxHashMap<u32, Vec<usize>>,
}

/// Where an operand has the dword at `offset` of a virtual register, if it has it.
fn place_in(operand: &Operand, register: u32, offset: u16) -> Option<u16> {
    match operand.register()?.register {
        Register::Virtual { number, part } if number == register => {
            let Bytes { offset: start, len } = part.unwrap_or(Bytes { offset: 0, len: u16::MAX });
            start
                .saturating_sub(offset)
                .lt(&DWORD)
                .then(|| offset.saturating_sub(start))
                .filter(|&it| it < len)
        }
        _ => None,
    }
}

impl Demand<'_, '_> {
    /// Whether an instruction needs the dword at `offset` of its sources.
    fn needs(&self, at: usize, offset: u16, depth: usize) -> bool {
        let inst = &self.body.insts[at];
        let [result, sources @ ..] = self.body.operands(inst) else { return true };
        if let ("S_BFE_I64" | "S_BFE_U64", [_, field, ..]) = (inst.opcode, sources) {
            return offset == 0
                || !field.text.parse::<u32>().is_ok_and(|field| (field & 63) + (field >> 16 & 127) <= 32);
        }
        let is_second_result = |it: &Operand| {
            it.register().is_some_and(|it| {
                it.flags.contains(Flags::DEF)
                    && !it.flags.contains(Flags::DEAD)
                    && it.register != Register::Physical(Physical::Other)
            })
        };
        let passes_on =
            UPWARD.iter().any(|it| inst.opcode.starts_with(it)) && (offset == DWORD || inst.opcode == "COPY");
        match result.register().map(|it| it.register) {
            Some(Register::Virtual { number, part })
                if passes_on && depth < MAX_DEPTH && !sources.iter().any(is_second_result) =>
            {
                self.is_read(number, part.map_or(0, |it| it.offset) + offset, at, depth + 1)
            }
            _ => true,
        }
    }

    /// Whether anything needs a dword that the instruction at `written` writes.
    fn is_read(&self, register: u32, offset: u16, written: usize, depth: usize) -> bool {
        let all = &self.accesses[&register];
        let places = |at: usize, writes: bool| {
            let operands = self.body.operands(&self.body.insts[at]).iter();
            let named = operands
                .filter(move |it| it.register().is_some_and(|it| it.flags.contains(Flags::DEF) == writes));
            named.filter_map(move |it| place_in(it, register, offset))
        };
        let reads = |&at: &usize| places(at, false).any(|place| self.needs(at, place, depth));
        let end =
            self.body.blocks[self.body.blocks.partition_point(|block| block.insts.end <= written)].insts.end;
        let later = &all[all.partition_point(|&at| at <= written)..all.partition_point(|&at| at < end)];
        later
            .iter()
            .position(|&at| places(at, true).next().is_some())
            .map_or(&all[..], |rewritten| &later[..=rewritten])
            .iter()
            .any(reads)
    }
}
