//! One question to z3, as SMT-LIB text, and its model.

use std::fmt::Write;
use std::time::Instant;

use rustc_hash::FxHashMap;
use wavecheck_core::bits::Truth;
use wavecheck_ir::low_bits;
use z3::ast::BV;
use z3::{Params, SatResult, Tactic};

use super::{OUT_OF_TIME, floats, is_costly, samples};
use crate::expr::evaluate::{Valuation, byte_offsets, cells};
use crate::expr::{Expr, Node, Op, Sign, Source, SourceKind, cone, lanes};

/// A byte of an input: its source, its key, an address, and how far it is from that.
type Byte = (Source, Expr, Expr, u64);

pub(super) struct Query {
    /// Every term in it, operands first.
    terms: Vec<Expr>,
    /// The terms that are variables, with the name of each.
    variables: Vec<(Expr, String)>,
    bytes: FxHashMap<Byte, usize>,
    text: String,
    has_floats: bool,
}

pub(super) struct Model {
    lane: u32,
    /// The inputs and the variables, operands first.
    values: Vec<(Expr, u128)>,
    bytes: FxHashMap<Byte, u8>,
    /// Those that are costly, whether they have been explained or not.
    pub(super) costly: Vec<Expr>,
}

fn bytes_of(node: &Node) -> impl Iterator<Item = Byte> + use<> {
    let (&Op::Input(source, _), &[key, base]) = (&node.op, &node.operands[..]) else {
        unreachable!("it is an input")
    };
    byte_offsets(node).map(move |offset| (source, key, base, offset))
}

fn name(term: Expr) -> String {
    term.value().map_or_else(|| format!("t{}", term.number()), |bits| constant(term.width(), bits))
}

fn constant(width: u32, bits: u128) -> String {
    format!("(_ bv{bits} {width})")
}

fn part(text: &str, start: u32, width: u32) -> String {
    format!("((_ extract {} {start}) {text})", start + width - 1)
}

fn resized(term: Expr, width: u32) -> String {
    match width.checked_sub(term.width()) {
        Some(0) => name(term),
        Some(more) => format!("((_ zero_extend {more}) {})", name(term)),
        None => part(&name(term), 0, width),
    }
}

/// The first part is the lowest.
fn concatenated(parts: impl Iterator<Item = String>) -> String {
    parts.reduce(|low, high| format!("(concat {high} {low})")).unwrap_or_default()
}

/// A tree of choices by the lowest `bits` bits of the index.
fn looked_up(table: &[u64], index: Expr, bits: u32, width: u32) -> String {
    let Some(top) = bits.checked_sub(1).filter(|_| !table.is_empty()) else {
        return constant(width, table.first().map_or(0, |&it| it.into()));
    };
    let (low, high) = table.split_at(table.len().min(1_usize.checked_shl(top).unwrap_or(usize::MAX)));
    let half = |table| looked_up(table, index, top, width);
    match index.bit(top).value() {
        Some(bit) => half([low, high][bit as usize]),
        None => format!("(ite (= {} #b1) {} {})", part(&name(index), top, 1), half(high), half(low)),
    }
}

fn operation(node: &Node) -> String {
    let (width, operands) = (node.width, &node.operands[..]);
    let all =
        |word: &str| format!("({word} {})", Vec::from_iter(operands.iter().map(|&it| name(it))).join(" "));
    let signed = |sign: Sign, words: [&str; 2]| all(words[usize::from(sign == Sign::Signed)]);
    let shift = |word: &str, extension: &str| {
        let (wide, value) = (width.max(operands[1].width()), name(operands[0]));
        part(
            &format!("({word} ((_ {extension} {}) {value}) {})", wide - width, resized(operands[1], wide)),
            0,
            width,
        )
    };
    match node.op {
        Op::Lane => "lane".to_owned(),
        Op::Extract(start) => part(&name(operands[0]), start, width),
        Op::Concat => concatenated(operands.iter().map(|&it| name(it))),
        Op::Fill => format!("((_ repeat {width}) {})", name(operands[0])),
        Op::Not => all("bvnot"),
        Op::And => all("bvand"),
        Op::Or => all("bvor"),
        Op::Xor => all("bvxor"),
        Op::Select | Op::Merge => {
            format!("(ite (= {} #b1) {} {})", name(operands[0]), name(operands[1]), name(operands[2]))
        }
        Op::Sum(ref factors) => sum(width, operands, factors),
        Op::Product => format!("(bvmul {} {})", resized(operands[0], width), resized(operands[1], width)),
        Op::Quotient(sign) => signed(sign, ["bvudiv", "bvsdiv"]),
        Op::Remainder(sign) => signed(sign, ["bvurem", "bvsrem"]),
        Op::ShiftLeft => shift("bvshl", "zero_extend"),
        Op::ShiftRight(Sign::Unsigned) => shift("bvlshr", "zero_extend"),
        Op::ShiftRight(Sign::Signed) => shift("bvashr", "sign_extend"),
        Op::Equal => format!("(ite {} #b1 #b0)", all("=")),
        Op::Less(sign) => format!("(ite {} #b1 #b0)", signed(sign, ["bvult", "bvslt"])),
        Op::Lookup(ref table) => looked_up(table, operands[0], operands[0].width(), width),
        Op::Constant(_) | Op::Input(..) | Op::Apply(_) | Op::Ballot(_) | Op::Any | Op::First => {
            unreachable!("it is a constant or has variables")
        }
    }
}

