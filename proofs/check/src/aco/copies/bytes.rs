//! What a byte of a register can be known to hold.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::aco::FIRST_VGPR;
use wavecheck_core::source::Span;

/// One for each result that is no copy, and for exec at the start of each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(pub(super) u32);

/// Equal bytes hold the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Byte {
    Constant(u8),
    Of(Name, u8),
    /// Eight copies of the sign of such a byte.
    Sign(Name, u8),
    /// 1 if any byte of this list is not zero, and else 0.
    Flag(List),
    /// Of the two in this list. It is how registers are swapped.
    Xor(List),
    /// A byte of the sum of the two halves in this list, by which gfx11 swaps them.
    Sum(List, u8),
    /// Nothing that the shader has a name for.
    Junk(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct List(u32);

pub(super) const ZERO: Byte = Byte::Constant(0);

#[derive(Default)]
pub(super) struct Bytes {
    lists: Vec<Vec<Byte>>,
    numbers: FxHashMap<Vec<Byte>, List>,
    junk: u32,
}

impl Bytes {
    /// A byte that is equal to no other.
    pub(super) fn junk(&mut self) -> Byte {
        self.junk += 1;
        Byte::Junk(u32::from(u16::MAX) + self.junk)
    }

    fn list(&mut self, bytes: &[Byte]) -> List {
        *self.numbers.entry(bytes.to_vec()).or_insert_with(|| {
            self.lists.push(bytes.to_vec());
            List(self.lists.len() as u32 - 1)
        })
    }

    pub(super) fn sign(&mut self, byte: Byte) -> Byte {
        match byte {
            Byte::Constant(bits) => Byte::Constant((bits as i8 >> 7) as u8),
            Byte::Of(name, at) | Byte::Sign(name, at) => Byte::Sign(name, at),
            Byte::Flag(_) => ZERO,
            Byte::Xor(_) | Byte::Sum(..) | Byte::Junk(_) => self.junk(),
        }
    }

    pub(super) fn xor(&mut self, a: Byte, b: Byte) -> Byte {
        for (sum, term) in [(a, b), (b, a)] {
            match sum {
                ZERO => return term,
                Byte::Xor(List(list)) => match self.lists[list as usize][..] {
                    [x, y] | [y, x] if x == term => return y,
                    _ => {}
                },
                _ => {}
            }
        }
        match (a, b) {
            (Byte::Constant(a), Byte::Constant(b)) => Byte::Constant(a ^ b),
            _ if a == b => ZERO,
            _ => Byte::Xor(self.list(&[a, b])),
        }
    }

    pub(super) fn sum(&mut self, a: &[Byte], b: &[Byte]) -> Vec<Byte> {
        let list = self.list(&[a, b].concat());
        vec![Byte::Sum(list, 0), Byte::Sum(list, 1)]
    }

    /// The other term of such a sum.
    pub(super) fn difference(&self, sum: &[Byte], term: &[Byte]) -> Option<Vec<Byte>> {
        let [Byte::Sum(list, 0), Byte::Sum(same, 1)] = *sum else { return None };
        let (a, b) = self.lists[list.0 as usize].split_at(2);
        [(a, b), (b, a)].into_iter().find(|it| list == same && it.0 == term).map(|it| it.1.to_vec())
    }

    /// What `scc` holds when it says whether a value is other than zero.
    pub(super) fn non_zero(&mut self, value: &[Byte]) -> [Byte; 4] {
        let open = Vec::from_iter(value.iter().copied().filter(|&it| it != ZERO));
        let flag = match open[..] {
            [] => ZERO,
            [flag @ Byte::Flag(_)] => flag,
            _ if open.iter().any(|it| matches!(it, Byte::Constant(_))) => Byte::Constant(1),
            _ => Byte::Flag(self.list(&open)),
        };
        [flag, ZERO, ZERO, ZERO]
    }

    /// The results that a byte is made of.
    pub(super) fn names(&self, byte: Byte) -> Vec<Name> {
        match byte {
            Byte::Of(name, _) | Byte::Sign(name, _) => vec![name],
            Byte::Flag(List(list)) => {
                self.lists[list as usize].iter().flat_map(|&it| self.names(it)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// A value of the shader, with none for a byte that is undefined.
pub(super) type Value = Vec<Option<Byte>>;

/// The bytes of all registers by ACO's numbers. A VGPR's are those of the lanes that run the block.
#[derive(Clone)]
pub(super) struct Registers {
    bytes: Vec<Byte>,
    /// The last write of each register.
    writers: Vec<Option<Span>>,
}

impl Registers {
    pub(super) const SCALARS: Range<u16> = 0..FIRST_VGPR;

    /// `count` of them, which hold junk.
    pub(super) fn new(count: u16) -> Registers {
        Registers {
            bytes: (0..4 * u32::from(count)).map(Byte::Junk).collect(),
            writers: vec![None; count.into()],
        }
    }

    pub(super) fn vectors(&self) -> Range<u16> {
        FIRST_VGPR..self.writers.len() as u16
    }

    pub(super) fn get(&self, offset: u16) -> Byte {
        self.bytes[usize::from(offset)]
    }

    pub(super) fn writer(&self, offset: u16) -> Option<Span> {
        self.writers[usize::from(offset / 4)]
    }

    pub(super) fn set(&mut self, offset: u16, byte: Byte, writer: Option<Span>) {
        if std::mem::replace(&mut self.bytes[usize::from(offset)], byte) != byte {
            self.writers[usize::from(offset / 4)] = writer;
        }
    }

    pub(super) fn put(&mut self, offset: u16, value: &[Option<Byte>], writer: Option<Span>) {
        for (offset, byte) in (offset..).zip(value) {
            byte.iter().for_each(|&byte| self.set(offset, byte, writer));
        }
    }

    /// The first byte of `value` that is not there, by its index.
    pub(super) fn lacks(&self, offset: u16, value: &[Option<Byte>]) -> Option<u16> {
        let held = |at: usize| self.bytes.get(usize::from(offset) + at).copied();
        value
            .iter()
            .enumerate()
            .position(|(at, &byte)| byte.is_some() && held(at) != byte)
            .map(|at| at as u16)
    }

    /// Takes for some registers what all of `states` agree on.
    pub(super) fn meet(&mut self, registers: Range<u16>, states: &[&Registers]) {
        let Some(first) = states.first() else { return };
        for register in registers.map(usize::from) {
            self.writers[register] =
                states.iter().filter_map(|it| it.writers[register]).max_by_key(|it| it.start);
            for at in 4 * register..4 * register + 4 {
                let byte = first.bytes[at];
                if !matches!(byte, Byte::Junk(_) | Byte::Xor(_) | Byte::Sum(..))
                    && states.iter().all(|it| it.bytes[at] == byte)
                {
                    self.bytes[at] = byte;
                }
            }
        }
    }

    pub(super) fn holds_the_same(&self, other: &Registers) -> bool {
        self.bytes == other.bytes
    }
}
