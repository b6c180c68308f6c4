; replay: wavecheck check corpus/findings/unsigned-field-of-sign-bits-not-cut.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = -2; exec = 0x4
; Right:  8388607 (0x7fffff), in lane 2
; Wrong:  @f returns -1
; Pass:   amdgpu-isel
; Cause:  A field at offset 0 of a value with enough sign bits is folded to that value, which is right only for `sbfe`.
; Report: none known

define i32 @f(i32 %x) {
  %signs = ashr i32 %x, 31
  %r = call i32 @llvm.amdgcn.ubfe.i32(i32 %signs, i32 0, i32 23)
  ret i32 %r
}
