; replay: wavecheck check corpus/findings/exponent-folded-in-32-bits.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  exec = 0x2
; Right:  0.0, in lane 1
; Wrong:  @f returns 2.0 (0x40000000)
; Pass:   early-cse
; Cause:  The constant folder cuts the exponent of `llvm.ldexp` to an `int`, and so takes this one for 0.
; Report: none known

define float @f() {
  %r = call float @llvm.ldexp.f32.i64(float 2.0, i64 -4294967296)
  ret float %r
}
