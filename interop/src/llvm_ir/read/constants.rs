//! Constants. Their expressions are folded by the model's own functions.

use wavecheck_ir::float::Rules;
use wavecheck_ir::{Elementwise, Flags, Format, Initial, Leaf, Scalar, Type, cast, intrinsic, low_bits};

use super::lexer::{skip, spelling, string_bytes};
use super::{Parsed, Reader};

pub(super) fn integer(token: &str) -> Option<u128> {
    match token {
        "true" => Some(1),
        "false" => Some(0),
        _ if token.starts_with("u0x") => u128::from_str_radix(&token[3..], 16).ok(),
        _ => token.parse().ok().or_else(|| token.parse::<i128>().ok().map(|it| it as u128)),
    }
}

/// Plain hexadecimal digits are those of a `double`, whatever the type is.
fn float(format: Format, token: &str) -> Option<u64> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["0xH", "0xR", "f0x"].iter().find_map(|it| token.strip_prefix(it)) {
        return hexadecimal(digits).filter(|&it| u128::from(it) <= low_bits(format.width()));
    }
    let wide = match token.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits)?,
        None => token.replace("qnan", "nan").parse::<f64>().ok()?.to_bits(),
    };
    let payload = (wide & low_bits(52) as u64) >> (52 - format.fraction_bits());
    Some(match f64::from_bits(wide) {
        number if number.is_nan() => (wide >> 63) << (format.width() - 1) | format.infinity() | payload,
        number => format.encode(number),
    })
}

/// Such as `-nan` with `0x3F`. The payload is what lies below the bit that makes it quiet.
fn nan(format: Format, kind: &str, payload: &str) -> Option<u64> {
    let quiet = 1 << (format.fraction_bits() - 1);
    let payload = u64::from_str_radix(payload.strip_prefix("0x")?, 16).ok().filter(|&it| it < quiet)?;
    let sign = if kind.starts_with('-') { format.sign_bit() } else { 0 };
    Some(sign | format.infinity() | if kind.ends_with("snan") { 0 } else { quiet } | payload)
}

impl Reader<'_, '_> {
    /// The leaves of a constant of this type.
    pub(super) fn constant(&mut self, ty: &Type) -> Parsed<Vec<Scalar>> {
        let leaves = self.nested(|reader| reader.unchecked_constant(ty))?;
        if leaves.len() == ty.leaf_count() {
            Ok(leaves)
        } else {
            Err(self.tokens.expected("a constant of its type"))
        }
    }

    fn typed_constant(&mut self) -> Parsed<(Type, Vec<Scalar>)> {
        let ty = self.value_type()?;
        self.constant(&ty).map(|leaves| (ty, leaves))
    }

