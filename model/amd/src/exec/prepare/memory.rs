//! Loads, stores and atomic operations.

use smallvec::smallvec;
use wavecheck_launch::Space;

use super::Decoded;
use crate::exec::common::{Direct, Exchange, Rare, ScalarTransfer, Transpose, Typed};
use crate::exec::step::{
    Access, Action, Address, Destination, M0, MemoryPart, Rest, Source, Storage, Transfer,
};
use crate::function::{BufferReader, BufferRules, FormatCodes, Function, Meaning};
use crate::isa::{Modifier, Port};
use crate::op::{self, Data, Direction, Event, Half, Part, Segment};

fn rare(rare: Rare) -> Transfer {
    Transfer::Rare(Box::new(rare))
}

/// The sources of an atomic whose one tuple has both the data and the value to compare with.
fn atomic_data(meaning: &Meaning, register: impl Fn(usize) -> Storage) -> [Source; 2] {
    let width = meaning.result.width;
    let second = Source::new(register(width as usize / 32), width);
    [Source::new(register(0), width), if meaning.sources[2].width == 0 { Source::NONE } else { second }]
}

impl Decoded {
    fn offset(&self, modifier: Modifier) -> i64 {
        self.inst.modifier(modifier).into()
    }

    pub(super) fn scalar_access(&self, access: op::Access) -> Option<Action> {
        let (offset, first) = (self.offset(Modifier::Offset), self.sgpr(Port::Sdst)?);
        let transfer = match (access.data?, access.direction) {
            (Data::Bytes { count, is_signed }, Direction::Load) if access.segment == Segment::Global => {
                let offset = Source::new(Storage::Constant(offset as u64), 64);
                return Some(Action::ScalarLoad {
                    address: smallvec![self.whole(Port::Sbase)?, self.whole(Port::Soffset)?, offset],
                    into: first,
                    words: count.div_ceil(4).into(),
                    narrow: (count < 4).then(|| (8 * u32::from(count), is_signed)),
                });
            }
            (Data::Bytes { count, is_signed }, Direction::Load) => {
                ScalarTransfer::Load { into: first, count: count.into(), signed: is_signed }
            }
            (Data::Bytes { count, .. }, _) => ScalarTransfer::Store { from: first, count: count.into() },
            (Data::Updated(function), _) => {
                let meaning = Meaning::of(function);
                let data = atomic_data(&meaning, |n| Storage::Scalar(first + n));
                ScalarTransfer::Atomic {
                    meaning,
                    data,
                    old_to: self.inst.opcode.op.updates_result.then_some(first),
                }
            }
            _ => return None,
        };
        let address = match access.segment {
            Segment::Buffer => self.buffer_address(Port::Sbase, BufferReader::Scalar)?,
            _ => Address::Sum([self.whole(Port::Sbase)?, self.whole(Port::Soffset)?]),
        };
        let transfer =
            rare(Rare::Scalar { offset, in_scratch: access.segment == Segment::Scratch, transfer });
        Some(Action::Access(Access { space: Some(Space::Global), address, transfer }))
    }

    pub(super) fn access(&self, access: op::Access) -> Option<Action> {
        let space = match access.segment {
            Segment::Global | Segment::Buffer => Some(Space::Global),
            Segment::Scratch => Some(Space::Scratch),
            Segment::Lds => Some(Space::Shared),
            Segment::Flat => None,
            Segment::Image => return None,
        };
        let address = match (access.segment, access.data?) {
            (Segment::Buffer, Data::Channels(_)) => self.buffer_address(Port::Srsrc, BufferReader::Typed)?,
            (Segment::Buffer, _) => self.buffer_address(Port::Srsrc, BufferReader::Untyped)?,
            (Segment::Lds, Data::ByLane) => Address::ByLane(Source::new(Storage::Scalar(M0), 16)),
            (_, Data::ByLane) => Address::ByLane(self.whole(Port::Saddr)?),
            _ => Address::Sum([self.whole(Port::Vaddr)?, self.whole(Port::Saddr)?]),
        };
        let transfer = match access.direction {
            Direction::WithLds => self.with_lds(access)?,
            _ if self.inst.modifier(Modifier::Lds) != 0 => self.with_lds(access)?,
            _ => self.transfer(access)?,
        };
        Some(Action::Access(Access { space, address, transfer }))
    }

    fn with_lds(&self, access: op::Access) -> Option<Transfer> {
        let Data::Bytes { count: count @ (1 | 2 | 4 | 12 | 16), is_signed } = access.data? else {
            return None;
        };
        // M0 has as many bits as it takes to reach all of LDS.
        let base = Source::new(Storage::Scalar(M0), self.target.shared_bytes().next_power_of_two().ilog2());
        let offset = self.offset(Modifier::Offset);
        let direct = Direct { offset, count: count.into(), signed: is_signed, base };
        let is_store = self.inst.opcode.op.event == Some(Event::Store);
        (access.part == Part::Whole)
            .then(|| rare(if is_store { Rare::FromLds(direct) } else { Rare::IntoLds(direct) }))
    }

