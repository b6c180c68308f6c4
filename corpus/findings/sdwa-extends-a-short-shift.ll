; replay: wavecheck check corpus/findings/sdwa-extends-a-short-shift.ll --stage execution -- -mcpu=gfx900
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s
;
; Input:  %x = -2; %y = 3; exec = 0x4
; Right:  65538 (0x10002), in lane 2
; Wrong:  @f returns 2
; Pass:   si-peephole-sdwa
; Cause:  `v_ashrrev_i16` by 8 leaves the high half zero, so the `zext` needs no instruction. The shift then becomes
;         `sext(v0) src0_sel:BYTE_1`, which extends to all 32 bits.
; Report: https://github.com/llvm/llvm-project/pull/198491

define i32 @f(i16 %x, i32 %y) {
  %high = ashr i16 %x, 8
  %wide = zext i16 %high to i32
  %r = add i32 %wide, %y
  ret i32 %r
}
