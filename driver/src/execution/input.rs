//! One input: a launch, the arguments of each work item, and a recipe for what memory holds.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use wavecheck_amd::target::Feature;
use wavecheck_core::lanes::LaneMask;
use wavecheck_interop::convention::Kind;
use wavecheck_ir::memory::{Place, Region};
use wavecheck_ir::{AddressSpace, Leaf, Operation, Parameter, Query, Source, Type};

use super::numbers::{Constants, Theme};
use super::subject::Subject;

/// Buffers lie this far apart, so that no index of 32 bits leads from one into the next.
pub(super) const BUFFER_DISTANCE: u64 = 1 << 38;
/// Those that loaded pointers lead to come after those of the arguments.
const BUFFERS: Range<u64> = 128..255;
/// What each lane's own pointer has to itself.
const LANE_BYTES: u64 = 1 << 12;
/// The scratch memory of a caller, for a function that is given pointers into it.
pub(super) const CALLERS_SCRATCH: Range<u64> = 16..2048;

#[derive(Clone)]
pub(super) struct Input {
    pub(super) group: [u32; 3],
    pub(super) group_id: [u32; 3],
    pub(super) exec: LaneMask,
    /// What decides the values of each work item. Another number gives it other values.
    pub(super) identities: Vec<u64>,
    /// For each parameter, its theme and what decides its values.
    pub(super) parameters: Vec<(Theme, u64)>,
    pub(super) memory: (Theme, u64),
    /// In place of what those decide.
    pub(super) given: Option<Arc<Given>>,
}

/// Values that have been worked out, and not drawn.
pub(super) struct Given {
    /// The leaves of all the parameters, for each lane.
    pub(super) arguments: Vec<Vec<u128>>,
    /// Any other byte is zero.
    pub(super) memory: FxHashMap<(Region, u64), u8>,
}

impl Given {
    pub(super) fn read(&self, Place { region, address }: Place, bytes: u64) -> u128 {
        let byte = |n: u64| self.memory.get(&(region, address.wrapping_add(n))).copied().unwrap_or(0);
        (0..bytes).rfold(0, |bits, n| bits << 8 | u128::from(byte(n)))
    }
}

impl Input {
    #[cfg(feature = "smt")]
    pub(super) fn given(group: [u32; 3], group_id: [u32; 3], exec: LaneMask, given: Arc<Given>) -> Input {
        let identities = vec![0; group.iter().product::<u32>() as usize];
        Input {
            group,
            group_id,
            exec,
            identities,
            parameters: Vec::new(),
            memory: (Theme::Tiny, 0),
            given: Some(given),
        }
    }
}

/// Makes the inputs of one function.
pub(super) struct Inputs<'a> {
    subject: &'a Subject<'a>,
    constants: Constants,
    /// The part of LDS that pointers may lead to.
    pub(super) shared: Range<u64>,
    has_buffers: bool,
    axes: usize,
    has_group_ids: bool,
}

pub(super) fn dice_for(numbers: [u64; 3]) -> Rng {
    Rng::with_seed(numbers.iter().fold(0, |seed, &it| Rng::with_seed(seed ^ it).u64(..)))
}

