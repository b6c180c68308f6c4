; replay: wavecheck check corpus/findings/clamp-ignores-a-modifier.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = -4.0 (0xc0800000); %y = 0.0 (0x0); exec = 0x2
; Right:  1.0 (0x3f800000), in lane 1
; Wrong:  @f returns 0.0 (0x0)
; Pass:   si-fold-operands
; Cause:  A `v_max_f32` with `clamp` and the same register twice is taken for a plain clamp, though one operand is
;         negated. Only `v_sub_f32 ... clamp` is left.
; Report: https://github.com/llvm/llvm-project/issues/224517

define float @f(float %x, float %y) {
  %difference = fsub float %x, %y
  %negated = fneg float %difference
  %size = call float @llvm.maxnum.f32(float %negated, float %difference)
  %r = call float @llvm.amdgcn.fmed3.f32(float %size, float 0.0, float 1.0)
  ret float %r
}
