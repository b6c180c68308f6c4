//! Instruction selection of wavecheck's own back end: the code of each operation gives what the interpreter does.
//!
//! For each operation and type there is a short program, which applies it to divergent and to uniform operands. That is
//! compiled by the whole back end, and held against the interpreter's own arithmetic on terms.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wavecheck_amd::exec::{Dispatch, Services};
use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_amd::target::Target;
use wavecheck_core::program::{
    self, Action, Address, Binary, Block, Compare, Convert, Op, Program, Scalar, Type, Unary, ValueId,
    arithmetic,
};
use wavecheck_core::seeded::Palette;
use wavecheck_impl::amd::Options;
use wavecheck_impl::engine::{self, Kernels};
use wavecheck_interop::convention::Kind;
use wavecheck_ir::memory::Region;
use wavecheck_launch::{Given, Launch, Space};

use super::claims::{Claim, Memories};
use super::counterexample::{Counterexample, Replayer};
use super::decide::Problem;
use super::launch::{Launches, PlainLaunch, Wave};
use super::machine::{Code, Machine};
use super::memory::{Memory, Places, Promises};
use super::{Budget, Limits, Verdict};
use crate::expr::{Expr, with_arena};
use crate::masks::compile;
use crate::property::{Outcome, Proof, Settings};
use crate::solve::samples::samples;

const IMAGE: u64 = 0x7000_0000_0000;
const ARGUMENTS: u64 = 0x7010_0000_0000;
/// The input, and then the output.
const BUFFERS: [u64; 2] = [1 << 38, 2 << 38];

/// An operation, by its keyword, with the types of its operands and of its result.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Case {
    keyword: &'static str,
    operands: Vec<Type>,
    result: Type,
    /// An index that follows the first operand.
    index: Option<u8>,
}

impl Case {
    /// None for an operation that computes nothing within a lane.
    fn of(program: &Program, op: &Op, result: ValueId) -> Option<Case> {
        let index = match *op {
            Op::Extract { index, .. } | Op::Insert { index, .. } => Some(index),
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Fma(..)
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Select { .. }
            | Op::Vector(_) => None,
            _ => return None,
        };
        let operands = op.operands().iter().map(|&it| program.values[it].ty).collect();
        Some(Case { keyword: op.keyword(), operands, result: program.values[result].ty, index })
    }

    /// Many are no valid programs.
    fn candidates() -> Vec<Case> {
        let case = |keyword, operands: &[Type], result| Case {
            keyword,
            operands: operands.to_vec(),
            result,
            index: None,
        };
        let mut all = Vec::new();
        for ty in Type::all() {
            all.extend(Unary::ALL.iter().map(|op| case(op.keyword(), &[ty], ty)));
            all.extend(Binary::ALL.iter().map(|op| case(op.keyword(), &[ty; 2], ty)));
            all.extend(Compare::ALL.iter().map(|op| case(op.keyword(), &[ty; 2], Type::I1)));
            all.extend(
                Convert::ALL.iter().flat_map(|op| Type::all().map(move |to| case(op.keyword(), &[ty], to))),
            );
            all.extend([case("fma", &[ty; 3], ty), case("select", &[Type::I1, ty, ty], ty)]);
            let element = Type::from(ty.scalar());
            all.push(case("vector", &vec![element; ty.count().into()], ty));
            for index in (0..ty.count()).map(Some) {
                all.extend(
                    [case("extract", &[ty], element), case("insert", &[ty, element], ty)]
                        .map(|it| Case { index, ..it }),
                );
            }
        }
        all
    }

    fn name(&self) -> String {
        let index = self.index.map(|it| format!("{it}.")).unwrap_or_default();
        format!("{}.{index}{}.{}", self.keyword, self.operands[self.operands.len() - 1], self.result)
    }

