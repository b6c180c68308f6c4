//! Meets a step's demands: stores first, then one parallel move, then reloads.

use smallvec::SmallVec;

use super::demands::Demands;
use super::{Action, Walk};
use crate::alloc::parallel::{Serial, serialize};
use crate::alloc::regset::{Reg, RegSet};
use crate::alloc::steps::Piece;

/// A register that is to get a piece.
#[derive(Clone, Copy)]
struct Delivery {
    piece: Piece,
    to: Reg,
    /// None if the piece must be reloaded.
    from: Option<Reg>,
}

impl Walk<'_> {
    /// Afterwards each wanted piece is where it is wanted, and each that is not `dying` is also
    /// somewhere that the step does not write.
    pub(super) fn rearrange(&mut self, demands: &Demands, dying: &[Piece]) {
        let wanted = demands.wanted.iter();
        let mut deliveries: SmallVec<[Delivery; 16]> =
            wanted.map(|&(to, piece)| Delivery { piece, to, from: self.file.reg(piece) }).collect();
        deliveries.iter().for_each(|delivery| self.file.lift(delivery.piece));
        let contested = demands.filled | demands.written;
        let mut homeless: SmallVec<[(Piece, Reg); 16]> =
            (self.file.occupied() & contested).iter().map(|reg| (self.file.owner(reg), reg)).collect();
        homeless.iter().for_each(|&(piece, _)| self.file.lift(piece));

        for stays in [true, false] {
            for &Delivery { piece, to, from } in &deliveries {
                if (from == Some(to)) == stays
                    && !demands.written.contains(to)
                    && self.file.reg(piece).is_none()
                {
                    self.file.put(piece, to);
                }
            }
        }
        for &Delivery { piece, from, .. } in &deliveries {
            match from.filter(|_| self.file.reg(piece).is_none() && !dying.contains(&piece)) {
                Some(from) if !contested.contains(from) => self.file.put(piece, from),
                Some(from) if !homeless.contains(&(piece, from)) => homeless.push((piece, from)),
                _ => {}
            }
        }
        if homeless.len() > (self.usable - contested - self.file.occupied()).len() {
            homeless.sort_by_cached_key(|&(piece, _)| self.eviction_merit(piece));
        }
        for (piece, from) in homeless {
            match self.refuge(piece, RegSet::ALL - contested - self.file.occupied()) {
                Some(to) => {
                    self.preferred.insert(to);
                    self.file.put(piece, to);
                    deliveries.push(Delivery { piece, to, from: Some(from) });
                }
                None => self.save(piece, from),
            }
        }
        self.deliver(&deliveries);
    }

    fn deliver(&mut self, deliveries: &[Delivery]) {
        let mut moves: SmallVec<[(Reg, Reg); 16]> = SmallVec::new();
        let mut busy = self.file.occupied();
        for &Delivery { to, from, .. } in deliveries {
            self.outcome.used.insert(to);
            if let Some(from) = from {
                busy.insert(to);
                moves.extend((from != to).then_some((to, from)));
            }
        }
        let can_swap = self.problem.banks[self.stream.group.bank].can_swap;
        let spare = (self.usable - busy).lowest();
        let piece_from = |reg: Reg| deliveries.iter().find(|it| it.from == Some(reg)).map(|it| it.piece);
        let mut parked = None;
        serialize(&moves, can_swap, |serial| match (serial, spare) {
            (Serial::Move { to, from }, _) => self.emit(Action::Move { to, from }),
            (Serial::Swap(pair), _) => self.emit(Action::Swap(pair)),
            (Serial::Park(from), Some(to)) => {
                self.outcome.used.insert(to);
                self.emit(Action::Move { to, from });
            }
            (Serial::Unpark(to), Some(from)) => self.emit(Action::Move { to, from }),
            (Serial::Park(from), None) => {
                parked = piece_from(from);
                parked.into_iter().for_each(|piece| self.save(piece, from));
            }
            (Serial::Unpark(to), None) => parked.into_iter().for_each(|piece| self.reload(&[(to, piece)])),
        });
        self.reload(
            &deliveries
                .iter()
                .filter(|it| it.from.is_none())
                .map(|it| (it.to, it.piece))
                .collect::<SmallVec<[_; 16]>>(),
        );
    }
}
