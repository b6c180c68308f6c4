//! Loads, stores and atomic operations.

use wavecheck_amd::exec::common::{Rare, ScalarTransfer};
use wavecheck_amd::exec::step::{Access, Address, Destination, Source, Transfer};
use wavecheck_amd::exec::{SCRATCH_BASE, flat_scratch_register};
use wavecheck_amd::function::{
    AtomicOp, BufferDescriptor, BufferOperands, BufferReader, BufferRules, Function, Inputs, Location,
    Meaning,
};
use wavecheck_core::number::Number;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Space};

use super::{Machine, State, unsupported};
use crate::expr::{Expr, Sign, Word, lanes};
use crate::refine::memory::{Memory, Places, Promises};

/// Where so many bytes of a buffer are, and whether its descriptor allows them. Unless it is plainly a raw one, the rules
/// for that are a function that z3 does not look into, so two accesses are seen to meet if their operands are equal.
pub(in crate::refine) fn buffer_place(
    memory: &Memory,
    (descriptor, rules): (Expr, BufferRules),
    (index, offset, scalar_offset): (Option<Expr>, Expr, Expr),
    (bytes, guard): (u32, Expr),
) -> (Expr, Places) {
    let (has_index, wave, is_scalar) =
        (index.is_some(), lanes() as usize, rules.reader == BufferReader::Scalar);
    let exact = move |[low, high, index, offset, scalar_offset, lane]: [u64; 6]| {
        let operands =
            BufferOperands { index: has_index.then_some(index), offset, scalar_offset, lane: lane as usize };
        let location =
            Location::in_buffer(BufferDescriptor([low, high].map(Value::new)), rules, operands, wave);
        let address = location.ok().and_then(|it| it.at(0, bytes as usize));
        [address.unwrap_or(0), address.is_some().into()]
    };
    let lane = if is_scalar { Expr::zero(1) } else { Expr::lane() };
    let operands = [
        descriptor.extract(0, 64),
        descriptor.extract(64, 64),
        index.unwrap_or(lane.like(0)),
        offset,
        scalar_offset,
        lane,
    ];
    let name = format!("{:?} buffer, {bytes} bytes, index: {has_index}", rules.reader);
    let [Word(address), Word(is_allowed)] =
        Word::uninterpreted(&["buffer addressing", &name], operands.map(Expr::word), exact);
    let flags = descriptor.extract(96, 32).value().filter(|_| !has_index);
    let may_be_raw = flags
        .is_some_and(|it| BufferDescriptor([0, (it as u64) << 32].map(Value::new)).is_raw(rules) == Ok(true));
    let is_raw = descriptor.extract(48, 16).is(0) & may_be_raw.into();
    let limit = Location::raw_limit(descriptor.extract(64, 32).word(), scalar_offset.word()).0;
    let is_inside = !limit.below(Expr::sum(64, [(offset, 1)], bytes.into()));
    let in_raw = Expr::sum(64, [descriptor.extract(0, 64), scalar_offset, offset].map(|it| (it, 1)), 0);
    let ways = [(is_raw & is_inside, in_raw), (!is_raw & is_allowed.bit(0), address)]
        .into_iter()
        .filter(|it| !it.0.is_false());
    let places =
        Vec::from_iter(ways.map(|(when, address)| (when, memory.place(Space::Global, address, guard))));
    (Expr::one_of(places.iter().map(|it| it.0)), places)
}

