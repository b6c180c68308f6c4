//! Lets a function that is only partly allocated be checked as if it were wholly so.
//!
//! Each virtual register gets registers of its own, past those that any GPU has. No call destroys them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{AGPRS, Bytes, Function, OperandKind, Physical, Register, Tuple, VGPRS};
use crate::banks::{DWORD, File};

/// The first stand-in of the scalar bank, and of the vector bank.
pub(super) const FIRST_STAND_INS: [u16; 2] = [128, VGPRS + AGPRS];
/// In bytes. No operand asks for more.
const TUPLE_ALIGN: u16 = 4 * DWORD;

impl Function<'_> {
    /// Replaces the virtual registers by stand-ins. False, with no change, if they do not all fit.
    pub fn assign_stand_ins(&mut self) -> bool {
        let Some(assigned) = self.stand_in_registers() else { return false };
        for operand in &mut self.body.operands {
            if let OperandKind::Register(operand) = &mut operand.kind
                && let Register::Virtual { number, part } = operand.register
            {
                let Tuple { file, bytes } = assigned[&number];
                let bytes = part.map_or(bytes, |part| Bytes { offset: bytes.offset + part.offset, ..part });
                operand.register = Register::Physical(Physical::Tuple(Tuple { file, bytes }));
            }
        }
        self.stand_ins = assigned.into_iter().collect();
        true
    }

    fn stand_in_registers(&self) -> Option<FxHashMap<u32, Tuple>> {
        let (mut assigned, mut ends) =
            (FxHashMap::<u32, Tuple>::default(), FIRST_STAND_INS.map(|it| it * DWORD));
        for operand in self.body.operands.iter().filter_map(|it| it.register()) {
            let Register::Virtual { number, part } = operand.register else { continue };
            if let Entry::Vacant(entry) = assigned.entry(number) {
                let class = self.body.class(number)?;
                let file = if class.file == File::Scalar { File::Scalar } else { File::Vector };
                let end = &mut ends[file as usize];
                let offset =
                    end.checked_next_multiple_of(if class.bytes > DWORD { TUPLE_ALIGN } else { DWORD })?;
                *end = offset.checked_add(class.bytes.max(DWORD))?;
                entry.insert(Tuple { file, bytes: Bytes { offset, len: class.bytes } });
            }
            if part.is_some_and(|part| part.end() > assigned[&number].bytes.len) {
                return None;
            }
        }
        Some(assigned)
    }

    /// The virtual register whose stand-in has this byte.
    pub fn virtual_register_at(&self, file: File, offset: u16) -> Option<String> {
        let has_it = |it: &Tuple| it.file == file && it.bytes.contains(Bytes { offset, len: 1 });
        self.stand_ins.iter().find(|(_, it)| has_it(it)).map(|&(number, _)| self.body.virtual_name(number))
    }
}
