; replay: wavecheck check corpus/findings/bfloat-maximum-compared-flushed.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 0.0 (0x0); exec = 0x10
; Right:  0.0 (0x0), in lane 4
; Wrong:  @f returns -1.1663108e-38 (0x807f)
; Pass:   amdgpu-isel
; Cause:  `v_cmp_lt_f32` flushes the denormal and finds the two equal. `v_cndmask_b32` then picks it, with all its
;         bits.
; Report: none known

define bfloat @f(bfloat %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = call bfloat @llvm.maximumnum.bf16(bfloat %x, bfloat 0xR807F)
  ret bfloat %r
}
