//! The registers that a function may use, as LLVM's `GCNSubtarget` works them out.

use wavecheck_amd::banks::{AGPR_ALIGN, Budget, Caps};
use wavecheck_amd::target::{Feature, Target};
use wavecheck_core::lanes::WaveSize;

use super::module::Function;

/// The largest workgroup of a function that states none.
const DEFAULT_GROUP_SIZE: u16 = 1024;
/// `amdgpu-num-sgpr` counts `vcc`.
const VCC_REGISTERS: u16 = 2;
/// The most blocks that a wave with dynamic VGPRs can have.
const DYNAMIC_VGPR_BLOCKS: u16 = 8;

impl Function<'_> {
    pub(super) fn budget(&self, target: Target, wave: WaveSize) -> Budget {
        let number = |key: &str, index: usize| {
            self.attributes.get(key)?.split(',').nth(index)?.trim().parse::<u16>().ok().filter(|&it| it > 0)
        };
        let group_size = number("amdgpu-flat-work-group-size", 1).unwrap_or(DEFAULT_GROUP_SIZE);
        let in_one_unit = self.attributes.features().any(|feature| feature == "+cumode");
        let group_waves =
            group_size.div_ceil(wave.lanes() as u16).div_ceil(target.simds_per_group(in_one_unit));
        let waves = group_waves.max(number("amdgpu-waves-per-eu", 0).unwrap_or(1));
        let mut steps = target.occupancy_steps(wave);
        let fewest = steps.next();
        let for_occupancy = steps.filter(|&vgprs| target.occupancy(wave, vgprs) >= waves).last().or(fewest);
        let sgprs = number("amdgpu-num-sgpr", 0).map(|sgprs| sgprs.saturating_sub(VCC_REGISTERS));
        let all = Budget::of(target);
        let mut budget = all.within(Caps { vgprs: for_occupancy, sgprs });
        if target.has(Feature::UnifiedVgprs) {
            // The attribute counts each of the two files that these targets have as one.
            let together = if waves > 1 { budget.vgprs } else { all.vgprs + all.agprs };
            let together =
                number("amdgpu-num-vgpr", 0).map_or(together, |each| together.min(each.saturating_mul(2)));
            let asked = self
                .attributes
                .get("amdgpu-agpr-alloc")
                .and_then(|it| it.split(',').next()?.parse::<u16>().ok());
            let kept = asked.map_or(together / 2, |agprs| {
                agprs.min(all.agprs).next_multiple_of(AGPR_ALIGN).min(together)
            });
            budget.vgprs = (together - kept).min(all.vgprs);
            budget.agprs = (together - budget.vgprs).min(all.agprs);
        } else {
            budget = budget.within(Caps { vgprs: number("amdgpu-num-vgpr", 0), sgprs: None });
        }
        let block = number("amdgpu-dynamic-vgpr-block-size", 0);
        budget.within(Caps { vgprs: block.map(|it| it.saturating_mul(DYNAMIC_VGPR_BLOCKS)), sgprs: None })
    }
}
