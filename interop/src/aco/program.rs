//! Makes a [`Program`] of a dump, for the checks of exec masks and of copies.

use rustc_hash::FxHashMap;
use wavecheck_amd::aco::{Block, EXEC, File, Inst, Lanes, Operand, Program, Role, Source, Stage, Temp};
use wavecheck_amd::isa::{InlineFloat, Type, code, constant};
use wavecheck_amd::op::Op;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

use super::moves::{self, Classes, Move, Origin};
use super::opcode::{Role as Named, hardware_name};
use super::read::{self, Class, Dump, block_number};

/// In the order of [`InlineFloat::ALL`].
const FLOATS: [&str; InlineFloat::ALL.len()] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "1/(2*PI)"];
const DPP_WORDS: [&str; 4] = [" quad_perm:", " row_", " wave_", " dpp"];
/// The two shuffles whose difference is a derivative: fine and coarse, in x and in y.
const DERIVATIVES: [[&str; 2]; 4] = [
    ["quad_perm:[0,0,2,2]", "quad_perm:[1,1,3,3]"],
    ["quad_perm:[0,1,0,1]", "quad_perm:[2,3,2,3]"],
    ["quad_perm:[0,0,0,0]", "quad_perm:[1,1,1,1]"],
    ["quad_perm:[0,0,0,0]", "quad_perm:[2,2,2,2]"],
];
/// ACO calls an operation as the oldest GPU that has it does.
const NAMING_GPUS: [&str; 4] = ["gfx900", "gfx1030", "gfx1100", "gfx1201"];

/// What shows that helper lanes are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum QuadMarks {
    None,
    /// `p_wqm`, until Mesa 23.
    Copies,
    Samples,
    /// In a shader that needs helpers, ACO keeps them on for each exchange within a quad.
    SamplesAndExchanges,
}

struct Translator<'a> {
    file: &'a str,
    /// Number 0 has that of exec.
    classes: Classes,
    ops: FxHashMap<&'a str, Option<Op>>,
    quad_marks: QuadMarks,
    /// Without a discard, the hardware itself keeps helpers out of an export.
    discards: bool,
}

impl Dump<'_> {
    pub fn program(&self) -> Program {
        let stage = match self.stage {
            it if it == "compute_cs" || it.starts_with("SW (CS)") => Stage::Compute,
            it if it == "fragment_fs" || it.starts_with("SW (FS)") => Stage::Fragment,
            _ => Stage::Other,
        };
        let mask_bytes = self.mask_bytes();
        let mut translator = Translator {
            file: self.file,
            classes: moves::classes(self),
            ops: FxHashMap::default(),
            quad_marks: if stage == Stage::Fragment { self.quad_marks() } else { QuadMarks::None },
            discards: self.insts().any(|it| it.opcode.role == Named::ExitEarly),
        };
        translator.classes.insert(0, Class { is_vector: false, is_linear: false, bytes: mask_bytes });
        let mut blocks = Vec::from_iter(self.blocks.iter().map(|block| translator.block(block)));
        for (index, block) in self.blocks.iter().enumerate() {
            block.logical_predecessors.iter().for_each(|&it| blocks[it].logical.successors.push(index));
            block.linear_predecessors.iter().for_each(|&it| blocks[it].linear.successors.push(index));
        }
        Program { stage, mask_bytes, blocks }
    }

    /// The size of what is written to exec, or else of what a comparison gives or a reduction saves.
    fn mask_bytes(&self) -> u16 {
        let results = || self.insts().flat_map(|inst| inst.results.iter().map(move |it| (inst, it)));
        let exec = results().find(|(_, (_, temp))| temp.byte_offset == Some(4 * EXEC));
        let compared = || results().find(|(inst, _)| inst.opcode.is_compare);
        let saved = || results().skip_while(|(inst, _)| !inst.text.contains("cluster_size:")).nth(1);
        let mask = exec.or_else(compared).or_else(saved);
        if mask.is_some_and(|(_, (class, _))| class.bytes == 4) { 4 } else { 8 }
    }

    fn quad_marks(&self) -> QuadMarks {
        let has = |test: fn(&read::Inst) -> bool| self.insts().any(test);
        let turns_helpers_on = has(|it| {
            it.opcode.role == Named::WholeQuads
                && it.results.iter().any(|it| it.1.byte_offset == Some(4 * EXEC))
        });
        let has_copies = !self.stage.starts_with("SW (") || has(|it| it.opcode.role == Named::WholeQuadCopy);
        let shuffles = |lanes: &&str| self.insts().any(|it| it.text.contains(lanes));
        let subtracts_neighbours = DERIVATIVES.iter().any(|pair| pair.iter().all(shuffles));
        match (has_copies, turns_helpers_on || subtracts_neighbours) {
            (true, false) if !has(|it| it.opcode.takes_derivatives) => QuadMarks::None,
            (true, _) => QuadMarks::Copies,
            (false, false) => QuadMarks::Samples,
            (false, true) => QuadMarks::SamplesAndExchanges,
        }
    }
}

