//! Comparisons, scalar and vector.

use std::cmp::Ordering;

use half::f16;

use crate::exec::float::{Float, is_in_class};
use crate::exec::form::Form;
use crate::exec::lanewise::{Meaning, Operand, formed, test};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// By a name such as `lt_i32`.
pub(super) fn compare(name: &str) -> Option<Meaning> {
    let (relation, ty) = name.split_once('_')?;
    Some(match (relation, ty) {
        ("eq", "i32" | "u32") => formed::<u32, u32, ()>(|| Form::Equal),
        ("ne" | "lg", "i32" | "u32") => formed::<u32, u32, ()>(|| Form::Different),
        ("class", "f16") => test(|x: f16, mask: u16| is_in_class(x, mask.into())),
        ("class", "f32") => test(is_in_class::<f32>),
        ("class", "f64") => test(is_in_class::<f64>),
        (_, "f16") => ordered(outcomes(relation)?, f16::wide),
        (_, "f32") => ordered(outcomes(relation)?, |x: f32| x),
        (_, "f64") => ordered(outcomes(relation)?, |x: f64| x),
        (_, "i16") => ordered(outcomes(relation)?, |x: i16| x),
        (_, "u16") => ordered(outcomes(relation)?, |x: u16| x),
        (_, "i32") => ordered(outcomes(relation)?, |x: i32| x),
        (_, "u32") => ordered(outcomes(relation)?, |x: u32| x),
        (_, "i64") => ordered(outcomes(relation)?, |x: i64| x),
        (_, "u64") => ordered(outcomes(relation)?, |x: u64| x),
        _ => return None,
    })
}

/// The outcomes for which a relation holds.
fn outcomes(relation: &str) -> Option<u8> {
    Some(match relation {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" => u8::MAX,
        _ => !outcomes(relation.strip_prefix('n')?)?,
    })
}

fn ordered<A: Operand, K: PartialOrd>(outcomes: u8, key: impl Fn(A) -> K + Send + Sync + 'static) -> Meaning {
    test(move |a: A, b: A| {
        let outcome = match key(a).partial_cmp(&key(b)) {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        outcomes & outcome != 0
    })
}
