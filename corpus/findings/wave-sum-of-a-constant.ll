; replay: wavecheck check corpus/findings/wave-sum-of-a-constant.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  exec = 0x6
; Right:  6, in lane 1
; Wrong:  @f returns 3
; Pass:   early-cse, through the constant folder
; Cause:  The reduction of a constant becomes `v_mov_b32 v0, 3`, whatever the number of active lanes. `xor` fares the
;         same.
; Report: https://github.com/llvm/llvm-project/pull/193142

define i32 @f() {
  %r = call i32 @llvm.amdgcn.wave.reduce.add.i32(i32 3, i32 0)
  ret i32 %r
}
