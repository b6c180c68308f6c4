//! Builds an allocation problem together with the machine instructions that it stands for.

use smallvec::SmallVec;
use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::isa::{self, Inst, Modifier, Opcode, Port, Role};
use wavecheck_amd::op::Unit;
use wavecheck_amd::target::Feature;
use wavecheck_core::problem::{
    Access, ClassId, Constraint, InstId, Kind, Lanes, MaskEffect, MaskRef, Operand, Operation, Part, Problem,
    Value,
};
use wavecheck_core::source::Span;

use super::template::{Binding, Reach, Template};
use super::{Options, Selected};
use crate::control::{Blocks, Branch, Label, mask_effect};

/// An operand during selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Src {
    Reg(Part),
    Const(u64),
    /// `exec`, `null` or `off`.
    Named(isa::Operand),
}

impl Src {
    pub(super) const EXEC: Src = Src::Named(isa::Operand::EXEC);
    pub(super) const NULL: Src = Src::Named(isa::Operand::NULL);
    pub(super) const OFF: Src = Src::Named(isa::Operand::Off);

    pub(super) fn dword(self, index: u16) -> Src {
        match self {
            Src::Reg(part) => Src::Reg(Part::new(part.value, part.offset + index * DWORD, DWORD)),
            Src::Const(bits) => {
                Src::Const(bits.checked_shr(32 * u32::from(index)).unwrap_or(0) & u64::from(u32::MAX))
            }
            Src::Named(_) => self,
        }
    }
}

impl From<Part> for Src {
    fn from(part: Part) -> Src {
        Src::Reg(part)
    }
}

/// What an instruction does besides reading and writing its operands.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    pub(super) modifiers: &'a [(Modifier, i32)],
    /// The truth table of the mask that its first operand gets, over its other two.
    pub(super) mask_table: Option<u8>,
}

/// One machine instruction of a sequence.
pub(super) struct Line {
    pub(super) mnemonic: String,
    pub(super) operands: SmallVec<[Src; 5]>,
    pub(super) modifier: Option<(Modifier, i32)>,
}

/// What sets one class of operands apart from the others.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ClassKey {
    file: File,
    bytes: u16,
    /// The alignment of a value that is smaller than a register.
    stride: Option<u16>,
    prefers_vcc: bool,
    lingers: bool,
}

pub(super) struct Builder {
    pub(super) selected: Selected,
    pub(super) span: Option<Span>,
    scc: Part,
    classes: Vec<(ClassKey, ClassId)>,
    constants: Vec<(File, u64)>,
    pub(super) blocks: Blocks,
}

impl Builder {
    pub(super) fn new(options: Options) -> Builder {
        let Options { target, wave, caps, .. } = options;
        let mut budget = Budget::of(target).within(caps);
        // On gfx908, moves to and from AGPRs have a hazard of three instructions that no rule covers.
        budget.agprs *= u16::from(target.has(Feature::UnifiedVgprs));
        let mut problem = Problem::new(wave, banks::banks(target, wave, budget));
        let scc = Part::new(problem.values.push(banks::scc()), 0, 1);
        let (templates, spans, names) = Default::default();
        let selected = Selected { options, problem, templates, spans, names, shared_bytes: 0 };
        Builder {
            selected,
            span: None,
            scc,
            classes: Vec::new(),
            constants: Vec::new(),
            blocks: Blocks::default(),
        }
    }

    pub(super) fn finish(mut self) -> Selected {
        self.blocks.connect(&mut self.selected.problem);
        self.selected
    }

    pub(super) fn value(&mut self, file: File, bytes: u16) -> Part {
        Part::new(self.selected.problem.values.push(Value::new(file.bank(), bytes)), 0, bytes)
    }

    pub(super) fn whole_wave_value(&mut self, bytes: u16) -> Part {
        let part = self.value(File::Vector, bytes);
        self.selected.problem.values[part.value].whole_wave = true;
        part
    }

    pub(super) fn file(&self, src: Src) -> File {
        if let Src::Reg(part) = src {
            File::of(self.selected.problem.values[part.value].bank)
        } else {
            File::Scalar
        }
    }

    /// Ends the open block, and opens the one that `next` names. Running lanes go on at `lanes`.
    pub(super) fn end_block(&mut self, branch: Branch, lanes: &[Label], next: Label) {
        let mnemonic = match branch {
            Branch::Jump(_) => None,
            Branch::OnExec { .. } => Some("s_cbranch_execz"),
            Branch::OnFlag { .. } => Some("s_cbranch_scc0"),
            Branch::End => Some("s_endpgm"),
        };
        let reads =
            matches!(branch, Branch::OnFlag { .. }).then_some(Operand::read(self.scc, Constraint::None));
        let inst = self.push(Kind::Branch(branch.decision()), reads.as_slice(), &[]);
        self.selected.templates[inst].extend(mnemonic.map(|mnemonic| {
            let inst = Inst::build(self.selected.options.target, mnemonic, &[isa::Operand::Imm(0)], &[]);
            Template { inst: inst.expect("every target has these branches"), bindings: SmallVec::new() }
        }));
        self.blocks.end(&mut self.selected.problem, branch, lanes, next);
    }

