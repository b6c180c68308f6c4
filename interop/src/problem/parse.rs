//! From a file to its functions, and from names to what they stand for.
//!
//! A function is read in two passes. The first numbers all that is declared, so that any line may
//! name what a later one declares. The second reads the declarations by kind, and then the body.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Allocation, BankId, BlockId, ClassId, ClobberId, InstId, Location, Operation, Problem, ValueId,
};
use wavecheck_core::source::{ParseError, Span};

use super::line::{Line, Parsed, lines, number};
use super::{Function, MAGIC, Names, Spans, VERSION};

/// Whether `text` is meant as problems, of any version: its first word, after comments, says so.
pub fn is_problem(text: &str) -> bool {
    lines(text).next().is_some_and(|line| line.peek() == MAGIC)
}

/// Reads one function or more, and checks each with [`Problem::validate`].
pub fn parse(text: &str) -> Result<Vec<Function>, ParseError> {
    let mut lines = lines(text);
    let mut functions = Vec::new();
    while let Some(mut first) = lines.next() {
        first.read(&format!("`{MAGIC} {VERSION}`"), |it| (it == MAGIC).then_some(()))?;
        first.read(&format!("version {VERSION}"), |it| (it == VERSION).then_some(()))?;
        first.finish()?;
        let mut outline = Outline::default();
        // A compiler that crashes leaves half a function, which must not pass for a whole one.
        loop {
            match lines.next().filter(|line| line.peek() != MAGIC) {
                Some(line) if line.code == "end" => break,
                Some(line) => outline.add(line)?,
                None => return first.reject("this problem has no `end` line, so it may be cut short"),
            }
        }
        functions.push(outline.read(&first)?);
    }
    if functions.is_empty() {
        return Err(ParseError::new(
            0..0,
            format!("expected `{MAGIC} {VERSION}`, found the end of the file"),
        ));
    }
    Ok(functions)
}

/// The names of one kind of thing.
pub(super) struct Scope<'a, K> {
    kind: &'static str,
    ids: FxHashMap<&'a str, K>,
}

impl<'a, K: EntityRef> Scope<'a, K> {
    fn new(kind: &'static str) -> Self {
        Scope { kind, ids: FxHashMap::default() }
    }

    fn insert(&mut self, line: &Line, name: &'a str, id: K) -> Parsed<()> {
        let taken = |_| Err(line.error(name, format!("there is already a {} `{name}`", self.kind)));
        self.ids.insert(name, id).map_or(Ok(()), taken)
    }

    /// Gives `name` the next number.
    fn declare(&mut self, line: &Line, name: &'a str) -> Parsed<()> {
        self.insert(line, name, K::new(self.ids.len()))
    }

    fn get(&self, line: &Line, name: &str) -> Parsed<K> {
        let unknown = || line.error(name, format!("no {} `{name}` is declared", self.kind));
        self.ids.get(name).copied().ok_or_else(unknown)
    }

    /// Takes a name from `line`.
    pub(super) fn read(&self, line: &mut Line) -> Parsed<K> {
        if !line.peek().starts_with('%') {
            line.clone().name(&format!("the name of a {}", self.kind))?;
        }
        let name = line.take();
        self.get(line, name)
    }

    fn names(&self) -> SecondaryMap<K, String> {
        let mut names = SecondaryMap::new();
        self.ids.iter().for_each(|(&name, &id)| names[id] = name.to_owned());
        names
    }
}

pub(super) struct Scopes<'a> {
    pub(super) banks: Scope<'a, BankId>,
    pub(super) classes: Scope<'a, ClassId>,
    pub(super) clobbers: Scope<'a, ClobberId>,
    pub(super) values: Scope<'a, ValueId>,
    pub(super) blocks: Scope<'a, BlockId>,
    pub(super) labels: Scope<'a, InstId>,
}

impl Default for Scopes<'_> {
    fn default() -> Self {
        Scopes {
            banks: Scope::new("bank"),
            classes: Scope::new("class"),
            clobbers: Scope::new("clobber set"),
            values: Scope::new("value"),
            blocks: Scope::new("block"),
            labels: Scope::new("label"),
        }
    }
}

/// A line of the body, past the words that tell its kind.
pub(super) enum Statement<'a> {
    Block(Line<'a>),
    Inst { line: Line<'a>, masks: Vec<Line<'a>> },
    Edit(Line<'a>),
}

/// What the first pass finds. The declarations' lines are past their names.
#[derive(Default)]
struct Outline<'a> {
    function: Option<&'a str>,
    wave: Option<WaveSize>,
    scopes: Scopes<'a>,
    banks: Vec<(&'a str, Line<'a>)>,
    classes: Vec<Line<'a>>,
    clobbers: Vec<Line<'a>>,
    values: Vec<Line<'a>>,
    spill_areas: Vec<Line<'a>>,
    body: Vec<Statement<'a>>,
    insts: usize,
}

/// The state of the second pass.
pub(super) struct Parser<'a> {
    pub(super) scopes: Scopes<'a>,
    pub(super) operations: FxHashMap<&'a str, Operation>,
    pub(super) problem: Problem,
    pub(super) allocation: Allocation,
    pub(super) names: Names,
    pub(super) spans: Spans,
    /// Whether the text has a location, an edit or anything else that belongs to an allocation.
    pub(super) is_allocated: bool,
    /// The first operand that an allocation would have to give a location.
    pub(super) unassigned: Option<Span>,
}

