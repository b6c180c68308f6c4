//! Finds the shaders in a RADV log, and those that it has only the beginning of.

use wavecheck_core::source::{ParseError, Span};

use super::listing::Listing;
use super::opcode::{Opcode, Role};
use super::read::{Dump, Shader, dump};

const BEFORE: &str = "After Spilling:";
const AFTER: &str = "After RA:";
const SELECTED: &str = "After Instruction Selection:";
const NIR: &str = "shader: MESA_SHADER_";
/// What starts a shader's NIR, and ACO's dump from before it spills.
const EARLIER: [&str; 2] = [NIR, SELECTED];
pub(super) const DISASSEMBLY: &str = "disasm:";

/// A heading may follow other output that did not end its line.
fn is_heading(line: &str, heading: &str) -> bool {
    line.trim_end().ends_with(heading)
}

/// Whether `line` starts a part of a shader that is not read, or is the log's end and the start of any heading.
fn opens_a_part(line: &str, is_unended: bool) -> bool {
    line.trim() == DISASSEMBLY
        || EARLIER.iter().any(|start| line.starts_with(start))
        || is_unended && [BEFORE, AFTER].iter().chain(&EARLIER).any(|heading| heading.starts_with(line))
}

/// Whether a line of disassembly is the program's last instruction.
pub(super) fn ends_program(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|name| Opcode::resolve(name).role == Role::End)
}

/// Whether `file` has any of ACO's dumps.
pub fn is_log(file: &str) -> bool {
    [AFTER, BEFORE].into_iter().any(|heading| {
        let ends_line =
            |at: usize| file[at + heading.len()..].lines().next().is_none_or(|it| it.trim().is_empty());
        memchr::memmem::find_iter(file.as_bytes(), heading).any(ends_line)
    })
}

/// The shaders of a log that must have all of each.
pub fn shaders(file: &str) -> Result<Vec<Shader<'_>>, ParseError> {
    read_log(file)?.into_iter().collect()
}

/// Each shader, or else where it is cut short. Whatever else the log holds is passed over.
pub fn read_log(file: &str) -> Result<Vec<Result<Shader<'_>, ParseError>>, ParseError> {
    let cut = |culprit: &str, message: &str| ParseError::new(Span::of(culprit, file), message);
    let unallocated = |input: Dump| {
        cut(input.heading, "ACO did not finish allocating this shader, or the log is cut short")
    };
    let (mut lines, mut shaders) = (file.lines(), Vec::new());
    // The allocator's input, and the first line of any other part that has yet to end.
    let (mut before, mut open) = (None::<Dump>, None::<&str>);
    while let Some(line) = lines.next() {
        let is_input = is_heading(line, BEFORE);
        if is_input || is_heading(line, AFTER) {
            let (input, read) = (before.take(), dump(file, line, &mut lines));
            let (earlier, input) = if is_input { (input, None) } else { (None, input) };
            shaders.extend(earlier.map(unallocated).map(Err));
            let has_all = |it: &Dump| {
                it.is_whole() && input.as_ref().is_none_or(|of| of.blocks.len() <= it.blocks.len())
            };
            match read {
                Ok(read) if is_input && has_all(&read) => before = Some(read),
                Ok(after) if has_all(&after) => {
                    shaders.push(Ok(Shader { before: input, after, earlier: "", later: "" }))
                }
                Err(error) if file[error.span.range().end..].contains('\n') => return Err(error),
                // The last line of a log that is cut may be any part of one.
                Ok(_) | Err(_) => shaders.push(Err(cut(line, "this dump is cut short"))),
            }
            open = None;
        } else if opens_a_part(line, Span::of(line, file).end == file.len()) {
            open = Some(line);
        } else if open.is_some_and(|it| it.trim() == DISASSEMBLY) {
            open = open.filter(|_| !line.is_empty() && !ends_program(line));
        }
    }
    let unended = open.map(|line| cut(line, "the log ends inside this shader"));
    shaders.extend(before.map(unallocated).or(unended).map(Err));
    surround(file, &mut shaders);
    let advice = "there is no `After RA:` in this file: run RADV with RADV_DEBUG=nocache,shaders ACO_DEBUG=validatera,liveinfo";
    // A log that goes on to machine code with no dump was made with the wrong settings.
    let has_no_dumps = shaders.is_empty() || !is_log(file) && file.contains(DISASSEMBLY);
    if has_no_dumps { Err(ParseError::new(0..0, advice)) } else { Ok(shaders) }
}

/// Gives each shader the text between its dumps and those of its neighbours.
fn surround<'a>(file: &'a str, shaders: &mut [Result<Shader<'a>, ParseError>]) {
    let start = |dump: &Dump| Span::of(dump.heading, file).range().start;
    for shader in shaders.iter_mut().flatten() {
        let (first, last) = (start(shader.before.as_ref().unwrap_or(&shader.after)), start(&shader.after));
        let (earlier, later) = (&file[..first], &file[last + shader.after.heading.len()..]);
        shader.earlier = &earlier[memchr::memmem::rfind(earlier.as_bytes(), AFTER.as_bytes()).unwrap_or(0)..];
        shader.later =
            &later[..memchr::memmem::find(later.as_bytes(), AFTER.as_bytes()).unwrap_or(later.len())];
    }
}

impl<'a> Shader<'a> {
    /// The dump from instruction selection, which RADV_DEBUG=preoptir adds.
    pub fn selected(&self) -> Option<Dump<'a>> {
        let mut lines = self.earlier[self.earlier.rfind(SELECTED)?..].lines();
        let dump = dump(self.after.file, lines.next()?, &mut lines).ok()?;
        (dump.is_whole() && dump.blocks.len() == self.after.blocks.len()).then_some(dump)
    }

    /// None unless there is exactly one, since threads that write to one log may mix up whose it is.
    pub fn listing(&self) -> Option<Listing<'a>> {
        let end = [BEFORE, SELECTED].into_iter().filter_map(|heading| self.later.find(heading)).min();
        let text = &self.later[..end.unwrap_or(self.later.len())];
        Listing::read(self.after.file, text)
            .filter(|it| it.is_whole() && text.matches(DISASSEMBLY).count() == 1)
    }

    /// How many invocations a workgroup has, if the log has the shader's NIR.
    pub fn workgroup_size(&self) -> Option<u32> {
        let nir = &self.earlier[self.earlier.rfind(NIR)?..];
        let mut fields = nir.lines().filter_map(|line| line.split_once(": "));
        let (_, sizes) = fields.find(|it| matches!(it.0, "workgroup_size" | "workgroup-size"))?;
        sizes.split(',').try_fold(1_u32, |product, size| product.checked_mul(size.trim().parse().ok()?))
    }
}
