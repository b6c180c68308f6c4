; It has no LDS, so a flat load needs no wait on lgkmcnt. The release is a write-back with spare bits set.
define amdgpu_kernel void @f(ptr %from, ptr %to) {
  %x = load i32, ptr %from
  store i32 %x, ptr %to
  fence release
  ret void
}
