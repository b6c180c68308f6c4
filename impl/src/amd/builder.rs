//! Builds an allocation problem together with the machine instructions that it stands for.

use std::fmt;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;
use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::isa::{self, Codec, Inst, Modifier, Opcode, Role, Slot, code};
use wavecheck_core::bits::Field;
use wavecheck_core::problem::{
    Access, BlockId, ClassId, Constraint, Decision, InstId, Kind, MaskEffect, MaskRef, Operand, Operation,
    Part, Problem, Value, ValueId,
};
use wavecheck_core::source::Span;

use super::Options;

/// A program after selection.
pub struct Selected {
    pub options: Options,
    pub problem: Problem,
    /// The machine instruction of each of the problem's that has one.
    pub(super) templates: SecondaryMap<InstId, Option<Template>>,
    /// The statement that each instruction comes from.
    pub spans: SecondaryMap<InstId, Option<Span>>,
    /// The program's name for each value that has one.
    pub names: SecondaryMap<ValueId, String>,
    pub shared_bytes: u32,
}

/// An instruction whose registers are not chosen yet.
#[derive(Clone)]
pub(super) struct Template {
    pub(super) inst: Inst,
    /// Each register operand's index in the instruction, and in the problem's instruction.
    pub(super) registers: SmallVec<[(u8, u8); 4]>,
}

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

/// A block that may not have been made yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(u32);
entity_impl!(Label);

/// Where the wave goes from a block.
pub(super) enum Branch {
    Jump(Label),
    OnExec { empty: Label, running: Label },
    OnScc { clear: Label, set: Label },
    End,
}

/// What an instruction does besides reading and writing its operands.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    pub(super) modifiers: &'a [(Modifier, i32)],
    /// The truth table of the mask that its first operand gets, over its other two.
    pub(super) mask_table: Option<u8>,
}

pub(super) struct Builder {
    pub(super) selected: Selected,
    pub(super) span: Option<Span>,
    scc: Part,
    classes: Vec<(File, u16, ClassId)>,
    constants: Vec<(File, u64)>,
    labels: PrimaryMap<Label, BlockId>,
    /// For each block, the wave's edges and the lanes'.
    edges: Vec<[SmallVec<[Label; 2]>; 2]>,
}

impl Builder {
    pub(super) fn new(options: Options) -> Builder {
        let Options { target, wave, caps, .. } = options;
        let mut problem = Problem::new(wave, banks::banks(target, wave, Budget::of(target).within(caps)));
        let scc = Part::new(problem.values.push(banks::scc()), 0, 1);
        let (templates, spans, names) = Default::default();
        let selected = Selected { options, problem, templates, spans, names, shared_bytes: 0 };
        Builder {
            selected,
            span: None,
            scc,
            classes: Vec::new(),
            constants: Vec::new(),
            labels: PrimaryMap::new(),
            edges: Vec::new(),
        }
    }

    pub(super) fn finish(mut self) -> Selected {
        for (block, edges) in self.selected.problem.blocks.values_mut().zip(self.edges) {
            [block.successors, block.lane_successors] =
                edges.map(|labels| labels.into_iter().map(|label| self.labels[label]).collect());
        }
        self.selected
    }

    pub(super) fn value(&mut self, file: File, bytes: u16) -> Part {
        Part::new(self.selected.problem.values.push(Value::new(file.bank(), bytes)), 0, bytes)
    }

    pub(super) fn file(&self, src: Src) -> File {
        if let Src::Reg(part) = src {
            File::of(self.selected.problem.values[part.value].bank)
        } else {
            File::Scalar
        }
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(BlockId::new(0))
    }

