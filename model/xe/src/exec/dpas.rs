//! The systolic array: `dpas` gives `C + A × B`, laid out as in the vISA specification's DPAS and DPASW.
//!
//! `C` (`src0`), `A` (`src2`) and the result are row-major, and a channel has a column. In `B` (`src1`) each dword
//! has neighbouring rows of one column. Intel does not say how floats are rounded on the way. Here each stage
//! adds its exact products to the sum and rounds once, to nearest, and denormals are kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use wavecheck_core::float::{fused, sum};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Stop, Workgroup};

use super::floats::{self, Mode};
use super::thread::{Thread, unsupported};
use crate::isa::{Base, Detail, Inst, Op, Operand, Reg, Type};

/// The only depth that any of the targets has.
const STAGES: usize = 8;

/// An operand, as its dwords.
struct Matrix {
    ty: Type,
    dwords: Vec<Value>,
}

impl Matrix {
    fn element(&self, index: usize) -> Value {
        let (width, at) = (self.ty.bits(), index * self.ty.bits() as usize);
        let low = self.dwords[at / 32].field(at as u32 % 32, width.min(32));
        match width {
            64 => low.with_field(32, 32, self.dwords[at / 32 + 1]),
            _ if self.ty.is_signed() => low.sign_extend(width),
            _ => low,
        }
    }

    fn number(&self, bits: u64) -> f64 {
        if self.ty.is_float() { floats::value(self.ty, bits) } else { bits as i64 as f64 }
    }
}

/// One of two threads that run in step on fused EUs. Each supplies half of `A` to a `dpasw`.
pub(super) struct Fusion {
    /// For each of the two, the halves that the other has yet to take.
    offers: Arc<Mutex<[VecDeque<Vec<Value>>; 2]>>,
    side: usize,
    /// It has made its offer for the present instruction, and the other has not.
    pub(super) is_waiting: bool,
}

impl Fusion {
    /// Pairs neighbours. The last of an odd number has no partner.
    pub(super) fn pair_up(threads: &mut [Thread]) {
        for pair in threads.chunks_exact_mut(2) {
            let offers = Arc::default();
            for (side, thread) in pair.iter_mut().enumerate() {
                thread.fusion = Some(Fusion { offers: Arc::clone(&offers), side, is_waiting: false });
            }
        }
    }

    /// Both halves, once the other thread has offered its own.
    fn exchange(&mut self, own: Vec<Value>, group: &mut Workgroup) -> Option<Vec<Value>> {
        let mut offers = self.offers.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.is_waiting {
            offers[self.side].push_back(own.clone());
            // Like a store, this may free a thread that waits.
            group.has_stored = true;
        }
        let other = offers[1 - self.side].pop_front();
        self.is_waiting = other.is_none();
        Some(if self.side == 0 { [own, other?] } else { [other?, own] }.concat())
    }
}

fn has_legal_types(result: Type, [c, b, a]: [Type; 3]) -> bool {
    use Type::*;
    let is_narrow = |ty: Type| !ty.is_float() && ty.bits() <= 8;
    [result, c].into_iter().all(|sum| match a {
        Hf | Bf => b == a && (sum == F || sum == a),
        Tf32 | Bf8 => b == a && sum == F,
        Df => b == a && sum == Df,
        _ => is_narrow(a) && is_narrow(b) && matches!(sum, D | Ud),
    })
}

/// One element of the result, from that of `C` and the factors of each stage.
fn accumulated(result: Type, start: f64, factors: &[[f64; 2]]) -> u64 {
    if !result.is_float() {
        return factors.iter().fold(start, |total, [a, b]| total + a * b) as i64 as u64;
    }
    let total = factors.chunks(factors.len() / STAGES).fold(start, |total, stage| match *stage {
        [[a, b]] if result == Type::Df => fused(a, b, total).nearest,
        _ => {
            let products = stage.iter().map(|[a, b]| a * b).sum();
            f64::from(sum(total, products).to_odd() as f32)
        }
    });
    Mode::IEEE.rounded(result, if total.is_nan() { f64::NAN } else { total }.into())
}

