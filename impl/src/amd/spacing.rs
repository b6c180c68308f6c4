//! Keeps instructions apart where the hardware does not see that one depends on another.
//!
//! Only the rules that selection and copies can meet are here. They follow LLVM's hazard recognizer and
//! its pass for gfx12's SGPRs. Whatever is pending at the end of a block is settled there.

use std::ops::Range;

use wavecheck_amd::isa::{BuildError, Inst, Operand, Role, Special, Type, code};
use wavecheck_amd::target::Family;
use wavecheck_core::lanes::WaveSize;

use super::Options;
use super::listing::Listing;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Scalar,
    Vector,
    Memory,
}

/// What comes too soon after the instruction that started a hazard.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Victim {
    Read,
    ReadBy(Unit),
    ReadOfLane,
    WriteByVector,
    /// A scalar instruction that writes exec, whichever registers it names.
    ExecChange,
}

#[derive(Clone, Copy)]
enum Cure {
    /// So many instructions or wait states between the two.
    Distance(u32),
    /// An `s_waitcnt_depctr` with these bits clear.
    Wait(u32),
}

const ALL_DEPENDENCIES: u32 = 0xff9f;
const SCALAR_RESULTS: Cure = Cure::Wait(1);
const VECTOR_UNITS_SCALAR_RESULTS: Cure = Cure::Wait(7 << 9 | 1 << 1);
const VECTOR_RESULTS: Cure = Cure::Wait(15 << 12);

struct Hazard {
    registers: Range<u32>,
    victim: Victim,
    cure: Cure,
}

fn unit(inst: &Inst) -> Unit {
    match inst.opcode.name.split_once('_') {
        Some(("s", _)) => Unit::Scalar,
        Some(("v", _)) => Unit::Vector,
        _ => Unit::Memory,
    }
}

fn accesses(inst: &Inst, wave: WaveSize, writes: bool) -> impl Iterator<Item = Range<u32>> {
    inst.all_registers(wave)
        .filter(move |(role, _)| *role != if writes { Role::Read } else { Role::Write })
        .map(|it| it.1)
}

struct Spacer {
    options: Options,
    /// A bit for each pair of SGPRs that a vector instruction reads, somewhere, in a way that matters.
    watched: u64,
    pending: Vec<Hazard>,
}

impl Spacer {
    fn start_hazards(&mut self, inst: &Inst) {
        let (Options { target, wave, .. }, unit) = (self.options, unit(inst));
        let (family, watched) = (target.family(), self.watched);
        let is_cdna3 = matches!(family, Family::Gfx942 | Family::Gfx950);
        let mut start = |registers: &Range<u32>, victim, cure| {
            self.pending.push(Hazard { registers: registers.clone(), victim, cure })
        };
        for registers in accesses(inst, wave, true) {
            let is_scalar = registers.start < code::INTS.start;
            let is_watched = is_scalar && registers.clone().any(|it| watched >> (it / 2) & 1 == 1);
            match unit {
                Unit::Vector if is_scalar && !family.is_rdna() => {
                    start(&registers, Victim::ReadBy(Unit::Memory), Cure::Distance(5));
                    start(
                        &registers,
                        Victim::ReadBy(Unit::Vector),
                        Cure::Distance(if is_cdna3 { 2 } else { 0 }),
                    );
                }
                Unit::Vector if is_cdna3 => start(&registers, Victim::ReadOfLane, Cure::Distance(1)),
                Unit::Vector if is_watched => start(&registers, Victim::Read, VECTOR_UNITS_SCALAR_RESULTS),
                Unit::Vector if family == Family::Gfx1100 && wave == WaveSize::W64 => {
                    start(&registers, Victim::ExecChange, VECTOR_RESULTS)
                }
                Unit::Scalar if is_watched && inst.opcode.format.starts_with("SOP") => {
                    start(&registers, Victim::Read, SCALAR_RESULTS)
                }
                _ => {}
            }
        }
        let stored =
            inst.opcode.position("vdata").filter(|_| !family.is_rdna()).and_then(|n| inst.registers(n, wave));
        if let Some(registers) = stored.filter(|registers| registers.len() > 2) {
            start(&registers, Victim::WriteByVector, Cure::Distance(1 + u32::from(is_cdna3)));
        }
    }

