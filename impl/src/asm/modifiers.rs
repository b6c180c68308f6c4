//! Reads what follows the operands.

use wavecheck_amd::isa::syntax::{DPP_CONTROLS, OUTPUT_MODIFIERS};
use wavecheck_amd::isa::{Modifier, Style};

use super::error::{Misfit, Why};
use super::instruction::Reading;

impl Reading<'_, '_> {
    pub(super) fn modifiers(&mut self) -> Result<(), Misfit> {
        while !self.cursor.is_at_end() {
            self.modifier()?;
            self.cursor.eat(b',');
        }
        Ok(())
    }

    fn modifier(&mut self) -> Result<(), Misfit> {
        let (before, layout) = (self.cursor, self.opcode().layout);
        let (name, start) = (self.cursor.word(), before.at);
        let unknown = self.cursor.refuse(start, Why::Modifier(self.opcode()));
        let is_meant = |&(modifier, spelled): &(Modifier, &str)| match modifier {
            Modifier::Omod => name == "mul" || name == "div",
            Modifier::Swizzle => name == "offset",
            Modifier::DataFormat => name == "format",
            Modifier::DppCtrl => name == "quad_perm" || DPP_CONTROLS.iter().any(|it| it.0 == name),
            _ => name == spelled && modifier.style() != Style::OnOperand,
        };
        let mut all = layout.modifiers.iter().zip(&layout.spellings);
        let (&modifier, spelling) =
            all.find(|(modifier, it)| is_meant(&(**modifier, it.name))).ok_or(unknown)?;
        let has_value = self.cursor.eat(b':');
        let value = match (modifier, modifier.style()) {
            (Modifier::DppCtrl, _) => self.dpp_control(name, start)?,
            (_, Style::Flag) if !has_value => 1,
            _ if !has_value => return Err(self.cursor.expected("`:` and a value")),
            (Modifier::Omod, _) => {
                let factor = self.cursor.word();
                let place = OUTPUT_MODIFIERS.iter().position(|it| it.split_once(':') == Some((name, factor)));
                place.ok_or(before.expected("`mul:2`, `mul:4` or `div:2`"))? as u32
            }
            (Modifier::Dpp8, _) => self.packed_list(8, 3)?,
            (Modifier::Swizzle, _) if self.cursor.eat_text("swizzle(") => self.swizzle()?,
            (Modifier::DataFormat, _) if self.cursor.eat(b'[') => {
                let format =
                    self.name_in(modifier.name()).ok_or(self.cursor.expected("the name of a format"))?;
                self.cursor.expect(b']', "`]`").map(|()| format)?
            }
            (Modifier::Th, _) => return self.hint(start),
            // Both values mean the same: older assemblers wrote 0.
            (Modifier::BoundCtrl, _) => self.cursor.at_most(1).map(|_| 1)?,
            (Modifier::Fi, _) => self.cursor.at_most(1)?,
            (_, Style::List) => self.bit_list(modifier, spelling.list)?,
            (Modifier::Dim, Style::Named(names)) if self.cursor.peek() != b'S' => {
                self.cursor.one_of(names.iter().map(|name| name.trim_start_matches("SQ_RSRC_IMG_")))?
            }
            (_, Style::Named(names)) => self.cursor.one_of(names.iter().copied())?,
            _ if self.inst.is_fixed(modifier) => self.cursor.at_most(u32::MAX)?,
            _ => return self.number_for(modifier),
        };
        self.set(modifier, value).map_err(|why| self.cursor.refuse(start, why))
    }

    fn set(&mut self, modifier: Modifier, value: u32) -> Result<(), Why> {
        let (layout, refused) = (self.opcode().layout, Why::Modifier(self.opcode()));
        let Some(slot) = layout.slot_of(modifier) else {
            return if value == 0 { Ok(()) } else { Err(refused) };
        };
        if self.given >> slot & 1 == 1 {
            return Err(Why::Other("this modifier is given twice"));
        }
        if self.inst.is_fixed(modifier) && self.inst.values[slot] != value
            || !layout.slots[slot].allows(value, self.wave)
        {
            return Err(refused);
        }
        (self.inst.values[slot], self.given) = (value, self.given | 1 << slot);
        Ok(())
    }

    pub(super) fn number_for(&mut self, modifier: Modifier) -> Result<(), Misfit> {
        let (start, slot) = (self.cursor.at, self.opcode().layout.slot_of(modifier));
        let value = slot.map_or(Ok(0), |slot| self.number_in(slot))?;
        self.set(modifier, value).map_err(|why| self.cursor.refuse(start, why))
    }

    pub(super) fn set_number(&mut self, modifier: Modifier, number: i64) -> Result<(), Why> {
        let slot = self.opcode().layout.slot_of(modifier).filter(|_| !self.inst.is_fixed(modifier));
        self.set(modifier, slot.map_or(Ok(number as u32), |slot| self.stored(slot, number))?)
    }

    /// Reads such as `[0,1,2,3]` into one number, the first entry lowest.
    fn packed_list(&mut self, count: u32, bits: u32) -> Result<u32, Misfit> {
        self.cursor.expect(b'[', "`[`")?;
        let value = self.entries(count, bits)?;
        self.cursor.expect(b']', "`]`").map(|()| value)
    }

