; replay: wavecheck check corpus/findings/hoisted-phi-loses-an-edge.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %key = 1; i32 at %in+0 = 2; i32 at %in+4 = 1; i32 at %in+8 = 4; i32 at %in+12 = 0; a workgroup of 1,1,1
; Right:  2, in work item 0
; Wrong:  @f leaves 9 at %out+0
; Pass:   structurizecfg
; Cause:  The elements of %x are hoisted above the switch, and the phi in %join gives way to one in an earlier flow
;         block. That has them only on the edge from %first, so the case that goes straight to %second gets the
;         default's constants.
; Report: none known. https://github.com/llvm/llvm-project/pull/183792 fixes another fault of the same hoisting.

define amdgpu_kernel void @f(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %key) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %id
  %x = load <4 x i32>, ptr addrspace(1) %from
  switch i32 %key, label %join [
    i32 0, label %first
    i32 1, label %second
    i32 2, label %first
  ]
first:
  %is_low = icmp ult i32 %id, 5
  br i1 %is_low, label %low, label %both
low:
  br label %both
both:
  br label %second
second:
  br label %join
join:
  %r = phi <4 x i32> [ <i32 9, i32 8, i32 7, i32 6>, %entry ], [ %x, %second ]
  %to = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 %id
  store <4 x i32> %r, ptr addrspace(1) %to
  ret void
}
