//! The operation that each intrinsic stands for.

use crate::cast::Cast;
use crate::float::{Elementary, FloatOp, Nans, Rounding};
use crate::integer::{IntegerOp, Ring, Sign};
use crate::{BufferForm, Cross, Elementwise, Operation, Query, Transfer, Update};

/// A name, and then the same with one type after another taken off its end: `fma.v2f32` and `fma`.
pub fn stems(name: &str) -> impl Iterator<Item = &str> {
    let is_type = |word: &str| {
        let digits = word.trim_start_matches("bf").trim_start_matches(['v', 'i', 'f', 'p']);
        digits.len() < word.len() && digits.starts_with(|it: char| it.is_ascii_digit())
    };
    std::iter::successors(Some(name), move |name| {
        name.rsplit_once('.').filter(|it| is_type(it.1)).map(|it| it.0)
    })
}

/// `name` is what follows `llvm.`, and `words` are the call's metadata strings, such as `round.upward`.
pub fn operation(name: &str, words: &[String]) -> Operation {
    let known = match name.strip_prefix("amdgcn.") {
        Some(name) if name.starts_with("mfma.") || name.starts_with("wmma.") => {
            Some(Operation::Matrix(name.to_owned()))
        }
        Some(name) => {
            Some(stems(name).find_map(amdgcn).unwrap_or_else(|| Operation::Instruction(name.to_owned())))
        }
        None => stems(name).find_map(|name| generic(name, words)),
    };
    known.unwrap_or_else(|| Operation::Unsupported(format!("llvm.{}", stems(name).last().unwrap_or(name))))
}

/// An instruction of two operands, or a conversion, by its opcode.
pub fn instruction(opcode: &str) -> Option<Elementwise> {
    use Elementwise::{Cast as Convert, Float, Integer};
    Some(match opcode {
        "add" => Integer(IntegerOp::Wrapping(Ring::Add)),
        "sub" => Integer(IntegerOp::Wrapping(Ring::Sub)),
        "mul" => Integer(IntegerOp::Wrapping(Ring::Mul)),
        "shl" => Integer(IntegerOp::Wrapping(Ring::Shl)),
        "udiv" => Integer(IntegerOp::Div(Sign::Unsigned)),
        "sdiv" => Integer(IntegerOp::Div(Sign::Signed)),
        "urem" => Integer(IntegerOp::Rem(Sign::Unsigned)),
        "srem" => Integer(IntegerOp::Rem(Sign::Signed)),
        "lshr" => Integer(IntegerOp::Shr(Sign::Unsigned)),
        "ashr" => Integer(IntegerOp::Shr(Sign::Signed)),
        "and" => Integer(IntegerOp::And),
        "or" => Integer(IntegerOp::Or),
        "xor" => Integer(IntegerOp::Xor),
        "fadd" => Float(FloatOp::Add),
        "fsub" => Float(FloatOp::Sub),
        "fmul" => Float(FloatOp::Mul),
        "fdiv" => Float(FloatOp::Div),
        "frem" => Float(FloatOp::Rem),
        "trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" => Convert(Cast::Resize(Sign::Unsigned)),
        "sext" => Convert(Cast::Resize(Sign::Signed)),
        "fpext" | "fptrunc" => Convert(Cast::Refloat(Rounding::NearestEven)),
        "uitofp" => Convert(Cast::ToFloat(Sign::Unsigned)),
        "sitofp" => Convert(Cast::ToFloat(Sign::Signed)),
        "fptoui" => Convert(Cast::ToInteger(Sign::Unsigned, Rounding::TowardZero)),
        "fptosi" => Convert(Cast::ToInteger(Sign::Signed, Rounding::TowardZero)),
        "addrspacecast" => Convert(Cast::AddressSpace),
        _ => return None,
    })
}

