//! The operations of LLVM's opcodes.

use super::{Event, Op, Segment, Unit};
use crate::isa::op_named;

/// What LLVM adds to a mnemonic to name one form of it: an encoding, an addressing mode, or a variant for one
/// generation. None of them changes the operation. Sizes such as `v4` and generations such as `gfx9` are others.
const FORMS: &[&[&str]] = &[
    &["e32", "e64", "t16", "fake16", "opsel", "nosdst", "vgprcd", "w32", "w64", "threeaddr"],
    &[
        "imm", "sgpr", "ec", "saddr", "svs", "st", "offset", "offen", "idxen", "bothen", "addr64", "vbuffer",
        "nsa", "sa",
    ],
    &["term", "pseudo", "exact", "mode", "nortn", "done", "row", "si", "ci", "vi"],
];
/// The forms of matrix operations whose result is tied to the addend.
const TIED_FORMS: [&str; 2] = ["mac", "twoaddr"];

/// The opcodes whose names LLVM has kept, where the mnemonics have moved on.
const RENAMED: &[(&str, &str)] = &[
    ("v_addc_u32", "v_addc_co_u32"),
    ("v_subb_u32", "v_subb_co_u32"),
    ("v_subbrev_u32", "v_subbrev_co_u32"),
    ("s_load_dwordx3", "s_load_b96"),
    ("s_buffer_load_dwordx3", "s_buffer_load_b96"),
    ("s_add_u64", "s_add_nc_u64"),
    ("s_sub_u64", "s_sub_nc_u64"),
];

fn is_form(word: &str) -> bool {
    let is_numbered = |prefix| {
        word.strip_prefix(prefix).is_some_and(|it: &str| it.starts_with(|it: char| it.is_ascii_digit()))
    };
    FORMS.iter().any(|forms| forms.contains(&word))
        || TIED_FORMS.contains(&word)
        || is_numbered("v")
        || is_numbered("gfx")
}

impl Op {
    /// What an opcode of LLVM's MIR does, such as `V_ADD_U32_e64`. It needs no target, and so serves GPUs that
    /// have no table. None for a pseudo-instruction, and for an operation that no table has.
    pub fn of_mir(opcode: &str) -> Option<Op> {
        let lower = opcode.to_ascii_lowercase();
        let (mut name, extension) = match lower.rsplit_once('_') {
            Some((name, "dpp" | "dpp8")) => (name, "_dpp"),
            Some((name, "sdwa")) => (name, "_sdwa"),
            _ => (lower.as_str(), ""),
        };
        let whole = name;
        let op = loop {
            let mnemonic = RENAMED.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
            match op_named(&format!("{mnemonic}{extension}")) {
                Some(op) => break op,
                None => name = name.rsplit_once('_').filter(|&(_, word)| word == "rtn" || is_form(word))?.0,
            }
        };
        Some(whole[name.len()..].split('_').fold(op, |op, form| match form {
            "rtn" => op.returning(),
            _ => Op { updates_result: op.updates_result || TIED_FORMS.contains(&form), ..op },
        }))
    }

    /// An atomic with its old value asked for, which a table says by a modifier. Only the flat segments have
    /// a field for that result, and the others return it in their data.
    fn returning(self) -> Op {
        let is_in_data = self.unit == Unit::ScalarMemory
            || self.memory().is_some_and(|it| matches!(it.segment, Segment::Buffer | Segment::Image));
        let event = self.event.map(|event| if event == Event::Store { Event::Load } else { event });
        Op { event, updates_result: is_in_data, ..self }
    }
}
