//! Builds an allocation problem together with the machine instructions that it stands for.
//!
//! The hardware's own execution mask stays full. Exec is the flag `f0`, which predicates every instruction on
//! rows. One that needs its single flag field for something else runs in all lanes, and so has a new result.

use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_core::problem::{
    Access, Class, ClassId, Constraint, Kind, Lanes, MaskEffect, Operand, Operation, Part, Problem, Stride,
    Value,
};
use wavecheck_core::source::Span;
use wavecheck_xe::isa::{
    self, Flag, Form, Inst, Op, Predicate, PredicateControl, Reg, RegOperand, Strides, Type,
};

use super::banks::{self, DWORD, File, Geometry};
use super::operand::{Src, View, number};
use super::template::Template;
use super::{Options, Selected};
use crate::control::Blocks;

pub(super) const EXEC: Flag = Flag(0);
pub(super) const CONDITION: Flag = Flag(2);
pub(super) const IF_SET: Option<Predicate> =
    Some(Predicate { control: PredicateControl::Sequential, inverted: false });

/// Which lanes the instructions on rows are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Running,
    All,
    /// All those of the first row, for work of which one lane's result is wanted.
    FirstRow,
}

/// One instruction of the problem, while it is put together.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) operands: SmallVec<[Operand; 6]>,
    pub(super) templates: SmallVec<[Template; 1]>,
}

/// An operand of a machine instruction, with the problem's operand that it lies in.
pub(super) type Bound = (isa::Operand, Option<u8>);

impl Draft {
    pub(super) fn bind(&mut self, operand: Operand) -> Option<u8> {
        self.operands.push(operand);
        Some(self.operands.len() as u8 - 1)
    }

    /// `operands` has the destination first.
    pub(super) fn add(&mut self, mut inst: Inst, operands: &[Bound]) {
        let mut bindings = [None; 4];
        let slots = std::iter::once(&mut inst.dst).chain(&mut inst.src).zip(&mut bindings);
        slots.zip(operands).for_each(|((slot, binding), bound)| (*slot, *binding) = *bound);
        self.templates.push(Template { inst, bindings });
    }
}

pub(super) fn register(reg: Reg, strides: Strides, ty: Type) -> isa::Operand {
    RegOperand::new(reg, 0, strides, ty).into()
}

/// `(W) op (1|M0)`.
pub(super) fn scalar(op: Op) -> Inst {
    Inst { no_mask: true, ..Inst::new(op, 1) }
}

pub(super) struct Builder {
    pub(super) selected: Selected,
    pub(super) geometry: Geometry,
    pub(super) span: Option<Span>,
    pub(super) blocks: Blocks,
    pub(super) reach: Reach,
    condition: Part,
    /// Each with its file and its alignment.
    classes: Vec<(File, u16, ClassId)>,
}

impl Builder {
    pub(super) fn new(options: Options) -> Builder {
        let mut problem = Problem::new(options.wave, banks::banks(options));
        let condition = Part::new(
            problem.values.push(Value { home: Some(0), ..Value::new(File::Flag.bank(), DWORD) }),
            0,
            DWORD,
        );
        let (templates, spans, names) = Default::default();
        Builder {
            selected: Selected { options, problem, templates, spans, names, shared_bytes: 0 },
            geometry: Geometry::of(options),
            span: None,
            blocks: Blocks::default(),
            reach: Reach::Running,
            condition,
            classes: Vec::new(),
        }
    }

    pub(super) fn finish(mut self) -> Selected {
        self.blocks.connect(&mut self.selected.problem);
        self.selected
    }

    pub(super) fn value(&mut self, file: File, bytes: u16) -> Part {
        Part::new(self.selected.problem.values.push(Value::new(file.bank(), bytes)), 0, bytes)
    }

    /// A dword that nothing has written yet.
    pub(super) fn dword(&mut self, file: File) -> Src {
        match file {
            File::Rows => self.rows(|this, _| this.value(file, this.geometry.row_bytes())),
            _ => Src::Scalar(self.value(file, DWORD)),
        }
    }

