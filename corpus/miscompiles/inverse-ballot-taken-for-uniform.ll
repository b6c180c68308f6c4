; llc-22 -mcpu=gfx1100 -global-isel inverse-ballot-taken-for-uniform.ll
; Wrong: The branch diverges, but its phi is kept in an SGPR.
define amdgpu_cs void @f(i32 inreg %mask, i32 inreg %x, ptr addrspace(1) %out) {
entry:
  %chosen = call i1 @llvm.amdgcn.inverse.ballot.i32(i32 %mask)
  br i1 %chosen, label %triple, label %join
triple:
  %more = mul i32 %x, 3
  br label %join
join:
  %r = phi i32 [ %x, %entry ], [ %more, %triple ]
  store i32 %r, ptr addrspace(1) %out
  ret void
}
