//! Makes a function valid and plain again after its edges have been edited.

use std::collections::BTreeSet;

use super::function::Function;
use super::instruction::{defined, label, opcode, operands, split_list};

/// The labels that a line can go to, each with its sigil.
pub(super) fn successors(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices("label %").filter_map(|(at, _)| operands(&line[at..]).next())
}

/// What a phi starts with, and each value with its block.
pub(super) fn incoming(line: &str) -> Option<(&str, Vec<[&str; 2]>)> {
    let (start, list) = line.split_at(line.find("[ ").filter(|_| opcode(line) == "phi")?);
    let pairs =
        split_list(list).into_iter().filter_map(|it| split_list(it.get(1..it.len() - 1)?).try_into().ok());
    Some((start, pairs.collect()))
}

impl Function {
    /// Each edge, from a block's name to a block's name.
    fn edges(&self) -> Vec<[String; 2]> {
        let (mut edges, mut block) = (Vec::new(), "");
        for line in &self.lines {
            block = label(line).unwrap_or(block);
            edges.extend(successors(line).map(|to| [format!("%{block}"), to.to_owned()]));
        }
        edges
    }

    fn drop_unreachable_blocks(&mut self) {
        let (edges, entry) = (self.edges(), format!("%{}", label(&self.lines[0]).unwrap_or_default()));
        let (mut reached, mut open) = (BTreeSet::from([&entry]), vec![&entry]);
        while let Some(block) = open.pop() {
            open.extend(
                edges.iter().filter(|[from, to]| from == block && reached.insert(to)).map(|it| &it[1]),
            );
        }
        let mut is_reached = true;
        self.lines.retain(|line| {
            is_reached = label(line).map_or(is_reached, |it| reached.contains(&format!("%{it}")));
            is_reached
        });
    }

    /// Leaves each phi only the edges that there are. One that is left with a single value gives way to it.
    fn prune_phis(&mut self) {
        let (edges, mut block) = (self.edges(), String::new());
        for at in 0..self.lines.len() {
            let line = self.lines[at].clone();
            block = label(&line).map_or(block, |it| format!("%{it}"));
            let Some((start, mut pairs)) = incoming(&line) else { continue };
            pairs.retain(|[_, source]| edges.iter().any(|[from, to]| from == source && *to == block));
            let list = Vec::from_iter(pairs.iter().map(|[value, source]| format!("[ {value}, {source} ]")));
            self.lines[at] = format!("{start}{}", list.join(", "));
            if let ([[value, _]], Some(name)) = (&pairs[..], defined(&line)) {
                self.replace_uses(name, value);
            }
        }
    }

    /// Joins one block to the block before it, if nothing else leads there.
    fn join_a_block(&mut self) -> bool {
        let edges = self.edges();
        let joins = |pair: &[String]| {
            let name = pair[0].strip_prefix("br label ").filter(|it| it.get(1..) == label(&pair[1]))?;
            let mut into = edges.iter().filter(|it| it[1] == name);
            into.next().filter(|_| into.next().is_none())
        };
        let Some((at, [from, to])) =
            self.lines.windows(2).enumerate().find_map(|(at, it)| Some((at, joins(it)?)))
        else {
            return false;
        };
        self.lines.drain(at..at + 2);
        self.replace_uses(to, from);
        true
    }

    fn drop_dead_values(&mut self) {
        let is_dead = |function: &Function, line: &str| {
            let has_effect = line.contains("atomic") || opcode(line) == "cmpxchg";
            defined(line).is_some_and(|name| !has_effect && !function.uses(name))
        };
        while let Some(at) = self.lines.iter().rposition(|it| is_dead(self, it)) {
            self.lines.remove(at);
        }
    }

    pub(super) fn tidied(mut self) -> Function {
        self.drop_unreachable_blocks();
        self.prune_phis();
        self.drop_dead_values();
        while self.join_a_block() {}
        self
    }
}