    /// Ends the open block, and opens the one that `next` names. Running lanes go on at `lanes`.
    pub(super) fn end_block(&mut self, branch: Branch, lanes: &[Label], next: Label) {
        let (decision, mnemonic, wave): (_, _, &[Label]) = match branch {
            Branch::Jump(to) => (Decision::Opaque, None, &[to]),
            Branch::OnExec { empty, running } => {
                (Decision::FirstIfNoLaneRuns, Some("s_cbranch_execz"), &[empty, running])
            }
            Branch::OnScc { clear, set } => (Decision::Opaque, Some("s_cbranch_scc0"), &[clear, set]),
            Branch::End => (Decision::Opaque, Some("s_endpgm"), &[]),
        };
        let reads =
            matches!(branch, Branch::OnScc { .. }).then_some(Operand::read(self.scc, Constraint::None));
        let inst = self.push(Kind::Branch(decision), reads.as_slice(), &[]);
        self.selected.templates[inst] = mnemonic.map(|mnemonic| {
            let inst = Inst::build(self.selected.options.target, mnemonic, &[isa::Operand::Imm(0)], &[]);
            Template { inst: inst.expect("every target has these branches"), registers: SmallVec::new() }
        });
        self.labels[next] = BlockId::new(self.selected.problem.end_block().index() + 1);
        self.edges.push([wave.into(), lanes.into()]);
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

    /// Adds an instruction in its shortest form, after moving any source that it cannot take as it is.
    pub(super) fn emit(&mut self, mnemonic: &str, operands: &[Src], extras: Extras) {
        self.add(Kind::Opaque, mnemonic, operands, extras);
    }

    fn add(&mut self, kind: Kind, mnemonic: &str, given: &[Src], extras: Extras) {
        let opcode = self.form(mnemonic, given);
        let sources = self.legalized(opcode, given);
        let (mut operands, mut registers) = (SmallVec::<[Operand; 6]>::new(), SmallVec::new());
        let mut masks = SmallVec::<[MaskRef; 6]>::new();
        let mut machine = SmallVec::<[isa::Operand; 6]>::new();
        for (n, (spec, &src)) in (0..).zip(opcode.operands().iter().zip(&sources)) {
            masks.push(if src == Src::EXEC {
                MaskRef::Exec
            } else if let Src::Reg(_) = src {
                MaskRef::Operand(operands.len() as u16)
            } else {
                MaskRef::Unknown
            });
            machine.push(self.machine_operand(src, spec.ty).expect("the sources are legal by now"));
            if let Src::Reg(part) = src {
                // This one writes the low half of its result before it has read all its sources.
                let writes =
                    if opcode.operation == "v_mad_u64_u32" { Access::EarlyWrite } else { Access::Write };
                registers.push((n, operands.len() as u8));
                operands.push(Operand::new(
                    if spec.role == Role::Read { Access::Read } else { writes },
                    part,
                    self.class(part),
                ));
            }
        }
        let mut effects = SmallVec::<[MaskEffect; 1]>::new();
        if let Some(table) = extras.mask_table {
            effects.push(mask_effect(table, &masks, &sources, self.selected.options.wave.all().0));
        } else if let Some(at) =
            opcode.operands().iter().position(|spec| spec.ty == isa::Type::Mask && spec.role == Role::Write)
        {
            let on_and_unknown =
                MaskEffect::new(masks[at], [MaskRef::Exec, MaskRef::Unknown], |[on, bit]| on & bit);
            effects.extend((masks[at] != MaskRef::Unknown).then_some(on_and_unknown));
        }
        operands.extend(
            scc_accesses(opcode.operation)
                .iter()
                .map(|&access| Operand::new(access, self.scc, Constraint::None)),
        );
        let inst = Inst::new(opcode, &machine).and_then(|plain| {
            extras.modifiers.iter().try_fold(plain, |inst, &(it, value)| inst.with(it, value))
        });
        let id = self.push(kind, &operands, &effects);
        self.selected.templates[id] =
            Some(Template { inst: inst.expect("selection names operands as the table does"), registers });
    }

    /// The first row that takes the operands as they are, or else the most general one.
    fn form(&self, mnemonic: &str, operands: &[Src]) -> Opcode {
        let rows = self.selected.options.target.table().doing(mnemonic).iter().copied().filter(|row| {
            let (slots, specs) = (&row.layout.slots, row.operands());
            let is_named = |(slot, &src): (&Slot, &Src)| match src {
                Src::Named(operand) if slot.field == Field::NONE => operand.code() == Some(slot.base),
                _ => slot.field != Field::NONE && src != Src::OFF,
            };
            specs.len() == operands.len()
                && !row.is_extended()
                && slots.iter().zip(operands).all(is_named)
                && slots
                    .iter()
                    .all(|slot| slot.codec == Codec::Plain || matches!(slot.codec, Codec::Signed(_)))
        });
        let rows: SmallVec<[Opcode; 4]> = rows.collect();
        let suits = |row: &&Opcode| (0..operands.len()).all(|n| self.takes(**row, n, operands[n]));
        *rows
            .iter()
            .find(suits)
            .or(rows.last())
            .unwrap_or_else(|| panic!("selection asks for `{mnemonic}`, which the target lacks"))
    }

    fn takes(&self, opcode: Opcode, n: usize, src: Src) -> bool {
        let operand = self.machine_operand(src, opcode.operands()[n].ty);
        operand.is_some_and(|operand| {
            operand.code().is_none_or(|code| opcode.layout.slots[n].allows(code, self.selected.options.wave))
        })
    }

    /// With register 0 for any register. None for a constant that this type cannot spell.
    fn machine_operand(&self, src: Src, ty: isa::Type) -> Option<isa::Operand> {
        match (src, ty) {
            (Src::Reg(_), _) => Some(if self.file(src) == File::Scalar {
                isa::Operand::Sgpr(0)
            } else {
                isa::Operand::Vgpr(0)
            }),
            (Src::Const(bits), isa::Type::Imm(_)) => Some(isa::Operand::Imm(bits as i32)),
            (Src::Const(bits), _) => isa::Operand::constant(bits, ty, self.selected.options.wave),
            (Src::Named(operand), _) => Some(operand),
        }
    }

    /// An instruction has room for one literal, and a vector one can read only so many scalars.
    fn legalized(&mut self, opcode: Opcode, given: &[Src]) -> SmallVec<[Src; 6]> {
        let Options { target, wave, .. } = self.selected.options;
        let most_scalars = target.constant_bus(opcode.operation);
        let mut sources: SmallVec<[Src; 6]> = given.into();
        let (mut scalars, mut literal) = (SmallVec::<[Src; 3]>::new(), None);
        // A mask comes last, and has no other way in.
        for (n, spec) in
            opcode.operands().iter().enumerate().rev().filter(|(_, spec)| spec.role == Role::Read)
        {
            let (src, bytes) = (given[n], spec.ty.dwords(wave) as u16 * DWORD);
            let (is_literal, is_inline) = match self.machine_operand(src, spec.ty) {
                Some(isa::Operand::Literal(word)) => (Some(word), false),
                operand => (None, operand.is_some() && !matches!(src, Src::Reg(_) | Src::EXEC)),
            };
            let uses_bus = self.file(src) == File::Scalar && !is_inline && !scalars.contains(&src);
            let has_room = !uses_bus || scalars.len() < most_scalars;
            if self.takes(opcode, n, src)
                && has_room
                && is_literal.is_none_or(|word| *literal.get_or_insert(word) == word)
            {
                scalars.extend(uses_bus.then_some(src));
            } else if opcode.layout.slots[n].allows(code::VGPRS.start, wave) {
                sources[n] = self.in_registers(File::Vector, src, bytes).into();
            } else {
                sources[n] = self.in_registers(File::Scalar, src, bytes).into();
                scalars.push(sources[n]);
            }
        }
        sources
    }

    fn class(&mut self, part: Part) -> Constraint {
        let file = self.file(part.into());
        let known = self.classes.iter().find(|it| (it.0, it.1) == (file, part.bytes)).map(|it| it.2);
        Constraint::Class(known.unwrap_or_else(|| {
            let class = self.selected.problem.classes.push(banks::class(
                self.selected.options.target,
                file,
                part.bytes,
            ));
            self.classes.push((file, part.bytes, class));
            class
        }))
    }
}

/// `masks` and `sources` have the result first. A constant mask is folded into the table.
fn mask_effect(table: u8, masks: &[MaskRef], sources: &[Src], all_lanes: u64) -> MaskEffect {
    let input = |n: usize| masks.get(n).copied().unwrap_or(MaskRef::Unknown);
    let column = |n: usize, own: u8| match sources.get(n) {
        Some(Src::Const(0)) => 0,
        Some(&Src::Const(bits)) if bits == all_lanes => u8::MAX,
        _ => own,
    };
    MaskEffect::new(masks[0], [input(1), input(2)], |[a, b]| {
        let (a, b) = (column(1, a), column(2, b));
        (0..8).fold(0, |result, row| result | (table >> ((a >> row & 1) + 2 * (b >> row & 1)) & 1) << row)
    })
}

fn scc_accesses(operation: &str) -> &'static [Access] {
    match operation.strip_prefix("s_").and_then(|name| name.split('_').next()) {
        None | Some("mov" | "mul" | "load" | "sext") => &[],
        Some("cselect") => &[Access::Read],
        Some("addc" | "subb") => &[Access::Read, Access::Write],
        Some(_) => &[Access::Write],
    }
}

