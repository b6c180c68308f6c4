//! Instruction selection, in one pass over the program's tree.
//!
//! A value is a list of dwords, each a scalar or rows. An `i1` is a scalar with a bit for each lane, and means
//! something only in the lanes that run. A scalar of fewer than 32 bits has anything above it, and is read
//! through a strided region of its own type.

mod control;
mod cross;
mod floats;
mod integers;
mod masks;
mod memory;
mod vectors;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use wavecheck_core::problem::{Access, Kind};
use wavecheck_core::program::{self, Convert, Op, Program, Scalar, ValueId, Vote};
use wavecheck_xe::isa::{self, Inst, Reg, RegOperand, Strides, Type};

use super::banks::{DWORD, File, STAGING};
use super::builder::{Builder, Draft, Reach, register, scalar};
use super::operand::Src;
use super::{Options, Selected};
use crate::control::{Logic, Select, lower};
use memory::Binding;

type Dwords = SmallVec<[Src; 4]>;

/// `program` must be valid.
pub fn select(program: &Program, options: Options) -> Selected {
    let mut code = Builder::new(options);
    let lane = start_thread(&mut code);
    let mut selector =
        Selector { program, code, values: SecondaryMap::new(), buffer_bindings: Vec::new(), lane };
    selector.set_up_buffers();
    lower(program, options.wave, &mut selector);
    selector.code.finish()
}

/// Has floats keep their denormals, and switches every lane on. Returns each lane's number.
fn start_thread(code: &mut Builder) -> Src {
    const KEEP_DENORMALS: u64 = 0x4c0;
    let (mut draft, immediate) = (Draft::default(), |ty, bits| (isa::Operand::Imm { ty, bits }, None));
    let whole = |reg, strides, ty| (register(reg, strides, ty), None);
    let [control, mode] =
        [Strides::PACKED, Strides::SCALAR].map(|strides| whole(Reg::Control, strides, Type::Ud));
    draft.add(scalar(isa::Op::Or), &[control, mode, immediate(Type::Uw, KEEP_DENORMALS)]);
    let all = immediate(Type::Ud, code.selected.options.wave.all().0);
    draft.add(scalar(isa::Op::Mov), &[whole(Reg::Flag(0), Strides::PACKED, Type::Ud), all]);
    let (eight, first_eight) =
        (|op| Inst { exec_size: 8, ..scalar(op) }, whole(STAGING, Strides::PACKED, Type::Uw));
    draft.add(eight(isa::Op::Mov), &[first_eight, immediate(Type::Uv, 0x7654_3210)]);
    let lane = code.rows(|code, lanes| {
        let row = code.value(File::Rows, code.geometry.row_bytes());
        let at = draft.bind(code.whole(Access::Write, row));
        for first in lanes.clone().step_by(8) {
            let to =
                RegOperand::new(Reg::Grf(0), (first - lanes.start) * DWORD as u8, Strides::PACKED, Type::Ud);
            draft
                .add(eight(isa::Op::Add), &[(to.into(), at), first_eight, immediate(Type::Uw, first.into())]);
        }
        row
    });
    code.push(Kind::Opaque, draft, &[]);
    lane
}

struct Selector<'a> {
    program: &'a Program,
    code: Builder,
    values: SecondaryMap<ValueId, Dwords>,
    /// For each buffer.
    buffer_bindings: Vec<Binding>,
    lane: Src,
}

/// The type in which an instruction sees a scalar of at most 32 bits, or a half of an `i64`.
fn machine_type(ty: Scalar, is_signed: bool) -> Type {
    match (ty, is_signed) {
        (Scalar::F16, _) => Type::Hf,
        (Scalar::F32, _) => Type::F,
        (Scalar::I8, false) => Type::Ub,
        (Scalar::I8, true) => Type::B,
        (Scalar::I16, false) => Type::Uw,
        (Scalar::I16, true) => Type::W,
        (_, false) => Type::Ud,
        (_, true) => Type::D,
    }
}

/// The unsigned type of a scalar's size, which moves its bits as they are.
fn raw_type(ty: Scalar) -> Type {
    [Type::Ub, Type::Uw, Type::Ud][(ty.bits().min(32) / 16) as usize]
}

fn constant(ty: Scalar, bits: u64) -> Dwords {
    (0..ty.bits().div_ceil(32)).map(|dword| Src::Const((bits >> (32 * dword)) as u32)).collect()
}