    /// The members of an aggregate or a vector, if one starts here.
    fn members<T>(&mut self, read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Option<Vec<T>>> {
        let Some(at) = ["<", "[", "{"].iter().position(|it| self.tokens.eat(it)) else { return Ok(None) };
        if at == 0 && self.tokens.eat("{") {
            let members = self.list("}", read)?;
            return self.tokens.expect(">").map(|()| Some(members));
        }
        self.list([">", "]", "}"][at], read).map(Some)
    }

    fn unchecked_constant(&mut self, ty: &Type) -> Parsed<Vec<Scalar>> {
        if let Some(members) = self.members(|reader| Ok(reader.typed_constant()?.1))? {
            return Ok(members.concat());
        }
        let (all, leaf, token) = (|value| vec![value; ty.leaf_count()], ty.first_leaf(), self.tokens.take());
        let literal = match leaf {
            Leaf::Float(format) if matches!(token, "+nan" | "-nan" | "+snan" | "-snan") => {
                let payload = self.in_parentheses(|reader| Ok(reader.tokens.take()))?;
                nan(format, token, payload).map(u128::from)
            }
            Leaf::Float(format) => float(format, token).map(u128::from),
            _ => integer(token).map(|it| it & low_bits(leaf.width())),
        };
        Ok(match token {
            _ if let Some(bits) = literal => vec![Scalar::Exact(bits)],
            "zeroinitializer" | "null" => all(Scalar::ZERO),
            "undef" => all(Scalar::Unknown),
            "poison" => all(Scalar::Poison),
            "splat" => self.in_parentheses(Self::typed_constant)?.1.repeat(ty.leaf_count()),
            "getelementptr" => self.constant_offset()?,
            _ if token.starts_with("c\"") => {
                string_bytes(token).into_iter().map(|it| Scalar::Exact(it.into())).collect()
            }
            _ if token.starts_with('@') => {
                let object = *self
                    .index
                    .symbols
                    .get(&spelling(token))
                    .ok_or_else(|| self.tokens.expected("a defined symbol"))?;
                vec![Scalar::Address { object, offset: 0 }]
            }
            _ if token == "bitcast" || intrinsic::instruction(token).is_some() => {
                self.expression(intrinsic::instruction(token), ty)?
            }
            _ => return self.lacks(format!("a constant that starts with `{token}`")),
        })
    }

    /// With no function it is a `bitcast`.
    fn expression(&mut self, function: Option<Elementwise>, ty: &Type) -> Parsed<Vec<Scalar>> {
        let (rules, to) = (Rules { flags: self.flags(), ..Rules::default() }, ty.first_leaf());
        self.in_parentheses(|reader| {
            let (from, first) = reader.typed_constant()?;
            let second = match reader.tokens.take() {
                "to" => reader.ty().map(|_| Vec::new())?,
                _ => reader.typed_constant()?.1,
            };
            let (from, other) = (from.first_leaf(), |n| second.get(n).copied().unwrap_or(Scalar::ZERO));
            Ok(match function {
                None => cast::bitcast(from, &first, to, ty.leaf_count()).collect(),
                Some(function) => (0..first.len())
                    .map(|n| function.apply([from, from, to], rules, [first[n], other(n), Scalar::ZERO]))
                    .collect(),
            })
        })
    }

    fn constant_offset(&mut self) -> Parsed<Vec<Scalar>> {
        self.flags();
        if self.tokens.eat("inrange") {
            skip(&mut self.tokens);
        }
        self.tokens.expect("(")?;
        let element = self.ty()?;
        self.tokens.expect(",")?;
        let operands = self.list(")", Self::typed_constant)?;
        let scalar = |(ty, leaves): &(Type, Vec<Scalar>)| {
            if let [only] = leaves[..] { Some((only, ty.first_leaf().width())) } else { None }
        };
        let scalars = operands.iter().map(scalar).collect::<Option<Vec<_>>>();
        let Some([(pointer, width), indices @ ..]) = scalars.as_deref() else {
            return self.lacks("a constant `getelementptr` of vectors");
        };
        let steps = self.steps(element, indices.iter().map(|it| Some(it.0)))?;
        let step = |pointer, (&index, step): (&(Scalar, u32), Step)| match step {
            Step::Stride(stride) => cast::offset(pointer, *width, index, stride, Flags::empty()),
            Step::Member(offset) => cast::offset(pointer, *width, (offset.into(), 64), 1, Flags::empty()),
        };
        Ok(vec![indices.iter().zip(steps).fold(*pointer, step)])
    }

    /// What each index of a `getelementptr` adds. Those that are constants are given.
    pub(super) fn steps(
        &self,
        element: Type,
        indices: impl Iterator<Item = Option<Scalar>>,
    ) -> Parsed<Vec<Step>> {
        let mut ty = Type::Array(1, element.into());
        let step = |index: Option<Scalar>| {
            let member = index.and_then(Scalar::exact).map_or(u64::MAX, |it| it as u64);
            let (step, inner) = match &ty {
                Type::Struct { .. } => (Step::Member(ty.offset_of(member)), ty.member(member)?.0),
                Type::Array(_, element) => (Step::Stride(element.stride()), Type::clone(element)),
                Type::Vector(_, leaf) if !ty.is_bit_packed() => {
                    (Step::Stride(leaf.bytes()), Type::Leaf(*leaf))
                }
                _ => return None,
            };
            ty = inner;
            Some(step)
        };
        indices
            .map(step)
            .collect::<Option<_>>()
            .map_or_else(|| self.lacks("such an index in `getelementptr`"), Ok)
    }

    pub(super) fn initial(&mut self, ty: &Type) -> Parsed<Initial> {
        let mut values = Vec::new();
        self.lay_out(ty, 0, &mut values).map(|()| Initial::Values(values))
    }

    /// An initializer may be far larger than any value, and most of a large one is zero.
    fn lay_out(&mut self, ty: &Type, start: u64, values: &mut Vec<(u64, Leaf, Scalar)>) -> Parsed<()> {
        const MAX_LEAVES_AT_ONCE: usize = 1 << 22;
        if self.tokens.eat("zeroinitializer") {
            return Ok(());
        }
        let mut index = 0;
        let member = |reader: &mut Self| {
            let (member, offset) = (reader.ty()?, ty.offset_of(index));
            index += 1;
            reader.nested(|reader| reader.lay_out(&member, start.saturating_add(offset), values))
        };
        if !ty.is_bit_packed() && self.members(member)?.is_some() {
            return Ok(());
        }
        if ty.leaf_count() > MAX_LEAVES_AT_ONCE || ty.parts().iter().any(|it| it.1.is_bit_packed()) {
            return self.lacks("such an initializer");
        }
        let places = ty.parts().into_iter().flat_map(|(offset, part)| {
            (0..part.leaf_count() as u64)
                .map(move |n| (start.saturating_add(offset + part.offset_of(n)), part.first_leaf()))
        });
        values.extend(places.zip(self.constant(ty)?).map(|((offset, leaf), value)| (offset, leaf, value)));
        Ok(())
    }
}

pub(super) enum Step {
    /// The index times this.
    Stride(u64),
    /// This, whatever the index is.
    Member(u64),
}
