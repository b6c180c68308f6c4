; replay: wavecheck check corpus/findings/poison-count-spills-into-a-neighbour.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = <0, 3>; exec = 0x2
; Right:  0, in lane 1
; Wrong:  @f leaves -1 at %out+1
; Pass:   amdgpu-isel
; Cause:  Element 0 is poison, and its `s_ff1_i32_b32` gives -1. That is taken to fit a byte, so `s_or_b32` joins it
;         to element 1 with no mask. An `fptoui` to `i8` that is out of range does the same.
; Report: none known

define i8 @f(<2 x i8> inreg %x, ptr addrspace(1) %out) {
  %r = call <2 x i8> @llvm.cttz.v2i8(<2 x i8> %x, i1 true)
  store <2 x i8> %r, ptr addrspace(1) %out
  ret i8 0
}
