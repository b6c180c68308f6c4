; replay: wavecheck check corpus/findings/dpp-source-commuted.ll --stage execution -- -mcpu=gfx1201
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 < %s
;
; Input:  %x = 2.0 (0x40000000); exec = 0xf0000
; Right:  1.0 (0x3f800000), in lane 17
; Wrong:  @f returns 0.0 (0x0)
; Pass:   si-fold-operands
; Cause:  `v_mul_f32_e64_dpp v0, v0, 0.5` has the constant as src1, so %x is what moves between lanes.
; Report: none known

define float @f(float %x) {
  %moved = call float @llvm.amdgcn.update.dpp.f32(float 0.0, float 0.5, i32 273, i32 15, i32 15, i1 false)
  %product = fmul float %x, %moved
  %r = call float @llvm.amdgcn.fmed3.f32(float %product, float 0.0, float 1.0)
  ret float %r
}
