//! What a line of an allocated function reads and writes.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_amd::banks::{self, DWORD, File};
use wavecheck_amd::exec::Form;
use wavecheck_core::problem::{Location, Part, ValueId};

use crate::mir::body::{Flags, Inst, Register};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::pair::signature::Signature;
use crate::mir::register::{Physical, Tuple};

/// The files that are followed. Each has one value, in this order, and the spill slots come after.
pub(super) const FILES: [File; 3] = [File::Scalar, File::Vector, File::Condition];
/// The most bytes that one spill has.
pub(super) const SLOT_BYTES: u16 = 32 * DWORD;

pub(super) type Parts = SmallVec<[Part; 8]>;

pub(super) fn part_of(tuple: Tuple) -> Part {
    let Tuple { file, bytes } = tuple.together();
    Part::new(ValueId::new(FILES.iter().position(|&it| it == file).unwrap_or(0)), bytes.offset, bytes.len)
}

pub(super) fn file_of(part: Part) -> File {
    FILES[part.value.index()]
}

pub(super) fn place(part: Part) -> Location {
    Location::Register { bank: file_of(part).bank(), offset: part.offset }
}

/// A line, with the registers that it reads and writes cut into dwords.
pub(super) struct Line<'a, 'f> {
    pub(super) inst: &'f Inst<'a>,
    pub(super) signature: Signature,
    pub(super) reads: Parts,
    pub(super) writes: Parts,
}

pub(super) fn lines<'a, 'f>(function: &'f Function<'a>) -> Vec<Line<'a, 'f>> {
    // Frame lowering renumbers these.
    let ignored = function.whole_wave_registers();
    let line = |inst: &'f Inst<'a>| {
        let registers = function.body.registers(inst);
        // An implicit tuple around an explicit register only tells LLVM's liveness about the rest of it.
        let explicit = registers.clone().filter(|it| !it.flags.contains(Flags::IMPLICIT));
        let surrounds = |tuple: Tuple| {
            let is_inside =
                |part: Tuple| part.file == tuple.file && tuple.bytes.contains(part.bytes) && part != tuple;
            explicit
                .clone()
                .any(|it| matches!(it.register, Register::Physical(Physical::Tuple(part)) if is_inside(part)))
        };
        let is_named =
            |flags: Flags, tuple| !flags.contains(Flags::IMPLICIT) || !is_move(inst) && !surrounds(tuple);
        let (mut reads, mut writes) = (Parts::new(), Parts::new());
        for it in registers.filter(|it| it.flags.contains(Flags::DEF) || !it.flags.contains(Flags::UNDEF)) {
            let whole = match it.register {
                Register::Physical(Physical::Scc) => Tuple::SCC,
                Register::Physical(Physical::M0) => Tuple::sgpr(banks::M0),
                Register::Physical(Physical::Tuple(tuple))
                    if is_named(it.flags, tuple)
                        && !function.is_frame_register(tuple)
                        && !ignored.contains(&tuple) =>
                {
                    tuple
                }
                _ => continue,
            };
            let dwords = whole.registers().map(part_of);
            if it.flags.contains(Flags::DEF) { writes.extend(dwords) } else { reads.extend(dwords) }
        }
        Line { inst, signature: Signature::of(function, inst), reads, writes }
    };
    function.body.insts.iter().map(line).collect()
}

pub(super) fn is_move(inst: &Inst) -> bool {
    matches!(
        inst.role,
        Role::Copy
            | Role::Spill
            | Role::Reload
            | Role::VectorMove
            | Role::Bitwise { function: Form::Move, .. }
    ) || inst.opcode.starts_with("V_ACCVGPR")
}

/// The stack object that a line's memory operand names, the offset in it, and the size.
pub(super) fn stack_access<'a>(inst: &Inst<'a>) -> Option<(&'a str, u16, u16)> {
    let (size, rest) = inst.text.split_once(" :: ")?.1.split_once(" (s")?.1.split_once(") ")?;
    let place = rest.split_once(' ')?.1.split([',', ')']).next().filter(|it| it.contains("stack."))?;
    let (object, offset) = place.split_once(" + ").unwrap_or((place, "0"));
    let (offset, bytes) = (offset.parse::<u16>().ok()?, size.parse::<u16>().ok()? / 8);
    (offset.checked_add(bytes)? <= SLOT_BYTES && bytes > 0).then_some((object, offset, bytes))
}
