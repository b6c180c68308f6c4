//! Lays out each table: its rows, and the indices that find them by bits and by name.

use std::collections::{BTreeMap, HashMap};

use crate::formats::{mark, width};
use crate::op::kind::{Extension, Op};
use crate::resolve::{self, Operands, Spelled, WaitRules};
use crate::rows::{Line, Rows};
use crate::store::{Store, lists, numbers};
use crate::stored::{
    At, Description, Encoding, Group, PREFIX_BITS, PairSide, Root, Row, Run, Shape, Suffix, Table,
};

/// The bytes of all the tables.
pub(crate) fn store(stems: &[&'static str]) -> Vec<u8> {
    let mut writer = Writer {
        store: Store::default(),
        rules: WaitRules::read(),
        described: HashMap::new(),
        ops: BTreeMap::new(),
    };
    let tables = stems.iter().map(|&stem| (stem, writer.table(&Rows::read(stem)))).collect();
    let Writer { mut store, rules, ops, .. } = writer;
    let root = Root { tables, ops: store.index(ops), wait_rules: store.add(&rules.into_stored()) };
    store.finish(&root)
}

struct Writer {
    store: Store,
    rules: WaitRules,
    /// Most rows are in several tables, and are resolved once.
    described: HashMap<Spelled, At<Description<'static>>>,
    ops: BTreeMap<&'static str, Vec<u32>>,
}

/// A [`Group`] in the making.
struct Decoder {
    format: &'static str,
    mark: (u32, u32),
    opcode: Vec<Run>,
    by_opcode: Vec<Vec<u32>>,
}

impl Decoder {
    fn new(format: &'static str, mark: (u32, u32), opcode: Vec<Run>) -> Decoder {
        Decoder { format, mark, by_opcode: vec![Vec::new(); 1 << width(&opcode)], opcode }
    }
}

/// A line, with its place in its table and what is resolved of it.
struct Placed {
    index: u32,
    line: Line,
    spelled: Spelled,
    side: Option<PairSide>,
    words: usize,
}

impl Writer {
    fn table(&mut self, source: &Rows) -> At<Table<'static>> {
        let placed = place(source);
        let (mut rows, mut decoders) = (Vec::new(), Vec::<Decoder>::new());
        for Placed { index, line, spelled, side, .. } in &placed {
            rows.push(self.row(
                *spelled,
                *side,
                Encoding::Single { shape: line.shape as u32, opcode: line.opcode },
            ));
            if side.is_some() {
                continue;
            }
            if decoders.last().is_none_or(|last| last.format != spelled.format) {
                let (format, _) = source.formats.named(spelled.format);
                decoders.push(Decoder::new(format.name, mark(format), format.field("opcode").runs.clone()));
            }
            decoders.last_mut().expect("it was just added").by_opcode[line.opcode as usize].push(*index);
        }
        decoders.extend(self.pairs(source, &placed, &mut rows));

        let shift = u32::BITS - PREFIX_BITS;
        let starting = |prefix: u32| {
            let agrees = |(mask, value): (u32, u32)| (prefix ^ value >> shift) & mask >> shift == 0;
            (0..).zip(&decoders).filter(|(_, it)| agrees(it.mark)).map(|(index, _)| index).collect()
        };
        let group = |it: &Decoder| Group {
            mark: it.mark,
            opcode: it.opcode.clone(),
            by_opcode: lists(&it.by_opcode),
        };
        let table = Table {
            rows: numbers(&rows),
            shapes: numbers(&self.shapes(source)),
            groups: decoders.iter().map(group).collect(),
            groups_by_prefix: lists(&Vec::from_iter((0..1 << PREFIX_BITS).map(starting))),
            by_name: self.store.index(indexed(&placed, |it| Some(it.spelled.name))),
            by_operation: self
                .store
                .index(indexed(&placed, |it| it.side.is_none().then_some(it.spelled.operation))),
            value_names: self.store.add(&source.value_names),
            counts: self.store.add(&source.formats.named("WAITCNT").0),
        };
        self.store.add(&table)
    }

    fn shapes(&mut self, source: &Rows) -> Vec<u32> {
        let mut all = Vec::new();
        for shapes in source.shapes.chunk_by(|a, b| a.format == b.format) {
            let format = self.store.add(&source.formats.named(shapes[0].format).0);
            all.extend(shapes.iter().map(|shape| self.store.add(&Shape { format, text: shape.text }).0));
        }
        all
    }

    /// Adds a row for each first half with each second half.
    fn pairs(&mut self, source: &Rows, placed: &[Placed], rows: &mut Vec<u32>) -> Option<Decoder> {
        let [firsts, seconds] = [PairSide::First, PairSide::Second]
            .map(|side| Vec::from_iter(placed.iter().filter(|it| it.side == Some(side))));
        let [first, second] =
            [firsts.first()?, seconds.first()?].map(|it| &source.formats.named(it.spelled.format).0);
        let low = &second.field("opcode").runs;
        let high = first.field("opcode").runs.iter().map(|&run| Run { to: run.to + width(low), ..run });
        let mut decoder =
            Decoder::new(resolve::PAIR_FORMAT, mark(first), low.iter().copied().chain(high).collect());
        for (x, y) in firsts.iter().flat_map(|x| seconds.iter().map(move |y| (x, y))) {
            decoder.by_opcode[(x.line.opcode << width(low) | y.line.opcode) as usize].push(rows.len() as u32);
            let spelled = Spelled { format: resolve::PAIR_FORMAT, ..x.spelled };
            rows.push(self.row(spelled, None, Encoding::Pair([x.index, y.index])));
        }
        Some(decoder)
    }

    fn row(&mut self, spelled: Spelled, side: Option<PairSide>, encoding: Encoding) -> u32 {
        let description =
            self.described.get(&spelled).copied().unwrap_or_else(|| self.describe(spelled, side));
        self.store.add(&Row { description, encoding }).0
    }

    fn describe(&mut self, spelled: Spelled, pair_side: Option<PairSide>) -> At<Description<'static>> {
        let op = resolve::op(&spelled);
        let description = Description {
            name: spelled.name,
            suffix: spelled.suffix,
            implied_suffix: spelled.implied_suffix(),
            operation: spelled.operation,
            format: spelled.format,
            pair_side,
            offset_replaces_null: spelled.offset_replaces_null(),
            high_half_form: resolve::high_half_form(&spelled, &op).map(|name| &*name.leak()),
            short_form: resolve::short_form(&spelled).map(|name| &*name.leak()),
            wait_rules: self.rules.having(&spelled, &op),
            op: self.store.add(&op),
        };
        self.ops.entry(key_of(spelled.name, &op)).or_insert_with(|| vec![description.op.0]);
        let at = self.store.add(&description);
        self.described.insert(spelled, at);
        at
    }
}

