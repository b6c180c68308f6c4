//! One instruction: its placeholders get registers, the table takes it, and its operands' roles are checked.

use std::panic::Location;

use smallvec::SmallVec;
use wavecheck_amd::isa::{self, Inst, Modifier, Role, Type, code};
use wavecheck_amd::op::Control;

use super::loops::Use;
use super::{BuildError, Builder, Config, Origin};
use crate::asm::given::{Adjustment, Given, Refusal, fit};
use crate::values::{AsOperand, Literal, Operand, Special, Storage, Value};

const FOREIGN: &str = "it belongs to another kernel";

/// What follows an instruction's operands. Both forms convert to this.
#[derive(Clone, Copy, Debug)]
pub enum Modifiers<'a> {
    /// Such as `&[(Modifier::Offset, 16)]`.
    Values(&'a [(Modifier, i32)]),
    /// LLVM's syntax, such as `"row_shr:1 bound_ctrl:1"`.
    Text(&'a str),
}

impl<'a> From<&'a str> for Modifiers<'a> {
    fn from(text: &'a str) -> Self {
        Modifiers::Text(text)
    }
}

impl<'a, const N: usize> From<&'a [(Modifier, i32); N]> for Modifiers<'a> {
    fn from(values: &'a [(Modifier, i32); N]) -> Self {
        Modifiers::Values(values)
    }
}

/// An instruction as the generator gave it.
struct Call<'a> {
    origin: Origin,
    mnemonic: &'a str,
    operands: &'a [&'a dyn AsOperand],
    modifiers: Modifiers<'a>,
    /// The placeholders that it has given registers to, each with the peak of its file before that.
    allocated: SmallVec<[(&'a Value, u32); 2]>,
}

impl Call<'_> {
    #[inline]
    fn check_role(&self, at: usize, value: &Value, role: Role) -> Result<(), Misuse> {
        let is_new = || self.allocated.iter().any(|(it, _)| it.identity() == value.identity());
        if role != Role::Read && value.is_read_only() {
            Err(Misuse::of(at, "it is read-only, and this writes it"))
        } else if role != Role::Write && is_new() {
            Err(Misuse::of(at, "this reads it, and nothing has written or allocated it"))
        } else {
            Ok(())
        }
    }

    /// Gives back what it has allocated, so that the error shows the operands as they were given.
    #[cold]
    fn undo(&self, misuse: Misuse) -> BuildError {
        self.allocated.iter().rev().for_each(|&(value, peak)| value.deallocate(peak));
        match misuse {
            Misuse::Other(error) => *error,
            Misuse::Refused(Refusal { operand, why }) => BuildError::Instruction {
                origin: self.origin,
                mnemonic: self.mnemonic.to_owned(),
                operand: operand.map(|at| (at, self.operands[at].as_operand().to_string())),
                why,
            },
        }
    }
}

enum Misuse {
    Refused(Refusal),
    Other(Box<BuildError>),
}

impl Misuse {
    #[cold]
    fn of(operand: impl Into<Option<usize>>, why: &str) -> Misuse {
        Misuse::Refused(Refusal { operand: operand.into(), why: why.to_owned() })
    }

    #[cold]
    fn other(error: impl Into<BuildError>) -> Misuse {
        Misuse::Other(Box::new(error.into()))
    }
}

impl Builder {
    /// Adds an instruction. The mnemonic and the order of the operands are those of LLVM's syntax. Without
    /// a suffix such as `_e64`, the shortest form that takes the operands is chosen. gfx1100's name for an
    /// operation works on every target that has it.
    ///
    /// A placeholder that it writes gets its registers now.
    #[track_caller]
    pub fn emit(&mut self, mnemonic: &str, operands: &[&dyn AsOperand]) -> Result<(), BuildError> {
        self.emit_with(mnemonic, operands, &[])
    }

