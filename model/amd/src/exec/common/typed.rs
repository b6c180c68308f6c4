//! Loads and stores that convert each channel of a buffer's element. Their range is checked all or nothing.

use wavecheck_core::value::Value;
use wavecheck_launch::Cause;

use super::{Memories, Span, descriptor_in};
use crate::exec::step::Destination;
use crate::function::{FormatCodes, Location, Texel};

/// The choices of a descriptor for a constant, and for the first channel.
const ZERO: u64 = 0;
const ONE: u64 = 1;
const X: u64 = 4;

pub struct Typed {
    pub offset: i64,
    pub is_store: bool,
    /// The first register of the descriptor.
    pub descriptor: usize,
    pub codes: FormatCodes,
    /// That of a `tbuffer` instruction. Others take the descriptor's, and its choice of channels.
    pub format: Option<u64>,
    /// One for each channel that the instruction names.
    pub registers: Vec<Destination>,
}

fn unknown(what: &str) -> Cause {
    Cause::Unsupported(format!("a typed buffer access {what}"))
}

/// Applies `convert` to defined bits.
fn converted(value: Value, convert: impl Fn(u64) -> Result<u64, Cause>) -> Result<Value, Cause> {
    value.defined().map_or(Ok(Value::UNDEFINED), |bits| convert(bits).map(Value::new))
}

/// The dword and the first bit of a channel.
fn place(texel: Texel, channel: usize) -> (usize, u32) {
    let bit: u32 = texel.widths[..channel].iter().sum();
    (bit as usize / 32, bit % 32)
}

impl Typed {
    pub(super) fn run(&self, memories: &mut dyn Memories, at: Location, lane: usize) -> Result<(), Cause> {
        let descriptor = descriptor_in(memories.registers(), self.descriptor);
        let code = self.format.map_or_else(|| descriptor.format(self.codes), Ok)?;
        let Some(texel) = Texel::numbered(self.codes, code) else {
            // An unbound buffer has no format, and no byte in range.
            at.at(self.offset, 1).map_or(Ok(()), |_| Err(unknown(&format!("in format {code}"))))?;
            let loaded = self.registers.iter().filter(|_| !self.is_store);
            loaded.for_each(|&to| memories.registers().write(to, lane, Value::new(0)));
            return Ok(());
        };
        let identity = [0, 1, 2, 3].map(|n| if n < texel.widths.len() { X + n as u64 } else { ZERO });
        let choices = if self.format.is_some() { identity } else { descriptor.channel_choices()? };
        let dwords = (0..texel.bytes().div_ceil(4) as i64)
            .map(|word| at.span(self.offset + 4 * word, texel.bytes().min(4), lane));
        let spans = dwords.collect::<Option<Vec<Span>>>().unwrap_or_default();
        if !self.is_store {
            return self.load(memories, texel, choices, &spans, lane);
        }
        let channels = texel.widths.len();
        if self.registers.len() < channels || choices[..channels] != identity[..channels] {
            return Err(unknown("that does not store each channel from its own register"));
        }
        self.store(memories, texel, &spans, lane)
    }

    fn load(
        &self,
        memories: &mut dyn Memories,
        texel: Texel,
        choices: [u64; 4],
        spans: &[Span],
        lane: usize,
    ) -> Result<(), Cause> {
        let mut dwords = [Value::new(0); 4];
        for (dword, &span) in dwords.iter_mut().zip(spans) {
            *dword = memories.load(span)?;
        }
        for (&to, choice) in self.registers.iter().zip(choices) {
            let value = match choice.checked_sub(X).map(|channel| channel as usize) {
                None if choice == ZERO => Value::new(0),
                None if choice == ONE => Value::new(texel.one(to.width)),
                Some(channel) if let Some(&width) = texel.widths.get(channel) => {
                    let (dword, bit) = place(texel, channel);
                    converted(
                        dwords[dword].field(bit, width),
                        |bits| Ok(texel.unpack(bits, width, to.width)),
                    )?
                }
                _ => return Err(unknown("to a channel that its format lacks")),
            };
            memories.registers().write(to, lane, value);
        }
        Ok(())
    }

    fn store(
        &self,
        memories: &mut dyn Memories,
        texel: Texel,
        spans: &[Span],
        lane: usize,
    ) -> Result<(), Cause> {
        let mut dwords = [Value::new(0); 4];
        for (channel, (&width, from)) in texel.widths.iter().zip(&self.registers).enumerate() {
            let pack =
                |bits| texel.pack(bits, width, from.width).ok_or_else(|| unknown("that stores such a value"));
            let value = converted(memories.registers().read(&from.as_source(), lane), pack)?;
            let (dword, bit) = place(texel, channel);
            dwords[dword] = dwords[dword].with_field(bit, width, value);
        }
        spans.iter().zip(dwords).try_for_each(|(&span, value)| memories.store(span, value))
    }
}
