//! Makes a failing function small. Starting llc costs as much as building a dozen functions, so candidates are
//! built many to a module, and the smallest that still fails is taken.

use std::collections::BTreeSet;

use wavecheck_interop::tool::clock::Instant;

use super::blocks::{incoming, successors};
use super::function::{Function, INPUT, ITEM_ID, OUTPUT, Sharing, module};
use super::instruction::{FLAGS, defined, label, opcode, operands, result_type, without};

const CANDIDATES_AT_ONCE: usize = 16;

/// `first_failing` gives the index of the first of some functions that has the fault.
pub(super) fn shrink(
    mut function: Function,
    deadline: Instant,
    first_failing: impl Fn(&[Function]) -> Option<usize>,
) -> Function {
    for edits in [smaller_bodies, plainer_words] {
        while Instant::now() < deadline {
            let (before, mut seen) = (size(&function), BTreeSet::new());
            let mut candidates = edits(&function);
            candidates.retain(|it| size(it) < before && seen.insert(module([it])));
            candidates.sort_by_cached_key(size);
            let mut chunks = candidates.chunks(CANDIDATES_AT_ONCE).take_while(|_| Instant::now() < deadline);
            let Some(smaller) = chunks.find_map(|chunk| chunk.get(first_failing(chunk)?)) else { break };
            function = smaller.clone();
        }
    }
    function
}

/// Whether a line only brings an input in, or takes a result out.
pub(super) fn is_scaffolding(line: &str) -> bool {
    let is_own = |name: &str| {
        let number = name.strip_prefix(INPUT).or(name.strip_prefix(OUTPUT));
        name == ITEM_ID || number.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    };
    let place = defined(line).or(operands(line).last().filter(|_| opcode(line) == "store"));
    label(line).is_some() || opcode(line) == "ret" || place.is_some_and(is_own)
}

fn size(function: &Function) -> [usize; 3] {
    let words = function.lines.iter().chain(&function.parameters).chain(&function.attributes);
    let operations = function.lines.iter().filter(|it| !is_scaffolding(it));
    [operations.count(), function.lines.len(), words.map(|it| it.split(' ').count()).sum()]
}

fn edited(function: &Function, edit: impl FnOnce(&mut Function)) -> Function {
    let mut copy = function.clone();
    edit(&mut copy);
    copy
}

fn smaller_bodies(function: &Function) -> Vec<Function> {
    let mut all = vec![function.clone()];
    for (at, line) in function.lines.iter().enumerate() {
        let targets = Vec::from_iter(successors(line));
        if targets.len() > 1 {
            all.extend(
                targets.iter().map(|to| edited(function, |it| it.lines[at] = format!("br label {to}"))),
            );
        }
        let is_unused = defined(line).is_none_or(|name| !function.uses(name));
        if is_unused
            && label(line).is_none()
            && !matches!(opcode(line), "br" | "switch" | "ret" | "unreachable")
        {
            all.push(edited(function, |it| drop(it.lines.remove(at))));
        }
        all.extend(without_value(function, at).into_iter().flatten());
    }
    all.into_iter().map(Function::tidied).collect()
}

/// The ways to do without the value of a line, or without what comes after it.
fn without_value(function: &Function, at: usize) -> Option<Vec<Function>> {
    let line = &function.lines[at];
    let (name, ty) = (defined(line).filter(|&it| it != ITEM_ID)?, result_type(line)?);
    let is_phi = |line: &&String| incoming(line).is_some();
    let after = at + 1 + function.lines[at + 1..].iter().take_while(is_phi).count();
    let by_input = |sharing| {
        edited(function, |it| {
            let input = it.add_input(ty, sharing, after);
            it.replace_uses(name, &input);
        })
    };
    let mut all = vec![by_input(Sharing::Uniform)];
    if is_scaffolding(line) {
        return Some(all);
    }
    all.push(by_input(Sharing::Divergent));
    let scope = function.scope(at);
    let alike = operands(line).filter(|&operand| {
        function.type_of(operand) == Some(ty)
            && (incoming(line).is_none() || scope.iter().any(|it| it.1 == operand))
    });
    all.extend(
        alike.chain(["zeroinitializer"]).map(|value| edited(function, |it| it.replace_uses(name, value))),
    );
    all.push(edited(function, |it| {
        let rest = it.lines.split_off(after);
        let rest = rest.into_iter().skip_while(|it| label(it).is_none());
        // What is added goes at the end, and the blocks that follow must see the new type of the result.
        it.lines.extend(rest);
        let end = it.lines.len();
        it.add_result(ty, name);
        it.end_results();
        let added = it.lines.len() - end;
        it.lines[after..].rotate_right(added);
    }));
    Some(all)
}

/// Without flags, attributes and arguments that bear on nothing.
fn plainer_words(function: &Function) -> Vec<Function> {
    let is_used = |parameter: &String| operands(parameter).last().is_some_and(|it| function.uses(it));
    let drop_unused = |it: &mut Function| it.parameters.retain(is_used);
    let drop_flags = |line: &mut String| *line = without(line, |it| FLAGS.contains(&it));
    let mut all = vec![
        edited(function, drop_unused),
        edited(function, |it| it.lines.iter_mut().for_each(drop_flags)),
        edited(function, |it| {
            drop_unused(it);
            it.lines.iter_mut().for_each(drop_flags);
            it.attributes.clear();
        }),
    ];
    all.extend(
        (0..function.attributes.len()).map(|at| edited(function, |it| drop(it.attributes.remove(at)))),
    );
    for (at, parameter) in function.parameters.iter().enumerate() {
        all.extend((!is_used(parameter)).then(|| edited(function, |it| drop(it.parameters.remove(at)))));
        all.push(edited(function, |it| it.parameters[at] = without(parameter, |it| it == "inreg")));
    }
    for (at, line) in function.lines.iter().enumerate() {
        let flags = FLAGS.into_iter().filter(|flag| line.contains(flag));
        all.extend(flags.map(|flag| edited(function, |it| it.lines[at] = without(line, |it| it == flag))));
    }
    all
}
