; replay: wavecheck check corpus/findings/extended-bfloat-taken-to-be-quiet.ll --stage execution -- -mcpu=gfx950
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 < %s
;
; Input:  %x = NaN (0xff81); exec = 0x1
; Right:  0.0 (0x0), in lane 0
; Wrong:  @f returns NaN (0xffc10000)
; Pass:   amdgpu-isel
; Cause:  The extension is only a shift, yet `v_max_f32` gets its result without the `v_max_f32` that would quiet it.
; Report: none known

define float @f(bfloat %x) {
  %wide = fpext bfloat %x to float
  %r = call float @llvm.maximumnum.f32(float %wide, float 0.0)
  ret float %r
}
