//! What a kernel is built for.

use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::{MAX_GROUP, Target};
use wavecheck_core::lanes::WaveSize;

use super::BuildError;
use crate::values::Fit;

/// Who makes instructions wait for loads, and keeps apart those that the hardware does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waits {
    /// The builder adds whatever is missing.
    #[default]
    Inserted,
    /// The code stays as it is emitted. The hazard check says whether that is enough.
    ByHand,
}

/// What a kernel is built for.
#[derive(Clone, Debug)]
pub struct Config {
    /// Its symbol: letters, digits and `_`, with no digit first.
    pub name: String,
    /// The GPU.
    pub target: Target,
    /// One that the target has.
    pub wave: WaveSize,
    /// The work items of a workgroup, in each dimension.
    pub group: [u32; 3],
    /// The most registers that it may use.
    pub caps: Caps,
    /// How registers are found.
    pub fit: Fit,
    /// Who inserts the waits.
    pub waits: Waits,
}

impl Config {
    /// For workgroups of 64 work items, with the target's default wave size and all its registers.
    pub fn new(name: &str, target: Target) -> Config {
        let (name, wave, (caps, fit, waits)) =
            (name.to_owned(), target.default_wave_size(), Default::default());
        Config { name, target, wave, group: [64, 1, 1], caps, fit, waits }
    }

    /// How many work items a workgroup has.
    pub fn group_items(&self) -> u32 {
        self.group.into_iter().fold(1, u32::saturating_mul)
    }

    /// In how many dimensions a work item's id can be other than 0, or else 1.
    pub(super) fn dimensions(&self) -> usize {
        self.group.iter().rposition(|&size| size > 1).unwrap_or(0) + 1
    }

    pub(super) fn check(&self) -> Result<(), BuildError> {
        let Config { name, target, wave, group, .. } = self;
        Err(BuildError::Config(
            if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_in_symbol) {
                format!("{name:?} is no name for a kernel: use letters, digits and `_`, with no digit first")
            } else if !target.wave_sizes().contains(wave) {
                format!("{target} has no waves of {} lanes", wave.lanes())
            } else if !(1..=MAX_GROUP).contains(&self.group_items()) {
                format!("a workgroup has from 1 to {MAX_GROUP} work items, so it cannot be {group:?}")
            } else {
                return Ok(());
            },
        ))
    }
}

pub(super) fn is_in_symbol(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
