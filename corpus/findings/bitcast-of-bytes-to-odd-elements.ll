; replay: wavecheck check corpus/findings/bitcast-of-bytes-to-odd-elements.ll --stage execution -- -mcpu=gfx1100 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel < %s
;
; Input:  %x = <2, 2, 1>; exec = 0x2
; Right:  514 (0x202), in lane 1
; Wrong:  @f returns 2 in element 0
; Pass:   legalizer
; Cause:  Each element is a `v_and_b32` of one byte with 0xff. The third byte is never read.
; Report: none known

define <2 x i12> @f(<3 x i8> %x) {
  %cast = bitcast <3 x i8> %x to <2 x i12>
  ret <2 x i12> %cast
}
