//! The statements of a program in a language that has C's control flow.

use std::fmt::Write;
use std::marker::PhantomData;

use cranelift_entity::EntityRef;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::program::{
    Action, Address, Block, Compare, Jump, Loop, Op, Program, Scalar, Type, ValueId,
};

/// What OpenCL C and GLSL spell in their own ways.
pub(crate) trait Language: Sized {
    fn type_name(ty: Type) -> String;
    fn literal(ty: Type, bits: u64) -> String;
    fn expression(printer: &Printer<Self>, op: &Op, ty: Type) -> String;
    fn store(printer: &mut Printer<Self>, to: Address, value: ValueId);
}

pub(crate) struct Printer<'a, L> {
    pub(crate) program: &'a Program,
    pub(crate) wave: WaveSize,
    /// 1 for the outermost statements.
    pub(crate) depth: usize,
    pub(crate) text: String,
    language: PhantomData<L>,
}

impl<'a, L: Language> Printer<'a, L> {
    pub(crate) fn new(program: &'a Program, wave: WaveSize) -> Self {
        Printer { program, wave, depth: 0, text: String::new(), language: PhantomData }
    }

    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.text, "{:width$}{}", "", line.as_ref(), width = 2 * self.depth);
    }

    pub(crate) fn ty(&self, id: ValueId) -> Type {
        self.program.values[id].ty
    }

    pub(crate) fn get(&self, id: ValueId) -> String {
        match self.program.values[id].literal {
            Some(bits) => L::literal(self.ty(id), bits),
            None => format!("v{}", id.index()),
        }
    }

    fn declare(&mut self, ids: &[ValueId]) {
        ids.iter().for_each(|&id| self.line(format!("{} {};", L::type_name(self.ty(id)), self.get(id))));
    }

    /// All at once.
    fn assign(&mut self, targets: &[ValueId], sources: &[ValueId]) {
        let held = (0..)
            .zip(sources)
            .map(|(at, &id)| format!("{} t{at} = {}; ", L::type_name(self.ty(id)), self.get(id)));
        let given = (0..).zip(targets).map(|(at, &id)| format!("{} = t{at}; ", self.get(id)));
        if !targets.is_empty() {
            self.line(format!("{{ {}}}", held.chain(given).collect::<String>()));
        }
    }

    fn nested(&mut self, head: String, block: &Block, results: &[ValueId], innermost: Option<&Loop>) {
        self.line(head);
        self.depth += 1;
        self.block(block, results, innermost);
        self.depth -= 1;
    }

    /// A `yield` assigns `results`.
    pub(crate) fn block(&mut self, block: &Block, results: &[ValueId], innermost: Option<&Loop>) {
        for statement in &block.statements {
            match &statement.action {
                Action::Define { result, op } => {
                    let ty = self.ty(*result);
                    self.line(format!(
                        "{} {} = {};",
                        L::type_name(ty),
                        self.get(*result),
                        L::expression(self, op, ty)
                    ));
                }
                Action::Store { to, value } => L::store(self, *to, *value),
                Action::Retire { .. } => unreachable!("this is an obstacle"),
                Action::If(it) => {
                    self.declare(&it.results);
                    self.nested(
                        format!("if ({}) {{", self.get(it.condition)),
                        &it.then,
                        &it.results,
                        innermost,
                    );
                    self.nested("} else {".to_owned(), &it.otherwise, &it.results, innermost);
                    self.line("}");
                }
                Action::Loop(it) => {
                    self.declare(&it.results);
                    self.declare(&it.carried);
                    self.assign(&it.carried, &it.initial);
                    self.nested("for (;;) {".to_owned(), &it.body, &[], Some(it));
                    self.line("}");
                }
            }
        }
        let Some(open) = innermost.filter(|_| block.exit.jump != Jump::Yield) else {
            return self.assign(results, &block.exit.values);
        };
        self.assign(
            if block.exit.jump == Jump::Break { &open.results } else { &open.carried },
            &block.exit.values,
        );
        self.line(format!("{};", block.exit.jump.keyword()));
    }

    pub(crate) fn scalar(&self, id: ValueId) -> Scalar {
        self.ty(id).scalar()
    }
}

/// How a comparison sees its operands, as `s`, `u`, `f` or nothing, and its operator.
pub(crate) fn relation(op: Compare) -> (&'static str, &'static str) {
    let (kind, relation) = op.keyword().split_at(op.keyword().len() - 2);
    let sign = match relation {
        "eq" => " == ",
        "ne" => " != ",
        "lt" => " < ",
        "le" => " <= ",
        "gt" => " > ",
        _ => " >= ",
    };
    (kind, sign)
}
