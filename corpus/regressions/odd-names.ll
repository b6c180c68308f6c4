; replay: wavecheck check corpus/regressions/odd-names.ll --stage allocation -- -mtriple=amdgcn-amd-amdpal -mcpu=gfx900
; Names that MIR leaves out, escapes in another way than IR, or prints with no quotes.
define internal amdgpu_gfx i32 @0(i32 inreg %n) noinline {
  call void asm sideeffect "", "~{s34},~{s48}"()
  ret i32 %n
}
define internal i32 @1(i32 %n) noinline {
  call void asm sideeffect "", "~{s4},~{s48}"()
  ret i32 %n
}
define amdgpu_gfx void @"\01it's \22odd\22"(i32 %x) {
  %"new::Tuple{A, (B}" = alloca i32, addrspace(5)
  %a = call i32 @1(i32 %x)
  %b = call amdgpu_gfx i32 @0(i32 inreg 7)
  %c = add i32 %a, %b
  store volatile i32 %c, ptr addrspace(5) %"new::Tuple{A, (B}"
  call void asm sideeffect "", "~{s48}"()
  ret void
}