    /// As [`Builder::emit`], with modifiers.
    #[track_caller]
    pub fn emit_with<'a>(
        &mut self,
        mnemonic: &str,
        operands: &[&dyn AsOperand],
        modifiers: impl Into<Modifiers<'a>>,
    ) -> Result<(), BuildError> {
        let (origin, modifiers) = (Location::caller(), modifiers.into());
        let mut call = Call { origin, mnemonic, operands, modifiers, allocated: SmallVec::new() };
        self.add(&mut call).map_err(|misuse| call.undo(misuse))
    }

    fn add(&mut self, call: &mut Call) -> Result<(), Misuse> {
        let (mut given, mut label) = (SmallVec::<[Given; 6]>::new(), None);
        for (at, operand) in call.operands.iter().enumerate() {
            let operand = operand.as_operand();
            match operand {
                // Which row fits depends on the registers, and only the row says what is written.
                Operand::Value(value) if value.is_placeholder() && value.pool().is(&self.pool) => {
                    call.allocated.push((value, self.pool.peak(value.storage())));
                    value.allocate().map_err(Misuse::other)?;
                }
                Operand::Label(it) => label = Some(it),
                _ => {}
            }
            given.push(self.lowered(operand).map_err(|why| Misuse::of(at, why))?);
        }
        let Config { target, wave, .. } = self.config;
        let inst = &fit(target, wave, call.mnemonic, &given, call.modifiers).map_err(Misuse::Refused)?;
        let mut uses = SmallVec::<[Use; 6]>::new();
        let written = inst.opcode.operands().iter().zip(&inst.values).filter(|(spec, _)| !spec.hidden);
        for (at, (operand, (spec, &first))) in call.operands.iter().zip(written).enumerate() {
            if let Operand::Value(value) = operand.as_operand() {
                call.check_role(at, value, spec.role)?;
                uses.push(Use { value, role: spec.role, first: first & !code::HIGH });
            }
        }
        if leaves_the_kernel(inst) {
            return Err(Misuse::of(None, "only branches to labels can be followed, to insert the waits"));
        }
        match label {
            Some(label) => {
                self.check_loop(label).map(|()| self.flow.branch(*inst, label)).map_err(Misuse::other)?
            }
            None => self.flow.push(inst),
        }
        self.origins.push((inst.opcode, call.origin));
        self.history.note(self.origins.len(), &uses);
        Ok(())
    }

    #[inline(always)]
    fn lowered<'a>(&self, operand: Operand<'a>) -> Result<Given<'a>, &'static str> {
        Ok(match operand {
            Operand::Value(value) if value.pool().is(&self.pool) => registers(value)?,
            Operand::Shared(it) if it.pool().is(&self.pool) => {
                Given::Number(Literal::Int(it.offset().into()))
            }
            Operand::Label(label) if self.flow.has(label) => Given::Label,
            Operand::Value(_) | Operand::Shared(_) | Operand::Label(_) => return Err(FOREIGN),
            Operand::Literal(number) => Given::Number(number),
            Operand::Text(text) => Given::Text(text),
            Operand::Special(special) => {
                let (named, mask) = (isa::Operand::Special, Type::Mask.dwords(self.config.wave));
                let (first, count) = match special {
                    Special::Vcc => (isa::Operand::VCC, mask),
                    Special::VccLo => (isa::Operand::VCC, 1),
                    Special::VccHi => (named(isa::Special::VccHi), 1),
                    Special::Exec => (isa::Operand::EXEC, mask),
                    Special::ExecLo => (isa::Operand::EXEC, 1),
                    Special::ExecHi => (named(isa::Special::ExecHi), 1),
                    Special::Scc => (named(isa::Special::Scc), 0),
                    Special::M0 => (isa::Operand::M0, 1),
                    Special::Ttmp(number) => (isa::Operand::Ttmp(number), 1),
                    Special::Null => (isa::Operand::NULL, 0),
                    Special::Off => (isa::Operand::Off, 0),
                };
                Given::Registers(first, count, Adjustment::default())
            }
        })
    }
}

#[inline(always)]
fn registers(value: &Value) -> Result<Given<'static>, &'static str> {
    let first = value
        .first_of_run()
        .ok_or("an operand's registers must follow one another: ask for `contiguous` ones")?;
    if value.is_negated() && value.data_type().is_integer() {
        return Err("negation flips a float's sign bit, and this is an integer");
    }
    let first = match value.storage() {
        Storage::Scalar => isa::Operand::Sgpr(first),
        Storage::Accumulator => isa::Operand::Agpr(first),
        _ => isa::Operand::Vgpr(first),
    };
    let adjustment = Adjustment {
        is_negated: value.is_negated(),
        field: value.field(),
        is_signed: value.data_type().is_signed(),
    };
    Ok(Given::Registers(first, value.register_count() as u32, adjustment))
}

fn leaves_the_kernel(inst: &Inst) -> bool {
    use Control::{Call, Fork, IndirectFork, ReturnFromTrap, SetPc, SwapPc};
    matches!(
        inst.opcode.op.control(),
        Some(SetPc | SwapPc | Call | ReturnFromTrap | Fork(_) | IndirectFork { .. })
    )
}
