; replay: wavecheck check corpus/findings/sign-lost-in-a-byte-permute.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  %x = -2; %y = 3; exec = 0x4
; Right:  -1, in lane 2
; Wrong:  @f returns 1023 (0x3ff)
; Pass:   amdgpu-isel
; Cause:  All becomes `v_perm_b32` with the selector 0x2010007, which takes the upper three bytes from %y alone. They
;         must also have the sign of %x.
; Report: https://github.com/llvm/llvm-project/pull/198708

define i32 @f(i32 %x, i32 %y) {
  %low = ashr i32 %x, 24
  %high = shl i32 %y, 8
  %r = or i32 %low, %high
  ret i32 %r
}
