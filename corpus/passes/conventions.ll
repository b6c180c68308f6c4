; A chain function that passes a VGPR on, a whole-wave function, and a shader with dynamic VGPRs and a stack.
define amdgpu_cs_chain_preserve void @preserving(ptr inreg %next, i32 inreg %s, i32 %v) {
  call void asm sideeffect "", "~{v16}"()
  call void(ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(ptr %next, i32 -1, i32 inreg %s, i32 %v, i32 0)
  unreachable
}

define amdgpu_gfx_whole_wave i32 @whole(i1 %active, i32 %a) {
  %x = select i1 %active, i32 %a, i32 0
  %r = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 false)
  ret i32 %r
}

declare amdgpu_gfx void @use(ptr addrspace(5))

define amdgpu_cs void @dynamic(i32 %v) "amdgpu-dynamic-vgpr-block-size"="16" {
  %a = alloca [4 x i32], addrspace(5)
  store volatile i32 %v, ptr addrspace(5) %a
  call amdgpu_gfx void @use(ptr addrspace(5) %a)
  ret void
}
