; replay: wavecheck check corpus/findings/negation-moved-into-legacy-product.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 3.0 (0x40400000); %y = 0.0 (0x0); exec = 0x8
; Right:  -0.0 (0x80000000), in lane 3
; Wrong:  @f returns 0.0 (0x0)
; Pass:   amdgpu-isel
; Cause:  The negation becomes the modifier in `v_mul_legacy_f32 v0, v0, -v1`, which gives +0 for a zero operand of
;         either sign.
; Report: none known

define float @f(float %x, float %y) {
  %product = call float @llvm.amdgcn.fmul.legacy(float %x, float %y)
  %r = fneg float %product
  ret float %r
}
