//! Calls of functions, of intrinsics and of inline assembly.

use wavecheck_ir::{AddressSpace, Leaf, Operand, Operation, Source, Type, ValueAttributes, intrinsic};

use super::body::Names;
use super::instruction::{Parts, is_opcode, promise};
use super::lexer::{skip, spelling};
use super::{Parsed, Reader};

enum Callee {
    Function(Operand),
    /// By what follows `llvm.` in its name.
    Intrinsic(String),
    Assembly {
        text: String,
        constraints: String,
    },
}

/// Assembly is understood only if it has no instruction, as where it just keeps a value in a register.
fn assembly(text: &str, constraints: &str) -> Operation {
    let is_empty = text
        .lines()
        .all(|line| line.trim().is_empty() || line.trim().starts_with(';') || line.trim().starts_with("//"));
    let constraints = Vec::from_iter(constraints.split(',').filter(|it| !it.is_empty()));
    // These promise changes that no instruction makes, to registers that a compiler cannot save.
    let is_reserved = |it: &&str| ["exec", "mode", "*"].iter().any(|name| it.contains(name));
    if !is_empty || constraints.iter().any(is_reserved) {
        return Operation::Unsupported("inline assembly".to_owned());
    }
    let inputs = || constraints.iter().filter(|it| !it.starts_with(['=', '~']));
    let results = constraints.iter().filter(|it| it.starts_with('=')).count();
    // A value that differs between lanes does not survive an SGPR.
    let tie = |n: usize| {
        inputs().position(|it| it.parse() == Ok(n)).filter(|_| constraints[n].ends_with(['v', 'a']))
    };
    Operation::EmptyAssembly { ties: (0..results).map(tie).collect() }
}

impl<'a> Reader<'a, '_> {
    /// Also gives the attributes of its result, if they promise anything.
    pub(super) fn call(
        &mut self,
        names: &mut Names<'a>,
        first: &'a str,
    ) -> Parsed<(Parts, Option<ValueAttributes>)> {
        let (prefix, ty) = (self.prefix()?, self.value_type()?);
        if self.tokens.peek() == "(" {
            skip(&mut self.tokens);
        }
        let (callee, mut words) =
            (self.callee(names, prefix.space.unwrap_or(AddressSpace::Flat))?, Vec::new());
        self.tokens.expect("(")?;
        let arguments = self.list(")", |reader| reader.argument(names, &mut words, first))?;
        let mut operands = Vec::from_iter(arguments.into_iter().flatten());
        let ends_call = |it: &str| {
            is_opcode(it)
                || it.starts_with(['%', ',', '}', '['])
                || it.starts_with("#dbg_")
                || it.ends_with(':')
        };
        while !ends_call(self.tokens.peek()) {
            self.function_attribute(&mut Vec::new())?;
        }
        let has_bundles = self.tokens.peek() == "[";
        let operation = match callee {
            _ if has_bundles => {
                (skip(&mut self.tokens), Operation::Unsupported("an operand bundle".to_owned())).1
            }
            Callee::Intrinsic(name) => intrinsic::operation(&name, &words),
            Callee::Assembly { text, constraints } => assembly(&text, &constraints),
            Callee::Function(pointer) => {
                (operands.push(pointer), Operation::Call { convention: prefix.convention }).1
            }
        };
        let result = prefix.result;
        let promises = result.is_noundef
            || result.is_nonnull
            || result.align.is_some()
            || !result.ranges.is_empty()
            || result.excluded_classes != 0;
        Ok(((operation, operands, ty), promises.then_some(result)))
    }

    fn callee(&mut self, names: &mut Names<'a>, space: AddressSpace) -> Parsed<Callee> {
        if self.tokens.eat("asm") {
            while ["sideeffect", "alignstack", "inteldialect", "unwind"].iter().any(|it| self.tokens.eat(it))
            {
            }
            let text = spelling(self.tokens.take()).into_owned();
            self.tokens.expect(",")?;
            return Ok(Callee::Assembly { text, constraints: spelling(self.tokens.take()).into_owned() });
        }
        let token = self.tokens.peek();
        match spelling(token).strip_prefix("llvm.").filter(|_| token.starts_with('@')) {
            Some(name) => Ok((self.tokens.take(), Callee::Intrinsic(name.to_owned())).1),
            None => self.value(names, &Type::Leaf(Leaf::Pointer(space))).map(Callee::Function),
        }
    }

    /// None for metadata, whose strings are added to `words`.
    fn argument(
        &mut self,
        names: &mut Names<'a>,
        words: &mut Vec<String>,
        first: &'a str,
    ) -> Parsed<Option<Operand>> {
        if self.tokens.eat("metadata") {
            words.push(spelling(self.tokens.peek()).into_owned());
            while !matches!(self.tokens.peek(), "," | ")" | "") {
                skip(&mut self.tokens);
            }
            return Ok(None);
        }
        let (ty, attributes) = (self.value_type()?, self.value_attributes()?);
        let operand = self.value(names, &ty)?;
        if attributes.align.is_none() && attributes.ranges.is_empty() && attributes.excluded_classes == 0 {
            return Ok(Some(operand));
        }
        let slot = names.fresh_slot(&ty);
        names.preceding.push(promise(operand, slot, attributes, self.tokens.since(first)));
        Ok(Some(Operand::new(ty, Source::Slot(slot))))
    }
}