impl<'a> Translator<'a> {
    fn block(&mut self, block: &read::Block<'a>) -> Block {
        let is = |kind| block.kinds.split(',').any(|it| it.trim() == kind);
        let mut made = Block {
            is_top_level: is("top-level"),
            is_loop_header: is("loop-header"),
            is_loop_exit: is("loop-exit"),
            diverges: is("branch"),
            ..Block::default()
        };
        made.logical.predecessors.clone_from(&block.logical_predecessors);
        made.linear.predecessors.clone_from(&block.linear_predecessors);
        made.insts = block.insts.iter().map(|inst| self.inst(inst)).collect();
        made
    }

    fn inst(&mut self, inst: &read::Inst<'a>) -> Inst {
        let results = Vec::from_iter(inst.results.iter().map(|&(class, it)| temp(class, it)));
        let width = results.first().filter(|_| inst.opcode.is_phi()).map_or(4, |it| it.bytes);
        let operand = |(n, it): (usize, &Option<read::Temp>)| match it {
            Some(it) => self.temp(*it).map_or(Operand::Undefined, Operand::Temp),
            None => constant(inst.operand_text(n), width).map_or(Operand::Undefined, Operand::Constant),
        };
        let operands = inst.operands.iter().enumerate().map(operand).collect();
        let op = *self.ops.entry(inst.name).or_insert_with(|| {
            let mut gpus = NAMING_GPUS.iter().filter_map(|it| it.parse::<Target>().ok());
            gpus.find_map(|gpu| Some(gpu.table().opcodes(&hardware_name(inst.name)).next()?.op))
        });
        let (span, role) = (Span::of(inst.text, self.file), self.role(inst).unwrap_or(Role::Unknown));
        let made = Inst { span, role, op, lanes: Lanes::Any, results, operands };
        Inst { lanes: self.lanes(inst, &made), ..made }
    }

    fn temp(&self, it: read::Temp) -> Option<Temp> {
        let is_other_register = it.number == 0 && it.byte_offset != Some(4 * EXEC);
        let class = *self.classes.get(&it.number)?;
        Some(temp(Class { bytes: if is_other_register { 4 } else { class.bytes }, ..class }, it))
    }

    fn role(&self, inst: &read::Inst) -> Option<Role> {
        let source = inst.operands.first().copied().flatten().and_then(|it| self.temp(it));
        let is_whole_move = || {
            let text = inst.operand_text(0).trim();
            let is_plain = !text.contains([' ', '|']) && !text.starts_with("-%") && !text.contains("neg(");
            is_plain && inst.results.iter().all(|it| source.is_none_or(|from| from.bytes == it.0.bytes))
        };
        Some(match inst.opcode.role {
            Named::CreateVector => self.vector(inst)?,
            Named::ParallelCopy | Named::SplitVector | Named::ExtractVector => {
                self.copy(inst, inst.opcode.role)?
            }
            Named::WholeQuadCopy => self.copy(inst, Named::ParallelCopy)?,
            Named::Move if is_whole_move() => self.copy(inst, Named::ParallelCopy)?,
            Named::Move if DPP_WORDS.iter().any(|it| inst.text.contains(it)) => Role::Shuffle,
            Named::AsUniform if source.is_some_and(|it| it.file != File::Scalar) => Role::AsUniform,
            Named::AsUniform => self.copy(inst, Named::ParallelCopy)?,
            Named::Extract | Named::Insert => self.field(inst)?,
            Named::Branch => branch(inst),
            Named::Start => Role::Start,
            Named::End => Role::End,
            Named::LogicalStart => Role::LogicalStart,
            Named::LogicalEnd => Role::LogicalEnd,
            Named::LogicalPhi => Role::LogicalPhi,
            Named::LinearPhi => Role::LinearPhi,
            Named::Spill => Role::Spill,
            Named::Reload => Role::Reload,
            Named::Discard => Role::Discard { demotes: false },
            Named::Demote => Role::Discard { demotes: true },
            Named::ExitEarly => Role::ExitEarly,
            Named::Expanded => Role::Expanded,
            Named::ScratchSetup => Role::ScratchSetup,
            Named::StartLinear if !inst.operand_text(0).is_empty() => self.vector(inst)?,
            Named::Marker | Named::StartLinear => Role::Marker,
            Named::Ordinary if inst.opcode.is_pseudo => Role::Unknown,
            Named::Ordinary | Named::Move | Named::Renamed | Named::WholeQuads => Role::Ordinary,
        })
    }

