; replay: wavecheck check corpus/findings/conversion-to-i1-does-not-truncate.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = 1.9587402 (0x3ffab800); exec = 0x10
; Right:  true, in lane 4
; Wrong:  @f returns false
; Pass:   amdgpu-isel
; Cause:  The conversion is `v_cmp_eq_f32 1.0`, but every number from 1 to below 2 truncates to 1. `fptosi` compares
;         with -1 in the same way.
; Report: none known. https://github.com/llvm/llvm-project/pull/200718 fixes its like for NVPTX.

define i1 @f(float %x) {
  %r = fptoui float %x to i1
  ret i1 %r
}
