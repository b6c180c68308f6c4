; replay: wavecheck check corpus/findings/packed-negation-is-an-addition.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = <-1e-45 (0x80000001), NaN (0xff800001)>; exec = 0x4000000000
; Right:  NaN (0x7f800001), in lane 38
; Wrong:  @f returns NaN (0x7fc00001) in element 1
; Pass:   amdgpu-isel
; Cause:  The negation is `v_pk_add_f32` with both operands negated, which quiets a signalling NaN. `fneg` may change
;         only the sign bit.
; Report: https://github.com/llvm/llvm-project/pull/195585

define <2 x float> @f(<2 x float> %x) {
  %r = fneg <2 x float> %x
  ret <2 x float> %r
}
