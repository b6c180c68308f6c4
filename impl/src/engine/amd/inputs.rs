//! The operands of micro-ops.

use wavecheck_amd::exec::step::{Destination, Source};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use super::lanewise::{Column, Feed, View};
use super::registers::Row;
use super::wave::Wave;

/// A constant, or whole scalar registers.
#[derive(Clone, Copy)]
pub(super) struct Uniform {
    constant: u64,
    register: Option<u8>,
    is_wide: bool,
}

/// A source of an operation whose operands all have 32 bits, as most have.
#[derive(Clone, Copy)]
pub(super) enum Word {
    Vector(u16),
    Scalar(u8),
    Constant(u32),
}

/// How a vector micro-op gets at its operands.
pub(super) trait Input: Sized {
    type Result;

    fn of(feed: Feed) -> Option<Self>;
    fn result(to: Destination) -> Option<Self::Result>;
    /// As [`Wave::view`].
    fn view<'a>(&self, wave: &'a Wave, spare: &'a mut Column, tainted: &mut LaneMask) -> View<'a>;
    fn write(wave: &mut Wave, to: &Self::Result, lanes: LaneMask, values: &Column);
}

impl Input for Feed {
    type Result = Destination;

    fn of(feed: Feed) -> Option<Feed> {
        Some(feed)
    }

    fn result(to: Destination) -> Option<Destination> {
        Some(to)
    }

    #[inline(always)]
    fn view<'a>(&self, wave: &'a Wave, spare: &'a mut Column, tainted: &mut LaneMask) -> View<'a> {
        wave.view(self, spare, tainted)
    }

    #[inline(always)]
    fn write(wave: &mut Wave, to: &Destination, lanes: LaneMask, values: &Column) {
        wave.write_lanes(to, lanes, values.view());
    }
}

impl Input for Word {
    type Result = u16;

    fn of(feed: Feed) -> Option<Word> {
        match feed {
            Feed::Absent => Some(Word::Constant(0)),
            Feed::Vector(register) => Some(Word::Vector(register as u16)),
            Feed::Scalar(register) => Some(Word::Scalar(register as u8)),
            Feed::Word(bits) => Some(Word::Constant(bits)),
            _ => None,
        }
    }

    fn result(to: Destination) -> Option<u16> {
        (to.width == 32).then_some(to.register as u16)
    }

    #[inline(always)]
    fn view<'a>(&self, wave: &'a Wave, spare: &'a mut Column, tainted: &mut LaneMask) -> View<'a> {
        let row = match *self {
            Word::Vector(register) => wave.view(&Feed::Vector(register.into()), spare, tainted).low,
            Word::Scalar(register) => wave.view(&Feed::Scalar(register.into()), spare, tainted).low,
            Word::Constant(0) => &Row([0; 64]),
            Word::Constant(bits) => wave.view(&Feed::Word(bits), spare, tainted).low,
        };
        View { low: row, high: row }
    }

    #[inline(always)]
    fn write(wave: &mut Wave, &register: &u16, lanes: LaneMask, values: &Column) {
        wave.vectors[usize::from(register)].set_row(lanes, &values.low);
    }
}

impl Uniform {
    pub(super) fn of(source: &Source) -> Option<Uniform> {
        let (constant, register, is_wide) = match Feed::of(source) {
            Feed::Absent => (0, None, false),
            Feed::Word(bits) => (bits.into(), None, false),
            Feed::Words(bits) => (bits, None, true),
            Feed::Scalar(register) => (0, Some(register as u8), false),
            Feed::Scalars(first) => (0, Some(first as u8), true),
            _ => return None,
        };
        Some(Uniform { constant, register, is_wide })
    }

    #[inline(always)]
    pub(super) fn read(&self, wave: &Wave) -> Value {
        match self.register {
            Some(register) => wave.words(register.into(), self.is_wide),
            None => Value::new(self.constant),
        }
    }
}
