//! The allocated function as lines of code, each with the registers that it touches.

use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::lower::LowerError;
use wavecheck_amd::machine::{Bytes, Flags, Register, Role, Tuple, VGPRS};
use wavecheck_core::problem::{Allocation, ClobberId, Edit, InstId, Kind, Lanes, Location};

use crate::mir::Lowered;

/// One instruction of the output.
#[derive(Clone, Copy)]
pub(super) enum Line<'a> {
    /// An instruction of the body, as part of this one of the problem. A rematerialization has its own locations.
    Original {
        index: usize,
        inst: InstId,
        rematerialized_at: Option<&'a [Location]>,
    },
    Debug {
        index: usize,
    },
    Move {
        to: Tuple,
        from: Tuple,
    },
    Swap([Tuple; 2]),
    Spill {
        slot: Slot,
        from: Tuple,
    },
    Reload {
        slot: Slot,
        to: Tuple,
    },
    /// Saves exec and turns every lane on, for the moves that follow.
    EnterWholeWave,
    LeaveWholeWave,
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// By its number among the function's stack objects.
    Stack(u32),
    Lane {
        host: Tuple,
        lane: u8,
    },
}

/// A register that a line reads or writes.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) tuple: Tuple,
    pub(super) writes: bool,
}

pub(super) struct Code<'a> {
    pub(super) lowered: &'a Lowered<'a>,
    allocation: &'a Allocation,
    /// Each with whether lanes may be inactive while it runs and need the registers that it writes.
    pub(super) lines: Vec<(Line<'a>, bool)>,
    /// Each block's part of `lines`.
    pub(super) blocks: Vec<Range<usize>>,
    /// The numbers of the stack objects that hold spills, a dword each.
    pub(super) stack_slots: Range<u32>,
    /// The VGPRs whose lanes hold spilled SGPRs.
    pub(super) hosts: Vec<Tuple>,
    /// The registers that the function owes its caller and puts back itself.
    pub(super) restored: Vec<Tuple>,
    pub(super) has_wwm_values: bool,
    /// Where [`Line::EnterWholeWave`] saves exec, if there is one.
    pub(super) exec_copy: Option<Tuple>,
    /// The other vector registers whose inactive lanes frame lowering must save for the caller.
    pub(super) whole_wave: Vec<Tuple>,
}

fn tuple(location: Location, len: u16) -> Tuple {
    Tuple { file: File::of(location.bank()), bytes: Bytes { offset: location.offset() as u16, len } }
}

fn reaches_inactive_lanes(edit: &Edit) -> bool {
    let (bank, lanes) = match *edit {
        Edit::Move { to, lanes, .. } => (to.bank(), lanes),
        Edit::Swap { bank, lanes, .. } => (bank, lanes),
        Edit::Destroy { .. } | Edit::Rematerialize { .. } => return false,
    };
    lanes == Lanes::All && File::of(bank) != File::Scalar
}

