//! Recipes: pieces of IR with holes, each of which makes a value of the type `T`.
//!
//! ```text
//! == 3 T=int U=narrower               its weight, any tags, and the class of each type
//! %wide = {zext|sext} &U to T
//! %r = add ?nsw T %wide, #T[mask]     the last value is the result
//! ```
//!
//! | Hole | Becomes |
//! |---|---|
//! | `T`, `^T` | The type, and its suffix in the name of an intrinsic |
//! | `$T`, `&T`, `*T` | Any value, the same after its type, and a uniform one |
//! | `#T`, `#T[a\|b]` | Any constant, and one of the kinds that `constant.rs` names |
//! | `{a\|b}`, `{1:a\|b}` | One of them. Those with the same number choose alike |
//! | `?nsw`, `~` | That flag or none, and some fast-math flags |
//!
//! `B` and `W` are `i1` and `i32` with the lanes of `T`, `C` and `I` are the scalars, and `M` is a lane mask.
//! The line `let %x = $T` names a value, `use T %x` offers one to the holes after it, `buffer %p 1` adds a pointer
//! argument, and `entry` puts its line first in the function. Functions, variables and metadata go to the module.

use std::sync::LazyLock;

use crate::generate::Dice;
use crate::ir::types::{Element, Type};

const TEXTS: [&str; 3] =
    [include_str!("integers.recipes"), include_str!("floats.recipes"), include_str!("shapes.recipes")];

pub(super) static RECIPES: LazyLock<Vec<Recipe>> =
    LazyLock::new(|| TEXTS.iter().flat_map(|text| text.split("\n== ").skip(1)).map(Recipe::read).collect());

pub(super) struct Recipe {
    pub(super) weight: usize,
    pub(super) tags: Vec<&'static str>,
    /// What `T` may be.
    result: &'static str,
    /// The other types, in the order in which they are chosen.
    pub(super) classes: Vec<(char, &'static str)>,
    pub(super) body: &'static str,
}

impl Recipe {
    fn read(text: &'static str) -> Recipe {
        let (header, body) = text.split_once('\n').unwrap_or_default();
        let mut recipe = Recipe { weight: 0, tags: Vec::new(), result: "", classes: Vec::new(), body };
        for word in header.split(' ') {
            match (word.parse(), word.split_once('=')) {
                (Ok(weight), _) => recipe.weight = weight,
                (_, Some(("T", class))) => recipe.result = class,
                (_, Some((name, class))) => recipe.classes.extend(name.chars().map(|it| (it, class))),
                (_, None) => recipe.tags.push(word),
            }
        }
        recipe
    }

    pub(super) fn makes(&self, ty: Type) -> bool {
        self.result.split('|').any(|class| match class {
            "any" => true,
            "int" => !ty.element.is_float() && ty.element != Element::BOOL,
            "fp" => ty.element.is_float(),
            name => spelled(name, ty.lanes) == Some(ty),
        })
    }

    /// Whether it needs nothing of the module around it.
    pub(super) fn stands_alone(&self) -> bool {
        !self.body.lines().any(|line| line.starts_with(['@', '!']) || line.starts_with("define "))
    }
}

/// `2xi16` as a type, or `i16` with so many lanes.
pub(super) fn spelled(name: &str, lanes: u32) -> Option<Type> {
    match name.split_once('x') {
        Some((lanes, element)) => Some(Element::named(element)?.times(lanes.parse().ok()?)),
        None => Some(Element::named(name)?.times(lanes)),
    }
}

/// `text` with each choice made, the innermost first. Braces that hold no choice are IR's own.
pub(super) fn choose(text: &str, dice: &mut Dice) -> String {
    let (mut chosen, mut starts, mut alike) = (String::new(), Vec::new(), [None; 10]);
    for character in text.chars() {
        chosen.push(character);
        match character {
            '{' => starts.push(chosen.len()),
            '}' => {
                let Some(start) = starts.pop() else { continue };
                let inside = chosen[start..chosen.len() - 1].to_owned();
                let numbered =
                    inside.split_once(':').and_then(|(n, rest)| Some((n.parse::<usize>().ok()?, rest)));
                let options = options(numbered.map_or(&inside, |it| it.1));
                if options.len() > 1 {
                    let drawn = dice.below(options.len());
                    let index = numbered.map_or(drawn, |(number, _)| *alike[number].get_or_insert(drawn));
                    chosen.replace_range(start - 1.., options[index]);
                }
            }
            _ => {}
        }
    }
    chosen
}

/// Splits at each bar that is outside a list of constants.
fn options(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_bar = |character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == '|' && depth == 0
    };
    text.split(is_bar).collect()
}
