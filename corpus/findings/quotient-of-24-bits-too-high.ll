; replay: wavecheck check corpus/findings/quotient-of-24-bits-too-high.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = -2; %y = 16777215 (0xffffff); exec = 0x80
; Right:  0, in lane 7
; Wrong:  @f returns 1
; Pass:   amdgpu-codegenprepare
; Cause:  The quotient is `v_trunc_f32` of a product with `v_rcp_iflag_f32`, which can round up to the next whole
;         number. The `v_addc_co_u32` after it only ever corrects upward. The model's reciprocal is correctly rounded.
; Report: https://github.com/llvm/llvm-project/pull/201186

define i32 @f(i32 %x, i32 %y) {
  %dividend = and i32 %x, 16777215
  %divisor = and i32 %y, 16777215
  %r = udiv i32 %dividend, %divisor
  ret i32 %r
}