impl Selected {
    /// An instruction with names in place of registers. None for a plain jump.
    pub fn text(&self, inst: InstId) -> Option<String> {
        let mut names = self.problem.operands(inst).iter().map(|operand| self.name(operand.part));
        let (mnemonic, operands): (_, Vec<String>) = match (&self.templates[inst], self.problem.kind(inst)) {
            (template, Kind::Branch(_)) => (template.as_ref()?.inst.opcode.name, Vec::new()),
            (Some(Template { inst, registers }), _) => {
                let printed = inst.printed(self.options.target, self.options.wave);
                let is_register = |n: usize| registers.iter().any(|&(at, _)| usize::from(at) == n);
                let operand = |n| {
                    if is_register(n) { names.next().unwrap_or_default() } else { printed.operand_text(n) }
                };
                (inst.opcode.name, (0..inst.operands().len()).map(operand).collect())
            }
            (None, Kind::Copy) => ("copy", names.collect()),
            (None, Kind::Undefine) => ("undefine", names.collect()),
            (None, _) => ("arguments", names.collect()),
        };
        Some(format!("{mnemonic} {}", operands.join(", ")).trim_end().to_owned())
    }

    pub fn name(&self, part: Part) -> String {
        let (name, value) = (&self.names[part.value], self.problem.values[part.value]);
        let prefix = self.problem.banks[value.bank].prefix;
        let whole =
            if name.is_empty() { format!("%{prefix}{}", part.value.index()) } else { format!("%{name}") };
        if part.bytes == value.bytes { whole } else { format!("{whole}[{:?}]", part.range()) }
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, block) in &self.problem.blocks {
            writeln!(
                out,
                "{id}:  ; the wave goes to {:?}, lanes to {:?}",
                block.successors, block.lane_successors
            )?;
            block
                .insts()
                .filter_map(|inst| self.text(inst))
                .try_for_each(|text| writeln!(out, "  {text}"))?;
        }
        Ok(())
    }
}
