//! Sorts the instructions of an allocated function into the edits that they are, and the rest.

use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{
    AddressSpace, Bytes, Flags, Function, Inst, Operand, OperandKind, Role, SpillTo, Traits, Tuple,
};
use wavecheck_core::problem::{Edit, Lanes, Location};

use super::slots::Slots;
use crate::refusal::{Refusal, Side};

pub(crate) struct Steps {
    /// Those of each block, each with the index of its instruction.
    pub(crate) blocks: Vec<Vec<(usize, Step)>>,
    /// The registers in which the function saves exec, if it does.
    pub(super) exec_copy: Option<Tuple>,
}

pub(crate) enum Step {
    Edit(Edit),
    /// Something that the first function should have too.
    Inst,
}

impl Steps {
    pub(super) fn of(function: &Function, slots: &Slots) -> Result<Steps, Refusal> {
        let mut reader = Reader { function, slots, used_exec_copy: None, wwm: Wwm::Off };
        let blocks =
            (0..function.body.blocks.len()).map(|block| reader.block(block)).collect::<Result<_, _>>()?;
        Ok(Steps { blocks, exec_copy: reader.used_exec_copy })
    }

    /// The SGPRs whose incoming values the function moves somewhere, before it does anything else.
    pub(super) fn saved_sgprs(&self) -> Vec<u16> {
        let opening = self.blocks[0].iter().take_while(|(_, step)| matches!(step, Step::Edit(_)));
        let is_saved = |&register: &u16| {
            let first_use = opening.clone().find_map(|(_, step)| match *step {
                Step::Edit(Edit::Move { to, bytes, .. }) if overlaps(to, bytes, Tuple::sgpr(register)) => {
                    Some(false)
                }
                Step::Edit(Edit::Move { from, bytes, .. }) => {
                    overlaps(from, bytes, Tuple::sgpr(register)).then_some(true)
                }
                _ => None,
            });
            first_use == Some(true)
        };
        (0..VCC).filter(is_saved).collect()
    }
}

/// Where registers are in the problem, which has the AGPRs after the VGPRs.
pub(crate) fn location(tuple: Tuple) -> Location {
    let Tuple { file, bytes } = tuple.together();
    Location::Register { bank: file.bank(), offset: bytes.offset }
}

fn overlaps(at: Location, len: u16, sgprs: Tuple) -> bool {
    let Location::Register { bank, offset } = at else { return false };
    bank == sgprs.file.bank() && sgprs.bytes.overlaps(Bytes { offset, len })
}

/// How far the allocator is with turning every lane on for copies of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wwm {
    Off,
    /// Exec has been saved, and is as it was.
    ExecSaved,
    On,
}

struct Reader<'f> {
    function: &'f Function<'f>,
    slots: &'f Slots,
    used_exec_copy: Option<Tuple>,
    wwm: Wwm,
}

