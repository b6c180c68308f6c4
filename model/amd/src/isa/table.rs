//! All the rows of one target, by mnemonic and by encoding.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavecheck_core::bits::Field;

use super::load::{self, Shape, look_up};
use super::stored::{self, Lists, Numbers, PREFIX_BITS};
use super::syntax::COUNTERS;
use super::{MAX_WORDS, Name, Opcode, Suffix};
use crate::target::Target;

/// A view of what the build script has stored. It makes each row when that is first asked for.
pub struct Table {
    target: Target,
    stored: stored::Table<'static>,
    groups: Vec<Group>,
    rows: Vec<OnceLock<Opcode>>,
    shapes: Vec<OnceLock<&'static Shape>>,
    /// The names of the values of immediates, by their set and value.
    value_names: OnceLock<FxHashMap<(&'static str, u32), &'static str>>,
    /// Where `s_waitcnt` has each count.
    pub counts: Counts<Field>,
}

/// A [`stored::Group`], with its opcode as a field.
struct Group {
    mark: (u32, u32),
    opcode: Field,
    by_opcode: Lists<'static>,
}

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

impl Table {
    #[inline]
    pub(crate) fn of(target: Target) -> &'static Table {
        static ALL: [OnceLock<Table>; Target::COUNT] = [const { OnceLock::new() }; _];
        ALL[target.index()].get_or_init(|| Table::new(target))
    }

    fn new(target: Target) -> Table {
        let stored = load::table(target.table_name());
        let group = |it: &stored::Group<'static>| Group {
            mark: it.mark,
            opcode: load::field(&it.opcode),
            by_opcode: it.by_opcode,
        };
        let counts = stored.counts.read();
        let [vector_memory, export, shared_and_scalar] =
            COUNTERS.map(|name| load::field(&counts.field(name).runs));
        Table {
            target,
            groups: stored.groups.iter().map(group).collect(),
            rows: stored.rows.iter().map(|_| OnceLock::new()).collect(),
            shapes: stored.shapes.iter().map(|_| OnceLock::new()).collect(),
            value_names: OnceLock::new(),
            counts: Counts { vector_memory, export, shared_and_scalar },
            stored,
        }
    }

    #[inline]
    pub(super) fn row(&self, index: u32) -> Opcode {
        let index = index as usize;
        let make = || load::row(self, index, load::read(self.stored.rows.get(index)));
        *self.rows[index].get_or_init(|| Opcode(Box::leak(Box::new(make()))))
    }

    pub(super) fn shape(&self, index: u32) -> &'static Shape {
        let make = || Shape::read(self.target, load::read(self.stored.shapes.get(index as usize)));
        self.shapes[index as usize].get_or_init(|| Box::leak(Box::new(make())))
    }

    #[inline]
    fn listed(&self, rows: Option<Numbers<'static>>) -> impl Iterator<Item = Opcode> + Clone {
        rows.unwrap_or(Numbers::NONE).iter().map(|index| self.row(index))
    }

    /// Every row, in the order of [`Row::index`](super::Row::index).
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Opcode> {
        (0..self.rows.len() as u32).map(|index| self.row(index))
    }

    /// The rows that do `operation`, whatever this target calls them. The shortest form comes first.
    #[inline]
    pub fn doing(&self, operation: &str) -> impl Iterator<Item = Opcode> + Clone + use<'_> {
        self.listed(look_up(self.stored.by_operation, operation))
    }

    /// As [`Table::doing`], for an operation that a row names.
    pub fn forms_of(&self, operation: Name) -> impl Iterator<Item = Opcode> + Clone {
        self.listed(operation.look_up(self.stored.by_operation))
    }

    /// The rows that go by `mnemonic`, or else those that do the operation of that name. Without a
    /// suffix such as `_e64`, the shortest form comes first.
    #[inline]
    pub fn opcodes(&self, mnemonic: &str) -> impl Iterator<Item = Opcode> + Clone + use<'_> {
        let (name, suffix) = Suffix::split(mnemonic);
        let rows = look_up(self.stored.by_name, name).or_else(|| look_up(self.stored.by_operation, name));
        self.listed(rows).filter(move |row| [Suffix::None, row.implied_suffix, row.suffix].contains(&suffix))
    }

    fn value_names(&self) -> &FxHashMap<(&'static str, u32), &'static str> {
        let all = || self.stored.value_names.read().into_iter();
        self.value_names.get_or_init(|| all().map(|(set, value, name)| ((set, value), name)).collect())
    }

    /// The name of a value in one of the table's sets.
    pub(crate) fn name_of(&self, set: &'static str, value: u32) -> Option<&str> {
        self.value_names().get(&(set, value)).copied()
    }

    /// Each value of a set, with its name.
    pub fn names(&self, set: &str) -> impl Iterator<Item = (u32, &str)> {
        self.value_names()
            .iter()
            .filter(move |((own, _), _)| *own == set)
            .map(|((_, value), name)| (*value, *name))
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
        let groups = self.stored.groups_by_prefix.get((word >> (u32::BITS - PREFIX_BITS)) as usize).iter();
        let groups =
            groups.map(|at| &self.groups[at as usize]).filter(move |it| word & it.mark.0 == it.mark.1);
        groups
            .flat_map(move |it| it.by_opcode.get(it.opcode.get(words) as usize).iter())
            .map(|index| self.row(index))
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
