; replay: wavecheck check corpus/findings/unsigned-division-counts-sign-bits.ll --stage execution -- -mcpu=gfx1100 -O0
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 < %s
;
; Input:  %x = -32768 (0x8000); %y = 4; exec = 0x2
; Right:  1073733632 (0x3fffe000), in lane 1
; Wrong:  @f returns 24576 (0x6000)
; Pass:   amdgpu-isel
; Cause:  Both operands have 17 sign bits, so the division goes through floats and ends in `v_and_b32` with 0x7fff. As
;         unsigned numbers they have all 32 bits.
; Report: https://github.com/llvm/llvm-project/pull/196418

define i32 @f(i16 %x, i16 %y) {
  %a = sext i16 %x to i32
  %b = sext i16 %y to i32
  %r = udiv i32 %a, %b
  ret i32 %r
}
