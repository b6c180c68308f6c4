; replay: wavecheck check corpus/findings/leading-zeros-counted-in-a-word.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = 3; exec = 0x2
; Right:  6, in lane 1
; Wrong:  @f returns 30 (0x1e)
; Pass:   amdgpu-isel
; Cause:  The select and the count become one `v_ffbh_u32` of the extended byte, and the 24 bits of the extension are
;         not taken off.
; Report: none known

define i8 @f(i8 %x) {
  %zeros = call i8 @llvm.ctlz.i8(i8 %x, i1 false)
  %is_zero = icmp eq i8 %x, 0
  %r = select i1 %is_zero, i8 -1, i8 %zeros
  ret i8 %r
}
