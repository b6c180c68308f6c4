//! All the rows of one family of targets, by mnemonic.

use std::sync::LazyLock;

use super::{Opcode, Row};
use crate::target::Family;

pub struct Table {
    rows: &'static [Row],
}

pub(crate) fn table_of(family: Family) -> &'static Table {
    static GFX1100: LazyLock<Table> = LazyLock::new(|| Table { rows: &[] });
    match family {
        Family::Gfx1100 => &GFX1100,
    }
}

impl Table {
    /// Every row, in the order of [`Row::index`].
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Opcode> + use<> {
        self.rows.iter().map(Opcode)
    }

    /// The rows that go by `mnemonic`. Without a suffix such as `_e64`, the shortest form comes first.
    pub fn opcodes(&self, mnemonic: &str) -> impl Iterator<Item = Opcode> {
        self.rows().filter(move |row| row.name == mnemonic)
    }

    /// The first of [`Table::opcodes`].
    pub fn opcode(&self, mnemonic: &str) -> Option<Opcode> {
        self.opcodes(mnemonic).next()
    }

    /// The row that issues `x` and `y` together.
    pub fn pair(&self, x: Opcode, y: Opcode) -> Option<Opcode> {
        self.rows().find(|row| row.halves == Some([x, y]))
    }
}
