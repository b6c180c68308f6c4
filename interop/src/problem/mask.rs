//! Mask effects as C expressions, such as `exec = %saved & ~exec`, to truth tables and back.

use smallvec::SmallVec;
use wavecheck_core::problem::{MaskEffect, MaskRef};

use super::line::{Line, Parsed};

const ALL: u8 = u8::MAX;
/// Of parentheses and `~`. It bounds the recursion.
const MAX_DEPTH: usize = 64;

type Operator = (&'static str, fn(u8, u8) -> u8);

/// From the one that binds most loosely.
const OPERATORS: [Operator; 3] = [("|", |a, b| a | b), ("^", |a, b| a ^ b), ("&", |a, b| a & b)];

/// Reads `RESULT = EXPRESSION`. `operand` reads the name of an operand: a write, or else an input.
pub(super) fn parse(mut line: Line, operand: impl Fn(&mut Line, bool) -> Parsed<u16>) -> Parsed<MaskEffect> {
    let result = if line.eat("exec") { MaskRef::Exec } else { MaskRef::Operand(operand(&mut line, true)?) };
    line.expect("=")?;
    let mut expression = Expression { line, input: &|line| operand(line, false), inputs: SmallVec::new() };
    let table = expression.binary(&OPERATORS, 0)?;
    expression.line.finish()?;
    expression.inputs.resize(MaskEffect::COLUMNS.len(), MaskRef::Unknown);
    Ok(MaskEffect { result, inputs: std::array::from_fn(|index| expression.inputs[index]), table })
}

struct Expression<'a, 'f> {
    line: Line<'a>,
    input: &'f dyn Fn(&mut Line) -> Parsed<u16>,
    /// Those named so far, each with the column of its index.
    inputs: SmallVec<[MaskRef; 3]>,
}

impl Expression<'_, '_> {
    fn binary(&mut self, operators: &[Operator], depth: usize) -> Parsed<u8> {
        let [(sign, apply), tighter @ ..] = operators else { return self.unary(depth) };
        let mut table = self.binary(tighter, depth)?;
        while self.line.eat(sign) {
            table = apply(table, self.binary(tighter, depth)?);
        }
        Ok(table)
    }

    fn unary(&mut self, depth: usize) -> Parsed<u8> {
        if depth > MAX_DEPTH {
            return self.line.reject(format!("an expression nests at most {MAX_DEPTH} deep"));
        }
        let token = self.line.peek();
        let input = if token.starts_with(['%', '$']) {
            MaskRef::Operand((self.input)(&mut self.line)?)
        } else {
            let before = self.line.clone();
            match self.line.take() {
                "~" => return Ok(!self.unary(depth + 1)?),
                "(" => {
                    return self
                        .binary(&OPERATORS, depth + 1)
                        .and_then(|it| self.line.expect(")").map(|()| it));
                }
                "0" => return Ok(0),
                "exec" => MaskRef::Exec,
                "?" => MaskRef::Unknown,
                _ => return Err(before.expected("`exec`, an operand, `?`, `0`, `~` or `(`")),
            }
        };
        let column = self.inputs.iter().position(|&it| it == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        });
        let too_many = || self.line.error(token, "a mask effect has at most three different inputs");
        MaskEffect::COLUMNS.get(column).copied().ok_or_else(too_many)
    }
}

/// The expression of an effect. Effects that mean the same get the same text.
pub(super) fn print(effect: &MaskEffect, name: &dyn Fn(MaskRef) -> String) -> String {
    let mut inputs = effect.inputs.to_vec();
    inputs.sort_by_key(|input| match *input {
        MaskRef::Exec => (0, 0),
        MaskRef::Operand(index) => (1, index),
        MaskRef::Unknown => (2, 0),
    });
    inputs.dedup();
    let entry = |row: u8| {
        let bit = |input| inputs.iter().position(|it| it == input).map_or(0, |column| row >> column & 1);
        let [a, b, c] = effect.inputs.each_ref().map(bit);
        effect.table >> (a + 2 * b + 4 * c) & 1
    };
    let table = (0..8).map(|row| entry(row) << row).sum();
    expand(table, 0, &|column| name(inputs[column])).0
}

/// Shannon expansion on the columns from `column` on. Also gives the outermost operator, if there is one.
fn expand(table: u8, column: usize, name: &dyn Fn(usize) -> String) -> (String, Option<char>) {
    if table == 0 || table == ALL {
        return (if table == 0 { "0" } else { "~0" }.to_owned(), None);
    }
    let (set, shift) = (MaskEffect::COLUMNS[column], 1 << column);
    let (off, on) = (table & !set, table & set);
    let (off, on) = (off | off << shift, on | on >> shift);
    if off == on {
        return expand(table, column + 1, name);
    }
    let (input, complement) = (name(column), format!("~{}", name(column)));
    let join = |first: &str, operator: char, rest: u8| match expand(rest, column + 1, name) {
        (rest, Some(inner)) if inner != operator => (format!("{first} {operator} ({rest})"), Some(operator)),
        (rest, _) => (format!("{first} {operator} {rest}"), Some(operator)),
    };
    match (off, on) {
        (0, ALL) => (input, None),
        (ALL, 0) => (complement, None),
        (0, _) => join(&input, '&', on),
        (_, 0) => join(&complement, '&', off),
        (_, ALL) => join(&input, '|', off),
        (ALL, _) => join(&complement, '|', on),
        _ if off == !on => join(&input, '^', off),
        _ => (format!("({}) | ({})", join(&input, '&', on).0, join(&complement, '&', off).0), Some('|')),
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::{lines, number};
    use super::*;

    fn read(expression: &str) -> MaskEffect {
        let text = format!("exec = {expression}");
        let operand = |line: &mut Line, _| line.read("an operand", |it| number(&it[1..]));
        parse(lines(&text).next().unwrap(), operand).unwrap()
    }

    fn text(effect: &MaskEffect) -> String {
        print(effect, &|input| match input {
            MaskRef::Exec => "exec".to_owned(),
            MaskRef::Operand(index) => format!("${index}"),
            MaskRef::Unknown => "?".to_owned(),
        })
    }

    #[test]
    fn operators_bind_as_in_c() {
        let [a, b, c] = MaskEffect::COLUMNS;
        for (expression, table) in [
            ("$0 | $1 & $2", a | (b & c)),
            ("$0 | $1 ^ $2", a | (b ^ c)),
            ("$0 ^ $1 & $2", a ^ (b & c)),
            ("($0 | $1) & $2", (a | b) & c),
            ("~$0 & $1", !a & b),
            ("~($0 & $1)", !(a & b)),
            ("? ^ ?", 0),
            ("~0", ALL),
        ] {
            assert_eq!(read(expression).table, table, "{expression}");
        }
    }

    #[test]
    fn common_effects_print_as_one_would_write_them() {
        for expression in
            ["exec & ?", "exec | $1", "~exec & $1", "exec ^ $0", "$2", "(exec & $1) | (~exec & $2)"]
        {
            assert_eq!(text(&read(expression)), expression);
        }
    }

    #[test]
    fn every_table_reads_back() {
        let inputs = [MaskRef::Operand(0), MaskRef::Operand(1), MaskRef::Operand(2)];
        for table in 0..=ALL {
            let expression = text(&MaskEffect { result: MaskRef::Exec, inputs, table });
            // The first term is empty, and fixes the order of the columns.
            assert_eq!(read(&format!("0 & $0 & $1 & $2 | {expression}")).table, table, "{expression}");
        }
    }
}
