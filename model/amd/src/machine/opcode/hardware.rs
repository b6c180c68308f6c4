//! The opcodes that stand for a row of some instruction table. What they do is in their [`Op`], and their names
//! add only which of LLVM's forms of the operation they are.

use std::ops::Range;

use super::table::is_among;
use super::{Addressing, Branch, Exit, FlagUse, Opcode, Role, Semantics, Traits};
use crate::function::{
    BitOp, Function, Integer, IntegerOp, Logic, Relation, ScalarOp, Test, VectorOp, Width,
};
use crate::machine::{Alu, TruthTable};
use crate::op::{Control, Cross, Data, Direction, Extension, Kind, Op, Setting, Tested, Unit};

const TERMINATOR: &str = "_term";

pub(super) fn resolve(name: &str, op: Op) -> Opcode {
    // MIR tells no more than the name does of the moves that reach AGPRs.
    let names_agprs = is_among(name, "V_ACCVGPR_*");
    let is_mfma = op.matrix().is_some_and(|it| !it.is_wmma);
    let role = Some(role(op)).filter(|_| !names_agprs).unwrap_or(Role::VectorAlu);
    let mut traits = Traits::empty();
    traits.set(Traits::TERMINATOR, name.ends_with(TERMINATOR));
    traits.set(Traits::PURE, is_pure(op) && !name.ends_with(TERMINATOR));
    traits.set(Traits::LANE_MASK, op.writes_lane_mask || matches!(op.kind, Kind::CompareToExec(_)));
    traits.set(Traits::TIED, op.updates_result || op.extension == Some(Extension::Dpp));
    traits.set(Traits::TAKES_AGPRS, is_mfma || names_agprs);
    traits.set(Traits::MATRIX, is_mfma);
    traits.set(Traits::MEMORY, op.memory().is_some());
    let has_side_effects =
        matches!(
            op.kind,
            Kind::Wait(_)
                | Kind::Control(_)
                | Kind::Setting(_)
                | Kind::Clock
                | Kind::Nop
                | Kind::Hint
                | Kind::Other
        ) || matches!(op.kind, Kind::WriteExec(_) | Kind::Interpolate { .. } | Kind::Parameter(_));
    traits.set(Traits::SIDE_EFFECTS, has_side_effects && !traits.contains(Traits::PURE));
    with_form(name, Some(op), Opcode { semantics: semantics(name, op), ..Opcode::new(role, traits) })
}

fn role(op: Op) -> Role {
    match (op.kind, logic(op)) {
        (Kind::Scalar(_), Some((function, bytes))) => Role::Bitwise { function, bytes },
        (Kind::SaveExec(_), Some((function, bytes))) => Role::SaveExec { function, bytes },
        (Kind::Vector(_), Some((Logic::Move, _))) => Role::VectorMove,
        (Kind::Scalar(Function::ScalarBits(BitOp::WholeQuads, _)), _) => Role::WholeQuads,
        (Kind::Cross(Cross::ReadLane | Cross::ReadFirstLane | Cross::WriteLane), _) => Role::OneLane,
        (Kind::Control(control), _) => match control {
            Control::Branch | Control::SetPc => Role::Branch(Branch::Always),
            Control::BranchIf { tested: Tested::Exec, is_zero } => {
                Role::Branch(Branch::OnExec { if_empty: is_zero })
            }
            Control::BranchIf { tested: Tested::Vcc, is_zero } => {
                Role::Branch(Branch::OnVcc { if_empty: is_zero })
            }
            Control::BranchIf { tested: Tested::Scc, is_zero } => {
                Role::Branch(Branch::OnScc { if_clear: is_zero })
            }
            Control::DebugBranch | Control::Fork(_) | Control::IndirectFork { .. } => {
                Role::Branch(Branch::Otherwise)
            }
            Control::End | Control::SpecialEnd => Role::Return(Exit::EndProgram),
            Control::Call | Control::SwapPc => Role::Call,
            Control::GetPc
            | Control::ReturnFromTrap
            | Control::CodeEnd
            | Control::Trap
            | Control::Query
            | Control::Message => Role::Plain,
            Control::Barrier
            | Control::BarrierSignal
            | Control::BarrierSignalIsFirst
            | Control::BarrierWait => Role::Plain,
        },
        _ if op.unit == Unit::Vector => Role::VectorAlu,
        _ => Role::Plain,
    }
}

