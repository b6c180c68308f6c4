//! Taking terms apart by their bits, and putting them together.
//!
//! A part is taken of the narrowest operation of a machine's width that has it. So an operation on 16 bits comes out the
//! same whether it was done on 16, 32 or 64.

use wavecheck_ir::{low_bits, signed};

use super::{Call, Expr, Node, Op, Sign, remembered};

pub(super) const MACHINE_WIDTHS: [u32; 5] = [8, 16, 32, 64, 128];

impl Expr {
    pub(crate) fn extract(self, start: u32, width: u32) -> Expr {
        debug_assert!(width > 0 && start + width <= self.width());
        if width == self.width() {
            return self;
        }
        remembered(
            Call::Extract(self, start, width),
            || self.extracted(&self.node(), start, width),
            || Expr::plain(Op::Extract(start), width, &[self]),
        )
    }

    fn extracted(self, node: &Node, start: u32, width: u32) -> Option<Expr> {
        let operands = &node.operands[..];
        Some(match node.op {
            _ if self.most() >> start == 0 => Expr::zero(width),
            Op::Input(source, bit) => source.read(operands[0], operands[1], bit + u128::from(start), width),
            Op::Extract(inner) => operands[0].extract(inner + start, width),
            Op::Fill => operands[0].fill(width),
            Op::Not => !operands[0].extract(start, width),
            Op::Ballot(first) => Expr::plain(Op::Ballot(first + start), width, operands),
            Op::Concat => Expr::concat(self.pieces().into_iter().filter_map(|(at, piece)| {
                let (from, to) = (at.max(start), (at + piece.width()).min(start + width));
                (from < to).then(|| piece.extract(from - at, to - from))
            })),
            Op::And | Op::Or | Op::Xor | Op::Select | Op::Merge => extracted_bitwise(node, start, width)?,
            Op::Sum(ref factors) if let Some(part) = extracted_sum(factors, operands, start, width) => part,
            Op::Sum(_) | Op::Product | Op::ShiftLeft => {
                let narrow = MACHINE_WIDTHS.into_iter().find(|&it| it >= start + width && it < node.width)?;
                let narrowed = match node.op {
                    Op::ShiftLeft => operands[0].extract(0, narrow).shifted_left(operands[1]),
                    _ => Expr::build(&node.op, narrow, operands),
                };
                narrowed.extract(start, width)
            }
            _ => return None,
        })
    }

    /// Its parts, each with its first bit.
    pub(super) fn pieces(self) -> Vec<(u32, Expr)> {
        let (node, mut end) = (self.node(), 0);
        if node.op != Op::Concat {
            return vec![(0, self)];
        }
        let placed = |&piece: &Expr| {
            end += piece.width();
            (end - piece.width(), piece)
        };
        node.operands.iter().map(placed).collect()
    }

    /// The first part is the lowest.
    pub(crate) fn concat(parts: impl IntoIterator<Item = Expr>) -> Expr {
        let mut pieces = Vec::<Expr>::new();
        for (_, mut piece) in parts.into_iter().flat_map(Expr::pieces) {
            while let Some(both) = pieces.last().and_then(|&low| joined(low, piece)) {
                pieces.pop();
                piece = both;
            }
            pieces.push(piece);
        }
        match pieces[..] {
            [only] => only,
            _ => Expr::plain(Op::Concat, pieces.iter().map(|it| it.width()).sum(), &pieces),
        }
    }

    /// Copies of this one bit.
    pub(crate) fn fill(self, width: u32) -> Expr {
        if width == 1 { self } else { Expr::plain(Op::Fill, width, &[self]) }
    }

    pub(crate) fn bit(self, index: u32) -> Expr {
        self.extract(index, 1)
    }

    pub(crate) fn top_bit(self) -> Expr {
        self.bit(self.width() - 1)
    }

    /// Cut, or extended with zeros.
    pub(crate) fn resized(self, width: u32) -> Expr {
        self.extended(Sign::Unsigned, width)
    }

    /// Cut, or extended.
    pub(crate) fn extended(self, sign: Sign, width: u32) -> Expr {
        match width.checked_sub(self.width()) {
            None | Some(0) => self.extract(0, width),
            Some(more) if sign == Sign::Signed => Expr::concat([self, self.top_bit().fill(more)]),
            Some(more) => Expr::concat([self, Expr::zero(more)]),
        }
    }

    /// With `part` in place of its bits from `start` on.
    pub(crate) fn with_part(self, start: u32, part: Expr) -> Expr {
        let (end, width) = (start + part.width(), self.width());
        let below = (start > 0).then(|| self.extract(0, start));
        Expr::concat(
            below.into_iter().chain([part]).chain((end < width).then(|| self.extract(end, width - end))),
        )
    }

