; replay: wavecheck check corpus/findings/rounding-mode-left-to-the-caller.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 1.829638 (0x3fea3194); %y = 209.125 (0x5a89); a workgroup of 1,1,1
; Right:  -207.25 (0xda7a), in work item 0
; Wrong:  @f leaves -207.375 (0xda7b) at %out+0
; Pass:   si-mode-register
; Cause:  @narrow sets the rounding of halves with `s_setreg_imm32_b32`, and returns without putting it back. The
;         caller's `v_sub_f16` then rounds downward.
; Report: https://github.com/llvm/llvm-project/issues/222247

define internal half @narrow(float %x) noinline {
  %r = call half @llvm.fptrunc.round.f16.f32(float %x, metadata !"round.downward")
  ret half %r
}

define amdgpu_kernel void @f(ptr addrspace(1) %out, float %x, half %y) {
  %narrowed = call half @narrow(float %x)
  %r = fsub half %narrowed, %y
  store half %r, ptr addrspace(1) %out
  ret void
}
