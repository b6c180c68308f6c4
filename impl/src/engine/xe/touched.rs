//! What an instruction touches, kept for as long as the same channels are on.

use std::sync::Arc;

use wavecheck_core::lanes::LaneMask;
use wavecheck_xe::exec::Footprint;

#[derive(Default)]
pub(super) struct Touched {
    channels: LaneMask,
    footprint: Arc<Footprint>,
}

impl Touched {
    /// `add` fills an empty footprint.
    #[inline(always)]
    pub(super) fn by(&mut self, channels: LaneMask, add: impl FnOnce(&mut Footprint)) -> Arc<Footprint> {
        if channels != self.channels {
            // The scoreboard may still hold the old one.
            match Arc::get_mut(&mut self.footprint) {
                Some(footprint) => footprint.clear(),
                None => self.footprint = Arc::default(),
            }
            self.channels = channels;
            add(Arc::make_mut(&mut self.footprint));
        }
        self.footprint.clone()
    }
}
