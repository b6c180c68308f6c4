//! The masked loop: an instruction reads its regions in every channel that is on, and then writes.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Stop};

use super::alu::{Alu, Results};
use super::thread::{Thread, in_channel};
use crate::isa::{Base, Inst, Op, Operand, Reg, RegOperand, Strides, Type};

/// `tm0.4`. A write of it makes the thread pause, as in a spin lock.
const PAUSE: Base = Base::Direct { reg: Reg::Timestamp, offset: 16 };

/// What an immediate, which may pack several elements, gives a channel. Packed integers are spread over
/// words, so a destination of dwords gets every other one. ocloc's code relies on that.
pub fn immediate(ty: Type, bits: u64, channel: usize, to: &Operand) -> u64 {
    let pitch =
        to.as_reg().map_or(0, |it| it.ty.bytes() as usize * usize::from(it.strides.vertical.unwrap_or(1)));
    let nibble = bits >> (4 * (channel * (pitch / 2).max(1) % 8)) & 15;
    match ty {
        Type::Uv => nibble,
        Type::V => (nibble ^ 8).wrapping_sub(8) & 0xffff,
        // A sign, three bits of exponent with the bias 3, and four of fraction.
        Type::Vf => match bits >> (8 * (channel % 4)) & 0xff {
            zero @ (0 | 0x80) => zero << 24,
            byte => (byte & 0x80) << 24 | ((byte & 0x7f) + (124 << 4)) << 19,
        },
        _ => bits,
    }
}

/// Whether it is `sr0.0`. That is 0 in every thread, which is right only for finding its own memory.
fn names_hardware_thread(operand: &RegOperand) -> bool {
    matches!(operand.base, Base::Direct { reg: Reg::State(0), offset: 0..4 })
}

impl Thread {
    /// `one_channel` is [`Alu::channel`], or something that watches it.
    pub fn compute(&mut self, alu: &Alu, one_channel: impl Fn([Value; 3]) -> Results) -> Result<(), Stop> {
        let inst = &alu.inst;
        let predicate = self.predicate(inst)?;
        let allowed = if alu.selects() { u64::MAX } else { predicate.bits | predicate.undefined };
        let channels = self.enabled(inst) & LaneMask(allowed);
        // All channels read before any writes, since the regions may overlap.
        let mut results = [Results::default(); 32];
        for channel in channels.iter() {
            let holds = predicate.field(channel as u32, 1);
            let sources =
                self.sources(inst, alu, holds, channel).map_err(|cause| in_channel(cause, inst, channel))?;
            results[channel] = match holds.defined() {
                Some(_) => one_channel(sources),
                // Nobody knows whether the channel writes.
                None => {
                    Results { value: Value::UNDEFINED, flag: Value::UNDEFINED, accumulated: Value::UNDEFINED }
                }
            };
        }
        let mut flags = Value::default();
        for channel in channels.iter() {
            self.keep(inst, alu, results[channel], channel)
                .map_err(|cause| in_channel(cause, inst, channel))?;
            flags =
                flags.with_field(u32::from(inst.channel_offset) + channel as u32, 1, results[channel].flag);
        }
        if alu.sets_flag() {
            self.registers.set_flag(inst.flag, (channels.0 << inst.channel_offset) as u32, flags)?;
        }
        Ok(())
    }

    #[inline]
    fn sources(
        &mut self,
        inst: &Inst,
        alu: &Alu,
        predicate: Value,
        channel: usize,
    ) -> Result<[Value; 3], Cause> {
        let mut values = [Value::default(); 3];
        for (value, operand) in values.iter_mut().zip(&inst.src) {
            *value = match operand {
                Operand::Reg(it) if it.reg() == Some(Reg::Null) => Value::UNDEFINED.field(0, it.ty.bits()),
                Operand::Reg(it) if it.reg() == Some(Reg::Ip) => Value::new(self.address()),
                Operand::Reg(it)
                    if names_hardware_thread(it) && self.private.size() + self.scratch.size() == 0 =>
                {
                    return Err(Cause::Unsupported("the id of the hardware thread".to_owned()));
                }
                Operand::Reg(it) if inst.op == Op::Movi => self.gathered(it, channel)?,
                Operand::Reg(it) => {
                    self.registers.read(self.registers.element(it, channel)?, it.ty.bytes() as usize)
                }
                &Operand::Imm { ty, bits } => Value::new(immediate(ty, bits, channel, &inst.dst)),
                Operand::None | Operand::Label(_) => break,
            };
        }
        if alu.selects() {
            values[2] = predicate;
        } else if inst.op.reads_accumulator() {
            let (place, size) = self.implicit_accumulator(alu, channel)?;
            values[2] = match alu.result {
                Type::D | Type::Ud => self.registers.accumulated(place),
                ty if ty.is_signed() => self.registers.peek(place, size).sign_extend(ty.bits()),
                _ => self.registers.peek(place, size),
            };
        }
        Ok(values)
    }

    /// The source of `movi`: each channel has an address in `a0`, and all lie in one register.
    fn gathered(&mut self, operand: &RegOperand, channel: usize) -> Result<Value, Cause> {
        let rows = RegOperand { strides: Strides { vertical: None, width: 1, horizontal: 0 }, ..*operand };
        let (first, own) = (self.registers.element(&rows, 0)?, self.registers.element(&rows, channel)?);
        let size = self.registers.register_bytes();
        if operand.reg().is_some() || first / size != own / size {
            return Err(Cause::Unsupported(
                "a `movi` whose addresses are not all in one register".to_owned(),
            ));
        }
        Ok(self.registers.read(own, operand.ty.bytes() as usize))
    }

    /// The place and size of a channel's element in `acc0`, whatever the channel offset is.
    fn implicit_accumulator(&self, alu: &Alu, channel: usize) -> Result<(usize, usize), Cause> {
        let size = alu.result.bytes() as usize;
        Ok((self.registers.place(Reg::Acc(0), channel * size, size)?, size))
    }

    #[inline]
    fn keep(&mut self, inst: &Inst, alu: &Alu, results: Results, channel: usize) -> Result<(), Cause> {
        if alu.accumulates() {
            let (place, size) = self.implicit_accumulator(alu, channel)?;
            self.registers.write(place, size, results.accumulated);
        }
        if let Some(to) = inst.dst.as_reg().filter(|it| it.reg() != Some(Reg::Null) && it.base != PAUSE) {
            let size = to.ty.bytes() as usize;
            let place = self.registers.element(to, channel)?;
            self.registers.write(place, size, results.value);
            self.registers.check_write(place)?;
            if alu.gives_remainder() {
                let quotients =
                    (usize::from(inst.exec_size) * size).next_multiple_of(self.registers.register_bytes());
                self.registers.write(
                    self.registers.in_general(place + quotients, size)?,
                    size,
                    results.accumulated,
                );
            }
        }
        Ok(())
    }
}
