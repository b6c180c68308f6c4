//! The unknowns that both sides start from: which lanes run, and where their wave is in its launch.

use wavecheck_amd::target::MAX_GROUP;
use wavecheck_core::bits::Truth;
use wavecheck_core::lanes::LaneMask;
use wavecheck_interop::convention::Kind;
use wavecheck_launch::{Launch, Space};

use super::memory::source_of;
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op, Source, SourceKind, lanes};

/// A stack has less than 2^18 bytes.
const STACK_BITS: u32 = 18;

/// The launches that a proof is about.
pub struct Launches {
    /// The fewest and the most work items in a workgroup.
    pub least_items: u32,
    pub most_items: u32,
    pub required_group: Option<[u32; 3]>,
    /// Those in which a counterexample is sought first, since it can be replayed and read.
    pub plain: Vec<PlainLaunch>,
}

/// One workgroup, the first of its grid.
pub struct PlainLaunch {
    pub group: [u32; 3],
    /// The lanes of its first wave that may run.
    pub exec: LaneMask,
    /// What the runtime then puts in memory, each block with its address. The user's arguments are not among them.
    pub blocks: Vec<(u64, Vec<u8>)>,
}

/// The terms for a wave's place.
pub(super) struct Wave {
    pub(super) is_active: Expr,
    pub(super) item_id: [Expr; 3],
    pub(super) group_id: [Expr; 3],
    pub(super) number: Expr,
    /// In a lane's own scratch memory. A kernel's is zero.
    pub(super) stack_pointer: Expr,
    /// The same in units of its alignment, if the function has a caller.
    pub(super) stack_input: Option<Expr>,
    pub(super) assumptions: Vec<Expr>,
    pub(super) most_items: u32,
    pub(super) is_kernel: bool,
}

impl Wave {
    pub(super) const STACK_ALIGN: u64 = 16;

    /// With `has_short_ids`, the hardware gives 16 bits of the last two ids of a workgroup.
    pub(super) fn new(launches: &Launches, kind: Kind, has_short_ids: bool) -> Wave {
        let (own, common) =
            (Source::named("lane", SourceKind::PerLane), Source::named("wave", SourceKind::Plain));
        let sizes =
            launches.required_group.unwrap_or([launches.most_items; 3]).map(|it| it.clamp(1, MAX_GROUP));
        let item_id = [0, 1, 2].map(|axis| match sizes[axis].next_power_of_two().ilog2() {
            0 => Expr::zero(32),
            bits => own.bits(32 + 32 * axis as u32, bits).resized(32),
        });
        let is_active = own.bits(0, 1);
        is_active.declare_occupied();
        let stack_input = kind.is_called().then(|| common.bits(128, STACK_BITS - Wave::STACK_ALIGN.ilog2()));
        Wave {
            is_active,
            item_id,
            group_id: [0, 1, 2].map(|axis| {
                common.bits(32 * axis, if axis > 0 && has_short_ids { 16 } else { 32 }).resized(32)
            }),
            number: common.bits(96, (MAX_GROUP / lanes()).ilog2()).resized(32),
            stack_pointer: Expr::sum(32, stack_input.map(|it| (it, Wave::STACK_ALIGN.into())), 0),
            assumptions: item_id
                .iter()
                .zip(sizes)
                .map(|(id, size)| is_active.implies(id.below(id.like(size.into()))))
                .collect(),
            most_items: launches.required_group.map_or(launches.most_items, |it| it.iter().product()),
            stack_input,
            is_kernel: kind == Kind::Kernel,
        }
    }

    /// What is so in every lane of a run on the model, and of a plain launch if one is given. `inputs` are all that are read.
    pub(super) fn in_launch(
        &self,
        launch: Option<&PlainLaunch>,
        stack_pointer: u64,
        inputs: &[Expr],
    ) -> Vec<Expr> {
        let is_disturbance = |it: &&Expr| matches!(it.node().op, Op::Input(source, _) if source.kind == SourceKind::Disturbance);
        let calm = inputs.iter().filter(is_disturbance).map(|it| it.is(0));
        let mut all =
            Vec::from_iter(calm.chain(self.stack_input.map(|_| self.stack_pointer.is(stack_pointer.into()))));
        let Some(launch) = launch else {
            let sizes = self.item_id.map(|it| it.plus(it.like(1)));
            all.push(
                !Expr::constant(32, self.most_items.into()).below(sizes[0].times(sizes[1]).times(sizes[2])),
            );
            return all;
        };
        let may_run = Expr::by_lane(1, |lane| launch.exec.contains(lane).into());
        all.push(if self.is_kernel {
            self.is_active.equals(may_run)
        } else {
            self.is_active.implies(may_run)
        });
        let id =
            |axis: usize| Expr::by_lane(32, |lane| Launch::item_id(lane as u32, launch.group)[axis].into());
        all.extend((0..3).map(|axis| self.is_active.implies(self.item_id[axis].equals(id(axis)))));
        all.extend(self.group_id.iter().chain([&self.number]).map(|it| it.is(0)));
        all.extend(inputs.iter().filter_map(|&input| Some(input.is(launch.value_of(input)?))));
        all
    }

    /// The least workgroup that has the followed lane's work item.
    pub(super) fn group_around(&self, launches: &Launches, input: &mut Valuation) -> [u32; 3] {
        let [x, y, z] = self.item_id.map(|it| input.value(it) as u32 + 1);
        let least = if self.is_kernel {
            [x.max(launches.least_items.div_ceil(y * z)), y, z]
        } else {
            [lanes().min(launches.most_items), 1, 1]
        };
        launches.required_group.unwrap_or(least)
    }
}

impl PlainLaunch {
    /// For an input that is in one of its blocks.
    fn value_of(&self, input: Expr) -> Option<u128> {
        let node = input.node();
        let Op::Input(source, bit) = node.op else { return None };
        let address = (source == source_of(Space::Global) && node.operands[1].is_false())
            .then_some((bit / 8) as u64)?;
        let bytes = self.blocks.iter().find_map(|(start, bytes)| {
            bytes.get(usize::try_from(address.checked_sub(*start)?).ok()?..).filter(|it| !it.is_empty())
        })?;
        Some(bytes.iter().take(16).rfold(0_u128, |all, &it| all << 8 | u128::from(it)) >> (bit % 8))
    }
}
