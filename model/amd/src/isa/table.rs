//! All the rows of one family of targets, by mnemonic and by encoding.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_core::bits::Field;

use super::{Opcode, load};
use crate::target::Family;

pub struct Table {
    pub(super) rows: Vec<Opcode>,
    pub(super) groups: Vec<Group>,
    /// For each value of a first word's top bits, the groups that may start so.
    pub(super) groups_by_prefix: Vec<SmallVec<[u8; 8]>>,
    /// The names of the values of immediates, by their set and value.
    pub(super) names: FxHashMap<(&'static str, u32), &'static str>,
    /// Where `s_waitcnt` has each count.
    pub(super) counts: Counts<Field>,
    pub(super) by_name: OnceLock<FxHashMap<&'static str, SmallVec<[Opcode; 4]>>>,
}

/// The rows of one format.
pub(super) struct Group {
    /// The bits of the first word that are the format's mark, and their values.
    pub(super) mark: (u32, u32),
    pub(super) opcode: Field,
    pub(super) by_opcode: Vec<SmallVec<[Opcode; 1]>>,
}

/// How many of a first word's top bits pick the groups to try.
pub(super) const PREFIX_BITS: u32 = 9;

/// Something for each of the counters that `s_waitcnt` waits on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts<T> {
    pub vector_memory: T,
    pub export: T,
    pub shared_and_scalar: T,
}

impl<T> Counts<T> {
    /// In the order in which they are written.
    pub fn into_array(self) -> [T; 3] {
        [self.vector_memory, self.export, self.shared_and_scalar]
    }
}

pub(crate) fn table_of(family: Family) -> &'static Table {
    macro_rules! table {
        ($name:literal) => {{
            static TABLE: LazyLock<Table> = LazyLock::new(|| {
                load::table(
                    include_str!(concat!("../../tables/", $name, ".formats")),
                    include_str!(concat!("../../tables/", $name, ".rows")),
                )
            });
            &TABLE
        }};
    }
    match family {
        Family::Gfx1100 => table!("gfx1100"),
    }
}

impl Table {
    /// Every row, in the order of [`Row::index`](super::Row::index).
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Opcode> {
        self.rows.iter().copied()
    }

    /// The rows that go by `mnemonic`. Without a suffix such as `_e64`, the shortest form comes first.
    pub fn opcodes(&self, mnemonic: &str) -> impl Iterator<Item = Opcode> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::<_, SmallVec<[Opcode; 4]>>::default();
            self.rows()
                .filter(|row| row.halves.is_none())
                .for_each(|row| by_name.entry(row.name).or_default().push(row));
            by_name
                .values_mut()
                .for_each(|rows| rows.sort_by_key(|row| (row.format.contains("DPP"), row.layout.words)));
            by_name
        });
        let (name, suffix) = load::split_suffix(mnemonic);
        let suits =
            move |row: &Opcode| suffix.is_empty() || suffix == row.suffix || suffix == row.implied_suffix();
        by_name.get(name).into_iter().flatten().copied().filter(suits)
    }

    /// The first of [`Table::opcodes`].
    pub fn opcode(&self, mnemonic: &str) -> Option<Opcode> {
        self.opcodes(mnemonic).next()
    }

    /// The row that issues `x` and `y` together, whichever halves they were found as.
    pub fn pair(&self, x: Opcode, y: Opcode) -> Option<Opcode> {
        self.rows()
            .find(|row| row.halves.is_some_and(|halves| halves.map(|half| half.name) == [x.name, y.name]))
    }

    /// The rows that an instruction with this first word may be.
    #[inline]
    pub(super) fn candidates(&self, word: u32) -> impl Iterator<Item = Opcode> {
        let groups = self.groups_by_prefix[(word >> (32 - PREFIX_BITS)) as usize]
            .iter()
            .map(|&at| &self.groups[usize::from(at)]);
        let groups = groups.filter(move |group| word & group.mark.0 == group.mark.1);
        groups.flat_map(move |group| &group.by_opcode[group.opcode.get(&[word]) as usize]).copied()
    }

    /// The immediate of an `s_waitcnt` that waits until at most so many operations are left.
    pub fn wait_for(&self, counts: Counts<Option<u32>>) -> u32 {
        let mut word = [0];
        for (field, count) in self.counts.into_array().into_iter().zip(counts.into_array()) {
            // Waiting for fewer is always safe, and the largest count means no wait at all.
            let fits = field
                .put(&mut word, count.map_or(field.value_mask(), |count| count.min(field.value_mask() - 1)));
            debug_assert!(fits);
        }
        word[0]
    }

    /// The counts that the immediate of an `s_waitcnt` waits for.
    pub fn waits_of(&self, immediate: u32) -> Counts<Option<u32>> {
        let count = |field: Field| Some(field.get(&[immediate])).filter(|&count| count != field.value_mask());
        let [vector_memory, export, shared_and_scalar] = self.counts.into_array().map(count);
        Counts { vector_memory, export, shared_and_scalar }
    }
}
