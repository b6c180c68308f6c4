; replay: wavecheck check corpus/findings/relative-move-read-too-soon.ll --stage hazards -- -mcpu=gfx1201 -global-isel
; A vector instruction has read s0, and `s_movreld_b32` may write it. The scalar read after that gets no `s_wait_alu`.
define amdgpu_kernel void @f(ptr addrspace(1) %first, i32 %x, <8 x i1> %bits, i1 %bit, ptr addrspace(1) %second, i32 %y, i32 %index) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own.first = getelementptr i32, ptr addrspace(1) %first, i32 %id
  %own.second = getelementptr <8 x i1>, ptr addrspace(1) %second, i32 %id
  %either = or i32 %y, %x
  store i32 %either, ptr addrspace(1) %own.first
  %r = insertelement <8 x i1> %bits, i1 %bit, i32 %index
  store <8 x i1> %r, ptr addrspace(1) %own.second
  ret void
}
