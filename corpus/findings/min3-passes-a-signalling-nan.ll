; replay: wavecheck check corpus/findings/min3-passes-a-signalling-nan.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  %x = 2.0 (0x40000000); %y = -4.0 (0xc0800000); %z = NaN (0x7f800001); exec = 0x2
; Right:  -4.0 (0xc0800000), in lane 1
; Wrong:  @f returns NaN (0x7fc00001)
; Pass:   amdgpu-isel
; Cause:  Both become `v_min3_f32`, and no operand is quieted first. In IEEE mode that gives a NaN for a signalling
;         one, where `minimumnum` must give the number.
; Report: none known

define float @f(float %x, float %y, float %z) {
  %first = call float @llvm.minimumnum.f32(float %x, float %y)
  %r = call float @llvm.minimumnum.f32(float %first, float %z)
  ret float %r
}
