; The triple names the GPU, and the attributes deny a kernel nothing.
target triple = "amdgpu9.42-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %out) "amdgpu-no-workitem-id-x" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %id, ptr addrspace(1) %own
  ret void
}
