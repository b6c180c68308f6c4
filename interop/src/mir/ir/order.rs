//! Finds which definition each machine function was made from.
//!
//! MIR leaves the name of an unnamed function empty, so only its place among the others tells.

use std::borrow::Cow;

use super::Ir;
use super::symbol::Symbol;

impl<'a> Ir<'a> {
    /// The index of the definition of each machine function, given their names in the file's order.
    pub(in crate::mir) fn definitions_of(&self, names: &[Cow<'a, str>]) -> Vec<Option<usize>> {
        let by_name = names.iter().map(|name| self.indices.get(&Symbol::Named(name.clone())).copied());
        let by_name: Vec<_> = by_name.collect();
        if names.iter().all(|name| !name.is_empty()) {
            return by_name;
        }
        let fits = |order: &Vec<usize>| {
            let named = order.iter().map(|&at| self.unnamed(at).is_none().then_some(at));
            named.eq(by_name.iter().copied())
        };
        let orders = [self.callees_first(), (0..self.definitions.len()).collect()];
        orders
            .iter()
            .find(|order| fits(order))
            .map_or(by_name.clone(), |it| it.iter().copied().map(Some).collect())
    }

    /// The `@N` of a definition that has no name.
    pub(in crate::mir) fn unnamed(&self, definition: usize) -> Option<&'a str> {
        if let Symbol::Unnamed(number) = self.definitions[definition].symbol { Some(number) } else { None }
    }

    pub(in crate::mir) fn all_unnamed(&self) -> impl Iterator<Item = &'a str> {
        (0..self.definitions.len()).filter_map(|definition| self.unnamed(definition))
    }

    /// The order in which llc compiles: a postorder of the call graph, from all that can be called from outside.
    fn callees_first(&self) -> Vec<usize> {
        let mut is_root: Vec<bool> = self.definitions.iter().map(|it| !it.is_local()).collect();
        self.mentions(self.text).filter(|&(_, is_call)| !is_call).for_each(|(at, _)| is_root[at] = true);
        let (mut order, mut is_seen) = (Vec::new(), vec![false; is_root.len()]);
        let mut pending: Vec<_> =
            (0..is_root.len()).rev().filter(|&at| is_root[at]).map(|at| (at, false)).collect();
        while let Some((at, is_done)) = pending.pop() {
            if is_done {
                order.push(at);
            } else if !std::mem::replace(&mut is_seen[at], true) {
                pending.push((at, true));
                let first = pending.len();
                let calls = self.mentions(self.body(at)).filter(|&(_, is_call)| is_call);
                pending.extend(calls.map(|(callee, _)| (callee, false)));
                pending[first..].reverse();
            }
        }
        order
    }

    /// From the name of a definition to the next one.
    fn body(&self, definition: usize) -> &'a str {
        let offset = |part: &str| part.as_ptr().addr() - self.text.as_ptr().addr();
        let end =
            self.definitions.get(definition + 1).map_or(self.text.len(), |next| offset(next.before_name));
        &self.text[offset(self.definitions[definition].after_name)..end]
    }

    /// Each definition that `text` names, and whether arguments follow.
    fn mentions(&self, text: &'a str) -> impl Iterator<Item = (usize, bool)> {
        let symbols = text.match_indices('@').filter_map(move |(at, _)| Symbol::read(&text[at..]));
        symbols.filter_map(|(symbol, rest)| Some((*self.indices.get(&symbol)?, rest.starts_with('('))))
    }
}