/// A negative factor has many bits set, and each would be an addition.
fn sum(width: u32, terms: &[Expr], factors: &[u128]) -> String {
    terms.iter().zip(factors).fold(constant(width, factors[terms.len()]), |sum, (&term, &factor)| {
        let negated = factor.wrapping_neg() & low_bits(width);
        let (word, factor) =
            if negated.count_ones() < factor.count_ones() { ("bvsub", negated) } else { ("bvadd", factor) };
        format!("({word} {sum} (bvmul {} {}))", constant(width, factor), resized(term, width))
    })
}

impl Query {
    /// That all of `asserted` hold, where each term that `is_opaque` may be anything.
    pub(super) fn new(asserted: &[Expr], is_opaque: impl Fn(Expr) -> bool) -> Query {
        let terms =
            cone(asserted.iter().copied(), |it| !matches!(it.node().op, Op::Input(..)) && !is_opaque(it));
        let (mut variables, mut bytes) = (Vec::new(), FxHashMap::default());
        let (mut declarations, mut body, mut truths, mut depth) =
            (FxHashMap::default(), String::new(), Vec::new(), 0);
        let mut declare = |name: String, width: u32| {
            declarations.insert(name.clone(), width);
            name
        };
        declare("lane".to_owned(), lanes().ilog2());
        for &term in terms.iter().filter(|it| it.value().is_none()) {
            let node = term.node();
            let text = match node.op {
                Op::Input(_, bit) => {
                    let names = bytes_of(&node).map(|byte| {
                        let count = bytes.len();
                        declare(format!("b{}", bytes.entry(byte).or_insert(count)), 8)
                    });
                    part(&concatenated(names), bit as u32 % 8, node.width)
                }
                Op::Ballot(first) => {
                    let whole = declare(format!("ballot{}", node.operands[0].number()), lanes());
                    part(&variables.push_mut((term, whole)).1, first, node.width)
                }
                _ if is_opaque(term) || matches!(node.op, Op::Apply(_)) => {
                    let variable = declare(format!("v{}", term.number()), node.width);
                    let operands = Vec::from_iter(node.operands.iter().map(|&it| name(it)));
                    truths.extend(floats::meaning(term, &variable, &operands).filter(|_| !is_opaque(term)));
                    variables.push_mut((term, variable)).1.clone()
                }
                _ => operation(&node),
            };
            _ = writeln!(body, "(let (({} {text}))", name(term));
            depth += 1;
        }
        let has_floats = !truths.is_empty();
        truths.extend(asserted.iter().map(|&it| format!("(= {} #b1)", name(it))));
        let declarations =
            declarations.iter().map(|(name, width)| format!("(declare-const {name} (_ BitVec {width}))\n"));
        let text = format!(
            "{}(assert {body}(and true {}){})",
            String::from_iter(declarations),
            truths.join(" "),
            ")".repeat(depth)
        );
        Query { terms, variables, bytes, text, has_floats }
    }

