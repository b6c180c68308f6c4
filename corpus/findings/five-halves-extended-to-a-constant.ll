; replay: wavecheck check corpus/findings/five-halves-extended-to-a-constant.ll --stage execution -- -mcpu=gfx950
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 < %s
;
; Input:  half at %in+0 = -2.0 (0xc000); element 0 of %signs = -4.0; exec = 0x2
; Right:  -2.0 (0xc0000000), in lane 1
; Wrong:  @f returns NaN (0xffffffff) in element 0
; Pass:   amdgpu-isel
; Cause:  No load is left, and each `v_bfi_b32` has the integer -1 for its magnitude. If the floats are stored
;         instead, llc cannot select that constant.
; Report: none known

define <5 x float> @f(ptr addrspace(4) inreg %in, <5 x float> %signs) {
  %halves = load <5 x half>, ptr addrspace(4) %in
  %wide = fpext <5 x half> %halves to <5 x float>
  %r = call <5 x float> @llvm.copysign.v5f32(<5 x float> %wide, <5 x float> %signs)
  ret <5 x float> %r
}
