//! Operations across lanes. Those lie side by side in a register, so a region can read any of them.
//!
//! A reduction or a scan is a butterfly with every lane on, in which those that were off start with the
//! identity. In the round for `distance`, each lane gets the total of the neighbouring run of that length.

use smallvec::{SmallVec, smallvec};
use wavecheck_core::problem::{Access, Kind, Part};
use wavecheck_core::program::{Binary, Compare, Over, Quad, Scalar};
use wavecheck_xe::isa::{self, Base, Condition, Op, Reg, RegOperand, Strides, Type};

use super::{Dwords, Selector, constant};
use crate::xe::banks::{DWORD, File};
use crate::xe::builder::{Draft, Reach, register, scalar};
use crate::xe::operand::Src;

/// How many addresses `a0` holds.
const ADDRESSES: u8 = 16;

impl Selector<'_> {
    /// The dwords of all lanes, one after another.
    fn table(&mut self, src: Src) -> Part {
        let rows = self.code.in_rows(src);
        self.code.joined(&rows[..self.code.groups().count()])
    }

    /// `src` in the lanes that run, and `filler` in the others.
    fn filled(&mut self, src: Src, filler: Src) -> Src {
        let result = self.within(Reach::All, |this| {
            this.code.make_in(File::Rows, scalar(Op::Mov), Type::Ud, &[filler.ud()])
        });
        self.code.emit(File::Rows, scalar(Op::Mov), Some(result.ud()), &[src.ud()]);
        result
    }

    /// What `src` has `offset` bytes into its table, through indirect addressing. A scalar offset must be
    /// that of a lane in reach.
    fn gather(&mut self, src: Src, offset: Src) -> Src {
        let (table, offset) = (self.table(src), self.code.in_register(offset));
        let (code, file) = (&mut self.code, offset.file());
        let result = code.dword(file);
        let groups: SmallVec<[_; 2]> = match result {
            Src::Rows(rows) => {
                code.groups().for_each(|lanes| code.undefine(code.of_lanes(rows, &lanes)));
                code.geometry.groups(code.geometry.row_lanes.min(ADDRESSES)).collect()
            }
            _ => std::iter::once(0..1).collect(),
        };
        for lanes in groups {
            let mut draft = Draft::default();
            // The hardware reads a table while it writes the first half of a result.
            let to = code.bind(
                &mut draft,
                Op::Mov,
                if file == File::Rows { Access::EarlyWrite } else { Access::Write },
                result.ud(),
                &lanes,
            );
            let offsets = code.bind(&mut draft, Op::Add, Access::Read, offset.view(Type::Uw), &lanes);
            let table = if file == File::Rows {
                code.whole(Access::Read, table)
            } else {
                code.strided(Access::Read, table, [0, DWORD as u8, 0])
            };
            let start = (isa::Operand::Imm { ty: Type::Uw, bits: 0 }, draft.bind(table));
            let [add, fetch] = [Op::Add, Op::Mov]
                .map(scalar)
                .map(|it| if file == File::Rows { code.for_lanes(it, &lanes) } else { it });
            draft.add(add, &[(register(Reg::Address, Strides::PACKED, Type::Uw), None), offsets, start]);
            let strides = Strides { vertical: (file == File::Scalar).then_some(0), ..Strides::SCALAR };
            let source = RegOperand {
                base: Base::Indirect { address: 0, offset: 0 },
                ..RegOperand::new(Reg::Null, 0, strides, Type::Ud)
            };
            draft.add(fetch, &[to, (source.into(), None)]);
            code.push(Kind::Opaque, draft, &[]);
        }
        result
    }

    /// Moves a region of `row`, which starts at its `first` dword, to those of `to`'s `lanes`.
    fn move_region(&mut self, to: Src, lanes: std::ops::Range<u8>, row: Part, first: u8, strides: Strides) {
        let (code, mut draft) = (&mut self.code, Draft::default());
        let inst =
            if to.file() == File::Rows { code.for_lanes(scalar(Op::Mov), &lanes) } else { scalar(Op::Mov) };
        let to = code.bind(&mut draft, Op::Mov, Access::Write, to.ud(), &lanes);
        let source = RegOperand::new(Reg::Grf(0), first * DWORD as u8, strides, Type::Ud);
        let from = (source.into(), draft.bind(code.whole(Access::Read, row)));
        draft.add(inst, &[to, from]);
        code.push(Kind::Opaque, draft, &[]);
    }

    pub(super) fn of_lane_zero(&mut self, row: Part) -> Src {
        let result = self.code.dword(File::Scalar);
        self.move_region(result, 0..1, row, 0, Strides::SCALAR);
        result
    }

    /// What the lowest running lane has, as scalars.
    pub(super) fn first(&mut self, dwords: &[Src]) -> Dwords {
        if dwords.iter().all(|it| it.file() == File::Scalar) {
            return dwords.into();
        }
        let running = self.ballot(self.all_lanes());
        let lowest = self.code.make(Op::Fbl, Type::Ud, &[running.ud()]);
        let offset = self.scaled(lowest, DWORD.into());
        dwords.iter().map(|&it| if it.file() == File::Rows { self.gather(it, offset) } else { it }).collect()
    }

    pub(super) fn shuffle(&mut self, dwords: &[Src], from: Src) -> Dwords {
        let from = self.lane_number(from);
        let offset = self.scaled(from, DWORD.into());
        let fetch = |&dword: &Src| {
            let table = self.filled(dword, Src::Const(0));
            // One lane's dword may be that of a lane that is off.
            self.within(if offset.file() == File::Rows { Reach::Running } else { Reach::All }, |this| {
                this.gather(table, offset)
            })
        };
        dwords.iter().map(fetch).collect()
    }

    pub(super) fn quad(&mut self, op: Quad, index: u8, dwords: &[Src]) -> Dwords {
        if op == Quad::Swap {
            let from = self.narrow(Binary::Xor, Scalar::I32, self.lane, Src::Const(index.into()));
            return self.shuffle(dwords, from);
        }
        let broadcast = |&dword: &Src| {
            let (table, result) = (self.filled(dword, Src::Const(0)), self.code.dword(File::Rows));
            let [table, rows] = [table, result].map(|it| self.code.in_rows(it));
            for lanes in self.code.groups() {
                self.code.undefine(self.code.of_lanes(rows, &lanes));
                self.move_region(
                    result,
                    lanes.clone(),
                    self.code.of_lanes(table, &lanes),
                    index,
                    Strides::new(4, 4, 0),
                );
            }
            result
        };
        dwords.iter().map(broadcast).collect()
    }

    pub(super) fn combine(
        &mut self,
        over: Over,
        op: Binary,
        ty: Scalar,
        value: &[Src],
        cluster: u8,
    ) -> Dwords {
        if ty == Scalar::I1 {
            let bits = self.choose(File::Rows, value[0], &[Src::Const(u32::MAX)], &[Src::Const(0)]);
            let combined = self.combine(over, op, Scalar::I32, &bits, cluster);
            return smallvec![self.compare(Compare::Ne, Scalar::I32, &combined, &[Src::Const(0)])];
        }
        let identity = constant(ty, op.identity(ty).unwrap_or(0));
        let mut total: Dwords =
            value.iter().zip(&identity).map(|(&own, &filler)| self.filled(own, filler)).collect();
        let mut prefix = if over == Over::BelowOwn { identity } else { total.clone() };
        let cluster = cluster.min(self.code.geometry.lanes);
        self.within(Reach::All, |this| {
            for distance in (0..cluster.ilog2()).map(|round| 1 << round) {
                let partner = this.narrow(Binary::Xor, Scalar::I32, this.lane, Src::Const(distance));
                let offset = this.scaled(partner, DWORD.into());
                let other: Dwords = total.iter().map(|&it| this.gather(it, offset)).collect();
                if over != Over::All {
                    let longer = this.binary(op, ty, &other, &prefix);
                    this.compare_in_flag(File::Rows, Condition::Lt, [partner.ud(), this.lane.ud()]);
                    prefix = this.by_flag(File::Rows, &longer, &prefix);
                }
                if over == Over::All || 2 * distance < cluster.into() {
                    total = this.binary(op, ty, &total, &other);
                }
            }
        });
        if over == Over::All { total } else { prefix }
    }
}
