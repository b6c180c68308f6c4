//! Decodes two machine functions, from any point between SSA form and emission.

mod control;
mod declared;
mod inst;
mod operand;
mod operation;

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::{
    AddressForm, Behaviour, CallMask, Canonical, FRAME_POINTER, Flags, Function, Inst, MemoryFlags, Operand,
    Pointer, Role, Structured, Traits,
};
use wavecheck_core::lanes::WaveSize;

pub(super) use self::declared::declared_live;
use super::code::{Action, Block, Code, Name, Pair, Source, Step};
use super::units::{Span, Unit, Units};
use crate::refusal::{Refusal, Side};

/// Every callee gives these back, though no mask of a call says so.
const STACK_POINTERS: [u16; 2] = [32, FRAME_POINTER];

/// What to make of the flags by which LLVM records liveness. Only the first way proves anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    /// Only the flag `undef` counts.
    Ignored,
    /// The first function's physical registers are also undefined wherever it declares them dead. A tuple's element may be
    /// read all the same. Reserved registers are never declared live.
    Believed,
    /// The same for both functions. Later passes count on the second's.
    Demanded,
    /// Not even `undef` counts on the second function's results. A scheduler sets it from live intervals, which know of
    /// undefined elements that the first function no longer shows.
    Doubted,
}

/// By what a block of one function is guessed to be one of the other.
#[derive(Clone, Copy)]
enum Identity {
    Position,
    Number,
    /// The IR's block that it came from. Branch folding renumbers blocks.
    Origin,
}

/// What the two functions share.
struct Numbering<'f> {
    units: Units,
    names: FxHashMap<String, Name>,
    opcodes: FxHashMap<&'f str, Rc<Known>>,
    /// The physical units that some operand names.
    named: FixedBitSet,
    exec: Span,
    renames_slots: bool,
}

/// What is known of an opcode.
struct Known {
    behaviour: Behaviour,
    canonical: Canonical,
    address: Option<AddressForm>,
    name: Name,
}

struct Decoder<'f, 'n> {
    side: Side,
    function: &'f Function<'f>,
    shared: &'n mut Numbering<'f>,
    /// The size of each spill slot, as far as it is used.
    slot_bytes: FxHashMap<u32, u16>,
    has_kills: bool,
    identity: Identity,
    /// Whether it stores to an argument on the stack, as it may for a tail call.
    writes_arguments: bool,
    /// Whether both functions are in SSA form, where a copy between virtual registers is only another name.
    is_ssa: bool,
    liveness: Liveness,
    /// Those of the body by position, and then those that are cut from them.
    blocks: Vec<Block>,
    /// The block that steps are added to, and the instruction that they are of.
    open: usize,
    at: usize,
    /// The end of the last bundle that was decoded as a whole.
    decoded_until: usize,
}

pub(super) fn pair<'f>(
    before: &'f Function<'f>,
    after: &'f Function<'f>,
    liveness: Liveness,
) -> Result<Pair<'f>, Refusal> {
    let functions = [before, after];
    let units = Units::new(functions.iter().any(|it| has_halves(it)));
    let wave = functions.iter().find_map(|it| wave(it)).unwrap_or(WaveSize::W64);
    let own = [(Canonical::SELECT, Name::SELECT)]
        .into_iter()
        .chain(Canonical::NOT_EQUAL.into_iter().zip(Name::NOT_EQUAL));
    let mut shared = Numbering {
        named: FixedBitSet::with_capacity(units.physical_count()),
        units,
        names: own.map(|(text, name)| (text.to_owned(), name)).collect(),
        opcodes: FxHashMap::default(),
        renames_slots: !operand::slots(before).eq(operand::slots(after)),
        exec: Span::EXEC.part(0, wave.lanes() as u16 / 32),
    };
    let has_virtual_registers = before.body.operands.iter().any(|it| it.virtual_number().is_some());
    let identity = match before.body.has_edges_of(&after.body) {
        true => Identity::Position,
        false if has_virtual_registers => Identity::Number,
        false => Identity::Origin,
    };
    let mut blocks = |side, function: &'f Function<'f>| {
        let has_kills = function.body.insts.iter().any(|it| shared.is_kill(it));
        let slot_bytes = operand::slot_bytes(function);
        let (is_ssa, liveness) = (
            before.is_ssa && after.is_ssa,
            match (liveness, side) {
                (Liveness::Demanded, _) => Liveness::Believed,
                (Liveness::Believed, Side::Before) | (Liveness::Doubted, Side::After) => liveness,
                _ => Liveness::Ignored,
            },
        );
        let writes_arguments =
            function.body.accesses.iter().any(|it| {
                it.flags.contains(MemoryFlags::STORE) && matches!(it.pointer, Pointer::Argument(_))
            });
        Decoder {
            identity,
            writes_arguments,
            is_ssa,
            liveness,
            side,
            function,
            shared: &mut shared,
            slot_bytes,
            has_kills,
            blocks: Vec::new(),
            open: 0,
            at: 0,
            decoded_until: 0,
        }
        .function()
    };
    let blocks = [blocks(Side::Before, before)?, blocks(Side::After, after)?];
    let reserved = shared.never_written(before);
    let mut functions = functions.into_iter();
    let sides = blocks.map(|blocks| {
        let body = &functions.next().expect("there are two").body;
        Code {
            body,
            blocks,
            clobbered: body.call_masks.iter().map(|it| shared.clobbered(it, &reserved)).collect(),
        }
    });
    let owes = |file, number| before.abi.owes.is_some_and(|it| it.with_agprs().contains(file, number));
    Ok(Pair {
        sides,
        owed: shared.named_where(|file, number| owes(file, number) || is_stack_pointer(file, number)),
        exec: shared.exec,
        moves_a_break: before.is_ssa && after.is_ssa && breaks(before) != breaks(after),
        units: shared.units,
        has_virtual_registers,
    })
}

