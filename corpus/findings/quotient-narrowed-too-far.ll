; replay: wavecheck check corpus/findings/quotient-narrowed-too-far.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = -2147483648 (0x80000000); %y = -1; exec = 0x100
; Right:  2147483648 (0x80000000), in lane 8
; Wrong:  @f returns -2147483648 (0xffffffff80000000)
; Pass:   amdgpu-codegenprepare
; Cause:  The operands have 33 sign bits, so the division is done in 32 bits and its result is extended. The quotient
;         of the least number and -1 needs one bit more. `i8` and `i24` operands fare the same.
; Report: https://github.com/llvm/llvm-project/pull/204469

define i64 @f(i32 %x, i32 %y) {
  %dividend = sext i32 %x to i64
  %divisor = sext i32 %y to i64
  %r = sdiv i64 %dividend, %divisor
  ret i64 %r
}
