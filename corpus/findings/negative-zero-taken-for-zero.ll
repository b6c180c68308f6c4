; replay: wavecheck check corpus/findings/negative-zero-taken-for-zero.ll --stage execution -- -mcpu=gfx1100
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s
;
; Input:  %x = <-4.0 (0xc400), -2.0 (0xc000)>; exec = 0x2
; Right:  -0.0 (0x8000), in lane 1
; Wrong:  @f returns 0.0 (0x0) in element 0
; Pass:   amdgpu-isel
; Cause:  The insertion becomes `v_and_b32 0xffff0000`, as it would for +0.
; Report: none known

define <2 x half> @f(<2 x half> %x) {
  %r = insertelement <2 x half> %x, half -0.0, i32 0
  ret <2 x half> %r
}
