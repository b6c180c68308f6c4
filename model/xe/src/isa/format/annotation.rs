//! The field of the software scoreboard: 8 bits, or 10 on XeHPC.

use wavecheck_core::bits::{BitVec, Field};

use super::wire::Wire;
use super::{Observer, Slot};
use crate::isa::PipeName::{self, *};
use crate::isa::TokenUse::{self, *};
use crate::isa::{Distance, Form};
use crate::target::{Feature, Target};

/// A kind of annotation. Its codes are its base, plus the token, plus the distance in the next three bits.
type Shape = (u32, Option<PipeName>, Option<TokenUse>);

const fn distance(base: u32, pipe: PipeName) -> Shape {
    (base, Some(pipe), None)
}

const fn token(base: u32, usage: TokenUse) -> Shape {
    (base, None, Some(usage))
}

const fn both(base: u32, pipe: PipeName, usage: TokenUse) -> Shape {
    (base, Some(pipe), Some(usage))
}

const NOTHING: Shape = (0, None, None);

/// Gen12LP has the first five, since it has no pipes to name.
const NARROW: [Shape; 9] = [
    NOTHING,
    distance(0x00, Inferred),
    token(0x20, Dst),
    token(0x30, Src),
    token(0x40, Set),
    distance(0x18, Integer),
    distance(0x10, Float),
    distance(0x08, All),
    distance(0x50, Long),
];

const WIDE: [Shape; 10] = [
    NOTHING,
    distance(0x18, Integer),
    distance(0x10, Float),
    distance(0x08, All),
    distance(0x20, Long),
    distance(0x28, Math),
    distance(0x00, Inferred),
    token(0x80, Dst),
    token(0xa0, Src),
    token(0xc0, Set),
];

const NO_ACC_SB_SET: u32 = 0xf0;

/// The shapes with a distance or a token, and those with both. What the latter mean depends on the opcode.
#[inline(always)]
fn shapes(target: Target, form: Form) -> [&'static [Shape]; 2] {
    let (is_wide, names_pipes) = (target.has(Feature::WideEncoding), target.has(Feature::SeparatePipes));
    let alone = match is_wide {
        true => &WIDE[..],
        false if names_pipes => &NARROW,
        false => &NARROW[..5],
    };
    let combined: &[Shape] = match (is_wide, form) {
        (true, Form::Send) => {
            &const { [both(0x100, All, Set), both(0x200, Float, Set), both(0x300, Integer, Set)] }
        }
        (true, Form::Dpas) => {
            &const { [both(0x100, Inferred, Set), both(0x200, Inferred, Src), both(0x300, Inferred, Dst)] }
        }
        (true, _) => {
            &const { [both(0x100, Inferred, Dst), both(0x200, Inferred, Src), both(0x300, All, Dst)] }
        }
        (_, Form::Send) if names_pipes => &const { [both(0x80, All, Set)] },
        (_, Form::Send | Form::Math | Form::Dpas) => &const { [both(0x80, Inferred, Set)] },
        _ => &const { [both(0x80, Inferred, Dst)] },
    };
    [alone, combined]
}

impl<B: BitVec, O: Observer<B>, const PACKS: bool> Wire<'_, B, O, PACKS> {
    #[inline(always)]
    pub(super) fn annotation(&mut self) {
        let is_wide = self.target.has(Feature::WideEncoding);
        let field = if is_wide { Field::bits(8..18) } else { Field::bits(8..16) };
        if PACKS {
            let parts =
                [Slot::PIPE, Slot::DISTANCE, Slot::TOKEN_USE, Slot::TOKEN].map(|slot| self.take(slot));
            let (mut code, mut fits) = self.code_of(parts);
            if is_wide {
                let no_acc = self.take(Slot::NO_ACC_SB_SET);
                fits = fits & (no_acc.is(0) | no_acc.is(1) & code.is(0));
                code = B::select(no_acc.is(1), NO_ACC_SB_SET.into(), code);
            }
            fits = fits & self.write(field, code);
            self.require(Slot::DISTANCE, fits);
        } else {
            let code = self.read(field);
            let no_acc = code.is(NO_ACC_SB_SET) & is_wide.into();
            self.give(Slot::NO_ACC_SB_SET, B::select(no_acc, 1.into(), 0.into()));
            self.parts_of(B::select(no_acc, 0.into(), code));
        }
    }

    #[inline(always)]
    fn token_bits(&self) -> u32 {
        self.target.encodable_tokens().ilog2()
    }

    #[inline(always)]
    fn code_of(&self, [pipe, count, usage, id]: [B; 4]) -> (B, B::Truth) {
        let (mut base, mut found) = (B::from(0), B::from(0));
        for &(own, own_pipe, own_usage) in shapes(self.target, self.op.form()).into_iter().flatten() {
            let has_distance =
                own_pipe.map_or(pipe.is(0) & count.is(0), |it| pipe.is(it as u32) & !count.is(0));
            let is_meant = has_distance & own_usage.map_or(usage.is(0) & id.is(0), |it| usage.is(it as u32));
            (base, found) = (B::select(is_meant, own.into(), base), B::select(is_meant, 1.into(), found));
            if found.known() == Some(1) {
                break;
            }
        }
        let in_range = count.within(0..u32::from(Distance::MOST) + 1) & id.within(0..1 << self.token_bits());
        (base | id | B::select(usage.is(0), count, count << self.token_bits()), found.is(1) & in_range)
    }

    #[inline(always)]
    fn parts_of(&mut self, code: B) {
        let mut parts = [B::from(0); 5];
        for &(base, pipe, usage) in shapes(self.target, self.op.form()).into_iter().flatten() {
            let id_bits = if usage.is_some() { self.token_bits() } else { 0 };
            let (id, count) = (
                code.masked((1 << id_bits) - 1),
                (code >> id_bits).masked(if pipe.is_some() { 7 } else { 0 }),
            );
            let is_meant = (code ^ id ^ count << id_bits).is(base) & (!count.is(0) | pipe.is_none().into());
            let own = [
                pipe.map_or(0, |it| it as u32).into(),
                count,
                usage.map_or(0, |it| it as u32).into(),
                id,
                1.into(),
            ];
            parts = std::array::from_fn(|at| B::select(is_meant, own[at], parts[at]));
            if parts[4].known() == Some(1) {
                break;
            }
        }
        let [pipe, count, usage, id, found] = parts;
        self.require(Slot::DISTANCE, found.is(1));
        for (slot, value) in
            [(Slot::PIPE, pipe), (Slot::DISTANCE, count), (Slot::TOKEN_USE, usage), (Slot::TOKEN, id)]
        {
            self.give(slot, value);
        }
    }
}
