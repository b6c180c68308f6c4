//! Accesses to the stack: their addresses, and the spills and reloads that frame lowering inserts.

use std::ops::Range;

use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::Alu;

use super::code::{Access, Inst, Registers, Source};
use super::evaluate::Machine;
use super::term::Term;
use super::units::{Space, StorageByte};
use super::value::{Lanes, Value};
use super::verdict::{Fault, Held, Undecided};
use crate::refusal::Side;

impl<'a> Machine<'a, '_> {
    /// The private address of an access, in each lane.
    fn address(&mut self, side: Side, inst: &Inst<'a>) -> Value {
        let parts = [Access::LANE_OFFSET, Access::WAVE_OFFSET, Access::IMMEDIATE]
            .map(|at| self.read(side, inst.sources[at], 0));
        let scale = self.lowering.abi.scale_log2();
        self.storage.values.map(parts, |terms, parts| {
            terms.lifted(parts, &|terms, [lane, wave, immediate]| {
                // The hardware adds the wave's offset after it has swizzled the rest, so its low bits would move
                // each lane into another's dword.
                if scale > 0 && terms.trailing_zeros(wave) < scale + DWORD.ilog2() {
                    return Term::UNKNOWN;
                }
                let wave = terms.with_constant(Alu::ShiftRight, wave, scale);
                terms.value(Alu::Add, [lane, wave, immediate])
            })
        })
    }

    /// The registers through which the first function would reach the stack.
    fn stack_base(&self) -> Source<'a> {
        Source::Registers(self.lowering.abi.descriptor.map_or(Registers::FLAT_SCRATCH, |[before, _]| before))
    }

    /// Whether the second function's access with this index goes to the stack, and can be encoded.
    fn check_reaches_stack(&mut self, index: usize) -> Result<(), Fault> {
        let sources = &self.inst(Side::After, index).sources;
        self.compare_source(self.stack_base(), sources[Access::BASE], index)?;
        match sources[Access::IMMEDIATE] {
            Source::Constant(offset) if self.lowering.abi.immediates.contains(&offset) => Ok(()),
            _ => Err(Fault::OffsetTooWide { inst: index }),
        }
    }

    /// Whether an original access, now the second function's with this index, has kept its address.
    pub(super) fn compare_addresses(&mut self, before: &Inst<'a>, index: usize) -> Result<(), Fault> {
        let after = self.inst(Side::After, index);
        let parts = || before.sources.iter().zip(&after.sources).take(Access::DATA);
        let is_rewritten = before.sources[Access::BASE] == self.stack_base()
            && parts().take(Access::BASE).any(|(ours, theirs)| ours != theirs);
        if !is_rewritten {
            if self.layout.has_block_moved
                && before.sources[Access::BASE] == self.stack_base()
                && self.leaves_its_object(before)
            {
                self.doubt.get_or_insert(Undecided::LocalBlockMoved { inst: index });
            }
            return parts().try_for_each(|(&ours, &theirs)| self.compare_source(ours, theirs, index));
        }
        self.check_reaches_stack(index)?;
        let [expected, found] = [self.address(Side::Before, before), self.address(Side::After, after)];
        let lanes = self.lanes(Side::Before);
        let expected = self.storage.values.merge(Value::UNDEFINED, expected, lanes);
        let Some((_, [expected, found])) = self.storage.values.disagreement([expected, found]) else {
            return Ok(());
        };
        Err(Fault::WrongAddress {
            inst: index,
            expected: self.held_address(expected),
            found: self.held_address(found),
        })
    }

    /// Whether an access adds so much to a known address in the frame that it comes to another object. LLVM does that
    /// to reach several objects of the local block from one base register.
    fn leaves_its_object(&mut self, access: &Inst<'a>) -> bool {
        let Source::Constant(immediate) = access.sources[Access::IMMEDIATE] else {
            return false;
        };
        let bases = [Access::LANE_OFFSET, Access::WAVE_OFFSET].map(|at| access.sources[at]);
        bases.into_iter().filter(|base| base.registers().is_some()).any(|base| {
            let base = self.read(Side::Before, base, 0).rest.active;
            let Held::FrameAddress(start) = self.held_address(self.storage.values.terms.unmasked(base))
            else {
                return false;
            };
            let [from, to] = [0, immediate]
                .map(|it| i64::from(start) + it)
                .map(|byte| self.layout.object_in(&(byte..byte + 1)));
            from != to
        })
    }

    /// Runs an inserted load or store, which may touch only those bytes of the frame that no object has.
    pub(super) fn access_frame(&mut self, index: usize) -> Result<(), Fault> {
        let inst = self.inst(Side::After, index);
        let loaded = inst.results.first().copied();
        let data =
            loaded.or_else(|| inst.sources[Access::DATA].named_registers()).expect("a plain access has data");
        self.check_reaches_stack(index)?;
        let address = self.address(Side::After, inst);
        let address = self.running(Side::After, address);
        let terms = &mut self.storage.values.terms;
        let offset = terms.minus(address, self.layout.lane_base);
        let bytes =
            terms.as_constant(offset).map(|start| i64::from(start)..i64::from(start) + i64::from(data.bytes));
        let object = bytes.as_ref().and_then(|bytes| self.layout.object_in(bytes));
        let is_free = |bytes: &Range<i64>| {
            object.is_none()
                && self.is_in_frame(bytes)
                && bytes.start % i64::from(self.storage.units.grain) == 0
        };
        let Some(bytes) = bytes.filter(is_free) else {
            return Err(Fault::StrayAccess { inst: index, address: self.held_address(address), object });
        };
        self.check_covered(bytes.end)?;
        let (slot, lanes) =
            (StorageByte { space: Space::Frame, offset: bytes.start as u32 }, self.lanes(Side::After));
        let [to, from] = if loaded.is_some() { [data.into(), slot] } else { [slot, data.into()] };
        if loaded.is_some() && lanes != Lanes::Active {
            self.inactive_loads.push([to, from].map(|place| self.storage.units.of(place)));
        }
        self.storage.copy(Side::After, to, from, data.bytes, lanes);
        Ok(())
    }
}