    fn harms(&self, hazard: &Hazard, inst: &Inst) -> bool {
        let touches = |writes| {
            accesses(inst, self.options.wave, writes)
                .any(|it| it.start < hazard.registers.end && hazard.registers.start < it.end)
        };
        match hazard.victim {
            Victim::Read => touches(false),
            Victim::ReadBy(reader) => unit(inst) == reader && touches(false),
            Victim::ReadOfLane => inst.opcode.name.starts_with("v_read") && touches(false),
            Victim::WriteByVector => unit(inst) == Unit::Vector && touches(true),
            Victim::ExecChange => unit(inst) == Unit::Scalar && inst.named("sdst") == Some(Operand::EXEC),
        }
    }

    /// Adds to `insts` what must come before `next`, or before any instruction if there is none.
    fn cure(&mut self, next: Option<&Inst>, insts: &mut Vec<Inst>) -> Result<(), BuildError> {
        let (mut states, mut cleared) = (0, 0);
        for hazard in self.pending.iter().filter(|hazard| next.is_none_or(|inst| self.harms(hazard, inst))) {
            match hazard.cure {
                Cure::Distance(distance) => states = states.max(distance),
                Cure::Wait(bits) => cleared |= bits,
            }
        }
        let build = |operation, immediate| {
            Inst::build(self.options.target, operation, &[Operand::Imm(immediate as i32)], &[])
        };
        insts.extend((states > 0).then(|| build("s_nop", states - 1)).transpose()?);
        insts.extend(
            (cleared != 0).then(|| build("s_waitcnt_depctr", ALL_DEPENDENCIES & !cleared)).transpose()?,
        );
        self.pending.retain_mut(|hazard| match &mut hazard.cure {
            Cure::Distance(distance) => {
                *distance = distance.saturating_sub(states + 1);
                *distance > 0
            }
            Cure::Wait(bits) => *bits & !cleared != 0,
        });
        Ok(())
    }
}

impl Listing {
    pub(super) fn insert_wait_states(&mut self) -> Result<(), BuildError> {
        let Options { target, wave, .. } = self.options;
        let matters: fn(Type) -> bool = match (target.family(), wave) {
            (Family::Gfx1030, _) | (Family::Gfx1100, WaveSize::W32) => return Ok(()),
            (Family::Gfx1100, _) => |ty| ty == Type::Mask,
            (Family::Gfx1201, _) => |_| true,
            _ => |_| false,
        };
        let mut spacer = Spacer { options: self.options, watched: 0, pending: Vec::new() };
        for inst in
            self.blocks.values().flat_map(|block| &block.insts).filter(|inst| unit(inst) == Unit::Vector)
        {
            let sources = inst
                .opcode
                .operands()
                .iter()
                .enumerate()
                .filter(|(_, it)| it.role == Role::Read && matters(it.ty));
            let scalars = sources
                .flat_map(|(n, _)| inst.registers(n, wave))
                .flatten()
                .filter(|&it| it <= Special::VccHi as u32);
            scalars.for_each(|register| spacer.watched |= 1 << (register / 2));
        }
        for block in self.blocks.values_mut() {
            for inst in std::mem::take(&mut block.insts) {
                spacer.cure(Some(&inst), &mut block.insts)?;
                spacer.start_hazards(&inst);
                block.insts.push(inst);
            }
            if block.successors.is_empty() {
                spacer.pending.clear();
            }
            spacer.cure(None, &mut block.insts)?;
        }
        Ok(())
    }
}
