; replay: wavecheck check corpus/findings/divergent-phi-in-an-sgpr.ll --stage execution -- -mcpu=gfx942 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -global-isel < %s
;
; Input:  %x = 1; %y = 2; a workgroup of 2,1,1
; Right:  1, in work item 1
; Wrong:  @f leaves 2 at %out+4
; Pass:   regbankselect
; Cause:  The phi gets the bank of its operands, which are uniform. `s_mul_i32 s0` then changes it for all lanes if
;         any takes the branch. A value that leaves a divergent loop fares the same.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %x, i32 %y) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %is_first = icmp eq i32 %id, 0
  br i1 %is_first, label %first, label %join
first:
  %quotient = mul i32 %x, %y
  br label %join
join:
  %r = phi i32 [ %x, %entry ], [ %quotient, %first ]
  store i32 %r, ptr addrspace(1) %place
  ret void
}
