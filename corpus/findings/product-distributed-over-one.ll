; replay: wavecheck check corpus/findings/product-distributed-over-one.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 0.0 (0x0); %y = -2.0 (0xc0000000); exec = 0x800
; Right:  -0.0 (0x80000000), in lane 11
; Wrong:  @f returns 0.0 (0x0)
; Pass:   amdgpu-isel
; Cause:  Both instructions become `v_fmac_f32 v0, v1, v0`. For x = 0 and y below -1 that is -0 + 0, where the product
;         is -0. `contract` allows one rounding fewer, and no other sign of zero.
; Report: none known

define float @f(float %x, float %y) {
  %sum = fadd contract ninf float %y, 1.0
  %r = fmul contract ninf float %sum, %x
  ret float %r
}