/// By its name in `atomicrmw`, or in a buffer intrinsic.
pub fn update(name: &str) -> Option<Update> {
    Some(match name {
        "xchg" | "swap" => Update::Exchange,
        "nand" => Update::Integer(IntegerOp::Nand),
        "min" => Update::Integer(IntegerOp::Min(Sign::Signed)),
        "max" => Update::Integer(IntegerOp::Max(Sign::Signed)),
        "uinc_wrap" | "inc" => Update::Integer(IntegerOp::IncrementWrap),
        "udec_wrap" | "dec" => Update::Integer(IntegerOp::DecrementWrap),
        "usub_cond" => Update::Integer(IntegerOp::ConditionalSub),
        "usub_sat" => Update::Integer(IntegerOp::Saturating(Ring::Sub, Sign::Unsigned)),
        _ => match folding(name)? {
            Elementwise::Integer(op) => Update::Integer(op),
            Elementwise::Float(op) => Update::Float(op),
            _ => return None,
        },
    })
}

/// An operation by the name that reductions and atomics have for it.
fn folding(name: &str) -> Option<Elementwise> {
    let float = float(match name {
        "fmin" => "minnum",
        "fmax" => "maxnum",
        _ => name.strip_prefix('f').unwrap_or_default(),
    });
    instruction(name).or(integer(name).map(Elementwise::Integer)).or(float.map(Elementwise::Float))
}

/// The sign that a name starts with, and the rest of it.
fn sign_of(name: &str) -> Option<(Sign, &str)> {
    name.strip_prefix('s')
        .map(|it| (Sign::Signed, it))
        .or(name.strip_prefix('u').map(|it| (Sign::Unsigned, it)))
}

fn ring(name: &str) -> Option<Ring> {
    if let Elementwise::Integer(IntegerOp::Wrapping(ring)) = instruction(name)? { Some(ring) } else { None }
}

fn integer(name: &str) -> Option<IntegerOp> {
    Some(match name {
        "abs" => IntegerOp::Abs,
        "ctlz" => IntegerOp::LeadingZeros,
        "cttz" => IntegerOp::TrailingZeros,
        "ctpop" => IntegerOp::CountOnes,
        "bswap" => IntegerOp::SwapBytes,
        "bitreverse" => IntegerOp::ReverseBits,
        "fshl" => IntegerOp::FunnelLeft,
        "fshr" => IntegerOp::FunnelRight,
        "ptrmask" => IntegerOp::And,
        _ => match sign_of(name)? {
            (sign, "min") => IntegerOp::Min(sign),
            (sign, "max") => IntegerOp::Max(sign),
            (sign, "cmp") => IntegerOp::ThreeWay(sign),
            (sign, rest) => IntegerOp::Saturating(ring(rest.strip_suffix(".sat")?)?, sign),
        },
    })
}

fn float(name: &str) -> Option<FloatOp> {
    Some(match name {
        "fabs" => FloatOp::Abs,
        "copysign" => FloatOp::CopySign,
        "fma" => FloatOp::Fma,
        "fmuladd" => FloatOp::MulAdd,
        "sqrt" => FloatOp::Sqrt,
        "minnum" => FloatOp::Min(Nans::Signalling),
        "maxnum" => FloatOp::Max(Nans::Signalling),
        "minimum" => FloatOp::Min(Nans::All),
        "maximum" => FloatOp::Max(Nans::All),
        "minimumnum" => FloatOp::Min(Nans::None),
        "maximumnum" => FloatOp::Max(Nans::None),
        "floor" => FloatOp::Integral(Rounding::Down),
        "ceil" => FloatOp::Integral(Rounding::Up),
        "trunc" => FloatOp::Integral(Rounding::TowardZero),
        "round" => FloatOp::Integral(Rounding::NearestAway),
        "rint" | "nearbyint" | "roundeven" => FloatOp::Integral(Rounding::NearestEven),
        "canonicalize" => FloatOp::Canonicalize,
        "ldexp" => FloatOp::Ldexp,
        "is.fpclass" => FloatOp::IsClass,
        "exp" => FloatOp::Elementary(Elementary::Exp),
        "exp2" => FloatOp::Elementary(Elementary::Exp2),
        "exp10" => FloatOp::Elementary(Elementary::Exp10),
        "log" => FloatOp::Elementary(Elementary::Log),
        "log2" => FloatOp::Elementary(Elementary::Log2),
        "log10" => FloatOp::Elementary(Elementary::Log10),
        "sin" => FloatOp::Elementary(Elementary::Sin),
        "cos" => FloatOp::Elementary(Elementary::Cos),
        "pow" => FloatOp::Elementary(Elementary::Pow),
        _ => return None,
    })
}

