//! Reads a function's `body`, one instruction a line, as LLVM's `MIParser` does.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{
    Block, Body, Exit, Flags, Inst, LiveIn, NamedClass, Opcode, Operand, OperandKind, Register,
    RegisterOperand, Role, Traits,
};
use wavecheck_core::source::{ParseError, Span};

use super::header::Header;
use super::yaml::{Field, split_line};
use super::{memory, register};

/// Tables are indexed by the numbers of virtual registers, so those have a limit.
const MAX_VIRTUAL_REGISTERS: u32 = 1 << 23;

/// The words that start an [`OperandKind::Annotation`].
const ANNOTATIONS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "mmra",
    "pcsections",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "cfi-type",
    "deactivation-symbol",
];

/// `file` is the whole text, of which the fields are slices.
pub(super) fn read_body<'a>(
    file: &'a str,
    header: &Header<'a, '_>,
    body: Field<'a>,
) -> Result<Body<'a>, ParseError> {
    let objects = header.field("stack").into_iter().flat_map(Field::records);
    let object_names = objects.filter_map(|it| Some((it.get("id")?, it.string("name")?.len()))).collect();
    let mut reader = Reader { file, object_names, ..Reader::default() };
    for record in header.field("registers").into_iter().flat_map(Field::records) {
        let (Some(id), Some(class)) = (record.get("id"), record.get("class")) else {
            return Err(reader.error(record.0, "a virtual register needs an `id` and a `class`"));
        };
        let number = reader.virtual_number(id)?;
        reader.set_class(number, class);
    }
    let (_, mut rest) = split_line(body.value);
    // About what llc's lines hold, so that the tables seldom move.
    reader.body.insts.reserve(rest.len() / 64);
    reader.body.operands.reserve(rest.len() / 14);
    while !rest.is_empty() {
        let line;
        (line, rest) = split_line(rest);
        reader.line(line.trim_ascii())?;
    }
    if let Some(head) = reader.open_bundle {
        return Err(reader.error(head, "this bundle is never closed"));
    }
    if reader.body.blocks.is_empty() {
        return Err(reader.error(body.key, "the body has no block"));
    }
    reader.link_blocks()?;
    reader.number_named_registers();
    reader.body.call_masks = reader.call_masks.texts.iter().map(|text| header.call_mask(text)).collect();
    let class = |&name| NamedClass { name, class: register::class(name) };
    reader.body.classes = reader.classes.texts.iter().map(class).collect();
    Ok(reader.body)
}

#[derive(Default)]
struct Reader<'a> {
    file: &'a str,
    body: Body<'a>,
    open_bundle: Option<&'a str>,
    /// The operands that hold a block's number until all positions are known, each with its block.
    block_operands: Vec<(usize, usize)>,
    /// How long the name of each stack object is. llc prints it with no quotes, whatever is in it.
    object_names: FxHashMap<&'a str, usize>,
    /// The index in [`Body::named`] of each virtual register that goes by a name, and its class.
    named: FxHashMap<&'a str, (u32, Option<u32>)>,
    classes: Interner<'a>,
    call_masks: Interner<'a>,
}

/// Numbers texts in the order in which they first come.
#[derive(Default)]
struct Interner<'a> {
    texts: Vec<&'a str>,
    indices: FxHashMap<&'a str, u32>,
}

impl<'a> Interner<'a> {
    fn index(&mut self, text: &'a str) -> u32 {
        *self.indices.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len() as u32 - 1
        })
    }
}

impl<'a> Reader<'a> {
    #[cold]
    fn error(&self, place: &str, message: impl Into<String>) -> ParseError {
        ParseError::new(Span::of(place, self.file), message)
    }

    fn line(&mut self, line: &'a str) -> Result<(), ParseError> {
        if line.is_empty() || line.starts_with([';', '#']) {
            return Ok(());
        }
        let next = self.body.insts.len();
        if let Some(name) = line.strip_prefix("bb.") {
            let number = self.number(digits(name).0, line)?;
            self.body.blocks.push(Block { number, label: line, insts: next..next, ..Block::default() });
            return Ok(());
        }
        let Some(block) = self.body.blocks.len().checked_sub(1) else {
            return Err(self.error(line, "expected a block's label, such as `bb.0:`"));
        };
        if line.starts_with("successors:") {
            self.body.blocks[block].successors_line = Some(line);
        } else if let Some(list) = line.strip_prefix("liveins:") {
            for item in items(list) {
                let name = item.strip_prefix('$').map_or("", |name| word(name).0);
                let register =
                    register::physical(name).ok_or_else(|| self.error(item, "unknown register"))?;
                let halves = item.split_once(":0x").and_then(|(_, mask)| u64::from_str_radix(mask, 16).ok());
                self.body.blocks[block].live_ins.push(LiveIn { text: item, register, halves });
            }
        } else if line == "}" {
            self.open_bundle.take().ok_or_else(|| self.error(line, "no bundle is open"))?;
        } else {
            self.instruction(line)?;
            self.body.blocks[block].insts.end = next + 1;
        }
        Ok(())
    }

