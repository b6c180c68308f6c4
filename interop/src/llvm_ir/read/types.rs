//! Types.

use wavecheck_ir::{AddressSpace, Format, Leaf, Type};

use super::{Parsed, Reader};

/// The most leaves that a value in registers may have.
const MAX_LEAVES: usize = 4096;

pub(super) fn starts_type(token: &str) -> bool {
    const WORDS: [&str; 12] =
        ["void", "half", "bfloat", "float", "double", "ptr", "fp128", "token", "target", "<", "[", "{"];
    WORDS.contains(&token) || token.starts_with('%') || integer_width(token).is_some()
}

fn integer_width(token: &str) -> Option<u32> {
    token.strip_prefix('i')?.parse().ok()
}

impl Reader<'_, '_> {
    /// Flat if none is named.
    pub(super) fn address_space(&mut self) -> Parsed<AddressSpace> {
        let number = if self.tokens.eat("addrspace") { self.in_parentheses(Self::number)? } else { 0 };
        AddressSpace::numbered(number).map_or_else(|| self.lacks(format!("address space {number}")), Ok)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let mut ty = self.nested(Self::plain_type)?;
        // LLVM still reads typed pointers.
        while matches!(self.tokens.peek(), "*" | "addrspace") {
            ty = Type::Leaf(Leaf::Pointer(self.address_space()?));
            self.tokens.expect("*")?;
        }
        Ok(ty)
    }

    /// That of a value, and not only of memory.
    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        let ty = self.ty()?;
        if ty.leaf_count() > MAX_LEAVES { self.lacks("so large a value") } else { Ok(ty) }
    }

    fn plain_type(&mut self) -> Parsed<Type> {
        let float = |format| Type::Leaf(Leaf::Float(format));
        let token = self.tokens.read("a type", |it| starts_type(it).then_some(it))?;
        Ok(match token {
            "void" => Type::void(),
            "half" => float(Format::Half),
            "bfloat" => float(Format::BFloat),
            "float" => float(Format::Single),
            "double" => float(Format::Double),
            "ptr" => Type::Leaf(Leaf::Pointer(self.address_space()?)),
            "{" => Type::Struct { members: self.list("}", Self::ty)?.into(), is_packed: false },
            "<" if self.tokens.eat("{") => {
                let members = self.list("}", Self::ty)?.into();
                self.tokens.expect(">").map(|()| Type::Struct { members, is_packed: true })?
            }
            "<" => match self.counted(">")? {
                (count @ 1..=0xffff, Type::Leaf(leaf)) => Type::Vector(count as u32, leaf),
                _ => return self.lacks("such a vector"),
            },
            "[" => self.counted("]").map(|(count, element)| Type::Array(count, element.into()))?,
            _ if token.starts_with('%') => {
                let mut definition = self.at(token)?;
                definition.tokens.expect("type")?;
                definition.ty()?
            }
            _ => match integer_width(token) {
                Some(width @ 1..=128) => Type::Leaf(Leaf::Integer(width)),
                Some(_) => return self.lacks("an integer of over 128 bits"),
                None => return self.lacks(format!("the type `{token}`")),
            },
        })
    }

    fn counted(&mut self, end: &str) -> Parsed<(u64, Type)> {
        let count = self.number()?;
        self.tokens.expect("x")?;
        let element = self.ty()?;
        self.tokens.expect(end).map(|()| (count, element))
    }
}
