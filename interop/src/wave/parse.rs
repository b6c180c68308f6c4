//! From text to a program.

use rustc_hash::FxHashMap;

use super::lexer::LEXER;
use super::{literal, validate};
use crate::tokens::Tokens;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::program::{
    Action, Address, Binary, Block, Buffer, BufferId, Compare, Convert, Exit, If, Jump, Loop, Op, Over,
    Program, Quad, Retire, Scalar, Space, Statement, Type, Unary, Value, ValueId, Values, Vote,
};
use wavecheck_core::source::ParseError;

/// Reads a program, and checks it with [`validate`].
pub fn parse(text: &str) -> Result<Program, ParseError> {
    let mut parser = Parser {
        tokens: Tokens::new(text, text, LEXER),
        program: Program::default(),
        buffers: FxHashMap::default(),
        visible: FxHashMap::default(),
        in_order: Vec::new(),
        depth: 0,
    };
    parser.declarations()?;
    parser.program.body = parser.statements(Targets::default())?;
    parser.tokens.read("a statement", |token| token.is_empty().then_some(()))?;
    validate(&parser.program)?;
    Ok(parser.program)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    program: Program,
    buffers: FxHashMap<&'a str, BufferId>,
    visible: FxHashMap<&'a str, ValueId>,
    in_order: Vec<&'a str>,
    depth: usize,
}

/// The values that each jump assigns, which give its literals their types.
#[derive(Clone, Copy, Default)]
struct Targets<'t> {
    yielded: &'t [ValueId],
    broken: &'t [ValueId],
    continued: &'t [ValueId],
}

/// An operand whose type may still depend on the others.
#[derive(Clone, Copy)]
enum Raw<'a> {
    Value(ValueId),
    Literal(&'a str),
}

type Parsed<T> = Result<T, ParseError>;

impl<'a> Parser<'a> {
    fn declarations(&mut self) -> Parsed<()> {
        loop {
            let first = self.tokens.peek();
            if self.tokens.eat("lanes") {
                self.program.lanes = LaneMask(self.tokens.read("a mask of 64 bits", literal::unsigned)?);
                continue;
            }
            if self.tokens.eat("helpers") {
                self.program.has_helpers = true;
                continue;
            }
            let Some(space) = Space::from_keyword(first) else { return Ok(()) };
            self.tokens.take();
            let name = self
                .tokens
                .read("a name", |it| it.starts_with(|c: char| c.is_alphabetic() || c == '_').then_some(it))?;
            self.tokens.expect("[")?;
            let row_bytes =
                self.tokens.read("a size in bytes", |it| literal::unsigned(it)?.try_into().ok())?;
            self.tokens.expect("]")?;
            let id = self.program.buffers.push(Buffer {
                name: name.to_owned(),
                space,
                row_bytes,
                span: self.tokens.since(first),
            });
            if self.buffers.insert(name, id).is_some() {
                return Err(self.tokens.error(name, format!("there is already a buffer `{name}`")));
            }
        }
    }

    fn block(&mut self, targets: Targets) -> Parsed<Block> {
        if self.depth == Program::MAX_DEPTH {
            return Err(self
                .tokens
                .error(self.tokens.peek(), format!("blocks nest at most {} deep", Program::MAX_DEPTH)));
        }
        self.tokens.expect("{")?;
        let outer = self.in_order.len();
        self.depth += 1;
        let block = self.statements(targets)?;
        self.depth -= 1;
        self.hide_from(outer);
        self.tokens.expect("}")?;
        Ok(block)
    }

    fn statements(&mut self, targets: Targets) -> Parsed<Block> {
        let mut statements = Vec::new();
        while matches!(self.tokens.peek(), "store" | "if" | "loop" | "demote" | "discard")
            || self.tokens.peek().starts_with('%')
        {
            statements.push(self.statement(targets)?);
        }
        let first = self.tokens.peek();
        let Some(jump) = Jump::from_keyword(first) else {
            return Ok(Block { statements, exit: Exit { span: self.tokens.span(first), ..Exit::default() } });
        };
        self.tokens.take();
        let assigned = match jump {
            Jump::Yield => targets.yielded,
            Jump::Break => targets.broken,
            Jump::Continue => targets.continued,
        };
        let mut values = Values::new();
        while if values.is_empty() { !matches!(self.tokens.peek(), "}" | "") } else { self.tokens.eat(",") } {
            values.push(self.operand(assigned.get(values.len()).map(|&it| self.program.values[it].ty))?);
        }
        Ok(Block { statements, exit: Exit { jump, values, span: self.tokens.since(first) } })
    }

