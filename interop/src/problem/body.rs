//! The lines of blocks, instructions and edits.

use smallvec::SmallVec;
use wavecheck_core::problem::{
    BankId, BlockId, Constraint, Decision, Edit, Kind, Lanes, Location, Operand, Operation, Part, Stride,
};
use wavecheck_core::source::{ParseError, Span};

use super::keywords::{ACCESSES, DECISIONS};
use super::line::{Line, Parsed, number};
use super::mask;
use super::parse::{Parser, Statement};

type Edges = SmallVec<[BlockId; 2]>;

/// A block whose instructions are being read.
struct OpenBlock {
    span: Span,
    successors: Edges,
    lane_successors: Edges,
    /// Whether its branch has been read.
    is_terminated: bool,
}

/// An operand with what the line says beside it.
struct Written<'a> {
    operand: Operand,
    span: Span,
    location: Option<Location>,
    /// The line at the argument of `tied`, which may name an operand further on.
    tie: Option<Line<'a>>,
}

impl<'a> Parser<'a> {
    pub(super) fn body(&mut self, statements: Vec<Statement<'a>>) -> Parsed<()> {
        let mut open = None;
        for statement in statements {
            match statement {
                Statement::Block(line) => {
                    open.map_or(Ok(()), |block| self.close(block))?;
                    open = Some(self.block(line)?);
                }
                Statement::Inst { mut line, masks } => {
                    let kind = self.kind(&mut line, open.as_mut())?;
                    self.inst(kind, line, masks)?;
                }
                Statement::Edit(mut line) => {
                    inside(&line, open.as_mut())?;
                    let edit = self.edit(&mut line)?;
                    line.finish()?;
                    self.allocation.edits.push((self.problem.insts().next_key(), edit));
                    self.spans.edits.push(line.whole());
                    self.is_allocated = true;
                }
            }
        }
        open.map_or(Ok(()), |block| self.close(block))
    }

    fn block(&self, mut line: Line) -> Parsed<OpenBlock> {
        let (mut successors, mut lane_successors) = (Edges::new(), None);
        line.attributes(&["successors", "lane-successors"], 0, |line, attribute| {
            let edges = line.arguments(|line| self.scopes.blocks.read(line))?.into();
            match attribute {
                "successors" => successors = edges,
                _ => lane_successors = Some(edges),
            }
            Ok(())
        })?;
        line.finish()?;
        let lane_successors = lane_successors.unwrap_or_else(|| successors.clone());
        Ok(OpenBlock { span: line.whole(), successors, lane_successors, is_terminated: false })
    }

    fn close(&mut self, block: OpenBlock) -> Parsed<()> {
        if !block.is_terminated {
            return Err(ParseError::new(block.span, "this block does not end with `branch` or `return`"));
        }
        let id = self.problem.end_block();
        self.problem.blocks[id].successors = block.successors;
        self.problem.blocks[id].lane_successors = block.lane_successors;
        self.spans.blocks[id] = block.span;
        Ok(())
    }

    fn kind(&mut self, line: &mut Line<'a>, block: Option<&mut OpenBlock>) -> Parsed<Kind> {
        const WANTED: &str =
            "a declaration, or `inst`, `pure`, `call`, `copy`, `undef`, `branch` or `return`";
        let before = line.clone();
        let keyword = line.take();
        let kind = match keyword {
            "inst" => Kind::Opaque,
            "pure" => Kind::Pure(self.operation(line.argument(|line| line.name("a name for its function"))?)),
            "call" => Kind::Call(line.argument(|line| self.scopes.clobbers.read(line))?),
            "copy" => Kind::Copy,
            "undef" => Kind::Undefine,
            "branch" if line.peek() == "(" => Kind::Branch(line.argument(|line| line.keyword(&DECISIONS))?),
            "branch" | "return" => Kind::Branch(Decision::Opaque),
            _ => return Err(before.expected(WANTED)),
        };
        let block = inside(line, block)?;
        block.is_terminated = matches!(kind, Kind::Branch(_));
        // Forgotten edges would leave code unreachable, where any allocation holds.
        match (keyword, block.successors.is_empty()) {
            ("branch", true) => {
                line.reject("this block has no `successors(...)`: give them, or write `return`")
            }
            ("return", false) => line.reject("this block has successors, so it ends with `branch`"),
            _ => Ok(kind),
        }
    }

