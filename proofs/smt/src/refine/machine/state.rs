//! A wave's registers, as terms.

use half::f16;
use wavecheck_amd::exec::Preset;
use wavecheck_amd::exec::step::{Destination, EXEC, Rest, SCALARS, SCC, Source, Storage};
use wavecheck_amd::function::Mode;
use wavecheck_core::number::Number;
use wavecheck_launch::Space;

use super::Code;
use crate::expr::{self, Expr, Sign, SourceKind, lanes};
use crate::refine::launch::Wave;
use crate::refine::memory::Memory;
use crate::refine::schedule::Way;

#[derive(Clone)]
pub(in crate::refine) struct State {
    /// When the wave is here.
    pub(in crate::refine) path: Expr,
    /// Whether the lane is active. The registers of exec hold the ballot of this.
    pub(in crate::refine) exec: Expr,
    pub(in crate::refine) scalars: Vec<Expr>,
    /// The VGPRs and then the AGPRs.
    pub(in crate::refine) vectors: Vec<Expr>,
    pub(in crate::refine) mode: Mode,
    /// Ways with other modes have met.
    pub(in crate::refine) has_lost_mode: bool,
    pub(super) has_lds_in_flight: bool,
}

impl Code<'_> {
    /// What nothing has set. No other build has the same.
    pub(in crate::refine) fn garbage(&self, what: &str, is_per_lane: bool) -> expr::Source {
        let kind = if is_per_lane { SourceKind::PerLane } else { SourceKind::Plain };
        expr::Source::named(&format!("{what} of the code at {:#x}", self.dispatch.image), kind)
    }

    /// The state in which it starts.
    pub(in crate::refine) fn start(&self, wave: &Wave, memory: &Memory) -> State {
        let (sgprs, vgprs) = (self.garbage("SGPRs", false), self.garbage("VGPRs", true));
        let mut state = State {
            path: true.into(),
            exec: wave.is_active,
            scalars: (0..SCALARS as u32).map(|it| sgprs.bits(32 * it, 32)).collect(),
            vectors: (0..self.dispatch.agprs.end as u32).map(|it| vgprs.bits(32 * it, 32)).collect(),
            mode: self.dispatch.mode,
            has_lost_mode: false,
            has_lds_in_flight: false,
        };
        state.scalars[SCC] = state.scalars[SCC].bit(0).resized(32);
        for &(register, preset) in &self.presets {
            let [_, y, z] = wave.group_id.map(|it| it.extract(0, 16));
            state.scalars[register] = match preset {
                Preset::Known(bits) => Expr::constant(32, bits.into()),
                Preset::GroupId(axis) => wave.group_id[axis],
                Preset::LastGroupIds => Expr::concat([y, z]),
                Preset::WaveNumber => {
                    wave.number.shifted_left(Expr::constant(8, Preset::WAVE_NUMBER_BIT.into()))
                }
                Preset::GroupInfo => state.scalars[register],
                Preset::Argument(offset) => {
                    let address = Expr::constant(64, (self.dispatch.arguments + offset).into());
                    memory.place(Space::Global, address, true.into()).initial(4)
                }
            };
        }
        state.write_scalar(Some(EXEC), wave.is_active.ballot().resized(64));
        // A caller passes on ids that its callee has no use for.
        let is_called = !wave.stack_pointer.is_false();
        let fields = || self.id_fields.iter();
        fields().filter(|_| !is_called).for_each(|it| state.vectors[it.register] = Expr::zero(32));
        for field in fields() {
            let id = wave.item_id[field.axis].extract(0, wavecheck_amd::target::MAX_GROUP.ilog2());
            state.vectors[field.register] = state.vectors[field.register].with_part(field.shift, id);
        }
        state
    }
}

impl Way for State {
    fn guard(&self) -> Expr {
        self.path
    }

    fn joined(mut self, other: State) -> State {
        let path = (self.path | other.path).canonical();
        let is_own = self.path.simplest(path);
        let ours = self.scalars.iter_mut().chain(&mut self.vectors);
        for (own, &theirs) in ours.zip(other.scalars.iter().chain(&other.vectors)).filter(|it| *it.0 != *it.1)
        {
            *own = is_own.merge_ways(*own, theirs);
        }
        self.has_lost_mode |= other.has_lost_mode || self.mode != other.mode;
        self.has_lds_in_flight |= other.has_lds_in_flight;
        self.path = path;
        self.set_exec(is_own.select(self.exec, other.exec));
        self
    }
}

