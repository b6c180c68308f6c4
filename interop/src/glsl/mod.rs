//! Prints programs as compute shaders in GLSL, so that ACO can be held against the interpreter.
//!
//! A wave is a subgroup. Every value but an `i1` is kept as its bits, in an unsigned type.

mod operations;

use std::fmt::Write;

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{Action, Address, Op, Program, Space, Type, ValueId};

use crate::c_like::{self, Language};

const PRELUDE: &str = include_str!("prelude.glsl");
const BARRIER: &str = "subgroupMemoryBarrierShared(); subgroupBarrier();";

/// Why GLSL cannot stand for `program`, if it cannot.
pub fn obstacle(program: &Program, wave: WaveSize) -> Option<&'static str> {
    if crate::llvm_ir::obstacle(program, wave).is_some() {
        return Some(
            "lanes that start off, helper lanes, quads, reductions and scans are not printed as GLSL",
        );
    }
    let has_fma = program.body.has(|it| matches!(it, Action::Define { op: Op::Fma(..), .. }));
    has_fma.then_some("Vulkan lets `fma` round twice")
}

/// What the function of the program with this index is called.
pub fn function_name(index: usize) -> String {
    format!("k{index}")
}

/// One shader whose `main` calls a function for each of some valid programs that have no [`obstacle`].
/// Starting glslang takes longer than a dozen programs do, so they share a run, and become entry points afterwards.
pub fn shader(target: Target, wave: WaveSize, programs: &[&Program]) -> String {
    let (version, rest) = PRELUDE.split_once('\n').unwrap_or_default();
    let mut text =
        format!("{version}\n#define WAVE {wave}\n#define CROSSBAR_LANES {}\n{rest}", target.permute_lanes());
    text.extend(programs.iter().enumerate().map(|(index, it)| function(&function_name(index), it, wave)));
    let calls = String::from_iter((0..programs.len()).map(|index| function_name(index) + "(); "));
    _ = writeln!(text, "\nvoid main() {{ {calls}}}");
    text
}

fn function(name: &str, program: &Program, wave: WaveSize) -> String {
    let (mut printer, shared) =
        (Printer::new(program, wave), || program.buffers.iter().filter(|(_, it)| it.space == Space::Shared));
    printer.line("");
    for (id, buffer) in shared() {
        printer.line(format!(
            "#undef {id}\n#define {id} {name}_{id}\nshared uint {id}[{}];",
            buffer.bytes(wave) / 4
        ));
    }
    printer.line(format!("void {name}() {{"));
    printer.depth += 1;
    printer.line("uint lane = gl_SubgroupInvocationID;");
    for (index, (id, _)) in program.buffers.iter().filter(|(_, it)| it.space.is_global()).enumerate() {
        printer.line(format!("uint64_t {id}_start = input_uint64_t(arguments + {}).bits;", 8 * index));
    }
    for (id, buffer) in shared() {
        let words = buffer.row_bytes / 4;
        printer.line(format!("for (uint at = 0; at < {words}; at++) {id}[lane * {words} + at] = 0;"));
        printer.line(BARRIER);
    }
    printer.block(&program.body, &[], None);
    printer.text + "}\n"
}

struct Glsl;
type Printer<'a> = c_like::Printer<'a, Glsl>;

impl Language for Glsl {
    fn type_name(ty: Type) -> String {
        match (ty.scalar().bits(), ty.count()) {
            (1, _) => "bool".to_owned(),
            (bits, 1) => format!("uint{bits}_t"),
            (bits, count) => format!("u{bits}vec{count}"),
        }
    }

    fn literal(ty: Type, bits: u64) -> String {
        format!("{}({bits:#x}ul)", Glsl::type_name(ty))
    }

    fn expression(printer: &Printer, op: &Op, ty: Type) -> String {
        format!("{}({})", Glsl::type_name(ty), printer.expression(op, ty))
    }

    fn store(printer: &mut Printer, to: Address, value: ValueId) {
        let (ty, id) = (printer.ty(value), to.buffer);
        if printer.program.buffers[id].space.is_global() {
            return printer.line(format!("{} = {};", printer.in_global(to, ty), printer.get(value)));
        }
        let (at, bits) = (printer.offset(to, ty, "lane"), 8 * ty.bytes());
        let store = |(index, word): (usize, String)| {
            let place = format!("{id}[({at}) / 4 + {index}]");
            match bits {
                ..32 => format!("{place} = bitfieldInsert({place}, {word}, int(({at}) % 4 * 8), {bits}); "),
                _ => format!("{place} = {word}; "),
            }
        };
        let stores =
            String::from_iter(operations::words(&printer.get(value), ty).into_iter().enumerate().map(store));
        printer.line(format!("{BARRIER} {stores}{BARRIER}"));
    }
}

impl Printer<'_> {
    /// In bytes, for the row of the lane `owner`.
    fn offset(&self, address: Address, ty: Type, owner: &str) -> String {
        let buffer = &self.program.buffers[address.buffer];
        let own = format!("{} * {} % {}", self.get(address.index), ty.stride(), buffer.row_bytes);
        if buffer.space == Space::Input { own } else { format!("{owner} * {} + {own}", buffer.row_bytes) }
    }

    fn in_global(&self, address: Address, ty: Type) -> String {
        let id = address.buffer;
        let kind = if self.program.buffers[id].space == Space::Output { "output" } else { "input" };
        format!("{kind}_{}({id}_start + ({})).bits", Glsl::type_name(ty), self.offset(address, ty, "lane"))
    }

    fn load(&self, address: Address, ty: Type, owner: &str) -> String {
        if self.program.buffers[address.buffer].space.is_global() {
            return self.in_global(address, ty);
        }
        let (id, at) = (address.buffer, self.offset(address, ty, owner));
        let shift = if ty.bytes() < 4 { format!(" >> ({at}) % 4 * 8") } else { String::new() };
        let words = (0..ty.bytes().div_ceil(4)).map(|index| format!("{id}[({at}) / 4 + {index}]{shift}"));
        operations::of_words(&Vec::from_iter(words), ty)
    }
}
