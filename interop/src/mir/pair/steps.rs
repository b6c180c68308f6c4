//! Sorts the lines of an allocated function into the edits that they are, and the rest.

use rustc_hash::FxHashMap;

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_core::problem::{Allocation, Edit, Lanes, Location};

use super::signature::is_general;
use super::{Refusal, Side, location};
use crate::mir::body::{Flags, Inst, Operand, Register};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Physical, Tuple};

/// Stack objects, end to end.
#[derive(Default)]
pub(super) struct Slots {
    /// Each one's name and where it starts, in rising order.
    starts: Vec<(String, u32)>,
    by_name: FxHashMap<String, u32>,
    bytes: u32,
    /// Where the spill slots end, and other objects start.
    spill_bytes: u32,
}

impl Slots {
    /// The spill slots of a function.
    pub(super) fn of(function: &Function) -> Slots {
        let mut slots = Slots::default();
        let records = function.field(&["stack"]).into_iter().flat_map(|field| field.records());
        for record in records.filter(|record| record.get("type") == Some("spill-slot")) {
            if let (Some(id), Some(Ok(size))) = (record.get("id"), record.get("size").map(str::parse)) {
                slots.start_of(&format!("%stack.{id}"), size);
            }
        }
        Slots { spill_bytes: slots.bytes, ..slots }
    }

    pub(super) fn is_spill_slot(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|&start| start < self.spill_bytes)
    }

    /// Adds the object if it is new.
    pub(super) fn start_of(&mut self, name: &str, size: u16) -> u32 {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let start = self.bytes;
            self.starts.push((name.to_owned(), start));
            self.by_name.insert(name.to_owned(), start);
            self.bytes = start.saturating_add(u32::from(size).next_multiple_of(DWORD.into()));
            start
        })
    }

    pub(super) fn bytes(&self, function: &Function) -> Result<u32, Refusal> {
        let too_many = || {
            Refusal::unsupported(
                Side::After,
                function,
                function.name,
                "this function has over 1 MiB of spill slots",
            )
        };
        Some(self.bytes).filter(|&bytes| bytes <= Allocation::MAX_SLOT_BYTES).ok_or_else(too_many)
    }

    pub(super) fn name(&self, offset: u32) -> String {
        match self.starts[..self.starts.partition_point(|&(_, start)| start <= offset)].last() {
            Some((name, start)) if *start == offset => name.clone(),
            Some((name, start)) => format!("{name}+{}", offset - start),
            None => format!("byte {offset} of the spill slots"),
        }
    }
}

/// Each step of a block, with its line.
pub(super) type Steps = Vec<(usize, Step)>;

pub(super) enum Step {
    Edit(Edit),
    /// Something that the first function should have too.
    Inst,
}

impl Operand<'_> {
    pub(in crate::mir) fn tuple(&self) -> Option<Tuple> {
        if let Register::Physical(physical) = self.register()?.register { physical.tuple() } else { None }
    }

    fn number(&self) -> Option<u32> {
        self.text.parse().ok()
    }
}

pub(super) struct Reader<'a, 'f> {
    pub(super) function: &'f Function<'a>,
    pub(super) slots: &'f Slots,
    /// The registers in which the allocator saves exec, to turn every lane on for its own copies.
    pub(super) exec_copy: Option<Tuple>,
    pub(super) lanes: Lanes,
}

impl Reader<'_, '_> {
    pub(super) fn block(&mut self, position: usize) -> Result<Steps, Refusal> {
        let (body, mut steps) = (&self.function.body, Steps::new());
        for line in body.blocks[position].insts.clone() {
            let inst = &body.insts[line];
            if let Some(operand) = body
                .operands(inst)
                .iter()
                .find(|it| matches!(it.register().map(|it| it.register), Some(Register::Virtual { .. })))
            {
                return Err(Refusal::invalid(
                    Side::After,
                    self.function,
                    operand.text,
                    "this register is not allocated: stop llc after its last allocator",
                ));
            }
            let cannot =
                || Refusal::unsupported(Side::After, self.function, inst.text, "this cannot be followed");
            steps.extend(self.step(inst).ok_or_else(cannot)?.map(|step| (line, step)));
        }
        Ok(steps)
    }

