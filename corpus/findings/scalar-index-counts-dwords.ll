; replay: wavecheck check corpus/findings/scalar-index-counts-dwords.ll --stage execution -- -mcpu=gfx900 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -global-isel < %s
;
; Input:  %all = <32 (0x20), 34 (0x22), 25 (0x19), 40 (0x28), 1, 14 (0xe), 54 (0x36), 20 (0x14)>; %n = 3; exec =
;         0x1000
; Right:  40 (0x28), in lane 12
; Wrong:  @f returns 107374182400 (0x1900000000)
; Pass:   instruction-select
; Cause:  `s_movrels_b64` gets the element's index in m0, which counts dwords.
; Report: none known

define amdgpu_ps i64 @f(<8 x i64> inreg %all, i32 inreg %n) {
  %r = extractelement <8 x i64> %all, i32 %n
  ret i64 %r
}
