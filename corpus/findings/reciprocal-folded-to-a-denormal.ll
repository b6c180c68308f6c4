; replay: wavecheck check corpus/findings/reciprocal-folded-to-a-denormal.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  exec = 0x2
; Right:  0.0 (0x0), in lane 1
; Wrong:  @f returns 2.938736e-39 (0x200000)
; Pass:   amdgpu-isel
; Cause:  It is folded to the exact quotient, `v_mov_b32 v0, 0x200000`. The instruction that the intrinsic stands for
;         flushes that.
; Report: https://github.com/llvm/llvm-project/pull/203566

define float @f() {
  %r = call float @llvm.amdgcn.rcp.f32(float 0x47EFFFFFE0000000)
  ret float %r
}
