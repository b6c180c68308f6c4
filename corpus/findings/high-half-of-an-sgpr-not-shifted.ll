; replay: wavecheck check corpus/findings/high-half-of-an-sgpr-not-shifted.ll --stage execution -- -mcpu=gfx1100 -global-isel -O0
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -O0 < %s
;
; Input:  %x = <4, 2>; exec = 0x2
; Right:  2, in lane 1
; Wrong:  @f returns 4 in element 1
; Pass:   instruction-select
; Cause:  Both elements are `s_and_b32` of the same register with 0xffff. The one for element 1 lacks its shift.
; Report: none known

define <2 x i32> @f(<2 x i16> inreg %x) {
  %r = zext <2 x i16> %x to <2 x i32>
  ret <2 x i32> %r
}
