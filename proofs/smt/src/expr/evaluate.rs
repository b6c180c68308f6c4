//! What terms mean: their values, given a value for each input.

use rustc_hash::FxHashMap;
use wavecheck_ir::bits::{Bits, Fixed};
use wavecheck_ir::low_bits;

use super::{Expr, Node, Op, Source, SourceKind, lanes};

/// For a node that is neither a leaf nor about other lanes.
pub(crate) fn operation(node: &Node, values: &[u128]) -> u128 {
    let operand = |n: usize| Fixed::constant(node.operands[n].width(), values[n]);
    let all = || values.iter().copied();
    low_bits(node.width)
        & match node.op {
            Op::Constant(bits) => bits,
            Op::Extract(start) => values[0] >> start,
            Op::Concat => {
                all().zip(&node.operands).rfold(0, |high: u128, (low, it)| high << it.width() | low)
            }
            Op::Fill => values[0].wrapping_neg(),
            Op::Not => !values[0],
            Op::And => all().fold(u128::MAX, |a, b| a & b),
            Op::Or => all().fold(0, |a, b| a | b),
            Op::Xor => all().fold(0, |a, b| a ^ b),
            Op::Select | Op::Merge => values[2 - values[0] as usize],
            Op::Sum(ref factors) => all()
                .zip(&factors[..])
                .fold(factors[values.len()], |sum, (it, &factor)| sum.wrapping_add(it.wrapping_mul(factor))),
            Op::Product => values[0].wrapping_mul(values[1]),
            Op::Quotient(sign) => operand(0).quotient(sign, operand(1)).bits(),
            Op::Remainder(sign) => operand(0).remainder(sign, operand(1)).bits(),
            Op::ShiftLeft => operand(0).shifted_left(operand(1)).bits(),
            Op::ShiftRight(sign) => operand(0).shifted_right(sign, operand(1)).bits(),
            Op::Equal => (values[0] == values[1]).into(),
            Op::Less(sign) => operand(0).less(sign, operand(1)).into(),
            Op::Lookup(ref table) => {
                usize::try_from(values[0]).ok().and_then(|it| table.get(it)).map_or(0, |&it| it.into())
            }
            Op::Apply(function) => {
                (function.definition().exact)(&Vec::from_iter(all().map(|it| it as u64))).into()
            }
            Op::Lane | Op::Input(..) | Op::Ballot(_) | Op::Any | Op::First => {
                unreachable!("its operands do not give its value")
            }
        }
}

/// A byte of a source, by its key and its address.
pub(crate) type Cell = (Source, u128, u64);

/// The aligned eight bytes around a cell, for a seed.
pub(crate) type Filler = fn(u64, Cell) -> u64;

/// A value for every input.
#[derive(Clone)]
pub(crate) struct Valuation {
    /// The lane that is followed.
    pub(crate) lane: u32,
    /// Those that are set. A lane that has none takes the followed lane's.
    chosen: FxHashMap<Cell, u8>,
    filler: (Filler, u64),
    /// All that have been read.
    pub(crate) read: FxHashMap<Cell, u8>,
    /// By the lane, which for a uniform term is the followed one.
    values: FxHashMap<(Expr, u32), u128>,
}

impl Valuation {
    pub(crate) fn new(lane: u32, filler: Filler, seed: u64) -> Valuation {
        let (chosen, read, values) = Default::default();
        Valuation { lane, chosen, filler: (filler, seed), read, values }
    }

    /// With the same bytes set, another filler for the rest, and no term [forced](Valuation::force).
    pub(crate) fn refilled(&self, filler: Filler, seed: u64) -> Valuation {
        Valuation { chosen: self.chosen.clone(), ..Valuation::new(self.lane, filler, seed) }
    }

    /// Sets a byte, unless it is set.
    pub(crate) fn choose(&mut self, cell: Cell, byte: u8) {
        self.chosen.entry(cell).or_insert(byte);
    }

    /// Sets the bytes that an input is made of.
    pub(crate) fn choose_input(&mut self, input: Expr, bits: u128) {
        let node = input.node();
        if let Op::Input(_, bit) = node.op {
            let operands = [0, 1].map(|n| self.value(node.operands[n]));
            let bytes = (bits << (bit % 8)).to_le_bytes();
            cells(&node, operands).zip(bytes).for_each(|(cell, byte)| self.choose(cell, byte));
        }
    }

