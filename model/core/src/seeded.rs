//! Numbers that follow from a seed, the same on every host.

/// What kind of 32-bit words a seed gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    Zero,
    /// 0 to 3, which are safe as indices and loop counts.
    Tiny,
    /// 1 to 3, which also make every loop run.
    TinyPositive,
    /// `f32` values of either sign, with magnitudes from 1/16 to 16.
    Floats,
    /// Any bits.
    Noise,
}

impl Palette {
    /// The word at `index` in the endless sequence that `seed` stands for.
    pub fn word(self, seed: u64, index: u64) -> u32 {
        let noise = (mix(mix(seed) ^ index) >> 32) as u32;
        match self {
            Palette::Zero => 0,
            Palette::Tiny => noise % 4,
            Palette::TinyPositive => 1 + noise % 3,
            Palette::Floats => (noise & 0x83ff_ffff) + (1.0_f32 / 16.0).to_bits(),
            Palette::Noise => noise,
        }
    }
}

/// One step of SplitMix64 (Steele, Lea and Flood).
pub fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
