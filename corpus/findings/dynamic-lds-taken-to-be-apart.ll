; replay: wavecheck check corpus/findings/dynamic-lds-taken-to-be-apart.ll -- -mcpu=gfx90a
; Both arrays start where the static LDS ends, so the load must see the store if `%i` is `%j`. LLVM 22's scheduler lifts it over the store.
@first = external addrspace(3) global [0 x i32]
@second = external addrspace(3) global [0 x i32]

define amdgpu_kernel void @f(i32 %i, i32 %j, ptr addrspace(1) %out) {
  %to = getelementptr i32, ptr addrspace(3) @first, i32 %i
  %from = getelementptr i32, ptr addrspace(3) @second, i32 %j
  store i32 %i, ptr addrspace(3) %to
  %loaded = load i32, ptr addrspace(3) %from
  store i32 %loaded, ptr addrspace(1) %out
  ret void
}
