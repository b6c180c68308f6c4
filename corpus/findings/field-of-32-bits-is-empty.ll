; replay: wavecheck check corpus/findings/field-of-32-bits-is-empty.ll --stage execution -- -mcpu=gfx1201 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -global-isel < %s
;
; Input:  %x = 4643211215818981375 (0x406fffffffffffff); exec = 0x1
; Right:  1081081855 (0x406fffff), in lane 0
; Wrong:  @f returns 0
; Pass:   regbankselect
; Cause:  A `G_SBFX` of 64 bits is split into one of 32 that keeps the width 32. `v_bfe_i32` has five bits for the
;         width, so it gives 0.
; Report: none known

define i64 @f(i64 %x) {
  %down = lshr i64 %x, 32
  %high = trunc i64 %down to i32
  %r = sext i32 %high to i64
  ret i64 %r
}
