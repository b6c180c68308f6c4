; replay: wavecheck check corpus/findings/zero-minus-x-taken-for-negation.ll --stage execution -- -mcpu=gfx900
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s
;
; Input:  %x = 0.0 (0x0); %y = 1.0 (0x3f800000); exec = 0x1
; Right:  0.0 (0x0), in lane 0
; Wrong:  @f returns -0.0 (0x80000000)
; Pass:   amdgpu-isel
; Cause:  The subtraction becomes the modifier in `v_mul_f32 v0, -v0, v1`. That is right for -0 - x, but 0 - 0 is +0,
;         and there is no `nsz`.
; Report: none known

define float @f(float %x, float %y) {
  %less = fsub float 0.0, %x
  %r = fmul float %less, %y
  ret float %r
}
