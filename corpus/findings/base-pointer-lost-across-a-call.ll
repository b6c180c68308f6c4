; replay: wavecheck check corpus/findings/base-pointer-lost-across-a-call.ll -- -mcpu=gfx1030
; LLVM 22 keeps the incoming stack pointer in s34 across a call whose convention lets the callee use s34,
; and restores the stack pointer from it.
declare amdgpu_gfx void @callee(ptr addrspace(5))

define amdgpu_gfx void @f() {
  %aligned = alloca i32, align 128, addrspace(5)
  call amdgpu_gfx void @callee(ptr addrspace(5) %aligned)
  ret void
}
