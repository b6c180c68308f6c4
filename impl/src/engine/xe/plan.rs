//! An instruction on numbers, with all that does not depend on their values worked out once.

use std::sync::Arc;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::Stop;
use wavecheck_xe::exec::{Alu, Footprint, Registers, Thread, immediate};
use wavecheck_xe::isa::{Inst, Op, Operand, Reg};

use super::touched::Touched;
use super::vector_op::{Outcome, VectorOp};

const MOST_CHANNELS: usize = 32;

pub(super) struct Plan {
    alu: Alu,
    /// The value of `cr0.0` that `alu` was made for.
    mode: Value,
    vector_op: Option<VectorOp>,
    touched: Touched,
    operands: Option<Operands>,
}

/// For each channel, where its element lies in the general registers.
struct Elements {
    offsets: [u16; MOST_CHANNELS],
    size: usize,
}

enum Source {
    Registers(Elements),
    Immediate(Box<[u64; MOST_CHANNELS]>),
}

/// The operands of an instruction that names only general registers, and those directly.
struct Operands {
    sources: Vec<Source>,
    destination: Option<Elements>,
}

impl Plan {
    pub(super) fn new(inst: &Inst, thread: &Thread) -> Result<Plan, Stop> {
        let (alu, registers) = (thread.alu(inst)?, &thread.registers);
        let has_implicit_operand = alu.accumulates() || inst.op.reads_accumulator() || alu.gives_remainder();
        let operands =
            if has_implicit_operand || inst.op == Op::Movi { None } else { Operands::of(inst, thread) };
        let vector_op = VectorOp::of(&alu, registers);
        Ok(Plan { alu, mode: registers.control(), vector_op, touched: Touched::default(), operands })
    }

    #[inline]
    pub(super) fn suits(&self, thread: &Thread) -> bool {
        self.mode == thread.registers.control()
    }

    /// Does what [`Thread::compute`] would, and returns what it has touched.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        thread: &mut Thread,
        outcomes: &mut [Outcome; 2],
    ) -> Result<Arc<Footprint>, Stop> {
        let (alu, inst) = (&self.alu, &self.alu.inst);
        let predicate = if inst.predicate.is_some() { thread.predicate(inst)? } else { Value::new(u64::MAX) };
        let (enabled, holds) = (thread.enabled(inst), LaneMask(predicate.bits));
        let (channels, registers) =
            (if alu.selects() { enabled } else { enabled & holds }, &mut thread.registers);
        let (flags, touched) = match (&self.vector_op, &self.operands) {
            _ if predicate.undefined & enabled.0 != 0 => return self.run_as_reference(thread),
            (Some(op), _) if let Some(flags) = op.run(registers, channels, holds, outcomes) => {
                (flags, self.touched.by(channels, |footprint| op.add_to(footprint, channels, registers)))
            }
            (_, Some(operands)) => operands.run(alu, registers, channels, holds),
            (_, None) => return self.run_as_reference(thread),
        };
        if alu.sets_flag() {
            let flags = flags.rearrange(|bits| bits << inst.channel_offset);
            registers.set_flag(inst.flag, (channels.0 << inst.channel_offset) as u32, flags)?;
        }
        Ok(touched)
    }

    #[inline(never)]
    fn run_as_reference(&self, thread: &mut Thread) -> Result<Arc<Footprint>, Stop> {
        thread.compute(&self.alu, |sources| self.alu.channel(sources))?;
        Ok(std::mem::take(&mut thread.registers.touched).into())
    }
}

impl Operands {
    fn of(inst: &Inst, thread: &Thread) -> Option<Operands> {
        let channels = usize::from(inst.exec_size);
        let elements = |operand: &Operand| {
            let operand = operand.as_reg().filter(|it| matches!(it.reg(), Some(Reg::Grf(_))))?;
            let mut offsets = [0; MOST_CHANNELS];
            for (channel, offset) in offsets.iter_mut().enumerate().take(channels) {
                *offset = thread.registers.element(operand, channel).ok()?.try_into().ok()?;
            }
            Some(Elements { offsets, size: operand.ty.bytes() as usize })
        };
        let source = |operand: &Operand| match *operand {
            Operand::Imm { ty, bits } => {
                Some(Source::Immediate(Box::new(std::array::from_fn(|n| immediate(ty, bits, n, &inst.dst)))))
            }
            _ => elements(operand).map(Source::Registers),
        };
        let sources =
            inst.src.iter().take_while(|it| it.ty().is_some()).map(source).collect::<Option<_>>()?;
        let is_dropped = inst.dst.as_reg().is_none_or(|it| it.reg() == Some(Reg::Null));
        let destination = if is_dropped { None } else { Some(elements(&inst.dst)?) };
        Some(Operands { sources, destination })
    }

    /// One channel at a time. Returns the flags, and what it has touched.
    #[inline(never)]
    fn run(
        &self,
        alu: &Alu,
        registers: &mut Registers,
        channels: LaneMask,
        predicate: LaneMask,
    ) -> (Value, Arc<Footprint>) {
        let (mut values, mut flags, mut touched) =
            ([Value::default(); MOST_CHANNELS], Value::default(), Footprint::default());
        for channel in channels.iter() {
            let mut sources = [Value::default(); 3];
            for (value, source) in sources.iter_mut().zip(&self.sources) {
                *value = match source {
                    Source::Registers(Elements { offsets, size }) => {
                        touched.reads.add(offsets[channel].into(), low_bits(*size as u32));
                        registers.peek(offsets[channel].into(), *size)
                    }
                    Source::Immediate(bits) => Value::new(bits[channel]),
                };
            }
            if alu.selects() {
                sources[2] = Value::new(predicate.contains(channel).into());
            }
            let results = alu.channel(sources);
            (values[channel], flags) = (results.value, flags.with_field(channel as u32, 1, results.flag));
        }
        if let Some(Elements { offsets, size }) = &self.destination {
            for channel in channels.iter() {
                touched.writes.add(offsets[channel].into(), low_bits(*size as u32));
                registers.poke(offsets[channel].into(), *size, values[channel]);
            }
        }
        (flags, touched.into())
    }
}
