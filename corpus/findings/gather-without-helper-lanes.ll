; replay: wavecheck check corpus/findings/gather-without-helper-lanes.ll -- -mcpu=gfx1030
; A gather with a bias takes derivatives. LLVM 22 enters WQM for each form but `b.cl.o`, so helper lanes do not scale this coordinate.
define amdgpu_ps <4 x float> @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u, float %v) {
  %scaled = fmul float %u, 3.0
  %texels = call <4 x float> @llvm.amdgcn.image.gather4.b.cl.o.2d.v4f32.f32.f32(i32 1, i32 0, float 1.0, float %scaled, float %v, float 0.0, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret <4 x float> %texels
}