    fn instruction(&mut self, line: &'a str) -> Result<(), ParseError> {
        let first = self.body.operands.len() as u32;
        let mut rest = line;
        while let Some(after) = self.register(rest, Flags::DEF | Flags::LEADING)? {
            let after = after.trim_ascii_start();
            rest = after.get(1..).unwrap_or(after).trim_ascii_start();
            match after.as_bytes().first() {
                Some(b',') => {}
                Some(b'=') => break,
                _ => return Err(self.error(after, "expected `,` or `=` after a result")),
            }
        }
        // Flags such as `nuw` and `frame-setup` are in lower case, and no opcode is.
        let mut is_frame_setup = false;
        let name = loop {
            let (name, after) = word(rest);
            match name.as_bytes().first() {
                Some(b'A'..=b'Z') => break name,
                Some(b'a'..=b'z') => is_frame_setup |= name == "frame-setup",
                _ => return Err(self.error(rest, "expected an opcode")),
            }
            rest = after.trim_ascii_start();
        };
        let (opcode, is_bundled) = (Opcode::named(name), self.open_bundle.is_some());
        let rest = self.operands(opcode, rest[name.len()..].trim_ascii_start())?;
        if rest.ends_with('{') {
            self.open_bundle = Some(line);
        }
        let (operands, accesses) = (first..self.body.operands.len() as u32, self.accesses(rest));
        self.body.insts.push(Inst {
            text: line,
            name,
            opcode,
            is_bundled,
            is_frame_setup,
            operands,
            accesses,
        });
        Ok(())
    }

    /// Reads the memory operands that start `text`, if any do.
    fn accesses(&mut self, text: &'a str) -> Range<u32> {
        let first = self.body.accesses.len() as u32;
        let mut next = text.strip_prefix("::");
        while let Some(list) = next {
            let (access, rest) = list.split_at(operand_length(list).unwrap_or(list.len()));
            self.body.accesses.push(memory::access(access.trim_ascii()));
            next = rest.strip_prefix(',');
        }
        first..self.body.accesses.len() as u32
    }

