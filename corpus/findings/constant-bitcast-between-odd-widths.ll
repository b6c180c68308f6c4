; replay: wavecheck check corpus/findings/constant-bitcast-between-odd-widths.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  none
; Right:  17 (0x11) in element 0
; Wrong:  @f returns 1 in element 0
; Pass:   early-cse, through the constant folder
; Cause:  Each result is `v_mov_b32` of 1, which is one element of the source. Neither width divides the other, so an
;         element of the result needs bits of two or three.
; Report: none known

define <4 x i7> @f() {
  %r = bitcast <7 x i4> splat (i4 1) to <4 x i7>
  ret <4 x i7> %r
}
