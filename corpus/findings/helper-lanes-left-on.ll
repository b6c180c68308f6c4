; replay: wavecheck check corpus/findings/helper-lanes-left-on.ll -- -mcpu=gfx1030
; In a short entry block, `si-optimize-exec-masking-pre-ra` of LLVM 22 puts exec in the place of its copy from before `s_wqm`.
; What should end WQM becomes `s_and_b32 exec_lo, exec_lo, exec_lo`, and helper lanes export.
define amdgpu_ps void @f(float %u, i32 inreg %n) {
entry:
  %helped = call float @llvm.amdgcn.wqm.f32(float %u)
  %is_low = icmp slt i32 %n, 7
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %helped, float poison, float poison, float poison, i1 true, i1 true)
  br i1 %is_low, label %low, label %done
low:
  call void @llvm.amdgcn.s.sleep(i32 1)
  br label %done
done:
  ret void
}
