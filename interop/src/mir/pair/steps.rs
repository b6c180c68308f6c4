//! Sorts the lines of an allocated function into the edits that they are, and the rest.

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::exec::Form;
use wavecheck_core::problem::{Edit, Lanes, Location};

use super::signature::{is_identity_copy, starts_with_general};
use super::slots::Slots;
use super::{Refusal, Side, location};
use crate::mir::body::{Flags, Inst, Operand};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Bytes, Tuple};

/// Each step of a block, with its line.
pub(super) type Steps = Vec<(usize, Step)>;

pub(super) enum Step {
    Edit(Edit),
    /// Something that the first function should have too.
    Inst,
}

/// How far the allocator is with turning every lane on for copies of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Closed,
    /// Exec has been saved, and is as it was.
    Saved,
    Open,
}

pub(super) struct Reader<'a, 'f> {
    function: &'f Function<'a>,
    slots: &'f Slots,
    /// The registers that are set aside to hold exec within a bracket.
    exec_copy: Option<Tuple>,
    has_saved_exec: bool,
    bracket: Bracket,
}

impl<'a, 'f> Reader<'a, 'f> {
    pub(super) fn new(function: &'f Function<'a>, slots: &'f Slots) -> Self {
        let exec_copy = function.exec_copy();
        Reader { function, slots, exec_copy, has_saved_exec: false, bracket: Bracket::Closed }
    }

    /// The registers in which the blocks that were read save exec, if any of them does.
    pub(super) fn used_exec_copy(&self) -> Option<Tuple> {
        self.exec_copy.filter(|_| self.has_saved_exec)
    }

    pub(super) fn block(&mut self, position: usize) -> Result<Steps, Refusal> {
        let (function, mut steps) = (self.function, Steps::new());
        let refusal = |place, message| Refusal::unsupported(Side::After, function, place, message);
        let block = &function.body.blocks[position];
        for line in block.insts.clone() {
            let inst = &function.body.insts[line];
            if let Some(written) = self.follow_bracket(inst) {
                let destroy =
                    |it: Tuple| Edit::Destroy { at: location(it), bytes: it.bytes.len, lanes: Lanes::All };
                let registers = written.into_iter().flatten().flat_map(Tuple::registers);
                let lost = registers.filter(|&it| !function.is_done_with_stack_register(it, position, line));
                steps.extend(lost.map(|it| (line, Step::Edit(destroy(it)))));
                continue;
            }
            let Some(step) = self.step(inst).ok_or_else(|| refusal(inst.text, "this cannot be followed"))?
            else {
                continue;
            };
            if self.bracket != Bracket::Closed && !self.may_be_in_bracket(&step) {
                return Err(refusal(
                    inst.text,
                    "the allocator has saved exec, and does not restore it before this",
                ));
            }
            steps.push((line, step));
        }
        if self.bracket != Bracket::Closed {
            return Err(refusal(
                block.label,
                "the allocator saves exec in this block, and does not restore it",
            ));
        }
        Ok(steps)
    }

