; replay: wavecheck check corpus/findings/mixed-product-gains-a-zero.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = 0.0 (0x0); %y = -4.0 (0xc0800000); exec = 0x80000
; Right:  -0.0 (0x8000), in lane 19
; Wrong:  @f returns 0.0 (0x0)
; Pass:   amdgpu-isel
; Cause:  Both instructions become `v_fma_mixlo_f16 v0, v0, v1, 0`, and -0 + 0 is +0. The addend must be -0.
; Report: https://github.com/llvm/llvm-project/pull/214544

define half @f(float %x, float %y) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul float %x, %y
  %r = fptrunc float %product to half
  ret half %r
}
