; replay: wavecheck check corpus/findings/compare-mask-has-inactive-lanes.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = 1; %y = 4; a workgroup of 1,1,1
; Right:  1, in work item 0
; Wrong:  @f leaves -1 at %out+0
; Pass:   amdgpu-isel
; Cause:  The mask is the `s_and_b32` of two `s_cselect_b32 -1, 0`, and is never cut down to exec.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %low = icmp ult i32 %x, 5
  %high = icmp ugt i32 %y, 2
  %both = and i1 %low, %high
  %r = call i32 @llvm.amdgcn.icmp.i32.i1(i1 %both, i1 false, i32 33)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
