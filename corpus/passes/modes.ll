; Pixel shaders for which `si-wqm` has something to do.
define amdgpu_ps float @derivative_in_a_branch(<8 x i32> inreg %image, <4 x i32> inreg %sampler, ptr addrspace(8) inreg %log, float %u, i32 %n) {
entry:
  %is_low = icmp slt i32 %n, 7
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %u, ptr addrspace(8) %log, i32 %n, i32 0, i32 0)
  br i1 %is_low, label %scaled, label %join

scaled:
  %v = fmul float %u, 3.0
  br label %join

join:
  %w = phi float [ %u, %entry ], [ %v, %scaled ]
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %texel
}

define amdgpu_ps float @demoted(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u, i32 %n) {
  %stays = icmp ne i32 %n, 0
  call void @llvm.amdgcn.wqm.demote(i1 %stays)
  %v = fadd float %u, 2.0
  %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %lives = call i1 @llvm.amdgcn.live.mask()
  %r = select i1 %lives, float %texel, float 0.0
  ret float %r
}

define amdgpu_ps void @killed(float %alpha) {
  %stays = fcmp oge float %alpha, 0.0
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %alpha, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @whole_wave(ptr addrspace(8) inreg %out, i32 inreg %counts, i32 %x) {
  call void @llvm.amdgcn.init.exec.from.input(i32 %counts, i32 8)
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %next = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %sum = mul i32 %all, %next
  %own = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  %r = xor i32 %own, %x
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %r, ptr addrspace(8) %out, i32 0, i32 0, i32 0)
  ret void
}
