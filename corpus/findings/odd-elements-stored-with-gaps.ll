; replay: wavecheck check corpus/findings/odd-elements-stored-with-gaps.ll --stage execution -- -mcpu=gfx1100 -global-isel
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel < %s
;
; Input:  %x = <3, 4, 4, 3, 3, 3, 0, 4>; exec = 0x2
; Right:  77371255914945412157423619 (0x4000003003003004004003), in lane 1
; Wrong:  @f leaves 226728931462757836931075 (0x30030000300400004003) at %out+0
; Pass:   legalizer
; Cause:  Each pair of elements is packed into 24 bits of a word of its own, and `global_store_b96` stores three of
;         the four words. The elements belong side by side.
; Report: none known

define void @f(ptr addrspace(1) %out, <8 x i16> %x) {
  %narrow = trunc <8 x i16> %x to <8 x i12>
  store <8 x i12> %narrow, ptr addrspace(1) %out
  ret void
}