impl<'a> Outline<'a> {
    fn add(&mut self, mut line: Line<'a>) -> Parsed<()> {
        let start = line.clone();
        let first = line.take();
        // The name of a function is free text, which may begin with `::`.
        if first != "function" && line.eat(":") {
            self.scopes.labels.insert(&line, start.clone().name("a label")?, InstId::new(self.insts))?;
            self.add_inst(line);
            return Ok(());
        }
        match first {
            "function" if self.function.is_none() => self.function = Some(line.code[first.len()..].trim()),
            "wave" if self.wave.is_none() => {
                self.wave = Some(line.read("8, 16, 32 or 64", |it| WaveSize::new(number(it)?))?);
                line.finish()?;
            }
            "function" | "wave" => return line.reject(format!("this problem already has a `{first}` line")),
            "bank" => {
                let name = declare(&mut self.scopes.banks, &mut line)?;
                self.banks.push((name, line));
            }
            "class" => declare(&mut self.scopes.classes, &mut line).map(|_| self.classes.push(line))?,
            "clobbers" => declare(&mut self.scopes.clobbers, &mut line).map(|_| self.clobbers.push(line))?,
            "value" => {
                let is_value = |it: &str| it.len() > 1 && it.starts_with('%');
                let name = line.read("a name such as `%x`", |it| is_value(it).then_some(it))?;
                self.scopes.values.declare(&line, name)?;
                self.values.push(line);
            }
            "spill-area" => self.spill_areas.push(line),
            "block" => {
                declare(&mut self.scopes.blocks, &mut line)?;
                self.body.push(Statement::Block(line));
            }
            "+" => self.body.push(Statement::Edit(line)),
            "mask" => match self.body.last_mut() {
                Some(Statement::Inst { masks, .. }) => masks.push(line),
                _ => return line.reject("a `mask` line belongs right after its instruction"),
            },
            "end" => line.finish()?,
            _ => self.add_inst(start),
        }
        Ok(())
    }

    fn add_inst(&mut self, line: Line<'a>) {
        self.insts += 1;
        self.body.push(Statement::Inst { line, masks: Vec::new() });
    }

    fn read(self, version: &Line) -> Parsed<Function> {
        let Some(wave) = self.wave else {
            return version.reject("this problem needs a line such as `wave 32`");
        };
        let names = Names {
            function: self.function.unwrap_or_default().to_owned(),
            classes: self.scopes.classes.names(),
            clobbers: self.scopes.clobbers.names(),
            values: self.scopes.values.names(),
            blocks: self.scopes.blocks.names(),
            ..Names::default()
        }
        .with_labels(self.scopes.labels.names());
        let mut parser = Parser {
            scopes: self.scopes,
            operations: FxHashMap::default(),
            problem: Problem::new(wave, PrimaryMap::new()),
            allocation: Allocation::default(),
            names,
            spans: Spans { function: version.whole(), ..Spans::default() },
            is_allocated: false,
            unassigned: None,
        };
        self.banks.into_iter().try_for_each(|(name, line)| parser.bank(name, line))?;
        self.classes.into_iter().try_for_each(|line| parser.class(line))?;
        self.clobbers.into_iter().try_for_each(|line| parser.clobbers(line))?;
        parser.values(self.values)?;
        parser.spill_areas(self.spill_areas)?;
        parser.body(self.body)?;
        parser.finish()
    }
}

fn declare<'a, K: EntityRef>(scope: &mut Scope<'a, K>, line: &mut Line<'a>) -> Parsed<&'a str> {
    let name = line.name("a name")?;
    scope.declare(line, name).map(|()| name)
}

impl Parser<'_> {
    fn finish(self) -> Parsed<Function> {
        let allocation = self.unassigned.is_none().then_some(self.allocation);
        let function = Function { problem: self.problem, allocation, names: self.names, spans: self.spans };
        function.problem.validate().map_err(|invalid| function.explain(&invalid))?;
        match self.unassigned.filter(|_| self.is_allocated) {
            Some(span) => Err(ParseError::new(span, "this operand needs a location, such as `@v0`")),
            None => Ok(function),
        }
    }

    /// The inverse of [`Location::name`].
    pub(super) fn location(&self, line: &mut Line) -> Parsed<Location> {
        const WANTED: &str = "a location such as `v7`, `v7+2`, `v7.lane3` or `v.slot16`";
        let text = line.peek();
        let rest = text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        let prefix = &text[..text.len() - rest.len()];
        if prefix.is_empty() || rest.is_empty() {
            return Err(line.expected(WANTED));
        }
        let bank = self.scopes.banks.get(line, prefix)?;
        let register_bytes = self.problem.banks[bank].register_bytes;
        let offset = |text: &str| {
            let (register, byte) = text.split_once('+').unwrap_or((text, "0"));
            let byte = number::<u16>(byte).filter(|&byte| byte < register_bytes)?;
            number::<u16>(register)?.checked_mul(register_bytes)?.checked_add(byte)
        };
        line.read(WANTED, |_| {
            Some(match (rest.strip_prefix(".slot"), rest.split_once(".lane")) {
                (Some(offset), _) => Location::Slot { bank, offset: number(offset)? },
                (_, Some((at, lane))) => Location::Lane { bank, offset: offset(at)?, lane: number(lane)? },
                _ => Location::Register { bank, offset: offset(rest)? },
            })
        })
    }

    /// The byte offset of a register that must be one of `bank`.
    pub(super) fn register_in(&self, bank: BankId, line: &mut Line) -> Parsed<u16> {
        let before = line.clone();
        match self.location(line)? {
            Location::Register { bank: named, offset } if named == bank => Ok(offset),
            _ => Err(before.expected(&format!("a register of bank `{}`", self.problem.banks[bank].prefix))),
        }
    }
}
