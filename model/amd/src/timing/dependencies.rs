//! RDNA's dependency counters, which `s_waitcnt_depctr` and `s_wait_alu` wait on.

use crate::isa::syntax::{dependencies, dependency_bits};
use crate::isa::{BuildError, Inst, Modifier, Notation, Operand, Type};
use crate::op::Unit;
use crate::target::Target;

/// What one of them counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    /// `sa_sdst`: scalar instructions that have yet to write an SGPR.
    ScalarWrites,
    /// `va_vdst`: vector instructions that have yet to write a VGPR.
    VectorWrites,
    /// `va_sdst`: those that have yet to write an SGPR other than `vcc`.
    VectorWritesOfSgprs,
    /// `va_vcc`.
    VectorWritesOfVcc,
    /// `vm_vsrc`: memory instructions that have yet to read their sources.
    MemoryReads,
}

impl Dependency {
    pub const ALL: [Dependency; 5] = {
        use Dependency::*;
        [ScalarWrites, VectorWrites, VectorWritesOfSgprs, VectorWritesOfVcc, MemoryReads]
    };

    /// Its first bit in the immediate, and its largest value, which waits for nothing.
    fn field(self, target: Target) -> (u32, u32) {
        let name = ["depctr_sa_sdst", "depctr_va_vdst", "depctr_va_sdst", "depctr_va_vcc", "depctr_vm_vsrc"]
            [self as usize];
        dependencies(target).iter().find(|it| it.0 == name).map_or((0, 0), |&(_, start, most)| (start, most))
    }

    /// The instruction that waits until at most `count` are left on each of these.
    pub fn wait(target: Target, counts: &[(Dependency, u32)]) -> Result<Inst, BuildError> {
        let bits = counts.iter().fold(dependency_bits(target), |bits, &(dependency, count)| {
            let (start, most) = dependency.field(target);
            bits & !(most << start) | count.min(most - 1) << start
        });
        Inst::build(target, "s_waitcnt_depctr", &[Operand::Imm(bits as i32)], &[])
    }
}

/// How many an instruction lets be left on each dependency counter, by an operand that says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DependencyWaits([Option<u8>; Dependency::ALL.len()]);

impl DependencyWaits {
    pub fn of(inst: &Inst, target: Target) -> DependencyWaits {
        use Dependency::*;
        let mut waits = DependencyWaits::default();
        match (inst.opcode.op.unit, inst.opcode.operands()) {
            (Unit::Scalar, [only]) if only.ty == Type::Imm(Notation::Depctr) => {
                for it in Dependency::ALL {
                    let (start, most) = it.field(target);
                    waits.0[it as usize] =
                        Some((inst.values[0] >> start & most) as u8).filter(|&n| n != most as u8);
                }
            }
            (Unit::Export, _) => {
                let field = |modifier, none| {
                    Some(inst.modifier(modifier) as u8).filter(|&n| inst.opcode.has(modifier) && n != none)
                };
                waits.0[VectorWrites as usize] = field(Modifier::WaitVdst, 15);
                waits.0[MemoryReads as usize] = field(Modifier::WaitVmVsrc, 1);
            }
            _ => {}
        }
        waits
    }

    #[inline]
    pub fn get(self, dependency: Dependency) -> Option<u32> {
        self.0[dependency as usize].map(u32::from)
    }

    #[inline]
    pub fn drains(self, dependency: Dependency) -> bool {
        self.0[dependency as usize] == Some(0)
    }
}
