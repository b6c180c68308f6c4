; replay: wavecheck check corpus/findings/insert-past-the-end-hits-a-neighbour.ll --stage execution -- -mcpu=gfx900
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s
;
; Input:  %all = <4, 1, 3, 3, 1, 3, 1, 3, 2, 4, 2, 1, …>; %other = 4; %n = -2; exec = 0x8
; Right:  4, in lane 3
; Wrong:  @f leaves 7 at %out+0
; Pass:   amdgpu-isel
; Cause:  The index goes to `s_set_gpr_idx_on` with no clamp, so the move writes v18, which holds %other. An index
;         past the end only makes %changed poison.
; Report: none known

define void @f(ptr addrspace(1) %out, <16 x i32> %all, i32 %other, i32 inreg %n) {
  %index = and i32 %n, 16
  %changed = insertelement <16 x i32> %all, i32 7, i32 %index
  store i32 %other, ptr addrspace(1) %out
  %rest = getelementptr <16 x i32>, ptr addrspace(1) %out, i32 1
  store <16 x i32> %changed, ptr addrspace(1) %rest
  ret void
}
