//! What one function is made of. Each draws on a few types and features, so that its values meet.

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::Types;
use super::recipe::{Recipe, spelled};
use crate::generate::Dice;
use crate::ir::types::{Element, Type};

const USUAL_WIDTHS: [u32; 4] = [8, 16, 32, 64];
const ODD_WIDTHS: [u32; 14] = [2, 4, 7, 12, 15, 17, 23, 24, 25, 31, 33, 48, 65, 128];
const LANES: [u32; 10] = [2, 2, 2, 2, 3, 3, 4, 4, 5, 8];
/// The most that a value has, and the most that one in a slot of memory has.
const MOST_BITS: u32 = 512;
const MOST_STORED_BITS: u32 = 128;

/// The GPU that a function is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub target: Target,
    pub wave: WaveSize,
}

pub(super) struct Style {
    pub(super) machine: Machine,
    /// The tags of recipes that it allows, beside those that depend on the type or the machine.
    pub(super) features: Vec<&'static str>,
    elements: Vec<Element>,
    /// Out of four inputs, how many are uniform.
    pub(super) uniform_share: usize,
    pub(super) has_flags: bool,
}

impl Style {
    pub(super) fn draw(machine: Machine, dice: &mut Dice) -> Style {
        let mut elements = Vec::from_iter([8, 16, 16, 32, 32, 32, 64].map(Element::Integer));
        elements.extend((0..dice.pick(&[0, 0, 0, 2, 5])).map(|_| Element::Integer(dice.pick(&ODD_WIDTHS))));
        let floats = Vec::from_iter(Element::floats());
        for _ in 0..dice.pick(&[0, 0, 1, 2, 3]) {
            elements.extend([floats[dice.pick(&[2, 2, 2, 0, 0, 0, 3, 3, 1])]; 4]);
        }
        let odds = [("flow", 4), ("memory", 4), ("cross", 5), ("call", 8)];
        Style {
            machine,
            features: odds.into_iter().filter(|it| dice.one_in(it.1)).map(|it| it.0).collect(),
            elements,
            uniform_share: dice.pick(&[0, 0, 1, 2, 4, 4]),
            has_flags: dice.one_in(3),
        }
    }

    pub(super) fn any_type(&self, dice: &mut Dice) -> Type {
        let element = dice.pick(&self.elements);
        let lanes = if dice.one_in(3) { dice.pick(&LANES) } else { 1 };
        element.times(lanes.min(MOST_BITS / element.width()))
    }

    /// How likely a recipe is to be drawn for a type. Those of a feature that is on count for more, since few have one.
    pub(super) fn weight(&self, recipe: &Recipe, ty: Type) -> usize {
        let factor = |&tag: &&str| match (tag, tag.strip_prefix("has:")) {
            (_, Some(mnemonic)) => self.machine.target.table().opcodes(mnemonic).count().min(1),
            ("scalar", _) => (ty.lanes == 1).into(),
            ("vector", _) => (ty.lanes > 1).into(),
            ("bytes", _) => is_storable(ty).into(),
            ("wave64", _) => (self.machine.wave == WaveSize::W64).into(),
            ("kernel", _) => self.features.contains(&tag).into(),
            _ => 3 * usize::from(self.features.contains(&tag)),
        };
        if !recipe.makes(ty) {
            return 0;
        }
        let needs_floats = recipe.classes.iter().any(|it| matches!(it.1, "fp" | "same-width"));
        let is_out_of_place =
            needs_floats && !ty.element.is_float() && !self.elements.iter().any(|it| it.is_float());
        if is_out_of_place { 0 } else { recipe.weight * recipe.tags.iter().map(factor).product::<usize>() }
    }

    /// The types of a recipe that makes `result`. None if some class is empty.
    pub(super) fn bind(&self, recipe: &Recipe, result: Type, dice: &mut Dice) -> Option<Types> {
        let mut types = Types(vec![
            ('T', result),
            ('B', Element::BOOL.times(result.lanes)),
            ('W', Element::WORD.times(result.lanes)),
            ('C', Element::BOOL.times(1)),
            ('I', Element::WORD.times(1)),
            ('M', Element::Integer(self.machine.wave.lanes() as u32).times(1)),
        ]);
        for &(name, classes) in &recipe.classes {
            let class = dice.pick(&Vec::from_iter(classes.split('|')));
            let mut members = self.members(class, result, &types);
            members
                .retain(|&it| it.bits() <= MOST_BITS && (is_storable(it) || !recipe.tags.contains(&"bytes")));
            types.0.push((name, *dice.choose(&members)?));
        }
        Some(types)
    }

    fn members(&self, class: &str, result: Type, types: &Types) -> Vec<Type> {
        let (width, is_float) = (result.element.width(), result.element.is_float());
        let usual = || USUAL_WIDTHS.map(Element::Integer).into_iter().chain(Element::floats());
        let those = |is_member: &dyn Fn(Element) -> bool| {
            let own = Vec::from_iter(self.elements.iter().copied().filter(|&it| is_member(it)));
            let all = if own.is_empty() { usual().filter(|&it| is_member(it)).collect() } else { own };
            Vec::from_iter(all.into_iter().map(|it| it.times(result.lanes)))
        };
        match class {
            "any" => self.elements.iter().flat_map(|it| [1, 1, 1, 2, 3, 4].map(|n| it.times(n))).collect(),
            "int" => those(&|it| !it.is_float()),
            "fp" => those(&Element::is_float),
            "narrower" => those(&|it| it.is_float() == is_float && it.width() < width),
            "wider" => those(&|it| it.is_float() == is_float && it.width() > width),
            "twice" => Vec::from_iter((width <= 64).then(|| Element::Integer(2 * width).times(result.lanes))),
            "same-width" => those(&|it| it.is_float() != is_float && it.width() == width),
            "same-size" => {
                let whole = (result.bits() <= 128).then_some(Element::Integer(result.bits()));
                let parts = self.elements.iter().copied().chain(whole).chain([Element::BOOL]);
                let fitting = parts.map(|it| it.times(result.bits() / it.width()));
                fitting.filter(|&it| it.bits() == result.bits() && it != result && it.lanes <= 16).collect()
            }
            "element" => vec![result.element.times(1)],
            "vector" => LANES.iter().chain(&[16]).map(|&lanes| result.element.times(lanes)).collect(),
            "like-v" => Vec::from_iter(types.get('V').map(|it| result.element.times(it.lanes))),
            name => Vec::from_iter(spelled(name, result.lanes)),
        }
    }
}

/// The bits beside a value that is no whole bytes are not defined in memory.
fn is_storable(ty: Type) -> bool {
    ty.element.width().is_multiple_of(8) && ty.bits() <= MOST_STORED_BITS
}
