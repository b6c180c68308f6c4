; replay: wavecheck check corpus/findings/scc-clobbered-by-frame-lowering.ll -- -mcpu=gfx942
; Frame lowering in LLVM 22 puts an `s_add_i32` between `s_cmp_eq_u32` and the `s_cselect_b32` that
; reads its scc. llc 19 is right on this file.
define void @f(i32 inreg %a, i32 inreg %b) {
  %x = alloca [16 x i32], addrspace(5)
  %y = alloca [16 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %x
  store volatile i32 2, ptr addrspace(5) %y
  %c = icmp eq i32 %a, %b
  %p = select i1 %c, ptr addrspace(5) %x, ptr addrspace(5) %y
  store volatile i32 3, ptr addrspace(5) %p
  ret void
}
