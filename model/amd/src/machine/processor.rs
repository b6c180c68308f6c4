//! What machine IR depends on, of every GPU that llc has. Most of those need no instruction table for it.

use std::ops::RangeInclusive;

use wavecheck_core::lanes::WaveSize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    features: ProcessorFeatures,
    /// The widths, without the sign, of the `offset` fields of MUBUF and of scratch instructions.
    offset_bits: [u8; 2],
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ProcessorFeatures: u8 {
        /// Waves have 32 lanes unless a function says otherwise.
        const WAVE32 = 1;
        /// A scalar load counts its offset in dwords, and not in bytes.
        const DWORD_OFFSETS = 1 << 1;
        /// There are scratch instructions, and `flat_scr` is a pointer.
        const FLAT_SCRATCH = 1 << 2;
        /// The hardware sets up flat scratch, and there is no other kind.
        const ARCHITECTED_SCRATCH = 1 << 3;
        /// Hull and geometry shaders are merged with the stage before them.
        const MERGED_SHADERS = 1 << 4;
        const CALLEE_SAVED_AGPRS = 1 << 5;
    }
}

impl Processor {
    /// By a name such as `gfx803`, `gfx11-generic` or `generic`. None for a generation that is not known.
    pub fn named(name: &str) -> Option<Processor> {
        use ProcessorFeatures as Has;
        let gfx9 = Has::FLAT_SCRATCH | Has::MERGED_SHADERS;
        // The widths are from the ISA guides.
        let (features, offset_bits) = match (generation(name)?, name) {
            ("6" | "7", _) => (Has::DWORD_OFFSETS, [12, 12]),
            ("8", _) => (Has::empty(), [12, 12]),
            (_, "gfx90a") => (gfx9 | Has::CALLEE_SAVED_AGPRS, [12, 12]),
            (_, "gfx940" | "gfx941" | "gfx942" | "gfx950" | "gfx9-4-generic") => {
                (gfx9 | Has::CALLEE_SAVED_AGPRS | Has::ARCHITECTED_SCRATCH, [12, 12])
            }
            ("9", _) => (gfx9, [12, 12]),
            ("10", _) => (gfx9 | Has::WAVE32, [12, 11]),
            ("11", _) => (gfx9 | Has::WAVE32 | Has::ARCHITECTED_SCRATCH, [12, 12]),
            ("12", _) => (gfx9 | Has::WAVE32 | Has::ARCHITECTED_SCRATCH, [23, 23]),
            _ => return None,
        };
        Some(Processor { features, offset_bits })
    }

    pub fn has(self, features: ProcessorFeatures) -> bool {
        self.features.contains(features)
    }

    pub fn default_wave(self) -> WaveSize {
        if self.has(ProcessorFeatures::WAVE32) { WaveSize::W32 } else { WaveSize::W64 }
    }

    /// The immediate offsets that a buffer access can encode, or else a scratch access.
    pub fn immediate_offsets(self, is_buffer: bool) -> RangeInclusive<i64> {
        let limit = 1 << self.offset_bits[usize::from(!is_buffer)];
        (if is_buffer { 0 } else { -limit })..=limit - 1
    }
}

/// The major version in a processor's name. llc's own two stand for the first GPUs that suit their systems.
fn generation(name: &str) -> Option<&str> {
    match name {
        "generic" => Some("6"),
        "generic-hsa" => Some("7"),
        _ => {
            let version = name.strip_prefix("gfx")?;
            version.split_once('-').map(|(major, _)| major).or(version.get(..version.len().checked_sub(2)?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_wave_size_and_the_offsets() {
        let cases = [
            ("generic", WaveSize::W64, -4096..=4095),
            ("gfx803", WaveSize::W64, -4096..=4095),
            ("gfx9-4-generic", WaveSize::W64, -4096..=4095),
            ("gfx10-3-generic", WaveSize::W32, -2048..=2047),
            ("gfx1250", WaveSize::W32, -(1 << 23)..=(1 << 23) - 1),
        ];
        for (name, wave, offsets) in cases {
            let processor = Processor::named(name).unwrap();
            assert_eq!(
                (processor.default_wave(), processor.immediate_offsets(false)),
                (wave, offsets),
                "{name}"
            );
        }
    }

    #[test]
    fn nothing_is_assumed_of_other_names() {
        assert_eq!(["", "gfx", "gfx1900", "cayman", "gfx1é"].map(Processor::named), [None; 5]);
    }
}