impl<'a> Code<'a> {
    pub(super) fn new(lowered: &'a Lowered<'a>, allocation: &'a Allocation) -> Result<Code<'a>, LowerError> {
        let (body, problem) = (&lowered.function.body, &lowered.problem);
        let objects = lowered.function.frame.objects.iter();
        let first_slot = objects.filter_map(|it| it.number.checked_add(1)).max().unwrap_or(0);
        let slots = allocation.slot_bytes.values().sum::<u32>() / u32::from(DWORD);
        let mut code = Code {
            lowered,
            allocation,
            lines: Vec::with_capacity(body.insts.len() + allocation.edits.len()),
            blocks: vec![0..0; body.blocks.len()],
            stack_slots: first_slot..first_slot.saturating_add(slots),
            hosts: Vec::new(),
            restored: Vec::new(),
            has_wwm_values: problem.values.values().any(|it| it.whole_wave),
            exec_copy: None,
            whole_wave: Vec::new(),
        };
        let (mut edits, mut next_index) = (allocation.edits.iter().peekable(), 0);
        let mut is_in_wwm = false;
        for (id, block) in &problem.blocks {
            let has_inactive_lanes = lowered.links.inactive_in[id];
            for inst in block.insts() {
                let (origin, start) = (&lowered.links.origins[inst], code.lines.len());
                let skipped = (next_index..origin.insts.start as usize)
                    .filter(|&it| body.insts[it].role() == Role::Debug);
                code.lines.extend(skipped.map(|index| (Line::Debug { index }, has_inactive_lanes)));
                next_index = next_index.max(origin.insts.end as usize);
                let before = std::iter::from_fn(|| edits.next_if(|(before, _)| *before == inst));
                code.add_edits(before.map(|(_, edit)| edit), is_in_wwm, has_inactive_lanes);
                match origin.insts.clone().next().map(|index| body.insts[index as usize].role()) {
                    Some(Role::EnterWholeWave) => is_in_wwm = true,
                    Some(Role::LeaveWholeWave) => is_in_wwm = false,
                    _ => {}
                }
                if problem.kind(inst).is_code() && !allocation.omitted.contains(inst) {
                    let line =
                        |index: u32| Line::Original { index: index as usize, inst, rematerialized_at: None };
                    code.lines.extend(origin.insts.clone().map(|index| (line(index), has_inactive_lanes)));
                }
                let range = &mut code.blocks[origin.block as usize];
                *range = if range.start == range.end { start } else { range.start }..code.lines.len();
            }
        }
        code.restored = code.restored_registers();
        code.whole_wave = code.written_in_inactive_lanes()?;
        code.save_vgprs_for_caller();
        code.exec_copy = code.choose_exec_copy()?;
        Ok(code)
    }

    /// Turns every lane on around each run of edits that need it, unless they are all on already.
    fn add_edits(
        &mut self,
        edits: impl Iterator<Item = &'a Edit>,
        is_in_wwm: bool,
        has_inactive_lanes: bool,
    ) {
        let mut has_entered = false;
        for edit in edits.map(Some).chain([None]) {
            let needs_all = !is_in_wwm && edit.is_some_and(reaches_inactive_lanes);
            if std::mem::replace(&mut has_entered, needs_all) != needs_all {
                let line = if needs_all { Line::EnterWholeWave } else { Line::LeaveWholeWave };
                self.lines.push((line, has_inactive_lanes));
            }
            edit.into_iter().for_each(|edit| self.add_edit(edit, has_inactive_lanes));
        }
    }

    fn add_edit(&mut self, edit: &'a Edit, has_inactive_lanes: bool) {
        match *edit {
            Edit::Move { to, from, bytes, .. } => {
                // Only scalar registers can move two at a time.
                let is_scalar = |it: Location| matches!(it, Location::Register { bank, .. } if bank == File::Scalar.bank());
                let step = if is_scalar(to) && is_scalar(from) { bytes } else { bytes.min(DWORD) };
                for done in (0..bytes).step_by(step.into()) {
                    let line = self.move_line(to.plus(done), from.plus(done), step);
                    self.lines.push((line, has_inactive_lanes));
                }
            }
            Edit::Swap { bank, offsets, bytes, .. } => {
                let pair = offsets.map(|offset| tuple(Location::Register { bank, offset }, bytes));
                self.lines.push((Line::Swap(pair), has_inactive_lanes));
            }
            Edit::Destroy { .. } => {}
            Edit::Rematerialize { inst, ref locations } => {
                let index = self.lowered.links.origins[inst].insts.start as usize;
                self.lines.push((
                    Line::Original { index, inst, rematerialized_at: Some(locations) },
                    has_inactive_lanes,
                ));
            }
        }
    }

    fn move_line(&mut self, to: Location, from: Location, bytes: u16) -> Line<'a> {
        match (self.slot(to), self.slot(from)) {
            (Some(slot), _) => Line::Spill { slot, from: tuple(from, bytes) },
            (_, Some(slot)) => Line::Reload { slot, to: tuple(to, bytes) },
            (None, None) => Line::Move { to: tuple(to, bytes), from: tuple(from, bytes) },
        }
    }

    fn slot(&mut self, location: Location) -> Option<Slot> {
        match location {
            Location::Register { .. } => None,
            Location::Slot { bank, offset } => {
                let before: u32 = self
                    .allocation
                    .slot_bytes
                    .iter()
                    .take_while(|(other, _)| *other < bank)
                    .map(|(_, bytes)| bytes)
                    .sum();
                Some(Slot::Stack(self.stack_slots.start.saturating_add((before + offset) / u32::from(DWORD))))
            }
            Location::Lane { lane, .. } => {
                let host = tuple(location, DWORD);
                if !self.hosts.contains(&host) {
                    self.hosts.push(host);
                }
                Some(Slot::Lane { host, lane })
            }
        }
    }

    /// Does what frame lowering does for other functions: see `Abi::may_skip_saving`.
    fn save_vgprs_for_caller(&mut self) {
        let function = &self.lowered.function;
        let Some(preserved) = function.abi.owes.filter(|_| function.abi.may_skip_saving) else {
            return;
        };
        let written = [File::Vector, File::Accumulator].into_iter().flat_map(|file| {
            let owed = self.written(file).filter(move |&register| preserved.contains(file, register));
            owed.map(move |register| Tuple { file, bytes: Bytes::dwords(register, 1) })
        });
        let saved: Vec<(Slot, Tuple)> = (self.stack_slots.end..).map(Slot::Stack).zip(written).collect();
        self.stack_slots.end += saved.len() as u32;
        self.restored.extend(saved.iter().map(|&(_, tuple)| tuple));
        let old = std::mem::replace(
            &mut self.lines,
            saved.iter().map(|&(slot, from)| (Line::Spill { slot, from }, false)).collect(),
        );
        let mut start = 0;
        for block in 0..self.blocks.len() {
            for &(line, has_inactive_lanes) in &old[self.blocks[block].clone()] {
                if let Some(Role::Return(_)) = self.role(line) {
                    self.lines.extend(saved.iter().map(|&(slot, to)| (Line::Reload { slot, to }, false)));
                }
                self.lines.push((line, has_inactive_lanes));
            }
            self.blocks[block] = std::mem::replace(&mut start, self.lines.len())..self.lines.len();
        }
    }

