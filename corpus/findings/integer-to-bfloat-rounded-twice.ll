; replay: wavecheck check corpus/findings/integer-to-bfloat-rounded-twice.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  %x = 1; exec = 0x2
; Right:  16908288.0 (0x4b81), in lane 1
; Wrong:  @f returns 16777216.0 (0x4b80)
; Pass:   amdgpu-isel
; Cause:  `v_cvt_f32_u32` rounds 0x1010001 down to the middle between two bfloats, and the tie then goes to the even
;         one. `llvm.fma.bf16` is rounded twice in the same way.
; Report: none known

define bfloat @f(i32 %x) {
  %low = and i32 %x, 1
  %whole = or i32 %low, 16842752
  %r = uitofp i32 %whole to bfloat
  ret bfloat %r
}