/// The bitwise function of one register or of a pair that `op` is, and its size.
fn logic(op: Op) -> Option<(Logic, u16)> {
    match op.function().filter(|_| op.extension.is_none() && !op.updates_result)? {
        Function::Logic(logic, Width::B32) | Function::ScalarLogic(logic, Width::B32) => Some((logic, 4)),
        Function::Logic(logic, Width::B64) | Function::ScalarLogic(logic, Width::B64) => Some((logic, 8)),
        _ => None,
    }
}

/// A lane mask depends on exec. LLVM takes any value of the program counter within a function to be as good as another.
fn is_pure(op: Op) -> bool {
    let is_scalar_load =
        op.unit == Unit::ScalarMemory && op.memory().is_some_and(|it| it.direction == Direction::Load);
    let needs_no_other_lane =
        matches!(op.kind, Kind::Cross(Cross::CountLower(_)) | Kind::Control(Control::GetPc));
    op.is_pure() && !op.writes_lane_mask || is_scalar_load || needs_no_other_lane && op.extension.is_none()
}

fn semantics(name: &str, op: Op) -> Semantics {
    let known = match op.kind {
        _ if op.extension.is_some() => None,
        _ if matches!(logic(op), Some((Logic::Move, _))) => Some(Semantics::Move),
        _ if name == "S_CMOVK_I32" => Some(Semantics::MoveShortIfFlag),
        // Other forms of these have a register for their offset.
        _ if is_among(name, "S_LOAD_DWORDX2_IMM S_LOAD_DWORDX4_IMM") => Some(Semantics::ScalarLoad),
        Kind::Scalar(function) => scalar(function)
            .filter(|&(_, flag)| op.updates_result == (flag == FlagUse::Keeps))
            .map(|(alu, flag)| Semantics::Scalar(alu, flag)),
        Kind::Vector(function) => {
            vector(function).map(|(alu, is_reversed)| Semantics::Vector { alu, is_reversed })
        }
        Kind::Cross(Cross::ReadFirstLane) => Some(Semantics::ReadFirstLane),
        Kind::Control(Control::GetPc) => Some(Semantics::ProgramCounter),
        Kind::Control(Control::Trap) => Some(Semantics::Trap),
        Kind::Setting(Setting::SetRegister) => Some(Semantics::SetHardwareRegister),
        Kind::Setting(Setting::GetRegister) => Some(Semantics::GetHardwareRegister),
        _ => None,
    };
    known.unwrap_or(Semantics::Opaque)
}

fn scalar(function: Function) -> Option<(Alu, FlagUse)> {
    Some(match function {
        Function::Scalar(ScalarOp::AddI32) => (Alu::AddSigned, FlagUse::Sets),
        Function::Scalar(ScalarOp::SubI32) => (Alu::SubtractSigned, FlagUse::Sets),
        Function::Vector(VectorOp::AddCarryOut) => (Alu::Add, FlagUse::Sets),
        Function::Vector(VectorOp::AddWithCarry) => (Alu::Add, FlagUse::Carries),
        Function::Vector(VectorOp::SubBorrowOut) => (Alu::Subtract, FlagUse::Sets),
        Function::Vector(VectorOp::SubWithBorrow) => (Alu::Subtract, FlagUse::Carries),
        Function::ScalarBits(BitOp::Shl, Width::B32) => (Alu::ShiftLeft, FlagUse::Sets),
        Function::ScalarBits(BitOp::Shr, Width::B32) => (Alu::ShiftRight, FlagUse::Sets),
        Function::ScalarBits(BitOp::ClearBit, Width::B32) => (Alu::ClearBit, FlagUse::Keeps),
        Function::ScalarBits(BitOp::IsSet, Width::B32) => (Alu::TestBit, FlagUse::Compares),
        Function::CompareIntegers(
            Test::Is(Relation::LessOrGreater) | Test::IsNot(Relation::Equal),
            Integer::U32,
        ) => (Alu::Bitwise(TruthTable::XOR), FlagUse::Compares),
        _ => return None,
    })
}

