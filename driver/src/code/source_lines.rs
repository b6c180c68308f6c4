//! Which line of some assembly text each instruction came from.
//!
//! For AMD only LLVM's assembler knows that, since the text may have macros. So the text is assembled once more with
//! a `.loc` before each instruction, and the answer is read from the line table. `llvm-mc -g` would not do:
//! it yields to the `.loc`s in a compiler's output, which name the lines of another file.

use std::collections::BTreeMap;
use std::fmt::Write;

use wavecheck_core::source::Span;
use wavecheck_interop::assembly::{Assembler, MAIN_FILE, lines_with_origins};
use wavecheck_interop::code_object::functions;
use wavecheck_interop::tool::Tool;

/// The statements of a text, by their addresses in its code: for AMD, in the object that [`Assembler::build`] makes.
#[derive(Default)]
pub struct SourceLines(BTreeMap<u64, Span>);

impl SourceLines {
    /// `object` is what `assembler` has built of `text`, or of its `preprocessed` form if there is one. None if it makes
    /// no code of the marked text, or other code.
    pub fn of_assembly(
        text: &str,
        preprocessed: Option<&str>,
        assembler: &Assembler,
        object: &[u8],
    ) -> Option<SourceLines> {
        let written = Vec::from_iter(text.lines());
        let (marked_text, statements) = match preprocessed {
            None => marked(written.iter().map(|&line| (line, Some(line))), text),
            Some(preprocessed) => {
                let lines = lines_with_origins(preprocessed).map(|(origin, line)| {
                    let own = written.get(origin.line.wrapping_sub(1)).filter(|_| origin.file == MAIN_FILE);
                    (line, own.copied())
                });
                marked(lines, text)
            }
        };
        let marked = assembler.build(&marked_text).ok()?;
        if code(object)? != code(&marked)? {
            return None;
        }
        let table = Tool::llvm("llvm-dwarfdump").args(["--debug-line", "-"]).run(marked).ok()?.stdout;
        let row = |row: &str| {
            let mut cells = row.split_whitespace();
            let address = u64::from_str_radix(cells.next()?.strip_prefix("0x")?, 16).ok()?;
            let number: usize = cells.next()?.parse().ok()?;
            Some((address, *statements.get(number.checked_sub(1)?)?))
        };
        // A macro's first instruction has the same address as its use, and comes later in the table.
        let table = String::from_utf8_lossy(&table);
        Some(SourceLines(table.lines().filter(|it| !it.ends_with("end_sequence")).filter_map(row).collect()))
    }

    /// None if the text has errors.
    pub fn of_intel(text: &str, target: wavecheck_xe::target::Target) -> Option<SourceLines> {
        let statements = wavecheck_impl::xe::asm::statements(target, text).ok()?;
        Some(SourceLines(statements.into_iter().map(|(address, span)| (address as u64, span)).collect()))
    }

    /// The instruction that starts at `address`. One from a macro is in the macro's body.
    pub fn span(&self, address: u64) -> Option<Span> {
        self.0.get(&address).copied()
    }

    /// The same, or else the next instruction that has a line.
    pub fn span_from(&self, address: u64) -> Option<Span> {
        self.0.range(address..).next().map(|(_, &span)| span)
    }
}

fn code(object: &[u8]) -> Option<Vec<(u64, &[u8])>> {
    Some(functions(object).ok()?.into_iter().map(|it| (it.address, it.bytes)).collect())
}

/// The lines with `.loc`s of ours in place of their own, and the statement that each one's number stands for, from 1 on.
/// Each line comes with the line of `text` that it was made of, if there is one.
fn marked<'a>(lines: impl Iterator<Item = (&'a str, Option<&'a str>)>, text: &str) -> (String, Vec<Span>) {
    let (mut marked, mut statements) = (".file 1 \"statements\"\n".to_owned(), Vec::new());
    let mut is_metadata = false;
    for (line, written) in lines {
        let code = statement(line);
        match code.split_whitespace().next().unwrap_or_default() {
            ".loc" | ".file" => continue,
            ".amdgpu_metadata" => is_metadata = true,
            ".end_amdgpu_metadata" => is_metadata = false,
            word if !is_metadata
                && word.starts_with(char::is_alphabetic)
                && !code.contains('=')
                && let Some(written) = written =>
            {
                statements.push(Span::of(statement(written), text));
                let _ = writeln!(marked, ".loc 1 {}", statements.len());
            }
            _ => {}
        }
        let _ = writeln!(marked, "{line}");
    }
    (marked, statements)
}

/// A line without its label and its comment.
fn statement(line: &str) -> &str {
    let end = [line.find(';'), line.find("//")].into_iter().flatten().min().unwrap_or(line.len());
    let code = line[..end].trim();
    let labelled = code.split_once(':').filter(|(label, _)| !label.contains(char::is_whitespace));
    labelled.map_or(code, |(_, rest)| rest.trim_start())
}