    /// Reads the operands after an opcode, and gives what follows them.
    fn operands(&mut self, opcode: Opcode, mut rest: &'a str) -> Result<&'a str, ParseError> {
        let is_end = |rest: &str| matches!(rest.as_bytes(), [] | [b':', b':', ..] | [b'{' | b';', ..]);
        if is_end(rest) {
            return Ok(rest);
        }
        // GlobalISel may give a call an IR value as its callee's symbol, which prints as a register does.
        let is_call = matches!(opcode.role, Role::Call | Role::Return(Exit::TailCall));
        let symbol = is_call.then_some(
            self.body.operands.len() + 1 + usize::from(opcode.traits.contains(Traits::RESTORES_EXEC)),
        );
        loop {
            let is_symbol = symbol == Some(self.body.operands.len()) && rest.starts_with('%');
            rest = match if is_symbol { None } else { self.register(rest, Flags::empty())? } {
                Some(after) => after,
                None => self.other_operand(rest)?,
            };
            rest = rest.trim_ascii_start();
            match rest.strip_prefix(',') {
                Some(next) => rest = next.trim_ascii_start(),
                None if is_end(rest) => return Ok(rest),
                None => return Err(self.error(rest, "expected `,` between operands")),
            }
        }
    }

    /// If `text` starts with a register operand, reads it and gives what follows.
    fn register(&mut self, text: &'a str, mut flags: Flags) -> Result<Option<&'a str>, ParseError> {
        let mut rest = text;
        let (register, after) = loop {
            match rest.as_bytes() {
                [b'%', first, ..] if first.is_ascii_digit() || names_register(&rest[1..]) => {
                    break self.virtual_register(&rest[1..])?;
                }
                [b'$', ..] => {
                    let (name, after) = word(&rest[1..]);
                    let physical = register::physical(name).ok_or_else(|| {
                        self.error(&rest[..=name.len()], format!("unknown register `${name}`"))
                    })?;
                    break (Register::Physical(physical), after);
                }
                [b'a'..=b'z', ..] if let (Some(flag), after) = register_flag(rest) => {
                    flags |= flag;
                    rest = after.trim_ascii_start();
                }
                _ if rest.len() == text.len() => return Ok(None),
                _ => {
                    return Err(self.error(rest, "expected a register after these flags"));
                }
            }
        };
        // A type, as in `%1(p4)`, or `(tied-def 3)`.
        let mut after = after;
        while after.starts_with('(') {
            flags.set(Flags::TIED, after.starts_with("(tied-def") || flags.contains(Flags::TIED));
            after = after.split_once(')').ok_or_else(|| self.error(after, "this `(` is never closed"))?.1;
        }
        let kind = OperandKind::Register(RegisterOperand { register, flags });
        self.body.operands.push(Operand { text: &text[..text.len() - after.len()], kind });
        Ok(Some(after))
    }

    /// Reads the `7.sub0:vreg_64` after a `%`.
    fn virtual_register(&mut self, text: &'a str) -> Result<(Register, &'a str), ParseError> {
        let (name, mut rest) = word(text);
        let is_named = !name.starts_with(|it: char| it.is_ascii_digit());
        let number =
            if is_named { MAX_VIRTUAL_REGISTERS + self.named(name).0 } else { self.virtual_number(name)? };
        let mut part = None;
        if let Some(index) = rest.strip_prefix('.') {
            let name;
            (name, rest) = word(index);
            part = Some(register::subregister(name).ok_or_else(|| self.error(name, "unknown subregister"))?);
        }
        if let Some(class) = rest.strip_prefix(':') {
            let class_name;
            (class_name, rest) = word(class);
            if is_named {
                self.named(name).1 = Some(self.classes.index(class_name));
            } else {
                self.set_class(number, class_name);
            }
        }
        Ok((Register::Virtual { number, part }, rest))
    }

    fn named(&mut self, name: &'a str) -> &mut (u32, Option<u32>) {
        self.named.entry(name).or_insert_with(|| {
            self.body.named.push(name);
            (self.body.named.len() as u32 - 1, None)
        })
    }

    /// Until all numbered registers are known, those with names are counted from [`MAX_VIRTUAL_REGISTERS`].
    fn number_named_registers(&mut self) {
        let Body { operands, virtual_classes: classes, named, .. } = &mut self.body;
        if named.is_empty() {
            return;
        }
        let mut numbers = Vec::from_iter(operands.iter_mut().filter_map(|operand| match &mut operand.kind {
            OperandKind::Register(RegisterOperand { register: Register::Virtual { number, .. }, .. }) => {
                Some(number)
            }
            _ => None,
        }));
        let numbered = numbers.iter().map(|it| **it).filter(|&it| it < MAX_VIRTUAL_REGISTERS);
        let first = numbered.map(|it| it + 1).fold(classes.len() as u32, u32::max);
        numbers.retain(|it| **it >= MAX_VIRTUAL_REGISTERS);
        numbers.into_iter().for_each(|it| *it = *it - MAX_VIRTUAL_REGISTERS + first);
        classes.resize(first as usize, None);
        classes.extend(named.iter().map(|name| self.named[name].1));
    }

    /// The length of the `%stack.0.name` that starts `text`, if a stack object with a name does.
    fn named_object_length(&self, text: &str) -> Option<usize> {
        let (number, rest) = digits(text.strip_prefix("%stack.")?);
        let after = rest.strip_prefix('.')?.get(*self.object_names.get(number)?..)?;
        Some(text.len() - after.len()).filter(|_| after.is_empty() || after.starts_with([',', ' ']))
    }

    fn other_operand(&mut self, rest: &'a str) -> Result<&'a str, ParseError> {
        let length = self
            .named_object_length(rest)
            .or_else(|| operand_length(rest))
            .ok_or_else(|| self.error(rest, "a quote or bracket is never closed"))?;
        let text = rest[..length].trim_ascii_end();
        let numbered = |prefix| text.strip_prefix(prefix).map(|after| self.number(digits(after).0, text));
        let kind = match text.as_bytes() {
            [] => return Err(self.error(rest, "expected an operand")),
            // The flags of inline assembly have a comment after them.
            [b'-' | b'0'..=b'9', ..] => split_while(text, |it| it != b' ')
                .0
                .parse()
                .map_or(OperandKind::Other, OperandKind::Immediate),
            [b'!', ..] => OperandKind::Metadata,
            _ if let Some(number) = numbered("%stack.") => OperandKind::Stack(number?),
            _ if let Some(number) = numbered("%fixed-stack.") => OperandKind::FixedStack(number?),
            _ if let Some(number) = numbered("%bb.") => {
                let number = number?;
                self.block_operands.push((self.body.operands.len(), self.body.blocks.len() - 1));
                OperandKind::Block(number)
            }
            _ if let Some(part) = text.strip_prefix("%subreg.").and_then(register::subregister) => {
                OperandKind::Subregister(part)
            }
            _ if ["csr_", "amdgpu_", "CustomRegMask"].iter().any(|p| text.starts_with(p)) => {
                OperandKind::CallMask(self.call_masks.index(text))
            }
            _ if ANNOTATIONS.contains(&word(text).0) => OperandKind::Annotation,
            _ => OperandKind::Other,
        };
        self.body.operands.push(Operand { text, kind });
        Ok(&rest[length..])
    }

    fn number(&self, digits: &str, place: &str) -> Result<u32, ParseError> {
        digits.parse().map_err(|_| self.error(place, "expected a number of at most 32 bits"))
    }

    fn virtual_number(&self, digits: &str) -> Result<u32, ParseError> {
        (digits.parse().ok().filter(|number| *number < MAX_VIRTUAL_REGISTERS)).ok_or_else(|| {
            self.error(digits, format!("a virtual register's number must be below {MAX_VIRTUAL_REGISTERS}"))
        })
    }

    fn set_class(&mut self, number: u32, class: &'a str) {
        let (classes, index) = (&mut self.body.virtual_classes, number as usize);
        if classes.len() <= index {
            classes.resize(index + 1, None);
        }
        classes[index] = Some(self.classes.index(class));
    }

    /// Turns the numbers of blocks into positions, and finds each block's successors.
    fn link_blocks(&mut self) -> Result<(), ParseError> {
        let mut positions = FxHashMap::default();
        for (position, block) in self.body.blocks.iter().enumerate() {
            if positions.insert(block.number, position).is_some() {
                return Err(self.error(block.label, format!("there is already a bb.{}", block.number)));
            }
        }
        let file = self.file;
        let position = |text: &str| {
            let number = text.strip_prefix("%bb.").and_then(|after| digits(after).0.parse().ok());
            let missing = || ParseError::new(Span::of(text, file), "this function has no such block");
            number.and_then(|number| positions.get(&number).copied()).ok_or_else(missing)
        };
        let Body { blocks, insts, operands, .. } = &mut self.body;
        for &(operand, block) in &self.block_operands {
            let target = position(operands[operand].text)?;
            operands[operand].kind = OperandKind::Block(target as u32);
            blocks[block].successors.push(target);
        }
        let count = blocks.len();
        for (index, block) in blocks.iter_mut().enumerate() {
            if let Some((_, list)) = block.successors_line.and_then(|line| line.split_once(':')) {
                block.successors = items(list).map(position).collect::<Result<_, _>>()?;
            } else if index + 1 < count
                && insts[block.insts.clone()].last().is_none_or(|last| last.role().falls_through())
            {
                // With no list, LLVM takes the blocks that are named and the one that comes next.
                block.successors.push(index + 1);
            }
            block.successors.dedup();
        }
        Ok(())
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim_ascii).filter(|item| !item.is_empty())
}

fn split_while(text: &str, belongs: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !belongs(byte)).unwrap_or(text.len()))
}

fn digits(text: &str) -> (&str, &str) {
    split_while(text, |byte| byte.is_ascii_digit())
}

fn word(text: &str) -> (&str, &str) {
    split_while(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

/// Whether what follows a `%` is the name of a virtual register, and not a reference such as `%stack.0`.
fn names_register(text: &str) -> bool {
    const REFERENCES: [&str; 8] =
        ["stack", "bb", "fixed-stack", "ir", "ir-block", "const", "jump-table", "subreg"];
    let (name, rest) = word(text);
    !(name.is_empty() || rest.starts_with('.') && REFERENCES.contains(&name))
}

fn register_flag(text: &str) -> (Option<Flags>, &str) {
    let (name, after) = word(text);
    let flag = match name {
        "implicit" => Flags::IMPLICIT,
        "implicit-def" => Flags::IMPLICIT | Flags::DEF,
        "def" => Flags::DEF,
        "undef" => Flags::UNDEF,
        "dead" => Flags::DEAD,
        "killed" => Flags::KILLED,
        "early-clobber" => Flags::EARLY_CLOBBER,
        "internal" => Flags::INTERNAL,
        "renamable" => Flags::RENAMABLE,
        "debug-use" => Flags::DEBUG,
        _ => return (None, after),
    };
    (Some(flag), after)
}

/// How far an operand reaches, over any strings, brackets and comments in it.
fn operand_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match &bytes[at..] {
            [] => return (depth == 0).then_some(at),
            [b',' | b'{' | b';', ..] | [b':', b':', ..] if depth == 0 => return Some(at),
            [b'(', ..] => depth += 1,
            [b')', ..] => depth = depth.checked_sub(1)?,
            // A quote inside a string is printed as `\22`.
            [b'"', inside @ ..] => at += 1 + memchr::memchr(b'"', inside)?,
            [b'/', b'*', inside @ ..] => at += 3 + memchr::memmem::find(inside, b"*/")?,
            _ => {}
        }
        at += 1;
    }
}