    fn transfer(&self, access: op::Access) -> Option<Transfer> {
        let (offset, is_store) = (self.offset(Modifier::Offset), access.direction == Direction::Store);
        let first = [Port::Vdst, Port::Vdata, Port::Data0].into_iter().find_map(|port| self.vgpr(port));
        let moved =
            |parts: Vec<MemoryPart>| if is_store { Transfer::Store(parts) } else { Transfer::Load(parts) };
        Some(match access.data? {
            Data::Bytes { count, is_signed } => {
                moved(self.parts(access, first?, offset, count, is_signed).collect())
            }
            Data::ByLane => moved(self.parts(access, first?, offset, 4, false).collect()),
            Data::Two { count, stride } => {
                let (first, words) = (first?, usize::from(count / 4));
                let offsets = [Modifier::Offset0, Modifier::Offset1]
                    .map(|it| self.offset(it) * i64::from(count) * i64::from(stride));
                if access.direction == Direction::Atomic {
                    return self.exchanges(first, offsets, words);
                }
                let both = [first, self.vgpr(Port::Data1).unwrap_or(first + words)].into_iter().zip(offsets);
                moved(
                    both.flat_map(|(register, at)| self.parts(access, register, at, count, false)).collect(),
                )
            }
            Data::Updated(function) => self.atomic(function)?,
            Data::UpdatedFromLds(function) => {
                rare(Rare::WithinLds { meaning: Meaning::of(function), distance: offset as u32 })
            }
            Data::Counted { step } => rare(Rare::Count { offset, step: step.into(), to: first? }),
            Data::Block => rare(Rare::Block { offset, first: first?, is_store }),
            Data::Transposed { count, width } => {
                let (group, stacked, loading) = match (access.segment, width) {
                    (Segment::Lds, _) => (16, 1, 64),
                    (_, 8) => (16, 4, 32),
                    _ => (8, 1, 32),
                };
                let (to, count, width) = (first?, count.into(), width.into());
                rare(Rare::Transposed(Transpose { offset, to, count, width, group, stacked, loading }))
            }
            Data::Channels(count) => rare(Rare::Typed(Typed {
                offset,
                is_store,
                descriptor: self.sgpr(Port::Srsrc)?,
                codes: FormatCodes::of(self.target),
                format: Some(self.offset(Modifier::DataFormat) as u64)
                    .filter(|_| self.inst.opcode.has(Modifier::DataFormat)),
                registers: self.channels(access.part, first?, count.into()),
            })),
        })
    }

    fn half(&self, register: usize, half: Half) -> Destination {
        let clears = self.has_ecc && !self.inst.opcode.op.keeps_other_half(self.target);
        Destination {
            register,
            start: 16 * half as u32,
            width: 16,
            rest: if clears { Rest::Zero } else { Rest::Kept },
        }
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
        (0..count.div_ceil(4)).map(move |word| {
            let register = match access.part {
                Part::Half(half) => self.half(first, half),
                Part::Whole | Part::Halves => Destination::whole(first + usize::from(word)),
            };
            MemoryPart { offset: offset + 4 * i64::from(word), size: count.min(4).into(), signed, register }
        })
    }

    fn channels(&self, part: Part, first: usize, count: usize) -> Vec<Destination> {
        let channel = |n: usize| match part {
            Part::Whole => Destination::whole(first + n),
            Part::Half(half) => self.half(first, half),
            Part::Halves if n.is_multiple_of(2) => self.half(first + n / 2, Half::Low),
            Part::Halves => Destination { rest: Rest::Kept, ..self.half(first + n / 2, Half::High) },
        };
        (0..count).map(channel).collect()
    }

    fn exchanges(&self, first: usize, offsets: [i64; 2], words: usize) -> Option<Transfer> {
        let exchange = |n: usize| {
            let data = self.whole([Port::Data0, Port::Data1][n])?;
            let old_to = Destination { width: data.width, ..Destination::whole(first + n * words) };
            Some(Exchange { offset: offsets[n], data, old_to })
        };
        Some(rare(Rare::Exchanges([exchange(0)?, exchange(1)?])))
    }

    fn atomic(&self, function: Function) -> Option<Transfer> {
        let meaning = Meaning::of(function);
        let width = meaning.result.width;
        let data = match self.vgpr(Port::Vdata) {
            None => [self.whole(Port::Data0)?, self.whole(Port::Data1)?],
            Some(first) => atomic_data(&meaning, |n| Storage::Vector(first + n)),
        };
        let in_data = self.vgpr(Port::Vdata).filter(|_| self.inst.opcode.op.updates_result);
        let old_to =
            self.vgpr(Port::Vdst).or(in_data).map(|it| Destination { width, ..Destination::whole(it) });
        Some(Transfer::Atomic { meaning, offset: self.offset(Modifier::Offset), data, old_to })
    }

    fn buffer_address(&self, descriptor: Port, reader: BufferReader) -> Option<Address> {
        let [indexed, has_offset] = [Modifier::Idxen, Modifier::Offen].map(|it| self.inst.modifier(it) != 0);
        let part = |is_there: bool, skip: bool| match self.vgpr(Port::Vaddr).filter(|_| is_there) {
            Some(first) => Source::new(Storage::Vector(first + usize::from(skip)), 32),
            None => Source::NONE,
        };
        Some(Address::Buffer {
            descriptor: self.sgpr(descriptor)?,
            rules: BufferRules::of(self.target, reader),
            index: part(indexed, false),
            offset: part(has_offset, indexed),
            scalar_offset: self.whole(Port::Soffset)?,
        })
    }
}
