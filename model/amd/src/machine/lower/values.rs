//! The value and the constraint that each register operand stands for.

use crate::banks::{self, DWORD, File, VCC};
use crate::target::Target;
use cranelift_entity::PrimaryMap;
use wavecheck_core::problem::{ClassId, Constraint, Part, Problem, Value, ValueId};

use super::register_set;
use crate::machine::{AGPRS, Bytes, Function, Physical, RegisterClass, Tuple, VGPRS};

#[derive(Clone)]
pub(super) enum Name {
    Virtual(u32),
    /// A virtual register that goes by a name, with its `%`.
    Named(String),
    /// What one operand reads of these bytes of another value.
    Read(Part),
    Physical(File),
    /// The SGPRs that the function owes its caller.
    Owed,
    Special(&'static str),
}

/// The masks that are in no register. Each has its home among the numbers of the trap handler's registers.
#[derive(Clone, Copy)]
pub(super) enum Imaginary {
    /// The lanes that were active before WWM.
    BeforeWholeWave,
    /// The helper lanes that are inactive.
    Helpers,
    /// The lanes that were active before a read in those.
    BeforeHelpers,
    /// The lanes that strict WQM would turn on.
    Quads,
}

pub(super) const IMAGINARY_HOMES: std::ops::Range<u16> = VCC + 2..VCC + 10;

/// What the function calls each value.
pub struct Names(PrimaryMap<ValueId, Name>);

impl Names {
    /// What the text calls these bytes.
    pub fn of(&self, problem: &Problem, part: Part) -> String {
        let (bytes, value_bytes) =
            (Bytes { offset: part.offset, len: part.bytes }, problem.values[part.value].bytes);
        let of_virtual = |name: &str| {
            if part.bytes == value_bytes {
                return name.to_owned();
            }
            let indices: Vec<String> = bytes.registers().map(|index| format!("sub{index}")).collect();
            let indices = if value_bytes > DWORD { indices } else { Vec::new() };
            let half = (part.bytes < DWORD)
                .then(|| ["lo16", "hi16"][usize::from(part.offset % DWORD / 2)].to_owned());
            format!("{name}.{}", indices.into_iter().chain(half).collect::<Vec<_>>().join("_"))
        };
        match self.0[part.value] {
            Name::Virtual(number) => of_virtual(&format!("%{number}")),
            Name::Named(ref name) => of_virtual(name),
            Name::Read(whole) => {
                self.of(problem, Part::new(whole.value, whole.offset + part.offset, part.bytes))
            }
            Name::Physical(file) => Tuple { file, bytes }.apart().to_string(),
            Name::Owed => format!("the caller's {}", Tuple { file: File::Scalar, bytes }),
            Name::Special(name) => name.to_owned(),
        }
    }
}

/// One of LLVM's register classes, with the problem's classes made from it so far.
struct Known {
    class: RegisterClass,
    /// By the operand's size and its use.
    made: Vec<(u16, Use, ClassId)>,
}

/// What an operand's instruction asks of its register, beyond the register's class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Use {
    /// A scalar here is the mask result of a vector instruction.
    pub(super) is_vector_mask: bool,
    pub(super) takes_agprs: bool,
}

pub(super) struct Values {
    /// None when checking.
    target: Option<Target>,
    pub(super) names: Names,
    /// By number: the value, and the index of its class.
    virtuals: Vec<Option<(ValueId, u32)>>,
    /// By the index of each of the body's classes that the target has.
    known: Vec<Option<Known>>,
    /// By [`File`]. A file with no registers has none.
    files: [Option<ValueId>; 3],
    scc: ValueId,
    m0: ValueId,
    stack_registers: Vec<Tuple>,
    mask_bytes: u16,
}

impl Values {
    pub(super) fn new(function: &Function, target: Option<Target>, problem: &mut Problem) -> Values {
        let mut values = Values {
            target,
            names: Names([Name::Special("$scc"), Name::Special("$m0")].into_iter().collect()),
            virtuals: vec![None; function.body.virtual_classes.len()],
            known: Vec::new(),
            files: [None; 3],
            scc: problem.values.push(banks::scc()),
            m0: problem.values.push(banks::m0()),
            stack_registers: function.reserved.stack_registers().collect(),
            mask_bytes: problem.mask_bytes(),
        };
        for file in [File::Scalar, File::Vector, File::Accumulator] {
            if problem.banks[file.bank()].registers > 0 {
                values.files[file as usize] = Some(values.whole_file(problem, file, Name::Physical(file)));
            }
        }
        let known = |class: &RegisterClass| {
            let file =
                if (target, class.file) == (None, File::Accumulator) { File::Vector } else { class.file };
            values.files[file as usize]
                .map(|_| Known { class: RegisterClass { file, ..class.clone() }, made: Vec::new() })
        };
        values.known = function.body.classes.iter().map(|it| known(it.class.as_ref()?)).collect();
        values
    }

    pub(super) fn whole_file(&mut self, problem: &mut Problem, file: File, name: Name) -> ValueId {
        self.names.0.push(name);
        problem.values.push(Value::new(file.bank(), problem.banks[file.bank()].bytes() as u16))
    }

