//! The lines that declare the machine and the values.

use cranelift_entity::EntitySet;
use wavecheck_core::problem::{Bank, Class, OccupancyStep, RegisterSet, Spills, Value};

use super::keywords::LAYOUTS;
use super::line::{Line, Parsed, number};
use super::parse::Parser;

/// These keep a short file from asking for gigabytes: the executor holds each byte in 64 lanes.
const MAX_BANKS: usize = 16;
const MAX_VALUE_BYTES: usize = 1 << 24;

impl Parser<'_> {
    pub(super) fn bank(&mut self, name: &str, mut line: Line) -> Parsed<()> {
        const ATTRIBUTES: [&str; 8] = [
            "register-bytes",
            "registers",
            "numbered",
            "allocatable",
            "swap",
            "spills",
            "occupancy",
            "follows",
        ];
        if self.problem.banks.len() == MAX_BANKS {
            return line.reject(format!("a problem has at most {MAX_BANKS} banks"));
        }
        if !Bank::is_prefix(name) {
            return Err(
                line.error(name, "a bank's name is made of letters and `_`, since a number follows it")
            );
        }
        let mut bank = Bank::new(name.to_owned(), line.keyword(&LAYOUTS)?, 0, 0);
        let (mut numbered, mut allocatable) = (None, None);
        line.attributes(&ATTRIBUTES, 2, |line, attribute| {
            match attribute {
                "register-bytes" => bank.register_bytes = line.argument(power_of_two)?,
                "registers" => bank.registers = line.argument(Line::u16)?,
                "numbered" => numbered = Some(line.argument(Line::u16)?),
                "allocatable" => allocatable = Some(line.register_set()?),
                "swap" => bank.can_swap = true,
                "spills" => bank.spills = line.argument(|line| self.spills(line))?,
                "occupancy" => bank.occupancy = line.arguments(occupancy_step)?,
                _ => {
                    let read =
                        |line: &mut Line| Ok((self.scopes.banks.read(line)?, line.after_comma(Line::u16)?));
                    bank.follows = Some(line.argument(read)?);
                }
            }
            Ok(())
        })?;
        bank.numbered = numbered.unwrap_or(bank.registers);
        bank.allocatable = allocatable.unwrap_or_else(|| (0..bank.registers.into()).collect());
        bank.allocatable.grow(bank.registers.into());
        self.spans.banks[self.problem.banks.push(bank)] = line.whole();
        line.finish()
    }

    fn spills(&self, line: &mut Line) -> Parsed<Spills> {
        let before = line.clone();
        match line.take() {
            "never" => Ok(Spills::Never),
            "slots" => Ok(Spills::ToSlots),
            "lanes" => self.scopes.banks.read(line).map(Spills::ToLanes),
            "bank" => self.scopes.banks.read(line).map(Spills::ToBank),
            _ => Err(before.expected("`never`, `slots`, `lanes BANK` or `bank BANK`")),
        }
    }

    pub(super) fn class(&mut self, mut line: Line) -> Parsed<()> {
        let mut class = Class::new(1, RegisterSet::new());
        let attributes = ["align-bytes", "registers", "max-registers", "hint", "lingers"];
        line.attributes(&attributes, 2, |line, attribute| {
            match attribute {
                "align-bytes" => class.align = line.argument(power_of_two)?,
                "registers" => class.registers = line.register_set()?,
                "max-registers" => class.max_registers = Some(line.argument(Line::u8)?),
                "hint" => class.hint = Some(line.argument(Line::u16)?),
                _ => class.lingers = true,
            }
            Ok(())
        })?;
        self.spans.classes[self.problem.classes.push(class)] = line.whole();
        line.finish()
    }

    pub(super) fn clobbers(&mut self, mut line: Line) -> Parsed<()> {
        let id = self.problem.clobbers.push(self.problem.banks.keys().map(|_| RegisterSet::new()).collect());
        self.spans.clobbers[id] = line.whole();
        while !line.peek().is_empty() {
            let bank = self.scopes.banks.read(&mut line)?;
            self.problem.clobbers[id][bank].union_with(&line.register_set()?);
        }
        Ok(())
    }

    pub(super) fn values(&mut self, lines: Vec<Line>) -> Parsed<()> {
        let mut total = 0;
        for mut line in lines {
            let mut value = Value::new(self.scopes.banks.read(&mut line)?, 0);
            line.attributes(&["bytes", "whole-wave", "home"], 1, |line, attribute| {
                match attribute {
                    "bytes" => value.bytes = line.argument(Line::u16)?,
                    "whole-wave" => value.whole_wave = true,
                    _ => value.home = Some(line.argument(|line| self.register_in(value.bank, line))?),
                }
                Ok(())
            })?;
            line.finish()?;
            total += usize::from(value.bytes);
            if total > MAX_VALUE_BYTES {
                return line
                    .reject(format!("the values of a problem have at most {MAX_VALUE_BYTES} bytes in all"));
            }
            self.spans.values[self.problem.values.push(value)] = line.whole();
        }
        Ok(())
    }

    pub(super) fn spill_areas(&mut self, lines: Vec<Line>) -> Parsed<()> {
        let mut given = EntitySet::new();
        for mut line in lines {
            let bank = self.scopes.banks.read(&mut line)?;
            if !given.insert(bank) {
                return line.reject("this bank already has a `spill-area` line");
            }
            line.expect("bytes")?;
            self.allocation.slot_bytes[bank] = line.argument(|line| line.read("a number", number))?;
            self.is_allocated = true;
            line.finish()?;
        }
        Ok(())
    }
}

fn power_of_two(line: &mut Line) -> Parsed<u16> {
    line.read("a power of two up to 32768", |it| number(it).filter(|it: &u16| it.is_power_of_two()))
}

/// `REGISTERS:WAVES`
fn occupancy_step(line: &mut Line) -> Parsed<OccupancyStep> {
    let (registers, (), waves) = (line.u16()?, line.expect(":")?, line.u16()?);
    Ok(OccupancyStep { registers, waves })
}
