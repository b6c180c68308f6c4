//! An instruction on numbers, with all that does not depend on their values worked out once.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::Stop;
use wavecheck_xe::exec::{Alu, Footprint, Thread, immediate};
use wavecheck_xe::isa::{Inst, Op, Operand, Reg};

const MOST_CHANNELS: usize = 32;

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
    /// What it touches when all its channels are on.
    whole: Footprint,
}

pub(super) struct Plan {
    alu: Alu,
    /// The value of `cr0.0` that `alu` was made for.
    mode: Value,
    operands: Option<Operands>,
}

impl Plan {
    pub(super) fn new(inst: &Inst, thread: &Thread) -> Result<Plan, Stop> {
        let alu = thread.alu(inst)?;
        let has_implicit_operand = alu.accumulates() || inst.op.reads_accumulator() || alu.gives_remainder();
        let operands =
            if has_implicit_operand || inst.op == Op::Movi { None } else { Operands::of(inst, thread) };
        Ok(Plan { alu, mode: thread.registers.control(), operands })
    }

    #[inline]
    pub(super) fn suits(&self, thread: &Thread) -> bool {
        self.mode == thread.registers.control()
    }

    /// Does what [`Thread::compute`] would.
    #[inline]
    pub(super) fn run(&self, thread: &mut Thread) -> Result<(), Stop> {
        let (alu, inst) = (&self.alu, &self.alu.inst);
        let (predicate, enabled) = (thread.predicate(inst)?, thread.enabled(inst));
        let Some(operands) = self.operands.as_ref().filter(|_| predicate.undefined & enabled.0 == 0) else {
            return thread.compute(alu, |sources| alu.channel(sources));
        };
        let channels = if alu.selects() { enabled } else { enabled & LaneMask(predicate.bits) };
        let (registers, mut values, mut flags) =
            (&mut thread.registers, [Value::default(); MOST_CHANNELS], Value::default());
        for channel in channels.iter() {
            let mut sources = [Value::default(); 3];
            for (value, source) in sources.iter_mut().zip(&operands.sources) {
                *value = match source {
                    Source::Registers(it) => registers.peek(it.offsets[channel].into(), it.size),
                    Source::Immediate(bits) => Value::new(bits[channel]),
                };
            }
            if alu.selects() {
                sources[2] = predicate.field(channel as u32, 1);
            }
            let results = alu.channel(sources);
            (values[channel], flags) = (results.value, flags.with_field(channel as u32, 1, results.flag));
        }
        if let Some(Elements { offsets, size }) = &operands.destination {
            channels
                .iter()
                .for_each(|channel| registers.poke(offsets[channel].into(), *size, values[channel]));
        }
        if alu.sets_flag() {
            let flags = flags.rearrange(|bits| bits << inst.channel_offset);
            registers.set_flag(inst.flag, (channels.0 << inst.channel_offset) as u32, flags)?;
        }
        let is_whole = channels.0 == low_bits(inst.exec_size.into());
        registers.touched = if is_whole { operands.whole.clone() } else { operands.footprint(channels) };
        Ok(())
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
        let mut operands = Operands { sources, destination, whole: Footprint::default() };
        operands.whole = operands.footprint(LaneMask::first(channels));
        Some(operands)
    }

    fn footprint(&self, channels: LaneMask) -> Footprint {
        let mut footprint = Footprint::default();
        for channel in channels.iter() {
            for source in &self.sources {
                if let Source::Registers(Elements { offsets, size }) = source {
                    footprint.reads.add(offsets[channel].into(), *size);
                }
            }
            if let Some(Elements { offsets, size }) = &self.destination {
                footprint.writes.add(offsets[channel].into(), *size);
            }
        }
        footprint
    }
}
