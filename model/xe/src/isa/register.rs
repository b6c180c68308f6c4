//! Registers: their numbers and their names.

use super::Type;
use crate::target::{Feature, Target};

/// A general register, or one of the architecture's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    Grf(u8),
    Null,
    /// `a0`.
    Address,
    /// Before XeHPC, numbers 8 to 15 are written `mme0` to `mme7`.
    Acc(u8),
    Flag(u8),
    /// `ce`, the channels that are on.
    ChannelEnable,
    Message(u8),
    StackPointer,
    /// `sr0` and `sr1`.
    State(u8),
    /// `cr0`.
    Control,
    Notification,
    Ip,
    ThreadDependency,
    Timestamp,
    FlowControl(u8),
    Debug,
}

/// The architecture's registers, by the high four bits of their numbers: the name, and whether an index
/// follows it.
const KINDS: [(&str, bool); 16] = [
    ("null", false),
    ("a", true),
    ("acc", true),
    ("f", true),
    ("ce", false),
    ("msg", true),
    ("sp", false),
    ("sr", true),
    ("cr", true),
    ("n", true),
    ("ip", false),
    ("tdr", true),
    ("tm", true),
    ("fc", true),
    ("", false),
    ("dbg", true),
];

/// How many registers of each of those kinds a target has.
#[inline]
pub(super) fn counts(target: Target) -> [u32; 16] {
    let (flags, stack) = (target.flag_registers().into(), target.has(Feature::StackPointer).into());
    [1, 1, 16, flags, 1, 8, stack, 2, 1, 1, 1, 1, 1, 4, 0, 1]
}

/// The kinds whose subregisters are numbered without regard to the type: `ce`, `msg`, `ip` and `fc`.
pub(super) const UNTYPED_KINDS: u128 = 1 << 4 | 1 << 5 | 1 << 10 | 1 << 13;

/// The accumulator that is called `mme0` before XeHPC.
const FIRST_MME: u8 = 8;

impl Reg {
    /// The number within its file. An index that no field can hold gives a number that none can.
    #[inline]
    pub(super) fn number(self) -> u32 {
        let (kind, index) = match self {
            Reg::Grf(number) => return number.into(),
            Reg::Null => (0, 0),
            Reg::Address => (1, 0),
            Reg::Acc(index) => (2, index),
            Reg::Flag(index) => (3, index),
            Reg::ChannelEnable => (4, 0),
            Reg::Message(index) => (5, index),
            Reg::StackPointer => (6, 0),
            Reg::State(index) => (7, index),
            Reg::Control => (8, 0),
            Reg::Notification => (9, 0),
            Reg::Ip => (10, 0),
            Reg::ThreadDependency => (11, 0),
            Reg::Timestamp => (12, 0),
            Reg::FlowControl(index) => (13, index),
            Reg::Debug => (15, 0),
        };
        if index < 16 { kind << 4 | u32::from(index) } else { u32::MAX }
    }

    #[inline]
    pub(super) fn architectural(number: u8) -> Option<Reg> {
        Some(match (number >> 4, number & 15) {
            (0, 0) => Reg::Null,
            (1, 0) => Reg::Address,
            (2, index) => Reg::Acc(index),
            (3, index) => Reg::Flag(index),
            (4, 0) => Reg::ChannelEnable,
            (5, index) => Reg::Message(index),
            (6, 0) => Reg::StackPointer,
            (7, index) => Reg::State(index),
            (8, 0) => Reg::Control,
            (9, 0) => Reg::Notification,
            (10, 0) => Reg::Ip,
            (11, 0) => Reg::ThreadDependency,
            (12, 0) => Reg::Timestamp,
            (13, index) => Reg::FlowControl(index),
            (15, 0) => Reg::Debug,
            _ => return None,
        })
    }

    /// The letters of its name, and the index that follows them.
    #[inline]
    pub fn name(self, target: Target) -> (&'static str, Option<u8>) {
        match self {
            Reg::Grf(number) => ("r", Some(number)),
            Reg::Acc(index) if index >= FIRST_MME && target.has(Feature::MacroAccumulators) => {
                ("mme", Some(index - FIRST_MME))
            }
            _ => {
                let (name, is_indexed) = KINDS[(self.number() >> 4 & 15) as usize];
                (name, is_indexed.then_some(self.number() as u8 & 15))
            }
        }
    }

    pub fn from_name(letters: &[u8], index: Option<u8>) -> Option<Reg> {
        match (letters, index) {
            (b"r", Some(number)) => Some(Reg::Grf(number)),
            (b"mme", Some(index @ 0..8)) => Some(Reg::Acc(FIRST_MME + index)),
            (_, None | Some(0..16)) => {
                let is_meant = |&(name, is_indexed): &(&str, bool)| {
                    name.as_bytes() == letters && (index.is_some() || !is_indexed)
                };
                Reg::architectural((KINDS.iter().position(is_meant)? as u8) << 4 | index.unwrap_or(0))
            }
            _ => None,
        }
    }

    /// How many bits one step of the subregister number is, in an operand of type `ty`.
    #[inline]
    pub fn subregister_bits(self, target: Target, ty: Type) -> u32 {
        match self {
            Reg::Grf(_) => ty.bits(),
            _ if UNTYPED_KINDS >> (self.number() >> 4 & 15) & 1 == 1 => target.register_bytes() / 4,
            _ => ty.bits(),
        }
    }
}
