//! From a program to text that reads back as the same program.

use std::fmt::{self, Display, Formatter};

use super::literal;
use crate::program::{Action, Address, Block, Exit, Jump, Op, Program, ValueId};

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let has_all_lanes = self.lanes.0 == u64::MAX;
        if !has_all_lanes {
            writeln!(out, "lanes {:#x}", self.lanes.0)?;
        }
        if self.has_helpers {
            writeln!(out, "helpers")?;
        }
        self.buffers
            .values()
            .try_for_each(|it| writeln!(out, "{} {}[{}]", it.space.keyword(), it.name, it.row_bytes))?;
        if !has_all_lanes || !self.buffers.is_empty() {
            writeln!(out)?;
        }
        self.write_block(out, &self.body, 0)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn is_silent(exit: &Exit) -> bool {
    exit.jump == Jump::Yield && exit.values.is_empty()
}

impl Program {
    /// A value as an operand: its name, or the literal.
    pub fn name(&self, id: ValueId) -> impl Display {
        let (value, name) = (self.values[id], &self.names[id]);
        fmt::from_fn(move |out| match value.literal {
            Some(bits) => literal::write(out, bits, value.ty.scalar()),
            None if name.is_empty() => id.fmt(out),
            None => write!(out, "%{name}"),
        })
    }

    fn names(&self, ids: &[ValueId]) -> String {
        list(ids.iter().map(|&id| self.name(id)))
    }

    fn declaration(&self, id: ValueId) -> String {
        format!(
            "{}: {}{}",
            self.name(id),
            if self.values[id].uniform { "uniform " } else { "" },
            self.values[id].ty
        )
    }

    fn place(&self, address: Address) -> String {
        format!("{}[{}]", self.buffers[address.buffer].name, self.name(address.index))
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
                    writeln!(out, "store {}, {}", self.place(*to), self.name(*value))?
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
            Op::Load(address) => self.place(address),
            Op::LoadFrom { address, lane } => format!("{}, {}", self.place(address), self.name(lane)),
            _ => self.names(&op.operands()),
        }
    }
}