    pub(super) fn push(&mut self, kind: Kind, operands: &[Operand], effects: &[MaskEffect]) -> InstId {
        let inst = self.selected.problem.push(kind, operands, effects);
        self.selected.spans[inst] = self.span;
        inst
    }

    /// Gives each part its source, all at once. A scalar part cannot have a vector source.
    pub(super) fn copy(&mut self, pairs: &[(Part, Src)]) {
        let in_registers = |&(to, from): &(Part, Src)| {
            (
                to,
                self.in_registers(
                    if let Src::Reg(_) = from { self.file(from) } else { self.file(to.into()) },
                    from,
                    to.bytes,
                ),
            )
        };
        let pairs: SmallVec<[(Part, Part); 4]> = pairs.iter().map(in_registers).collect();
        // In this order no copy overwrites what a later one reads.
        for files in
            [[File::Vector, File::Vector], [File::Vector, File::Scalar], [File::Scalar, File::Scalar]]
        {
            let chosen =
                pairs.iter().filter(|(to, from)| [to, from].map(|part| self.file(Src::Reg(*part))) == files);
            let operands = chosen.flat_map(|&(to, from)| {
                [Operand::write(to, Constraint::None), Operand::read(from, Constraint::None)]
            });
            let operands: SmallVec<[Operand; 8]> = operands.collect();
            if !operands.is_empty() {
                self.push(Kind::Copy, &operands, &[]);
            }
        }
    }

    pub(super) fn undefine(&mut self, part: Part) {
        self.push(Kind::Undefine, &[Operand::write(part, Constraint::None)], &[]);
    }

    /// A new value that is made of these dwords.
    pub(super) fn gather(&mut self, file: File, dwords: &[Src]) -> Part {
        let whole = self.value(file, dwords.len() as u16 * DWORD);
        let part = |index: u16| Part::new(whole.value, index * DWORD, DWORD);
        self.copy(&(0..).map(part).zip(dwords.iter().copied()).collect::<SmallVec<[_; 4]>>());
        whole
    }

    /// `src` in registers of `file`. A vector source stays where it is.
    pub(super) fn in_registers(&mut self, file: File, src: Src, bytes: u16) -> Part {
        match src {
            Src::Reg(part) if self.file(src) == file || file == File::Scalar => part,
            Src::Const(bits) if bytes == DWORD => self.constant(file, bits),
            _ => self.gather(
                file,
                &(0..bytes / DWORD).map(|index| src.dword(index)).collect::<SmallVec<[_; 4]>>(),
            ),
        }
    }

    fn constant(&mut self, file: File, bits: u64) -> Part {
        let result = self.value(file, DWORD);
        let known = self.constants.iter().position(|&it| it == (file, bits)).unwrap_or_else(|| {
            self.constants.push((file, bits));
            self.constants.len() - 1
        });
        let mnemonic = if file == File::Scalar { "s_mov_b32" } else { "v_mov_b32" };
        self.add(
            Kind::Pure(Operation(known as u32)),
            mnemonic,
            &[result.into(), Src::Const(bits)],
            Extras::default(),
        );
        result
    }

    /// Adds an instruction whose first operand is a new value, and returns that.
    pub(super) fn make(&mut self, file: File, bytes: u16, mnemonic: &str, sources: &[Src]) -> Src {
        let result = Src::Reg(self.value(file, bytes));
        self.emit(mnemonic, &[&[result], sources].concat(), Extras::default());
        result
    }

    pub(super) fn make_mask(&mut self, mnemonic: &str, sources: &[Src]) -> Src {
        self.make(File::Scalar, self.selected.problem.mask_bytes(), mnemonic, sources)
    }

    /// Adds machine instructions that count as one, which has these operands and destroys `scc`. They must
    /// be legal as they are, and leave exec as they find it.
    pub(super) fn sequence(&mut self, parts: &[(Access, Part)], lines: &[Line]) {
        let operand = |&(access, part): &(Access, Part)| {
            let lanes =
                if self.selected.problem.values[part.value].whole_wave { Lanes::All } else { Lanes::Running };
            Operand { lanes, ..Operand::new(access, part, self.class(self.key_of(part))) }
        };
        let mut operands: Vec<Operand> = parts.iter().map(operand).collect();
        operands.push(Operand::write(self.scc, Constraint::None));
        let binding = |(n, src): (u8, &Src)| {
            let Src::Reg(part) = src else { return None };
            let at = parts.iter().position(|(_, whole)| whole.value == part.value)?;
            Some(Binding { n, at: at as u8, offset: (part.offset - parts[at].1.offset) as u8 })
        };
        let template = |Line { mnemonic, operands, modifier }: &Line| Template {
            inst: self.machine_inst(
                self.form(mnemonic, operands, modifier.as_slice()),
                operands,
                modifier.as_slice(),
            ),
            bindings: (0..).zip(operands).filter_map(binding).collect(),
        };
        let templates = lines.iter().map(template).collect();
        let id = self.push(Kind::Opaque, &operands, &[]);
        self.selected.templates[id] = templates;
    }

