; llc-22 -mcpu=gfx1100 -global-isel high-word-from-the-low.ll
; Wrong: The high word of a field of 44 bits is extended from the low word.
define i64 @f(i64 %x) {
  %up = shl i64 %x, 20
  %r = ashr i64 %up, 20
  ret i64 %r
}
