//! Flags, attributes and metadata. Those that only promise more than the model checks are passed over.

use wavecheck_ir::{AddressSpace, AliasTags, Extension, Flags, Format, ValueAttributes, low_bits};

use super::constants::integer;
use super::lexer::{skip, spelling};
use super::metadata::node_number;
use super::types::starts_type;
use super::{Parsed, Reader};

/// The words of `nofpclass`, each with its bits of `llvm.is.fpclass`.
const CLASSES: [(&str, u32); 16] = [
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
];
/// The attributes of a value that bear neither on what it is nor on how it is passed.
const INERT: &str = "noalias nocapture captures nofree readonly readnone writeonly writable returned immarg sret \
    dereferenceable dereferenceable_or_null dead_on_unwind dead_on_return initializes elementtype noext allocalign allocptr nest";
/// Those that change how it is passed, in ways that are not modelled.
const UNMODELLED: [&str; 6] =
    ["inalloca", "preallocated", "swiftself", "swifterror", "swiftasync", "alignstack"];

/// What stands before a function's or a call's type.
#[derive(Default)]
pub(super) struct Prefix {
    pub(super) convention: String,
    pub(super) is_local: bool,
    /// That of a call's pointer, if it names one that is known.
    pub(super) space: Option<AddressSpace>,
    pub(super) result: ValueAttributes,
}

