; replay: wavecheck check corpus/findings/minimum-drops-one-nan.ll --stage execution -- -mcpu=gfx942 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -global-isel < %s
;
; Input:  %x = 4.0; %y = NaN; exec = 0x100
; Right:  a NaN, in lane 8
; Wrong:  @f returns 16.0 (0x41800000)
; Pass:   legalizer
; Cause:  `G_FMINIMUM` becomes a bare `G_FMINNUM_IEEE` if just one operand is never a NaN.
; Report: none known

define float @f(float %x, float %y) {
  %square = fmul nnan float %x, %x
  %r = call float @llvm.minimum.f32(float %square, float %y)
  ret float %r
}
