; replay: wavecheck check corpus/findings/shuffle-of-truncated-words-dropped.ll --stage execution -- -mcpu=gfx906 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -global-isel < %s
;
; Input:  %x = <3, 4>; a workgroup of 1,1,1
; Right:  4, in work item 0
; Wrong:  @f leaves 3 at %out+0
; Pass:   amdgpu-postlegalizer-combiner
; Cause:  A `G_BUILD_VECTOR` of truncated parts of one `G_UNMERGE_VALUES` becomes a `G_TRUNC` of the whole, whichever
;         parts they are.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %out, <2 x i32> %x) {
  %halves = trunc <2 x i32> %x to <2 x i16>
  %r = shufflevector <2 x i16> %halves, <2 x i16> poison, <2 x i32> <i32 1, i32 1>
  store <2 x i16> %r, ptr addrspace(1) %out
  ret void
}
