//! Where each piece is at the point that the walk has reached.

use crate::alloc::regset::{MAX_REGISTERS, Reg, RegSet};
use crate::alloc::steps::{NO_PIECE, Piece};

/// A piece that is in neither place is dead or undefined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) reg: Option<Reg>,
    /// Whether it can be had again without the register: from its slot, or by a repeat.
    pub(super) saved: bool,
}

impl Place {
    pub(super) const MEMORY: Place = Place { reg: None, saved: true };
}

pub(super) struct File {
    places: Vec<Place>,
    owners: Box<[Piece; MAX_REGISTERS]>,
    occupied: RegSet,
    ever_used: RegSet,
}

impl File {
    pub(super) fn new(pieces: usize) -> File {
        File {
            places: vec![Place::default(); pieces],
            owners: Box::new([NO_PIECE; MAX_REGISTERS]),
            occupied: RegSet::EMPTY,
            ever_used: RegSet::EMPTY,
        }
    }

    pub(super) fn place(&self, piece: Piece) -> Place {
        self.places[piece as usize]
    }

    pub(super) fn reg(&self, piece: Piece) -> Option<Reg> {
        self.place(piece).reg
    }

    pub(super) fn is_defined(&self, piece: Piece) -> bool {
        self.place(piece) != Place::default()
    }

    /// The piece in an occupied register.
    pub(super) fn owner(&self, reg: Reg) -> Piece {
        self.owners[usize::from(reg)]
    }

    pub(super) fn occupied(&self) -> RegSet {
        self.occupied
    }

    pub(super) fn is_occupied(&self, reg: Reg) -> bool {
        self.occupied.contains(reg)
    }

    pub(super) fn ever_used(&self) -> RegSet {
        self.ever_used
    }

    /// Puts a piece that has no register into a free one.
    pub(super) fn put(&mut self, piece: Piece, reg: Reg) {
        debug_assert!(self.reg(piece).is_none() && !self.is_occupied(reg));
        self.places[piece as usize].reg = Some(reg);
        self.owners[usize::from(reg)] = piece;
        self.occupied.insert(reg);
        self.ever_used.insert(reg);
    }

    /// Takes a piece out of its register, if it has one.
    pub(super) fn lift(&mut self, piece: Piece) {
        if let Some(reg) = self.places[piece as usize].reg.take() {
            self.occupied.remove(reg);
        }
    }

    pub(super) fn mark_saved(&mut self, piece: Piece) {
        self.places[piece as usize].saved = true;
    }

    pub(super) fn forget(&mut self, piece: Piece) {
        self.lift(piece);
        self.places[piece as usize].saved = false;
    }

    /// Brings back a piece that is in neither place.
    pub(super) fn restore(&mut self, piece: Piece, place: Place) {
        self.places[piece as usize].saved = place.saved;
        if let Some(reg) = place.reg {
            self.put(piece, reg);
        }
    }
}
