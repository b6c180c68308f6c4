; replay: wavecheck check corpus/findings/m0-lost-across-a-call.ll -- -mcpu=gfx700
; Before gfx9, m0 bounds each LDS access. LLVM 22 sets it once, above a call that is free to change it.
declare i32 @next(i32)

define amdgpu_kernel void @k(ptr addrspace(3) %cell) {
  %old = load volatile i32, ptr addrspace(3) %cell
  %new = call i32 @next(i32 %old)
  store volatile i32 %new, ptr addrspace(3) %cell
  ret void
}
