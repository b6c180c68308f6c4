//! Makes rows of the records that the build script has stored, each when it is first asked for.
//!
//! The records are part of the program, so a mistake in them is a bug and panics. A test loads every row.

mod shape;

use std::sync::LazyLock;

use serde::Deserialize;
use wavecheck_core::bits::Field;

use super::stored::{self, At, Description, Encoding, Index, Lists, Numbers, Root, Run, WaitRule, bucket};
use super::{Layout, MAX_WORDS, Name, Opcode, Row, Table};
use crate::op::Op;
pub(super) use shape::Shape;

static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tables.bin"));

static ROOT: LazyLock<Root> =
    LazyLock::new(|| read(u32::from_le_bytes(*BYTES.last_chunk().expect("the root's offset comes last"))));

#[inline]
pub(super) fn read<T: Deserialize<'static>>(offset: u32) -> T {
    postcard::from_bytes(&BYTES[offset as usize..]).expect("the build script has stored such a record here")
}

impl<T: Deserialize<'static>> At<T> {
    pub(super) fn read(self) -> T {
        read(self.0)
    }
}

impl Numbers<'static> {
    pub(super) const NONE: Self = Numbers(&[]);

    #[inline]
    pub(super) fn get(self, index: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[index])
    }

    #[inline]
    pub(super) fn iter(self) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.0.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes))
    }
}

impl Lists<'static> {
    #[inline]
    pub(super) fn get(self, index: usize) -> Numbers<'static> {
        let [start, end] = [index, index + 1].map(|at| size_of::<u32>() * self.starts.get(at) as usize);
        Numbers(&self.items.0[start..end])
    }
}

#[inline]
pub(super) fn look_up(index: Index<'static>, name: &str) -> Option<Numbers<'static>> {
    let bytes = |start, end| &BYTES[u32::from_le_bytes(start) as usize..u32::from_le_bytes(end) as usize];
    let (entries, _) = index.get(bucket(name.as_bytes())).0.as_chunks::<4>().0.as_chunks::<4>();
    let &[.., start, end] = entries.iter().find(|&&[start, end, ..]| bytes(start, end) == name.as_bytes())?;
    Some(Numbers(bytes(start, end)))
}

/// The table of `tables/NAME.rows`.
pub(super) fn table(name: &str) -> stored::Table<'static> {
    let found = ROOT.tables.iter().find(|(own, _)| *own == name);
    found.unwrap_or_else(|| panic!("there is no file tables/{name}.rows")).1.read()
}

/// What a mnemonic does in the first table that has it.
pub(crate) fn op_named(mnemonic: &str) -> Option<Op> {
    look_up(ROOT.ops, mnemonic).map(|offsets| read(offsets.get(0)))
}

pub(crate) fn wait_rules() -> Vec<WaitRule<'static>> {
    ROOT.wait_rules.read()
}

pub(super) fn field(runs: &[Run]) -> Field {
    runs.iter().fold(Field::NONE, |field, run| field.and(run.at..run.at + run.width, run.to))
}

pub(super) fn row(table: &Table, index: usize, stored: stored::Row<'static>) -> Row {
    let (layout, pattern, halves) = match stored.encoding {
        Encoding::Single { shape, opcode } => {
            let shape = table.shape(shape);
            (&shape.layout, shape.pattern | placed(shape.opcode, opcode), None)
        }
        Encoding::Pair(halves) => {
            let [x, y] = halves.map(|half| table.row(half));
            (&*Box::leak(Box::new(pair_layout(x, y))), Words(x.pattern) | Words(y.pattern), Some([x, y]))
        }
    };
    let about: Description = stored.description.read();
    Row {
        index,
        name: Name::new(about.name),
        suffix: about.suffix,
        implied_suffix: about.implied_suffix,
        operation: Name::new(about.operation),
        format: Name::new(about.format),
        op: about.op.read(),
        pair_side: about.pair_side,
        offset_replaces_null: about.offset_replaces_null,
        high_half_form: about.high_half_form.map(Name::new),
        short_form: about.short_form.map(Name::new),
        wait_rules: about.wait_rules,
        halves,
        pattern: pattern.0,
        layout,
    }
}

fn pair_layout(x: Opcode, y: Opcode) -> Layout {
    Layout {
        words: x.layout.words.max(y.layout.words),
        operands: [x.operands(), y.operands()].concat(),
        slots: [&x.layout.slots[..], &y.layout.slots].concat(),
        fixed: std::array::from_fn(|at| x.layout.fixed[at] & y.layout.fixed[at]),
        ..Layout::default()
    }
}

/// The bits of an instruction.
#[derive(Clone, Copy, Default)]
struct Words([u32; MAX_WORDS]);

impl From<u128> for Words {
    fn from(bits: u128) -> Words {
        Words(std::array::from_fn(|word| bits.unbounded_shr(32 * word as u32) as u32))
    }
}

impl std::ops::BitOr for Words {
    type Output = Words;

    fn bitor(self, other: Words) -> Words {
        Words(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// The words in which `field` holds `value`.
fn placed(field: Field, value: u32) -> Words {
    let mut words = Words::default();
    assert!(field.put(&mut words.0, value), "{value} does not fit its field");
    words
}