    /// The lanes of each row that is in reach.
    pub(super) fn groups(&self) -> impl Iterator<Item = Range<u8>> + use<> {
        self.geometry.groups(self.geometry.row_lanes).take(if self.reach == Reach::FirstRow { 1 } else { 2 })
    }

    pub(super) fn rows(&mut self, mut row: impl FnMut(&mut Builder, Range<u8>) -> Part) -> Src {
        let parts: SmallVec<[Part; 2]> = self.groups().map(|lanes| row(self, lanes)).collect();
        Src::Rows([parts[0], parts[parts.len() - 1]])
    }

    /// The bytes that `lanes`, which lie in one row, have of a dword.
    pub(super) fn of_lanes(&self, rows: [Part; 2], lanes: &Range<u8>) -> Part {
        let (row, within) =
            (rows[usize::from(lanes.start / self.geometry.row_lanes)], lanes.start % self.geometry.row_lanes);
        Part::new(row.value, row.offset + u16::from(within) * DWORD, lanes.len() as u16 * DWORD)
    }

    pub(super) fn push(&mut self, kind: Kind, draft: Draft, effects: &[MaskEffect]) {
        let inst = self.selected.problem.push(kind, &draft.operands, effects);
        (self.selected.spans[inst], self.selected.templates[inst]) = (self.span, draft.templates);
    }

    /// Gives each part the bytes of another, in all lanes and all at once.
    pub(super) fn copy(&mut self, pairs: &[(Part, Part)]) {
        let operands = pairs.iter().flat_map(|&(to, from)| {
            [Operand::write(to, Constraint::None), Operand::read(from, Constraint::None)]
        });
        if !pairs.is_empty() {
            self.push(Kind::Copy, Draft { operands: operands.collect(), ..Draft::default() }, &[]);
        }
    }

    /// A new value that has these parts one after another.
    pub(super) fn joined(&mut self, parts: &[Part]) -> Part {
        let [first, _, ..] = *parts else { return parts[0] };
        let whole = self.value(File::Rows, first.bytes * parts.len() as u16);
        let pair =
            |(index, &part): (u16, &Part)| (Part::new(whole.value, index * part.bytes, part.bytes), part);
        self.copy(&(0..).zip(parts).map(pair).collect::<SmallVec<[_; 4]>>());
        whole
    }

    /// A masked write keeps what the other lanes had. After this, they had nothing.
    pub(super) fn undefine(&mut self, part: Part) {
        let operands = std::iter::once(Operand::write(part, Constraint::None)).collect();
        self.push(Kind::Undefine, Draft { operands, ..Draft::default() }, &[]);
    }

    pub(super) fn class(&mut self, file: File, align: u16) -> Constraint {
        let known = self.classes.iter().find(|it| (it.0, it.1) == (file, align)).map(|it| it.2);
        Constraint::Class(known.unwrap_or_else(|| {
            let problem = &mut self.selected.problem;
            let id = problem
                .classes
                .push(Class::new(align, (0..problem.banks[file.bank()].registers.into()).collect()));
            self.classes.push((file, align, id));
            id
        }))
    }

    /// Whole rows, of which an instruction may touch any byte.
    pub(super) fn whole(&mut self, access: Access, part: Part) -> Operand {
        Operand::new(access, part, self.class(File::Rows, self.geometry.row_bytes()))
    }

    /// `element` bytes in each dword of `part`, from `byte` on. Its first dword is that of lane `first_lane`.
    pub(super) fn strided(
        &mut self,
        access: Access,
        part: Part,
        [byte, element, first_lane]: [u8; 3],
    ) -> Operand {
        let part =
            Part::new(part.value, part.offset + u16::from(byte), part.bytes - DWORD + u16::from(element));
        let lanes = if self.reach == Reach::Running { Lanes::Running } else { Lanes::All };
        Operand {
            lanes,
            stride: Some(Stride { element, pitch: DWORD as u8, first_lane }),
            ..Operand::new(access, part, self.class(File::Rows, 1))
        }
    }

