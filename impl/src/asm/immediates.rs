//! Reads the immediates that have a notation of their own.

use wavecheck_amd::isa::syntax::{
    CHANNELS, COUNTERS, DELAY_PARTS, HardwareBits, VERSION_FLAGS, dependencies, dependency_bits,
};
use wavecheck_amd::isa::{Codec, Notation};
use wavecheck_amd::target::Feature;

use super::error::{Misfit, Why};
use super::instruction::Reading;

/// Such as `attr3.y`.
fn attribute(word: &str) -> Option<u32> {
    (0..).zip(CHANNELS).find_map(|(channel, name): (u32, &str)| {
        let number: u32 = word.strip_prefix("attr")?.strip_suffix(name)?.parse().ok()?;
        (number < 64).then_some(number | channel << 6)
    })
}

impl Reading<'_, '_> {
    pub(super) fn immediate(&mut self, n: usize, notation: Notation) -> Result<u32, Misfit> {
        let (before, word) = (self.cursor, self.cursor.word());
        match notation {
            Notation::Waitcnt | Notation::Depctr | Notation::Delay if self.cursor.peek() == b'(' => {
                self.cursor = before;
                match notation {
                    Notation::Waitcnt => self.counts(),
                    Notation::Depctr => self.dependencies(),
                    _ => self.delay(),
                }
            }
            Notation::Hwreg if word == "hwreg" && self.cursor.eat(b'(') => self.hardware_register(),
            Notation::Sendmsg if word == "sendmsg" && self.cursor.eat(b'(') => {
                let message = self.named(notation).map_or_else(|| self.message_by_numbers(), Ok)?;
                self.cursor.expect(b')', "`)`").map(|()| message)
            }
            Notation::Attribute => attribute(word).ok_or(before.expected("an attribute, such as `attr0.x`")),
            Notation::Branch
                if word.starts_with(|c: char| !c.is_ascii_digit()) && self.cursor.is_at_end() =>
            {
                self.label = Some(word);
                Ok(0)
            }
            _ => {
                self.cursor = before;
                match notation {
                    Notation::Version => self.version(),
                    _ => self.named(notation).map_or_else(|| self.number_in(n), Ok),
                }
            }
        }
    }

    /// A counter that is not named keeps its largest value, which is no wait.
    fn counts(&mut self) -> Result<u32, Misfit> {
        let fields = self.target.table().counts.into_array();
        let all = fields.iter().fold(0, |all, field| all | field.word_mask::<1>()[0]);
        self.calls(COUNTERS, all, |this, which, rest| {
            let (field, mut word) = (fields[which], [rest & !fields[which].word_mask::<1>()[0]]);
            _ = field.put(&mut word, this.cursor.at_most(field.value_mask())?);
            Ok(word[0])
        })
    }

    fn dependencies(&mut self) -> Result<u32, Misfit> {
        let counters = dependencies(self.target);
        self.calls(counters.iter().map(|it| it.0), dependency_bits(self.target), |this, which, rest| {
            let (_, start, most) = counters[which];
            Ok(rest & !(most << start) | this.cursor.at_most(most)? << start)
        })
    }

    fn delay(&mut self) -> Result<u32, Misfit> {
        self.calls(DELAY_PARTS.map(|it| it.0), 0, |this, which, rest| {
            let (_, start, _, names) = DELAY_PARTS[which];
            Ok(rest | this.cursor.one_of(names.iter().copied())? << start)
        })
    }

    /// What follows `hwreg(`.
    fn hardware_register(&mut self) -> Result<u32, Misfit> {
        let register = self.named(Notation::Hwreg).map_or_else(|| self.cursor.at_most(63), Ok)?;
        let start = if self.cursor.eat(b',') { self.cursor.at_most(31)? } else { 0 };
        let width = if self.cursor.eat(b',') { self.cursor.within(1..=32)? as u32 } else { 32 };
        self.cursor.expect(b')', "`)`").map(|()| HardwareBits { register, start, width }.immediate())
    }