    fn entries(&mut self, count: u32, bits: u32) -> Result<u32, Misfit> {
        (0..count).try_fold(0, |all, at| {
            if at > 0 {
                self.cursor.expect(b',', "`,` and another entry")?;
            }
            Ok(all | self.cursor.at_most((1 << bits) - 1)? << (at * bits))
        })
    }

    /// `places` has the bit of each entry. Halves that the operands name stay as they are.
    fn bit_list(&mut self, modifier: Modifier, places: &str) -> Result<u32, Misfit> {
        let (start, entries) = (self.cursor.at, self.packed_list(places.len() as u32, 1)?);
        let mut set = places.chars().enumerate().filter(|(at, _)| entries >> at & 1 == 1);
        let named = if modifier == Modifier::OpSel { self.inst.modifier(modifier) as u32 } else { 0 };
        let value = set.try_fold(named, |all, (_, place)| Some(all | 1 << place.to_digit(10)?));
        value.ok_or(
            self.cursor.refuse(start, Why::Other("an entry of this list must be 0 in this instruction")),
        )
    }

    fn dpp_control(&mut self, name: &str, start: usize) -> Result<u32, Misfit> {
        if name == "quad_perm" {
            return self.packed_list(4, 2);
        }
        let argument = if name.ends_with("mirror") { 0 } else { self.cursor.at_most(31)? };
        let mut controls =
            DPP_CONTROLS.iter().filter(|it| it.0 == name && (it.1.is_empty() || it.1.contains(&argument)));
        let control = controls.next().map(|(_, arguments, first)| first + argument - arguments.start);
        control.ok_or(self.cursor.refuse(start, Why::Other("this control does not take that number")))
    }

    /// Which hint a name stands for can depend on the scope, which follows.
    fn hint(&mut self, start: usize) -> Result<(), Misfit> {
        let word = self.cursor.word();
        let has_name = |hint: &u32| {
            let mut in_scopes = [0, 3]
                .into_iter()
                .filter_map(|scope| self.inst.with(Modifier::Scope, scope).ok()?.hint_name(*hint));
            in_scopes.any(|[kind, name]| word.strip_prefix(kind) == Some(name))
        };
        let hint = (0..8)
            .find(has_name)
            .ok_or(self.cursor.refuse(start, Why::Other("this is no hint of this instruction")))?;
        let is_split = self
            .opcode()
            .layout
            .slot_of(Modifier::Th)
            .is_some_and(|it| self.opcode().layout.slots[it].field.value_mask() & 1 == 0);
        let low = hint & u32::from(is_split);
        let set = if low == 0 { Ok(()) } else { self.set(Modifier::Glc, low) }
            .and(self.set(Modifier::Th, hint - low));
        set.map_err(|why| self.cursor.refuse(start, why))
    }

    /// The pattern has what is anded, ored and xored into a lane's number, five bits each.
    fn swizzle(&mut self) -> Result<u32, Misfit> {
        const KINDS: [&str; 7] =
            ["QUAD_PERM", "SWAP", "REVERSE", "BROADCAST", "FFT", "ROTATE", "BITMASK_PERM"];
        let kind = KINDS[self.cursor.one_of(KINDS)? as usize];
        self.cursor.expect(b',', "`,`")?;
        let pattern = match kind {
            "QUAD_PERM" => 0x8000 | self.entries(4, 2)?,
            "SWAP" => 31 | self.group(1, 16)? << 10,
            "REVERSE" => 31 | (self.group(2, 32)? - 1) << 10,
            "BROADCAST" => {
                let group = self.group(2, 32)?;
                self.cursor.expect(b',', "`,`")?;
                (32 - group) | self.cursor.at_most(group - 1)? << 5
            }
            "FFT" => 0xe000 | self.cursor.at_most(31)?,
            "ROTATE" => {
                let direction = self.cursor.at_most(1)?;
                self.cursor.expect(b',', "`,`")?;
                0xc000 | direction << 10 | self.cursor.at_most(31)? << 5
            }
            _ => {
                self.cursor.expect(b'"', "`\"`")?;
                let (expected, letters) =
                    (self.cursor.expected("five of the letters `01pi`"), self.cursor.word());
                let bits = |letter| "01pi".find(letter).map(|at| [0, 1 << 5, 1, 1 | 1 << 10][at]);
                let pattern =
                    letters.chars().try_fold(0, |all: u32, letter| Some(all.wrapping_shl(1) | bits(letter)?));
                self.cursor.expect(b'"', "`\"`")?;
                pattern.filter(|_| letters.len() == 5).ok_or(expected)?
            }
        };
        self.cursor.expect(b')', "`)`").map(|()| pattern)
    }

    fn group(&mut self, least: i64, most: i64) -> Result<u32, Misfit> {
        let (expected, size) =
            (self.cursor.expected("a power of two"), self.cursor.within(least..=most)? as u32);
        if size.is_power_of_two() { Ok(size) } else { Err(expected) }
    }
}