    /// None if the line cannot be followed, and an empty option if it does nothing.
    fn step(&self, inst: &Inst) -> Option<Option<Step>> {
        let is_plain = |count| starts_with_general(self.function, inst, count);
        let is_whole_wave = self.bracket == Bracket::Open || inst.opcode.contains("WWM_");
        let lanes = if is_whole_wave { Lanes::All } else { Lanes::Running };
        let moved = |to, from, bytes| Some(Some(Step::Edit(Edit::Move { to, from, bytes, lanes })));
        let lane = |host: &Operand, lane: &Operand| {
            Some(Location::Lane {
                bank: File::Vector.bank(),
                offset: host.tuple()?.together().bytes.offset,
                lane: lane.number()?.try_into().ok()?,
            })
        };
        match (inst.role, inst.opcode, self.function.body.operands(inst)) {
            (Role::Debug | Role::Bundle | Role::Kill, ..) => Some(None),
            (Role::Copy, ..) if !is_plain(2) && is_identity_copy(self.function, inst) => Some(None),
            (Role::Undefine, ..) if is_plain(1) => Some(None),
            (Role::Copy, _, [to, from, ..]) | (_, "WWM_COPY", [to, from, ..]) if is_plain(2) => {
                let (is_undefined, to, from) =
                    (from.register()?.flags.contains(Flags::UNDEF), to.tuple()?, from.tuple()?);
                match (to.file, from.file) {
                    _ if is_undefined => Some(None),
                    (File::Scalar, File::Vector | File::Accumulator) => Some(Some(Step::Inst)),
                    // The sides differ in size only where one is a true 16-bit register.
                    _ if to.bytes.len != from.bytes.len && to.bytes.len.max(from.bytes.len) > DWORD => None,
                    _ => moved(location(to), location(from), to.bytes.len.min(from.bytes.len)),
                }
            }
            (Role::Spill, "SI_SPILL_S32_TO_VGPR", [host, from, number, ..]) => {
                moved(lane(host, number)?, location(from.tuple()?), DWORD)
            }
            (Role::Reload, "SI_RESTORE_S32_FROM_VGPR", [to, host, number, ..]) => {
                moved(location(to.tuple()?), lane(host, number)?, DWORD)
            }
            (Role::Spill | Role::Reload, _, [register, object, rest @ ..]) => {
                let tuple = register.tuple()?;
                let offset = if tuple.file == File::Scalar { 0 } else { rest.get(1)?.number()? };
                let slot = Location::Slot {
                    bank: location(tuple).bank(),
                    offset: self.slots.offset_of(object.text, offset, tuple.bytes.len)?,
                };
                let (to, from) =
                    if inst.role == Role::Spill { (slot, location(tuple)) } else { (location(tuple), slot) };
                moved(to, from, tuple.bytes.len)
            }
            (Role::Spill | Role::Reload, ..) => None,
            _ => Some(Some(Step::Inst)),
        }
    }

    /// If `inst` is the next line of a bracket, follows it and gives the registers that it writes besides exec.
    fn follow_bracket(&mut self, inst: &Inst) -> Option<[Option<Tuple>; 2]> {
        let (Role::Bitwise { function, bytes } | Role::SaveExec { function, bytes }) = inst.role else {
            return None;
        };
        let copy = self.exec_copy.filter(|it| it.bytes.len == bytes)?;
        let [result, source, ..] = self.function.body.operands(inst) else { return None };
        let [to_copy, from_copy] = [result, source].map(|it| it.tuple() == Some(copy));
        let is_save = matches!(inst.role, Role::SaveExec { .. });
        let (bracket, written) = match (self.bracket, function, is_save) {
            (Bracket::Closed, Form::Or, true) if to_copy && source.text == "-1" => {
                (Bracket::Open, [Some(copy), Some(Tuple::SCC)])
            }
            // Where scc is live, that takes two moves.
            (Bracket::Closed, Form::Move, false) if to_copy && source.is_exec() => {
                (Bracket::Saved, [Some(copy), None])
            }
            (Bracket::Saved, Form::Move, false) if result.is_exec() && source.text == "-1" => {
                (Bracket::Open, [None; 2])
            }
            (Bracket::Saved | Bracket::Open, Form::Move, false) if result.is_exec() && from_copy => {
                (Bracket::Closed, [None; 2])
            }
            _ => return None,
        };
        (self.bracket, self.has_saved_exec) = (bracket, true);
        Some(written)
    }

    /// The problem knows nothing of brackets, so only a move that leaves the saved exec alone can be in one.
    fn may_be_in_bracket(&self, step: &Step) -> bool {
        let (&Step::Edit(Edit::Move { to, bytes, .. }), Some(copy)) = (step, self.exec_copy) else {
            return false;
        };
        let written = Bytes { offset: to.offset() as u16, len: bytes };
        !matches!(to, Location::Register { bank, .. } if bank == copy.file.bank() && written.overlaps(copy.bytes))
    }
}