    fn copy(&self, inst: &read::Inst, role: Named) -> Option<Role> {
        let moves = inst.moves_as(role, &self.classes)?.into_iter().enumerate();
        let results =
            moves.map(|(n, Move { from, bytes, .. })| self.bytes(from, inst.operand_text(n), bytes));
        results.collect::<Option<_>>().map(Role::Copy)
    }

    /// A constant does not show its size. Unless they can all have the same, each way to fill the result must agree.
    fn vector(&self, inst: &read::Inst) -> Option<Role> {
        const MAX_WAYS: usize = 256;
        let class = inst.results.first()?.0;
        let fill = |is_allowed: &dyn Fn(u16) -> bool| {
            let mut ways = vec![Vec::<Source>::new()];
            for n in 0..inst.operands.len() {
                let (from, text) = (inst.origin(n), inst.operand_text(n).trim());
                let sizes = match from {
                    Origin::Temp(it, _) => vec![self.temp(it)?.bytes],
                    Origin::Undefined => vec![read::class(text.split(':').next()?)?.bytes],
                    Origin::Constant => constant_sizes(text)
                        .filter(|&it| is_allowed(it) && (class.is_vector || it >= 4))
                        .collect(),
                };
                let parts =
                    sizes.into_iter().map(|it| self.bytes(from, text, it)).collect::<Option<Vec<_>>>()?;
                let longer =
                    ways.iter().flat_map(|way| parts.iter().map(move |part| [&way[..], part].concat()));
                ways = longer.filter(|way| way.len() <= usize::from(class.bytes)).collect();
                (ways.len() <= MAX_WAYS).then_some(())?;
            }
            ways.retain(|way| way.len() == usize::from(class.bytes));
            ways.dedup();
            (ways.len() == 1).then_some(ways)
        };
        let even = [4, 2, 1, 8].into_iter().find_map(|size| fill(&|it| it == size));
        even.or_else(|| fill(&|_| true)).map(Role::Copy)
    }

    /// The first `count` bytes of an operand with this text.
    fn bytes(&self, from: Origin, text: &str, count: u16) -> Option<Vec<Source>> {
        let byte = |at: u16| match from {
            Origin::Temp(from, offset) => {
                let from = self.temp(from)?;
                Some(if offset + at < from.bytes {
                    Source::Byte(from, offset + at)
                } else {
                    Source::Undefined
                })
            }
            // A dump does not show whether such a literal is extended by its sign.
            Origin::Constant if at >= 4 && text.contains("0x") && constant(text, 4)? >> 31 == 1 => {
                Some(Source::Undefined)
            }
            Origin::Constant => Some(Source::Constant((constant(text, count)? >> (8 * at)) as u8)),
            Origin::Undefined => Some(Source::Undefined),
        };
        (0..count).map(byte).collect()
    }