impl Reader<'_> {
    fn block(&mut self, position: usize) -> Result<Vec<(usize, Step)>, Refusal> {
        let (function, mut steps) = (self.function, Vec::new());
        let refusal = |text, message| Refusal::unsupported(Side::After, function, text, message);
        let block = &function.body.blocks[position];
        for line in block.insts.clone() {
            let inst = &function.body.insts[line];
            if let Some(written) = self.follow_wwm(inst) {
                let destroy =
                    |it: Tuple| Edit::Destroy { at: location(it), bytes: it.bytes.len, lanes: Lanes::All };
                let registers = written.into_iter().flatten().flat_map(Tuple::registers);
                let lost = registers.filter(|&it| !is_done_with_stack_register(function, it, position, line));
                steps.extend(lost.map(|it| (line, Step::Edit(destroy(it)))));
                continue;
            }
            let Some(step) = self.step(inst).ok_or_else(|| refusal(inst.text, "this cannot be followed"))?
            else {
                continue;
            };
            if self.wwm != Wwm::Off && !self.may_be_in_wwm(&step) {
                return Err(refusal(
                    inst.text,
                    "the allocator has saved exec, and does not restore it before this",
                ));
            }
            steps.push((line, step));
        }
        if self.wwm != Wwm::Off {
            return Err(refusal(
                block.label,
                "the allocator saves exec in this block, and does not restore it",
            ));
        }
        Ok(steps)
    }

    /// None if the line cannot be followed, and an empty option if it does nothing.
    fn step(&self, inst: &Inst) -> Option<Option<Step>> {
        let is_plain = |count| self.function.starts_with_general(inst, count);
        let is_whole_wave = self.wwm == Wwm::On || inst.is(Traits::ALL_LANES);
        let lanes = if is_whole_wave { Lanes::All } else { Lanes::Running };
        let moved = |to, from, bytes| Some(Some(Step::Edit(Edit::Move { to, from, bytes, lanes })));
        let lane = |host: &Operand, lane: &Operand| {
            Some(Location::Lane {
                bank: File::Vector.bank(),
                offset: host.tuple()?.together().bytes.offset,
                lane: lane.number()?.try_into().ok()?,
            })
        };
        match (inst.role(), self.function.body.operands(inst)) {
            (role, _) if role.is_inert() => Some(None),
            (Role::Copy, _) if !is_plain(2) && self.function.body.is_identity_copy(inst) => Some(None),
            (Role::Undefine, _) if is_plain(1) => Some(None),
            (Role::Copy | Role::WholeWaveCopy, [to, from, ..]) if is_plain(2) => {
                let (is_undefined, to, from) = (from.has(Flags::UNDEF), to.tuple()?, from.tuple()?);
                match (to.file, from.file) {
                    _ if is_undefined => Some(None),
                    (File::Scalar, File::Vector | File::Accumulator) => Some(Some(Step::Inst)),
                    // The sides differ in size only where one is a true 16-bit register.
                    _ if to.bytes.len != from.bytes.len && to.bytes.len.max(from.bytes.len) > DWORD => None,
                    _ => moved(location(to), location(from), to.bytes.len.min(from.bytes.len)),
                }
            }
            (Role::Spill(SpillTo::Lane), [host, from, number, ..]) => {
                moved(lane(host, number)?, location(from.tuple()?), DWORD)
            }
            (Role::Reload(SpillTo::Lane), [to, host, number, ..]) => {
                moved(location(to.tuple()?), lane(host, number)?, DWORD)
            }
            (role, [register, Operand { kind: OperandKind::Stack(object), .. }, rest @ ..])
                if role.is_spill_or_reload() =>
            {
                let tuple = register.tuple()?;
                let offset = if tuple.file == File::Scalar { 0 } else { rest.get(1)?.number()? };
                let slot = Location::Slot {
                    bank: location(tuple).bank(),
                    offset: self.slots.offset_of(*object, offset, tuple.bytes.len)?,
                };
                let (to, from) =
                    if let Role::Spill(_) = role { (slot, location(tuple)) } else { (location(tuple), slot) };
                moved(to, from, tuple.bytes.len)
            }
            (Role::Spill(_) | Role::Reload(_), _) => None,
            _ => Some(Some(Step::Inst)),
        }
    }

    /// If `inst` is the next instruction that enters or leaves WWM, follows it and gives the registers that it writes besides exec.
    fn follow_wwm(&mut self, inst: &Inst) -> Option<[Option<Tuple>; 2]> {
        let (Role::Bitwise { function, bytes } | Role::SaveExec { function, bytes }) = inst.role() else {
            return None;
        };
        let copy = self.function.reserved.exec_copy.filter(|it| it.bytes.len == bytes)?;
        let [result, source, ..] = self.function.body.operands(inst) else { return None };
        let [to_copy, from_copy] = [result, source].map(|it| it.tuple() == Some(copy));
        let is_save = matches!(inst.role(), Role::SaveExec { .. });
        let (wwm, written) = match (self.wwm, function, is_save) {
            (Wwm::Off, Logic::Or, true) if to_copy && source.immediate() == Some(-1) => {
                (Wwm::On, [Some(copy), Some(Tuple::SCC)])
            }
            // Where scc is live, that takes two moves.
            (Wwm::Off, Logic::Move, false) if to_copy && source.is_exec() => {
                (Wwm::ExecSaved, [Some(copy), None])
            }
            (Wwm::ExecSaved, Logic::Move, false) if result.is_exec() && source.immediate() == Some(-1) => {
                (Wwm::On, [None; 2])
            }
            (Wwm::ExecSaved | Wwm::On, Logic::Move, false) if result.is_exec() && from_copy => {
                (Wwm::Off, [None; 2])
            }
            _ => return None,
        };
        (self.wwm, self.used_exec_copy) = (wwm, Some(copy));
        Some(written)
    }

    /// The problem knows nothing of the allocator's WWM, so only a move that leaves the saved exec alone can be in it.
    fn may_be_in_wwm(&self, step: &Step) -> bool {
        let (&Step::Edit(Edit::Move { to, bytes, .. }), Some(copy)) = (step, self.used_exec_copy) else {
            return false;
        };
        !overlaps(to, bytes, copy)
    }
}

/// Whether `register` is part of a stack register that a kernel has no more use for, from `line` of the block at
/// `position` on. Under a cap, LLVM sets those aside for copies of exec as well.
fn is_done_with_stack_register(function: &Function, register: Tuple, position: usize, line: usize) -> bool {
    let Some(whole) = function.reserved.stack_register_with(register).filter(|_| function.is_entry()) else {
        return false;
    };
    let (body, is_descriptor) = (&function.body, function.reserved.scratch_descriptor == Some(whole));
    // A kernel's spills name the stack pointer, but frame lowering gives them plain offsets.
    let needs_it = |inst: &Inst| {
        matches!(inst.role(), Role::Call | Role::CallFrame)
            || is_descriptor
                && body
                    .accesses(inst)
                    .iter()
                    .any(|it| matches!(it.space, AddressSpace::Scratch | AddressSpace::Unknown))
            || !inst.role().is_spill_or_reload()
                && body.operands(inst).iter().any(|it| it.tuple() == Some(whole))
    };
    let (mut pending, mut is_seen) = (vec![(position, line)], vec![false; body.blocks.len()]);
    while let Some((at, start)) = pending.pop() {
        if body.insts[start..body.blocks[at].insts.end].iter().any(needs_it) {
            return false;
        }
        let unseen =
            body.blocks[at].successors.iter().filter(|&&next| !std::mem::replace(&mut is_seen[next], true));
        pending.extend(unseen.map(|&next| (next, body.blocks[next].insts.start)));
    }
    true
}
