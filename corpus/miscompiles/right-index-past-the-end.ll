; That gives poison, and no fault.
define amdgpu_ps i32 @f(<16 x i32> inreg %all, i32 inreg %n) {
  %r = extractelement <16 x i32> %all, i32 %n
  ret i32 %r
}
