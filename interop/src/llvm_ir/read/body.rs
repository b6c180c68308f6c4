//! Functions: their parameters, blocks, phis and terminators.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavecheck_ir::{
    Block, Exit, Function, Instruction, Leaf, Operand, Parameter, Phi, Source, Terminator, Type,
};

use super::lexer::{skip, spelling};
use super::{Parsed, Reader};

/// This bounds the memory of a run.
const MAX_SLOTS: usize = 1 << 18;

/// The names of one function. Each gets its slots or its number where it is first met.
#[derive(Default)]
pub(super) struct Names<'a> {
    values: FxHashMap<Cow<'a, str>, (usize, Type)>,
    slots: usize,
    pointers: FxHashMap<String, Source>,
    blocks: FxHashMap<Cow<'a, str>, usize>,
    /// What the next value or block that has no name is called.
    next_number: u64,
    /// What a statement needs to have run before its own instruction.
    pub(super) preceding: Vec<Instruction>,
}

impl<'a> Names<'a> {
    fn defined(&mut self, token: Option<&'a str>) -> Cow<'a, str> {
        let name = token.map_or_else(|| self.next_number.to_string().into(), spelling);
        if let Some(number) = name.parse::<u64>().ok().filter(|_| token.is_none_or(|it| !it.contains('"'))) {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    /// Room for a value that nothing can name. Even one with no leaves has a slot of its own.
    pub(super) fn fresh_slot(&mut self, ty: &Type) -> usize {
        let slot = self.slots;
        self.slots += ty.leaf_count().max(1);
        slot
    }

    fn block(&mut self, name: Cow<'a, str>) -> usize {
        let count = self.blocks.len();
        *self.blocks.entry(name).or_insert(count)
    }
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Leaf(Leaf::Pointer(_)))
}

impl<'a> Reader<'a, '_> {
    fn slot(&self, names: &mut Names<'a>, name: Cow<'a, str>, ty: &Type) -> Parsed<usize> {
        match names.values.get(&name) {
            Some((slot, known)) if known == ty => Ok(*slot),
            Some(_) => Err(self.tokens.expected(&format!("one type for `%{name}`"))),
            None if names.slots > MAX_SLOTS => self.lacks("so large a function"),
            None => {
                let slot = names.fresh_slot(ty);
                if is_pointer(ty) {
                    names.pointers.insert(format!("%{name}"), Source::Slot(slot));
                }
                names.values.insert(name, (slot, ty.clone()));
                Ok(slot)
            }
        }
    }

    pub(super) fn value(&mut self, names: &mut Names<'a>, ty: &Type) -> Parsed<Operand> {
        let source = match self.tokens.peek().starts_with('%') {
            true => {
                let name = spelling(self.tokens.take());
                Source::Slot(self.slot(names, name, ty)?)
            }
            false => {
                let (first, constant) = (self.tokens.peek(), Source::Constant(self.constant(ty)?));
                if is_pointer(ty) {
                    names.pointers.insert(self.tokens.text_since(first).to_owned(), constant.clone());
                }
                constant
            }
        };
        Ok(Operand::new(ty.clone(), source))
    }

    pub(super) fn typed_value(&mut self, names: &mut Names<'a>) -> Parsed<Operand> {
        let ty = self.value_type()?;
        self.value(names, &ty)
    }

    fn block_name(&mut self, names: &mut Names<'a>) -> Parsed<usize> {
        self.tokens.eat("label");
        self.tokens.read("a block", |it| it.starts_with('%').then(|| names.block(spelling(it))))
    }

    pub(super) fn function(&mut self) -> Parsed<Function> {
        let (first, mut names) = (self.tokens.take(), Names::default());
        let (prefix, result) = (self.prefix()?, self.value_type()?);
        self.tokens.take();
        let span = self.tokens.since(first);
        self.tokens.expect("(")?;
        let parameters = self.list(")", |reader| reader.parameter(&mut names))?;
        let (mut attributes, mut required_group) = (Vec::new(), None);
        while !self.tokens.eat("{") {
            match self.tokens.peek() {
                "!reqd_work_group_size" => {
                    self.tokens.take();
                    required_group = Vec::from_iter(self.metadata_numbers()?.into_iter().map(|it| it as u32))
                        .try_into()
                        .ok();
                }
                "prefix" | "prologue" | "personality" => {
                    return self.lacks("a function with a prefix or a personality");
                }
                word if word.starts_with('!') => (self.tokens.take(), self.skip_metadata()).1,
                _ => self.function_attribute(&mut attributes)?,
            }
        }
        let mut blocks = Vec::new();
        while !self.tokens.eat("}") {
            let label = self.tokens.peek().ends_with(':').then(|| self.tokens.take());
            let name = names.defined(label);
            blocks.push((names.block(name), self.block(&mut names)?));
        }
        blocks.sort_by_key(|it| it.0);
        if blocks.is_empty() || !blocks.iter().map(|it| it.0).eq(0..names.blocks.len()) {
            return Err(self.tokens.expected("each block once"));
        }
        Ok(Function {
            convention: prefix.convention,
            is_local: prefix.is_local,
            parameters,
            result,
            result_attributes: prefix.result,
            attributes,
            required_group,
            blocks: blocks.into_iter().map(|it| it.1).collect(),
            slots: names.slots,
            pointers: names.pointers,
            span,
        })
    }

    fn parameter(&mut self, names: &mut Names<'a>) -> Parsed<Parameter> {
        if self.tokens.peek() == "..." {
            return self.lacks("a variadic function");
        }
        let (ty, attributes) = (self.value_type()?, self.value_attributes()?);
        let name = names.defined(self.tokens.peek().starts_with('%').then(|| self.tokens.take()));
        Ok(Parameter { name: name.to_string(), slot: self.slot(names, name, &ty)?, ty, attributes })
    }

    fn block(&mut self, names: &mut Names<'a>) -> Parsed<Block> {
        let (mut phis, mut instructions) = (Vec::new(), Vec::new());
        loop {
            let first = self.tokens.peek();
            if first.starts_with("#dbg_") {
                self.tokens.take();
                skip(&mut self.tokens);
                continue;
            }
            let name = first.starts_with('%').then(|| self.tokens.take());
            name.map_or(Ok(()), |_| self.tokens.expect("="))?;
            if let Some((exit, operand)) = self.exit(names)? {
                let terminator = Terminator { exit, operand, span: self.tokens.since(first) };
                return self.suffix().map(|_| Block { phis, instructions, terminator });
            }
            if self.tokens.eat("phi") {
                phis.push(self.phi(names, name)?);
                continue;
            }
            let mut instruction = self.instruction(names, first)?;
            instruction.slot = match name.is_some() || instruction.ty != Type::void() {
                true => {
                    let name = names.defined(name);
                    self.slot(names, name, &instruction.ty)?
                }
                false => names.fresh_slot(&instruction.ty),
            };
            instructions.append(&mut names.preceding);
            instructions.push(instruction);
        }
    }

    fn phi(&mut self, names: &mut Names<'a>, name: Option<&'a str>) -> Parsed<Phi> {
        let (flags, ty, mut incoming) = (self.flags(), self.value_type()?, Vec::new());
        while (incoming.is_empty() || self.has_more_operands()) && self.tokens.eat("[") {
            let value = self.value(names, &ty)?;
            self.tokens.expect(",")?;
            incoming.push((self.block_name(names)?, value));
            self.tokens.expect("]")?;
        }
        self.suffix()?;
        let name = names.defined(name);
        Ok(Phi { slot: self.slot(names, name, &ty)?, flags, incoming })
    }

    /// A terminator and its operand, if one is next.
    fn exit(&mut self, names: &mut Names<'a>) -> Parsed<Option<(Exit, Option<Operand>)>> {
        let Some(opcode) = ["ret", "unreachable", "br", "switch"].into_iter().find(|it| self.tokens.eat(it))
        else {
            return Ok(None);
        };
        let next_block = |reader: &mut Self, names: &mut Names<'a>| {
            reader.tokens.expect(",").and_then(|()| reader.block_name(names))
        };
        Ok(Some(match opcode {
            "unreachable" => (Exit::Unreachable, None),
            "ret" if self.tokens.eat("void") => (Exit::Return, None),
            "ret" => (Exit::Return, Some(self.typed_value(names)?)),
            "br" if self.tokens.peek() == "label" => {
                (Exit::Switch { cases: Vec::new(), default: self.block_name(names)? }, None)
            }
            "br" => {
                let (condition, taken) = (self.typed_value(names)?, next_block(self, names)?);
                (Exit::Switch { cases: vec![(1, taken)], default: next_block(self, names)? }, Some(condition))
            }
            _ => {
                let (value, default, mut cases) =
                    (self.typed_value(names)?, next_block(self, names)?, Vec::new());
                self.tokens.expect("[")?;
                while !self.tokens.eat("]") {
                    let case = self.typed_value(names)?.constants().first().and_then(|it| it.exact());
                    cases.push((
                        case.ok_or_else(|| self.tokens.expected("a number"))?,
                        next_block(self, names)?,
                    ));
                }
                (Exit::Switch { cases, default }, Some(value))
            }
        }))
    }
}