/// The number of the block of each `SI_IF_BREAK`.
fn breaks(function: &Function) -> Vec<u32> {
    let body = &function.body;
    let is_break = |it: &Inst| {
        it.role() == Role::Unlowered
            && it.is(Traits::SIDE_EFFECTS)
            && Behaviour::of(it.name) == Behaviour::Structured(Structured::IfBreak)
    };
    (0..body.insts.len())
        .filter(|&at| is_break(&body.insts[at]))
        .map(|at| body.blocks[body.block_of(at)].number)
        .collect()
}

fn is_stack_pointer(file: File, number: u16) -> bool {
    file == File::Scalar && STACK_POINTERS.contains(&number)
}

fn has_halves(function: &Function) -> bool {
    let body = &function.body;
    body.operands.iter().filter_map(|it| body.bytes(it)).any(|it| (it.offset | it.len) % DWORD != 0)
}

/// Before control flow is lowered, only the width of lane masks shows it.
fn wave(function: &Function) -> Option<WaveSize> {
    let body = &function.body;
    let of_mask = |inst: &Inst| {
        let is_mask = |it: &&Operand| {
            let file = it
                .tuple()
                .map(|it| it.file)
                .or(it.virtual_number().and_then(|it| Some(body.class(it)?.file)));
            file == Some(File::Scalar) && it.has(Flags::DEF | Flags::LEADING)
        };
        let is_structured = || {
            matches!(Behaviour::of(inst.name), Behaviour::Structured(Structured::If | Structured::IfBreak))
        };
        let gives_mask = inst.is(Traits::LANE_MASK)
            || inst.role() == Role::Unlowered && inst.is(Traits::SIDE_EFFECTS) && is_structured();
        let mask = body.operands(inst).iter().filter(|_| gives_mask).find(is_mask)?;
        WaveSize::new(8 * usize::from(body.bytes(mask)?.len))
    };
    let names_half_of_vcc = |inst: &Inst| {
        let is_half = |it: &Operand| it.has(Flags::IMPLICIT) && it.register_name() == "$vcc_lo";
        inst.role() == Role::VectorAlu && body.operands(inst).iter().any(is_half)
    };
    let by_vcc = || body.insts.iter().any(names_half_of_vcc).then_some(WaveSize::W32);
    body.insts.iter().find_map(of_mask).or_else(by_vcc).or_else(|| function.wave())
}

impl<'f> Numbering<'f> {
    fn name(&mut self, text: &str) -> Name {
        let next = Name(Name::FIRST_FREE + self.names.len() as u32);
        self.names.get(text).copied().unwrap_or_else(|| *self.names.entry(text.to_owned()).or_insert(next))
    }

    fn known(&mut self, opcode: &str) -> Known {
        let canonical = Canonical::of(opcode);
        Known {
            behaviour: Behaviour::of(opcode),
            name: self.name(&canonical.name),
            canonical,
            address: AddressForm::of(opcode),
        }
    }

    fn remembered(&mut self, opcode: &'f str) -> Rc<Known> {
        self.opcodes.get(opcode).cloned().unwrap_or_else(|| {
            let known = Rc::new(self.known(opcode));
            self.opcodes.entry(opcode).or_insert(known).clone()
        })
    }

    fn is_kill(&mut self, inst: &Inst<'f>) -> bool {
        inst.role() == Role::Unknown && self.remembered(inst.name).behaviour == Behaviour::Kill
    }

    fn named_where(&self, test: impl Fn(File, u16) -> bool) -> Vec<Unit> {
        let named = self.named.ones().map(|it| it as Unit);
        named
            .filter(|&unit| self.units.register(unit).is_some_and(|(file, number)| test(file, number)))
            .collect()
    }

    /// The scalar units that `function` is neither given nor writes. Until frames are lowered, the scratch descriptor is in such.
    fn never_written(&self, function: &Function) -> FixedBitSet {
        let (body, mut units) = (&function.body, FixedBitSet::with_capacity(self.named.len()));
        if !body.call_masks.is_empty() {
            units.insert_range(..Span::VCC.first as usize);
            let results = body.operands.iter().filter(|it| it.has(Flags::DEF)).filter_map(Operand::tuple);
            let written = results.chain(function.arguments()).flat_map(|it| self.units.of_tuple(it).units());
            written.for_each(|it| units.set(it as usize, false));
        }
        units
    }

    fn clobbered(&self, mask: &CallMask, reserved: &FixedBitSet) -> Vec<Unit> {
        let preserves = |file, number: u16| match mask {
            CallMask::Convention(preserved) => preserved.contains(file, number),
            CallMask::Listed(tuples) => {
                tuples.iter().any(|it| it.file == file && it.bytes.offset == number * DWORD)
            }
            CallMask::Unknown => false,
        };
        let mut lost =
            self.named_where(|file, number| !preserves(file, number) && !is_stack_pointer(file, number));
        lost.retain(|&it| !reserved.contains(it as usize));
        lost.extend([Span::SCC.first, Span::M0.first]);
        lost
    }
}

impl Decoder<'_, '_> {
    fn unsupported(&self, text: &str, message: &str) -> Refusal {
        Refusal::unsupported(self.side, self.function, text, message)
    }

    fn push(&mut self, action: Action, results: &[Span], sources: &[Source]) {
        let (results, sources) = (SmallVec::from_slice(results), SmallVec::from_slice(sources));
        self.blocks[self.open].steps.push(Step { inst: self.at, action, results, sources, address: None });
    }

    fn copy(&mut self, to: Span, from: Source) {
        self.push(Action::Move { in_all_lanes: false }, &[to], &[from]);
    }
}
