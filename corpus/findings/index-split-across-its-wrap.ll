; replay: wavecheck check corpus/findings/index-split-across-its-wrap.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 127 (0x7f); exec = 0x200000
; Right:  1, in lane 21
; Wrong:  @f leaves -1218432302 (0xb76032d2) at %middle-488
; Pass:   separate-const-offset-from-gep
; Cause:  The index of an `inbounds` address is taken not to be negative, so sext(x + 7) becomes sext(x) + 7:
;         `v_bfe_i32` of %x, and `offset:28`. The addition has no `nsw`, and the pointer is not the start of its
;         object.
; Report: https://github.com/llvm/llvm-project/pull/183402

define void @f(ptr addrspace(1) %middle, i8 %x) {
  %index = add i8 %x, 7
  %place = getelementptr inbounds i32, ptr addrspace(1) %middle, i8 %index
  store i32 1, ptr addrspace(1) %place
  ret void
}
