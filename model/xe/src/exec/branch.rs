//! Branches, and the execution mask that they keep.
//!
//! An inactive channel waits at an address, its per-channel IP, and is active again when the thread arrives there.
//! UIP is mostly where channels wait, and JIP is where the thread goes when none is left.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Cause, Sink, Stop};

use super::thread::{Thread, unsupported};
use crate::isa::{Inst, Op, Operand, Options};

pub(super) struct Flow {
    /// The address of the next instruction.
    pub(super) next: u64,
    pub(super) on: u32,
    inactive: u32,
    /// Where each inactive channel waits.
    waits_at: [u64; 32],
    /// The channels that are in the running function. The others do not wake in it, though it may be their own too.
    called: u32,
}

impl Flow {
    pub(super) fn new(entry: u64, on: u32) -> Flow {
        Flow { next: entry, on, inactive: 0, waits_at: [0; 32], called: u32::MAX }
    }

    #[inline]
    pub(super) fn arrive(&mut self, address: u64) {
        let woken = if self.inactive == 0 { 0 } else { self.waiting_at(address) };
        (self.next, self.on, self.inactive) = (address, self.on | woken, self.inactive & !woken);
    }

    #[inline]
    fn waiting_at(&self, address: u64) -> u32 {
        let here =
            (0..32).fold(0, |all, channel| all | u32::from(self.waits_at[channel] == address) << channel);
        here & self.inactive & self.called
    }

    fn deactivate(&mut self, channels: u32, address: u64) {
        LaneMask(channels.into()).iter().for_each(|channel| self.waits_at[channel] = address);
        (self.on, self.inactive) = (self.on & !channels, self.inactive | channels);
    }
}

impl Thread {
    /// Returns where the thread jumps, if it does.
    pub(super) fn branch(&mut self, inst: &Inst) -> Result<Option<u64>, Stop> {
        let (here, is_uniform) = (self.flow.next, inst.exec_size == 1);
        let after = here + inst.size() as u64;
        // A branch of one channel decides for all.
        let own = if is_uniform {
            u32::MAX
        } else {
            (low_bits(inst.exec_size.into()) << inst.channel_offset) as u32
        };
        let running = self.flow.on & own;
        let (passing, is_taken) = if is_uniform || inst.op == Op::Jmpi {
            let holds = !self.chosen(inst, LaneMask::only(0))?.is_empty();
            (if holds { running } else { 0 }, holds)
        } else {
            let chosen = self.chosen(inst, LaneMask(u64::from(running) >> inst.channel_offset))?;
            ((chosen.0 << inst.channel_offset) as u32, !chosen.is_empty())
        };
        let (jip, uip) = (self.destination(inst, 0)?, self.destination(inst, 1)?);
        let goes_back = inst.options.contains(Options::BRANCH_CONTROL);
        let (leaving, waits_at, jump) = match inst.op {
            Op::Jmpi => (0, after, is_taken.then_some(jip)),
            Op::If | Op::Else if goes_back => return Err(unsupported(format!("`{}.b`", inst.op))),
            Op::If => (running & !passing, jip, (passing == 0).then_some(jip)),
            Op::Else => (running, uip, (self.flow.waiting_at(after) & own == 0).then_some(jip)),
            Op::Endif | Op::Join => (0, after, (self.flow.on == 0).then_some(jip)),
            Op::While => (running & !passing, after, (passing != 0).then_some(jip)),
            Op::Goto if uip <= here => (running & !passing, after, (passing != 0).then_some(uip)),
            // Backward, it is the other channels that wait.
            Op::Brd if jip <= here => (running & !passing, after, (passing != 0).then_some(jip)),
            Op::Brd => (passing, jip, (passing == running).then_some(jip)),
            Op::Brc | Op::Halt if uip <= here => {
                return Err(unsupported(format!("a backward `{}`", inst.op)));
            }
            Op::Goto | Op::Cont | Op::Brc | Op::Halt => (passing, uip, (passing == running).then_some(jip)),
            // UIP is the `while`, which is never compacted.
            Op::Break => (
                passing,
                uip.wrapping_add(Inst::new(Op::While, 1).size() as u64),
                (passing == running).then_some(jip),
            ),
            Op::Call | Op::Calla if is_taken => {
                self.link(&inst.dst, after, self.flow.called)?;
                self.flow.called = passing;
                (running & !passing, after, Some(jip))
            }
            Op::Call | Op::Calla => (0, after, None),
            Op::Ret => {
                let [back, callers] = self.link_of(&inst.src[0])?;
                let left = self.flow.called & !passing;
                let has_left = left == 0;
                self.flow.called = if has_left { callers as u32 } else { left };
                (passing, back, has_left.then_some(back))
            }
            other => return Err(unsupported(format!("`{other}`"))),
        };
        self.flow.deactivate(leaving, waits_at);
        Ok(jump)
    }

    /// JIP is source 0, and UIP source 1. A register of `brc` has both.
    fn destination(&mut self, inst: &Inst, source: usize) -> Result<u64, Cause> {
        let offset = match (&inst.src[source], &inst.src[0]) {
            (&Operand::Label(offset), _) => offset,
            (_, both) if inst.op == Op::Brc => self.dword_of(both, source)? as i32,
            (operand, _) => self.dword_of(operand, 0)? as i32,
        };
        Ok(inst.label_target(self.flow.next as usize, offset) as u64)
    }

    fn dword_of(&mut self, operand: &Operand, index: usize) -> Result<u64, Cause> {
        let Operand::Reg(register) = operand else { return Ok(0) };
        let place = self.registers.dword(register, index)?;
        self.registers.read(place, 4).defined().ok_or(Cause::Undefined(Sink::Branch))
    }

    /// A call leaves the address to return to, and the channels of the caller.
    fn link(&mut self, operand: &Operand, back: u64, channels: u32) -> Result<(), Cause> {
        let Operand::Reg(register) = operand else { return Err(Cause::NoInstruction) };
        for (index, dword) in [back, channels.into()].into_iter().enumerate() {
            self.registers.write(self.registers.dword(register, index)?, 4, Value::new(dword));
        }
        Ok(())
    }

    fn link_of(&mut self, operand: &Operand) -> Result<[u64; 2], Cause> {
        Ok([self.dword_of(operand, 0)?, self.dword_of(operand, 1)?])
    }
}
