; llc-22 -mcpu=gfx1100 product-gains-a-zero.ll
; Wrong: The product becomes v_fma_mixlo_f16 with an addend of +0, so -0 is lost.
define half @f(float %x, float %y) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul float %x, %y
  %r = fptrunc float %product to half
  ret half %r
}
