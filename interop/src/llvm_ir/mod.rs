//! Prints programs as LLVM IR kernels, so that llc can be held against the interpreter.
//!
//! LLVM promises less about lanes than the language does. It has no initial exec mask, may run either
//! side of an `if` first, and may run a block that leaves a loop after the lanes have met again. A
//! program that depends on any of that can differ through no fault of llc's.

mod operations;
mod read;

pub use read::read;

use std::fmt::Write;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{Action, Block, Jump, Op, Program, Scalar, Space, Type, ValueId};

/// One kernel of a module.
pub struct Kernel<'a> {
    /// Made of letters, digits and `_`.
    pub name: &'a str,
    pub program: &'a Program,
    pub caps: Caps,
    /// Whether each store of an `i32` also adds it to a counter that nothing reads. That changes no
    /// output, and brings in the whole-wave code with which LLVM combines atomics.
    pub has_atomics: bool,
}

/// Why LLVM's kernels cannot stand for `program`, if they cannot.
pub fn obstacle(program: &Program, wave: WaveSize) -> Option<&'static str> {
    let is_foreign = |action: &Action| {
        matches!(
            action,
            Action::Retire { .. }
                | Action::Define { op: Op::IsHelper | Op::Quad { .. } | Op::Combine { .. }, .. }
        )
    };
    if program.lanes & wave.all() != wave.all() {
        Some("LLVM's kernels start with every lane on")
    } else {
        program
            .body
            .has(is_foreign)
            .then_some("helper lanes, quads, reductions and scans are not printed as LLVM IR")
    }
}

/// A module of valid programs that have no [`obstacle`].
pub fn module(target: Target, wave: WaveSize, kernels: &[Kernel]) -> String {
    let mut out = "target triple = \"amdgcn-amd-amdhsa\"\n".to_owned();
    kernels.iter().for_each(|kernel| print_kernel(&mut out, target, wave, kernel));
    let lanes = wave.lanes();
    let _ = write!(
        out,
        "\nattributes #0 = {{ convergent \"target-cpu\"=\"{target}\" \"target-features\"=\"+wavefrontsize{lanes}\""
    );
    let _ = writeln!(out, " \"amdgpu-flat-work-group-size\"=\"{lanes},{lanes}\" }}");
    out
}

fn print_kernel(out: &mut String, target: Target, wave: WaveSize, kernel: &Kernel) {
    let (program, name) = (kernel.program, kernel.name);
    let mut printer = Printer {
        program,
        name,
        target,
        wave,
        body: String::new(),
        values: SecondaryMap::new(),
        temporaries: 0,
        block: 0,
        blocks: 0,
        exchanges: false,
        has_atomics: kernel.has_atomics,
    };
    printer.clear_shared();
    printer.statements(&program.body, &mut Exits::default());
    let shared = program
        .buffers
        .iter()
        .filter(|(_, it)| it.space == Space::Shared)
        .map(|(id, it)| (id.to_string(), it.bytes(wave)));
    for (buffer, bytes) in shared
        .chain(printer.exchanges.then(|| ("exchange".to_owned(), 4 * wave.lanes())))
        .chain(kernel.has_atomics.then(|| ("counter".to_owned(), 4)))
    {
        let _ = write!(
            out,
            "\n@{name}.{buffer} = internal addrspace(3) global [{bytes} x i8] poison, align 16\n"
        );
    }
    let global = program.buffers.iter().filter(|(_, it)| it.space.is_global());
    let arguments: Vec<String> =
        global.map(|(id, _)| format!("ptr addrspace(1) noalias align 16 %{id}")).collect();
    let caps = [("vgpr", kernel.caps.vgprs), ("sgpr", kernel.caps.sgprs)];
    let caps: String = caps
        .into_iter()
        .filter_map(|(file, cap)| Some(format!(" \"amdgpu-num-{file}\"=\"{}\"", cap?)))
        .collect();
    let _ = write!(out, "\ndefine amdgpu_kernel void @{name}({}) #0{caps} {{\nb0:\n", arguments.join(", "));
    let _ = write!(out, "  %lane = call i32 @llvm.amdgcn.workitem.id.x()\n{}  ret void\n}}\n", printer.body);
}

/// An operand with its type.
#[derive(Clone, Default)]
struct Typed {
    ty: String,
    text: String,
}

impl std::fmt::Display for Typed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.ty, self.text)
    }
}

fn scalar_name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F16 => "half",
        Scalar::F32 => "float",
        _ => scalar.keyword(),
    }
}

fn type_name(ty: Type) -> String {
    if ty.is_vector() {
        format!("<{} x {}>", ty.count(), scalar_name(ty.scalar()))
    } else {
        scalar_name(ty.scalar()).to_owned()
    }
}

