; replay: wavecheck check corpus/findings/clamp-needs-no-nan-inside.ll --stage execution -- -mcpu=gfx1100 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel < %s
;
; Input:  %x = NaN (0x7f800001); exec = 0x1
; Right:  1.0 (0x3f800000), in lane 0
; Wrong:  @f returns 0.0 (0x0)
; Pass:   amdgpu-regbank-combiner
; Cause:  Both become `v_max_f32 ... clamp`, which gives 0 for a NaN. Only the outer call has `nnan`, and the inner
;         one gives it 1.0.
; Report: none known

define float @f(float %x) {
  %capped = call float @llvm.minimumnum.f32(float %x, float 1.0)
  %r = call nnan float @llvm.maximumnum.f32(float %capped, float 0.0)
  ret float %r
}
