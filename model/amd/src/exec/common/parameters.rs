//! The reads of a pixel's parameters from LDS. M0 says where they are.
//!
//! The sources are "LDS Parameter Loads" and "LDS Direct Load" in RDNA 3's guide, and for the order of the
//! parameters AMD's emulator rocjitsu.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Space, Stop};

use super::{Memories, Span, each_lane};
use crate::exec::step::{Compute, Destination, M0, Source, Storage};

/// A primitive has three parameters for each of an attribute's four channels.
const WORDS: u64 = 12;

pub enum Parameters {
    /// Each quad with an active lane gets a channel's three parameters, in its first three lanes.
    IntoQuads { attribute: u64, channel: u64, to: Destination },
    /// Each such quad gets the one value whose address and type are in M0.
    Broadcast { to: Destination },
    /// A source that has a word in `words` selects from that word of the attribute.
    Interpolate { attribute: u64, words: [Option<u64>; 3], compute: Box<Compute> },
}

impl Parameters {
    pub(super) fn run(&self, memories: &mut dyn Memories) -> Result<(), Stop> {
        let (order, exec) = (memories.dispatch().launch.order, memories.registers().exec());
        let quads = LaneMask(exec.iter().fold(0, |all, lane| all | 15 << (lane & !3)));
        match *self {
            Parameters::IntoQuads { attribute, channel, to } => each_lane(order, quads, |lane| {
                let value = match lane as u64 % 4 {
                    3 => Value::UNDEFINED,
                    n => parameter(memories, lane, attribute, 3 * channel + n)?,
                };
                memories.registers().write(to, lane, value);
                Ok(())
            }),
            Parameters::Broadcast { to } => each_lane(order, quads, |lane| {
                let value = direct(memories, lane)?;
                memories.registers().write(to, lane, value);
                Ok(())
            }),
            Parameters::Interpolate { attribute, words, ref compute } => each_lane(order, exec, |lane| {
                let mut inputs = [Value::new(0); 4];
                for ((input, source), word) in inputs.iter_mut().zip(&compute.sources).zip(words) {
                    *input = match word {
                        Some(word) => source.select(parameter(memories, lane, attribute, word)?),
                        None => memories.registers().read(source, lane),
                    };
                }
                let registers = memories.registers();
                let [result, _] = registers.mode().apply(&compute.meaning, compute.modifiers, inputs);
                compute.result.into_iter().for_each(|to| registers.write(to, lane, result));
                Ok(())
            }),
        }
    }
}

fn m0(memories: &mut dyn Memories, width: u32) -> Result<u64, Cause> {
    let m0 = memories.registers().read(&Source::new(Storage::Scalar(M0), width), 0);
    m0.defined().ok_or(Cause::Undefined(Sink::Address))
}

/// Above its 16 bits of address, M0 has a bit for each later quad that starts another primitive.
fn parameter(memories: &mut dyn Memories, lane: usize, attribute: u64, word: u64) -> Result<Value, Cause> {
    let later_quads = memories.registers().size().lanes() as u32 / 4 - 1;
    let m0 = m0(memories, 16 + later_quads)?;
    let (address, starts) = (m0 & 0xffff, m0 >> 16);
    let [own, last] = [starts % (1 << (lane / 4)), starts].map(|it| u64::from(it.count_ones()));
    let address = address + 4 * (WORDS * (attribute * (last + 1) + own) + word);
    memories.load(Span { space: Space::Shared, address, size: 4, lane })
}

fn direct(memories: &mut dyn Memories, lane: usize) -> Result<Value, Cause> {
    let m0 = m0(memories, 19)?;
    let (size, is_signed) = match m0 >> 16 {
        code @ (0..=2 | 4 | 5) => (1 << (code & 3), code > 3),
        _ => return Err(Cause::Unsupported("a direct load of a reserved type".into())),
    };
    let value = memories.load(Span { space: Space::Shared, address: m0 & 0xffff, size, lane })?;
    Ok(if is_signed { value.sign_extend(8 * size as u32) } else { value })
}
