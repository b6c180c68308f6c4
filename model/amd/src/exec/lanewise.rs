use wavecheck_core::registers::Block;

/// An operand of up to 64 bits in a block of lanes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Column {
    pub(super) low: Block,
    /// Meaningless for an operand of 32 bits or fewer.
    pub(super) high: Block,
}

impl Column {
    #[inline]
    pub(super) fn get(&self, lane: usize, width: u32) -> u64 {
        u64::from(self.low[lane]) | if width > 32 { u64::from(self.high[lane]) << 32 } else { 0 }
    }

    #[inline]
    pub(super) fn set(&mut self, lane: usize, width: u32, bits: u64) {
        self.low[lane] = bits as u32;
        if width > 32 {
            self.high[lane] = (bits >> 32) as u32;
        }
    }
}
