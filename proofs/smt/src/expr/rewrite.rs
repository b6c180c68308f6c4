//! Walks over terms. They use no recursion, since a long program gives a deep term.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Op};

/// The roots, and all that they are made of, operands first. It goes only into the terms that it `enters`.
pub(crate) fn cone(roots: impl IntoIterator<Item = Expr>, enters: impl Fn(Expr) -> bool) -> Vec<Expr> {
    let (mut open, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
    while let Some(term) = open.pop() {
        if seen.insert(term) && enters(term) {
            open.extend(&term.node().operands);
        }
    }
    let mut all = Vec::from_iter(seen);
    all.sort_unstable();
    all
}

/// Builds terms anew from their leaves up, and remembers what each has become.
#[derive(Default)]
pub(crate) struct Rewriter {
    done: FxHashMap<Expr, Expr>,
}

impl Rewriter {
    /// `change` is given each term, and what it is with its new operands. It gives what takes its place.
    pub(crate) fn rewrite(
        &mut self,
        root: Expr,
        enters: impl Fn(Expr) -> bool,
        mut change: impl FnMut(Expr, Expr) -> Expr,
    ) -> Expr {
        for term in cone([root], |it| !self.done.contains_key(&it) && enters(it)) {
            if !self.done.contains_key(&term) {
                let rebuilt = if enters(term) { self.with_new_operands(term) } else { term };
                self.done.insert(term, change(term, rebuilt));
            }
        }
        self.done[&root]
    }

    pub(crate) fn with_new_operands(&self, term: Expr) -> Expr {
        let node = term.node();
        let operands =
            Vec::from_iter(node.operands.iter().map(|it| self.done.get(it).copied().unwrap_or(*it)));
        if operands[..] == node.operands[..] { term } else { Expr::build(&node.op, node.width, &operands) }
    }
}

/// A term and the youngest of those that it is made of, one to a line.
pub(crate) fn listing(root: Expr) -> String {
    const MOST_LINES: usize = 200;
    let name =
        |it: &Expr| it.value().map_or_else(|| format!("t{}", it.number()), |bits| format!("{bits:#x}"));
    let line = |term: &Expr| {
        let node = term.node();
        let op = match node.op {
            Op::Apply(function) => function.definition().name.join("."),
            ref op => format!("{op:x?}"),
        };
        format!(
            "{}: i{} = {op} {}\n",
            name(term),
            node.width,
            Vec::from_iter(node.operands.iter().map(name)).join(" ")
        )
    };
    cone([root], |_| true).iter().rev().filter(|it| it.value().is_none()).take(MOST_LINES).map(line).collect()
}