    /// Reads such as `vmcnt(0) & lgkmcnt(1)`. `argument` is told which name it follows, and the value so far.
    fn calls<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n str> + Clone,
        mut value: u32,
        argument: impl Fn(&mut Self, usize, u32) -> Result<u32, Misfit>,
    ) -> Result<u32, Misfit> {
        while !self.cursor.is_at_end() {
            let which = self.cursor.one_of(names.clone())?;
            self.cursor.expect(b'(', "`(`")?;
            value = argument(self, which as usize, value)?;
            self.cursor.expect(b')', "`)`")?;
            _ = self.cursor.eat(b'&') || self.cursor.eat(b'|') || self.cursor.eat(b',');
        }
        Ok(value)
    }

    fn named(&mut self, notation: Notation) -> Option<u32> {
        Some(notation.names()).filter(|set| !set.is_empty()).and_then(|set| self.name_in(set))
    }

    /// Takes the longest name of a set in the table that comes next. Spaces in it do not count.
    pub(super) fn name_in(&mut self, set: &str) -> Option<u32> {
        let after = |name: &str| {
            let mut cursor = self.cursor;
            let is_there = name.split_inclusive([',', '(', ')']).all(|part| {
                let word = part.trim_end_matches([',', '(', ')']);
                cursor.word() == word.trim() && part[word.len()..].bytes().all(|sign| cursor.eat(sign))
            });
            is_there.then_some(cursor.at)
        };
        let (at, value) =
            self.target.table().names(set).filter_map(|(value, name)| Some((after(name)?, value))).max()?;
        self.cursor.at = at;
        Some(value)
    }

    fn message_by_numbers(&mut self) -> Result<u32, Misfit> {
        let most = if self.target.has(Feature::MessageOperations) { [15, 7, 3] } else { [255, 0, 0] };
        let mut message = self.cursor.at_most(most[0])?;
        for (most, start) in [(most[1], 4), (most[2], 8)] {
            message |= if self.cursor.eat(b',') { self.cursor.at_most(most)? << start } else { 0 };
        }
        Ok(message)
    }

    /// Names and numbers joined by `|`, in which parentheses change nothing.
    fn version(&mut self) -> Result<u32, Misfit> {
        let mut version = 0;
        loop {
            while self.cursor.eat(b'(') {}
            let flag = VERSION_FLAGS.iter().find(|(name, _)| self.cursor.eat_text(name)).map(|(_, bit)| *bit);
            let start = self.cursor.at;
            version |= match flag.or_else(|| self.named(Notation::Version)) {
                Some(bits) => bits,
                None => u16::try_from(self.cursor.term(0)?)
                    .map_err(|_| self.cursor.refuse(start, Why::Range(0, 0xffff)))?
                    .into(),
            };
            while self.cursor.eat(b')') {}
            if !self.cursor.eat(b'|') {
                return Ok(version);
            }
        }
    }

    pub(super) fn number_in(&mut self, slot: usize) -> Result<u32, Misfit> {
        let (start, number) = (self.cursor.at, self.cursor.expression()?);
        self.stored(slot, number).map_err(|why| self.cursor.refuse(start, why))
    }

    /// A number as a slot has it. Sixteen bits of an operand can be given with a sign or without.
    pub(super) fn stored(&self, slot: usize, number: i64) -> Result<u32, Why> {
        let layout = self.opcode().layout;
        let (codec, mask) = (layout.slots[slot].codec, layout.slots[slot].field.value_mask());
        let is_either = mask == 0xffff && slot < layout.operands.len();
        let (least, most, value) = match codec {
            Codec::Signed(_) if is_either => (-0x8000, 0xffff, number as i16 as u32),
            Codec::Signed(sign) => (-i64::from(sign), i64::from(sign) - 1, number as u32),
            _ if is_either => (-0x8000, 0xffff, number as u32 & mask),
            _ => (0, mask.into(), number as u32),
        };
        if (least..=most).contains(&number) { Ok(value) } else { Err(Why::Range(least, most)) }
    }
}