/// With whether its sources are reversed.
fn vector(function: Function) -> Option<(Alu, bool)> {
    Some(match function {
        Function::Integer(IntegerOp::Add, Integer::U32) | Function::Vector(VectorOp::AddCarryOut) => {
            (Alu::Add, false)
        }
        Function::Integer(IntegerOp::Sub, Integer::U32) | Function::Vector(VectorOp::SubBorrowOut) => {
            (Alu::Subtract, false)
        }
        Function::Integer(IntegerOp::SubRev, Integer::U32) | Function::Vector(VectorOp::SubRevBorrowOut) => {
            (Alu::Subtract, true)
        }
        Function::Vector(VectorOp::MadU24) => (Alu::MultiplyAdd24, false),
        Function::Integer(IntegerOp::ShlRev, Integer::U32) => (Alu::ShiftLeft, true),
        Function::Integer(IntegerOp::ShrRev, Integer::U32) => (Alu::ShiftRight, true),
        Function::Logic(Logic::And, Width::B32) => (Alu::Bitwise(TruthTable::AND), false),
        Function::Logic(Logic::Or, Width::B32) => (Alu::Bitwise(TruthTable::OR), false),
        Function::Logic(Logic::Xor, Width::B32) => (Alu::Bitwise(TruthTable::XOR), false),
        _ => return None,
    })
}

/// Adds [`Opcode::form`], and the semantics of an access that has one.
pub(super) fn with_form(name: &str, op: Option<Op>, mut opcode: Opcode) -> Opcode {
    let form = if let Some((semantics, mode)) = access(name, op) {
        opcode.semantics = semantics;
        mode
    } else if opcode.traits.contains(Traits::MATRIX) {
        let stem = name.trim_end_matches("_e64");
        stem.trim_end_matches("_vgprcd").trim_end_matches("_mac").len()..stem.len()
    } else {
        name.trim_end_matches(TERMINATOR).len()..name.len()
    };
    Opcode { form: [form.start, form.end].map(|at| at as u8), ..opcode }
}

/// Each addressing mode of a family by its suffix, with whether it has a VGPR and an SGPR.
const BUFFER_MODES: &[(&str, bool, bool)] = &[("_OFFEN", true, true), ("_OFFSET", false, true)];
const SCRATCH_MODES: &[(&str, bool, bool)] =
    &[("_SADDR", false, true), ("_SVS", true, true), ("_ST", false, false), ("", true, false)];

/// A load or a store that frame lowering may make or rewrite, and where its name has the addressing mode.
fn access(name: &str, op: Option<Op>) -> Option<(Semantics, Range<usize>)> {
    let head = name.trim_end_matches("_t16");
    let (family, rest) = head.split_once('_').filter(|_| !name.contains("_LDS"))?;
    let (direction, rest) = rest.split_once('_')?;
    let modes =
        [("BUFFER", BUFFER_MODES), ("SCRATCH", SCRATCH_MODES)].into_iter().find(|it| it.0 == family)?.1;
    let &(suffix, has_vgpr, has_sgpr) = modes.iter().find(|it| rest.ends_with(it.0))?;
    let is_store = [("LOAD", false), ("STORE", true)].into_iter().find(|it| it.0 == direction)?.1;
    // Only the true 16-bit forms name half of a register.
    let plain_bytes = match (op.and_then(|it| it.memory()?.data), head != name) {
        (Some(Data::Bytes { count: count @ 4.., .. }), false)
        | (Some(Data::Bytes { count: count @ 2, .. }), true) => Some(count),
        _ => None,
    };
    let mode = Addressing { has_descriptor: family == "BUFFER", has_vgpr, has_sgpr };
    Some((Semantics::Access { mode, is_store, plain_bytes }, head.len() - suffix.len()..head.len()))
}
