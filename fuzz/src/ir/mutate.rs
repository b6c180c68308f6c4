//! Small changes to a function that keep it valid, and keep most of what made llc take the path that it did.

use super::blocks::incoming;
use super::function::{Function, rename};
use super::generate::{self, Constants, Machine};
use super::instruction::{FLAGS, defined, opcode, operands, result_type, split_list, without};
use super::shrink::is_scaffolding;
use super::types::Type;
use crate::generate::Dice;

/// Any of a group can stand where another does.
const INSTRUCTIONS: &[&str] = &[
    "add sub mul and or xor shl lshr ashr",
    "udiv sdiv urem srem",
    "fadd fsub fmul fdiv",
    "zext sext",
    "sitofp uitofp",
    "fptosi fptoui",
    "eq ne slt sle sgt sge",
    "ult ule ugt uge",
    "oeq one olt ole ogt oge ord ueq une uno",
];
const ATOMICS: &[&str] =
    &["add sub and nand or xor min max umin umax uinc_wrap udec_wrap", "fadd fsub fmin fmax"];
const INTRINSICS: &[&str] = &[
    "smin smax umin umax",
    "sadd ssub uadd usub",
    "ctlz cttz abs",
    "ctpop bitreverse",
    "fshl fshr",
    "fma fmuladd",
    "minnum maxnum minimum maximum minimumnum maximumnum copysign",
    "fabs floor ceil trunc round rint canonicalize sqrt",
];
/// Those whose last operand has the type of the first, and need not be a constant.
const BINARY: &str =
    "add sub mul and or xor shl lshr ashr udiv sdiv urem srem fadd fsub fmul fdiv frem icmp fcmp";
const TRIES: usize = 16;

pub(super) fn mutated(function: &Function, machine: Machine, dice: &mut Dice) -> Function {
    let (mut mutant, changes) = (function.clone(), dice.within(1..=3));
    let mut made = 0;
    for _ in 0..TRIES {
        let places = Vec::from_iter((0..mutant.lines.len()).filter(|&at| {
            let line = &mutant.lines[at];
            result_type(line).is_some() && incoming(line).is_none() && !is_scaffolding(line)
        }));
        let Some(&at) = dice.choose(&places).filter(|_| made < changes) else { break };
        let mutation = match dice.below(8) {
            0 | 1 => other_operation(&mutant.lines[at], dice).map(|line| mutant.lines[at] = line),
            2 | 3 => other_operand(&mutant, at, dice).map(|line| mutant.lines[at] = line),
            4 => other_flags(&mutant.lines[at], dice).map(|line| mutant.lines[at] = line),
            _ => splice(&mut mutant, at, machine, dice),
        };
        made += mutation.iter().len();
    }
    mutant
}

/// Another opcode, predicate or intrinsic of the same types.
fn other_operation(line: &str, dice: &mut Dice) -> Option<String> {
    let (name, rest) = line.split_once(" = ")?;
    let rest = without(rest, |it| FLAGS.contains(&it));
    let head = rest.split(['%', '(']).next()?;
    let groups = match opcode(line) {
        // The target's own have the names of some generic ones, but not those of their kin.
        "call" if head.contains("@llvm.amdgcn.") => &["ubfe sbfe", "rcp rsq sqrt fract"],
        "call" if head.contains("@llvm.") && !head.contains("constrained") => INTRINSICS,
        "call" => return None,
        "atomicrmw" => ATOMICS,
        _ => INSTRUCTIONS,
    };
    let group_of = |word| Some((word, groups.iter().find(|group| group.split(' ').any(|it| it == word))?));
    let (word, group) = head.split([' ', '.']).find_map(group_of)?;
    let other = dice.pick(&Vec::from_iter(group.split(' ').filter(|&it| it != word)));
    let changed = head.split_inclusive([' ', '.']).map(|it| match it.trim_end_matches([' ', '.']) == word {
        true => it.replace(word, other),
        false => it.to_owned(),
    });
    Some(format!("{name} = {}{}", String::from_iter(changed), &rest[head.len()..]))
}

/// A constant, or another value of the same type.
fn other_operand(function: &Function, at: usize, dice: &mut Dice) -> Option<String> {
    let line = &function.lines[at];
    let mut other = |ty: Type| {
        let alike = Vec::from_iter(function.scope(at).into_iter().filter(|it| it.0 == ty));
        let value = dice.choose(&alike).filter(|_| dice.one_in(2));
        value.map_or_else(|| Constants::any(ty, dice), |it| it.1.clone())
    };
    if let [first, _] = split_list(line)[..]
        && BINARY.split(' ').any(|it| it == opcode(line))
    {
        let ty = super::instruction::first_type(first.split_once(" = ")?.1)?;
        return Some(format!("{first}, {}", other(ty)));
    }
    let (name, ty) = operands(line).filter_map(|it| Some((it, function.type_of(it)?))).last()?;
    let value = other(ty);
    Some(rename(line, |it| (it == name).then(|| value.clone())))
}

fn other_flags(line: &str, dice: &mut Dice) -> Option<String> {
    let flags: &[&str] = match opcode(line) {
        _ if line.split(' ').any(|it| FLAGS.contains(&it)) => {
            return Some(without(line, |it| FLAGS.contains(&it)));
        }
        "add" | "sub" | "mul" | "shl" | "trunc" => &["nuw", "nsw"],
        "lshr" | "ashr" | "udiv" | "sdiv" => &["exact"],
        "fadd" | "fsub" | "fmul" | "fdiv" | "fneg" | "fcmp" => &["nnan", "ninf", "nsz", "contract", "arcp"],
        _ => return None,
    };
    let plain = format!("= {} ", opcode(line));
    Some(line.replacen(&plain, &format!("{plain}{} ", dice.pick(flags)), 1))
}

/// Passes a line's value through generated code on the way to its uses.
fn splice(function: &mut Function, at: usize, machine: Machine, dice: &mut Dice) -> Option<()> {
    let line = function.lines[at].clone();
    let (name, ty) = (defined(&line)?, result_type(&line)?);
    let numbers = function.lines.iter().filter_map(|it| defined(it)?.rsplit_once('.')?.1.parse::<u32>().ok());
    let first_number = numbers.max().unwrap_or(0) as usize;
    let (lines, value) = generate::expression(dice, machine, (ty, function.scope(at + 1)), first_number)?;
    function.replace_uses(name, &value);
    function.lines.splice(at + 1..at + 1, lines);
    Some(())
}