    /// Memory has no `i1`, so one is a word that is not zero.
    fn text(&self) -> String {
        let mut text = "input in[64]\noutput out[128]\n".to_owned();
        for (side, (buffer, kind)) in [("out", ""), ("in", "uniform ")].into_iter().enumerate() {
            let at =
                |slot: usize, ty: Type| slot * 16 / if ty == Type::I1 { 4 } else { ty.stride() as usize };
            for (n, &ty) in self.operands.iter().enumerate() {
                text += &match ty {
                    Type::I1 => format!(
                        "%{buffer}{n}w: {kind}i32 = load {buffer}[{}]\n%{buffer}{n}: {kind}i1 = ne %{buffer}{n}w, 0\n",
                        at(n, ty)
                    ),
                    _ => format!("%{buffer}{n}: {kind}{ty} = load {buffer}[{}]\n", at(n, ty)),
                };
            }
            let mut operands = Vec::from_iter((0..self.operands.len()).map(|n| format!("%{buffer}{n}")));
            self.index.into_iter().for_each(|it| operands.insert(1, it.to_string()));
            text +=
                &format!("%{buffer}r: {kind}{} = {} {}\n", self.result, self.keyword, operands.join(", "));
            text += &match self.result {
                Type::I1 => format!(
                    "%{buffer}w: {kind}i32 = zext %{buffer}r\nstore out[{}], %{buffer}w\n",
                    at(4 + side, Type::I1)
                ),
                ty => format!("store out[{}], %{buffer}r\n", at(4 + side, ty)),
            };
        }
        text
    }

    fn program(&self) -> Option<Program> {
        wavecheck_interop::wave::parse(&self.text()).ok()
    }

    fn proof(self, options: Options) -> Proof {
        let name = format!("selection/{}/wave{}/{}", options.target, options.wave.lanes(), self.name());
        Proof::by(name, move |settings| {
            let program = self.program().ok_or_else(|| "no program stands for it".to_owned());
            program.and_then(|it| prove([&it; 2], options, settings)).unwrap_or_else(Outcome::Unknown)
        })
    }
}

/// One for each operation and type.
pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    static VALID: LazyLock<Vec<Case>> =
        LazyLock::new(|| Case::candidates().into_iter().filter(|it| it.program().is_some()).collect());
    VALID.iter().map(|it| it.clone().proof(Options::new(target))).collect()
}

/// One for each operation and type that a program has.
pub fn proofs_of_selection(program: &Program, options: Options) -> Vec<Proof> {
    let (mut blocks, mut names, mut proofs) = (vec![&program.body], BTreeSet::new(), Vec::new());
    while let Some(Block { statements, .. }) = blocks.pop() {
        for statement in statements {
            blocks.extend(statement.action.blocks());
            let Action::Define { result, op } = &statement.action else { continue };
            let case = Case::of(program, op, *result).filter(|it| names.insert(it.name()));
            proofs.extend(case.map(|it| it.proof(options)));
        }
    }
    proofs
}

/// Runs a program that has no branch on terms.
struct Meaning<'a> {
    program: &'a Program,
    values: FxHashMap<ValueId, Expr>,
    memory: Memory<'a>,
}

