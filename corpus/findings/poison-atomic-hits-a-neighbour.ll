; replay: wavecheck check corpus/findings/poison-atomic-hits-a-neighbour.ll --stage execution -- -mcpu=gfx1030
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s
;
; Input:  %x = 2; i16 at %cell+0 = 0; exec = 0x1
; Right:  only the two bytes at %cell change
; Wrong:  @f changes the byte at %cell+2 to 0
; Pass:   atomic-expand
; Cause:  The operation becomes a compare-and-swap on the whole word, and the operand is not frozen. So the new word
;         is poison, and `global_atomic_cmpswap` stores v1, a half of the address.
; Report: none known

define void @f(ptr addrspace(1) align 4 %cell, i16 inreg %x) {
  %amount = or i16 %x, 32
  %poison = lshr i16 2, %amount
  %old = atomicrmw sub ptr addrspace(1) %cell, i16 %poison syncscope("agent") monotonic
  ret void
}
