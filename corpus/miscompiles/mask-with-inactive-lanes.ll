; llc-22 -mcpu=gfx1100 mask-with-inactive-lanes.ll
; Wrong: The mask has the bits of inactive lanes set.
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %low = icmp ult i32 %x, 5
  %high = icmp ugt i32 %y, 2
  %both = and i1 %low, %high
  %r = call i32 @llvm.amdgcn.icmp.i32.i1(i1 %both, i1 false, i32 33)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