    /// The bits that `lanes` have in `f1`.
    pub(super) fn condition(&self, access: Access, lanes: &Range<u8>) -> Operand {
        let part = Part::new(self.condition.value, (lanes.start / 8).into(), lanes.len().div_ceil(8) as u16);
        Operand::new(access, part, Constraint::None)
    }

    /// `view` as an operand of an instruction for `lanes`.
    pub(super) fn bind(
        &mut self,
        draft: &mut Draft,
        op: Op,
        access: Access,
        view: View,
        lanes: &Range<u8>,
    ) -> Bound {
        let (size, spread) =
            (view.ty.bytes() as u16, Strides::linear((DWORD / view.ty.bytes() as u16) as u8));
        let single = if access.writes() { spread } else { Strides::SCALAR };
        let (reg, strides, operand) = match view.src {
            Src::Const(_) => return (view.immediate(op.is_bitwise()).unwrap_or_default(), None),
            Src::Exec => {
                (Reg::Flag(EXEC.0 / 2), if access.writes() { Strides::PACKED } else { single }, None)
            }
            Src::Rows(rows) => {
                let operand =
                    self.strided(access, self.of_lanes(rows, lanes), [view.byte, size as u8, lanes.start]);
                (Reg::Grf(0), spread, Some(operand))
            }
            Src::Scalar(whole) => {
                // A mask of eight lanes is handled as a word.
                let part = Part::new(whole.value, whole.offset + u16::from(view.byte), size.min(whole.bytes));
                let align = match (op.form(), access.writes()) {
                    (Form::Ternary, true) => 2 * DWORD,
                    _ if part.offset == 0 => DWORD,
                    _ => size,
                };
                let excess = if access.writes() { (size - part.bytes) as u8 } else { 0 };
                (
                    Reg::Grf(0),
                    single,
                    Some(Operand { excess, ..Operand::new(access, part, self.class(File::Scalar, align)) }),
                )
            }
        };
        (
            RegOperand { negate: view.negate, ..RegOperand::new(reg, 0, strides, view.ty) }.into(),
            operand.and_then(|it| draft.bind(it)),
        )
    }

    /// `inst` for `lanes`, under exec unless it has a use of its own for the flag.
    pub(super) fn for_lanes(&self, inst: Inst, lanes: &Range<u8>) -> Inst {
        let inst = Inst { exec_size: lanes.len() as u8, channel_offset: lanes.start, no_mask: false, ..inst };
        let is_masked = self.reach == Reach::Running && inst.predicate.is_none() && inst.condition.is_none();
        if is_masked { Inst { predicate: IF_SET, flag: EXEC, ..inst } } else { inst }
    }

    /// The operands of `inst` for `lanes`. Without a destination it only sets `f1`.
    pub(super) fn draft(
        &mut self,
        inst: Inst,
        to: Option<View>,
        sources: &[View],
        lanes: &Range<u8>,
    ) -> Draft {
        let (mut draft, ty) = (Draft::default(), sources[0].ty);
        let null = (register(Reg::Null, Strides::linear(DWORD as u8 / ty.bytes() as u8), ty), None);
        let mut operands = SmallVec::<[Bound; 4]>::new();
        operands.push(to.map_or(null, |to| self.bind(&mut draft, inst.op, Access::Write, to, lanes)));
        if inst.flag == CONDITION
            && let Some(result) = draft.operands.first_mut().filter(|it| it.stride.is_some())
        {
            result.lanes = Lanes::All;
        }
        for (n, &source) in sources.iter().enumerate() {
            let mut bound = self.bind(&mut draft, inst.op, Access::Read, source, lanes);
            if let (isa::Operand::Reg(it), Form::Ternary, 0 | 1, Src::Rows(_)) =
                (&mut bound.0, inst.op.form(), n, source.src)
            {
                it.strides = Strides::ternary(8, DWORD as u8 / it.ty.bytes() as u8);
            }
            operands.push(bound);
        }
        match (inst.flag == CONDITION, inst.predicate, to) {
            (true, Some(_), _) => draft.operands.push(self.condition(Access::Read, lanes)),
            (true, None, None) => draft.operands.push(self.condition(Access::Write, lanes)),
            _ => {}
        }
        draft.add(inst, &operands);
        draft
    }

