//! Works out one instruction's results in every work item, by the model's own steps and one-lane functions.

use wavecheck_amd::exec::step::{Action, Compute, Cross, EXEC, Rest, SCALARS, SCC, Scalar, Source, Storage};
use wavecheck_amd::function::Meaning;
use wavecheck_core::value::{Value, low_bits};

use super::constants::{Constant, Constants, Holds, Id};
use super::knowledge::{REGISTERS, Register, Results};

pub(super) struct Evaluation<'a> {
    pub(super) constants: &'a mut Constants,
    pub(super) values: &'a [Option<Id>; REGISTERS],
    pub(super) has_partial_input: bool,
    pub(super) results: Results,
}

/// A source, with the dwords of its registers.
#[derive(Clone, Copy)]
struct Operand<'a> {
    source: &'a Source,
    dwords: [Option<&'a Constant>; 2],
}

/// What is known of a mask that has the first lane, in any launch.
const FIRST_LANE: Value = Value { bits: 1, undefined: 0xffff_fffe };

/// In which launches what follows from these holds.
fn weakest(operands: &[Operand]) -> Holds {
    let all = operands.iter().flat_map(|it| it.dwords).flatten();
    all.map(|it| if it.holds > Holds::ByItem { Holds::InWholeWaves } else { it.holds })
        .max()
        .unwrap_or_default()
}

