; replay: wavecheck check corpus/findings/or-with-ones-dropped.ll --stage execution -- -mcpu=gfx942 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -global-isel < %s
;
; Input:  %x = <0, 2>; exec = 0x2
; Right:  -1, in lane 1
; Wrong:  @f returns 0 in element 0
; Pass:   si-fold-operands
; Cause:  `v_or_b32` with -1 becomes a move, and the wrong operand is dropped: `v_mov_b32 v0, v0`.
; Report: https://github.com/llvm/llvm-project/pull/189655

define <2 x i32> @f(<2 x i32> %x) {
  %r = or <2 x i32> %x, <i32 -1, i32 256>
  ret <2 x i32> %r
}
