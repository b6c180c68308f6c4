; replay: wavecheck check corpus/findings/mask-literal-loses-its-high-half.ll --stage execution -- -mcpu=gfx90a
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a < %s
;
; Input:  %x = 0; %y = 3; exec = 0x100000000
; Right:  0, in lane 32
; Wrong:  @f returns 3
; Pass:   peephole-opt
; Cause:  The constant is folded into `s_mov_b64 vcc`, whose literal is 0xffffffcd. That instruction extends it with
;         zeros, though the assembly text shows all 64 bits.
; Report: none known

define i64 @f(i64 %x, i64 %y) {
  %is_chosen = call i1 @llvm.amdgcn.inverse.ballot.i64(i64 -51)
  %r = select i1 %is_chosen, i64 %x, i64 %y
  ret i64 %r
}
