//! From z3's values to a launch that can be run.

use rustc_hash::FxHashMap;
use wavecheck_core::lanes::LaneMask;
use wavecheck_ir::memory::Region;
use wavecheck_launch::Space;

use super::decide::Replay;
use super::launch::{Launches, Wave};
use super::memory::source_of;
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, cone, lanes};

/// Buffers lie this far apart, and each lane has this much of one to itself.
const BUFFER_DISTANCE: u128 = 1 << 38;
const LANE_BYTES: u128 = 1 << 12;

/// One workgroup, and all that it reads.
#[derive(Clone, Debug)]
pub struct Counterexample {
    pub group: [u32; 3],
    pub group_id: [u32; 3],
    /// For a function that is no kernel.
    pub exec: LaneMask,
    /// The leaves of all the parameters, for each lane.
    pub arguments: Vec<Vec<u128>>,
    /// Any other byte is zero.
    pub memory: FxHashMap<(Region, u64), u8>,
}

/// Runs both sides on an input, and gives the fault if that shows one.
pub(super) type Run<'a, Fault> = &'a mut dyn FnMut(Counterexample) -> Option<Fault>;

pub(super) struct Replayer<'a, Fault> {
    pub(super) wave: &'a Wave,
    pub(super) launches: &'a Launches,
    pub(super) stack_pointer: u64,
    pub(super) arguments: Vec<Expr>,
    /// The arguments that point to memory, each with a place of its own there.
    pub(super) pointers: Vec<(Expr, Expr)>,
    /// Whether a fault that needs two of them to overlap is known to be one.
    pub(super) may_alias: bool,
    /// All that the specification loads.
    pub(super) loaded: Vec<Expr>,
    pub(super) run: Run<'a, Fault>,
}

/// A place that no other of a function's pointers has. `number` tells them apart.
pub(super) fn own_place(pointer: Expr, space: Space, number: usize, free_lds: u64) -> Expr {
    let number = number as u128;
    let (start, stride) = match space {
        Space::Global => ((number + 1) * BUFFER_DISTANCE, LANE_BYTES),
        Space::Shared => (u128::from(free_lds.next_multiple_of(128)) + number % 4 * 8192, 128),
        Space::Scratch => ((number % 4 + 1) * 256, 0),
    };
    Expr::sum(pointer.width(), [(Expr::lane(), if pointer.is_varying() { stride } else { 0 })], start)
}

impl<Fault> Replayer<'_, Fault> {
    /// For each preference: the number of its plain launch if it has one, and whether its buffers are apart.
    fn choices(&self) -> Vec<(Option<usize>, bool)> {
        let launches = || (0..self.launches.plain.len()).map(Some);
        let aliased = launches().chain([None]).filter(|_| self.may_alias).map(|it| (it, false));
        launches().chain([None]).map(|it| (it, true)).chain(aliased).collect()
    }

    /// Values for the samples.
    pub(super) fn typical(&self) -> Vec<(Expr, u128)> {
        let in_first_lane = |place: Expr| place.at(Expr::lane_numbered(0)).value();
        let pointers =
            self.pointers.iter().filter_map(|&(pointer, place)| Some((pointer, in_first_lane(place)?)));
        let stack = self.wave.stack_input.map(|it| (it, u128::from(self.stack_pointer / Wave::STACK_ALIGN)));
        pointers.chain(stack).collect()
    }
}

impl<Fault> Replay for Replayer<'_, Fault> {
    type Fault = Fault;

    fn preferences(&self, inputs: &[Expr]) -> Vec<Vec<Expr>> {
        let preference = |(launch, are_apart): (Option<usize>, bool)| {
            let apart = self.pointers.iter().filter(|_| are_apart).map(|it| it.0.equals(it.1));
            let launch = launch.map(|it| &self.launches.plain[it]);
            apart.chain(self.wave.in_launch(launch, self.stack_pointer, inputs)).collect()
        };
        self.choices().into_iter().map(preference).collect()
    }

    fn first_item(&self) -> Vec<(Expr, u128)> {
        let ids =
            cone(self.wave.item_id.into_iter().chain(self.wave.group_id).chain([self.wave.number]), |_| true);
        ids.into_iter().map(|it| (it, 0)).collect()
    }

    fn replay(&mut self, preference: usize, input: &mut Valuation) -> Option<Fault> {
        let launch = self.choices()[preference].0.map(|it| &self.launches.plain[it]);
        let is_active = |input: &mut Valuation, lane: u32| input.value_in(self.wave.is_active, lane) == 1;
        let exec = match launch {
            Some(_) => (0..lanes()).filter(|&it| is_active(input, it)).map(|it| it as usize).collect(),
            None => LaneMask::only(input.lane as usize),
        };
        // No function is called with no lane, but a claim about an inactive one says nothing of the others.
        let other = LaneMask::only(usize::from(input.lane == 0));
        let exec = if exec.iter().next().is_none() { other } else { exec };
        exec.iter().for_each(|lane| self.loaded.iter().for_each(|&it| _ = input.value_in(it, lane as u32)));
        let of_lane = |lane| self.arguments.iter().map(|&it| input.value_in(it, lane)).collect();
        let arguments = (0..lanes()).map(of_lane).collect();
        let mut memory = FxHashMap::default();
        for (&(source, key, address), &byte) in &input.read {
            let region =
                match [Space::Global, Space::Shared, Space::Scratch].map(|it| source_of(it) == source) {
                    [true, ..] if key == 0 => Region::Global,
                    [_, true, _] if key == 0 => Region::Shared,
                    [.., true] => Region::Private(key as u32),
                    _ => continue,
                };
            memory.insert((region, address), byte);
        }
        let group = launch.map_or_else(|| self.wave.group_around(self.launches, input), |it| it.group);
        (self.run)(Counterexample {
            group,
            group_id: self.wave.group_id.map(|it| input.value(it) as u32),
            exec,
            arguments,
            memory,
        })
    }
}