    /// None if the line cannot be followed, and an empty option if it does nothing.
    fn step(&mut self, inst: &Inst) -> Option<Option<Step>> {
        let operands = self.function.body.operands(inst);
        let is_plain = |count: usize| {
            operands.len() >= count && operands[..count].iter().all(|it| is_general(self.function, it))
        };
        let moved = |to, from, bytes, lanes| Some(Some(Step::Edit(Edit::Move { to, from, bytes, lanes })));
        let lanes = if inst.opcode.contains("_WWM_") { Lanes::All } else { self.lanes };
        let lane = |host: &Operand, lane: &Operand| {
            Some(Location::Lane {
                bank: File::Vector.bank(),
                offset: host.tuple()?.together().bytes.offset,
                lane: lane.number()?.try_into().ok()?,
            })
        };
        match (inst.role, inst.opcode, operands) {
            (Role::Debug | Role::Bundle | Role::Kill, ..) => Some(None),
            (Role::Undefine, ..) if is_plain(1) => Some(None),
            (Role::Copy, _, [to, from, ..]) if is_plain(2) => {
                let (is_undefined, to, from) =
                    (from.register()?.flags.contains(Flags::UNDEF), to.tuple()?, from.tuple()?);
                match (to.file, from.file) {
                    _ if is_undefined => Some(None),
                    (File::Scalar, File::Vector | File::Accumulator) => Some(Some(Step::Inst)),
                    _ => moved(location(to), location(from), to.bytes.len.min(from.bytes.len), lanes),
                }
            }
            (Role::Spill, "SI_SPILL_S32_TO_VGPR", [host, from, number, ..]) => {
                moved(lane(host, number)?, location(from.tuple()?), DWORD, lanes)
            }
            (Role::Reload, "SI_RESTORE_S32_FROM_VGPR", [to, host, number, ..]) => {
                moved(location(to.tuple()?), lane(host, number)?, DWORD, lanes)
            }
            (Role::Spill | Role::Reload, _, [register, place, rest @ ..]) => {
                let tuple = register.tuple()?;
                let offset = if tuple.file == File::Scalar { 0 } else { rest.get(1)?.number()? };
                let slot = Location::Slot {
                    bank: location(tuple).bank(),
                    offset: self.slots.by_name.get(place.text)?.checked_add(offset)?,
                };
                let (to, from) =
                    if inst.role == Role::Spill { (slot, location(tuple)) } else { (location(tuple), slot) };
                moved(to, from, tuple.bytes.len, lanes)
            }
            (Role::Spill | Role::Reload, ..) => None,
            _ => Some(self.bracket(inst, operands).unwrap_or(Some(Step::Inst))),
        }
    }

    /// Follows the lines with which the allocator turns every lane on, and back. None for any other.
    fn bracket(&mut self, inst: &Inst, operands: &[Operand]) -> Option<Option<Step>> {
        let is_copy = |operand: &Operand| operand.tuple().is_some() && operand.tuple() == self.exec_copy;
        let is_exec = |operand: &Operand| {
            matches!(operand.register().map(|it| it.register), Some(Register::Physical(Physical::Exec(_))))
        };
        let ([result, source, ..], Role::Bitwise { .. } | Role::SaveExec { .. }) = (operands, inst.role)
        else {
            return None;
        };
        if is_copy(result) && (source.text == "-1" || is_exec(source)) {
            self.lanes = Lanes::All;
            let scc = Edit::Destroy {
                at: Location::Register { bank: File::Condition.bank(), offset: 0 },
                bytes: 1,
                lanes: Lanes::All,
            };
            return Some(matches!(inst.role, Role::SaveExec { .. }).then_some(Step::Edit(scc)));
        }
        let is_inside =
            self.lanes == Lanes::All && is_exec(result) && (source.text == "-1" || is_copy(source));
        if is_inside && is_copy(source) {
            self.lanes = Lanes::Running;
        }
        is_inside.then_some(None)
    }
}