impl Meaning<'_> {
    fn get(&self, id: ValueId) -> Expr {
        let value = &self.program.values[id];
        value.literal.map_or_else(|| self.values[&id], |bits| Expr::constant(value.ty.bits(), bits.into()))
    }

    fn places(&self, address: Address, ty: Type) -> Places {
        let buffer = &self.program.buffers[address.buffer];
        let (start, row) = if buffer.space == program::Space::Input {
            (BUFFERS[0], 0)
        } else {
            (BUFFERS[1], buffer.row_bytes)
        };
        let in_row = Expr::sum(buffer.row_bytes.ilog2(), [(self.get(address.index), ty.stride().into())], 0);
        let address = Expr::sum(64, [(Expr::lane(), row.into()), (in_row, 1)], start.into());
        vec![(true.into(), self.memory.place(Space::Global, address, true.into()))]
    }

    fn evaluate(&mut self, op: &Op, ty: Type) -> Option<Expr> {
        let (word, element) = (|id| self.get(id).word(), ty.scalar());
        let type_of = |id: ValueId| -> Scalar { self.program.values[id].ty.scalar() };
        let place = |index: u8| u32::from(index) * element.bits();
        Some(match *op {
            Op::Convert(Convert::Bitcast, a) => self.get(a),
            Op::Unary(op, a) => arithmetic::unary(op, element, word(a)).cut(ty.bits()),
            Op::Binary(op, a, b) => arithmetic::binary(op, element, word(a), word(b)).cut(ty.bits()),
            Op::Fma(a, b, c) => arithmetic::fma(element, [a, b, c].map(word)).cut(ty.bits()),
            Op::Compare(op, a, b) => arithmetic::compare(op, type_of(a), word(a), word(b)),
            Op::Convert(op, a) => arithmetic::convert(op, type_of(a), element, word(a)).cut(ty.bits()),
            Op::Select { condition, if_true, if_false } => {
                self.get(condition).select(self.get(if_true), self.get(if_false))
            }
            Op::Vector(ref elements) => Expr::concat(elements.iter().map(|&it| self.get(it))),
            Op::Extract { vector, index } => self.get(vector).extract(place(index), element.bits()),
            Op::Insert { vector, index, element } => {
                self.get(vector).with_part(place(index), self.get(element))
            }
            Op::Load(address) => {
                self.memory.load(&self.places(address, ty), true.into(), ty.bytes(), Promises::default()).bits
            }
            _ => return None,
        })
    }

    fn run(&mut self) -> Option<()> {
        for statement in &self.program.body.statements {
            match statement.action {
                Action::Define { result, ref op } => {
                    let bits = self.evaluate(op, self.program.values[result].ty)?;
                    self.values.insert(result, bits);
                }
                Action::Store { to, value } => {
                    let places = self.places(to, self.program.values[value].ty);
                    self.memory.store(&places, true.into(), self.get(value).into(), Promises::default());
                }
                _ => return None,
            }
        }
        Some(())
    }
}

/// Runs the interpreter and the code, and says how they differ if they do.
fn replay(program: &Program, object: &CodeObject, found: &Counterexample) -> Option<String> {
    let wave = object.kernels[0].descriptor.wave();
    let (mut contents, mut memory) = (program.contents(wave, 0, Palette::Tiny), engine::Memory::default());
    for (bytes, start) in contents.values_mut().zip(BUFFERS) {
        bytes
            .iter_mut()
            .zip(start..)
            .for_each(|(byte, at)| *byte = found.memory.get(&(Region::Global, at)).copied().unwrap_or(0));
    }
    let addresses = Vec::from_iter(contents.values().map(|it| memory.add("a buffer", it.clone())));
    let words = |bytes: &[u8]| {
        Vec::from_iter(
            bytes.as_chunks().0.iter().take(16).map(|&it| format!("{:#x}", u32::from_le_bytes(it))),
        )
        .join(",")
    };
    let (inputs, lanes) = (contents.clone(), [wave.lanes() as u32, 1, 1]);
    program.interpret(wave, &mut contents).ok()?;
    let launch = Launch::new(lanes, lanes, addresses.iter().map(|&it| Given::address(it)).collect());
    if let Err(stop) = object.executable(0).run(&launch, &mut memory) {
        return Some(format!("the code stops: {}", stop.cause));
    }
    let (wanted, found, row) = (
        contents.values().nth(1)?,
        memory.contents(addresses[1])?,
        inputs.values().nth(1)?.len() / wave.lanes(),
    );
    let lane = wanted.iter().zip(&found).position(|(a, b)| a != b)? / row;
    let [uniform, own] = [0, 1].map(|n| words(&inputs.values().nth(n).unwrap_or(wanted)[n * lane * row..]));
    Some(format!(
        "lane {lane} stores another value than the interpreter, for the words {own} of its own and the uniform ones {uniform}"
    ))
}

