; replay: wavecheck check corpus/findings/five-comparisons-give-zero.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = <1, 2, 2, 1, 1>; %y = <3, 4, 4, 3, 3>; exec = 0x2
; Right:  -1, in lane 1
; Wrong:  @f returns 0 in element 0
; Pass:   amdgpu-isel
; Cause:  No comparison is left: each element is a `v_mov_b32` of 0.
; Report: none known

define <5 x i32> @f(<5 x i64> %x, <5 x i64> %y) {
  %r = call <5 x i32> @llvm.ucmp.v5i32.v5i64(<5 x i64> %x, <5 x i64> %y)
  ret <5 x i32> %r
}