    /// The registers of a file that some line writes.
    fn written(&self, file: File) -> impl Iterator<Item = u16> + use<> {
        let mut is_written = [false; VGPRS as usize];
        let touches = self.lines.iter().flat_map(|&(line, _)| self.touches(line));
        touches
            .filter(|touch| touch.writes && touch.tuple.file == file)
            .for_each(|touch| is_written[touch.tuple.bytes.registers()].fill(true));
        (0..).zip(is_written).filter(|&(_, is_written)| is_written).map(|(register, _)| register)
    }

    fn restored_registers(&self) -> Vec<Tuple> {
        let Some(value) = self.lowered.links.owed else { return Vec::new() };
        let written: Vec<u16> = self.written(File::Scalar).collect();
        let owed =
            self.lowered.problem.all_operands().iter().filter(|it| it.access.writes()).map(|it| it.part);
        let owed = owed.filter(|part| part.value == value && written.contains(&(part.offset / DWORD)));
        owed.map(|part| Tuple { file: File::Scalar, bytes: Bytes { offset: part.offset, len: DWORD } })
            .collect()
    }

    /// Where the body's operand with this index is, in a line that is `inst` or rematerializes it.
    pub(super) fn register(
        &self,
        operand: usize,
        inst: InstId,
        rematerialized_at: Option<&[Location]>,
    ) -> Option<Tuple> {
        let binding = self.lowered.links.bindings[operand]?;
        if let Register::Physical(physical) =
            self.lowered.function.body.operands[operand].register()?.register
        {
            return physical
                .tuple()
                .map(|tuple| Tuple { bytes: Bytes { len: binding.bytes.len, ..tuple.bytes }, ..tuple });
        }
        let at = usize::from(binding.operand);
        let location = rematerialized_at
            .map_or_else(|| self.allocation.locations(&self.lowered.problem, inst)[at], |it| Some(it[at]))?;
        Some(tuple(location.plus(binding.bytes.offset), binding.bytes.len))
    }

    pub(super) fn touches(&self, line: Line) -> SmallVec<[Touch; 8]> {
        let (read, write) = (|tuple| Touch { tuple, writes: false }, |tuple| Touch { tuple, writes: true });
        match line {
            Line::Original { index, inst, rematerialized_at } => {
                let body = &self.lowered.function.body;
                let mut touches: SmallVec<_> = (body.operand_indices(&body.insts[index]))
                    .filter_map(|operand| {
                        let flags = body.operands[operand].register()?.flags;
                        let writes = flags.contains(Flags::DEF);
                        let counts = writes || !flags.intersects(Flags::UNDEF | Flags::INTERNAL);
                        Some(Touch {
                            tuple: self.register(operand, inst, rematerialized_at).filter(|_| counts)?,
                            writes,
                        })
                    })
                    .collect();
                if let Role::Return(_) = body.insts[index].role() {
                    touches.extend(self.restored.iter().copied().map(read));
                }
                touches
            }
            Line::Debug { .. } | Line::EnterWholeWave | Line::LeaveWholeWave => SmallVec::new(),
            Line::Move { to, from } => [write(to), read(from)].into_iter().collect(),
            Line::Swap(pair) => pair.map(write).into_iter().chain(pair.map(read)).collect(),
            Line::Spill { from, .. } => [read(from)].into_iter().collect(),
            Line::Reload { to, .. } => [write(to)].into_iter().collect(),
        }
    }

    /// None for a move, a spill or a reload.
    pub(super) fn role(&self, line: Line) -> Option<Role> {
        match line {
            Line::Original { index, .. } => Some(self.lowered.function.body.insts[index].role()),
            Line::EnterWholeWave => Some(Role::EnterWholeWave),
            Line::LeaveWholeWave => Some(Role::LeaveWholeWave),
            _ => None,
        }
    }

    pub(super) fn clobber(&self, line: Line) -> Option<ClobberId> {
        let Line::Original { inst, .. } = line else { return None };
        if let Kind::Call(clobber) = self.lowered.problem.kind(inst) { Some(clobber) } else { None }
    }
}