    /// None if there is no model.
    pub(super) fn solve(&self, deadline: Instant) -> Result<Option<Model>, String> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(OUT_OF_TIME)?;
        let solver = Tactic::new(if self.has_floats { "qffp" } else { "qfbv" }).solver();
        let mut params = Params::new();
        params.set_u32("timeout", left.as_millis().clamp(1, u32::MAX.into()) as u32);
        solver.set_params(&params);
        solver.from_string(&*self.text);
        let model = match (solver.check(), solver.get_model()) {
            (SatResult::Unsat, _) => return Ok(None),
            (SatResult::Sat, Some(model)) => model,
            _ => return Err(OUT_OF_TIME.to_owned()),
        };
        let value = |name: &str, width: u32| {
            let variable = BV::new_const(name, width);
            let half =
                |start: u32| model.eval(&variable.extract(width.min(start + 64) - 1, start), true)?.as_u64();
            (0..width).step_by(64).fold(0, |all, start| all | u128::from(half(start).unwrap_or(0)) << start)
        };
        let of_variable = |(term, name): &(Expr, String)| match term.node().op {
            Op::Ballot(first) => (*term, value(name, lanes()) >> first & low_bits(term.width())),
            _ => (*term, value(name, term.width())),
        };
        let inputs = self.terms.iter().filter(|it| matches!(it.node().op, Op::Input(..)));
        let mut values =
            Vec::from_iter(self.variables.iter().map(of_variable).chain(inputs.map(|&it| (it, 0))));
        values.sort_unstable();
        Ok(Some(Model {
            lane: value("lane", lanes().ilog2()) as u32,
            values,
            bytes: self
                .bytes
                .iter()
                .map(|(&byte, number)| (byte, value(&format!("b{number}"), 8) as u8))
                .collect(),
            costly: self.terms.iter().copied().filter(|it| is_costly(&it.node().op)).collect(),
        }))
    }
}

impl Model {
    /// What z3 believes, with the `typical` values for the inputs that it has not seen. Also gives a lemma for each two
    /// inputs that it has put in one place with other values.
    pub(super) fn valuation(&self, typical: &[(Expr, u128)]) -> (Valuation, Vec<Expr>) {
        let (filler, seed) = samples::FILLERS_OF_MODELS[1];
        let (mut believed, mut owners, mut lemmas) =
            (Valuation::new(self.lane, filler, seed), FxHashMap::default(), Vec::new());
        let is_free = |input: Expr| !bytes_of(&input.node()).any(|it| self.bytes.contains_key(&it));
        let typical = typical.iter().filter(|it| matches!(it.0.node().op, Op::Input(..)) && is_free(it.0));
        // Addresses are evaluated as their inputs are placed, so those that have none of their own come first.
        let (fixed, rest): (Vec<&(Expr, u128)>, Vec<_>) = self.values.iter().partition(|(term, _)| {
            let node = term.node();
            !matches!(node.op, Op::Input(..))
                || node.operands.iter().all(|it| it.value().is_some() || *it == Expr::lane())
        });
        let mut place = |believed: &mut Valuation, &(term, value): &(Expr, u128)| {
            let node = term.node();
            if !matches!(node.op, Op::Input(..)) {
                return believed.force(term, value);
            }
            let operands = [0, 1].map(|n| believed.value(node.operands[n]));
            for (cell, byte) in cells(&node, operands).zip(bytes_of(&node)) {
                believed.choose(cell, self.bytes[&byte]);
                let owner = *owners.entry(cell).or_insert(byte);
                lemmas.extend((self.bytes[&owner] != self.bytes[&byte]).then_some([owner, byte]));
            }
        };
        fixed.into_iter().for_each(|it| place(&mut believed, it));
        typical.for_each(|&(input, bits)| believed.choose_input(input, bits));
        rest.into_iter().for_each(|it| place(&mut believed, it));
        (believed, self.congruences(&lemmas))
    }

    /// Two bytes that can meet have neighbours that meet then too.
    fn congruences(&self, conflicts: &[[Byte; 2]]) -> Vec<Expr> {
        let read = |(source, key, base, offset): Byte| source.read(key, base, 8 * u128::from(offset), 8);
        let mut lemmas = FxHashMap::default();
        for &[(source, key, base, offset), (_, other_key, other_base, other_offset)] in conflicts {
            let distance = other_offset.wrapping_sub(offset);
            let meet = key.equals(other_key) & base.minus(other_base).is(distance.into());
            lemmas.entry((source, key, base, other_key, other_base, distance)).or_insert_with(|| {
                let ours = self.bytes.keys().filter(|it| (it.0, it.1, it.2) == (source, key, base));
                let theirs = |offset: u64| offset.wrapping_add(distance) & low_bits(base.width()) as u64;
                let pairs = ours.map(|&it| [it, (source, other_key, other_base, theirs(it.3))]);
                let pairs = pairs.filter(|it| self.bytes.contains_key(&it[1]));
                meet.implies(Expr::all(pairs.map(|[a, b]| read(a).equals(read(b)))))
            });
        }
        lemmas.into_values().collect()
    }

    /// The lanes whose inputs it has, save the followed one.
    pub(super) fn other_lanes(&self) -> Vec<Expr> {
        let keys = self.bytes.keys().filter(|it| it.0.kind == SourceKind::PerLane).map(|it| it.1);
        let firsts = self.costly.iter().copied().filter(|it| it.node().op == Op::First);
        let mut all = Vec::from_iter(keys.chain(firsts).filter(|&it| it != Expr::lane()));
        all.sort_unstable();
        all.dedup();
        all
    }
}