/// The key of [`Root::ops`].
fn key_of(name: &'static str, op: &Op) -> &'static str {
    match op.extension {
        None => name,
        Some(Extension::Dpp) => format!("{name}{}", Suffix::Dpp.text()).leak(),
        Some(Extension::Sdwa) => format!("{name}{}", Suffix::Sdwa.text()).leak(),
    }
}

fn place(source: &Rows) -> Vec<Placed> {
    let mut all = Vec::new();
    for lines in source.lines.chunk_by(|a, b| a.shape == b.shape) {
        let shape = &source.shapes[lines[0].shape];
        let (format, side) = source.formats.named(shape.format);
        let (operands, words) = (Operands::of(shape.text), format.words());
        for &line in lines {
            let (name, suffix) = Suffix::split(line.mnemonic);
            let operation = line.operation.unwrap_or(name);
            let spelled = Spelled { name, suffix, operation, format: format.name, operands };
            all.push(Placed { index: all.len() as u32, line, spelled, side: *side, words });
        }
    }
    all
}

/// The rows of each key, the shortest form first.
fn indexed(placed: &[Placed], key: fn(&Placed) -> Option<&'static str>) -> BTreeMap<&'static str, Vec<u32>> {
    let mut sorted = Vec::from_iter(placed);
    sorted.sort_by_cached_key(|it| (it.spelled.extension().is_some(), it.words));
    let mut index = BTreeMap::<_, Vec<u32>>::new();
    for (key, row) in sorted.into_iter().filter_map(|row| Some((key(row)?, row))) {
        index.entry(key).or_default().push(row.index);
    }
    index
}