    fn operation(&mut self, name: &'a str) -> Operation {
        *self.operations.entry(name).or_insert_with(|| {
            self.names.operations.push(name.to_owned());
            Operation(self.names.operations.len() as u32 - 1)
        })
    }

    fn inst(&mut self, kind: Kind, mut line: Line<'a>, masks: Vec<Line>) -> Parsed<()> {
        let is_omitted = line.eat("omitted");
        let written = line.list("", |line| self.operand(line))?;
        if written.len() > u16::MAX.into() {
            return line.reject("an instruction has at most 65535 operands");
        }
        let mut operands: Vec<Operand> = written.iter().map(|it| it.operand).collect();
        let has_locations = kind.is_code() && !is_omitted;
        for (index, Written { span, location, tie, .. }) in written.into_iter().enumerate() {
            if let Some(mut tie) = tie {
                operands[index].constraint =
                    Constraint::Tied(self.operand_index(&mut tie, &operands, false)?);
            }
            match (location, has_locations) {
                (Some(_), false) => {
                    let why = "this instruction becomes no code, so its operands have no location";
                    return Err(ParseError::new(span, format!("{why}: give any move as a `+ move` line")));
                }
                (None, true) => self.unassigned = self.unassigned.or(Some(span)),
                _ => self.is_allocated |= location.is_some(),
            }
            self.allocation.locations.push(location);
            self.spans.operands.push(span);
        }
        let effect = |line| mask::parse(line, |line, writes| self.operand_index(line, &operands, writes));
        let effects = masks.into_iter().map(effect).collect::<Parsed<Vec<_>>>()?;
        let inst = self.problem.push(kind, &operands, &effects);
        if is_omitted {
            self.allocation.omitted.insert(inst);
            self.is_allocated = true;
        }
        self.spans.insts[inst] = line.whole();
        line.comment.clone_into(&mut self.names.comments[inst]);
        Ok(())
    }

