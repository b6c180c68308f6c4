; replay: wavecheck check corpus/findings/wave-reduction-overwrites-scc.ll --stage execution -- -mcpu=gfx908
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 < %s
;
; Input:  %x = 4; %choice = 3; exec = 0x1
; Right:  no store
; Wrong:  @f changes the byte at %out+0 to 1
; Pass:   amdgpu-isel
; Cause:  The reduction becomes a loop that sets scc, and the branch on %choice comes after it. `s_cbranch_scc0` then
;         reads the loop's last `s_cmp_lg_u64`, and the comparison of %choice is gone.
; Report: none known

define i64 @f(i64 %x, i32 inreg %choice, ptr addrspace(1) %out) {
entry:
  %is_zero = icmp eq i32 %choice, 0
  %any = call i64 @llvm.amdgcn.wave.reduce.or.i64(i64 %x, i32 1)
  br i1 %is_zero, label %then, label %end
then:
  store i32 1, ptr addrspace(1) %out
  br label %end
end:
  ret i64 %any
}
