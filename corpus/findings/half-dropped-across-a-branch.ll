; replay: wavecheck check corpus/findings/half-dropped-across-a-branch.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  i16 at %in+0 = 60 (0x3c); i32 at %out+0 = 25 (0x19); a workgroup of 1,1,1
; Right:  60 (0x3c), in work item 0
; Wrong:  @f leaves 25 (0x19) at %out+0
; Pass:   amdgpu-isel
; Cause:  %shared is widened to a `vgpr_32` as it leaves its block, and that whole register is given to `REG_SEQUENCE`
;         as a `lo16`. Later passes take the half to be undefined and delete the load, so v2.l keeps %word.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) noalias align 4 %in, ptr addrspace(1) noalias %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %shared = load i16, ptr addrspace(1) %in, align 2
  %word = load i32, ptr addrspace(1) %place
  %own = trunc i32 %word to i16
  %is_zero = icmp eq i32 %word, 0
  br i1 %is_zero, label %then, label %join
then:
  store volatile i32 0, ptr addrspace(1) %place
  br label %join
join:
  %low = insertelement <2 x i16> poison, i16 %shared, i32 0
  %both = insertelement <2 x i16> %low, i16 %own, i32 1
  store <2 x i16> %both, ptr addrspace(1) %place
  ret void
}
