; replay: wavecheck check corpus/findings/bfloat-fma-rounded-twice.ll --stage execution -- -mcpu=gfx950
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 < %s
;
; Input:  %x = -9.1835e-41 (0x8001); exec = 0x800
; Right:  1.5078125 (0x3fc1), in lane 11
; Wrong:  @f returns 1.515625 (0x3fc2)
; Pass:   amdgpu-isel
; Cause:  `v_fmamk_f32` rounds to a float that is a tie for `bfloat`, and `v_cvt_pk_bf16_f32` then rounds to even.
; Report: none known

define bfloat @f(bfloat %x) {
  %r = call bfloat @llvm.fma.bf16(bfloat 0xR3FC0, bfloat 0xR3F81, bfloat %x)
  ret bfloat %r
}
