; replay: wavecheck check corpus/findings/odd-elements-stored-a-word-apart.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  exec = 0x2
; Right:  1, in lane 1
; Wrong:  @f leaves 8589934593 (0x200000001) at %out+0
; Pass:   amdgpu-isel
; Cause:  The store is a `global_store_b96` of the words 1, 2 and 0. Element 1 belongs at bit 48.
; Report: none known

define void @f(ptr addrspace(1) %out) {
  store <2 x i48> <i48 1, i48 2>, ptr addrspace(1) %out
  ret void
}
