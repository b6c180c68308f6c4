//! Code as text, with labels where iga64 has them.

use std::io::Write;

use super::format::OPCODE;
use super::{Form, Inst, Named, Op, Operand, decode, size_of_next};
use crate::target::Target;

/// Instructions start at multiples of this.
const ALIGN: usize = 8;

/// Writes the lines of some code one at a time, as text that assembles to the same instructions.
pub struct Listing<'a> {
    target: Target,
    code: &'a [u8],
    /// The `n` of the label `Ln` at the start of the code.
    first_label: usize,
    at: usize,
    /// For each multiple of `ALIGN`, up to and with the end of the code.
    is_labelled: Vec<bool>,
}

impl<'a> Listing<'a> {
    /// The label at an offset is named by that offset plus `first_label`.
    pub fn new(target: Target, code: &'a [u8], first_label: usize) -> Listing<'a> {
        let mut is_start = vec![false; code.len() / ALIGN + 1];
        let (mut is_labelled, mut at) = (is_start.clone(), 0);
        is_labelled[0] = !code.is_empty();
        while at <= code.len() {
            is_start[at / ALIGN] = true;
            let next = at + size_of_next(&code[at..]);
            if let Some(inst) = block_end(target, &code[at..]) {
                let targets = inst.src.iter().filter_map(|source| match *source {
                    Operand::Label(label) => slot_of(inst.label_target(at, label)),
                    _ => None,
                });
                for slot in targets.chain([next / ALIGN]) {
                    is_labelled.get_mut(slot).into_iter().for_each(|it| *it = true);
                }
            }
            at = next;
        }
        is_labelled.iter_mut().zip(is_start).for_each(|(is_labelled, is_start)| *is_labelled &= is_start);
        Listing { target, code, first_label, at: 0, is_labelled }
    }

    /// Adds the next line to `text`, with its label, and says whether it is an instruction. Other bytes are
    /// given as data. At the end it adds the last label, if there is one, and gives `None`.
    #[inline]
    pub fn write_next(&mut self, text: &mut Vec<u8>) -> Option<bool> {
        let (at, rest) = (self.at, self.code.get(self.at..)?);
        if self.is_labelled[at / ALIGN] {
            for part in ["L", itoa::Buffer::new().format(self.first_label + at), ":\n"] {
                text.extend_from_slice(part.as_bytes());
            }
        }
        self.at += size_of_next(rest);
        let inst = decode(self.target, rest);
        match &inst {
            Ok(inst) => inst.write_line(self.target, text, |label| {
                let slot = slot_of(inst.label_target(at, label))?;
                self.is_labelled.get(slot)?.then_some(self.first_label + slot * ALIGN)
            }),
            Err(_) if rest.is_empty() => return None,
            Err(why) => {
                let bytes: Vec<_> =
                    rest.iter().take(self.at - at).map(|byte| format!("{byte:#04x}")).collect();
                write!(text, "        .byte {} // {why}", bytes.join(", ")).expect("a vector takes any text");
            }
        }
        text.push(b'\n');
        Some(inst.is_ok())
    }
}

fn slot_of(offset: i64) -> Option<usize> {
    usize::try_from(offset).ok().filter(|offset| offset.is_multiple_of(ALIGN)).map(|offset| offset / ALIGN)
}

/// The instruction at the start of `code`, if it is a branch or ends the thread.
#[inline]
fn block_end(target: Target, code: &[u8]) -> Option<Inst> {
    let op = Op::from_number(OPCODE.get(&[u32::from(*code.first()?)]))?;
    let inst = (op.is_branch() || op.form() == Form::Send).then(|| decode(target, code).ok())??;
    (op.is_branch() || inst.ends_thread()).then_some(inst)
}
