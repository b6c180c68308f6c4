; replay: wavecheck check corpus/findings/permlane64-sunk-into-a-branch.ll --stage execution -- -mcpu=gfx1100 -mattr=+wavefrontsize64
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64 < %s
;
; Input:  a workgroup of 64,1,1
; Right:  132 (0x84), in work item 0
; Wrong:  @f leaves 32 (0x20) at %out+0
; Pass:   machine-sink
; Cause:  `v_permlane64_b32` and the addition before it sink into %first, where lane 32 is inactive and so never adds.
; Report: https://github.com/llvm/llvm-project/issues/144423

define amdgpu_kernel void @f(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = add i32 %id, 100
  %opposite = call i32 @llvm.amdgcn.permlane64.i32(i32 %own)
  %is_first = icmp eq i32 %id, 0
  br i1 %is_first, label %first, label %done
first:
  store i32 %opposite, ptr addrspace(1) %out
  br label %done
done:
  ret void
}
