; replay: wavecheck check corpus/findings/select-taken-for-a-minimum.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  %x = -0.0; %y = 0.0; exec = 0x100000
; Right:  0.0 (0x0), in lane 20
; Wrong:  @f returns -0.0 (0x80000000)
; Pass:   amdgpu-isel
; Cause:  Both become `v_min_f32`, for which -0 is less than +0. For `fcmp` they are equal.
; Report: none known

define float @f(float %x, float %y) {
  %less = fcmp nnan olt float %x, %y
  %r = select i1 %less, float %x, float %y
  ret float %r
}
