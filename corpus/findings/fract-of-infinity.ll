; replay: wavecheck check corpus/findings/fract-of-infinity.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = -inf (0xff800000); exec = 0x4000000000000000
; Right:  0.99999994 (0x3f7fffff), in lane 62
; Wrong:  @f returns NaN (0xffc00000)
; Pass:   amdgpu-codegenprepare
; Cause:  All becomes `v_fract_f32`, which gives a NaN for an infinity. In the IR the difference is a NaN too, but
;         `minnum` then gives its other operand.
; Report: https://github.com/llvm/llvm-project/pull/219515

define float @f(float %x) {
  %floor = call float @llvm.floor.f32(float %x)
  %part = fsub float %x, %floor
  %below_one = call float @llvm.minnum.f32(float %part, float 0x3FEFFFFFE0000000)
  %is_nan = fcmp uno float %x, 0.0
  %r = select i1 %is_nan, float %x, float %below_one
  ret float %r
}
