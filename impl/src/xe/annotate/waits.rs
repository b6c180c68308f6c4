//! Fits the waits of one instruction into its own annotation and as few `sync`s as it takes.

use wavecheck_core::lanes::LaneMask;
use wavecheck_xe::isa::{Distance, Inst, Op, Operand, PipeName, Swsb, SyncFn, TokenUse, Type};
use wavecheck_xe::scoreboard::{Pipe, inferred_pipe};
use wavecheck_xe::target::{Feature, Target};

use crate::xe::encode::fits;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Waits {
    /// For each of [`Pipe::ALL`].
    pub(super) distances: [Option<u8>; 4],
    /// Masks of tokens, which have none in common.
    pub(super) finished: u32,
    pub(super) read: u32,
}

impl Waits {
    fn pipes(&self) -> impl Iterator<Item = Pipe> {
        Pipe::ALL.into_iter().filter(|&pipe| self.distances[pipe as usize].is_some())
    }

    /// The distance that is waited for in `pipe`. Several pipes are waited for as all, with the least.
    pub(super) fn distance_in(&self, pipe: Pipe) -> Option<u8> {
        if self.pipes().count() > 1 {
            self.distances.into_iter().flatten().min()
        } else {
            self.distances[pipe as usize]
        }
    }

    pub(super) fn tokens(self) -> impl Iterator<Item = u8> {
        LaneMask((self.finished | self.read).into()).iter().map(|token| token as u8)
    }

    /// These, and what `other` waits for of `token`.
    pub(super) fn with_token_of(self, other: Waits, token: u8) -> Waits {
        let finished = self.finished | other.finished & 1 << token;
        Waits { finished, read: (self.read | other.read & 1 << token) & !finished, ..self }
    }

    pub(super) fn without(self, token: u8) -> Waits {
        Waits { finished: self.finished & !(1 << token), read: self.read & !(1 << token), ..self }
    }

    /// Whether these are more than `inst` has room for.
    pub(super) fn need_sync(mut self, target: Target, mut inst: Inst) -> bool {
        self.move_onto(target, &mut inst);
        self != Waits::default()
    }

    /// Adds `inst` to `code`, after any `sync` that it needs.
    pub(super) fn write(mut self, target: Target, mut inst: Inst, code: &mut Vec<Inst>) {
        self.move_onto(target, &mut inst);
        while self != Waits::default() {
            let mut sync = match (self.finished.count_ones(), self.read.count_ones()) {
                (2.., _) | (1, 1) => listing(SyncFn::AllWritten, &mut self.finished),
                (_, 2..) => listing(SyncFn::AllRead, &mut self.read),
                _ => Inst::sync(SyncFn::Nop),
            };
            // Beside a distance there may be no room for a token, but a list can have it.
            if self.pipes().next().is_some()
                && sync == Inst::sync(SyncFn::Nop)
                && self.finished | self.read != 0
            {
                sync = if self.read == 0 {
                    listing(SyncFn::AllWritten, &mut self.finished)
                } else {
                    listing(SyncFn::AllRead, &mut self.read)
                };
            }
            self.move_onto(target, &mut sync);
            // A wait on an instruction with no channel on may be skipped.
            code.push(Inst { no_mask: true, ..sync });
        }
        code.push(inst);
    }

    /// Gives `inst` a distance and a token of these if it has room for both, or else one of them.
    fn move_onto(&mut self, target: Target, inst: &mut Inst) {
        let distances = self.spellings(target, inst).map(Some).chain([None]);
        let masks = [(self.finished, TokenUse::Dst), (self.read, TokenUse::Src)];
        let free = masks.into_iter().filter(|&(mask, _)| mask != 0 && inst.swsb.token.is_none());
        let tokens =
            free.map(|(mask, usage)| Swsb::NONE.with_token(mask.trailing_zeros() as u8, usage).token);
        let with = |token| distances.clone().map(move |distance| Swsb { distance, token });
        let candidates = tokens.chain([inst.swsb.token]).flat_map(with);
        let merit = |swsb: &Swsb| std::cmp::Reverse((swsb.distance.is_some(), swsb.token.is_some()));
        let Some(swsb) = candidates
            .filter(|&swsb| swsb != inst.swsb && fits(target, &Inst { swsb, ..*inst }))
            .min_by_key(merit)
        else {
            return;
        };
        inst.swsb = swsb;
        if swsb.distance.is_some() {
            self.distances = [None; 4];
        }
        match swsb.token {
            Some(token) if token.usage == TokenUse::Dst => self.finished &= !(1 << token.id),
            Some(token) if token.usage == TokenUse::Src => self.read &= !(1 << token.id),
            _ => {}
        }
    }

    /// The ways in which `inst` can say the distances, those that wait least first.
    fn spellings(&self, target: Target, inst: &Inst) -> impl Iterator<Item = Distance> + Clone + use<> {
        let count = self.distances.into_iter().flatten().min();
        let only = self.pipes().next().filter(|_| self.pipes().count() == 1);
        // Only an instruction that computes has sources to infer a pipe from.
        let can_infer = inst.op != Op::Sync && inst.message().is_none() && !inst.op.is_branch();
        let is_inferred =
            !target.has(Feature::SeparatePipes) || can_infer && only == Some(inferred_pipe(target, inst));
        let names = [
            only.map(|pipe| pipe.name(target)),
            is_inferred.then_some(PipeName::Inferred),
            Some(PipeName::All),
        ];
        names.into_iter().filter_map(move |pipe| Some(Distance { pipe: pipe?, count: count? }))
    }
}

/// A `sync` that takes all the tokens of `mask`.
fn listing(function: SyncFn, mask: &mut u32) -> Inst {
    let tokens = Operand::Imm { ty: Type::Ud, bits: std::mem::take(mask).into() };
    Inst { src: [tokens, Operand::None, Operand::None], ..Inst::sync(function) }
}
