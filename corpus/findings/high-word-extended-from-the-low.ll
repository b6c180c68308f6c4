; replay: wavecheck check corpus/findings/high-word-extended-from-the-low.ll --stage execution -- -mcpu=gfx1100 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel < %s
;
; Input:  %x = 2; exec = 0x2
; Right:  2, in lane 1
; Wrong:  @f returns 8589934594 (0x200000002)
; Pass:   regbankselect
; Cause:  `G_SEXT_INREG` of 44 bits is split, and the high word becomes `v_bfe_i32 v1, v0, 0, 12`. Its source must be
;         v1. Every signed operation on `i33` to `i63` in VGPRs has this.
; Report: none known

define i64 @f(i64 %x) {
  %up = shl i64 %x, 20
  %r = ashr i64 %up, 20
  ret i64 %r
}
