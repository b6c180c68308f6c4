//! One hardware thread, and which of its channels an instruction reaches.

use std::sync::Arc;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Bytes;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Cause, GlobalMemory, Progress, Sink, Stop, Workgroup};

use super::alu::Alu;
use super::branch::Flow;
use super::dpas::Fusion;
use super::launch::Dispatch;
use super::pending::{Footprint, Pending, Timing};
use super::registers::Registers;
use crate::isa::{Detail, Flag, Inst, Op, Operand, PredicateControl, Reg, SyncFn};
use crate::target::Target;

pub struct Thread {
    pub(super) target: Target,
    pub(super) flow: Flow,
    pub registers: Registers,
    pub(super) pending: Pending,
    pub(super) scratch: Bytes,
    pub(super) private: Bytes,
    pub(super) has_signalled: bool,
    /// How many threads its workgroup has.
    pub(super) group_threads: u32,
    pub(super) fusion: Option<Fusion>,
}

/// What a thread reaches beyond its own state.
pub struct Surroundings<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub memory: &'a dyn GlobalMemory,
    pub group: &'a mut Workgroup,
}

impl Thread {
    /// Where its next instruction is.
    #[inline]
    pub fn address(&self) -> u64 {
        self.flow.next
    }

    #[inline]
    pub fn exec(&self) -> LaneMask {
        LaneMask(self.flow.on.into())
    }

    /// Whether it cannot go on until another thread has had a turn.
    #[inline]
    pub fn is_stalled(&self) -> bool {
        self.fusion.as_ref().is_some_and(|it| it.is_waiting)
    }

    pub fn step(&mut self, inst: &Inst, around: &mut Surroundings) -> Result<Progress, Stop> {
        let (mut progress, mut jump) = (Progress::Running, None);
        match inst.detail {
            Detail::Send(message) => self.send(inst, &message, around)?,
            Detail::Dpas { .. } => {
                return self.multiply(inst, around.group, |_, bits, _| bits).map(|()| progress);
            }
            Detail::Sync(SyncFn::Barrier) if is_named(&inst.src[0]) => {
                return Err(unsupported("a named barrier"));
            }
            Detail::Sync(SyncFn::Barrier) if std::mem::take(&mut self.has_signalled) => {
                progress = Progress::AtBarrier
            }
            Detail::Sync(SyncFn::Barrier) => {
                return Err(unsupported("a wait at a barrier that the thread has not signalled"));
            }
            Detail::Sync(SyncFn::Host) => return Err(unsupported("a wait for the host")),
            Detail::Sync(_) => {}
            _ if inst.op == Op::Nop => {}
            _ if inst.op == Op::Illegal => return Err(Cause::NoInstruction.into()),
            _ if inst.op.is_branch() => jump = self.branch(inst)?,
            _ => {
                let alu = self.alu(inst)?;
                self.compute(&alu, |sources| alu.channel(sources))?
            }
        }
        self.retire(inst, jump)?;
        Ok(if inst.ends_thread() { Progress::Ended } else { progress })
    }

    /// What an instruction on numbers does, in the thread's present float mode.
    pub fn alu(&self, inst: &Inst) -> Result<Alu, Stop> {
        Ok(Alu::new(self.target, inst, self.mode()?)?)
    }

    pub(super) fn mode(&self) -> Result<u32, Stop> {
        let mode = self.registers.control().defined();
        mode.map(|it| it as u32).ok_or_else(|| unsupported("an undefined mode in `cr0`"))
    }

    /// Ends an instruction that has had its effects: checks its waits, puts it in flight, and goes on.
    pub fn retire(&mut self, inst: &Inst, jump: Option<u64>) -> Result<(), Cause> {
        let touched = std::mem::take(&mut self.registers.touched);
        self.retire_with(inst, &Timing::of(self.target, inst), touched.into(), jump)
    }

