//! From a program to text that reads back as the same program.

use std::fmt::{self, Display, Formatter};

use super::literal;
use wavecheck_core::program::{Action, Address, Block, Exit, Jump, Op, Program, ValueId};

/// Text that [`super::parse`] reads back as the same program.
pub fn print(program: &Program) -> String {
    Printer { program }.to_string()
}

struct Printer<'a> {
    program: &'a Program,
}

impl Display for Printer<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let has_all_lanes = self.program.lanes.0 == u64::MAX;
        if !has_all_lanes {
            writeln!(out, "lanes {:#x}", self.program.lanes.0)?;
        }
        if self.program.has_helpers {
            writeln!(out, "helpers")?;
        }
        self.program
            .buffers
            .values()
            .try_for_each(|it| writeln!(out, "{} {}[{}]", it.space.keyword(), it.name, it.row_bytes))?;
        if !has_all_lanes || !self.program.buffers.is_empty() {
            writeln!(out)?;
        }
        self.write_block(out, &self.program.body, 0)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn is_silent(exit: &Exit) -> bool {
    exit.jump == Jump::Yield && exit.values.is_empty()
}

/// A value as an operand: its name, or the literal.
pub(super) fn name(program: &Program, id: ValueId) -> impl Display {
    let (value, name) = (program.values[id], &program.names[id]);
    fmt::from_fn(move |out| match value.literal {
        Some(bits) => literal::write(out, bits, value.ty.scalar()),
        None if name.is_empty() => id.fmt(out),
        None => write!(out, "%{name}"),
    })
}

impl Printer<'_> {
    fn name(&self, id: ValueId) -> impl Display {
        name(self.program, id)
    }

    fn names(&self, ids: &[ValueId]) -> String {
        list(ids.iter().map(|&id| self.name(id)))
    }

    fn declaration(&self, id: ValueId) -> String {
        format!(
            "{}: {}{}",
            self.name(id),
            if self.program.values[id].uniform { "uniform " } else { "" },
            self.program.values[id].ty
        )
    }

    fn address(&self, address: Address) -> String {
        format!("{}[{}]", self.program.buffers[address.buffer].name, self.name(address.index))
    }

    fn write_block(&self, out: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for statement in &block.statements {
            let results = statement.action.results();
            let equals = if results.is_empty() { "" } else { " = " };
            write!(out, "{indent}{}{equals}", list(results.iter().map(|&id| self.declaration(id))))?;
            match &statement.action {
                Action::Define { op, .. } => {
                    writeln!(out, "{}", format!("{} {}", op.keyword(), self.operands(op)).trim_end())?
                }
                Action::Store { to, value } => {
                    writeln!(out, "store {}, {}", self.address(*to), self.name(*value))?
                }
                Action::Retire { how, condition } => {
                    writeln!(out, "{} {}", how.keyword(), self.name(*condition))?
                }
                Action::If(it) => {
                    writeln!(out, "if {} {{", self.name(it.condition))?;
                    self.write_block(out, &it.then, depth + 1)?;
                    if !(it.otherwise.statements.is_empty() && is_silent(&it.otherwise.exit)) {
                        writeln!(out, "{indent}}} else {{")?;
                        self.write_block(out, &it.otherwise, depth + 1)?;
                    }
                    writeln!(out, "{indent}}}")?;
                }
                Action::Loop(it) => {
                    let carried = it.carried.iter().zip(&it.initial);
                    let carried =
                        list(carried.map(|(&id, &initial)| {
                            format!("{} = {}", self.declaration(id), self.name(initial))
                        }));
                    if carried.is_empty() {
                        writeln!(out, "loop {{")
                    } else {
                        writeln!(out, "loop ({carried}) {{")
                    }?;
                    self.write_block(out, &it.body, depth + 1)?;
                    writeln!(out, "{indent}}}")?;
                }
            }
        }
        let exit = format!("{} {}", block.exit.jump.keyword(), self.names(&block.exit.values));
        if is_silent(&block.exit) { Ok(()) } else { writeln!(out, "{indent}{}", exit.trim_end()) }
    }

    fn operands(&self, op: &Op) -> String {
        match *op {
            Op::Combine { op, value, cluster: Op::WHOLE_WAVE, .. } => {
                format!("{} {}", op.keyword(), self.name(value))
            }
            Op::Combine { op, value, cluster, .. } => {
                format!("{} {}, {cluster}", op.keyword(), self.name(value))
            }
            Op::Extract { vector, index } | Op::Quad { value: vector, index, .. } => {
                format!("{}, {index}", self.name(vector))
            }
            Op::Insert { vector, index, element } => {
                format!("{}, {index}, {}", self.name(vector), self.name(element))
            }
            Op::Load(address) => self.address(address),
            Op::LoadFrom { address, lane } => format!("{}, {}", self.address(address), self.name(lane)),
            _ => self.names(&op.operands()),
        }
    }
}