impl Evaluation<'_> {
    /// The same for a vector instruction, in which no lane looks at another or at its own number.
    fn lanewise(&self, operands: &[Operand]) -> Holds {
        let exec = self.values[EXEC].map(|it| self.constants.get(it).holds);
        let has_first_lane = matches!(exec, Some(Holds::Always | Holds::WithFirstLane));
        weakest(operands).max(if has_first_lane { Holds::ByItem } else { Holds::InWholeWaves })
    }

    pub(super) fn action(&mut self, action: &Action) {
        match action {
            Action::Scalar(scalar) if !scalar.meaning.has_floats => self.scalar(scalar),
            Action::SaveExec { save, then } => {
                let saved = save.iter().flat_map(|&first| {
                    (0..then.meaning.result.width as usize / 32).map(move |n| (first + n, EXEC + n))
                });
                self.results.extend(saved.filter_map(|(to, from)| Some((to, self.values[from]?))));
                self.scalar(then);
            }
            Action::Vector(compute) => self.vector(compute),
            Action::Pair(parts) => parts.iter().for_each(|it| self.vector(it)),
            Action::Cross(Cross::ReadLane { from, lane, to: Some(to) }) => {
                let (from, lane) = (self.operand(from), lane.as_ref().map(|it| self.operand(it)));
                let lanes = self.constants.lanes;
                // Which item comes first does not matter if all of a wave agree.
                let agree = |words: &[u32]| {
                    words.len() <= self.constants.waves
                        || words.chunks(lanes).all(|it| it.iter().all(|word| *word == it[0]))
                };
                let is_by_item = lane.is_none() && from.dwords[0].is_some_and(|it| agree(&it.words));
                let holds = if is_by_item { self.lanewise(&[from]) } else { Holds::InWholeWaves };
                let lane = |first: usize| lane.as_ref().map_or(Some(0), |it| self.read(it, first).defined());
                let read = |first: usize| {
                    lane(first).map_or(Value::UNDEFINED, |it| self.read(&from, first + it as usize % lanes))
                };
                let firsts = (0..self.constants.items()).step_by(lanes);
                let words = Vec::from_iter(firsts.map(read));
                self.write(*to, 32, &words, holds);
            }
            Action::Cross(Cross::CountLower { mask, half, plus, to }) => {
                let [mask, plus] = [mask, plus].map(|it| self.operand(it));
                let count = |item: usize| {
                    let below = low_bits((item % self.constants.lanes) as u32) >> (32 * half);
                    let [mask, plus] = [&mask, &plus].map(|it| self.read(it, item).defined());
                    let sum =
                        mask.zip(plus).map(|(mask, plus)| u64::from((mask & below).count_ones()) + plus);
                    sum.map_or(Value::UNDEFINED, Value::new)
                };
                let words = Vec::from_iter((0..self.constants.items()).map(count));
                self.write(SCALARS + to, 32, &words, Holds::InWholeWaves);
            }
            _ => {}
        }
    }

    fn operand<'s>(&'s self, source: &'s Source) -> Operand<'s> {
        let first = match source.storage {
            Storage::Scalar(register) => register,
            Storage::Vector(register) => SCALARS + register,
            Storage::Constant(_) => return Operand { source, dwords: [None; 2] },
        };
        let dword = |n: usize| {
            (*self.values.get(first + n).filter(|_| n == 0 || source.width > 32)?)
                .map(|it| self.constants.get(it))
        };
        Operand { source, dwords: [0, 1].map(dword) }
    }

    #[inline]
    fn read(&self, Operand { source, dwords }: &Operand, item: usize) -> Value {
        let dword = |known: Option<&Constant>| {
            known.map_or(Value::UNDEFINED, |it| Value {
                bits: self.constants.word(it, item).into(),
                undefined: it.unknown.into(),
            })
        };
        source.select(match source.storage {
            Storage::Constant(bits) => Value::new(bits),
            _ => dword(dwords[0]).with_field(32, 32, dword(dwords[1])),
        })
    }

    /// The results and the flags, for as few work items as stand for all. The last operand has the flag, which in a
    /// vector instruction is a bit for each lane.
    fn apply(&self, meaning: &Meaning, operands: &[Operand; 4], is_vector: bool) -> [Vec<Value>; 2] {
        let (items, lanes) = (self.constants.items(), self.constants.lanes);
        let variety =
            |operand: &Operand| operand.dwords.iter().flatten().map(|it| it.words.len()).max().unwrap_or(1);
        let per_lane = is_vector && (meaning.reads_flag || meaning.writes_flag);
        let count = if per_lane { items } else { operands.iter().map(variety).max().unwrap_or(1) };
        let uniform = operands.each_ref().map(|it| (variety(it) == 1).then(|| self.read(it, 0)));
        let outputs = |item: usize| {
            let mut inputs: [Value; 4] =
                std::array::from_fn(|n| uniform[n].unwrap_or_else(|| self.read(&operands[n], item)));
            inputs[3] = inputs[3].field(if is_vector { (item % lanes) as u32 } else { 0 }, 1);
            meaning.apply(inputs).into()
        };
        (0..items).step_by(items / count).map(outputs).unzip::<_, _, Vec<_>, Vec<_>>().into()
    }

    fn scalar(&mut self, Scalar { meaning, sources: [a, b, c], result, .. }: &Scalar) {
        let flag = if meaning.reads_flag { Source::new(Storage::Scalar(SCC), 32) } else { Source::NONE };
        let operands = [a, b, c, &flag].map(|it| self.operand(it));
        // A result that does not need what depends on the launch, such as `0 & exec`, can decide a branch.
        let [value, flag] = meaning.apply(operands.each_ref().map(|it| self.read_certain(it)));
        let has_first_lane = meaning.function.logic().is_some() && value.field(0, 1) == Value::new(1);
        let (value, flag) =
            (value.field(0, meaning.result.width), if has_first_lane { Value::new(1) } else { flag });
        let holds = weakest(&operands);
        let is_settled = holds == Holds::Always || value.undefined | flag.undefined == 0;
        let [values, flags] =
            if is_settled { Default::default() } else { self.apply(meaning, &operands, false) };
        let mut write =
            |to, width, certain: Value, others: &[Value], holds| match is_settled || certain.undefined == 0 {
                true => self.write(to, width, &[certain], Holds::Always),
                false => self.write(to, width, others, holds),
            };
        let of_value = if has_first_lane && holds > Holds::ByItem { Holds::WithFirstLane } else { holds };
        result.iter().for_each(|&to| write(to, meaning.result.width, value, &values, of_value));
        if meaning.writes_flag {
            write(SCC, 1, flag, &flags, holds);
        }
    }

    /// The bits of a scalar that are the same in every wave of every launch.
    fn read_certain(&self, Operand { source, dwords }: &Operand) -> Value {
        let [low, high] = dwords.map(|known| match known.map(|it| (it.holds, it)) {
            Some((Holds::Always, it)) => Value { bits: it.words[0].into(), undefined: it.unknown.into() },
            Some((Holds::WithFirstLane, _)) => FIRST_LANE,
            _ => Value::UNDEFINED,
        });
        source.select(match source.storage {
            Storage::Constant(bits) => Value::new(bits),
            _ => low.with_field(32, 32, high),
        })
    }

    fn vector(&mut self, compute: &Compute) {
        let Compute { meaning, sources: [a, b, c], flags_from, .. } = compute;
        if meaning.has_floats || !compute.shuffles.is_empty() {
            return;
        }
        let operands = [a, b, c, flags_from].map(|it| self.operand(it));
        let holds = if meaning.reads_flag { Holds::InWholeWaves } else { self.lanewise(&operands[..3]) };
        let [values, flags] = self.apply(meaning, &operands, true);
        if let Some(to) =
            compute.result.filter(|to| to.start == 0 && (to.width >= 32 || to.rest == Rest::Zero))
        {
            self.write(SCALARS + to.register, to.width.min(meaning.result.width), &values, holds);
        }
        if let Some(to) = compute.flags_to.filter(|_| meaning.writes_flag) {
            let mask = |flags: &[Value]| {
                (0..).zip(flags).fold(Value::new(0), |mask, (lane, &flag)| mask.with_field(lane, 1, flag))
            };
            let masks = Vec::from_iter(flags.chunks(self.constants.lanes).map(mask));
            self.write(to, self.constants.lanes as u32, &masks, Holds::InWholeWaves);
        }
    }

    fn write(&mut self, first: Register, width: u32, values: &[Value], holds: Holds) {
        for n in 0..width.div_ceil(32) {
            let holds = if n > 0 && holds == Holds::WithFirstLane { Holds::InWholeWaves } else { holds };
            let dwords = || values.iter().map(|value| value.field(0, width).field(32 * n, 32));
            let unknown = dwords().fold(0, |all, it| all | it.undefined as u32);
            // Only the work item's id and a loop's counter are worth following in part.
            if unknown == 0
                || (holds != Holds::Always || self.has_partial_input) && width >= 32 && unknown != u32::MAX
            {
                let words = Vec::from_iter(dwords().map(|it| it.bits as u32 & !unknown));
                self.results.push((first + n as usize, self.constants.add_in_part(&words, unknown, holds)));
            }
        }
    }
}
