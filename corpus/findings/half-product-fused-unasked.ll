; replay: wavecheck check corpus/findings/half-product-fused-unasked.ll --stage execution -- -mcpu=gfx900
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s
;
; Input:  %x = -1.6425781 (0xbe92); %y = 3.0 (0x4200); %z = 0.0 (0x0); exec = 0x1
; Right:  -4.9296875 (0xc09dc000), in lane 0
; Wrong:  @f returns -4.9277344 (0xc09db000)
; Pass:   amdgpu-isel
; Cause:  All becomes one `v_mad_mix_f32`, so the product is never rounded to a half. No flag allows that.
; Report: none known

define float @f(half %x, half %y, float %z) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul half %x, %y
  %wide = fpext half %product to float
  %r = fadd float %z, %wide
  ret float %r
}
