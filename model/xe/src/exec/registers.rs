//! The registers of one thread, as bytes that know whether they are defined.

use std::ops::Range;

use wavecheck_core::memory::Bytes;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Cause, Register, Sink};

use super::floats::Mode;
use super::pending::Footprint;
use crate::isa::{Base, Flag, Reg, RegOperand, Strides, Type};
use crate::region::Region;
use crate::target::Target;

/// A thread has an accumulator for so many general registers, and at least four.
const REGISTERS_PER_ACCUMULATOR: usize = 32;
const ADDRESS_BYTES: usize = 32;
const DWORD: usize = 4;

#[derive(Clone)]
pub struct Registers {
    /// The general registers come first, so that an indirect address is a place here.
    pub bytes: Bytes,
    register_bytes: usize,
    general: Range<usize>,
    pub accumulators: Range<usize>,
    flags: Range<usize>,
    address: Range<usize>,
    control: Range<usize>,
    state: Range<usize>,
    channel_enable: Range<usize>,
    /// An accumulator keeps 64 bits for each dword. These are the upper halves.
    pub overflow: Bytes,
    /// The general registers that the running instruction has used.
    pub touched: Footprint,
}

impl Registers {
    /// Only `cr0.0`, `cr0.1` and the hardware thread's id in `sr0.0` are defined.
    pub(super) fn new(target: Target, count: u32) -> Registers {
        let (register_bytes, mut end) = (target.register_bytes() as usize, 0);
        let flag_bytes = usize::from(target.flag_registers()) * DWORD;
        let sizes = [
            count as usize * register_bytes,
            (count as usize / REGISTERS_PER_ACCUMULATOR).max(4) * register_bytes,
            flag_bytes,
            ADDRESS_BYTES,
            3 * DWORD,
            4 * DWORD,
            DWORD,
        ];
        let [general, accumulators, flags, address, control, state, channel_enable] = sizes.map(|size| {
            end += size;
            end - size..end
        });
        let mut bytes = Bytes::undefined(end);
        bytes.store(control.start as u64, 2 * DWORD, Value::new(0));
        bytes.store(state.start as u64, DWORD, Value::new(0));
        Registers {
            bytes,
            register_bytes,
            overflow: Bytes::undefined(accumulators.len()),
            general,
            accumulators,
            flags,
            address,
            control,
            state,
            channel_enable,
            touched: Footprint::default(),
        }
    }

    pub(super) fn register_bytes(&self) -> usize {
        self.register_bytes
    }

    /// Where `size` bytes are that start `offset` bytes into `reg`.
    #[inline]
    pub(super) fn place(&self, reg: Reg, offset: usize, size: usize) -> Result<usize, Cause> {
        let (file, start) = match reg {
            Reg::Grf(number) => {
                return self.in_general(usize::from(number) * self.register_bytes + offset, size);
            }
            Reg::Acc(number) => (&self.accumulators, usize::from(number) * self.register_bytes),
            Reg::Flag(number) => (&self.flags, usize::from(number) * DWORD),
            Reg::Address => (&self.address, 0),
            Reg::Control => (&self.control, 0),
            Reg::State(0) => (&self.state, 0),
            Reg::ChannelEnable => (&self.channel_enable, 0),
            _ => (&(0..0), 0),
        };
        let place = file.start + start + offset;
        if place + size <= file.end {
            Ok(place)
        } else {
            Err(Cause::Unsupported(format!("byte {offset} of the register {reg:?}")))
        }
    }

    #[inline]
    pub(super) fn in_general(&self, place: usize, size: usize) -> Result<usize, Cause> {
        if place + size <= self.general.end {
            return Ok(place);
        }
        let register = format!("r{}", (place + size - 1) / self.register_bytes);
        Err(Cause::NoSuchRegister { register, given: self.general.end / self.register_bytes })
    }

    /// Where the element is that `operand` has for the `channel`th channel of its instruction.
    #[inline]
    pub fn element(&self, operand: &RegOperand, channel: usize) -> Result<usize, Cause> {
        let (strides, size) = (operand.strides, operand.ty.bytes() as usize);
        let region = Region::of_operand(0, operand.ty.bytes(), channel as u32 + 1, strides);
        let (row, past) = (channel / region.width as usize, region.start_of(channel as u32) as usize);
        match operand.base {
            Base::Direct { reg, offset } => self.place(reg, usize::from(offset) + past, size),
            Base::Indirect { address, offset } => {
                let word = usize::from(address) + if strides.vertical.is_none() { row } else { 0 };
                let start = self.peek(self.place(Reg::Address, 2 * word, 2)?, 2);
                let start = start.defined().ok_or(Cause::Undefined(Sink::Address))? as u16;
                self.in_general(usize::from(start.wrapping_add_signed(offset)) + past, size)
            }
        }
    }

    /// Where the `index`th dword from the start of `operand` is, whatever its type and strides.
    pub(super) fn dword(&self, operand: &RegOperand, index: usize) -> Result<usize, Cause> {
        self.element(&RegOperand { ty: Type::Ud, strides: Strides::PACKED, ..*operand }, index)
    }