    /// Has a term take this value in the followed lane, whatever its operands are.
    pub(crate) fn force(&mut self, term: Expr, value: u128) {
        self.values.insert((term, self.lane), value);
    }

    pub(crate) fn value(&mut self, term: Expr) -> u128 {
        self.value_in(term, self.lane)
    }

    pub(crate) fn holds(&mut self, truth: Expr) -> bool {
        self.value(truth) == 1
    }

    pub(crate) fn value_in(&mut self, root: Expr, lane: u32) -> u128 {
        let root = self.key(root, lane);
        let mut open = vec![root];
        while let Some(&(term, lane)) = open.last() {
            if self.values.contains_key(&(term, lane)) {
                open.pop();
                continue;
            }
            let (node, waiting) = (term.node(), open.len());
            open.extend(self.operands(&node, lane).filter(|it| !self.values.contains_key(it)));
            if open.len() == waiting {
                let value = self.of_operands(&node, lane);
                self.values.insert((term, lane), value);
            }
        }
        self.values[&root]
    }

    /// What a term would be if it were not forced itself.
    pub(crate) fn unforced(&mut self, term: Expr) -> u128 {
        let node = term.node();
        for (operand, lane) in Vec::from_iter(self.operands(&node, self.lane)) {
            self.value_in(operand, lane);
        }
        self.of_operands(&node, self.lane)
    }

    fn key(&self, term: Expr, lane: u32) -> (Expr, u32) {
        (term, if lane == self.lane || term.is_varying() { lane } else { self.lane })
    }

    fn operands(&self, node: &Node, lane: u32) -> impl Iterator<Item = (Expr, u32)> {
        let lanes = if node.op.binds_lane() { 0..lanes() } else { lane..lane + 1 };
        lanes.flat_map(move |lane| node.operands.iter().map(move |&it| self.key(it, lane)))
    }

    fn of_operands(&mut self, node: &Node, lane: u32) -> u128 {
        let values = Vec::from_iter(self.operands(node, lane).map(|it| self.values[&it]));
        let votes = || values.iter().rfold(0, |mask, vote| mask << 1 | vote);
        low_bits(node.width)
            & match node.op {
                Op::Lane => lane.into(),
                Op::Ballot(first) => votes() >> first,
                Op::Any => (votes() != 0).into(),
                Op::First => votes().trailing_zeros().into(),
                Op::Input(_, bit) => {
                    let skipped = bit as u32 % 8;
                    let bytes = cells(node, [values[0], values[1]]).map(|it| u128::from(self.byte(it)));
                    let placed =
                        bytes.zip((0_u32..).step_by(8)).map(|(byte, at)| match at.checked_sub(skipped) {
                            Some(at) => byte << at,
                            None => byte >> skipped,
                        });
                    placed.fold(0, |bits, it| bits | it)
                }
                _ => operation(node, &values),
            }
    }

    fn byte(&mut self, cell @ (source, _, address): Cell) -> u8 {
        let followed = (source.kind == SourceKind::PerLane).then_some((source, self.lane.into(), address));
        let byte = match self.chosen.get(&cell).or_else(|| self.chosen.get(&followed?)) {
            Some(&byte) => byte,
            None if source.kind == SourceKind::Disturbance => 0,
            None => {
                ((self.filler.0)(self.filler.1, (source, cell.1, address & !7)) >> (address % 8 * 8)) as u8
            }
        };
        self.read.insert(cell, byte);
        byte
    }
}

/// The bytes that an input has bits of, by how far each is from its address.
pub(crate) fn byte_offsets(node: &Node) -> impl Iterator<Item = u64> + use<> {
    let Op::Input(_, bit) = node.op else { unreachable!("it is an input") };
    let wrap = low_bits(node.operands[1].width());
    (bit / 8..(bit + u128::from(node.width)).div_ceil(8)).map(move |it| (it & wrap) as u64)
}

/// The same, given the values of its key and its address.
pub(crate) fn cells(node: &Node, [key, base]: [u128; 2]) -> impl Iterator<Item = Cell> + use<> {
    let Op::Input(source, _) = node.op else { unreachable!("it is an input") };
    let wrap = low_bits(node.operands[1].width());
    byte_offsets(node).map(move |it| (source, key, ((base + u128::from(it)) & wrap) as u64))
}
