; replay: wavecheck check corpus/findings/ordered-compare-mask-takes-nan.ll --stage execution -- -mcpu=gfx1201
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 < %s
;
; Input:  %x = NaN (0xff800001); %y = 1.0 (0x3f800000); a workgroup of 1,1,1
; Right:  0, in work item 0
; Wrong:  @f leaves 1 at %out+0
; Pass:   amdgpu-isel
; Cause:  The predicate 6 is `one`, which needs `v_cmp_lg_f32`. The code has `v_cmp_neq_f32`, which holds for a NaN.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %out, float %x, float %y) {
  %r = call i32 @llvm.amdgcn.fcmp.i32.f32(float %x, float %y, i32 6)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
