; replay: wavecheck check corpus/findings/swapped-bytes-copy-only-a-half.ll --stage execution -- -mcpu=gfx1100 -O0
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 < %s
;
; Input:  i64 at %all+0 = 4; a workgroup of 1,1,1
; Right:  288230376151711744 (0x400000000000000), in work item 0
; Wrong:  @f leaves 288357047622172672 (0x400733500000000) at %all+0
; Pass:   amdgpu-isel
; Cause:  Each word is copied by `v_mov_b16`, and `v_perm_b32` then reads all 32 bits of the copy.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %all) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i64, ptr addrspace(1) %all, i32 %id
  %x = load i64, ptr addrspace(1) %place
  %r = call i64 @llvm.bswap.i64(i64 %x)
  store i64 %r, ptr addrspace(1) %place
  ret void
}
