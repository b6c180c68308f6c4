//! The constants that selection and folding look for.

use wavecheck_ir::{Format, low_bits};

use super::Types;
use crate::generate::Dice;
use crate::ir::types::{Element, Type};

const INTEGERS: &str =
    "0|1|-1|2|small|small|-small|amount|power|-power|mask|mask|field|bytes|min|max|inline|noise";
const FLOATS: &str =
    "0|-0|1|-1|0.5|-0.5|2|-2|4|-4|small|small|inf|-inf|nan|normal|denormal|max|0.15915494309189532|noise";

/// Draws the constants of one recipe.
#[derive(Default)]
pub(in crate::ir) struct Constants {
    /// The last shift amount, for `rest`.
    amount: u32,
}

impl Constants {
    /// `kinds` are numbers and the names below, with bars between them.
    pub(super) fn draw(&mut self, ty: Type, kinds: &str, types: &Types, dice: &mut Dice) -> String {
        let kind = dice.pick(&Vec::from_iter(kinds.split('|')));
        let count = if kind == "shuffle" || dice.one_in(4) { ty.lanes } else { 1 };
        let lanes = (0..count).map(|_| {
            let all = if ty.element.is_float() { FLOATS } else { INTEGERS };
            let kind = if kind == "any" { dice.pick(&Vec::from_iter(all.split('|'))) } else { kind };
            match ty.element {
                Element::Integer(width) => self.integer(kind, width, types, dice) & low_bits(width),
                Element::Float(format) => float(kind, format, dice).into(),
            }
        });
        ty.literal(&Vec::from_iter(lanes))
    }

    pub(in crate::ir) fn any(ty: Type, dice: &mut Dice) -> String {
        Constants::default().draw(ty, "any", &Types::default(), dice)
    }

    fn integer(&mut self, kind: &str, width: u32, types: &Types, dice: &mut Dice) -> u128 {
        if let Some(kind) = kind.strip_prefix('-') {
            return self.integer(kind, width, types, dice).wrapping_neg();
        }
        let width_of = |name| types.get(name).map_or(width, |it| it.element.width());
        let lanes = types.get('V').or(types.get('T')).map_or(1, |it| it.lanes as usize);
        match kind {
            "small" => dice.below(70) as u128,
            "amount" => {
                self.amount = amount(width, dice);
                self.amount.into()
            }
            "rest" => ((width - self.amount.min(width)) % width).into(),
            "byte" => 8 * dice.below(width.div_ceil(8) as usize) as u128,
            "width" => width.into(),
            "top" => (width - 1).into(),
            "power" => 1 << amount(width, dice),
            "mask" => low_bits(amount(width, dice).max(1)),
            "field" => low_bits(amount(width, dice).max(1)) << amount(width, dice),
            "bytes" => (0..width.div_ceil(8)).map(|byte| dice.pick(&[0, 0xff]) << (8 * byte)).sum(),
            "min" => 1 << (width - 1),
            "max" => (1 << (width - 1)) - 1,
            // The bits of a float that an instruction can hold without a literal.
            "inline" => {
                let format = [Format::Half, Format::Single, Format::Double][(width as usize / 32).min(2)];
                format.encode(dice.pick(&[0.5, 1.0, -1.0, 2.0, -4.0])).into()
            }
            "noise" => u128::from(dice.bits()) * ((1 << 64) + 1),
            "t-width" => width_of('T').into(),
            "u-width" => width_of('U').into(),
            "t-bytes" => width_of('T').div_ceil(8).into(),
            "t-min" => u128::MAX << (width_of('T') - 1),
            "t-max" => (1 << (width_of('T') - 1)) - 1,
            "t-ones" => low_bits(width_of('T')),
            "lanes" => lanes as u128,
            "lane" => dice.below(lanes) as u128,
            "shuffle" => dice.below(2 * lanes) as u128,
            "selector" => (0..4).map(|byte| (dice.below(14) as u128) << (8 * byte)).sum(),
            "classes" => {
                let any = dice.below(1024) as u128;
                dice.pick(&[3, 516, 504, 96, 144, 240, 264, 519, 1020, 60, any, any, any])
            }
            number => number.parse().expect("the recipes name only known constants"),
        }
    }
}

/// Below `width`, and mostly at or beside the edge of a byte or a word.
fn amount(width: u32, dice: &mut Dice) -> u32 {
    let any = dice.below(width as usize) as u32;
    dice.pick(&[1, 8, 16, 16, 24, 32, 7, 15, 23, 31, 33, width - 1, width / 2, any, any, any]) % width
}

fn float(kind: &str, format: Format, dice: &mut Dice) -> u64 {
    let least_normal = 1 << format.fraction_bits();
    match kind {
        "small" => format.encode((dice.below(129) as f64 - 64.0) / 4.0),
        "nan" => format.infinity() | least_normal >> 1,
        "normal" => least_normal,
        "denormal" => dice.pick(&[1, 64, least_normal - 1]),
        "max" => format.infinity() - 1,
        "below-one" => format.encode(1.0) - 1,
        "noise" => (dice.bits() % format.infinity()) | dice.pick(&[0, format.sign_bit()]),
        number => format.encode(number.parse().expect("the recipes name only known constants")),
    }
}
