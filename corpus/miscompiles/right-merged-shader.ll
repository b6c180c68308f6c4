; The sixth argument is also where the offset of scratch memory would be.
define amdgpu_hs i32 @f(<5 x i32> inreg %others, i32 inreg %sixth, i32 inreg %seventh) {
  %r = sub i32 %sixth, %seventh
  ret i32 %r
}
