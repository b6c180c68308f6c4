//! Where lanes meet: ballots, and a term in another lane.

use super::{ARENA, Call, Expr, Op, Sign, lanes, remembered};

impl Expr {
    /// The number of the lane that terms are about.
    pub(crate) fn lane() -> Expr {
        Expr::plain(Op::Lane, lanes().ilog2(), &[])
    }

    pub(crate) fn lane_numbered(lane: u32) -> Expr {
        Expr::constant(lanes().ilog2(), lane.into())
    }

    /// A function of the lane's number alone.
    pub(crate) fn by_lane(width: u32, value: impl Fn(usize) -> u64) -> Expr {
        Expr::lane().look_up(&Vec::from_iter((0..lanes() as usize).map(value)), width)
    }

    /// What another lane has for this. `lane` is taken modulo the wave's size.
    pub(crate) fn at(self, lane: Expr) -> Expr {
        let (own, lane) = (Expr::lane(), lane.resized(lanes().ilog2()));
        if !self.is_varying() || lane == own {
            return self;
        }
        let mut done = ARENA.with_borrow_mut(|arena| arena.at_lane.remove(&lane)).unwrap_or_default();
        let result = done.rewrite(self, Expr::is_varying, |old, new| if old == own { lane } else { new });
        ARENA.with_borrow_mut(|arena| arena.at_lane.insert(lane, done));
        result
    }

    /// From now on [`Expr::any`] may take this to hold in some lane.
    pub(crate) fn declare_occupied(self) {
        ARENA.with_borrow_mut(|arena| arena.occupied = Some(self));
    }

    /// The mask of the lanes in which this holds.
    pub(crate) fn ballot(self) -> Expr {
        if self.is_varying() { Expr::plain(Op::Ballot(0), lanes(), &[self]) } else { self.fill(lanes()) }
    }

    /// Whether this holds in some lane.
    pub(crate) fn any(self) -> Expr {
        let vote = self.canonical();
        let simpler = || match vote.split_on_uniform_atom() {
            _ if !vote.is_varying() => Some(vote),
            _ if ARENA.with_borrow(|arena| arena.occupied).is_some_and(|it| it.plainly_implies(vote)) => {
                Some(true.into())
            }
            split => split.map(|[atom, then, otherwise]| atom.select(then.any(), otherwise.any())),
        };
        remembered(Call::Any(vote), simpler, || Expr::plain(Op::Any, 1, &[vote]))
    }

    /// The lowest lane in which this holds, or else 0.
    pub(crate) fn first(self) -> Expr {
        if self.is_varying() {
            Expr::plain(Op::First, lanes().ilog2(), &[self])
        } else {
            Expr::lane_numbered(0)
        }
    }

    /// The lane's own bit of a mask.
    pub(crate) fn lane_bit(self) -> Expr {
        self.own_bit(0)
    }

    /// The same for a part of a mask, whose first bit is that of the lane `first`. It is for the lanes of that part.
    fn own_bit(self, first: u32) -> Expr {
        let node = self.node();
        let of_operands = |skipped: usize| {
            let mut operands = node.operands.to_vec();
            operands[skipped..].iter_mut().for_each(|it| *it = it.own_bit(first));
            Expr::build(&node.op, 1, &operands)
        };
        let simpler = || match node.op {
            Op::Ballot(own) if own == first => Some(node.operands[0]),
            _ if node.width == 1 => Some(self),
            Op::Fill => Some(node.operands[0]),
            Op::Constant(bits) => {
                let bit = |lane: usize| (lane as u32).saturating_sub(first).min(node.width - 1);
                Some(Expr::by_lane(1, |lane| (bits >> bit(lane)) as u64 & 1))
            }
            Op::Not | Op::And | Op::Or | Op::Xor => Some(of_operands(0)),
            Op::Select | Op::Merge => Some(of_operands(1)),
            Op::Concat => {
                let bits =
                    self.pieces().into_iter().map(|(start, it)| (first + start, it.own_bit(first + start)));
                let lower = bits.reduce(|(_, lower), (start, bit)| {
                    (start, Expr::lane().below(Expr::lane_numbered(start)).select(lower, bit))
                });
                lower.map(|it| it.1)
            }
            _ => None,
        };
        let plain =
            || self.shifted_right(Sign::Unsigned, Expr::lane().minus(Expr::lane_numbered(first))).bit(0);
        remembered(Call::LaneBit(self, first), simpler, plain)
    }
}
