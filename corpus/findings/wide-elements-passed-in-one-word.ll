; replay: wavecheck check corpus/findings/wide-elements-passed-in-one-word.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = <0, 2>; exec = 0x2
; Right:  2, in lane 1
; Wrong:  @f returns 2580021248 (0x99c80000)
; Pass:   amdgpu-isel
; Cause:  Each element has two registers, but element 1 is read from v1, and the result's high word is never set: the
;         parts are taken for a vector of `i32` that is to be extended. `i33` and `i65` fare the same.
; Report: none known

define i48 @f(<2 x i48> %x) {
  %r = extractelement <2 x i48> %x, i32 1
  ret i48 %r
}