impl Selector<'_> {
    fn ty(&self, id: ValueId) -> program::Type {
        self.program.values[id].ty
    }

    fn dwords(&self, id: ValueId) -> Dwords {
        match (self.program.values[id].literal, self.ty(id).scalar()) {
            (Some(1), Scalar::I1) => smallvec![self.all_lanes()],
            (Some(bits), ty) => constant(ty, bits),
            (None, _) => self.values[id].clone(),
        }
    }

    /// The only dword of a value.
    fn get(&self, id: ValueId) -> Src {
        self.dwords(id)[0]
    }

    fn file(&self, id: ValueId) -> File {
        if self.program.values[id].uniform { File::Scalar } else { File::Rows }
    }

    fn bind(&mut self, id: ValueId, dwords: Dwords) {
        dwords.iter().for_each(|&dword| self.code.name(dword, &self.program.names[id]));
        self.values[id] = dwords;
    }

    fn within<T>(&mut self, reach: Reach, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.code.reach, reach);
        let result = emit(self);
        self.code.reach = outer;
        result
    }

    fn operation(&mut self, result: ValueId, op: &Op) {
        let (ty, file) = (self.ty(result), self.file(result));
        let (element, is_mask) = (ty.scalar(), ty == program::Type::I1);
        let dwords: Dwords = match *op {
            Op::IsHelper => unreachable!("the lowering of control flow keeps track of helpers"),
            Op::LaneId => smallvec![self.lane],
            Op::WaveSize => smallvec![Src::Const(self.code.geometry.lanes.into())],
            Op::Copy(a) | Op::Convert(Convert::Bitcast, a) => self.dwords(a),
            Op::Unary(_, a) if is_mask => smallvec![self.logic(Logic::Not, &[self.get(a)])],
            Op::Binary(op, a, b) if is_mask => {
                smallvec![self.logic(Logic::of(op), &[self.get(a), self.get(b)])]
            }
            Op::Unary(op, a) if element.is_float() => smallvec![self.change_sign(op, element, self.get(a))],
            Op::Unary(op, a) => self.unary(op, element, &self.dwords(a)),
            Op::Binary(op, a, b) if element.is_float() => {
                smallvec![self.float_binary(op, element, self.get(a), self.get(b))]
            }
            Op::Binary(op, a, b) => self.binary(op, element, &self.dwords(a), &self.dwords(b)),
            Op::Fma(a, b, c) => smallvec![self.fma(element, [a, b, c].map(|it| self.get(it)))],
            Op::Compare(op, a, b) => {
                smallvec![self.compare(op, self.ty(a).scalar(), &self.dwords(a), &self.dwords(b))]
            }
            Op::Convert(op @ (Convert::ZExt | Convert::SExt | Convert::Trunc), a) => {
                self.resize(op, a, element, file)
            }
            Op::Convert(op, a) => {
                smallvec![self.float_convert(op, self.ty(a).scalar(), element, self.get(a))]
            }
            Op::Select { condition, if_true, if_false } if is_mask => {
                smallvec![self.blend(self.get(condition), self.get(if_true), self.get(if_false))]
            }
            Op::Select { condition, if_true, if_false } => {
                self.choose(file, self.get(condition), &self.dwords(if_true), &self.dwords(if_false))
            }
            Op::Vector(ref elements) => self.vector(element, elements),
            Op::Extract { vector, index } => self.extract(element, &self.dwords(vector), index),
            Op::Insert { vector, index, element: new } => {
                self.insert(element, self.dwords(vector), index, &self.dwords(new))
            }
            Op::Load(address) => self.load(ty, address, self.lane),
            Op::LoadFrom { address, lane } => {
                let owner = self.lane_number(self.get(lane));
                self.load(ty, address, owner)
            }
            Op::Ballot(a) => smallvec![self.ballot(self.get(a)), Src::Const(0)],
            Op::Vote(vote, a) => smallvec![self.vote(vote == Vote::All, self.get(a))],
            Op::First(a) => self.first(&self.dwords(a)),
            Op::Shuffle { value, lane } => self.shuffle(&self.dwords(value), self.get(lane)),
            Op::Quad { op, value, index } => self.quad(op, index, &self.dwords(value)),
            Op::Combine { over, op, value, cluster } => {
                self.combine(over, op, element, &self.dwords(value), cluster)
            }
        };
        // A uniform result may have been made in every lane.
        let dwords = if file == File::Scalar { self.first(&dwords) } else { dwords };
        self.bind(result, dwords);
    }
}
