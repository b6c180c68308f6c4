; llc 22 keeps the incoming exec in s4, which the function owes its caller, and restores s4 before the return has read it.
declare amdgpu_gfx i32 @g(i32)

define amdgpu_gfx_whole_wave i32 @w(i1 %active, i32 %a) {
  %r = call amdgpu_gfx i32 @g(i32 %a)
  %s = add i32 %r, %a
  ret i32 %s
}