/// Holds the code of `compiled` against the meaning of `program`.
fn prove(
    [program, compiled]: [&Program; 2],
    options: Options,
    settings: Settings,
) -> Result<Outcome, String> {
    let (bytes, descriptor) = compile(compiled, options).map_err(|it| it.to_string())?;
    let argument = |n: u32| Argument { offset: 8 * n, size: 8, kind: ArgumentKind::Buffer, type_name: None };
    let kernel = Kernel { arguments: vec![argument(0), argument(1)], ..Kernel::bare(descriptor) };
    let (object, group) =
        (CodeObject::of_code(options.target, bytes, kernel), [options.wave.lanes() as u32, 1, 1]);
    let (launch, mut block) = (Launch::new(group, group, BUFFERS.map(Given::address).into()), Vec::new());
    let mut place = |_: &str, bytes: Vec<u8>| {
        let start = ARGUMENTS + block.len() as u64;
        block.extend(bytes);
        start
    };
    let dispatch =
        Dispatch::new(&object, &object.kernels[0], &launch, IMAGE, Services::default(), &mut place)
            .map_err(|it| it.to_string())?;
    let plain = PlainLaunch { group, exec: options.wave.all(), blocks: Vec::new() };
    let launches = Launches {
        least_items: group[0],
        most_items: group[0],
        required_group: Some(group),
        plain: vec![plain],
    };
    let verdict = with_arena(options.wave, || {
        let (code, budget) =
            (Code::of_kernel(&dispatch), Budget::new(Limits { rounds: 1, patience: settings.timeout }));
        // A program is one whole wave.
        let item_id = [Expr::lane().resized(32), Expr::zero(32), Expr::zero(32)];
        let wave = Wave {
            is_active: true.into(),
            item_id,
            assumptions: Vec::new(),
            ..Wave::new(&launches, Kind::Kernel, false)
        };
        let mut machine = Machine::new(&code, &budget);
        machine.memory.add_constants(ARGUMENTS, &block);
        let end = machine.run(code.start(&wave, &machine.memory))?;
        let mut meaning =
            Meaning { program, values: FxHashMap::default(), memory: Memory::new(Vec::new(), 0..0) };
        meaning.run().ok_or("the program is not one that is run on terms")?;
        let memories =
            Memories { wanted: &meaning.memory, found: &machine.memory, stack_pointer: wave.stack_pointer };
        let [of_memory, _] = memories.claims(&budget, &mut samples(&[]))?;
        let ends = Claim::that("it ends", true.into(), end.map_or(false.into(), |it| it.path));
        let claims = [[machine.claims(wave.stack_pointer), of_memory, vec![ends]].concat(), Vec::new()];
        let (loaded, run) = (meaning.memory.accesses.iter().map(|it| it.value.bits).collect(), &mut |it| {
            replay(program, &object, &it)
        });
        let mut replayer = Replayer {
            wave: &wave,
            launches: &launches,
            stack_pointer: 0,
            arguments: Vec::new(),
            pointers: Vec::new(),
            may_alias: false,
            loaded,
            run,
        };
        let beyond = [false.into(), machine.beyond];
        let problem = Problem {
            assumptions: Vec::new(),
            is_active: true.into(),
            claims,
            beyond,
            is_bounded: false,
            typical: Vec::new(),
        };
        Ok::<_, String>(problem.decide(&budget, &mut replayer))
    })?;
    Ok(match verdict {
        Verdict::Proved { is_bounded: false } => Outcome::Proved,
        Verdict::Proved { .. } => Outcome::Unknown("its code has a loop".to_owned()),
        Verdict::Refuted(run, _) => Outcome::Refuted(run),
        Verdict::Vacuous => Outcome::Vacuous,
        Verdict::Unknown(why) => Outcome::Unknown(why),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_of_another_operation_is_refuted() {
        let ty = Type::from(Scalar::I32);
        let [logical, arithmetic] = ["lshr", "ashr"].map(|keyword| {
            Case { keyword, operands: vec![ty; 2], result: ty, index: None }.program().unwrap()
        });
        let outcome = |code| prove([&logical, code], Options::new(Target::default()), Settings::default());
        assert!(matches!(outcome(&logical), Ok(Outcome::Proved)));
        assert!(matches!(outcome(&arithmetic), Ok(Outcome::Refuted(_))));
    }
}
