; Interpolates, demotes, and samples in a loop that stores, so helper lanes go off and on while many values are live.
define amdgpu_ps <4 x float> @ps(<8 x i32> inreg %image, <4 x i32> inreg %sampler, <4 x i32> inreg %buffer, i32 inreg %m0, float %i, float %j, i32 %rounds) {
entry:
  %p = call float @llvm.amdgcn.lds.param.load(i32 0, i32 0, i32 %m0)
  %half = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p)
  %s = call float @llvm.amdgcn.interp.inreg.p2(float %p, float %j, float %half)
  %base = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %s, float %j, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %join ]
  %sum = phi <4 x float> [ %base, %entry ], [ %total, %join ]
  %u = extractelement <4 x float> %sum, i32 0
  %v = extractelement <4 x float> %sum, i32 1
  call void @llvm.amdgcn.raw.buffer.store.v4f32(<4 x float> %sum, <4 x i32> %buffer, i32 %rounds, i32 0, i32 0)
  %texel = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %u, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %alpha = extractelement <4 x float> %texel, i32 3
  %is_clear = fcmp olt float %alpha, %i
  br i1 %is_clear, label %clear, label %join
clear:
  call void @llvm.amdgcn.wqm.demote(i1 false)
  br label %join
join:
  %lit = fmul <4 x float> %texel, %base
  %total = fadd <4 x float> %lit, %sum
  %next = add i32 %round, 1
  %more = icmp ult i32 %next, %rounds
  br i1 %more, label %loop, label %exit
exit:
  %w = extractelement <4 x float> %total, i32 2
  %last = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %w, float %s, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %colour = fadd <4 x float> %last, %total
  ret <4 x float> %colour
}
