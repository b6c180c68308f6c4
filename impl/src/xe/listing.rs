//! Machine instructions with their registers, and the jumps between their blocks.

use std::fmt;

use cranelift_entity::EntityRef;
use wavecheck_core::problem::{Allocation, BlockId, Decision, Edit, Kind};
use wavecheck_core::program::Program;
use wavecheck_xe::isa::{
    self, Condition, Flag, Inst, Op, Operand, Predicate, PredicateControl, Reg, Strides, Type,
};
use wavecheck_xe::object::{Argument, Kernel};
use wavecheck_xe::target::Feature;

use super::annotate::{AnnotateError, annotate};
use super::banks::{Geometry, HEADER};
use super::builder::{CONDITION, EXEC, register, scalar};
use super::edits::Slots;
use super::encode::{EncodeError, encode};
use super::layout::compact;
use super::{Options, Selected, messages};
use crate::selected::Emitted;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    #[error(transparent)]
    Annotate(#[from] AnnotateError),
    #[error(transparent)]
    Encode(#[from] EncodeError),
    #[error("the target has no instruction that does {0:?}")]
    Edit(Edit),
}

pub struct Listing {
    pub options: Options,
    pub insts: Vec<Inst>,
    shared_bytes: u32,
    scratch_bytes: u32,
}

impl Listing {
    /// `allocation` must be a valid one of the problem of `selected`.
    pub fn new(selected: &Selected, allocation: &Allocation) -> Result<Listing, EmitError> {
        let (options, problem) = (selected.options, &selected.problem);
        let geometry = Geometry::of(options);
        let slots = Slots::new(geometry, allocation);
        let mut listing = Listing {
            options,
            insts: Vec::new(),
            shared_bytes: selected.shared_bytes,
            scratch_bytes: slots.bytes,
        };
        // Each jump, by its index, with the block that it goes to.
        let (mut starts, mut jumps) = (Vec::new(), Vec::<(usize, BlockId)>::new());
        for (id, block) in &problem.blocks {
            starts.push(listing.insts.len());
            selected.for_each_emitted(allocation, block.insts(), |emitted| {
                match emitted {
                    Emitted::Inst(template, location) => {
                        listing.insts.push(template.placed(geometry, location))
                    }
                    Emitted::Edit(edit) => {
                        listing.insts.extend(slots.lower(edit).ok_or_else(|| EmitError::Edit(edit.clone()))?)
                    }
                }
                Ok::<_, EmitError>(())
            })?;
            match (&block.successors[..], block.insts().next_back().map(|inst| problem.kind(inst))) {
                ([], _) => listing.end_thread(geometry),
                (&[taken, _], kind) => {
                    let jump = if kind == Some(Kind::Branch(Decision::FirstIfNoLaneRuns)) {
                        listing.if_no_lane_runs()
                    } else {
                        unless(CONDITION, PredicateControl::Sequential)
                    };
                    jumps.push((listing.insts.len(), taken));
                    listing.insts.push(jump);
                }
                _ => {}
            }
            if let Some(&next) = block.successors.last().filter(|next| next.index() != id.index() + 1) {
                jumps.push((listing.insts.len(), next));
                listing.insts.push(scalar(Op::Jmpi));
            }
        }
        for (at, block) in jumps {
            let jump = &mut listing.insts[at];
            jump.src[0] = Operand::Label((starts[block.index()] as i32 - at as i32) * jump.size() as i32);
        }
        Ok(listing)
    }

    /// A jump that is taken if exec is empty, after whatever that needs.
    fn if_no_lane_runs(&mut self) -> Inst {
        const SPARE: Flag = Flag(4);
        let lanes = self.options.wave.lanes();
        if self.options.target.has(Feature::GroupPredicates) {
            return unless(
                EXEC,
                [PredicateControl::Any8H, PredicateControl::Any16H, PredicateControl::Any32H][lanes / 16],
            );
        }
        // There a predicate sees only the channels of its own instruction.
        let ty = if lanes == 32 { Type::Ud } else { Type::Uw };
        let src = [
            register(Reg::Flag(EXEC.0 / 2), Strides::SCALAR, ty),
            Operand::Imm { ty, bits: 0 },
            Operand::None,
        ];
        let dst = register(Reg::Null, Strides::PACKED, ty);
        self.insts.push(Inst { condition: Some(Condition::Ne), flag: SPARE, dst, src, ..scalar(Op::Cmp) });
        unless(SPARE, PredicateControl::Sequential)
    }

    fn end_thread(&mut self, geometry: Geometry) {
        let last = Reg::Grf((self.options.target.registers() - 1) as u8);
        let [dst, header] = [last, HEADER].map(|reg| register(reg, Strides::PACKED, Type::Ud));
        let (exec_size, src) = (geometry.register_bytes as u8 / 4, [header, Operand::None, Operand::None]);
        self.insts.extend([
            Inst { exec_size, dst, src, ..scalar(Op::Mov) },
            messages::end_of_thread(self.options.target, last),
        ]);
    }

    /// Annotates the instructions for the scoreboard, and compacts those that then can be.
    pub fn insert_waits(&mut self) -> Result<(), EmitError> {
        let target = self.options.target;
        self.insts = compact(target, &annotate(target, &self.insts)?).map_err(AnnotateError::from)?;
        Ok(())
    }

    pub fn assemble(&self) -> Result<Vec<u8>, EmitError> {
        let mut code = Vec::with_capacity(16 * self.insts.len());
        self.insts.iter().try_for_each(|inst| encode(self.options.target, inst, &mut code))?;
        Ok(code)
    }

    /// A kernel that has each global buffer of `program` in its binding table, in order.
    pub fn kernel(&self, name: &str, program: &Program) -> Result<Kernel, EmitError> {
        let Options { target, wave, .. } = self.options;
        let buffers = program.buffers.values().filter(|buffer| buffer.space.is_global()).count();
        Ok(Kernel {
            shared_bytes: self.shared_bytes,
            scratch_bytes: self.scratch_bytes,
            required_group: Some([wave.lanes() as u32, 1, 1]),
            arguments: vec![Argument::Buffer; buffers],
            bindings: (0..).zip(0..buffers).collect(),
            ..Kernel::new(name, self.assemble()?, wave, target.registers())
        })
    }
}

fn unless(flag: Flag, control: PredicateControl) -> Inst {
    Inst { predicate: Some(Predicate { control, inverted: true }), flag, ..scalar(Op::Jmpi) }
}

/// As text for iga64 and `wavecheck asm`.
impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = match self.assemble() {
            Ok(code) => code,
            Err(error) => return writeln!(out, "// {error}"),
        };
        let (mut lines, mut text) = (isa::Listing::new(self.options.target, &code, 0), Vec::new());
        while lines.write_next(&mut text).is_some() {}
        out.write_str(&String::from_utf8_lossy(&text))
    }
}
