; replay: wavecheck check corpus/regressions/undefined-half-of-an-addend.ll --stage allocation -- -mcpu=gfx1100
; Each 32-bit multiply-add becomes v_mad_u64_u32, and the upper half of its addend is whatever lies beside the lower.
define <2 x i32> @grow(<2 x i32> %x0, <2 x i32> %k) {
  %m0 = mul <2 x i32> %x0, %k
  %x1 = add <2 x i32> %m0, %x0
  %m1 = mul <2 x i32> %x1, %k
  %x2 = add <2 x i32> %m1, %x1
  %m2 = mul <2 x i32> %x2, %k
  %x3 = add <2 x i32> %m2, %x2
  %m3 = mul <2 x i32> %x3, %k
  %x4 = add <2 x i32> %m3, %x3
  %m4 = mul <2 x i32> %x4, %k
  %x5 = add <2 x i32> %m4, %x4
  %m5 = mul <2 x i32> %x5, %k
  %x6 = add <2 x i32> %m5, %x5
  %m6 = mul <2 x i32> %x6, %k
  %x7 = add <2 x i32> %m6, %x6
  ret <2 x i32> %x7
}
