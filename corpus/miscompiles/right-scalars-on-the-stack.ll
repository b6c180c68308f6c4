; What does not fit in the SGPRs goes to the stack, and not to VGPRs.
define amdgpu_gfx i32 @f(<16 x i32> inreg %first, <16 x i32> inreg %second) {
  %r = extractelement <16 x i32> %second, i32 14
  ret i32 %r
}