    /// The fewest bits that it is plainly an extension of.
    pub(super) fn significant_bits(self, sign: Sign) -> u32 {
        let pieces = self.pieces();
        let (start, top) = pieces[pieces.len() - 1];
        let node = top.node();
        let (own, copied) = match (sign, &node.op) {
            (Sign::Unsigned, &Op::Constant(bits)) => return (start + 128 - bits.leading_zeros()).max(1),
            (Sign::Unsigned, _) => return self.width(),
            (_, &Op::Constant(bits)) => {
                let number = signed(bits, node.width);
                (129 - (number ^ number >> 127).leading_zeros(), None)
            }
            (_, Op::Fill) => (1, Some(node.operands[0])),
            _ => (node.width, (node.width == 1).then_some(top)),
        };
        if start > 0 && copied == Some(self.bit(start - 1)) { start } else { start + own }
    }

    /// Without the zeros that it plainly has on top.
    pub(super) fn trimmed(self) -> Expr {
        self.extract(0, self.significant_bits(Sign::Unsigned))
    }
}

fn extracted_bitwise(node: &Node, start: u32, width: u32) -> Option<Expr> {
    let condition = usize::from(matches!(node.op, Op::Select | Op::Merge));
    let is_made_of_parts = |it: &Expr| matches!(it.node().op, Op::Concat | Op::Constant(_));
    let (first, size) = if condition == 1 && node.operands[1..].iter().all(is_made_of_parts) {
        (start, width)
    } else {
        let holds_it = |&size: &u32| size < node.width && start / size == (start + width - 1) / size;
        let size = [1].into_iter().chain(MACHINE_WIDTHS).find(holds_it)?;
        (start / size * size, size.min(node.width - start / size * size))
    };
    let mut operands = node.operands.to_vec();
    operands[condition..].iter_mut().for_each(|it| *it = it.extract(first, size));
    Some(Expr::build(&node.op, size, &operands).extract(start - first, width))
}

/// Below the lowest bit of any factor there is only the constant, and nothing carries out of there.
fn extracted_sum(factors: &[u128], operands: &[Expr], start: u32, width: u32) -> Option<Expr> {
    let constant = factors[operands.len()];
    match factors[..operands.len()].iter().map(|it| it.trailing_zeros()).min()? {
        zeros if start + width <= zeros => Some(Expr::constant(width, constant >> start)),
        zeros if start > 0 && start <= zeros => {
            let terms = operands.iter().copied().zip(factors.iter().map(|it| it >> start));
            Some(Expr::sum(width, terms, constant >> start))
        }
        _ => None,
    }
}

/// The one term that two neighbours are the parts of.
pub(super) fn joined(low: Expr, high: Expr) -> Option<Expr> {
    let (below, above) = (low.node(), high.node());
    let (width, split) = (below.width + above.width, below.width);
    let filler = |it: Expr, node: &Node| match node.op {
        Op::Fill => Some(node.operands[0]),
        _ => (node.width == 1).then_some(it),
    };
    let part_of = |whole: Expr, start: u32| {
        let is_it = start + width <= whole.width()
            && whole.extract(start, split) == low
            && whole.extract(start + split, above.width) == high;
        is_it.then(|| whole.extract(start, width))
    };
    let both = match (&below.op, &above.op) {
        _ if width > 128 => return None,
        (Op::Constant(a), Op::Constant(b)) => Expr::constant(width, a | b << split),
        (Op::Input(source, first), Op::Input(other, next))
            if source == other
                && below.operands == above.operands
                && (first + u128::from(split)) & low_bits(below.operands[1].width() + 3) == *next =>
        {
            Expr::plain(below.op.clone(), width, &below.operands)
        }
        (Op::Ballot(first), Op::Ballot(next))
            if below.operands == above.operands && first + split == *next =>
        {
            Expr::plain(below.op.clone(), width, &below.operands)
        }
        (Op::Not, Op::Not) if let Some(both) = joined(below.operands[0], above.operands[0]) => !both,
        (_, &Op::Extract(start))
            if let Some(both) = start.checked_sub(split).and_then(|it| part_of(above.operands[0], it)) =>
        {
            both
        }
        (&Op::Extract(start), _) if let Some(both) = part_of(below.operands[0], start) => both,
        _ => filler(low, &below).filter(|&it| Some(it) == filler(high, &above))?.fill(width),
    };
    (both.node().op != Op::Concat).then_some(both)
}
