; replay: wavecheck check corpus/findings/scalar-select-drops-a-negation.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %which = <false, false, true, false>; %x = <2, 0, 0, 1>; a workgroup of 1,1,1
; Right:  -1.0 (0xbf800000), in work item 0
; Wrong:  @f leaves 1.0 (0x3f800000) at %out+0
; Pass:   amdgpu-isel
; Cause:  The negation is pushed into the select's operands. The element that `v_cndmask_b32` chooses has it as
;         modifiers, and the three that `s_cselect_b32` chooses have it nowhere. This breaks libclc's `cos` on
;         vectors.
; Report: none known

define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x i1> %which, <4 x i32> %x) {
  %bits = select <4 x i1> %which, <4 x i32> %x, <4 x i32> splat (i32 1065353216)
  %chosen = bitcast <4 x i32> %bits to <4 x float>
  %r = fneg <4 x float> %chosen
  store <4 x float> %r, ptr addrspace(1) %out
  ret void
}