    /// `ACCESS %VALUE[:CONSTRAINT] ATTRIBUTES`
    fn operand(&self, line: &mut Line<'a>) -> Parsed<Written<'a>> {
        let first = line.peek();
        let (access, id) = (line.keyword(&ACCESSES)?, self.scopes.values.read(line)?);
        let value = self.problem.values[id];
        let (constraint, tie) =
            if line.eat(":") { self.constraint(line, value.bank)? } else { (Constraint::None, None) };
        let (mut operand, mut location) =
            (Operand::new(access, Part::new(id, 0, value.bytes), constraint), None);
        let attributes = ["@", "bytes", "all-lanes", "fresh", "excess-bytes", "stride"];
        line.attributes(&attributes, 0, |line, attribute| {
            match attribute {
                "@" => location = Some(self.location(line)?),
                "bytes" => (operand.part.offset, operand.part.bytes) = line.argument(byte_range)?,
                "all-lanes" => operand.lanes = Lanes::All,
                "fresh" => operand.fresh = true,
                "excess-bytes" => operand.excess = line.argument(Line::u8)?,
                _ => operand.stride = Some(line.argument(stride)?),
            }
            Ok(())
        })?;
        Ok(Written { operand, span: line.since(first), location, tie })
    }

    fn constraint(&self, line: &mut Line<'a>, bank: BankId) -> Parsed<(Constraint, Option<Line<'a>>)> {
        let mut ahead = line.clone();
        let constraint = match (ahead.take(), ahead.peek()) {
            ("fixed", "(") => (Constraint::Fixed(ahead.argument(|line| self.register_in(bank, line))?), None),
            ("tied", "(") => {
                let skip = |line: &mut Line<'a>| Ok((line.clone(), line.take()).0);
                (Constraint::None, Some(ahead.argument(skip)?))
            }
            _ => return Ok((Constraint::Class(self.scopes.classes.read(line)?), None)),
        };
        *line = ahead;
        Ok(constraint)
    }

    /// Reads `$INDEX`, or the name of a value that just one of the writes, or of the other operands, has.
    fn operand_index(&self, line: &mut Line, operands: &[Operand], writes: bool) -> Parsed<u16> {
        let name = line.peek();
        if !name.starts_with('%') {
            let index =
                |it: &str| number(it.strip_prefix('$')?).filter(|&it: &u16| operands.len() > it.into());
            return line.read("one of the instruction's operands, such as `%x` or `$0`", index);
        }
        let value = self.scopes.values.read(line)?;
        let is_meant = |it: &Operand| it.part.value == value && it.access.writes() == writes;
        let mut meant = (0..).zip(operands).filter(|(_, it)| is_meant(it)).map(|(index, _)| index);
        let role = if writes { "def" } else { "use" };
        match (meant.next(), meant.next()) {
            (Some(index), None) => Ok(index),
            (None, _) => Err(line.error(name, format!("the instruction has no {role} of `{name}`"))),
            (Some(first), Some(second)) => Err(line.error(
                name,
                format!(
                    "the instruction has more than one {role} of `{name}`: write `${first}` or `${second}`"
                ),
            )),
        }
    }

    fn edit(&self, line: &mut Line) -> Parsed<Edit> {
        let before = line.clone();
        match line.take() {
            "move" => {
                let (to, (), from) = (self.location(line)?, line.expect("<-")?, self.location(line)?);
                extent(line).map(|(bytes, lanes)| Edit::Move { to, from, bytes, lanes })
            }
            "swap" => {
                let bank = self.location(&mut line.clone())?.bank();
                let offsets =
                    [self.register_in(bank, line)?, line.after_comma(|it| self.register_in(bank, it))?];
                extent(line).map(|(bytes, lanes)| Edit::Swap { bank, offsets, bytes, lanes })
            }
            "clobber" => {
                let at = self.location(line)?;
                extent(line).map(|(bytes, lanes)| Edit::Destroy { at, bytes, lanes })
            }
            "remat" => {
                let inst = self.scopes.labels.read(line)?;
                let locations = line.list("", |line| line.expect("@").and_then(|()| self.location(line)))?;
                Ok(Edit::Rematerialize { inst, locations: locations.into() })
            }
            _ => Err(before.expected("`move`, `swap`, `clobber` or `remat`")),
        }
    }
}

/// The block that `line` is in.
fn inside<'b>(line: &Line, block: Option<&'b mut OpenBlock>) -> Parsed<&'b mut OpenBlock> {
    match block {
        Some(block) if !block.is_terminated => Ok(block),
        Some(_) => {
            line.reject("this comes after the block's `branch` or `return`, which must be its last line")
        }
        None => line.reject("this comes before the first `block` line"),
    }
}

/// `START..END`, as an offset and a size.
fn byte_range(line: &mut Line) -> Parsed<(u16, u16)> {
    line.read("a range of bytes such as `4..8`", |text| {
        let (start, end) = text.split_once("..")?;
        let start = number(start)?;
        Some((start, number::<u16>(end)?.checked_sub(start)?))
    })
}

fn stride(line: &mut Line) -> Parsed<Stride> {
    Ok(Stride {
        element: line.u8()?,
        pitch: line.after_comma(Line::u8)?,
        first_lane: line.after_comma(Line::u8)?,
    })
}

/// The bytes and the lanes that an edit touches.
fn extent(line: &mut Line) -> Parsed<(u16, Lanes)> {
    let (mut bytes, mut lanes) = (0, Lanes::Running);
    line.attributes(&["bytes", "all-lanes"], 1, |line, attribute| {
        match attribute {
            "bytes" => bytes = line.argument(Line::u16)?,
            _ => lanes = Lanes::All,
        }
        Ok(())
    })?;
    Ok((bytes, lanes))
}
