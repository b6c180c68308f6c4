//! Instruction selection, in one pass over the program's tree.
//!
//! A uniform value lives in SGPRs and a divergent one in VGPRs. An `i1` of either kind is a lane mask
//! as wide as the wave, and means something only in the lanes that run. A scalar of fewer than 32
//! bits is computed in a register of its own with zeros above it, unless `narrow` knows better.

mod combine;
mod control;
mod floats;
mod integers;
mod masks;
mod memory;
mod narrow;
mod vectors;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_core::problem::{Constraint, Kind, Operand, Part};
use wavecheck_core::program::{Convert, Op, Program, Type, ValueId, Vote};

use super::builder::{Builder, Src};
use super::{Options, Selected};
use crate::control::{Logic, Select, lower};
use memory::BufferStart;

/// `program` must be valid.
pub fn select(program: &Program, options: Options) -> Selected {
    let mut code = Builder::new(options);
    // The hardware starts a wave with the address of the arguments in s[0:1], and each lane's number in v0.
    let [arguments, lane] =
        [(File::Scalar, 2 * DWORD), (File::Vector, DWORD)].map(|(file, bytes)| code.value(file, bytes));
    code.push(Kind::Opaque, &[arguments, lane].map(|part| Operand::write(part, Constraint::Fixed(0))), &[]);
    let mut selector = Selector {
        program,
        code,
        values: SecondaryMap::new(),
        buffer_starts: Vec::new(),
        lane: lane.into(),
        exchange: None,
        narrow: SecondaryMap::new(),
    };
    selector.set_up_buffers(arguments.into());
    lower(program, options.wave, &mut selector);
    selector.code.finish()
}

struct Selector<'a> {
    program: &'a Program,
    code: Builder,
    values: SecondaryMap<ValueId, Option<Src>>,
    /// For each buffer.
    buffer_starts: Vec<BufferStart>,
    lane: Src,
    /// Where in LDS lanes hand values to each other, once that is needed.
    exchange: Option<u32>,
    /// The bytes of the values that are kept narrow.
    narrow: SecondaryMap<ValueId, Option<Part>>,
}

type Dwords = SmallVec<[Src; 4]>;

