//! Waits with `s_waitcnt_depctr` where RDNA 3 and 4 can miss that one instruction depends on another.
//!
//! This is a cautious form of what LLVM's hazard recognizer and its pass for gfx12's SGPRs do. Whatever
//! is pending at the end of a block is settled there.

use wavecheck_amd::isa::{BuildError, Inst, Operand, Port, Role, Special, Type};
use wavecheck_amd::op::Unit;
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Timing, touches};
use wavecheck_core::lanes::WaveSize;

use super::Options;
use super::listing::Listing;

const NO_WAIT: u32 = 0xff9f;
/// The bits to clear in that, to wait for each kind of result.
const SCALAR_RESULTS: u32 = 1;
const VECTOR_UNITS_SCALAR_RESULTS: u32 = 7 << 9 | 1 << 1;
const VECTOR_RESULTS: u32 = 15 << 12;

/// A result that must not be used before a wait. Without registers, it is a change of exec that must wait.
struct Pending {
    registers: Option<Halves>,
    wait: u32,
}

impl Listing {
    pub(super) fn insert_dependency_waits(&mut self) -> Result<(), BuildError> {
        let (Options { target, wave, .. }, timing) = (self.options, Timing::of(self.options.target));
        let Some(watched) = self.watched_pairs() else { return Ok(()) };
        let wait = |bits: u32| {
            (bits != 0)
                .then(|| {
                    Inst::build(target, "s_waitcnt_depctr", &[Operand::Imm((NO_WAIT & !bits) as i32)], &[])
                })
                .transpose()
        };
        for block in self.blocks.values_mut() {
            let mut pending = Vec::<Pending>::new();
            for inst in std::mem::take(&mut block.insts) {
                let (unit, touches) = (inst.opcode.op.unit, touches(&inst, timing.facts(inst.opcode), wave));
                let is_due = |it: &&Pending| match it.registers {
                    Some(registers) => touches.iter().any(|touch| {
                        touch.role != Role::Write && touch.halves.shared_with(registers).is_some()
                    }),
                    None => unit == Unit::Scalar && inst.named(Port::Sdst) == Some(Operand::EXEC),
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
                        Unit::Vector
                            if target.has(Feature::PartialForwardingHazard)
                                && pending.iter().all(|it| it.registers.is_some()) =>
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
