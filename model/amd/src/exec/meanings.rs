use crate::function::{Function, Meaning, Operand, Width, names};

pub(super) fn vector(name: &str) -> Option<Meaning> {
    names::vector(name).map(Meaning::of)
}
pub(super) fn scalar(name: &str) -> Option<Meaning> {
    names::scalar(name).map(Meaning::of)
}
pub(super) fn atomic(stem: &str, ty: &str) -> Option<Meaning> {
    names::atomic(stem, ty).map(Meaning::of)
}
pub(super) fn logic<T: Operand>(name: &str) -> Option<Meaning> {
    names::saveexec(name, T::KIND.width).map(Meaning::of)
}
pub(super) fn saturating(name: &str) -> Option<Meaning> {
    names::vector(name)?.clamped().map(Meaning::of)
}
pub(super) fn of_truth_table(table: u8, is_short: bool) -> Meaning {
    Meaning::of(Function::TruthTable(table, if is_short { Width::B16 } else { Width::B32 }))
}
pub(super) fn dot_product(of_bytes: bool, signed: [bool; 2]) -> Meaning {
    Meaning::of(Function::Dot(if of_bytes { 8 } else { 4 }, signed))
}
