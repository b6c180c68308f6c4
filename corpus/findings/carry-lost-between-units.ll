; replay: wavecheck check corpus/findings/carry-lost-between-units.ll --stage execution -- -mcpu=gfx950
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 < %s
;
; Input:  %x = 3; %low = 4; %high = 4; exec = 0x4
; Right:  -73786976294838206465 (0xfffffffffffffffbffffffffffffffff), in lane 2
; Wrong:  @f returns -55340232221128654849 (0xfffffffffffffffcffffffffffffffff)
; Pass:   amdgpu-isel
; Cause:  The low half is uniform and the high half is not. `s_subb_u32` leaves the borrow in scc, and the
;         `v_subb_co_u32` after it reads vcc, which nothing has written.
; Report: none known

define i128 @f(i128 inreg %x, i64 inreg %low, i64 %high) {
  %wide_low = zext i64 %low to i128
  %wide_high = zext i64 %high to i128
  %shifted = shl i128 %wide_high, 64
  %y = or i128 %shifted, %wide_low
  %r = sub i128 %x, %y
  ret i128 %r
}
