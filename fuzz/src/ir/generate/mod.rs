//! Functions of LLVM IR that are valid by construction.
//!
//! A function grows from its results back to its inputs: each operand is a value that is in scope, a constant, a new
//! input, or what a [recipe](recipe) makes. So most values have one use, which is what most folds ask for.

mod constant;
mod recipe;
mod style;

use std::sync::Arc;

use arbitrary::Unstructured;

pub(super) use self::constant::Constants;
use self::recipe::{RECIPES, Recipe};
pub use self::style::Machine;
use self::style::Style;
use super::function::{Context, Function, ITEM_ID, Sharing, rename};
use super::types::Type;
use crate::generate::Dice;

const FAST_MATH: [&str; 12] = [
    "",
    "",
    "",
    "nsz",
    "nnan",
    "ninf",
    "contract",
    "nnan nsz",
    "nnan ninf",
    "arcp",
    "afn",
    "nnan ninf nsz contract",
];
/// Each is on one function in so many.
const ATTRIBUTES: [(&str, usize); 7] = [
    (r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#, 4),
    (r#""denormal-fp-math"="preserve-sign,preserve-sign""#, 12),
    (r#""amdgpu-flat-work-group-size"="1,64""#, 6),
    (r#""amdgpu-num-vgpr"="24""#, 16),
    (r#""amdgpu-num-sgpr"="48""#, 24),
    ("optsize", 16),
    ("minsize", 24),
];

/// How a function gets its inputs and gives its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    Kernel,
    Callable,
}

/// What each letter of a recipe stands for.
#[derive(Default)]
struct Types(Vec<(char, Type)>);

impl Types {
    fn get(&self, name: char) -> Option<Type> {
        self.0.iter().find(|it| it.0 == name).map(|it| it.1)
    }
}

/// One use of a recipe.
struct Expansion {
    types: Types,
    constants: Constants,
    /// What follows each of its local names.
    number: usize,
    /// What `let` has named.
    aliases: Vec<(String, String)>,
    /// How many recipes deep its operands may be.
    depth: usize,
}

struct Generator<'a, 'b, 'c> {
    dice: &'a mut Dice<'b, 'c>,
    style: Style,
    function: Function,
    context: Context,
    /// The values that dominate the end of the function so far.
    scope: Vec<(Type, String)>,
    /// How many more recipes it may use.
    budget: usize,
    /// How many it has used, with the function's lines before that. No two uses share a name.
    uses: usize,
    /// Whether it adds to a function that is not its own, which can take no new input.
    is_guest: bool,
}

pub fn function(source: &mut Unstructured, machine: Machine, convention: Convention) -> Function {
    let dice = &mut Dice(source);
    let (mut style, mut function) = (Style::draw(machine, dice), Function::empty(convention));
    style.features.extend((convention == Convention::Kernel).then_some("kernel"));
    function.attributes =
        ATTRIBUTES.iter().filter(|it| dice.one_in(it.1)).map(|it| it.0.to_owned()).collect();
    let mut generator = Generator::new(dice, style, function);
    let results = if convention == Convention::Kernel { generator.dice.pick(&[1, 1, 1, 2, 3]) } else { 1 };
    for _ in 0..results {
        let (ty, depth) = (generator.style.any_type(generator.dice), generator.dice.within(2..=5));
        generator.budget = generator.dice.pick(&[3, 4, 6, 8, 12]);
        let value = generator.compute(ty, depth).unwrap_or_else(|| generator.input(ty));
        generator.function.add_result(ty, &value);
    }
    generator.function.end_results();
    // The IR does not say in which mode a callee runs that names another than its caller.
    if generator.style.features.contains(&"call") {
        generator.function.attributes.retain(|it| !it.contains("denormal"));
    }
    Function { context: Arc::new(generator.context), ..generator.function }
}

/// Lines without control flow that compute a value of the type `ty` from those in `scope`, and that value.
/// Their names end in numbers above `first_number`.
pub(super) fn expression(
    dice: &mut Dice,
    machine: Machine,
    (ty, scope): (Type, Vec<(Type, String)>),
    first_number: usize,
) -> Option<(Vec<String>, String)> {
    let mut style = Style::draw(machine, dice);
    style.features.retain(|&it| it == "cross");
    let own = Generator::new(dice, style, Function::empty(Convention::Callable));
    let mut generator = Generator { scope, budget: 3, uses: first_number, is_guest: true, ..own };
    let start = generator.function.lines.len();
    let value = generator.compute(ty, 2)?;
    Some((generator.function.lines.split_off(start), value))
}

impl<'a, 'b, 'c> Generator<'a, 'b, 'c> {
    fn new(dice: &'a mut Dice<'b, 'c>, style: Style, function: Function) -> Self {
        let (context, scope) = Default::default();
        Generator { dice, style, function, context, scope, budget: 0, uses: 0, is_guest: false }
    }

    fn value(&mut self, ty: Type, depth: usize) -> String {
        let known = Vec::from_iter(self.scope.iter().rev().filter(|it| it.0 == ty).map(|it| it.1.clone()));
        if !known.is_empty() && self.dice.one_in(if self.is_guest { 2 } else { 6 }) {
            let recent = self.dice.below(known.len()).min(self.dice.below(known.len()));
            return known[recent].clone();
        }
        if self.dice.one_in(9) {
            return Constants::any(ty, self.dice);
        }
        let computed = if self.dice.one_in(4) { None } else { self.compute(ty, depth) };
        computed.unwrap_or_else(|| match known.first() {
            Some(last) if self.is_guest => last.clone(),
            _ => self.input(ty),
        })
    }

    fn input(&mut self, ty: Type) -> String {
        let is_uniform = self.dice.below(4) < self.style.uniform_share;
        self.input_with(ty, if is_uniform { Sharing::Uniform } else { Sharing::Divergent })
    }

    fn input_with(&mut self, ty: Type, sharing: Sharing) -> String {
        if self.is_guest {
            return Constants::any(ty, self.dice);
        }
        let name = self.function.add_input(ty, sharing, self.function.lines.len());
        self.scope.push((ty, name.clone()));
        name
    }

    fn compute(&mut self, ty: Type, depth: usize) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        self.budget = self.budget.checked_sub(1)?;
        let weight =
            |it: &Recipe| if self.is_guest && !it.stands_alone() { 0 } else { self.style.weight(it, ty) };
        let weights = Vec::from_iter(RECIPES.iter().map(weight));
        let (recipe, types) = (0..4).find_map(|_| {
            let recipe = &RECIPES[self.dice.weighted(&weights)?];
            Some((recipe, self.style.bind(recipe, ty, self.dice)?))
        })?;
        self.uses += 1;
        let (constants, aliases) = Default::default();
        let value = self.expand(recipe, Expansion { types, constants, number: self.uses, aliases, depth });
        self.scope.push((ty, value.clone()));
        Some(value)
    }

    fn expand(&mut self, recipe: &Recipe, mut expansion: Expansion) -> String {
        let text = recipe::choose(recipe.body, self.dice);
        let mut lines = text.lines().filter(|it| !it.is_empty() && !it.starts_with(';'));
        // Only what comes before its first branch dominates all its blocks.
        let mut dominating = None;
        while let Some(line) = lines.next() {
            if line.starts_with("define ") {
                let body = String::from_iter(
                    lines.by_ref().take_while(|it| *it != "}").map(|it| format!("  {it}\n")),
                );
                let definition = self.fill(&format!("{line}\n{body}}}"), &mut expansion);
                self.context.add(definition);
            } else if line.starts_with(['@', '!']) {
                self.context.add(line.to_owned());
            } else if let Some(label) = line.strip_suffix(':') {
                self.scope.truncate(*dominating.get_or_insert(self.scope.len()));
                self.function.lines.push(format!("{label}.{}:", expansion.number));
            } else {
                self.statement(line, &mut expansion);
            }
        }
        format!("%r.{}", expansion.number)
    }

    fn statement(&mut self, line: &str, expansion: &mut Expansion) {
        let number = expansion.number;
        let line = rename(line, |name| (name != ITEM_ID).then(|| format!("{name}.{number}")));
        let line = self.fill(&line, expansion);
        let line =
            rename(&line, |name| expansion.aliases.iter().find(|it| it.0 == name).map(|it| it.1.clone()));
        let (word, rest) = line.split_once(' ').unwrap_or_default();
        match word {
            "let" => {
                let (name, value) = rest.split_once(" = ").unwrap_or_default();
                // A phi at the head of a loop has used the name already.
                self.function.replace_uses(name, value);
                expansion.aliases.push((name.to_owned(), value.to_owned()));
            }
            "use" => self.scope.extend(Type::leading(rest).map(|(ty, name)| (ty, name.trim().to_owned()))),
            "buffer" => {
                let (name, space) = rest.split_once(' ').unwrap_or_default();
                self.function.parameters.push(format!("ptr addrspace({space}) {name}"));
            }
            "entry" => self.function.lines.insert(1, rest.to_owned()),
            _ => self.function.lines.push(line),
        }
    }

    /// Fills each hole of `text`, which may add lines to the function.
    fn fill(&mut self, text: &str, expansion: &mut Expansion) -> String {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some(first) = rest.chars().next() {
            rest = &rest[1..];
            let next_type = rest.chars().next().and_then(|it| expansion.types.get(it));
            match (first, next_type) {
                ('^' | '$' | '&' | '*' | '#', Some(ty)) => {
                    let list = rest[1..].strip_prefix('[').and_then(|it| it.split_once(']'));
                    let kinds;
                    (kinds, rest) = list.unwrap_or(("any", &rest[1..]));
                    filled += &match first {
                        '^' => ty.suffix(),
                        '$' => self.value(ty, expansion.depth),
                        '&' => format!("{ty} {}", self.value(ty, expansion.depth)),
                        '*' => self.input_with(ty, Sharing::Uniform),
                        _ => expansion.constants.draw(ty, kinds, &expansion.types, self.dice),
                    };
                }
                ('?' | '~', _) => {
                    let flag;
                    (flag, rest) = rest.split_once(' ').unwrap_or_default();
                    let flag = if first == '~' {
                        self.dice.pick(&FAST_MATH)
                    } else {
                        self.dice.pick(&["", "", flag])
                    };
                    if self.style.has_flags && !flag.is_empty() {
                        filled += &format!("{flag} ");
                    }
                }
                _ => filled += &expansion.types.get(first).map_or(first.to_string(), |it| it.to_string()),
            }
        }
        filled
    }
}
