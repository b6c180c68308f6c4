//! Machine code as text.

use std::fmt::Write;

use wavecheck_amd::isa::decode;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

/// The comments of a listing start here.
const COMMENT_COLUMN: usize = 60;

/// Writes the lines of code one at a time, as text that assembles to the same instructions.
pub struct Lines<'a> {
    pub target: Target,
    pub wave: WaveSize,
    pub bytes: &'a [u8],
    /// If there is one, each line ends in a comment with its address and its words.
    pub address: Option<u64>,
}

impl Lines<'_> {
    /// Adds the next line to `text`, and says whether it is an instruction. Other bytes are given as data.
    #[inline]
    pub fn write_next(&mut self, text: &mut String) -> Option<bool> {
        let (start, inst) = (text.len(), decode(self.target, self.wave, self.bytes).ok());
        text.push_str(if self.bytes.is_empty() { "" } else { "\t" });
        let (size, written) = match (&inst, self.bytes.first_chunk()) {
            (Some(inst), _) => (inst.size(), inst.printed(self.target, self.wave).write(text)),
            (None, Some(&word)) => (4, write!(text, ".long {:#010x}", u32::from_le_bytes(word))),
            (None, None) => (1, write!(text, ".byte {:#04x}", self.bytes.first()?)),
        };
        written.expect("a string takes any text");
        let bytes = self.bytes.split_off(..size)?;
        if let Some(address) = &mut self.address {
            const SPACES: &str = "                                                             ";
            text.push_str(&SPACES[..COMMENT_COLUMN.saturating_sub(text.len() - start).max(1)]);
            text.push_str("// ");
            push_digits::<12>(text, *address);
            text.push(':');
            for &word in bytes.as_chunks().0 {
                text.push(' ');
                push_digits::<8>(text, u32::from_le_bytes(word).into());
            }
            *address = address.wrapping_add(size as u64);
        }
        text.push('\n');
        Some(inst.is_some())
    }
}

/// Formatting these the usual way would take longer than disassembling.
#[inline]
fn push_digits<const COUNT: usize>(text: &mut String, number: u64) {
    let digits: [u8; COUNT] =
        std::array::from_fn(|at| b"0123456789ABCDEF"[(number >> (4 * (COUNT - 1 - at)) & 15) as usize]);
    text.push_str(str::from_utf8(&digits).unwrap_or_default());
}
