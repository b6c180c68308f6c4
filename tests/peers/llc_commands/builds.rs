//! What `verify` and `alloc` build of LLVM IR.

use super::{Folder, kernel_for};

/// An llc that turns `xor` into `and` when it resumes from MIR, as a wrong allocation might change a result.
const SPOILING_LLC: &str =
    "case \"$*\" in *-x=mir*) sed s/V_XOR_B32/V_AND_B32/ ;; *) cat ;; esac | llc-22 \"$@\"";
const ASSEMBLY: &str = "
define void @with_assembly() noinline \"target-cpu\"=\"gfx1100\" {
  call void asm sideeffect \"s_nop 0\", \"\"()
  ret void
}";

#[test]
fn only_a_kernel_that_reaches_inline_assembly_is_excused_and_that_is_no_pass() {
    let plain = kernel_for("gfx1100");
    let calling = plain.replace("  ret void", "  call void @with_assembly()\n  ret void") + ASSEMBLY;
    let folder = Folder::with(&[
        ("comment.ll", &format!("; no asm here\n{plain}")),
        ("elsewhere.ll", &(plain.clone() + ASSEMBLY)),
        ("calling.ll", &calling),
    ])
    .with_llc(SPOILING_LLC);
    folder.says("verify comment.ll --llc ./llc", 1, "different-stores");
    folder.says("verify elsewhere.ll --llc ./llc", 1, "different-stores");
    folder.says("verify calling.ll --llc ./llc", 3, "the kernel reaches inline assembly");
    folder.says("verify calling.ll", 0, "1 of 1 kernel compared");
}

#[test]
fn a_kernel_that_stores_an_undefined_value_has_no_fault() {
    let ir = r#"
        define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) "target-cpu"="gfx1100" {
          %any = freeze <2 x i32> poison
          %at = load <2 x i32>, ptr addrspace(1) %in
          %zero = icmp eq <2 x i32> %at, zeroinitializer
          %chosen = select <2 x i1> %zero, <2 x i32> splat (i32 7), <2 x i32> %any
          store <2 x i32> %chosen, ptr addrspace(1) %out
          ret void
        }"#;
    Folder::with(&[("k.ll", ir)]).says("verify k.ll", 3, "so do LLVM's own builds with two allocators");
}

#[test]
fn a_missing_wait_is_found_in_a_function_that_no_kernel_runs() {
    let ir = r#"
        define i32 @load(ptr addrspace(1) %p) "target-cpu"="gfx1100" {
          %x = call i32 asm "global_load_b32 $0, $1, offWAIT", "=&v,v"(ptr addrspace(1) %p)
          %y = add i32 %x, 1
          ret i32 %y
        }"#;
    let folder = Folder::with(&[
        ("hasty.ll", &ir.replace("WAIT", "")),
        ("right.ll", &ir.replace("WAIT", r"\0As_waitcnt vmcnt(0)")),
    ]);
    folder.says("verify hasty.ll", 1, "missing-wait");
    folder.says("verify right.ll", 0, "0 of 0 kernels compared");
}

#[test]
fn an_llc_that_cannot_resume_at_all_is_no_fault_of_the_allocation() {
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx900"))])
        .with_llc("case \"$*\" in *-x=mir*) exit 1 ;; esac; exec llc-22 \"$@\"");
    folder.says("verify k.ll --llc ./llc", 3, "cannot resume from its own allocation either");
}

const GROUP_IDS: &str = r#"
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %group
  %value = add i32 %group, 10
  store i32 %value, ptr addrspace(1) %at
  ret void
}"#;

#[test]
fn the_manuals_recipe_builds_a_kernel_that_finds_its_workgroup_id() {
    let folder = Folder::with(&[("k.ll", GROUP_IDS)]);
    for gpu in ["gfx1100", "gfx1102", "gfx900", "gfx942", "gfx1201"] {
        folder.run_other(&format!("llc-22 -mcpu={gpu} -stop-before=greedy k.ll -o before.mir"));
        folder.run("alloc before.mir -o after.mir").success();
        folder.run_other(&format!(
            "llc-22 -mcpu={gpu} -start-after=virtregrewriter,2 after.mir -filetype=obj -o k.o"
        ));
        folder.run_other("ld.lld-22 -shared k.o -o k.hsaco");
        folder.says("run k.hsaco --grid 3 --group 1 --arg i32[3]", 0, "i32[3]=10,11,12");
    }
}

#[test]
fn alloc_writes_no_mir_from_which_llc_would_build_a_wrong_kernel() {
    let folder = Folder::with(&[("k.ll", GROUP_IDS)]);
    folder.run_other("llc-19 -mcpu=gfx1100 -stop-before=greedy k.ll -o before.mir");
    folder.says("alloc before.mir -o after.mir", 3, "workgroup ids in the wrong SGPRs");
    assert!(!folder.has("after.mir"));
    folder.says("verify k.ll --target gfx1100 --llc llc-19", 0, "1 of 1 kernel compared");
}
