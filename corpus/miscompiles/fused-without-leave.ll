; llc-22 -mcpu=gfx900 fused-without-leave.ll
; Wrong: No flag allows it, but the product of halves is not rounded to a half.
define float @f(half %x, half %y, float %z) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul half %x, %y
  %wide = fpext half %product to float
  %r = fadd float %z, %wide
  ret float %r
}
