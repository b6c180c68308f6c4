; replay: wavecheck check corpus/regressions/vgprs-past-255.ll --stage allocation -- -mcpu=gfx1250
; gfx1250 has 1,024 VGPRs, and this needs 320 at once.
define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="32,32" {
  %a = load volatile [10 x <32 x i32>], ptr addrspace(1) %p
  store volatile [10 x <32 x i32>] %a, ptr addrspace(1) %p
  ret void
}
