//! Memory that remembers which store wrote each byte, and finds races between work items.
//!
//! Nothing is allocated ahead. A byte that is read before it is written is an input, and is asked for then, when
//! the type of the load is known.

use rustc_hash::FxHashMap;
use wavecheck_core::source::Span;

use crate::{Leaf, Scalar, Update, low_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Region {
    Global,
    Shared,
    /// The scratch memory of this work item.
    Private(u32),
    /// A variable, by the number that a [`Scalar::Address`] has for it.
    Object(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub region: Region,
    pub address: u64,
}

impl Place {
    #[inline]
    pub fn plus(self, bytes: u64) -> Place {
        Place { address: self.address.wrapping_add(bytes), ..self }
    }
}

/// A value that was stored, or that was there from the start.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub place: Place,
    pub leaf: Leaf,
    pub value: Scalar,
    /// The work item that stored it, or that first read it.
    pub item: u32,
    /// The instruction that stored it. None for an input.
    pub store: Option<Span>,
    writers: Stamp,
    /// It comes of an atomic operation whose place in the order of its kind nothing has observed.
    unordered_update: Option<Update>,
}

impl Record {
    /// One byte of it, if it has these bits.
    pub fn with_byte(self, n: u64, bits: u128) -> Record {
        Record {
            place: self.place.plus(n),
            leaf: Leaf::Integer(8),
            value: Scalar::Exact(bits >> (8 * n) & 0xff),
            ..self
        }
    }
}

/// Who has made an access, as far as order goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Who {
    #[default]
    Nobody,
    Item(u16),
    Wave(u16),
    Several,
    /// A load has promised that nothing ever stores there.
    Invariant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Stamp {
    who: Who,
    /// How many barriers of any kind had been passed.
    time: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cell {
    /// One more than the index of the record that it has its value from, or 0.
    record: u32,
    readers: Stamp,
}

const CHUNK: u64 = 16;

/// Two work items touch a byte with no barrier between, or a store breaks the promise of an invariant load.
pub(crate) struct Race;

/// One work item's access.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) place: Place,
    pub(crate) leaf: Leaf,
    pub(crate) item: u32,
    pub(crate) span: Span,
    pub(crate) is_invariant: bool,
}

/// Gives what memory holds before the run: a value of this type, or else of the type and at the place that it names.
pub(crate) type Initial<'a> = &'a mut dyn FnMut(Place, Leaf) -> (Place, Leaf, Scalar);

/// When the last barriers were passed.
struct Clock {
    /// The logarithm of the wave's size.
    lane_bits: u32,
    now: u32,
    workgroup: u32,
    waves: [u32; 32],
}

impl Clock {
    #[inline]
    fn wave_of(&self, who: Who) -> Option<u16> {
        match who {
            Who::Item(item) => Some(item >> self.lane_bits),
            Who::Wave(wave) => Some(wave),
            _ => None,
        }
    }

    /// Whether what `stamp` stands for has happened before what `item` does now.
    #[inline]
    fn is_before(&self, stamp: Stamp, item: Who) -> bool {
        match stamp.who {
            Who::Nobody => true,
            Who::Invariant => false,
            who if who == item || stamp.time < self.workgroup => true,
            who => self
                .wave_of(who)
                .is_some_and(|it| Some(it) == self.wave_of(item) && stamp.time < self.waves[it as usize]),
        }
    }

    #[inline]
    fn joined(&self, stamp: Stamp, item: Who) -> Stamp {
        let who = match stamp.who {
            Who::Invariant => Who::Invariant,
            _ if self.is_before(stamp, item) => item,
            who => {
                self.wave_of(who).filter(|&it| Some(it) == self.wave_of(item)).map_or(Who::Several, Who::Wave)
            }
        };
        Stamp { who, time: self.now }
    }
}

pub struct Memory {
    chunks: FxHashMap<(Region, u64), [Cell; CHUNK as usize]>,
    records: Vec<Record>,
    clock: Clock,
    /// Whether atomic operations take effect in the order in which they are run, and not in any.
    is_ordered: bool,
    has_unordered_stores: bool,
}

impl Memory {
    pub(crate) fn new(wave_lanes: usize, is_ordered: bool) -> Memory {
        let clock = Clock { lane_bits: wave_lanes.ilog2(), now: 0, workgroup: 0, waves: [0; 32] };
        Memory {
            chunks: FxHashMap::default(),
            records: Vec::new(),
            clock,
            is_ordered,
            has_unordered_stores: false,
        }
    }

    /// What was read before anything was stored there.
    pub fn inputs(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.store.is_none())
    }

    /// The stores that are left in whole or in part, each with a bit for each byte that is left.
    pub fn stores(&self) -> impl Iterator<Item = (&Record, u16)> {
        let stores = self.records.iter().zip(1..).filter(|(record, _)| record.store.is_some());
        stores.map(|(record, number)| (record, self.bytes_left(record, number))).filter(|it| it.1 != 0)
    }

    /// Whether work items have stored to one place with nothing between them, in a way that is no race.
    pub fn has_unordered_stores(&self) -> bool {
        self.has_unordered_stores
    }

    pub fn is_stored(&self, place: Place) -> bool {
        self.record_at(place).is_some_and(|record| record.store.is_some())
    }

    pub(crate) fn record_count(&self) -> usize {
        self.records.len()
    }

    fn number_at(&self, Place { region, address }: Place) -> u32 {
        self.chunks
            .get(&(region, address / CHUNK))
            .map_or(0, |chunk| chunk[(address % CHUNK) as usize].record)
    }

    fn record_at(&self, place: Place) -> Option<&Record> {
        self.records.get((self.number_at(place) as usize).checked_sub(1)?)
    }

    fn bytes_left(&self, record: &Record, number: u32) -> u16 {
        (0..record.leaf.bytes())
            .fold(0, |left, n| left | u16::from(self.number_at(record.place.plus(n)) == number) << n)
    }

    /// The type as which a copy best takes the bytes here, of which it has `most` to go.
    pub(crate) fn leaf_at(&self, place: Place, most: u64) -> Leaf {
        match self.record_at(place) {
            Some(record)
                if record.place == place && record.leaf.bytes() <= most && record.leaf.width() % 8 == 0 =>
            {
                record.leaf
            }
            None if most >= 4 && place.address.is_multiple_of(4) => Leaf::Integer(32),
            _ => Leaf::Integer(8),
        }
    }

    /// With no `wave`, it is the whole workgroup's.
    pub(crate) fn pass_barrier(&mut self, wave: Option<usize>) {
        self.clock.now += 1;
        *wave.map_or(&mut self.clock.workgroup, |wave| &mut self.clock.waves[wave]) = self.clock.now;
    }

    /// Lets `visit` change each cell of a value, and gives the record that each then has. A cell that is as the one
    /// before it was becomes what that did.
    #[inline]
    fn each_cell(
        &mut self,
        place: Place,
        leaf: Leaf,
        mut visit: impl FnMut(&mut Cell, &[Record], &Clock),
    ) -> [u32; 16] {
        let (mut done, size, mut numbers, mut last) = (0, leaf.bytes() as usize, [0; 16], None);
        while done < size {
            let address = place.address.wrapping_add(done as u64);
            let chunk = self.chunks.entry((place.region, address / CHUNK)).or_default();
            for cell in chunk[(address % CHUNK) as usize..].iter_mut().take(size - done) {
                match last {
                    Some((before, after)) if before == *cell => *cell = after,
                    _ => {
                        let before = *cell;
                        visit(cell, &self.records, &self.clock);
                        last = Some((before, *cell));
                    }
                }
                numbers[done] = cell.record;
                done += 1;
            }
        }
        numbers
    }

    pub(crate) fn load(&mut self, access: Access, initial: Initial) -> Result<Scalar, Race> {
        let (item, mut races) = (Who::Item(access.item as u16), false);
        let numbers = self.each_cell(access.place, access.leaf, |cell, records, clock| {
            if let Some(record) = records.get((cell.record as usize).wrapping_sub(1)) {
                races |=
                    !clock.is_before(record.writers, item) || access.is_invariant && record.store.is_some();
            }
            cell.readers =
                clock.joined(cell.readers, if access.is_invariant { Who::Invariant } else { item });
            if access.is_invariant {
                cell.readers.who = Who::Invariant;
            }
        });
        if races { Err(Race) } else { Ok(self.value(access, numbers, initial)) }
    }

    /// The value of the bytes that have these records.
    #[inline]
    fn value(
        &mut self,
        Access { place, leaf, item, .. }: Access,
        mut numbers: [u32; 16],
        initial: Initial,
    ) -> Scalar {
        let numbers = &mut numbers[..leaf.bytes() as usize];
        while let Some(gap) = numbers.iter().position(|&it| it == 0) {
            let wanted = if numbers.iter().all(|&it| it == 0) { leaf } else { Leaf::Integer(8) };
            let (start, given, value) = initial(place.plus(gap as u64), wanted);
            let writers = Stamp::default();
            self.records.push(Record {
                place: start,
                leaf: given,
                value,
                item,
                store: None,
                writers,
                unordered_update: None,
            });
            let number = self.records.len() as u32;
            let now = self.each_cell(start, given, |cell, _, _| {
                cell.record = if cell.record == 0 { number } else { cell.record }
            });
            for (n, &number) in (0..given.bytes()).zip(&now) {
                let own = start.plus(n).address.wrapping_sub(place.address);
                numbers.get_mut(own as usize).into_iter().for_each(|it| *it = number);
            }
        }
        let first = &self.records[numbers[0] as usize - 1];
        if first.place == place
            && first.leaf.width() == leaf.width()
            && numbers.iter().all(|&it| it == numbers[0])
        {
            return first.value.reinterpreted(first.leaf, leaf);
        }
        let mut bits = 0;
        for (n, &number) in numbers.iter().enumerate() {
            let record = &self.records[number as usize - 1];
            let shift = 8 * place.plus(n as u64).address.wrapping_sub(record.place.address) as u32;
            // What a store puts in the rest of its last byte is not specified.
            match record.value.exact().filter(|_| shift + 8 <= record.leaf.width() || record.store.is_none())
            {
                Some(stored) => bits |= (stored >> shift & 0xff) << (8 * n),
                None => return Scalar::vague(&[record.value]),
            }
        }
        if bits <= low_bits(leaf.width()) { Scalar::Exact(bits) } else { Scalar::Unknown }
    }

    /// Work items may store the same value to the same place, since any order then gives the same.
    pub(crate) fn store(&mut self, access: Access, value: Scalar) -> Result<(), Race> {
        let is_same = |old: &Record| old.value == value && old.unordered_update.is_none();
        self.write(access, value, None, is_same)
    }

    #[inline]
    fn write(
        &mut self,
        Access { place, leaf, item, span, .. }: Access,
        value: Scalar,
        unordered_update: Option<Update>,
        may_meet: impl Fn(&Record) -> bool,
    ) -> Result<(), Race> {
        // A store that is overwritten whole gives up its record, so that a loop takes no more memory.
        let own = self.number_at(place);
        let is_covered =
            |old: &Record| old.store.is_some() && old.place == place && old.leaf.bytes() <= leaf.bytes();
        let is_reused = self.records.get((own as usize).wrapping_sub(1)).is_some_and(is_covered);
        let number = if is_reused { own } else { self.records.len() as u32 + 1 };
        let (who, mut races) = (Who::Item(item as u16), false);
        let mut writers = Stamp { who, time: self.clock.now };
        self.each_cell(place, leaf, |cell, records, clock| {
            races |= !clock.is_before(cell.readers, who);
            if let Some(old) = records
                .get((cell.record as usize).wrapping_sub(1))
                .filter(|it| !clock.is_before(it.writers, who))
            {
                races |= !(old.place == place && old.leaf == leaf && may_meet(old));
                writers = clock.joined(old.writers, who);
            }
            cell.record = number;
        });
        self.has_unordered_stores |= writers.who != who;
        let record = Record { place, leaf, value, item, store: Some(span), writers, unordered_update };
        if is_reused {
            self.records[number as usize - 1] = record
        } else {
            self.records.push(record)
        }
        if races { Err(Race) } else { Ok(()) }
    }

    /// An atomic operation, which gives the old value if that is the same in every order of the work items.
    /// `is_observed` says that the old value is used, and that no other lane of the instruction has the address.
    pub(crate) fn update(
        &mut self,
        access: Access,
        (update, is_observed): (Update, bool),
        new: impl FnOnce(Scalar) -> Scalar,
        initial: Initial,
    ) -> Result<Scalar, Race> {
        let numbers = self.each_cell(access.place, access.leaf, |_, _, _| {});
        let rival = self
            .record_at(access.place)
            .filter(|it| !self.clock.is_before(it.writers, Who::Item(access.item as u16)));
        let rival = rival.filter(|_| !self.is_ordered).map(|it| it.unordered_update);
        let old = self.value(access, numbers, initial);
        let commutes = matches!(update, Update::Integer(op) if op.commutes()) && rival == Some(Some(update));
        let value = if rival.is_none() || commutes { new(old) } else { Scalar::Unknown };
        let is_observed = is_observed && rival.is_none() && !self.is_ordered;
        self.write(access, value, Some(update).filter(|_| !is_observed), |old| {
            old.unordered_update.is_some()
        })?;
        Ok(if is_observed || self.is_ordered { old } else { Scalar::Unknown })
    }

    /// All that was stored in a variable becomes undefined again.
    pub(crate) fn forget(&mut self, object: u32, bytes: u64) {
        (0..bytes.div_ceil(CHUNK)).for_each(|chunk| _ = self.chunks.remove(&(Region::Object(object), chunk)));
    }
}