impl<'a> Inputs<'a> {
    pub(super) fn new(subject: &'a Subject<'a>, shared: Range<u64>) -> Inputs<'a> {
        let axes = subject.queries().map(|it| if let Query::ItemId(axis) = it { axis + 1 } else { 1 });
        Inputs {
            subject,
            constants: Constants::of(subject),
            shared,
            has_buffers: subject.operations().any(|it| matches!(it, Operation::Buffer(..))),
            axes: axes.max().unwrap_or(1),
            has_group_ids: subject.function.attribute("amdgpu-max-num-workgroups").is_none(),
        }
    }

    /// With `is_lone`, only one work item runs, if the function allows that.
    pub(super) fn fresh(&self, themes: [Theme; 2], is_lone: bool, dice: &mut Rng) -> Input {
        let (Subject { kind, wave, function, .. }, lanes) = (self.subject, self.subject.wave.lanes() as u32);
        let [least, most] = self.subject.group_limits();
        let items = match kind {
            Kind::Kernel if is_lone => least,
            Kind::Kernel if dice.u8(..24) == 0 => most,
            Kind::Kernel => [lanes, lanes, 2 * lanes, dice.u32(1..=lanes), dice.u32(1..=3 * lanes)]
                [dice.usize(..5)]
            .clamp(least, most),
            _ => lanes.min(most),
        };
        let mut group = [items, 1, 1];
        for axis in (1..self.axes).filter(|_| dice.u8(..4) > 0) {
            let factor = [3, 2].into_iter().find(|it| group[0] % it == 0).unwrap_or(1);
            (group[0], group[axis]) = (group[0] / factor, factor);
        }
        let group = function.required_group.unwrap_or(group);
        let items = group.iter().product::<u32>() as usize;
        let all = LaneMask::first(items.min(wave.lanes()));
        let one = LaneMask::only(dice.usize(..items.min(wave.lanes())));
        let exec = match kind {
            Kind::Kernel => wave.all(),
            _ if is_lone => one,
            _ if dice.bool() => all,
            _ => LaneMask(dice.u64(..)) & all | one,
        };
        Input {
            group,
            group_id: [(); 3].map(|()| if self.has_group_ids && dice.bool() { dice.u32(..4) } else { 0 }),
            exec,
            identities: (0..items).map(|_| dice.u64(..)).collect(),
            parameters: function.parameters.iter().map(|_| (themes[0], dice.u64(..))).collect(),
            memory: (themes[1], dice.u64(..)),
            given: None,
        }
    }

    /// The leaves of all the arguments of a work item. Those that point to the arguments themselves are yet to be set.
    pub(super) fn arguments(&self, input: &Input, item: usize) -> Vec<u128> {
        if let Some(given) = &input.given {
            return given.arguments[item].clone();
        }
        let mut leaves = Vec::new();
        for (number, (parameter, &(theme, seed))) in
            self.subject.function.parameters.iter().zip(&input.parameters).enumerate()
        {
            // A third of those that may differ between lanes do not, so that whole waves take branches.
            let is_uniform = self.subject.kind == Kind::Kernel
                || parameter.attributes.is_inreg
                || seed % 4 == 0 && !matches!(parameter.ty.first_leaf(), Leaf::Pointer(_));
            let own = (!is_uniform).then_some(item as u64);
            let mut dice = dice_for([seed, own.map_or(0, |_| input.identities[item]), 0]);
            let buffer =
                |leaf: usize| (number + leaf * input.parameters.len()) as u64 % (BUFFERS.start - 1) + 1;
            if self.is_descriptor(parameter) {
                let descriptor = self.descriptor(buffer(0), seed);
                let count = parameter.ty.leaf_count();
                leaves.extend(
                    (0..count)
                        .map(|n| if count == 1 { descriptor } else { descriptor >> (32 * n) & 0xffff_ffff }),
                );
                continue;
            }
            for (n, leaf) in parameter.ty.leaves().into_iter().enumerate() {
                let value = self.value(leaf, theme, (buffer(n), seed), own, &mut dice);
                let range = parameter
                    .attributes
                    .ranges
                    .first()
                    .filter(|(start, end)| start < end && !(start..end).contains(&&value));
                leaves.push(range.map_or(value, |(start, end)| start + value % (end - start)));
            }
        }
        leaves
    }

    /// What the `count`th load of a work item finds where nothing has been before.
    pub(super) fn loaded(&self, input: &Input, leaf: Leaf, item: u32, count: u64) -> u128 {
        let mut dice = dice_for([input.memory.1, input.identities[item as usize], count]);
        let buffer = dice.u64(BUFFERS);
        self.value(
            leaf,
            input.memory.0,
            (buffer, dice.u64(..)),
            Some(u64::from(item) + count * 64),
            &mut dice,
        )
    }

    /// A pointer leads into `buffer`, and there into the part of `own` if that is given.
    fn value(
        &self,
        leaf: Leaf,
        theme: Theme,
        (buffer, seed): (u64, u64),
        own: Option<u64>,
        dice: &mut Rng,
    ) -> u128 {
        let own = own.unwrap_or(0);
        let within = |range: &Range<u64>, distance: u64, stride: u64| {
            let room = range.end.saturating_sub(range.start).max(1);
            (range.start + (buffer % 4 * distance + own * stride) % room).next_multiple_of(stride)
        };
        match leaf {
            Leaf::Integer(width) => self.constants.integer(width, theme, dice),
            Leaf::Float(format) => self.constants.float(format, theme, dice).into(),
            Leaf::Pointer(AddressSpace::BufferResource) => self.descriptor(buffer, seed),
            Leaf::Pointer(AddressSpace::Shared) => {
                within(&self.shared, if seed % 4 == 0 { 0 } else { 8192 }, 128).into()
            }
            Leaf::Pointer(AddressSpace::Private) => {
                (CALLERS_SCRATCH.start + buffer % 4 * 256).next_multiple_of(256).into()
            }
            Leaf::Pointer(AddressSpace::Constant32) => ((buffer << 22) + own % 64 * LANE_BYTES).into(),
            // Some lie just below a multiple of 2^32, so that an offset carries.
            Leaf::Pointer(_) => (buffer * BUFFER_DISTANCE + own * LANE_BYTES
                - if seed % 3 == 0 && theme > Theme::Small { 256 } else { 0 })
            .into(),
        }
    }

    fn is_descriptor(&self, parameter: &Parameter) -> bool {
        let is_used = || {
            let accesses = self
                .subject
                .function
                .instructions()
                .filter(|it| matches!(it.operation, Operation::Buffer(..)));
            let mut resources =
                accesses.filter_map(|it| it.operands.iter().rfind(|it| it.ty == parameter.ty));
            resources.any(|it| it.source == Source::Slot(parameter.slot))
        };
        self.has_buffers && parameter.ty == Type::Vector(4, Leaf::Integer(32)) && is_used()
    }

    /// One for plain dwords, whose records have a stride if the function has an access with an index.
    fn descriptor(&self, buffer: u64, seed: u64) -> u128 {
        let has_index = self
            .subject
            .operations()
            .any(|it| matches!(it, Operation::Buffer(_, wavecheck_ir::BufferForm::Structured)));
        let stride: u64 = if has_index && !seed.is_multiple_of(4) { 8192 } else { 0 };
        let format: u32 =
            if self.subject.binary.target().has(Feature::BufferOobSelect) { 0x3101_6fac } else { 0x2_7fac };
        u128::from((buffer * BUFFER_DISTANCE) | (stride << 48)) | 0x7fff_ff00 << 64 | u128::from(format) << 96
    }
}