impl Selector<'_> {
    fn ty(&self, id: ValueId) -> Type {
        self.program.values[id].ty
    }

    fn get(&self, id: ValueId) -> Src {
        match self.program.values[id].literal {
            Some(1) if self.ty(id) == Type::I1 => self.all_lanes(),
            Some(bits) => Src::Const(bits),
            None => self.values[id].expect("a valid program defines a value before it uses it"),
        }
    }

    fn dwords(&self, id: ValueId) -> Dwords {
        (0..self.bytes(self.ty(id)) / DWORD).map(|index| self.get(id).dword(index)).collect()
    }

    fn bytes(&self, ty: Type) -> u16 {
        if ty == Type::I1 {
            self.code.selected.problem.mask_bytes()
        } else {
            ty.bytes().next_multiple_of(DWORD.into()) as u16
        }
    }

    fn file(&self, id: ValueId) -> File {
        if self.program.values[id].uniform || self.ty(id) == Type::I1 { File::Scalar } else { File::Vector }
    }

    fn bind(&mut self, id: ValueId, src: Src) {
        self.values[id] = Some(src);
        if let Src::Reg(Part { value, bytes, .. }) = src
            && bytes == self.code.selected.problem.values[value].bytes
            && self.code.selected.names[value].is_empty()
        {
            self.code.selected.names[value].clone_from(&self.program.names[id]);
        }
    }

    /// A dword result in `file`.
    fn make(&mut self, file: File, mnemonic: &str, sources: &[Src]) -> Src {
        self.code.make(file, DWORD, mnemonic, sources)
    }

    fn joined(&mut self, file: File, dwords: &[Src]) -> Src {
        match *dwords {
            [only] => only,
            _ => {
                let is_vector = dwords.iter().any(|&dword| self.code.file(dword) == File::Vector);
                self.code.gather(if is_vector { File::Vector } else { file }, dwords).into()
            }
        }
    }

    /// What the lowest running lane has, in SGPRs.
    fn first(&mut self, src: Src, bytes: u16) -> Src {
        if self.code.file(src) == File::Scalar {
            return src;
        }
        let dwords: Dwords = (0..bytes / DWORD)
            .map(|index| self.make(File::Scalar, "v_readfirstlane_b32", &[src.dword(index)]))
            .collect();
        self.joined(File::Scalar, &dwords)
    }

    fn operation(&mut self, result: ValueId, op: &Op) {
        if self.define_narrow(result, op).is_some() {
            return;
        }
        self.widen(&op.operands());
        let (ty, file) = (self.ty(result), self.file(result));
        let src = match *op {
            Op::IsHelper => unreachable!("the lowering of control flow keeps track of helpers"),
            Op::Quad { op, value, index } => self.quad(op, index, &self.dwords(value)),
            Op::Combine { over, op, value, cluster } => {
                self.combine(over, op, ty.scalar(), self.get(value), cluster)
            }
            Op::LaneId => self.lane,
            Op::WaveSize => Src::Const(self.code.selected.options.wave.lanes() as u64),
            Op::Copy(a) | Op::Convert(Convert::Bitcast, a) => self.get(a),
            Op::Unary(_, a) if ty == Type::I1 => self.logic(Logic::Not, &[self.get(a)]),
            Op::Binary(op, a, b) if ty == Type::I1 => self.logic(Logic::of(op), &[self.get(a), self.get(b)]),
            Op::Unary(op, a) => self.unary(op, ty.scalar(), file, self.get(a)),
            Op::Binary(op, a, b) if ty.scalar().is_float() => {
                self.float_binary(op, ty.scalar(), [a, b].map(|it| self.get(it)))
            }
            Op::Binary(op, a, b) => self.binary(op, ty.scalar(), file, [a, b].map(|it| self.get(it))),
            Op::Fma(a, b, c) => self.float("fma", ty.scalar(), &[a, b, c].map(|it| self.get(it))),
            Op::Compare(op, a, b) => self.compare(op, self.ty(a).scalar(), [a, b].map(|it| self.get(it))),
            Op::Convert(op @ (Convert::ZExt | Convert::SExt | Convert::Trunc), a) => {
                self.resize(op, a, ty.scalar(), file)
            }
            Op::Convert(op, a) => self.float_convert(op, ty.scalar(), self.get(a)),
            Op::Select { condition, if_true, if_false } if ty == Type::I1 => {
                self.blend(self.get(condition), self.get(if_true), self.get(if_false))
            }
            Op::Select { condition, if_true, if_false } => {
                self.choose(file, self.get(condition), &self.dwords(if_true), &self.dwords(if_false))
            }
            Op::Vector(ref elements) => self.vector(ty, file, elements),
            Op::Extract { vector, index } => self.extract(ty.scalar(), file, self.get(vector), index),
            Op::Insert { vector, index, element } => {
                self.insert(ty.scalar(), file, self.dwords(vector), index, self.get(element))
            }
            Op::Load(address) => self.load(ty, file, address, self.lane),
            Op::LoadFrom { address, lane } => {
                let owner = self.lane_number(self.get(lane));
                self.load(ty, file, address, owner)
            }
            Op::Ballot(a) => self.ballot(self.get(a)),
            Op::Vote(vote, a) => self.vote(vote == Vote::All, self.get(a)),
            Op::First(a) => self.first(self.get(a), self.bytes(ty)),
            Op::Shuffle { value, lane } => self.shuffle(&self.dwords(value), self.get(lane)),
        };
        // The scalar unit lacks many operations, so a uniform result may have been made in every lane.
        let src = if file == File::Scalar { self.first(src, self.bytes(ty)) } else { src };
        self.bind(result, src);
    }
}
