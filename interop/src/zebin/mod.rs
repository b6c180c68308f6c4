//! Intel's zebin: an ELF file with a section of code for each kernel, and YAML in `.ze_info` that says
//! how to launch them. `ocloc compile --format zebin` writes it.

mod info;
mod reader;
mod writer;

pub use reader::{is_zebin, read};
pub use writer::write;

use object::elf::{Machine, NoteType, SectionType};
use wavecheck_xe::target::Target;

const MACHINE: Machine = Machine(205);
const INFO_SECTION: &str = ".ze_info";
const INFO_TYPE: SectionType = SectionType(0xff00_0011);
const CODE_PREFIX: &str = ".text.";
const NOTE_SECTION: &str = ".note.intelgt.compat";
const NOTE_OWNER: &[u8] = b"IntelGT";
const NOTE_PRODUCT: NoteType = NoteType(1);

/// The numbers that ocloc gives the product families. The first of each target stands for it.
const PRODUCTS: [(u32, Target); 9] = [
    (29, Target::Gen12Lp),
    (30, Target::Gen12Lp),
    (31, Target::Gen12Lp),
    (32, Target::Gen12Lp),
    (33, Target::Gen12Lp),
    (1210, Target::Gen12Lp),
    (1250, Target::XeHp),
    (1270, Target::XeHpg),
    (1271, Target::XeHpc),
];