fn generic(name: &str, words: &[String]) -> Option<Operation> {
    let rounding = words.iter().find_map(|word| word.strip_prefix("round."));
    let cast = |cast| Operation::Elementwise(Elementwise::Cast(cast));
    if let Some(name) = name.strip_prefix("experimental.constrained.") {
        // The argument is a promise about the mode, which here is always the default.
        let function = float(name).map(Elementwise::Float).or(instruction(name));
        return function
            .filter(|_| matches!(rounding, None | Some("tonearest" | "dynamic")))
            .map(Operation::Elementwise);
    }
    if let Some(name) = name.strip_prefix("vector.reduce.") {
        return folding(name).map(Operation::Reduce);
    }
    if let Some((sign, name)) = name.strip_suffix(".with.overflow").and_then(sign_of) {
        let both = [IntegerOp::Wrapping(ring(name)?), IntegerOp::Overflows(ring(name)?, sign)];
        return Some(Operation::Pair(both.map(Elementwise::Integer)));
    }
    Some(match name {
        "frexp" => Operation::Pair([FloatOp::Mantissa, FloatOp::Exponent].map(Elementwise::Float)),
        "fptosi.sat" => cast(Cast::ToSaturatedInteger(Sign::Signed)),
        "fptoui.sat" => cast(Cast::ToSaturatedInteger(Sign::Unsigned)),
        "lround" | "llround" => cast(Cast::ToInteger(Sign::Signed, Rounding::NearestAway)),
        "lrint" | "llrint" => cast(Cast::ToInteger(Sign::Signed, Rounding::NearestEven)),
        "fptrunc.round" => cast(Cast::Refloat(match rounding? {
            "upward" => Rounding::Up,
            "downward" => Rounding::Down,
            "towardzero" => Rounding::TowardZero,
            "tonearest" => Rounding::NearestEven,
            _ => return None,
        })),
        "expect"
        | "expect.with.probability"
        | "arithmetic.fence"
        | "ssa.copy"
        | "launder.invariant.group"
        | "strip.invariant.group" => Operation::Elementwise(Elementwise::Copy),
        "memcpy" | "memcpy.inline" => Operation::CopyMemory { may_overlap: false },
        "memmove" => Operation::CopyMemory { may_overlap: true },
        "memset" | "memset.inline" => Operation::SetMemory,
        "masked.load" => Operation::MaskedLoad,
        "masked.store" => Operation::MaskedStore,
        "lifetime.start" | "lifetime.end" => Operation::Lifetime,
        "stackrestore" => Operation::RestoreStack,
        "assume" => Operation::Assume,
        "dbg.value"
        | "dbg.declare"
        | "dbg.label"
        | "dbg.assign"
        | "donothing"
        | "sideeffect"
        | "prefetch"
        | "experimental.noalias.scope.decl"
        | "invariant.start"
        | "invariant.end"
        | "is.constant"
        | "objectsize"
        | "stacksave"
        | "fake.use" => Operation::Nothing,
        _ => Operation::Elementwise(
            integer(name).map(Elementwise::Integer).or(float(name).map(Elementwise::Float))?,
        ),
    })
}

fn buffer(name: &str) -> Option<Operation> {
    let (form, rest) = match name.split_once('.')? {
        ("raw", rest) => (BufferForm::Raw, rest),
        ("struct", rest) => (BufferForm::Structured, rest),
        ("s", "buffer.load") => (BufferForm::Scalar, "buffer.load"),
        _ => return None,
    };
    let transfer =
        match rest.trim_start_matches("ptr.").trim_start_matches("atomic.").strip_prefix("buffer.")? {
            "load" => Transfer::Load,
            "store" => Transfer::Store,
            "atomic.cmpswap" => Transfer::CompareExchange,
            other => Transfer::Update(update(other.strip_prefix("atomic.")?)?),
        };
    Some(Operation::Buffer(transfer, form))
}

