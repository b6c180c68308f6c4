//! The operands of image instructions, whose sizes depend on modifiers.

use super::{Inst, Modifier, Port, Type, code};

impl Inst {
    /// How many registers each tuple of an image's data or address has. There is none if the
    /// modifiers do not go together.
    pub fn tuple_sizes(&self, n: usize) -> impl ExactSizeIterator<Item = u32> + use<> {
        let (spec, get) = (&self.opcode.operands()[n], |modifier| self.modifier(modifier) as usize);
        // A ray intersection has every bit of the field set, and no modifier for it.
        let channels = if self.opcode.has(Modifier::Dmask) { get(Modifier::Dmask) } else { 15 };
        let setting = match spec.ty {
            Type::ImageData => channels + 16 * get(Modifier::D16) + 32 * get(Modifier::Tfe),
            _ => get(Modifier::Dim) + 8 * get(Modifier::A16),
        };
        let digits = spec.sizes.split('.').nth(setting).unwrap_or_default();
        digits.bytes().map(|digit| char::from(digit).to_digit(36).unwrap_or(0))
    }

    /// The code of the first register of each tuple of operand `n`, and the tuple's size.
    pub fn tuples(&self, n: usize) -> impl ExactSizeIterator<Item = (u32, u32)> {
        let first = move |tuple: usize| match self.place_of_tuple(tuple) {
            Some((slot, shift)) => code::VGPRS.start + (self.values[slot] >> shift & 0xff),
            None => self.values[n],
        };
        self.tuple_sizes(n).enumerate().map(move |(tuple, size)| (first(tuple), size))
    }

    /// The slot and the first bit that name a tuple of the address, unless it is the first or has no room.
    pub fn place_of_tuple(&self, tuple: usize) -> Option<(usize, u32)> {
        let later = tuple.checked_sub(1)?;
        Some((self.opcode.position(Port::More(u8::try_from(later / 4).ok()?))?, 8 * (later as u32 % 4)))
    }
}
