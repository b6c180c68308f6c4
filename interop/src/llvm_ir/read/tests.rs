//! Small functions as text, each read and then interpreted in four lanes.

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_ir::interpret::{BufferAccess, Host, Launch, Liberties, Program, Reason};
use wavecheck_ir::memory::Place;
use wavecheck_ir::{BufferForm, Leaf, Scalar};

use super::read;

/// Memory holds the low byte of its address.
struct Counting;

impl Host for Counting {
    fn input(&mut self, place: Place, _: Leaf, _: u32) -> u128 {
        (place.address & 0xff).into()
    }

    fn instruction(&self, _: &str, _: &[(Leaf, u64)], _: Leaf) -> Option<Option<u64>> {
        None
    }

    fn buffer(&self, _: u128, _: BufferForm, _: [u32; 3], _: u64) -> BufferAccess {
        BufferAccess::Unclear
    }
}

const AROUND: &str = "%pair = type { i8, i32 }
    @table = addrspace(4) constant [2 x %pair] [%pair zeroinitializer, %pair { i8 1, i32 -7 }]
    @lds = addrspace(3) global [4 x i32] poison
    define i32 @twice(i32 %0) { %2 = shl i32 %0, 1  ret i32 %2 }";

/// What `body` returns in each lane, where `%x` is the lane's number.
fn results(body: &str) -> Result<Vec<Scalar>, Reason> {
    let module = read(&format!("define i32 @f(i32 %x) {{ entry: {body} }} {AROUND}"));
    let launch = Launch {
        wave: WaveSize::W32,
        group: [4, 1, 1],
        group_id: [0; 3],
        exec: LaneMask(!0),
        arguments: (0..4).map(|lane| vec![Scalar::Exact(lane)]).collect(),
        dispatch_packet: None,
        argument_block: None,
        implicit_arguments: None,
        read_only: Vec::new(),
        shared: 0..0,
        private: Vec::new(),
        permute_lanes: 32,
        step_limit: 1000,
    };
    let program = Program::new(&module, Liberties::default());
    let mut results = program.run(0, &launch, &mut Counting).map_err(|stop| stop.reason)?.results;
    results.sort_by_key(|it| it.0);
    Ok(results.into_iter().map(|it| it.1[0]).collect())
}

const EXCHANGE: &str = "%p = getelementptr i32, ptr addrspace(3) @lds, i32 %x  store i32 %x, ptr addrspace(3) %p  BARRIER
    %y = xor i32 %x, 1  %q = getelementptr i32, ptr addrspace(3) @lds, i32 %y  %r = load i32, ptr addrspace(3) %q  ret i32 %r";

#[test]
fn functions_give_what_the_language_reference_says() {
    let with_barrier = EXCHANGE.replace("BARRIER", "call void @llvm.amdgcn.s.barrier() #9");
    for (body, expected) in [
        ("%r = tail call noundef i32 @twice(i32 %x) nounwind ret i32 %r", [0, 2, 4, 6]),
        ("%r = load i32, ptr addrspace(4) getelementptr inbounds ([2 x %pair], ptr addrspace(4) @table, i64 0, i64 1, i32 1) ret i32 %r", [-7; 4]),
        ("%v = insertelement <2 x i16> <i16 poison, i16 1>, i16 2, i32 0  %r = bitcast <2 x i16> %v to i32  ret i32 %r", [0x10002; 4]),
        ("%f = uitofp i32 %x to float  %g = fmul float %f, 0x4004000000000000  %r = fptosi float %g to i32  ret i32 %r", [0, 2, 5, 7]),
        ("%s = call {i32, i1} @llvm.usub.with.overflow.i32(i32 %x, i32 2)  %o = extractvalue {i32, i1} %s, 1  %r = sext i1 %o to i32  ret i32 %r", [-1, -1, 0, 0]),
        ("%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 9, i32 %x, i32 273, i32 15, i32 15, i1 false)  ret i32 %r", [9, 0, 1, 2]),
        ("%b = bitcast bfloat -nan(0x3F) to i16  %r = sext i16 %b to i32  ret i32 %r", [-1; 4]),
        ("%r = bitcast float f0x3F22F983 to i32  ret i32 %r", [0x3f22_f983; 4]),
        (&with_barrier, [1, 0, 3, 2]),
        (
            "br label %loop  done: %b = call i32 @llvm.amdgcn.ballot.i32(i1 true)  %r = add i32 %b, %i  ret i32 %r
             loop: %i = phi i32 [0, %entry], [%j, %loop]  %j = add i32 %i, 1  %c = icmp eq i32 %i, %x  br i1 %c, label %done, label %loop",
            [15, 16, 17, 18],
        ),
    ] {
        assert_eq!(results(body), Ok(expected.map(|it: i32| Scalar::Exact((it as u32).into())).to_vec()), "{body}");
    }
}

#[test]
fn what_is_not_fixed_is_never_exact() {
    for (body, expected) in [
        ("%r = sub nuw i32 %x, 4  ret i32 %r", Scalar::Poison),
        ("%p = shl i32 %x, 32  %r = freeze i32 %p  ret i32 %r", Scalar::Unknown),
        (
            "%p = alloca i32, align 4, addrspace(5)  %r = load i32, ptr addrspace(5) %p  ret i32 %r",
            Scalar::Unknown,
        ),
        (
            "%r = atomicrmw add ptr addrspace(1) null, i32 1 syncscope(\"agent\") monotonic  ret i32 %r",
            Scalar::Unknown,
        ),
        ("%r = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 4)  ret i32 %r", Scalar::Unknown),
        ("%r = load i32, ptr addrspace(1) null, !range !{i32 1, i32 5}  ret i32 %r", Scalar::Poison),
    ] {
        assert_eq!(results(body), Ok(vec![expected; 4]), "{body}");
    }
}

#[test]
fn a_run_stops_where_it_could_say_nothing() {
    let without_barrier = EXCHANGE.replace("BARRIER", "");
    for (body, expected) in [
        ("%r = udiv i32 1, %x  ret i32 %r", "a division by zero"),
        ("br i1 poison, label %a, label %a  a: ret i32 0", "a branch on poison"),
        (
            "%p = getelementptr i64, ptr addrspace(3) @lds, i32 %x  store i8 0, ptr addrspace(3) %p  ret i32 0",
            "out of bounds",
        ),
        (&without_barrier, "a race"),
        ("br label %a  a: br label %a", "too long"),
        ("%r = call i32 @llvm.amdgcn.s.getreg(i32 1)  ret i32 %r", "llvm.amdgcn.s.getreg is not modelled"),
        ("%r = call i32 asm \"v_mov_b32 $0, 1\", \"=v\"()  ret i32 %r", "inline assembly is not modelled"),
        ("%r = trunc i256 1 to i32  ret i32 %r", "over 128 bits is not modelled"),
    ] {
        let reason = results(body).expect_err(body).to_string();
        assert!(reason.contains(expected), "{body}: {reason}");
    }
}

#[test]
fn a_module_that_is_cut_anywhere_is_read_without_a_panic() {
    let text = format!("define i32 @f(i32 %x) #0 {{ entry: {EXCHANGE} }} {AROUND} /* é */ attributes #0 = {{ #0 \"é\"=\"\\4\" }}").replace("BARRIER", "");
    let ends = (0..=text.len()).filter(|&it| text.is_char_boundary(it));
    assert_eq!(ends.map(|end| read(&text[..end]).symbols.len()).max(), Some(4));
}