fn cross(name: &str) -> Option<Cross> {
    Some(match name {
        "ballot" => Cross::Ballot,
        "icmp" | "fcmp" => Cross::CompareBallot,
        "inverse.ballot" => Cross::InverseBallot,
        "readfirstlane" => Cross::ReadFirstLane,
        "readlane" => Cross::ReadLane,
        "writelane" => Cross::WriteLane,
        "update.dpp" => Cross::Dpp { has_old: true },
        "mov.dpp" => Cross::Dpp { has_old: false },
        "mov.dpp8" => Cross::Dpp8,
        "permlane16" | "permlanex16" | "permlane16.var" | "permlanex16.var" => {
            Cross::Permlane16 { crosses_rows: name.contains('x'), is_variable: name.ends_with("var") }
        }
        "permlane64" => Cross::Permlane64,
        "permlane16.swap" => Cross::PermlaneSwap(16),
        "permlane32.swap" => Cross::PermlaneSwap(32),
        "ds.swizzle" => Cross::Swizzle,
        "ds.bpermute" => Cross::BackwardPermute,
        _ => match update(name.strip_prefix("wave.reduce.").filter(|it| *it != "sub")?)? {
            Update::Integer(op) => Cross::Reduce(op),
            _ => return None,
        },
    })
}

fn amdgcn(name: &str) -> Option<Operation> {
    let axis = |stem| ["x", "y", "z"].iter().position(|it| name.strip_prefix(stem) == Some(it));
    let id = axis("workitem.id.").map(Query::ItemId).or(axis("workgroup.id.").map(Query::GroupId));
    // LLVM reads these as `atomicrmw`, or selects the same instruction.
    let atomic =
        ["atomic.", "ds.", "global.atomic.", "flat.atomic."].iter().find_map(|it| name.strip_prefix(it));
    let atomic = atomic.and_then(|it| update(it.trim_end_matches(".num"))).map(Transfer::Update);
    Some(match name {
        "wavefrontsize" => Operation::Query(Query::WaveSize),
        "wave.id" => Operation::Query(Query::WaveId),
        "dispatch.ptr" => Operation::Query(Query::DispatchPacket),
        "kernarg.segment.ptr" => Operation::Query(Query::Arguments),
        "implicitarg.ptr" => Operation::Query(Query::ImplicitArguments),
        "mbcnt.lo" | "mbcnt.hi" => Operation::Query(Query::LanesBelow { is_high: name.ends_with("hi") }),
        "is.shared" => Operation::Query(Query::IsShared),
        "is.private" => Operation::Query(Query::IsPrivate),
        "fmed3" => Operation::Elementwise(Elementwise::Float(FloatOp::Median)),
        "class" => Operation::Elementwise(Elementwise::Float(FloatOp::IsClass)),
        "ldexp" => Operation::Elementwise(Elementwise::Float(FloatOp::Ldexp)),
        "addrspacecast.nonnull" => Operation::Elementwise(Elementwise::Cast(Cast::AddressSpace)),
        "make.buffer.rsrc" => Operation::MakeBufferResource,
        "s.barrier" | "s.barrier.wait" => Operation::Barrier,
        "set.inactive" => Operation::SetInactive,
        "wwm" | "strict.wwm" => Operation::WholeWave,
        "wave.barrier" => Operation::WaveBarrier,
        "s.barrier.signal"
        | "sched.barrier"
        | "sched.group.barrier"
        | "iglp.opt"
        | "s.sleep"
        | "s.nop"
        | "s.setprio"
        | "s.waitcnt"
        | "s.wait.dscnt"
        | "s.wait.loadcnt"
        | "s.wait.storecnt"
        | "s.wait.kmcnt"
        | "s.dcache.inv"
        | "s.getpc"
        | "queue.ptr"
        | "dispatch.id"
        | "groupstaticsize" => Operation::Nothing,
        _ => (id.map(Operation::Query).or(cross(name).map(Operation::Cross)).or(buffer(name)))
            .or(atomic.map(|transfer| Operation::Access { transfer, align: 4 }))?,
    })
}
