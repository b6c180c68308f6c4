; replay: wavecheck check corpus/regressions/arguments-in-callee-saved-sgprs.ll --stage allocation -- -mtriple=amdgcn-amd-amdpal -mcpu=gfx1030
; amdgpu_gfx passes %n in s4, which the function must also give back. So it is with the return address.
define amdgpu_gfx i32 @scale(i32 %x, i32 inreg %n) {
  %m = add i32 %n, 1
  %y = mul i32 %x, %m
  ret i32 %y
}
define ptr @caller() {
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}