    /// Adds an instruction in its shortest form, after moving any source that it cannot take as it is.
    pub(super) fn emit(&mut self, mnemonic: &str, operands: &[Src], extras: Extras) {
        self.add(Kind::Opaque, mnemonic, operands, extras);
    }

    fn add(&mut self, kind: Kind, mnemonic: &str, given: &[Src], extras: Extras) {
        let opcode = self.form(mnemonic, given, extras.modifiers);
        let sources = self.legalized(opcode, given);
        let (mut operands, mut bindings) = (SmallVec::<[Operand; 6]>::new(), SmallVec::new());
        let mut masks = SmallVec::<[MaskRef; 6]>::new();

        for (n, &src) in (0..).zip(&sources) {
            masks.push(if src == Src::EXEC {
                MaskRef::Exec
            } else if let Src::Reg(_) = src {
                MaskRef::Operand(operands.len() as u16)
            } else {
                MaskRef::Unknown
            });
            if let Src::Reg(part) = src {
                bindings.push(Binding { n, at: operands.len() as u8, offset: 0 });
                operands.push(self.operand(opcode, n.into(), part));
            }
        }
        let mut effects = SmallVec::<[MaskEffect; 1]>::new();
        if let Some(table) = extras.mask_table {
            let constant = |n| if let Some(&Src::Const(bits)) = sources.get(n) { Some(bits) } else { None };
            effects.push(mask_effect(table, &masks, constant, self.selected.options.wave));
        } else if let Some(at) =
            opcode.operands().iter().position(|spec| spec.ty == isa::Type::Mask && spec.role == Role::Write)
        {
            let on_and_unknown =
                MaskEffect::new(masks[at], [MaskRef::Exec, MaskRef::Unknown], |[on, bit]| on & bit);
            effects.extend((masks[at] != MaskRef::Unknown).then_some(on_and_unknown));
        }
        operands.extend(opcode.op.reads().scc.then(|| Operand::read(self.scc, Constraint::None)));
        operands.extend(opcode.op.writes().scc.then(|| Operand::write(self.scc, Constraint::None)));
        let (id, inst) =
            (self.push(kind, &operands, &effects), self.machine_inst(opcode, &sources, extras.modifiers));
        self.selected.templates[id].push(Template { inst, bindings });
    }

    fn operand(&mut self, opcode: Opcode, n: usize, part: Part) -> Operand {
        let (spec, target) = (&opcode.operands()[n], self.selected.options.target);
        let access = match spec.role {
            Role::Read => Access::Read,
            _ if opcode.op.has_early_clobber => Access::EarlyWrite,
            _ => Access::Write,
        };
        let stride = (part.bytes < DWORD).then(|| Reach::of(opcode, n).stride(part.bytes));
        let key = ClassKey {
            stride,
            // The short forms have no field for a mask.
            prefers_vcc: spec.ty == isa::Type::Mask && opcode.op.unit == Unit::Vector,
            lingers: spec.port == Port::Vdata
                && part.bytes > 2 * DWORD
                && target.has(Feature::WideStoreHazard),
            ..self.key_of(part)
        };
        let excess = stride.filter(|_| access.writes()).map_or(0, |written| (written - part.bytes) as u8);
        Operand { excess, ..Operand::new(access, part, self.class(key)) }
    }

    fn key_of(&self, part: Part) -> ClassKey {
        ClassKey {
            file: self.file(part.into()),
            bytes: part.bytes,
            stride: None,
            prefers_vcc: false,
            lingers: false,
        }
    }

    fn class(&mut self, key: ClassKey) -> Constraint {
        let known = self.classes.iter().find(|it| it.0 == key).map(|it| it.1);
        Constraint::Class(known.unwrap_or_else(|| {
            let mut class = banks::class(self.selected.options.target, key.file, key.bytes);
            (class.align, class.hint, class.lingers) =
                (key.stride.unwrap_or(class.align), key.prefers_vcc.then_some(banks::VCC), key.lingers);
            let id = self.selected.problem.classes.push(class);
            self.classes.push((key, id));
            id
        }))
    }
}