    /// A new value as large as `part`, which reports call by that one's name.
    pub(super) fn read_of(&mut self, problem: &mut Problem, part: Part) -> Part {
        self.names.0.push(Name::Read(part));
        let value = Value::new(problem.values[part.value].bank, part.bytes);
        Part::new(problem.values.push(value), 0, part.bytes)
    }

    pub(super) fn imaginary_mask(&mut self, problem: &mut Problem, which: Imaginary) -> Part {
        self.names.0.push(Name::Special("$exec"));
        let value = Value {
            home: Some((IMAGINARY_HOMES.start + 2 * which as u16) * DWORD),
            ..Value::new(File::Scalar.bank(), self.mask_bytes)
        };
        Part::new(problem.values.push(value), 0, self.mask_bytes)
    }

    fn is_stack_register(&self, Tuple { file, bytes }: Tuple) -> bool {
        self.stack_registers.iter().any(|it| it.file == file && it.bytes.contains(bytes))
    }

    /// None for a register that allocation has nothing to do with.
    pub(super) fn physical(&self, register: Physical) -> Option<(Part, Constraint)> {
        match register {
            Physical::Scc => Some((Part::new(self.scc, 0, 1), Constraint::None)),
            Physical::M0 => Some((Part::new(self.m0, 0, DWORD), Constraint::None)),
            Physical::Tuple(tuple) if !self.is_stack_register(tuple) => {
                let Tuple { file, bytes } = if self.target.is_some() { tuple } else { tuple.together() };
                // In wave32 an implicit `$vcc` means its lower half.
                let is_vcc = file == File::Scalar && bytes.offset == VCC * DWORD;
                let len = if is_vcc { bytes.len.min(self.mask_bytes) } else { bytes.len };
                Some((
                    Part::new(self.files[file as usize]?, bytes.offset, len),
                    Constraint::Fixed(bytes.offset),
                ))
            }
            _ => None,
        }
    }

    pub(super) fn virtual_register(
        &mut self,
        function: &Function,
        problem: &mut Problem,
        (number, part): (u32, Option<Bytes>),
        used: Use,
    ) -> Result<(Part, Constraint), String> {
        let (value, class) = match self.virtuals.get(number as usize).copied().flatten() {
            Some(known) => known,
            None => self.add_virtual(function, problem, number)?,
        };
        let Known { class, made } = self.known[class as usize].as_mut().expect("its value has a known class");
        let bytes = part.unwrap_or(Bytes { offset: 0, len: class.bytes });
        if bytes.end() > class.bytes {
            return Err(format!(
                "{} has only {} bits, and so no such part",
                function.body.virtual_name(number),
                class.bytes * 8
            ));
        }
        let found = made.iter().find(|&&(len, known, _)| (len, known) == (bytes.len, used));
        let id = found.map(|&(.., id)| id).unwrap_or_else(|| {
            let mut new = banks::class(self.target.unwrap_or_default(), class.file, bytes.len);
            let is_allowed = |at: u16| class.registers.contains(&at) || class.has_vcc && at >= VCC;
            new.registers = match self.target {
                Some(_) => new.registers.ones().filter(|&register| is_allowed(register as u16)).collect(),
                // The allocator widens classes as far as each instruction lets it.
                None => {
                    let mut all = register_set(0..problem.banks[class.file.bank()].registers);
                    if class.file == File::Vector && !used.takes_agprs {
                        all.remove_range(VGPRS.into()..usize::from(VGPRS + AGPRS));
                    }
                    all
                }
            };
            new.hint = (used.is_vector_mask && class.has_vcc).then_some(VCC);
            if bytes.len < DWORD && class.file == File::Vector {
                new.align = bytes.len;
            } else if bytes.len > DWORD && class.even && (self.target.is_some() || bytes.len == class.bytes) {
                new.align = new.align.max(2 * DWORD);
            }
            let id = problem.classes.push(new);
            made.push((bytes.len, used, id));
            id
        });
        Ok((Part::new(value, bytes.offset, bytes.len), Constraint::Class(id)))
    }

    pub(super) fn whole_virtual_register(
        &mut self,
        function: &Function,
        problem: &mut Problem,
        number: u32,
    ) -> Result<Part, String> {
        let used = Use { is_vector_mask: false, takes_agprs: true };
        self.virtual_register(function, problem, (number, None), used).map(|(part, _)| part)
    }

    fn add_virtual(
        &mut self,
        function: &Function,
        problem: &mut Problem,
        number: u32,
    ) -> Result<(ValueId, u32), String> {
        let body = &function.body;
        let index = body
            .class_index(number)
            .ok_or_else(|| format!("{} has no register class", body.virtual_name(number)))?;
        let Some(Known { class, .. }) = &self.known[index] else {
            return Err(format!("the target has no register class `{}`", body.classes[index].name));
        };
        let has_names = !function.body.named.is_empty();
        self.names.0.push(if has_names {
            Name::Named(function.body.virtual_name(number))
        } else {
            Name::Virtual(number)
        });
        let value = problem.values.push(Value::new(class.file.bank(), class.bytes));
        Ok(*self.virtuals[number as usize].insert((value, index as u32)))
    }
}