    /// Reads on behalf of no instruction. Like [`Registers::read`], it takes a place that was checked.
    #[inline]
    pub fn peek(&self, place: usize, size: usize) -> Value {
        self.bytes.load(place as u64, size).unwrap_or(Value::UNDEFINED)
    }

    /// Writes on behalf of no instruction.
    #[inline]
    pub fn poke(&mut self, place: usize, size: usize, value: Value) {
        self.bytes.store(place as u64, size, value);
    }

    /// Sets general registers before the thread starts. What lies beyond the last is left out.
    pub(super) fn fill(&mut self, start: usize, bytes: &[u8]) {
        (start..self.general.end)
            .zip(bytes)
            .for_each(|(place, &byte)| self.poke(place, 1, Value::new(byte.into())));
    }

    #[inline]
    pub(super) fn read(&mut self, place: usize, size: usize) -> Value {
        if place < self.general.end {
            self.touched.reads.add(place, low_bits(size as u32));
        }
        self.peek(place, size)
    }

    /// A dword of an accumulator takes all 64 bits of `value`.
    #[inline]
    pub(super) fn write(&mut self, place: usize, size: usize, value: Value) {
        if place < self.general.end {
            self.touched.writes.add(place, low_bits(size as u32));
        } else if self.accumulators.contains(&place) {
            let upper = if size == DWORD { value.field(32, 32) } else { Value::UNDEFINED };
            self.overflow.store((place - self.accumulators.start) as u64, size, upper);
        }
        self.poke(place, size, value);
    }

    /// All 64 bits of a dword of an accumulator.
    pub(super) fn accumulated(&self, place: usize) -> Value {
        let upper = self.overflow.load((place - self.accumulators.start) as u64, DWORD);
        self.peek(place, DWORD).with_field(32, 32, upper.unwrap_or(Value::UNDEFINED))
    }

    /// `cr0.0`, which holds the modes of floating point.
    #[inline]
    pub fn control(&self) -> Value {
        self.peek(self.control.start, DWORD)
    }

    /// After an instruction has written at `place`: the model must know what that means.
    #[inline]
    pub(super) fn check_write(&self, place: usize) -> Result<(), Cause> {
        if place < self.control.start {
            return Ok(());
        }
        let modes = self.peek(self.control.start, 2 * DWORD);
        let what = match modes.bits & !modes.undefined & !Mode::KNOWN_BITS {
            // Compilers widen the dispatch mask, which turns no channel on.
            _ if place >= self.state.start && place != self.dispatch_mask() => {
                "a write of `sr0` or `ce`".to_owned()
            }
            0 => return Ok(()),
            bits => format!("bit {} of `cr0.{}`", bits.trailing_zeros() % 32, bits.trailing_zeros() / 32),
        };
        Err(Cause::Unsupported(what))
    }

    /// The place of `sr0.2`.
    fn dispatch_mask(&self) -> usize {
        self.state.start + 2 * DWORD
    }

    /// For a thread that starts with these channels.
    pub(super) fn dispatch(&mut self, on: u32) {
        self.poke(self.dispatch_mask(), DWORD, Value::new(on.into()));
        self.show_channels(on);
    }

    #[inline]
    pub(super) fn show_channels(&mut self, on: u32) {
        self.poke(self.channel_enable.start, DWORD, Value::new(on.into()));
    }

    /// The whole register that `flag` is a half of, turned so that the flag's own first bit is bit 0.
    #[inline]
    pub(super) fn flag(&self, flag: Flag) -> Result<Value, Cause> {
        let whole = self.peek(self.place(Reg::Flag(flag.0 / 2), 0, DWORD)?, DWORD);
        Ok(turned(whole, flag))
    }

    /// Gives the `chosen` bits of [`Registers::flag`] those of `value`.
    #[inline]
    pub fn set_flag(&mut self, flag: Flag, chosen: u32, value: Value) -> Result<(), Cause> {
        let (old, chosen) = (self.flag(flag)?, u64::from(chosen));
        let merge = |old: u64, new: u64| old & !chosen | new & chosen;
        let new =
            Value { bits: merge(old.bits, value.bits), undefined: merge(old.undefined, value.undefined) };
        self.poke(self.place(Reg::Flag(flag.0 / 2), 0, DWORD)?, DWORD, turned(new, flag));
        Ok(())
    }

    /// Each register, as its dwords.
    pub fn all(&self) -> Vec<Register> {
        let files = [
            ("r", &self.general, self.register_bytes),
            ("acc", &self.accumulators, self.register_bytes),
            ("f", &self.flags, DWORD),
            ("a", &self.address, ADDRESS_BYTES),
            ("cr", &(self.control.start..self.control.start + DWORD), DWORD),
        ];
        let registers = files.into_iter().flat_map(|(prefix, file, size)| {
            file.clone().step_by(size).enumerate().map(move |it| (prefix, size, it))
        });
        let register = |(prefix, size, (number, start)): (_, usize, (usize, usize))| Register {
            name: format!("{prefix}{number}"),
            values: (start..start + size).step_by(DWORD).map(|at| self.peek(at, DWORD)).collect(),
        };
        registers.map(register).collect()
    }
}

#[inline]
fn turned(whole: Value, flag: Flag) -> Value {
    whole.rearrange(|bits| (bits as u32).rotate_right(16 * u32::from(flag.0 % 2)).into())
}