/// What follows an instruction's operands.
#[derive(Default)]
pub(super) struct Suffix {
    pub(super) align: Option<u64>,
    pub(super) flags: Flags,
    pub(super) ulps: u32,
    pub(super) result: Option<ValueAttributes>,
    pub(super) tags: AliasTags,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            flags |= match self.tokens.peek() {
                "nusw" => Flags::NSW,
                // Lanes run in lockstep here, so an atomic access is a plain one that may not race.
                "atomic" | "inalloca" => Flags::empty(),
                word if word.bytes().all(|it| it.is_ascii_lowercase())
                    && let Some(flag) = Flags::from_name(&word.to_ascii_uppercase()) =>
                {
                    flag
                }
                _ => return flags,
            };
            self.tokens.take();
        }
    }

    /// Takes one attribute of a parameter or a result, if one is next.
    fn value_attribute(&mut self, into: &mut ValueAttributes) -> Parsed<bool> {
        let mut after = Reader { tokens: self.tokens.clone(), ..*self };
        match after.tokens.take() {
            "inreg" => into.is_inreg = true,
            "zeroext" => into.extension = Some(Extension::Zero),
            "signext" => into.extension = Some(Extension::Sign),
            "noundef" => into.is_noundef = true,
            "nonnull" => into.is_nonnull = true,
            "noalias" => into.is_noalias = true,
            "byval" => into.by_value = Some(after.in_parentheses(Self::ty)?),
            "byref" => into.by_reference = Some(after.in_parentheses(Self::ty)?),
            "align" if after.tokens.peek() == "(" => into.align = Some(after.in_parentheses(Self::number)?),
            "align" => into.align = Some(after.number()?),
            "range" => into.ranges.push(after.in_parentheses(|reader| {
                let mask = low_bits(reader.ty()?.first_leaf().width());
                let start = reader.tokens.read("a number", integer)?;
                reader.tokens.expect(",")?;
                Ok((start & mask, reader.tokens.read("a number", integer)? & mask))
            })?),
            "nofpclass" => {
                after.tokens.expect("(")?;
                while !after.tokens.eat(")") {
                    let class = |word: &str| {
                        CLASSES.iter().find(|it| it.0 == word).map(|it| it.1).or(word.parse().ok())
                    };
                    into.excluded_classes |= after.tokens.read("a class of floats", class)?;
                }
            }
            word if UNMODELLED.contains(&word) => return self.lacks(format!("the attribute `{word}`")),
            word if word.starts_with('"') || INERT.split(' ').any(|it| it == word && !word.is_empty()) => {
                if after.tokens.eat("=") || after.tokens.peek() == "(" {
                    skip(&mut after.tokens);
                }
            }
            _ => return Ok(false),
        }
        self.tokens = after.tokens;
        Ok(true)
    }

    pub(super) fn value_attributes(&mut self) -> Parsed<ValueAttributes> {
        let mut attributes = ValueAttributes::default();
        while self.value_attribute(&mut attributes)? {}
        Ok(attributes)
    }

    pub(super) fn prefix(&mut self) -> Parsed<Prefix> {
        let mut prefix = Prefix::default();
        while !starts_type(self.tokens.peek()) {
            if self.value_attribute(&mut prefix.result)? {
                continue;
            }
            match self.tokens.read("a type", |it| (!it.is_empty()).then_some(it))? {
                "internal" | "private" => prefix.is_local = true,
                "addrspace" => prefix.space = AddressSpace::numbered(self.in_parentheses(Self::number)?),
                "ccc" => {}
                "cc" => prefix.convention = format!("cc{}", self.number()?),
                word if word.ends_with("cc")
                    || ["amdgpu_", "spir_", "cc"].iter().any(|it| word.starts_with(it)) =>
                {
                    prefix.convention = word.to_owned()
                }
                _ => {}
            }
        }
        Ok(prefix)
    }

    /// Takes one attribute of a function, or a group of them.
    pub(super) fn function_attribute(&mut self, into: &mut Vec<(String, String)>) -> Parsed<()> {
        let word = self.tokens.read("an attribute", |it| (!it.is_empty()).then_some(it))?;
        if word.starts_with('#') {
            // LLVM takes a group that is not defined to be empty.
            let Ok(mut group) = self.at(word) else { return Ok(()) };
            group.tokens.expect("{")?;
            while !group.tokens.eat("}") {
                group.nested(|group| group.function_attribute(into))?;
            }
            return Ok(());
        }
        let first = self.tokens.peek();
        let value = match first {
            "=" => (self.tokens.take(), spelling(self.tokens.take()).into_owned()).1,
            "(" => {
                let mut inner = self.tokens.clone();
                skip(&mut self.tokens);
                std::iter::from_fn(|| {
                    (inner.peek().as_ptr() < self.tokens.peek().as_ptr()).then(|| inner.take())
                })
                .collect()
            }
            _ => String::new(),
        };
        // Versions after 22 spell the denormal modes thus. Where it names any, each format may be flushed.
        if word == "denormal_fpenv"
            && ["preservesign", "positivezero", "dynamic"].iter().any(|it| value.contains(it))
        {
            into.push(("denormal-fp-math".to_owned(), "dynamic".to_owned()));
        }
        into.push((spelling(word).into_owned(), value));
        Ok(())
    }

    /// The constants in the node of metadata that is next, which may be written in place. Other members are left out.
    pub(super) fn metadata_numbers(&mut self) -> Parsed<Vec<u128>> {
        let name = self.tokens.take();
        let mut node =
            if name == "!" { Reader { tokens: self.tokens.clone(), ..*self } } else { self.at(name)? };
        if name == "!" || self.tokens.peek() == "(" {
            skip(&mut self.tokens);
        }
        node.tokens.eat("distinct");
        node.tokens.eat("!");
        node.tokens.expect("{")?;
        let members = node.list("}", |node| {
            let ty = node.value_type()?;
            node.constant(&ty)
        })?;
        Ok(members.concat().into_iter().filter_map(|it| it.exact()).collect())
    }

    pub(super) fn skip_metadata(&mut self) {
        if self.tokens.take() == "!" || self.tokens.peek() == "(" {
            skip(&mut self.tokens);
        }
    }

    /// Takes a comma, unless what follows it is no operand.
    pub(super) fn has_more_operands(&mut self) -> bool {
        let mut after = self.tokens.clone();
        after.eat(",")
            && !after.peek().starts_with('!')
            && !matches!(after.peek(), "align" | "addrspace")
            && self.tokens.eat(",")
    }

    pub(super) fn suffix(&mut self) -> Parsed<Suffix> {
        let mut suffix = Suffix::default();
        while self.tokens.eat(",") {
            let kind = self.tokens.take();
            match kind {
                "align" => suffix.align = Some(self.number()?.max(1)),
                "addrspace" => skip(&mut self.tokens),
                "!fpmath" => {
                    let ulps =
                        self.metadata_numbers()?.first().map_or(0.0, |&it| Format::Single.decode(it as u64));
                    suffix.ulps = ulps.ceil() as u32;
                }
                "!range" => {
                    let ends = self.metadata_numbers()?;
                    suffix.result.get_or_insert_default().ranges =
                        ends.as_chunks().0.iter().map(|&[start, end]| (start, end)).collect();
                }
                "!align" => {
                    suffix.result.get_or_insert_default().align =
                        self.metadata_numbers()?.first().map(|&it| it as u64)
                }
                "!nofpclass" => {
                    suffix.result.get_or_insert_default().excluded_classes =
                        self.metadata_numbers()?.first().map_or(0, |&it| it as u32)
                }
                _ if kind.starts_with('!') => {
                    let node = node_number(self.tokens.peek());
                    match kind {
                        "!noundef" => suffix.result.get_or_insert_default().is_noundef = true,
                        "!nonnull" => suffix.result.get_or_insert_default().is_nonnull = true,
                        "!invariant.load" => suffix.flags |= Flags::INVARIANT,
                        "!tbaa" => suffix.tags.tbaa = node,
                        "!alias.scope" => suffix.tags.scopes = node,
                        "!noalias" => suffix.tags.noalias = node,
                        _ => {}
                    }
                    if matches!(kind, "!tbaa" | "!tbaa.struct" | "!alias.scope" | "!noalias") {
                        suffix.flags |= Flags::ALIAS_METADATA;
                    }
                    self.skip_metadata();
                }
                _ => return Err(self.tokens.expected("metadata")),
            }
        }
        Ok(suffix)
    }
}
