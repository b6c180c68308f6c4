//! A demanded-bits analysis, by 16-bit halves: it finds the parts of sources that cannot matter.
//!
//! When LLVM widens a value without caring for the new bits, its coalescer may give those the name of
//! some other value. Its live intervals remember that they are undefined, and its allocator uses that,
//! but MIR does not show it. What MIR does show is that nothing depends on them.
//!
//! An opcode that is not listed here needs all of every source.

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{DWORD, File};

use crate::mir::body::{Body, Flags, Inst, Operand, Register};
use crate::mir::halves::{HALF, Halves};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Bytes, RegisterClass};

/// Each bit of what these give comes from bits that are no higher, in the sources that are as wide as the result.
const UPWARD: [&str; 28] = [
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

/// The bits of a packed source's modifiers that pick its upper element: for the low result, and for the high one.
const OP_SEL: u32 = 1 << 2;
const OP_SEL_HI: u32 = 1 << 3;

/// What need not be in the register of each source, by the operand's index. That takes in what
/// [`Function::learn_undefined`] has found.
pub(super) fn unread_halves(function: &Function) -> FxHashMap<usize, Halves> {
    let body = &function.body;
    let mut demand = Demand {
        function,
        anywhere: vec![Halves::NONE; body.classes.len()],
        rewritten: FxHashMap::default(),
        unread: FxHashMap::default(),
        has_grown: true,
    };
    while std::mem::take(&mut demand.has_grown) {
        demand.unread.clear();
        for block in body.blocks.iter().rev() {
            demand.rewritten.clear();
            body.insts[block.insts.clone()].iter().rev().for_each(|inst| demand.back_over(inst));
        }
    }
    demand.unread
}

struct Demand<'a, 'f> {
    function: &'f Function<'a>,
    /// What any instruction needs of each virtual register.
    anywhere: Vec<Halves>,
    /// What is written further down under the same exec, and what is needed before that.
    rewritten: FxHashMap<u32, Rewritten>,
    unread: FxHashMap<usize, Halves>,
    has_grown: bool,
}

#[derive(Default)]
struct Rewritten {
    written: Halves,
    needed: Halves,
}

fn virtual_part(body: &Body, operand: &Operand) -> Option<(u32, Bytes)> {
    let Register::Virtual { number, .. } = operand.register()?.register else { return None };
    Some((number, body.bytes(operand)?))
}

impl Demand<'_, '_> {
    fn back_over(&mut self, inst: &Inst) {
        if matches!(inst.role, Role::Debug | Role::Bundle | Role::Kill) {
            return;
        }
        let body = &self.function.body;
        let operands = body.operands(inst);
        let of_result = self.of_result(operands);
        for result in operands.iter().filter(|it| it.has(Flags::DEF)) {
            if let Some((number, part)) = virtual_part(body, result) {
                let it = self.rewritten.entry(number).or_default();
                (it.written, it.needed) = (it.written | Halves::of(part), it.needed & !Halves::of(part));
            }
        }
        if operands.iter().any(|it| it.is_exec() && it.has(Flags::DEF)) {
            self.rewritten.clear();
        }
        for (position, index) in body.operand_indices(inst).enumerate() {
            let source = &operands[position];
            let Some(bytes) = body.bytes(source).filter(|_| !source.has(Flags::DEF)) else { continue };
            let needed =
                of_source(body, inst, position, of_result) & !self.function.undefined.in_operand(index);
            let unread = Halves::low(bytes.len) & !needed;
            if unread != Halves::NONE {
                self.unread.insert(index, unread);
            }
            if let Some((number, part)) = virtual_part(body, source) {
                self.need(number, needed.placed(part));
            }
        }
    }

    fn need(&mut self, number: u32, halves: Halves) {
        let anywhere = &mut self.anywhere[number as usize];
        self.has_grown |= halves & !*anywhere != Halves::NONE;
        *anywhere = *anywhere | halves;
        self.rewritten.entry(number).and_modify(|it| it.needed = it.needed | halves);
    }

    /// What is needed of an instruction's first result. A second one, such as a carry, may depend on every bit.
    fn of_result(&self, operands: &[Operand]) -> Halves {
        let [result, rest @ ..] = operands else { return Halves::ALL };
        let has_second = rest.iter().any(|it| it.has(Flags::DEF) && !self.is_unused(it));
        match virtual_part(&self.function.body, result) {
            // The lowest half always counts, so that a dead instruction's sources are still checked.
            Some((number, part)) if result.has(Flags::DEF) && !has_second => {
                self.needed(number).within(part) | Halves::only(0)
            }
            _ => Halves::ALL,
        }
    }

    fn is_unused(&self, result: &Operand) -> bool {
        match virtual_part(&self.function.body, result) {
            Some((number, part)) => self.needed(number).within(part) == Halves::NONE,
            None => result.has(Flags::DEAD) || result.text.ends_with("$sgpr_null"),
        }
    }

    fn needed(&self, number: u32) -> Halves {
        let anywhere = self.anywhere[number as usize];
        self.rewritten.get(&number).map_or(anywhere, |it| anywhere & !it.written | it.needed)
    }
}

/// What `inst` needs of its operand at `position`, to give these halves of its result.
fn of_source(body: &Body, inst: &Inst, position: usize, of_result: Halves) -> Halves {
    let operands = body.operands(inst);
    let (source, sources) = (&operands[position], &operands[1..]);
    let width = |operand| body.bytes(operand).map(|it| it.len);
    // The immediates of SDWA and DPP are modifiers and selectors, which move bits about.
    if !source.is_explicit() || ["_sdwa", "_dpp"].iter().any(|form| inst.opcode.ends_with(form)) {
        return Halves::ALL;
    }
    if inst.role == Role::Copy {
        return of_result;
    }
    if let Some(selected) = of_packed_source(body, inst, position, of_result) {
        return selected;
    }
    let is_lane_mask =
        inst.opcode == "V_CNDMASK_B32_e64" && operands[position + 1..].iter().all(|it| !it.is_explicit());
    let is_upward = UPWARD.iter().any(|name| inst.opcode.starts_with(name))
        && width(source) == width(&operands[0])
        && !is_lane_mask
        && !is_clamped(inst, sources);
    let by_constant = bits_used(inst, sources).filter(|&bits| bits < u64::BITS);
    let by_constant = by_constant.map_or(Halves::ALL, |bits| Halves::low(bits.max(1).div_ceil(8) as u16));
    if is_upward { by_constant & of_result.and_all_below() } else { by_constant }
}

/// For a VOP3P instruction that works on each of two elements by itself. Each source follows its modifiers.
fn of_packed_source(body: &Body, inst: &Inst, position: usize, of_result: Halves) -> Option<Halves> {
    let element = match inst.opcode.strip_prefix("V_PK_")?.rsplit('_').next()? {
        "F32" | "B32" => DWORD,
        "F16" | "BF16" | "I16" | "U16" | "B16" => HALF,
        _ => return None,
    };
    let operands = body.operands(inst);
    let source =
        operands.get(position).filter(|&it| body.bytes(it).is_some_and(|it| it.len == 2 * element))?;
    let modifiers = operands[position.checked_sub(1)?].number().filter(|_| matches!(position, 2 | 4 | 6))?;
    let nth = |is_upper: bool| Halves::of(Bytes { offset: u16::from(is_upper) * element, len: element });
    let for_result = |is_upper: bool, selector: u32| {
        if of_result & nth(is_upper) == Halves::NONE { Halves::NONE } else { nth(modifiers & selector != 0) }
    };
    let selected = match inst.opcode {
        // Each element of its result comes from one source, and `op_sel` picks for both.
        "V_PK_MOV_B32" => for_result(position == 4, OP_SEL),
        _ => for_result(false, OP_SEL) | for_result(true, OP_SEL_HI),
    };
    // gfx1250 reads the first SGPR of a pair, whatever is selected.
    Some(if element == DWORD && is_scalar(body, source) { selected | nth(false) } else { selected })
}

fn is_scalar(body: &Body, operand: &Operand) -> bool {
    let class = virtual_part(body, operand).and_then(|(number, _)| RegisterClass::parse(body.class(number)?));
    class.map(|it| it.file).or(operand.tuple().map(|it| it.file)) == Some(File::Scalar)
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