/// The operand, given all that its storage holds. It follows [`Source::select`].
pub(super) fn selected(source: &Source, held: Expr) -> Expr {
    let (start, width) = (source.start, source.width);
    let mut taken = match source.part {
        _ if width == 0 => return Expr::zero(32),
        Some((own, true)) => held.extract(start, own.into()).extended(Sign::Signed, width),
        Some((own, false)) => held.extract(start, width.min(own.into())).resized(width),
        None => held.resized(64).extract(start, width),
    };
    taken = if source.abs { taken.absolute() } else { taken };
    taken = if source.neg { taken.negative() } else { taken };
    if source.widen { taken.word().float_convert::<f16, f32>().cut(32) } else { taken }
}

impl State {
    /// When the lane runs a vector instruction here.
    pub(super) fn guard_of_lane(&self) -> Expr {
        (self.path & self.exec).canonical()
    }

    /// The state on one way of a branch.
    pub(super) fn where_also(&self, truth: Expr) -> State {
        let mut state = State { path: (self.path & truth).canonical(), ..self.clone() };
        if !state.path.is_false() {
            state.set_exec(self.exec);
        }
        state
    }

    /// For a use that matters only where `guard` holds.
    pub(super) fn read(&self, source: &Source, guard: Expr) -> Expr {
        let dword = |n: usize| match source.storage {
            Storage::Constant(bits) => Expr::constant(32, (bits >> (32 * n)).into()),
            Storage::Scalar(register) => self.scalars[register + n].given(guard),
            Storage::Vector(register) => self.vectors[register + n].given(guard),
        };
        selected(source, if source.width > 32 { Expr::concat([dword(0), dword(1)]) } else { dword(0) })
    }

    pub(super) fn read_scalar(&self, source: &Source) -> Expr {
        self.read(source, self.path)
    }

    pub(in crate::refine) fn scalars_from(&self, register: usize, width: u32) -> Expr {
        self.read_scalar(&Source::new(Storage::Scalar(register), width))
    }

    fn set_exec(&mut self, is_active: Expr) {
        self.exec = is_active.simplest(self.path);
        let mask = self.exec.ballot();
        (0..lanes() / 32).for_each(|n| self.scalars[EXEC + n as usize] = mask.extract(32 * n, 32));
    }

    pub(super) fn write_scalar(&mut self, to: Option<usize>, value: Expr) {
        let Some(first) = to else { return };
        let count = value.width().div_ceil(32);
        (0..count)
            .for_each(|n| self.scalars[first + n as usize] = value.resized(32 * count).extract(32 * n, 32));
        if first + count as usize > EXEC && first <= EXEC + 1 {
            self.set_exec(self.scalars_from(EXEC, lanes()).lane_bit());
        }
    }

    /// Writes the lanes of which `mask` holds.
    pub(super) fn write(&mut self, to: Destination, mask: Expr, value: Expr) {
        let (start, value) = (to.start, value.resized(to.width));
        let (own, guard) = (value.extract(0, to.width.min(32 - start)), (self.path & mask).canonical());
        let first = match to.rest {
            Rest::Kept => self.vectors[to.register].given(guard).with_part(start, own),
            Rest::Zero => Expr::zero(32).with_part(start, own),
            Rest::Sign => Expr::zero(32).with_part(start, own.extended(Sign::Signed, 32 - start)),
        };
        self.vectors[to.register] = mask.merge(first, self.vectors[to.register]);
        if to.width > own.width() {
            let (next, rest) =
                (&mut self.vectors[to.register + 1], value.extract(own.width(), to.width - own.width()));
            *next = mask.merge(next.given(guard).with_part(0, rest), *next);
        }
    }

    /// The registers that differ, the scalar ones first.
    pub(super) fn changes_from(&self, before: &State) -> Vec<usize> {
        let pairs =
            self.scalars.iter().chain(&self.vectors).zip(before.scalars.iter().chain(&before.vectors));
        pairs.enumerate().filter(|(_, (a, b))| a != b).map(|it| it.0).collect()
    }

    /// Writes a register that [`State::changes_from`] has named.
    pub(super) fn scramble(&mut self, register: usize, value: Expr) {
        match register.checked_sub(SCALARS) {
            Some(vector) => self.write(Destination::whole(vector), self.exec, value),
            None => self.write_scalar(Some(register), value),
        }
    }

    /// This where `when` holds, and elsewhere `rest`. They differ only in what the active lanes have written.
    pub(super) fn chosen(self, when: Expr, mut rest: State) -> State {
        let guard = self.guard_of_lane();
        for register in self.changes_from(&rest) {
            let [own, theirs] = [&self, &rest].map(|it| match register.checked_sub(SCALARS) {
                Some(vector) => it.vectors[vector].given(guard),
                None => it.scalars[register],
            });
            rest.scramble(register, when.select(own, theirs));
        }
        rest
    }
}
