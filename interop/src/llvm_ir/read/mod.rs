//! Reads the text of LLVM IR, from version 19 on.
//!
//! It is for llc to refuse a module. A function or a variable that has anything which this reader or the model lacks
//! becomes [`Definition::Unsupported`], and the rest of the module is still read.

mod attributes;
mod body;
mod call;
mod constants;
mod instruction;
mod lexer;
mod metadata;
#[cfg(test)]
mod tests;
mod types;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavecheck_core::source::ParseError;
use wavecheck_ir::{AddressSpace, Definition, Initial, Module, Symbol, Variable};

use self::lexer::{LEXER, nesting, skip, spelling};
use crate::tokens::Tokens;

type Parsed<T> = Result<T, ParseError>;

/// Where everything that has a name is, so that it can be used before it is defined.
#[derive(Default)]
struct Index<'a> {
    /// By their names with their sigils: types, groups of attributes and metadata. Each starts after its `=`.
    named: FxHashMap<&'a str, Tokens<'a>>,
    symbols: FxHashMap<Cow<'a, str>, u32>,
}

/// A place in the text.
struct Reader<'a, 'i> {
    tokens: Tokens<'a>,
    index: &'i Index<'a>,
    /// How deep in types and constants it is.
    depth: usize,
}

pub fn read(text: &str) -> Module {
    let (mut tokens, mut index, mut items) = (Tokens::new(text, text, LEXER), Index::default(), Vec::new());
    let (mut depth, mut function) = (0, None);
    while !tokens.peek().is_empty() {
        if depth == 0 && matches!(tokens.peek(), "define" | "declare") {
            function = Some(tokens.clone());
        }
        let token = tokens.take();
        depth = 0.max(depth + nesting(token));
        match token.as_bytes()[0] {
            _ if depth > 0 => {}
            b'@' if function.is_some() || tokens.eat("=") => {
                index.symbols.insert(spelling(token), items.len() as u32);
                items.push((spelling(token), function.take().unwrap_or_else(|| tokens.clone())));
            }
            b'%' | b'#' | b'!' if tokens.eat("=") => _ = index.named.insert(token, tokens.clone()),
            _ => {}
        }
    }
    let symbol = |(name, tokens): (Cow<str>, Tokens)| {
        let is_function = tokens.peek() == "define";
        let definition = Reader { tokens, index: &index, depth: 0 }.definition().unwrap_or_else(|error| {
            let is_syntax = error.message.starts_with("expected");
            let what = if is_syntax {
                format!("some of the IR's syntax ({})", error.message)
            } else {
                error.message
            };
            Definition::Unsupported { what, is_function }
        });
        Symbol { name: name.into_owned(), definition }
    };
    let tuple = |(name, tokens): (&&str, &Tokens)| {
        Some((metadata::node_number(name)?, metadata::tuple(tokens.clone())?))
    };
    Module {
        symbols: items.into_iter().map(symbol).collect(),
        metadata: index.named.iter().filter_map(tuple).collect(),
    }
}

impl<'a, 'i> Reader<'a, 'i> {
    /// For what is right, but not modelled.
    fn lacks<T>(&self, what: impl Into<String>) -> Parsed<T> {
        Err(self.tokens.error(self.tokens.peek(), what))
    }

    /// A reader at the definition of a type, a group of attributes or a node of metadata.
    fn at(&self, name: &str) -> Parsed<Reader<'a, 'i>> {
        let tokens = self
            .index
            .named
            .get(name)
            .ok_or_else(|| self.tokens.expected(&format!("a definition of `{name}`")))?;
        Ok(Reader { tokens: tokens.clone(), index: self.index, depth: self.depth })
    }

    /// Bounds the recursion of `read`.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        const MAX_DEPTH: usize = 64;
        if self.depth >= MAX_DEPTH {
            return self.lacks("so deep a type or constant");
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn number(&mut self) -> Parsed<u64> {
        self.tokens.read("a number", |it| it.parse().ok())
    }

    fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.tokens.expect("(")?;
        let inner = read(self)?;
        self.tokens.expect(")").map(|()| inner)
    }

    /// Items with commas between them, up to and with `end`.
    fn list<T>(&mut self, end: &str, mut read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(end) {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(read(self)?);
        }
        Ok(items)
    }

    fn definition(&mut self) -> Parsed<Definition> {
        match self.tokens.peek() {
            "declare" => Ok(Definition::External),
            "define" => Ok(Definition::Function(Box::new(self.function()?))),
            _ => self.variable().map(Definition::Variable),
        }
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let (mut space, mut is_external, mut is_overwritten) = (AddressSpace::Flat, false, false);
        while !matches!(self.tokens.peek(), "global" | "constant") {
            match self.tokens.peek() {
                "addrspace" => space = self.address_space()?,
                "alias" | "ifunc" | "thread_local" | "extern_weak" | "" => {
                    return self.lacks("an alias, or a symbol that may be absent");
                }
                word => {
                    is_external |= word == "external";
                    is_overwritten |= word == "externally_initialized";
                    skip(&mut self.tokens);
                }
            }
        }
        let (is_constant, ty) = (self.tokens.take() == "constant", self.ty()?);
        let mut initial = match self.tokens.peek() {
            _ if is_external => Initial::External,
            "undef" | "poison" => (self.tokens.take(), Initial::Undefined).1,
            _ => self.initial(&ty)?,
        };
        if is_overwritten {
            initial = Initial::External;
        }
        // With no alignment given, it gets at least its type's.
        let mut align = ty.align();
        while self.tokens.eat(",") {
            match self.tokens.take() {
                "align" => align = self.number()?.max(1),
                word if word.starts_with('!')
                    || matches!(self.tokens.peek().as_bytes(), [b'"' | b'(', ..]) =>
                {
                    skip(&mut self.tokens)
                }
                _ => {}
            }
        }
        Ok(Variable { space, bytes: ty.stride(), align, is_constant, initial })
    }
}
