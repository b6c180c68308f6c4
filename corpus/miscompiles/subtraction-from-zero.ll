; llc-22 -mcpu=gfx900 subtraction-from-zero.ll
; Wrong: 0 - x is taken for -x, which for x = 0 is -0.
define float @f(float %x, float %y) {
  %less = fsub float 0.0, %x
  %r = fmul float %less, %y
  ret float %r
}
