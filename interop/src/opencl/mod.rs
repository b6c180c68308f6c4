//! Prints programs as OpenCL C kernels, so that ocloc can be held against the interpreter.
//!
//! A wave is a subgroup. Every value is kept as its bits, in an unsigned type. OpenCL promises no more about
//! which lanes run together than LLVM does, so what [`crate::llvm_ir`] says of that holds here too.

mod operations;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{Action, Address, Block, Op, Program, Scalar, Space, Type, ValueId};

use crate::c_like::{self, Language};

/// What the kernels need before them.
pub const PRELUDE: &str = include_str!("prelude.cl");
const BARRIER: &str = "sub_group_barrier(CLK_LOCAL_MEM_FENCE);";

/// Why OpenCL C cannot stand for `program`, if it cannot.
pub fn obstacle(program: &Program, wave: WaveSize) -> Option<&'static str> {
    fn shares(program: &Program, block: &Block) -> bool {
        block.statements.iter().any(|it| match &it.action {
            Action::Store { to, .. } => program.buffers[to.buffer].space == Space::Shared,
            action => action.blocks().any(|block| shares(program, block)),
        })
    }
    let mut inner = program.body.statements.iter().flat_map(|it| it.action.blocks());
    let exchanges = program.body.has(|it| matches!(it, Action::Define { op: Op::LoadFrom { .. }, .. }));
    if crate::llvm_ir::obstacle(program, wave).is_some() {
        Some("lanes that start off, helper lanes, quads, reductions and scans are not printed as OpenCL C")
    } else {
        (exchanges && inner.any(|block| shares(program, block))).then_some(
            "OpenCL C has no barrier for some lanes only, which a store to local memory would need",
        )
    }
}

/// The kernel of a valid program that has no [`obstacle`]. `name` is made of letters, digits and `_`.
pub fn kernel(name: &str, program: &Program, wave: WaveSize) -> String {
    let global = program.buffers.iter().filter(|(_, it)| it.space.is_global());
    let arguments: Vec<String> = global.map(|(id, _)| format!("global uchar *restrict {id}")).collect();
    let mut printer = Printer::new(program, wave);
    printer.line(format!(
        "\n__attribute__((intel_reqd_sub_group_size({wave}), reqd_work_group_size({wave}, 1, 1)))"
    ));
    printer.line(format!("kernel void {name}({}) {{", arguments.join(", ")));
    printer.depth += 1;
    printer.line("uint lane = get_sub_group_local_id();");
    for (id, buffer) in program.buffers.iter().filter(|(_, it)| it.space == Space::Shared) {
        let row = buffer.row_bytes;
        printer.line(format!("local uchar {id}[{}] __attribute__((aligned(16)));", buffer.bytes(wave)));
        printer.line(format!(
            "for (uint at = 0; at < {row}; at += 4) AT(local, uint, {id} + lane * {row} + at) = 0;"
        ));
        printer.line(BARRIER);
    }
    printer.block(&program.body, &[], None);
    printer.text + "}\n"
}

fn scalar_name(scalar: Scalar) -> &'static str {
    match scalar.bits() {
        8 => "uchar",
        16 => "ushort",
        // ocloc 22.43 crashes on a `bool` in some loops and branches, which would hide other faults.
        1 | 32 => "uint",
        _ => "ulong",
    }
}

fn type_name(ty: Type) -> String {
    let name = scalar_name(ty.scalar());
    if ty.is_vector() { format!("{name}{}", ty.count()) } else { name.to_owned() }
}

struct OpenCl;
type Printer<'a> = c_like::Printer<'a, OpenCl>;

impl Language for OpenCl {
    fn type_name(ty: Type) -> String {
        type_name(ty)
    }

    fn literal(ty: Type, bits: u64) -> String {
        format!("({}){bits:#x}", type_name(ty))
    }

    fn expression(printer: &Printer, op: &Op, ty: Type) -> String {
        printer.expression(op, ty)
    }

    fn store(printer: &mut Printer, to: Address, value: ValueId) {
        printer.store(to, value);
    }
}

impl Printer<'_> {
    /// The address space, and a pointer to `address` in the row of the lane `owner`.
    fn pointer(&self, address: Address, ty: Type, owner: &str) -> (&'static str, String) {
        let (id, buffer) = (address.buffer, &self.program.buffers[address.buffer]);
        let row = if buffer.space == Space::Input {
            String::new()
        } else {
            format!(" + {owner} * {}", buffer.row_bytes)
        };
        let space = if buffer.space.is_global() { "global" } else { "local" };
        (space, format!("{id}{row} + {} * {} % {}", self.get(address.index), ty.stride(), buffer.row_bytes))
    }

    fn store(&mut self, to: Address, value: ValueId) {
        let (ty, value) = (self.ty(value), self.get(value));
        let (space, pointer) = self.pointer(to, ty, "lane");
        let store = match ty.count() {
            // In memory, OpenCL's vectors of three have a fourth element.
            3 => (0..3)
                .map(|at| format!("AT({space}, uint, {pointer} + {}) = {value}.s{at}; ", 4 * at))
                .collect(),
            _ => format!("AT({space}, {}, {pointer}) = {value}; ", type_name(ty)),
        };
        self.line(if space == "local" && self.depth == 1 {
            format!("{BARRIER} {store}{BARRIER}")
        } else {
            store.trim_end().to_owned()
        });
    }
}
