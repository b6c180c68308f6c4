//! Waits with `s_waitcnt_depctr` where RDNA 3 and 4 can miss that one instruction depends on another.
//!
//! This is a cautious form of what LLVM's hazard recognizer and its pass for gfx12's SGPRs do. Whatever
//! is pending at the end of a block is settled there.

use wavecheck_amd::isa::{BuildError, Inst, Role, Special, Type};
use wavecheck_amd::op::{Class, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Dependency, Halves, Timing, Touch, touches};
use wavecheck_core::lanes::WaveSize;

use super::Options;
use super::listing::Listing;

/// A bit for each [`Dependency`].
type Counters = u32;
const SCALAR_RESULTS: Counters = 1 << Dependency::ScalarWrites as u32;
const VECTOR_UNITS_SCALAR_RESULTS: Counters =
    1 << Dependency::VectorWritesOfSgprs as u32 | 1 << Dependency::VectorWritesOfVcc as u32;
const VECTOR_RESULTS: Counters = 1 << Dependency::VectorWrites as u32;

/// A result that must not be used before a wait. Without registers, it is a change of exec that must wait.
struct Pending {
    registers: Option<Halves>,
    wait: Counters,
}

fn writes_exec(touch: &Touch) -> bool {
    touch.role != Role::Read && touch.halves.shared_with(Halves::of(Special::ExecLo, 2)).is_some()
}

impl Listing {
    pub(super) fn insert_dependency_waits(&mut self) -> Result<(), BuildError> {
        let (Options { target, wave, .. }, timing) = (self.options, Timing::of(self.options.target));
        let is_late = |inst: &Inst| {
            target.has(Feature::TransUseHazard) && inst.opcode.op.class == Some(Class::Transcendental)
        };
        let has_late_results =
            || self.blocks.values().flat_map(|block| &block.insts).any(is_late).then_some(0);
        let Some(watched) = self.watched_pairs().or_else(has_late_results) else { return Ok(()) };
        let is_forwarded_in_part = target.has(Feature::PartialForwardingHazard) && wave == WaveSize::W64;
        let wait = |counters: Counters| {
            let drained =
                Dependency::ALL.into_iter().filter(|&it| counters >> it as u32 & 1 == 1).map(|it| (it, 0));
            (counters != 0).then(|| Dependency::wait(target, &Vec::from_iter(drained))).transpose()
        };
        for block in self.blocks.values_mut() {
            let mut pending = Vec::<Pending>::new();
            for inst in std::mem::take(&mut block.insts) {
                let (unit, touches) = (inst.opcode.op.unit, touches(&inst, timing.facts(inst.opcode), wave));
                let is_due = |it: &&Pending| match it.registers {
                    Some(registers) => touches.iter().any(|touch| {
                        touch.role != Role::Write && touch.halves.whole().shared_with(registers).is_some()
                    }),
                    None => unit == Unit::Scalar && touches.iter().any(writes_exec),
                };
                let due = pending.iter().filter(is_due).fold(0, |bits, it| bits | it.wait);
                pending.retain(|it| it.wait & !due != 0);
                block.insts.extend(wait(due)?.into_iter().chain([inst]));

                for registers in touches.iter().filter(|it| it.role != Role::Read).map(|it| it.halves) {
                    let is_watched = !registers.is_vector()
                        && (registers.start..registers.end).any(|half| watched >> (half / 4) & 1 == 1);
                    pending.push(match unit {
                        Unit::Vector if is_watched => {
                            Pending { registers: Some(registers), wait: VECTOR_UNITS_SCALAR_RESULTS }
                        }
                        Unit::Scalar if is_watched => {
                            Pending { registers: Some(registers), wait: SCALAR_RESULTS }
                        }
                        Unit::Vector if is_late(&inst) => {
                            Pending { registers: Some(registers), wait: VECTOR_RESULTS }
                        }
                        Unit::Vector
                            if is_forwarded_in_part && pending.iter().all(|it| it.registers.is_some()) =>
                        {
                            Pending { registers: None, wait: VECTOR_RESULTS }
                        }
                        _ => continue,
                    });
                }
            }
            if !block.successors.is_empty() {
                block.insts.extend(wait(pending.iter().fold(0, |bits, it| bits | it.wait))?);
            }
        }
        Ok(())
    }

    /// A bit for each pair of SGPRs that a vector instruction reads, somewhere, in a way that matters.
    fn watched_pairs(&self) -> Option<u64> {
        let Options { target, wave, .. } = self.options;
        let matters: fn(Type) -> bool = match wave {
            _ if target.has(Feature::SgprReadHazard) => |_| true,
            WaveSize::W64 if target.has(Feature::MaskWriteHazard) => |ty| ty == Type::Mask,
            _ => return None,
        };
        let insts = self
            .blocks
            .values()
            .flat_map(|block| &block.insts)
            .filter(|inst| inst.opcode.op.unit == Unit::Vector);
        let read = insts.flat_map(|inst| {
            let sources = inst
                .opcode
                .operands()
                .iter()
                .enumerate()
                .filter(|(_, it)| it.role == Role::Read && matters(it.ty));
            sources.flat_map(move |(n, _)| inst.registers(n, wave)).flatten()
        });
        Some(
            read.filter(|&it| it <= Special::VccHi as u32).fold(0, |all, register| all | 1 << (register / 2)),
        )
    }
}
