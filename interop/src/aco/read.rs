//! Reads one of ACO's dumps.

use rustc_hash::FxHashMap;
pub(super) use wavecheck_amd::aco::{EXEC, FIRST_VGPR, M0, NULL, SCC, VCC};
use wavecheck_core::source::{ParseError, Span};

use super::opcode::{Opcode, Role};

const STAGE: &str = "ACO shader stage: ";
const NAMED: [(&str, u16); 9] = [
    ("vcc", VCC),
    ("vcc_lo", VCC),
    ("vcc_hi", VCC + 1),
    ("m0", M0),
    ("null", NULL),
    ("exec", EXEC),
    ("exec_lo", EXEC),
    ("exec_hi", EXEC + 1),
    ("scc", SCC),
];

pub struct Shader<'a> {
    /// The allocator's input, if the log has it.
    pub before: Option<Dump<'a>>,
    pub after: Dump<'a>,
    /// The log from the end of the shader before to the allocator's input, and from its output to the next shader.
    pub(super) earlier: &'a str,
    pub(super) later: &'a str,
}

pub struct Dump<'a> {
    pub(super) file: &'a str,
    pub(super) heading: &'a str,
    /// As ACO names it.
    pub(super) stage: &'a str,
    pub(super) blocks: Vec<Block<'a>>,
}

#[derive(Default)]
pub(super) struct Block<'a> {
    pub(super) logical_predecessors: Vec<usize>,
    pub(super) linear_predecessors: Vec<usize>,
    /// A list, with commas.
    pub(super) kinds: &'a str,
    pub(super) insts: Vec<Inst<'a>>,
}

pub(super) struct Inst<'a> {
    pub(super) text: &'a str,
    pub(super) name: &'a str,
    pub(super) opcode: Opcode,
    pub(super) results: Vec<(Class, Temp)>,
    /// None for a constant, and for what is undefined.
    pub(super) operands: Vec<Option<Temp>>,
}

/// A name in SSA form. Number 0 is only a register.
#[derive(Clone, Copy)]
pub(super) struct Temp {
    pub(super) number: u32,
    /// Its register, as the byte at which it starts, counted over all of ACO's registers.
    pub(super) byte_offset: Option<u16>,
    pub(super) is_late: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class {
    pub(super) is_vector: bool,
    /// A linear VGPR belongs to the whole wave.
    pub(super) is_linear: bool,
    pub(super) bytes: u16,
}

impl<'a> Dump<'a> {
    pub fn instructions(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).sum()
    }

    pub(super) fn insts(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Whether it has every block that it names, and ends the program.
    pub(super) fn is_whole(&self) -> bool {
        let mut predecessors = self
            .blocks
            .iter()
            .flat_map(|block| block.logical_predecessors.iter().chain(&block.linear_predecessors));
        let ends = |block: &Block| block.insts.iter().any(|inst| inst.opcode.role == Role::End);
        predecessors.all(|&it| it < self.blocks.len()) && self.blocks.last().is_some_and(ends)
    }

    /// The error of a dump whose problem is not valid.
    pub(super) fn impossible(&self, reason: &str) -> ParseError {
        self.error(self.heading, &format!("ACO could not have printed this: {reason}"))
    }

    pub(super) fn error(&self, culprit: &str, message: &str) -> ParseError {
        ParseError::new(Span::of(culprit, self.file), message)
    }
}

impl Inst<'_> {
    pub(super) fn operand_text(&self, n: usize) -> &str {
        self.text.split_once(self.name).and_then(|(_, rest)| rest.split(", ").nth(n)).unwrap_or_default()
    }
}