    /// The same, for a caller that has kept these.
    #[inline]
    pub fn retire_with(
        &mut self,
        inst: &Inst,
        timing: &Timing,
        touched: Arc<Footprint>,
        jump: Option<u64>,
    ) -> Result<(), Cause> {
        let address = self.flow.next;
        self.pending.issue(inst, timing, address, touched)?;
        if jump.is_some() {
            self.pending.note_jump();
        }
        self.flow.arrive(jump.unwrap_or(address + inst.size() as u64));
        self.registers.show_channels(self.flow.on);
        Ok(())
    }

    /// Those of the instruction's channels that the execution mask allows. Its first channel is bit 0.
    #[inline]
    pub fn enabled(&self, inst: &Inst) -> LaneMask {
        let on = if inst.no_mask { u64::MAX } else { u64::from(self.flow.on) >> inst.channel_offset };
        LaneMask(on & low_bits(inst.exec_size.into()))
    }

    /// A bit for each of the instruction's channels. All hold if it has no predicate.
    #[inline]
    pub fn predicate(&self, inst: &Inst) -> Result<Value, Cause> {
        use PredicateControl::*;
        let Some(predicate) = inst.predicate else { return Ok(Value::new(u64::MAX)) };
        let (own, first) = (self.registers.flag(inst.flag)?, u32::from(inst.channel_offset));
        let channels = low_bits(inst.exec_size.into()) << first;
        let in_groups = |size: u32, wants_all| {
            let groups = (0..32).step_by(size as usize);
            groups.fold(Value::default(), |all, at| {
                all.with_field(at, size, vote(own, low_bits(size) << at, wants_all))
            })
        };
        let holds = match predicate.control {
            Sequential => own,
            control @ (Any | All) => vote(own, channels, control == All),
            control @ (AnyV | AllV) => {
                let pair = own.with_field(32, 32, self.registers.flag(Flag(inst.flag.0 ^ 2))?);
                (0..32).fold(Value::default(), |all, at| {
                    all.with_field(at, 1, vote(pair, (1 | 1 << 32) << at, control == AllV))
                })
            }
            control => control.group().map_or(own, |(size, wants_all)| in_groups(size, wants_all)),
        };
        let holds = holds.field(first, 32);
        Ok(Value { bits: if predicate.inverted { !holds.bits } else { holds.bits }, ..holds })
    }

    /// Those of `enabled` whose predicate holds, for an instruction that cannot go on in doubt.
    #[inline]
    pub fn chosen(&self, inst: &Inst, enabled: LaneMask) -> Result<LaneMask, Stop> {
        let holds = self.predicate(inst)?;
        match (LaneMask(holds.undefined) & enabled).lowest() {
            Some(channel) => Err(in_channel(Cause::Undefined(Sink::Branch), inst, channel)),
            None => Ok(LaneMask(holds.bits) & enabled),
        }
    }
}

/// Whether the source of `sync.bar` may be another barrier than the first.
fn is_named(barrier: &Operand) -> bool {
    match barrier {
        Operand::Reg(it) => it.reg() != Some(Reg::Null),
        _ => matches!(barrier, Operand::Imm { bits: 1.., .. }),
    }
}

/// Whether any of the `chosen` bits is set, or all are, in every bit of the result.
fn vote(flag: Value, chosen: u64, wants_all: bool) -> Value {
    let witnesses = (if wants_all { !flag.bits } else { flag.bits }) & chosen & !flag.undefined;
    match witnesses {
        0 if flag.undefined & chosen != 0 => Value::UNDEFINED,
        _ => Value::new(if (witnesses == 0) == wants_all { u64::MAX } else { 0 }),
    }
}

pub(super) fn unsupported(what: impl ToString) -> Stop {
    Cause::Unsupported(what.to_string()).into()
}

/// A stop in the `channel`th channel of `inst`.
pub(super) fn in_channel(cause: Cause, inst: &Inst, channel: usize) -> Stop {
    cause.in_lane((inst.exec_size > 1).then_some(usize::from(inst.channel_offset) + channel))
}