impl Thread {
    /// Does nothing while the thread [is stalled](Thread::is_stalled). `watch` gets the type, the bits and the
    /// terms of each sum of floats, and gives the bits to keep.
    pub fn multiply(
        &mut self,
        inst: &Inst,
        group: &mut Workgroup,
        watch: impl Fn(Type, u64, &[f64]) -> u64,
    ) -> Result<(), Stop> {
        let (result, rows) = self.shape_of(inst)?;
        let [c, b, mut a] = [self.matrix(inst, 0)?, self.matrix(inst, 1)?, self.matrix(inst, 2)?];
        if inst.op == Op::Dpasw {
            let fusion =
                self.fusion.as_mut().ok_or_else(|| unsupported("`dpasw` in a thread with no partner"))?;
            let Some(whole) = fusion.exchange(a.dwords, group) else { return Ok(()) };
            a.dwords = whole;
        }
        let (columns, inner) = (usize::from(inst.exec_size), STAGES * inst.products_in_a_stage() as usize);
        let (packed, size) = ((32 / b.ty.bits() as usize).max(1), result.bytes() as usize);
        for (row, column) in
            (0..rows).flat_map(|row| self.enabled(inst).iter().map(move |it| (row, it))).collect::<Vec<_>>()
        {
            let in_b = |k: usize| (k / packed * columns + column) * packed + k % packed;
            let pairs = Vec::from_iter((0..inner).map(|k| [a.element(row * inner + k), b.element(in_b(k))]));
            let factors = Vec::from_iter(pairs.iter().map(|[x, y]| [a.number(x.bits), b.number(y.bits)]));
            let start = c.element(row * columns + column);
            let mut value = Value::new(accumulated(result, c.number(start.bits), &factors));
            if pairs.iter().flatten().chain([&start]).any(|it| it.undefined != 0) {
                value = Value::UNDEFINED;
            } else if result.is_float() {
                let terms = factors.iter().map(|[x, y]| x * y).chain([c.number(start.bits)]);
                value.bits = watch(result, value.bits, &Vec::from_iter(terms));
            }
            if let Some(place) = self.place_in(&inst.dst, (row * columns + column) * size, size)? {
                self.registers.write(place, size, value);
            }
        }
        Ok(self.retire(inst, None)?)
    }

    /// The type of the result and its number of rows, if the model covers the instruction.
    fn shape_of(&self, inst: &Inst) -> Result<(Type, usize), Stop> {
        let lacking = || unsupported(format!("this form of `{}`", inst.op));
        let (Detail::Dpas { depth, repeat }, Some(result), [Some(c), Some(b), Some(a)]) =
            (inst.detail, inst.dst.ty(), inst.src.each_ref().map(Operand::ty))
        else {
            return Err(lacking());
        };
        let is_plain = |operand: &Operand| operand.as_reg().is_some_and(|it| !it.negate && !it.abs);
        let is_covered = usize::from(depth) == STAGES
            && u32::from(inst.exec_size) == self.target.register_bytes() / 4
            && has_legal_types(result, [c, b, a])
            && inst.src.iter().all(is_plain)
            && !inst.saturate
            && inst.condition.is_none()
            && (!result.is_float() || Mode(self.mode()?).rounds_to_nearest());
        is_covered.then_some((result, repeat.into())).ok_or_else(lacking)
    }

    /// `null` gives zeros.
    fn matrix(&mut self, inst: &Inst, source: usize) -> Result<Matrix, Cause> {
        let (operand, bytes) = (&inst.src[source], inst.dpas_bytes(self.target, source + 1) as usize);
        let dword =
            |at| Ok(self.place_in(operand, at, 4)?.map_or(Value::new(0), |it| self.registers.read(it, 4)));
        let dwords = (0..bytes).step_by(4).map(dword).collect::<Result<_, Cause>>()?;
        Ok(Matrix { ty: operand.ty().unwrap_or(Type::Ud), dwords })
    }

    fn place_in(&self, operand: &Operand, at: usize, size: usize) -> Result<Option<usize>, Cause> {
        match operand.as_reg().map(|it| it.base) {
            Some(Base::Direct { reg: Reg::Null, .. }) => Ok(None),
            Some(Base::Direct { reg, offset }) => {
                self.registers.place(reg, usize::from(offset) + at, size).map(Some)
            }
            _ => Err(Cause::Unsupported("an indirect matrix".to_owned())),
        }
    }
}