impl Machine<'_> {
    /// Where a part of an access goes, and when it is made at all.
    fn places(
        &mut self,
        access: &Access,
        (offset, bytes): (i64, u32),
        state: &State,
        guard: Expr,
    ) -> Result<(Expr, Places), Cause> {
        let read = |source: &Source| state.read(source, guard).resized(64);
        let moved = |address: Expr| address.plus(address.like(offset as u128));
        let address = match access.address {
            Address::Sum(ref terms) => read(&terms[0]).plus(read(&terms[1])),
            Address::ByLane(ref base) => Expr::sum(64, [(read(base), 1), (Expr::lane(), 4)], 0),
            Address::Buffer { descriptor, rules, ref index, ref offset, ref scalar_offset } => {
                let descriptor = Expr::concat([0, 2].map(|it| state.scalars_from(descriptor + it, 64)));
                let (index, offset, scalar_offset) =
                    ((index.width > 0).then(|| read(index)), read(offset), read(scalar_offset));
                let known = descriptor
                    .value()
                    .map(|it| BufferDescriptor([it as u64, (it >> 64) as u64].map(Value::new)));
                if index.is_none() && known.is_some_and(|it| it.is_scratch(rules) == Ok(true)) {
                    let address = Location::in_scratch(
                        descriptor.extract(0, 48).word(),
                        Word(offset),
                        Word(scalar_offset),
                        lanes() as usize,
                    );
                    return Ok((
                        true.into(),
                        vec![(true.into(), self.memory.place(Space::Scratch, moved(address.0), guard))],
                    ));
                }
                let [offset, scalar_offset] = match rules.reader {
                    BufferReader::Scalar => [offset, moved(scalar_offset)],
                    _ => [moved(offset), scalar_offset],
                };
                return Ok(buffer_place(
                    &self.memory,
                    (descriptor, rules),
                    (index, offset.resized(32), scalar_offset.resized(32)),
                    (bytes, guard),
                ));
            }
        };
        let places = match access.space {
            Some(space) => vec![(true.into(), self.memory.place(space, moved(address), guard))],
            None => self.memory.flat_places(address, moved(address), guard),
        };
        let in_scratch = places.iter().find(|it| it.1.space == Space::Scratch);
        if let Some(((when, _), register)) =
            in_scratch.zip(flat_scratch_register(self.code.dispatch.object.target))
        {
            let is_set = state.scalars_from(register, 64).is(SCRATCH_BASE.into());
            self.faults.push((guard & *when & !is_set, Cause::NoFlatScratch.to_string()));
        }
        Ok((true.into(), places))
    }

    fn load(&mut self, access: &Access, part: (i64, u32), state: &State, guard: Expr) -> Result<Expr, Cause> {
        let (is_made, places) = self.places(access, part, state, guard)?;
        let loaded = self.memory.load(&places, guard, part.1, Promises::default()).bits;
        Ok(is_made.select(loaded, loaded.like(0)))
    }

    pub(super) fn access(&mut self, access: &Access, state: &mut State) -> Result<(), Cause> {
        let (guard, sign) =
            (state.guard_of_lane(), |is_signed| if is_signed { Sign::Signed } else { Sign::Unsigned });
        state.has_lds_in_flight |= access.space.is_none_or(|it| it == Space::Shared)
            && !matches!(access.transfer, Transfer::Load(_));
        match &access.transfer {
            Transfer::Load(parts) => {
                let before = state.clone();
                for part in parts {
                    let value = self.load(access, (part.offset, part.size as u32), &before, guard)?;
                    state.write(part.register, state.exec, value.extended(sign(part.signed), 32));
                }
            }
            Transfer::Store(parts) => {
                for part in parts {
                    let value = state.read(&part.register.as_source(), guard).resized(8 * part.size as u32);
                    let (_, places) = self.places(access, (part.offset, part.size as u32), state, guard)?;
                    self.memory.store(&places, guard, value.into(), Promises::default());
                }
            }
            Transfer::Atomic { meaning, offset, data, old_to } => {
                self.atomic(access, (meaning, *offset, data, *old_to), state)?
            }
            Transfer::Rare(rare) => {
                let Rare::Scalar {
                    offset,
                    in_scratch: false,
                    transfer: ScalarTransfer::Load { into, count, signed },
                } = **rare
                else {
                    return Err(unsupported("this access on unknown values"));
                };
                let (before, bytes) = (state.clone(), count.min(4) as u32);
                for word in 0..count.div_ceil(4) {
                    let part = (offset + 4 * word as i64, bytes);
                    let (_, places) = self.places(access, part, &before, state.path)?;
                    places
                        .iter()
                        .for_each(|it| self.require_aligned(it.1.address(), bytes, state.path & it.0));
                    let value = self.load(access, part, &before, state.path)?;
                    state.write_scalar(Some(into + word), value.extended(sign(signed), 32));
                }
            }
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        access: &Access,
        (meaning, offset, data, old_to): (&Meaning, i64, &[Source; 2], Option<Destination>),
        state: &mut State,
    ) -> Result<(), Cause> {
        let (guard, width) = (state.guard_of_lane(), meaning.result.width);
        let (is_made, places) = self.places(access, (offset, width / 8), state, guard)?;
        let [first, second] = data.map(|it| state.read(&it, guard));
        let retry = match meaning.function {
            Function::Atomic(AtomicOp::CompareSwap, _) if self.retries_atomics => Some((first, second)),
            Function::Atomic(AtomicOp::CompareFirstSwap, _) if self.retries_atomics => Some((second, first)),
            _ => None,
        };
        self.has_retried |= retry.is_some();
        let old = self.memory.contended(&places, guard, width / 8).bits;
        let inputs = Inputs { sources: [old, first, second].map(Expr::word), flag: false.into() };
        let (new, guard) = match retry {
            Some((new, expected)) => (new, (guard & old.equals(expected)).canonical()),
            None => (meaning.function.apply(inputs).0.cut(width), guard),
        };
        if meaning.has_floats && retry.is_none() {
            self.note_float(new);
            self.atomic_modes.push(state.mode);
        }
        self.memory.update(&places, guard, new.into(), Promises::default());
        old_to.into_iter().for_each(|to| state.write(to, state.exec, is_made.select(old, old.like(0))));
        Ok(())
    }

    /// A scalar load ignores the low bits of its address.
    fn require_aligned(&mut self, address: Expr, bytes: u32, when: Expr) {
        let is_aligned = crate::refine::is_aligned(address, bytes.into());
        self.faults.push((when & !is_aligned, "a scalar load has an address that is not aligned".to_owned()));
    }

    pub(super) fn scalar_load(
        &mut self,
        terms: &[Source],
        (into, words): (usize, usize),
        narrow: Option<(u32, bool)>,
        state: &mut State,
    ) {
        let (width, is_signed) = narrow.unwrap_or((32, false));
        let address = Expr::sum(64, terms.iter().map(|it| (state.read_scalar(it), 1)), 0);
        self.require_aligned(address, width / 8, state.path);
        for word in 0..words {
            let place =
                self.memory.place(Space::Global, address.plus(address.like(4 * word as u128)), state.path);
            let value = self
                .memory
                .load(&vec![(true.into(), place)], state.path, width / 8, Promises::default())
                .bits;
            state.write_scalar(
                Some(into + word),
                value.extended(if is_signed { Sign::Signed } else { Sign::Unsigned }, 32),
            );
        }
    }
}
