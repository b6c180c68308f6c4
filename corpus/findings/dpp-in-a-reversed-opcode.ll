; replay: wavecheck check corpus/findings/dpp-in-a-reversed-opcode.ll --stage execution -- -mcpu=gfx942
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 < %s
;
; Input:  %x = 3; %y = 3; exec = 0x2
; Right:  3, in lane 1
; Wrong:  @f returns -3
; Pass:   gcn-dpp-combine
; Cause:  The move is folded into `v_subrev_u32_dpp` with %x as src0. By the report, the hardware moves src1 of a
;         reversed opcode, and the model follows that. `v_lshlrev_b32` and its kin fare the same.
; Report: https://github.com/llvm/llvm-project/issues/216835

define i32 @f(i32 %x, i32 %y) {
  %neighbour = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 177, i32 15, i32 15, i1 true)
  %r = sub i32 %y, %neighbour
  ret i32 %r
}
