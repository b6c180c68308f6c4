; replay: wavecheck check corpus/findings/dot-product-takes-any-operation-for-a-sum.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = 4; %y = 3; %z = 4; exec = 0x10
; Right:  20 (0x14), in lane 4
; Wrong:  @f returns 28 (0x1c)
; Pass:   amdgpu-isel
; Cause:  The `xor` of a product is taken for a link in a chain of sums, and %z for the addend of a `v_dot4_u32_u8`.
;         After an intrinsic the addend is that intrinsic's number.
; Report: none known

define i32 @f(i8 %x, i8 %y, i32 %z) {
  %a = zext i8 %x to i32
  %b = zext i8 %y to i32
  %product = mul i32 %a, %b
  %mixed = xor i32 %product, %z
  %r = add i32 %mixed, %product
  ret i32 %r
}
