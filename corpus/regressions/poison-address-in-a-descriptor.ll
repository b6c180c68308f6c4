; replay: wavecheck check corpus/regressions/poison-address-in-a-descriptor.ll --stage allocation -- -mtriple=amdgcn -mcpu=tahiti
; The second store's descriptor has no address. The coalescer joins it with the first one's, which has.
define amdgpu_kernel void @k(ptr addrspace(1) %out, [9 x i32], i32 %a, i32 %b) {
  store volatile i32 %a, ptr addrspace(1) %out
  %c = mul i32 %a, %b
  %d = udiv i32 %c, %b
  store volatile i32 %d, ptr addrspace(1) poison
  ret void
}