/// Reads the dump under `heading`, up to an empty line.
pub(super) fn dump<'a>(
    file: &'a str,
    heading: &'a str,
    lines: &mut impl Iterator<Item = &'a str>,
) -> Result<Dump<'a>, ParseError> {
    let mut dump = Dump { file, heading, stage: "", blocks: Vec::new() };
    let mut opcodes = FxHashMap::default();
    let mut resolve = |name| *opcodes.entry(name).or_insert_with(|| Opcode::resolve(name));
    for line in lines.take_while(|line| !line.trim().is_empty()) {
        let (text, count) = (line.trim(), dump.blocks.len());
        let refusal = |message: &str| ParseError::new(Span::of(text, file), message);
        match (block_number(text), dump.blocks.last_mut()) {
            (Some(number), _) if number == count => dump.blocks.push(Block::default()),
            (Some(_), _) => {
                return Err(refusal("the blocks are out of order, as when threads write to one log at once"));
            }
            (_, Some(block)) if text.contains("/* logical preds:") => {
                (block.logical_predecessors, block.linear_predecessors) = listed(text, "logical preds:")
                    .zip(listed(text, "linear preds:"))
                    .ok_or_else(|| refusal("expected the block's predecessors"))?;
                block.kinds = text.split_once("kind:").map_or("", |it| it.1);
            }
            (_, None) if text.starts_with(STAGE) => dump.stage = &text[STAGE.len()..],
            (_, Some(block))
                if line.starts_with(['\t', ' '])
                    && !text.starts_with("live ")
                    && !text.starts_with("demand:") =>
            {
                block.insts.push(
                    instruction(text, &mut resolve)
                        .ok_or_else(|| refusal("this is not an instruction of ACO"))?,
                );
            }
            _ if hides_instruction(line) => {
                return Err(refusal(
                    "other output is mixed into this line: send standard error to a file of its own",
                ));
            }
            _ => {}
        }
    }
    Ok(dump)
}

/// Whether an instruction follows something else in `line`. To pass over it would change the shader.
fn hides_instruction(line: &str) -> bool {
    line.split_once('\t')
        .and_then(|(_, rest)| instruction(rest.trim(), Opcode::resolve))
        .is_some_and(|inst| inst.name.contains('_'))
}

/// The blocks that follow `key` in a block's comment.
fn listed(comment: &str, key: &str) -> Option<Vec<usize>> {
    let list = comment.split_once(key)?.1.split('/').next()?;
    Some(list.split(',').filter_map(|it| block_number(it.trim())).collect())
}

pub(super) fn block_number(text: &str) -> Option<usize> {
    text.strip_prefix("BB")?.parse().ok()
}

fn instruction<'a>(line: &'a str, resolve: impl FnOnce(&'a str) -> Opcode) -> Option<Inst<'a>> {
    // With `liveinfo`, the demand for registers comes first.
    let text = if line.starts_with('(') { line.split_once(')')?.1.trim_start() } else { line };
    let (results, rest) = text.split_once(" = ").unwrap_or(("", text));
    let (name, operands) = rest.split_once(' ').unwrap_or((rest, ""));
    let result = |text: &str| {
        let (class, name) = text.trim().split_once(": ")?;
        Some((self::class(class)?, temp(name)??))
    };
    let results = results.split_terminator(", ").map(result).collect::<Option<_>>()?;
    let operands = operands.split(", ").map(temp).collect::<Option<_>>()?;
    name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_').then(|| Inst {
        text,
        name,
        opcode: resolve(name),
        results,
        operands,
    })
}

pub(super) fn class(text: &str) -> Option<Class> {
    let (file, size) = text.split_at_checked(text.find(|it: char| it.is_ascii_digit())?)?;
    let bytes = size.strip_suffix('b').map_or_else(
        || size.parse::<u8>().map(|dwords| 4 * u16::from(dwords)),
        |bytes| bytes.parse::<u8>().map(u16::from),
    );
    matches!(file, "s" | "v" | "lv").then_some(Class {
        is_vector: file != "s",
        is_linear: file == "lv",
        bytes: bytes.ok().filter(|&it| it > 0)?,
    })
}

/// None if it cannot be read, and an empty option if the operand names nothing.
fn temp(text: &str) -> Option<Option<Temp>> {
    let Some((flags, name)) = text.split_once('%') else { return Some(None) };
    let name = name.split([' ', ')', '|', '*', '.']).next()?;
    let (number, byte_offset) =
        name.split_once(':').map_or((name, None), |(number, register)| (number, Some(register)));
    let byte_offset = match byte_offset {
        Some(register) => Some(register_byte(register)?),
        None => None,
    };
    Some(Some(Temp { number: number.parse().ok()?, byte_offset, is_late: flags.contains("(latekill)") }))
}

/// Reads such as `s[4-7]`, `v[2][16:32]` or `vcc`.
fn register_byte(text: &str) -> Option<u16> {
    let Some((file, rest)) = text.split_once('[') else {
        return NAMED.into_iter().find(|(name, _)| *name == text).map(|(_, register)| 4 * register);
    };
    let first = |text: &str| text.split(['-', ':', ']']).next()?.parse::<u8>().ok().map(u16::from);
    let byte = rest
        .split_once('[')
        .map_or(Some(0), |(_, bits)| first(bits).filter(|&bit| bit < 32).map(|bit| bit / 8))?;
    matches!(file, "s" | "v").then_some(4 * (first(rest)? + if file == "v" { FIRST_VGPR } else { 0 }) + byte)
}