fn constant(scalar: Scalar, bits: u64) -> Typed {
    let text = match scalar {
        Scalar::F16 => format!("0xH{bits:04X}"),
        Scalar::F32 => format!("bitcast (i32 {} to float)", scalar.signed(bits)),
        _ => scalar.signed(bits).to_string(),
    };
    Typed { ty: scalar_name(scalar).to_owned(), text }
}

/// A block that several others branch to, with what each of them brings.
#[derive(Default)]
struct Meeting {
    label: usize,
    arrivals: Vec<(usize, Vec<Typed>)>,
}

/// Where each kind of jump goes.
#[derive(Default)]
struct Exits {
    yielded: Meeting,
    broken: Meeting,
    continued: Meeting,
}

struct Printer<'a> {
    program: &'a Program,
    name: &'a str,
    target: Target,
    wave: WaveSize,
    body: String,
    values: SecondaryMap<ValueId, Typed>,
    temporaries: usize,
    /// The open block, and the last that has a number.
    block: usize,
    blocks: usize,
    /// Whether lanes hand values over through LDS.
    exchanges: bool,
    has_atomics: bool,
}

impl Printer<'_> {
    fn get(&self, id: ValueId) -> Typed {
        let value = self.program.values[id];
        value.literal.map_or_else(|| self.values[id].clone(), |bits| constant(value.ty.scalar(), bits))
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.body, "  {line}");
    }

    fn make(&mut self, ty: &str, instruction: impl std::fmt::Display) -> Typed {
        self.temporaries += 1;
        let text = format!("%t{}", self.temporaries);
        self.line(format_args!("{text} = {instruction}"));
        Typed { ty: ty.to_owned(), text }
    }

    fn meeting(&mut self) -> Meeting {
        self.blocks += 1;
        Meeting { label: self.blocks, arrivals: Vec::new() }
    }

    fn branch_to(&mut self, meeting: &mut Meeting, values: &[ValueId]) {
        meeting.arrivals.push((self.block, values.iter().map(|&id| self.get(id)).collect()));
        self.line(format_args!("br label %b{}", meeting.label));
    }

    /// Names the phis of a meeting before its arrivals are known.
    fn declare(&mut self, ids: &[ValueId]) {
        ids.iter().for_each(|&id| {
            self.values[id] =
                Typed { ty: type_name(self.program.values[id].ty), text: format!("%v{}", id.index()) }
        });
    }

    /// The label and the phis that start a meeting.
    fn heading(&self, meeting: &Meeting, ids: &[ValueId]) -> String {
        let phi = |(at, &id): (usize, &ValueId)| {
            let arrivals: Vec<String> = meeting
                .arrivals
                .iter()
                .map(|(from, values)| format!("[ {}, %b{from} ]", values[at].text))
                .collect();
            format!("  {} = phi {} {}\n", self.values[id].text, self.values[id].ty, arrivals.join(", "))
        };
        format!("b{}:\n{}", meeting.label, ids.iter().enumerate().map(phi).collect::<String>())
    }

    fn open(&mut self, meeting: &Meeting, ids: &[ValueId]) {
        self.declare(ids);
        self.body += &self.heading(meeting, ids);
        self.block = meeting.label;
    }

    fn nested(&mut self, block: &Block, exits: &mut Exits) {
        self.statements(block, exits);
        let meeting = match block.exit.jump {
            Jump::Yield => &mut exits.yielded,
            Jump::Break => &mut exits.broken,
            Jump::Continue => &mut exits.continued,
        };
        self.branch_to(meeting, &block.exit.values);
    }

    fn statements(&mut self, block: &Block, exits: &mut Exits) {
        for statement in &block.statements {
            match &statement.action {
                Action::Define { result, op } => {
                    self.values[*result] = self.operation(op, self.program.values[*result].ty)
                }
                Action::Store { to, value } => self.store(*to, *value),
                Action::Retire { .. } => unreachable!("that is an obstacle"),
                Action::If(it) => {
                    let [then, otherwise, join] = [(); 3].map(|()| self.meeting());
                    self.line(format_args!(
                        "br {}, label %b{}, label %b{}",
                        self.get(it.condition),
                        then.label,
                        otherwise.label
                    ));
                    let outer = std::mem::replace(&mut exits.yielded, join);
                    for (start, side) in [(then, &it.then), (otherwise, &it.otherwise)] {
                        self.open(&start, &[]);
                        self.nested(side, exits);
                    }
                    self.open(&std::mem::replace(&mut exits.yielded, outer), &it.results);
                }
                Action::Loop(it) => {
                    let mut inner =
                        Exits { continued: self.meeting(), broken: self.meeting(), ..Exits::default() };
                    self.branch_to(&mut inner.continued, &it.initial);
                    self.declare(&it.carried);
                    let start = self.body.len();
                    self.block = inner.continued.label;
                    self.nested(&it.body, &mut inner);
                    self.body.insert_str(start, &self.heading(&inner.continued, &it.carried));
                    self.open(&inner.broken, &it.results);
                }
            }
        }
    }
}
