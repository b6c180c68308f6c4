; replay: wavecheck check corpus/findings/scratch-buffer-over-the-arguments.ll -- -mcpu=gfx900
; Under a tight cap LLVM 22 sets up its scratch buffer in s[8:11], where the address of the arguments arrives.
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-num-sgpr"="7" {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 0, ptr addrspace(1) %p
  ret void
}
