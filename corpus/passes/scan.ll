; Kernels whose accesses alias through other pointers. The first has WWM in a branch.
target triple = "amdgcn-amd-amdhsa"

@shared = internal addrspace(3) global [256 x i32] poison

define amdgpu_kernel void @scan(ptr addrspace(1) %data, i32 %bias) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr [4 x i32], ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %row
  %pick = and i32 %x, 3
  %picked = getelementptr i32, ptr addrspace(1) %row, i32 %pick
  store i32 %bias, ptr addrspace(1) %picked
  %second = getelementptr i32, ptr addrspace(1) %row, i32 1
  %y = load i32, ptr addrspace(1) %second
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %y, ptr addrspace(3) %slot
  %is_odd = trunc i32 %x to i1
  br i1 %is_odd, label %odd, label %join

odd:
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %y, i32 5)
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %both = add i32 %all, %left
  %own = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %both)
  store i32 %own, ptr addrspace(3) %slot
  br label %join

join:
  %z = load i32, ptr addrspace(3) %slot
  %third = getelementptr i32, ptr addrspace(1) %row, i32 2
  store i32 %z, ptr addrspace(1) %third
  ret void
}

define amdgpu_kernel void @plain(ptr addrspace(1) %data, i32 %bias) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr [4 x i32], ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %row
  %pick = and i32 %x, 3
  %picked = getelementptr i32, ptr addrspace(1) %row, i32 %pick
  store i32 %bias, ptr addrspace(1) %picked
  %second = getelementptr i32, ptr addrspace(1) %row, i32 1
  %y = load i32, ptr addrspace(1) %second
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %y, ptr addrspace(3) %slot
  %is_odd = trunc i32 %x to i1
  br i1 %is_odd, label %odd, label %join

odd:
  %own = mul i32 %y, %x
  store i32 %own, ptr addrspace(3) %slot
  br label %join

join:
  %z = load i32, ptr addrspace(3) %slot
  %third = getelementptr i32, ptr addrspace(1) %row, i32 2
  store i32 %z, ptr addrspace(1) %third
  ret void
}
