//! What z3 can be told of the functions that round: their meaning in SMT-LIB's theory of floats.

use wavecheck_core::bits::Truth;
use wavecheck_core::float::Float;
use wavecheck_ir::Format;

use crate::expr::{Expr, Op, with_format};

const FORMATS: [Format; 4] = [Format::Half, Format::BFloat, Format::Single, Format::Double];

/// The word for a format in the name of a function.
pub(crate) fn name_of(format: Format) -> &'static str {
    with_format!(format, F => F::NAME)
}

/// A function's own word, and the formats that follow it. The last is the result's, if that is a float.
fn parts(term: Expr) -> Option<(String, Vec<Format>)> {
    let Op::Apply(function) = term.node().op else { return None };
    let name = &function.definition().name;
    let formats = name[1..].iter().filter_map(|word| FORMATS.into_iter().find(|&it| name_of(it) == word));
    Some((name[0].clone(), formats.collect()))
}

fn to_float(format: Format) -> String {
    format!("(_ to_fp {} {})", format.width() - 1 - format.fraction_bits(), format.fraction_bits() + 1)
}

fn float(format: Format, bits: &str) -> String {
    format!("({} ((_ extract {} 0) {bits}))", to_float(format), format.width() - 1)
}

/// The name of the function, if a term applies one that has no [`meaning`].
pub(super) fn lacking(term: Expr) -> Option<String> {
    parts(term).filter(|_| meaning(term, "", &["", "", "", ""].map(String::from)).is_none()).map(|it| it.0)
}

/// What holds of the variable `result`. A NaN may have any sign and payload.
pub(super) fn meaning(term: Expr, result: &str, operands: &[String]) -> Option<String> {
    let (name, formats) = parts(term)?;
    let (from, to) = (*formats.first()?, *formats.last()?);
    let operand = |n: usize| float(from, &operands[n]);
    let (a, round) = (operand(0), to_float(to));
    let integral = |mode: &str| format!("(fp.roundToIntegral {mode} {a})");
    let value = match &name[..] {
        "add" | "mul" | "div" => format!("(fp.{name} RNE {a} {})", operand(1)),
        "signed_fma" => {
            let signed = format!("(ite (= {} (_ bv0 64)) {a} (fp.neg {a}))", operands[3]);
            format!("(fp.fma RNE {signed} {} {})", operand(1), operand(2))
        }
        "sqrt" => format!("(fp.sqrt RNE {a})"),
        "rcp" => format!("(fp.div RNE ({round} RNE 1.0) {a})"),
        "floor" => integral("RTN"),
        "ceil" => integral("RTP"),
        "trunc" => integral("RTZ"),
        "round_even" => integral("RNE"),
        "round_away" => integral("RNA"),
        "fract" => {
            let almost_one = float(to, &format!("(_ bv{} 64)", to.encode(1.0) - 1));
            format!(
                "(let ((part (fp.sub RNE {a} {}))) (ite (fp.gt part {almost_one}) {almost_one} part))",
                integral("RTN")
            )
        }
        "convert" => format!("({round} RNE {a})"),
        "truncate" => format!("({round} RTZ {a})"),
        "from_integer" | "from_signed" => format!("({round} RNE {})", operands[0]),
        "from_unsigned" => format!("({} RNE {})", round.replace("to_fp", "to_fp_unsigned"), operands[0]),
        "ldexp" => format!("({round} RNE {})", scaled(from, &a, &operands[1])),
        "to_integer" => return Some(format!("(= {result} {})", to_integer(&a))),
        _ => return None,
    };
    let is_short = format!("(= (bvlshr {result} (_ bv{} 64)) (_ bv0 64))", to.width());
    Some(format!("(and {is_short} (= {} {value}))", float(to, result)))
}

/// Exactly, in a format with 15 bits of exponent.
fn scaled(format: Format, float: &str, by: &str) -> String {
    let by = format!("((_ extract 31 0) {by})");
    let clamped =
        format!("(ite (bvsgt {by} #x00001000) #x00001000 (ite (bvslt {by} #xfffff000) #xfffff000 {by}))");
    let power = format!(
        "(fp #b0 ((_ extract 14 0) (bvadd {clamped} #x00003fff)) (_ bv0 {}))",
        format.fraction_bits()
    );
    format!("(fp.mul RNE ((_ to_fp 15 {}) RNE {float}) {power})", format.fraction_bits() + 1)
}

fn to_integer(float: &str) -> String {
    let limit = "((_ to_fp 11 53) #x43e0000000000000)";
    format!(
        "(let ((wide ((_ to_fp 11 53) RNE {float}))) (ite (fp.isNaN wide) (_ bv0 64) (ite (fp.geq wide {limit}) \
         #x7fffffffffffffff (ite (fp.leq wide (fp.neg {limit})) #x8000000000000000 ((_ fp.to_sbv 64) RTZ wide)))))"
    )
}

pub(crate) fn is_nan(format: Format, bits: Expr) -> Expr {
    let size = bits.extract(0, format.width() - 1);
    size.like(format.infinity().into()).below(size)
}

/// Arithmetic gives no NaN that signals, and gives a NaN if it takes one.
pub(super) fn facts(term: Expr) -> Vec<Expr> {
    let Some((name, formats)) = parts(term) else { return Vec::new() };
    let (&[from, to], operands) = (&formats[..], &term.node().operands) else {
        let scales = formats.first().filter(|_| name == "ldexp" || name.starts_with("from_"));
        return Vec::from_iter(scales.map(|&it| is_quiet(it, term)));
    };
    let propagates = matches!(&name[..], "add" | "mul" | "signed_fma" | "convert");
    let nans = operands.iter().take(3).filter(|_| propagates).map(|&it| is_nan(from, it));
    vec![is_quiet(to, term), Expr::one_of(nans).implies(is_nan(to, term))]
}

fn is_quiet(format: Format, bits: Expr) -> Expr {
    is_nan(format, bits).implies(bits.bit(format.fraction_bits() - 1))
}
