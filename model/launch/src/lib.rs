//! What the models of all vendors share: how a kernel is started, what orders its waves, and how its run can end.

#![forbid(unsafe_code)]

mod arrivals;
mod global;
mod happens_before;
mod marking;
mod races;
mod shadow;
mod stop;
mod workgroup;

pub use arrivals::Arrivals;
pub use global::{GlobalMemory, Refusal, Update};
pub use happens_before::HappensBefore;
pub use marking::{Coherence, Fence, Marking, Ordering, Returns};
pub use races::Races;
pub use shadow::{Access, Conflict, Effect, Line, Unordered};
pub use stop::{Cause, GlobalRace, Sink, Site, Space, Stop};
pub use workgroup::{Executor, Progress, Register, Resident, Workgroup};

use wavecheck_core::lanes::LaneMask;

/// The value of one of a kernel's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Given {
    /// A number, a vector, a struct or an address, least significant byte first.
    Bytes(Vec<u8>),
    /// So many bytes of LDS, for a pointer into it.
    Shared(u32),
}

impl Given {
    pub fn address(address: u64) -> Given {
        Given::Bytes(address.to_le_bytes().to_vec())
    }

    /// Its bytes, for argument `index`, which takes `size` of them.
    pub fn bytes(&self, index: usize, size: usize) -> Result<&[u8], Cause> {
        Err(Cause::BadLaunch(match self {
            Given::Bytes(bytes) if bytes.len() == size => return Ok(bytes),
            Given::Bytes(bytes) => format!("argument {index} takes {size} bytes, not {}", bytes.len()),
            Given::Shared(_) => format!("argument {index} does not point to LDS"),
        }))
    }

    /// Where its block starts, for argument `index`. `used` counts the bytes of LDS so far.
    pub fn place_in_shared(&self, index: usize, align: u32, used: &mut u64) -> Result<u64, Cause> {
        let Given::Shared(bytes) = *self else {
            return Err(Cause::BadLaunch(format!("argument {index} needs a block of LDS")));
        };
        let start = used.next_multiple_of(align.into());
        *used = start + u64::from(bytes);
        Ok(start)
    }
}

/// The order in which workgroups, the waves of one, and the lanes of a memory instruction take their turns.
/// Hardware promises none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Ascending,
    Descending,
}

impl Order {
    /// Which of `count` goes in this turn.
    pub fn nth(self, turn: u64, count: u64) -> u64 {
        if self == Order::Ascending { turn } else { count - 1 - turn }
    }

    #[inline]
    pub fn lanes(self, mut left: LaneMask) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane =
                if self == Order::Ascending { left.lowest()? } else { left.0.checked_ilog2()? as usize };
            left = left - LaneMask::only(lane);
            Some(lane)
        })
    }
}

/// How to run a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Work items in each dimension. The last workgroups are smaller if `group` does not divide it.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    /// How many of the dimensions the kernel is told that there are.
    pub dimensions: u16,
    /// The global id of the first work item.
    pub offset: [u64; 3],
    /// One for each argument in the kernel's source.
    pub arguments: Vec<Given>,
    /// In place of those, the bytes that the kernel finds, as with HIP's `extra`. Hidden arguments that lie past
    /// their end are filled in. Only AMD's kernels take this.
    pub argument_block: Option<Vec<u8>>,
    /// Bytes of LDS after the kernel's own, as for HIP's `extern __shared__`.
    pub dynamic_shared: u32,
    /// The most instructions that all waves together may run.
    pub step_limit: u64,
    /// How many threads the fast engine may use. With one, every run is the same.
    pub jobs: usize,
    pub order: Order,
    /// On AMD, every NaN that arithmetic gives is the positive quiet one, and not the hardware's. No language fixes
    /// a NaN's sign or payload, so comparisons of compiled code ask for this.
    pub has_canonical_nans: bool,
    /// Whether a race on global memory is let pass. It is a fault by default.
    pub allows_races: bool,
}

impl Launch {
    pub const DEFAULT_STEP_LIMIT: u64 = 200_000_000;

    pub fn new(grid: [u32; 3], group: [u32; 3], arguments: Vec<Given>) -> Launch {
        let dimensions = grid.iter().rposition(|&size| size > 1).map_or(1, |last| last as u16 + 1);
        let step_limit = Self::DEFAULT_STEP_LIMIT;
        Launch {
            grid,
            group,
            dimensions,
            offset: [0; 3],
            arguments,
            argument_block: None,
            dynamic_shared: 0,
            step_limit,
            jobs: 1,
            has_canonical_nans: false,
            order: Order::Ascending,
            allows_races: false,
        }
    }

    /// The id of the workgroup that has this turn, if there is one. x runs fastest.
    pub fn group_id(&self, number: u64) -> Option<[u32; 3]> {
        let [xs, ys, zs] = std::array::from_fn(|n| u64::from(self.grid[n].div_ceil(self.group[n])));
        let ids = [(number % xs, xs), (number / xs % ys, ys), (number / xs / ys, zs)];
        (ids[2].0 < zs).then(|| ids.map(|(turn, count)| self.order.nth(turn, count) as u32))
    }

    /// How many work items the workgroup `id` has in each dimension.
    pub fn shape(&self, id: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|n| self.group[n].min(self.grid[n] - id[n] * self.group[n]))
    }

    /// The local id of the `item`th work item of a workgroup of this shape.
    pub fn item_id(item: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
        [item % width, item / width % height, item / width / height]
    }

    /// Whether it suits a kernel that allows `most` work items in a workgroup and takes `wanted` arguments.
    pub fn check(&self, most: u32, required_group: Option<[u32; 3]>, wanted: usize) -> Result<(), Cause> {
        let items = self.group.iter().fold(1, |items: u32, &size| items.saturating_mul(size));
        Err(Cause::BadLaunch(if items == 0 || self.grid.contains(&0) {
            "the grid and the workgroup need at least one work item in each dimension".into()
        } else if items > most {
            format!("the kernel allows {most} work items in a workgroup, not {items}")
        } else if let Some([x, y, z]) = required_group.filter(|&required| required != self.group) {
            format!("the kernel requires a workgroup of {x},{y},{z}")
        } else if self.argument_block.is_none() && self.arguments.len() != wanted {
            format!("the kernel takes {wanted} arguments, not {}", self.arguments.len())
        } else {
            return Ok(());
        }))
    }
}