    fn statement(&mut self, targets: Targets) -> Parsed<Statement> {
        let first = self.tokens.peek();
        let mut named = Vec::new();
        while if named.is_empty() { first.starts_with('%') } else { self.tokens.eat(",") } {
            named.push(self.declared()?);
        }
        if !named.is_empty() {
            self.tokens.expect("=")?;
        }
        let results: Values = named.iter().map(|&(_, id)| id).collect();
        let keyword = self.tokens.read("an operation", |it| (!it.is_empty()).then_some(it))?;
        let mut span = self.tokens.since(first);
        let action = match (keyword, &results[..]) {
            ("if", _) => self.if_statement(Targets { yielded: &results, ..targets })?,
            ("loop", _) => self.loop_statement(&results)?,
            ("store", []) => Action::Store { to: self.address()?, value: self.next_operand(None)? },
            (_, []) if let Some(how) = Retire::from_keyword(keyword) => {
                Action::Retire { how, condition: self.operand(Some(Type::I1))? }
            }
            (_, &[result]) if keyword != "store" && Retire::from_keyword(keyword).is_none() => {
                Action::Define { result, op: self.op(keyword, self.program.values[result].ty)? }
            }
            _ => {
                return Err(self
                    .tokens
                    .error(keyword, format!("`{keyword}` does not have {} results", results.len())));
            }
        };
        if !matches!(action, Action::If(_) | Action::Loop(_)) {
            span = self.tokens.since(first);
        }
        named.into_iter().try_for_each(|(name, id)| self.show(name, id))?;
        Ok(Statement { action, span })
    }

    fn if_statement(&mut self, targets: Targets) -> Parsed<Action> {
        let (condition, then) = (self.operand(Some(Type::I1))?, self.block(targets)?);
        let absent = Block { statements: Vec::new(), exit: Exit { span: then.exit.span, ..Exit::default() } };
        let otherwise = if self.tokens.eat("else") { self.block(targets)? } else { absent };
        Ok(Action::If(Box::new(If { condition, then, otherwise, results: targets.yielded.into() })))
    }

    fn loop_statement(&mut self, results: &[ValueId]) -> Parsed<Action> {
        let (mut named, mut initial) = (Vec::new(), Values::new());
        while self.tokens.eat(if named.is_empty() { "(" } else { "," }) {
            let (name, id) = self.declared()?;
            self.tokens.expect("=")?;
            initial.push(self.operand(Some(self.program.values[id].ty))?);
            named.push((name, id));
        }
        if !named.is_empty() {
            self.tokens.expect(")")?;
        }
        let (outer, carried): (_, Values) = (self.in_order.len(), named.iter().map(|&(_, id)| id).collect());
        named.into_iter().try_for_each(|(name, id)| self.show(name, id))?;
        let body = self.block(Targets { yielded: &[], broken: results, continued: &carried })?;
        self.hide_from(outer);
        Ok(Action::Loop(Box::new(Loop { carried, initial, body, results: results.into() })))
    }

    fn op(&mut self, keyword: &'a str, ty: Type) -> Parsed<Op> {
        let (same, element, index) = (Some(ty), Some(ty.scalar().into()), Some(Type::I32));
        Ok(match keyword {
            "lane_id" => Op::LaneId,
            "wave_size" => Op::WaveSize,
            "is_helper" => Op::IsHelper,
            "copy" => Op::Copy(self.operand(same)?),
            "fma" => Op::Fma(self.operand(same)?, self.next_operand(same)?, self.next_operand(same)?),
            "select" => Op::Select {
                condition: self.operand(None)?,
                if_true: self.next_operand(same)?,
                if_false: self.next_operand(same)?,
            },
            "vector" => {
                let mut elements = Values::from_elem(self.operand(element)?, 1);
                while self.tokens.eat(",") {
                    elements.push(self.operand(element)?);
                }
                Op::Vector(elements)
            }
            "extract" => Op::Extract { vector: self.operand(None)?, index: self.element_index()? },
            "insert" => Op::Insert {
                vector: self.operand(None)?,
                index: self.element_index()?,
                element: self.next_operand(element)?,
            },
            "load" => Op::Load(self.address()?),
            "load_from" => Op::LoadFrom { address: self.address()?, lane: self.next_operand(index)? },
            "ballot" => Op::Ballot(self.operand(None)?),
            "first" => Op::First(self.operand(same)?),
            "shuffle" => Op::Shuffle { value: self.operand(same)?, lane: self.next_operand(index)? },
            _ if let Some(op) = Quad::from_keyword(keyword) => {
                Op::Quad { op, value: self.operand(same)?, index: self.element_index()? }
            }
            _ if let Some(over) = Over::from_keyword(keyword) => self.combination(over, ty)?,
            _ if let Some(op) = Unary::from_keyword(keyword) => Op::Unary(op, self.operand(same)?),
            _ if let Some(op) = Binary::from_keyword(keyword) => {
                Op::Binary(op, self.operand(same)?, self.next_operand(same)?)
            }
            _ if let Some(op) = Convert::from_keyword(keyword) => Op::Convert(op, self.operand(None)?),
            _ if let Some(op) = Vote::from_keyword(keyword) => Op::Vote(op, self.operand(None)?),
            _ if let Some(op) = Compare::from_keyword(keyword) => self.comparison(op)?,
            _ => return Err(self.tokens.error(keyword, format!("there is no operation `{keyword}`"))),
        })
    }

