//! Decodes the machine IR from around `prologepilog`: what each instruction computes, and what the function owes.

mod abi;
mod access;
mod arithmetic;
mod inst;
mod objects;
mod operand;

use wavecheck_amd::machine::{self, Alu, CallMask, Function, Processor, Role, Semantics, Traits, TruthTable};

use super::code::{self, Block, Effect, FrameLowering, RegisterMask, Registers};
use crate::refusal::{Refusal, Side, all_allocated, same_blocks};
use objects::Objects;

/// The id of `llvm.trap`, which does not return though MIR shows a way on.
const FATAL_TRAP: i64 = 2;

impl<'a> FrameLowering<'a> {
    /// `cpu` is a processor such as `gfx803`, `gfx11-generic` or `generic`.
    pub fn new(before: &Function<'a>, after: &Function<'a>, cpu: &str) -> Result<FrameLowering<'a>, Refusal> {
        FrameLowering::starting_at(before, after, cpu, None)
    }

    /// The cases that must all hold. With dynamic VGPRs, a shader's stack starts further up on a compute queue than on others.
    pub fn cases(
        before: &Function<'a>,
        after: &Function<'a>,
        cpu: &str,
    ) -> Result<Vec<FrameLowering<'a>>, Refusal> {
        match after.abi.reserved_scratch {
            0 => Ok(vec![FrameLowering::new(before, after, cpu)?]),
            reserved => [reserved, 0]
                .into_iter()
                .map(|it| FrameLowering::starting_at(before, after, cpu, Some(it)))
                .collect(),
        }
    }

    fn starting_at(
        before: &Function<'a>,
        after: &Function<'a>,
        cpu: &str,
        dynamic_stack_start: Option<u32>,
    ) -> Result<FrameLowering<'a>, Refusal> {
        same_blocks(before, after)?;
        all_allocated(Side::Before, before)?;
        all_allocated(Side::After, after)?;
        let unknown = || {
            Refusal::unsupported(Side::Before, before, before.name, "the frames of this GPU are not known")
        };
        let abi = code::Abi {
            dynamic_stack_start,
            ..abi::read(before, after, Processor::named(cpu).ok_or_else(unknown)?)?
        };
        let objects = Objects::read(before, after)?;
        let mut reader =
            Reader { side: Side::Before, function: before, abi: &abi, objects: &objects, masks: Vec::new() };
        let first = reader.function()?;
        (reader.side, reader.function) = (Side::After, after);
        let (second, masks) = (reader.function()?, reader.masks.into_iter().map(|(_, it)| it).collect());
        let whole_wave: RegisterMask =
            before.reserved.whole_wave.iter().copied().map(Registers::from).collect();
        let moved = before
            .reserved
            .exec_copy
            .map(Registers::from)
            .into_iter()
            .chain(abi.descriptor.map(|[before, _]| before));
        let renamable = whole_wave.iter().chain(moved).collect();
        let mut frame = objects.frame;
        // LLVM sizes scratch memory with room for the padding of a frame that is realigned.
        let mut prologue = second.insts[second.blocks[0].insts.clone()].iter();
        if prologue.any(|inst| {
            inst.effect == Effect::Compute(Alu::Bitwise(TruthTable::AND)) && inst.writes(abi.frame_pointer)
        }) {
            frame.bytes = frame.bytes.saturating_add(objects::narrow(
                Side::After,
                after,
                after.name,
                after.frame.max_alignment,
            )?);
        }
        let takes_frame_register = takes_frame_register(&first, &second, &abi, frame.has_dynamic_objects);
        Ok(FrameLowering {
            takes_frame_register,
            before: first,
            after: second,
            frame,
            abi,
            masks,
            whole_wave,
            renamable,
        })
    }
}

/// Inline assembly can name such a register, and `llvm.stackrestore` can be given a pointer that was never saved.
fn takes_frame_register(
    before: &code::Function,
    after: &code::Function,
    abi: &code::Abi,
    has_dynamic_objects: bool,
) -> Option<usize> {
    let prologue = after.insts[after.blocks[0].insts.clone()].iter().filter(|inst| inst.is_frame_setup);
    let pointers = prologue
        .filter_map(|inst| inst.results.first().copied())
        .chain([abi.stack_pointer, abi.frame_pointer]);
    let reserved: Vec<Registers> =
        pointers.chain(abi.descriptor.map(|[before, _]| before)).chain([Registers::FLAT_SCRATCH]).collect();
    before.insts.iter().position(|inst| match inst.is_inline_assembly {
        true => reserved.iter().any(|&it| inst.writes(it)),
        false => !has_dynamic_objects && inst.writes(abi.stack_pointer),
    })
}

struct Reader<'a, 'f> {
    side: Side,
    function: &'f Function<'a>,
    abi: &'f code::Abi,
    objects: &'f Objects<'a>,
    masks: Vec<(&'f CallMask, RegisterMask)>,
}

impl<'a> Reader<'a, '_> {
    fn function(&mut self) -> Result<code::Function<'a>, Refusal> {
        let body = &self.function.body;
        let mut function =
            code::Function { insts: Vec::with_capacity(body.insts.len()), ..Default::default() };
        for block in &body.blocks {
            let first = function.insts.len();
            let insts = body.insts[block.insts.clone()].iter().filter(|inst| !is_annotation(inst));
            // All the successors of a block are entered with one state.
            let is_jump = |inst: &&machine::Inst| inst.role().is_jump();
            if let Some(late) = insts.clone().skip_while(|inst| !is_jump(inst)).find(|inst| !is_jump(inst)) {
                return Err(self.unsupported(late.text, "this stands after a branch or a return, and so does not run on every way out of its block"));
            }
            let trap = insts.clone().position(|inst| {
                inst.opcode.semantics == Semantics::Trap
                    && body.operands(inst).first().is_some_and(|it| it.immediate() == Some(FATAL_TRAP))
            });
            for inst in insts.take(trap.map_or(usize::MAX, |trap| trap + 1)) {
                if inst.is(Traits::RESTORES_EXEC) {
                    function.insts.extend(self.whole_wave_exit(inst)?);
                } else {
                    function.insts.push(self.inst(inst)?);
                }
            }
            let live_ins = block.live_ins.iter().flat_map(operand::live_in).collect();
            function.blocks.push(Block {
                insts: first..function.insts.len(),
                successors: if trap.is_some() { Default::default() } else { block.successors.clone() },
                live_ins,
            });
        }
        Ok(function)
    }

    fn unsupported(&self, text: &str, message: &str) -> Refusal {
        Refusal::unsupported(self.side, self.function, text, message)
    }
}

/// Whether the line is for a debugger or for LLVM itself, and does nothing to any value.
fn is_annotation(inst: &machine::Inst) -> bool {
    matches!(inst.role(), Role::Debug | Role::Bundle | Role::Marker)
}
