; llc-22 -mcpu=gfx900 -global-isel index-counts-dwords.ll
; Wrong: s_movrels_b64 gets the index of an element, but m0 counts dwords.
define amdgpu_ps i64 @f(<8 x i64> inreg %all, i32 inreg %n) {
  %r = extractelement <8 x i64> %all, i32 %n
  ret i64 %r
}