    /// Only the last of one or two sources can be an immediate.
    pub(super) fn legalized(&mut self, op: Op, sources: &[View]) -> SmallVec<[View; 3]> {
        let may_be_immediate = |n: usize| n + 1 == sources.len() && op.form() != Form::Ternary;
        let legal = |(n, &view): (usize, &View)| {
            if may_be_immediate(n) { view } else { View { src: self.in_register(view.src), ..view } }
        };
        sources.iter().enumerate().map(legal).collect()
    }

    pub(super) fn in_register(&mut self, src: Src) -> Src {
        let Src::Const(bits) = src else { return src };
        let result = self.dword(File::Scalar);
        let draft = self.draft(scalar(Op::Mov), Some(result.ud()), &[number(bits)], &(0..1));
        self.push(Kind::Pure(Operation(bits)), draft, &[]);
        result
    }

    /// Adds `inst` once for scalars, or once for each row.
    pub(super) fn emit(&mut self, file: File, inst: Inst, to: Option<View>, sources: &[View]) {
        self.emit_after(file, inst, to, sources, |_, _| {});
    }

    fn emit_after(
        &mut self,
        file: File,
        inst: Inst,
        to: Option<View>,
        sources: &[View],
        prepare: impl Fn(&mut Self, &Range<u8>),
    ) {
        let sources = self.legalized(inst.op, sources);
        if file == File::Scalar {
            let draft = self.draft(inst, to, &sources, &(0..1));
            return self.push(Kind::Opaque, draft, &[]);
        }
        for lanes in self.groups() {
            prepare(self, &lanes);
            let draft = self.draft(self.for_lanes(inst, &lanes), to, &sources, &lanes);
            self.push(Kind::Opaque, draft, &[]);
        }
    }

    /// Adds `inst` with a new dword for its destination, of which it writes the low bytes.
    pub(super) fn make_in(&mut self, file: File, inst: Inst, ty: Type, sources: &[View]) -> Src {
        let result = self.dword(file);
        if let (Src::Scalar(part), ..32) = (result, ty.bits()) {
            self.undefine(part);
        }
        self.emit_after(file, inst, Some(result.view(ty)), sources, |this, lanes| {
            if let Src::Rows(rows) = result {
                this.undefine(this.of_lanes(rows, lanes));
            }
        });
        result
    }

    /// The result is a scalar if all the sources are.
    pub(super) fn make(&mut self, op: Op, ty: Type, sources: &[View]) -> Src {
        self.make_in(file_of(sources), scalar(op), ty, sources)
    }

    pub(super) fn in_rows(&mut self, src: Src) -> [Part; 2] {
        match src {
            Src::Rows(rows) => rows,
            _ => {
                let spread = self.make_in(File::Rows, scalar(Op::Mov), Type::Ud, &[src.ud()]);
                self.in_rows(spread)
            }
        }
    }

    /// Gives the problem's values the name that the program has for them.
    pub(super) fn name(&mut self, src: Src, name: &String) {
        let parts = match &src {
            Src::Rows(rows) => &rows[..],
            Src::Scalar(part) => std::slice::from_ref(part),
            _ => &[],
        };
        for part in parts.iter().filter(|_| !name.is_empty()) {
            if self.selected.names[part.value].is_empty() {
                self.selected.names[part.value].clone_from(name);
            }
        }
    }
}

pub(super) fn file_of(views: &[View]) -> File {
    views.iter().map(|it| it.src.file()).max().unwrap_or(File::Scalar)
}
