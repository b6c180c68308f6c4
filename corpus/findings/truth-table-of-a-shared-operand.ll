; replay: wavecheck check corpus/findings/truth-table-of-a-shared-operand.ll --stage execution -- -mcpu=gfx950 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -global-isel < %s
;
; Input:  %x = 3; %y = 3; %z = 4; exec = 0x2
; Right:  -5, in lane 1
; Wrong:  @f returns 3
; Pass:   instruction-select
; Cause:  All becomes `v_bitop3_b32` with the table 0x44, which is y & ~z. The table of (~x | y) & ~z is 0x45.
; Report: none known

define i32 @f(i32 %x, i32 %y, i32 %z) {
  %not = xor i32 %x, -1
  %shared = or i32 %not, %y
  %other = xor i32 %shared, %z
  %r = and i32 %other, %shared
  ret i32 %r
}