    /// `p_extract` and `p_insert`, whose operands are a source, the index of a field, its width, and whether it is signed.
    fn field(&self, inst: &read::Inst) -> Option<Role> {
        let number = |n| u8::try_from(constant(inst.operand_text(n), 4)?).ok().map(usize::from);
        let (size, width) = (usize::from(inst.results.first()?.0.bytes), number(2)? / 8);
        let (source, start) = (self.bytes(inst.origin(0), inst.operand_text(0), 4)?, number(1)? * width);
        let mut bytes = [Source::Constant(0); 4];
        if inst.opcode.role == Named::Insert {
            bytes.get_mut(start..start + width)?.copy_from_slice(source.get(..width)?);
        } else {
            let field = source.get(start..start + width)?;
            match *field.last()? {
                _ if number(3)? == 0 => {}
                Source::Byte(from, at) => bytes.fill(Source::Sign(from, at)),
                Source::Constant(top) => bytes.fill(Source::Constant((top as i8 >> 7) as u8)),
                other => bytes.fill(other),
            }
            bytes[..width].copy_from_slice(field);
        }
        Some(Role::Copy(vec![bytes.get(..size)?.to_vec()]))
    }

    fn lanes(&self, inst: &read::Inst, made: &Inst) -> Lanes {
        let is_vector = |it: &Temp| it.file == File::Vector;
        let (reads_lanes, writes_lanes) =
            (made.temps().any(|it| is_vector(&it)), made.results.iter().any(is_vector));
        let needs_quads = match self.quad_marks {
            QuadMarks::None => false,
            QuadMarks::Copies => inst.opcode.role == Named::WholeQuadCopy,
            QuadMarks::Samples => inst.opcode.takes_derivatives,
            QuadMarks::SamplesAndExchanges => {
                inst.opcode.takes_derivatives || inst.text.contains("quad_perm")
            }
        };
        match made.role {
            _ if needs_quads => Lanes::WholeQuads,
            _ if inst.text.contains("disable_wqm") || inst.opcode.is_export && self.discards => Lanes::Exact,
            _ if inst.opcode.is_export => Lanes::Running,
            Role::Copy(_) if writes_lanes => Lanes::Running,
            Role::Ordinary | Role::Shuffle | Role::Expanded | Role::AsUniform | Role::Unknown
                if !inst.opcode.ignores_exec =>
            {
                let computes = reads_lanes && !made.results.is_empty() && !inst.text.contains("vgpr_spill");
                if computes { Lanes::Computing } else { Lanes::Running }
            }
            _ => Lanes::Any,
        }
    }
}

fn temp(class: Class, it: read::Temp) -> Temp {
    let file = match class {
        Class { is_linear: true, .. } => File::Linear,
        Class { is_vector: true, .. } => File::Vector,
        _ => File::Scalar,
    };
    Temp { number: it.number, file, bytes: class.bytes, offset: it.byte_offset }
}

/// The block that it goes to is named first, and then the one that it falls through to.
fn branch(inst: &read::Inst) -> Role {
    let mut targets = inst.text.split([' ', ',']).filter_map(block_number);
    let if_zero = match inst.opcode.branches_if_zero {
        Some(is_taken) => targets.nth(usize::from(!is_taken)),
        None => None,
    };
    Role::Branch { if_zero, is_never_taken: inst.text.contains("never_taken") }
}

/// The sizes at which ACO prints a constant so. It pads a narrow literal with zeros, and prints no byte as inline.
fn constant_sizes(text: &str) -> impl Iterator<Item = u16> {
    let digits = text.strip_prefix("0x");
    let can_be_wide =
        digits.is_none_or(|it| !it.starts_with('0') && constant(text, 4).is_some_and(|it| it > 64));
    [1, 2, 4, 8].into_iter().filter(move |&size| match size {
        1 | 2 => digits.map_or(size == 2, |it| it.len() == 2 * usize::from(size)),
        _ => can_be_wide,
    })
}

/// The bits of a constant operand of so many bytes.
fn constant(text: &str, bytes: u16) -> Option<u64> {
    let text = text.split_whitespace().next()?;
    let ty = match bytes {
        1 | 2 => Type::F16,
        4 => Type::B32,
        8 => Type::F64,
        _ => return None,
    };
    match (text.strip_prefix("0x"), code::FLOATS.zip(FLOATS).find(|it| it.1 == text)) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, Some((code, _))) => Some(constant::read(code.into(), 0, ty, WaveSize::W64)),
        (None, None) => Some(text.parse::<i8>().ok()? as u64),
    }
}
