; llc-22 -mcpu=gfx942 negation-lost-in-a-select.ll
; Wrong: the elements that are chosen by s_cselect_b32 are not negated. It breaks libclc's cos on vectors.
define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x float> %x) {
  %small = fcmp olt <4 x float> %x, splat (float 8.0)
  %bits = select <4 x i1> %small, <4 x i32> splat (i32 -16777216), <4 x i32> zeroinitializer
  %chosen = bitcast <4 x i32> %bits to <4 x float>
  %r = fneg <4 x float> %chosen
  store <4 x float> %r, ptr addrspace(1) %out
  ret void
}
