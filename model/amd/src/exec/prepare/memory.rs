//! Loads, stores and atomic operations.

use smallvec::smallvec;
use wavecheck_core::launch::Space;

use super::Decoded;
use crate::exec::step::{Access, Action, Address, Destination, MemoryPart, Rest, Source, Storage, Transfer};
use crate::function::{Function, Meaning};
use crate::isa::{Modifier, Port};
use crate::op::{self, Data, Direction, Part, Segment};
use crate::target::Feature;

impl Decoded {
    fn offset(&self, modifier: Modifier) -> i64 {
        self.inst.modifier(modifier).into()
    }

    pub(super) fn scalar_load(&self, access: op::Access) -> Option<Action> {
        let Data::Bytes { count, is_signed } = access.data? else { return None };
        let offset = Source::new(Storage::Constant(self.offset(Modifier::Offset) as u64), 64);
        Some(Action::ScalarLoad {
            address: smallvec![self.whole(Port::Sbase)?, self.whole(Port::Soffset)?, offset],
            into: self.sgpr(Port::Sdst)?,
            words: count.div_ceil(4).into(),
            narrow: (count < 4).then(|| (8 * u32::from(count), is_signed)),
        })
    }

    pub(super) fn access(&self, access: op::Access) -> Option<Action> {
        let sum = || Some(Address::Sum([self.whole(Port::Vaddr)?, self.whole(Port::Saddr)?]));
        let (space, address) = match access.segment {
            Segment::Global => (Some(Space::Global), sum()?),
            Segment::Scratch => (Some(Space::Scratch), sum()?),
            Segment::Lds => (Some(Space::Shared), sum()?),
            Segment::Flat => (None, sum()?),
            Segment::Buffer => (Some(Space::Global), self.buffer_address()?),
            Segment::Image => return None,
        };
        let first = [Port::Vdst, Port::Vdata, Port::Data0].into_iter().find_map(|port| self.vgpr(port))?;
        let parts = match access.data? {
            Data::Bytes { count, is_signed } => {
                self.parts(access, first, self.offset(Modifier::Offset), count, is_signed).collect()
            }
            Data::Two { count, stride } => {
                let second = self.vgpr(Port::Data1).unwrap_or(first + usize::from(count / 4));
                let at = |modifier| self.offset(modifier) * i64::from(count) * i64::from(stride);
                let both = [(first, at(Modifier::Offset0)), (second, at(Modifier::Offset1))];
                both.into_iter()
                    .flat_map(|(register, at)| self.parts(access, register, at, count, false))
                    .collect()
            }
            Data::Updated(function) => {
                return Some(Action::Access(Access { space, address, transfer: self.atomic(function)? }));
            }
        };
        let transfer =
            if access.direction == Direction::Load { Transfer::Load(parts) } else { Transfer::Store(parts) };
        Some(Action::Access(Access { space, address, transfer }))
    }

    /// `count` bytes at `offset`, a register at a time.
    fn parts(
        &self,
        access: op::Access,
        first: usize,
        offset: i64,
        count: u8,
        signed: bool,
    ) -> impl Iterator<Item = MemoryPart> {
        let clears = self.has_ecc && !self.inst.opcode.op.keeps_other_half(self.target);
        let rest = if clears { Rest::Zero } else { Rest::Kept };
        (0..count.div_ceil(4)).map(move |word| {
            let whole = Destination::whole(first + usize::from(word));
            let register = match access.part {
                Part::Half(half) => Destination { start: 16 * half as u32, width: 16, rest, ..whole },
                Part::Whole | Part::Halves => whole,
            };
            MemoryPart { offset: offset + 4 * i64::from(word), size: count.min(4).into(), signed, register }
        })
    }

    fn atomic(&self, function: Function) -> Option<Transfer> {
        let meaning = Meaning::of(function);
        let width = meaning.result.width;
        // Outside LDS, one tuple has both the data and the value to compare with.
        let data = match (self.vgpr(Port::Vdata), meaning.sources[2].width) {
            (None, _) => [self.whole(Port::Data0)?, self.whole(Port::Data1)?],
            (Some(first), 0) => [Source::new(Storage::Vector(first), width), Source::NONE],
            (Some(first), _) => {
                [first, first + width as usize / 32].map(|it| Source::new(Storage::Vector(it), width))
            }
        };
        let in_data = self.vgpr(Port::Vdata).filter(|_| self.inst.opcode.op.updates_result);
        let old_to =
            self.vgpr(Port::Vdst).or(in_data).map(|it| Destination { width, ..Destination::whole(it) });
        Some(Transfer::Atomic { meaning, offset: self.offset(Modifier::Offset), data, old_to })
    }

    fn buffer_address(&self) -> Option<Address> {
        let [indexed, has_offset] = [Modifier::Idxen, Modifier::Offen].map(|it| self.inst.modifier(it) != 0);
        let part = |is_there: bool, skip: bool| match self.vgpr(Port::Vaddr).filter(|_| is_there) {
            Some(first) => Source::new(Storage::Vector(first + usize::from(skip)), 32),
            None => Source::NONE,
        };
        Some(Address::Buffer {
            descriptor: self.sgpr(Port::Srsrc)?,
            chooses_check: self.target.has(Feature::BufferOobSelect),
            index: part(indexed, false),
            offset: part(has_offset, indexed),
            scalar_offset: self.whole(Port::Soffset)?,
        })
    }
}
