; replay: wavecheck check corpus/findings/whole-wave-call-over-the-callers-lanes.ll --stage frames -- -mcpu=gfx900
; In WWM, LLVM 22 puts a call's argument and result in v0 with every lane on, and does not save v0's inactive
; lanes, which are the caller's.
declare amdgpu_gfx i32 @callee(i32)

define amdgpu_gfx i32 @f(i32 %x) {
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 1)
  %y = call amdgpu_gfx i32 @callee(i32 %all)
  %z = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %y)
  ret i32 %z
}
