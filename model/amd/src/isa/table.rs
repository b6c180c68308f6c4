//! All the rows of one family of targets, by mnemonic and by encoding.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_core::bits::Field;

use super::{MAX_WORDS, Opcode, load};
use crate::target::Family;

pub struct Table {
    pub(super) rows: Vec<Opcode>,
    pub(super) groups: Vec<Group>,
    /// For each value of a first word's top bits, the groups that may start so.
    pub(super) groups_by_prefix: Vec<SmallVec<[u8; 8]>>,
    /// The names of the values of immediates, by their set and value.
    pub(super) names: FxHashMap<(&'static str, u32), String>,
    /// Where `s_waitcnt` has each count.
    pub counts: Counts<Field>,
    pub(super) by_name: OnceLock<Index>,
    pub(super) by_operation: OnceLock<Index>,
    pub(super) family: Family,
}

type Index = FxHashMap<&'static str, SmallVec<[Opcode; 4]>>;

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
    macro_rules! tables {
        ($($family:ident $name:literal),*) => {
            match family {$(
                Family::$family => {
                    const ROWS: &str = include_str!(concat!("../../tables/gfx", $name, ".rows"));
                    static TABLE: LazyLock<Table> = LazyLock::new(|| load::table(Family::$family, $name, ROWS));
                    &TABLE
                }
            )*}
        };
    }
    tables!(
        Gfx900 "900", Gfx906 "906", Gfx908 "908", Gfx90a "90a", Gfx942 "942", Gfx950 "950",
        Gfx1030 "1030", Gfx1100 "1100", Gfx1201 "1201"
    )
}

impl Table {
    /// Every row, in the order of [`Row::index`](super::Row::index).
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Opcode> {
        self.rows.iter().copied()
    }

    /// The rows that do `operation`, whatever this family calls them. The shortest form comes first.
    pub fn doing(&self, operation: &str) -> &[Opcode] {
        let index =
            self.by_operation.get_or_init(|| self.index(|row| row.stands_alone().then_some(row.operation)));
        index.get(operation).map_or(&[], |rows| rows)
    }

    /// The rows that go by `mnemonic`, or else those that do the operation of that name. Without a
    /// suffix such as `_e64`, the shortest form comes first.
    #[inline]
    pub fn opcodes(&self, mnemonic: &str) -> impl Iterator<Item = Opcode> + Clone {
        let (name, suffix) = load::split_suffix(mnemonic);
        let rows = self.by_name.get_or_init(|| self.index(|row| Some(row.name))).get(name);
        let suits =
            move |row: &Opcode| suffix.is_empty() || suffix == row.implied_suffix || suffix == row.suffix;
        rows.map(SmallVec::as_slice).unwrap_or_else(|| self.doing(name)).iter().copied().filter(suits)
    }

    fn index(&self, key: fn(Opcode) -> Option<&'static str>) -> Index {
        let mut index = Index::default();
        for (key, row) in
            self.rows().filter(|row| row.halves.is_none()).filter_map(|row| Some((key(row)?, row)))
        {
            index.entry(key).or_default().push(row);
        }
        index.values_mut().for_each(|rows| rows.sort_by_key(|row| (row.is_extended(), row.layout.words)));
        index
    }

    /// The name of a value in one of the table's sets.
    pub(crate) fn name_of(&self, set: &'static str, value: u32) -> Option<&str> {
        self.names.get(&(set, value)).map(String::as_str)
    }

    /// Each value of a set, with its name.
    pub fn names(&self, set: &str) -> impl Iterator<Item = (u32, &str)> {
        self.names.iter().filter(move |((own, _), _)| *own == set).map(|((_, value), name)| (*value, &**name))
    }

    /// Whether a message has an operation and a stream, above four bits for itself.
    pub fn has_message_operations(&self) -> bool {
        self.family < Family::Gfx1100
    }

    /// The row that issues `x`, a first half, together with `y`, a second.
    pub fn pair(&self, x: Opcode, y: Opcode) -> Option<Opcode> {
        let words = std::array::from_fn(|at| x.pattern[at] | y.pattern[at]);
        self.candidates(&words).find(|row| row.halves == Some([x, y]))
    }

    /// The rows that an instruction with these words may be.
    #[inline]
    pub(super) fn candidates(&self, words: &[u32; MAX_WORDS]) -> impl Iterator<Item = Opcode> {
        let word = words[0];
        let groups = self.groups_by_prefix[(word >> (32 - PREFIX_BITS)) as usize]
            .iter()
            .map(|&at| &self.groups[usize::from(at)]);
        let groups = groups.filter(move |group| word & group.mark.0 == group.mark.1);
        groups.flat_map(move |group| &group.by_opcode[group.opcode.get(words) as usize]).copied()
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
