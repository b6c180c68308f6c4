; replay: wavecheck check corpus/findings/bfloat-vector-returned-unpacked.ll --stage execution -- -mcpu=gfx90a -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -global-isel < %s
;
; Input:  %x = <1.0 (0x3f80), -3.0 (0xc040), -1.0 (0xbf80), -2.0 (0xc000)>; exec = 0x2
; Right:  -1.0 (0xbf80), in lane 1
; Wrong:  @f returns -3.0 (0xc040) in element 2
; Pass:   irtranslator
; Cause:  The result has two registers, and gets elements 0 and 1 each extended to a whole one: `v_lshrrev_b32 v1, 16,
;         v0`. Arguments, and the other selector, have two to a register.
; Report: none known

define <4 x bfloat> @f(<4 x bfloat> %x) {
  ret <4 x bfloat> %x
}