    fn combination(&mut self, over: Over, ty: Type) -> Parsed<Op> {
        let op = self.tokens.read("an operation such as `add`", Binary::from_keyword)?;
        let value = self.operand(Some(ty))?;
        let size = self.tokens.eat(",").then(|| self.tokens.read("a cluster's size", |it| it.parse().ok()));
        Ok(Op::Combine { over, op, value, cluster: size.transpose()?.unwrap_or(Op::WHOLE_WAVE) })
    }

    /// A literal takes the type of the other side, even if that comes later.
    fn comparison(&mut self, op: Compare) -> Parsed<Op> {
        let (a, (), b) = (self.raw()?, self.tokens.expect(",")?, self.raw()?);
        let ty = match (a, b) {
            (Raw::Value(id), _) | (_, Raw::Value(id)) => Some(self.program.values[id].ty),
            _ => None,
        };
        Ok(Op::Compare(op, self.typed(a, ty)?, self.typed(b, ty)?))
    }

    fn element_index(&mut self) -> Parsed<u8> {
        self.tokens.expect(",")?;
        self.tokens.read("an element's number", |it| it.parse().ok())
    }

    fn address(&mut self) -> Parsed<Address> {
        let buffer = self.tokens.read("a buffer's name", |it| self.buffers.get(it).copied())?;
        let ((), index, ()) = (self.tokens.expect("[")?, self.operand(None)?, self.tokens.expect("]")?);
        Ok(Address { buffer, index })
    }

    /// Reads `%name: uniform TYPE`. The value cannot be used yet.
    fn declared(&mut self) -> Parsed<(&'a str, ValueId)> {
        let name =
            self.tokens.read("a value's name", |it| (it.len() > 1 && it.starts_with('%')).then_some(it))?;
        self.tokens.expect(":")?;
        let uniform = self.tokens.eat("uniform");
        let id = self.program.values.push(Value::new(self.tokens.read("a type", Type::named)?, uniform));
        name[1..].clone_into(&mut self.program.names[id]);
        Ok((name, id))
    }

    fn show(&mut self, name: &'a str, id: ValueId) -> Parsed<()> {
        self.in_order.push(name);
        self.visible
            .insert(name, id)
            .map_or(Ok(()), |_| Err(self.tokens.error(name, format!("there is already a value {name}"))))
    }

    fn hide_from(&mut self, count: usize) {
        for name in self.in_order.drain(count..) {
            self.visible.remove(name);
        }
    }

    fn next_operand(&mut self, expected: Option<Type>) -> Parsed<ValueId> {
        self.tokens.expect(",")?;
        self.operand(expected)
    }

    fn operand(&mut self, expected: Option<Type>) -> Parsed<ValueId> {
        let raw = self.raw()?;
        self.typed(raw, expected)
    }

    fn raw(&mut self) -> Parsed<Raw<'a>> {
        let text = self.tokens.read("a value or a literal", |it| {
            (it.starts_with('%') || literal::is_literal(it)).then_some(it)
        })?;
        if text.starts_with('%') {
            let unknown = || self.tokens.error(text, format!("{text} is not defined here"));
            return self.visible.get(text).map(|&id| Raw::Value(id)).ok_or_else(unknown);
        }
        if !self.tokens.eat(":") {
            return Ok(Raw::Literal(text));
        }
        let ty = self.tokens.read("a scalar type", Scalar::from_keyword)?;
        self.typed(Raw::Literal(text), Some(ty.into())).map(Raw::Value)
    }

    fn typed(&mut self, raw: Raw, expected: Option<Type>) -> Parsed<ValueId> {
        let text = match raw {
            Raw::Value(id) => return Ok(id),
            Raw::Literal(text) => text,
        };
        let ty = expected.map_or_else(|| literal::natural_type(text), Type::scalar);
        let bits = literal::bits(text, ty)
            .ok_or_else(|| self.tokens.error(text, format!("`{text}` is not an {}", ty.keyword())))?;
        Ok(self.program.values.push(Value::literal(ty, bits)))
    }
}
