; replay: wavecheck check corpus/findings/dpp-in-a-conversion-to-double.ll --stage hazards -- -mcpu=gfx1201
; `gcn-dpp-combine` makes `v_cvt_f64_u32_dpp`, which gfx1201 lacks. llvm-mc refuses llc's own text.
define double @f(i32 %x) {
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 27, i32 15, i32 15, i1 true)
  %r = uitofp i32 %moved to double
  ret double %r
}
