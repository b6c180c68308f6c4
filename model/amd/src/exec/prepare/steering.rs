//! Instructions that are skipped, or whose register numbers depend on M0. Such an instruction is prepared anew with
//! the registers that it really uses, so the executors need to know nothing else of indexing.

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Stop};

use super::Decoded;
use crate::exec::step::{Action, Cross, Step, VCC};
use crate::function::{Function, Mode, Width};
use crate::isa::{Inst, Port, Role, Type, code};
use crate::op::{Kind, Unit};

/// Where M0 has the index and the operands that it applies to, while `GPR_IDX_EN` is set.
pub(super) const INDEX_BITS: u32 = 0xff;
pub(super) const INDEXED_OPERANDS: u32 = 0xf000;
/// An index for the source, and one for the result.
const TWO_INDICES: u32 = 0x3ff_03ff;

/// What a wave's state makes of an instruction. Each of the last two has the bits of M0 that count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Steering {
    /// By `VSKIP`.
    Skipped,
    /// `v_movrels_b32` and its kin.
    Relative(u32),
    /// By `GPR_IDX_EN`.
    Indexed(u32),
}

impl Step {
    /// False if [`Step::steering`] is sure to be `None`.
    #[inline]
    pub fn may_be_steered(&self, mode: Mode) -> bool {
        mode.steers_vectors() || matches!(self.action, Action::Relative { .. })
    }

    pub fn steering(&self, mode: Mode, m0: Value, exec: LaneMask) -> Result<Option<Steering>, Stop> {
        // A loop over the lanes' indices may run once with no lane, and then with any index.
        let ignores_exec =
            matches!(self.action, Action::Cross(Cross::ReadLane { .. } | Cross::WriteLane { .. }));
        let is_idle = self.unit == Unit::Vector && exec.is_empty() && !ignores_exec;
        let m0 = |demanded: u32| {
            let bits = m0.rearrange(|bits| if is_idle { 0 } else { bits & u64::from(demanded) }).defined();
            bits.map(|bits| bits as u32).ok_or(Cause::Undefined(Sink::Address))
        };
        Ok(match (&self.action, self.unit) {
            (&Action::Relative { m0_bits }, _) => Some(Steering::Relative(m0(m0_bits)?)),
            (_, Unit::Scalar | Unit::ScalarMemory) => None,
            _ if mode.field(Mode::VECTOR_SKIP, 1) == 1 => Some(Steering::Skipped),
            (_, Unit::Vector) if mode.field(Mode::INDEXING, 1) == 1 => {
                Some(Steering::Indexed(m0(INDEX_BITS | INDEXED_OPERANDS)?))
            }
            _ => None,
        })
    }
}

impl Steering {
    /// The instruction with the registers that it uses.
    pub(super) fn indexed(self, mut inst: Inst, wave: WaveSize) -> Result<Inst, Cause> {
        let opcode = inst.opcode;
        let mut sources = 0..;
        for (n, spec) in opcode.operands().iter().enumerate().filter(|it| it.1.ty != Type::Mask) {
            let is_result = spec.role != Role::Read && spec.port != Port::Src0;
            let place = if is_result { 3 } else { sources.next().unwrap_or_default() };
            let registers = inst.registers(n, wave).unwrap_or_default();
            let index = match (self, opcode.op.kind) {
                (Steering::Relative(m0), Kind::Indexed { source, result }) => {
                    m0 * u32::from(if is_result { result } else { source })
                }
                (Steering::Relative(m0), _) => m0 >> if is_result { 16 } else { 0 } & 0xffff,
                (Steering::Indexed(m0), _) if registers.start >= code::VGPRS.start => {
                    (m0 & INDEX_BITS) * (m0 >> (INDEXED_OPERANDS.trailing_zeros() + place) & 1)
                }
                _ => 0,
            };
            let (letter, file) = match registers.start {
                _ if index == 0 => continue,
                first if code::VGPRS.contains(&first) => ('v', code::VGPRS),
                // The epilogues of the matrix products in ROCm/aiter rely on this.
                first if code::AGPRS.contains(&first) => ('a', code::AGPRS),
                first if first < code::VGPRS.start && !registers.is_empty() => ('s', 0..VCC as u32),
                _ => return Err(Cause::Unsupported("an index on a constant".into())),
            };
            let first = (registers.start - file.start).wrapping_add(index) as usize;
            if first + registers.len() > file.len() {
                return Err(Cause::NoSuchRegister {
                    register: format!("{letter}{first}"),
                    given: file.len(),
                });
            }
            inst.values[n] = file.start + first as u32;
        }
        Ok(inst)
    }
}

impl Decoded {
    pub(super) fn relative(&self) -> Action {
        let has_two = self.inst.opcode.op.kind == Kind::OtherIndexed;
        Action::Relative { m0_bits: if has_two { TWO_INDICES } else { u32::MAX } }
    }

    /// For an instruction that has been through [`Steering::indexed`].
    pub(super) fn steered(&self, steering: Option<Steering>) -> Option<Action> {
        let op = &self.inst.opcode.op;
        let is_wide = || self.inst.opcode.operands()[0].ty.bits(self.wave) == 64;
        let mov = || Function::copy(if is_wide() { Width::B64 } else { Width::B32 });
        match steering {
            Some(Steering::Relative(_)) if op.unit == Unit::Scalar => self.scalar(mov()),
            Some(Steering::Relative(_)) if op.kind == Kind::OtherIndexed && op.updates_result => {
                self.swap(mov())
            }
            Some(Steering::Relative(_)) => self.vector(mov()),
            _ => self.action(),
        }
    }
}
