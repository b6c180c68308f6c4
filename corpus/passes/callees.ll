; Functions that owe their caller a register in which they get an argument, that end in a tail call after a reload,
; or that turn every lane on.
declare amdgpu_gfx i32 @g(i32)
declare i32 @f(i32)

define amdgpu_gfx i32 @indirect_tail_call(i32 inreg %n, ptr inreg %callee) {
  %y = call amdgpu_gfx i32 @g(i32 %n)
  %r = tail call amdgpu_gfx i32 %callee(i32 %y)
  ret i32 %r
}

define i32 @tail_call(i32 %x) {
  %y = call i32 @f(i32 %x)
  %r = tail call i32 @f(i32 %y)
  ret i32 %r
}

define ptr @return_address(i32 %x) {
  %y = call i32 @f(i32 %x)
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}

define amdgpu_gfx_whole_wave i32 @whole_wave(i1 %active, i32 %a, i32 inreg %n) {
  %x = select i1 %active, i32 %a, i32 %n
  %r = tail call amdgpu_gfx i32 @g(i32 %x)
  ret i32 %r
}

define amdgpu_cs_chain void @all_lanes(ptr inreg %next, i32 inreg %exec, i32 %v) {
entry:
  %was_active = call i1 @llvm.amdgcn.init.whole.wave()
  br i1 %was_active, label %shader, label %tail
shader:
  %w = call amdgpu_gfx i32 @g(i32 7)
  %sum = add i32 %w, %v
  br label %tail
tail:
  %out = phi i32 [ %v, %entry ], [ %sum, %shader ]
  call void(ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(ptr %next, i32 %exec, i32 inreg %exec, i32 %out, i32 0)
  unreachable
}

define amdgpu_cs_chain void @inactive_argument(ptr inreg %next, i32 %active, i32 %inactive) {
  %x = call i32 @llvm.amdgcn.set.inactive.chain.arg.i32(i32 %active, i32 %inactive)
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 false)
  %out = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %shifted)
  call void(ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(ptr %next, i32 -1, i32 inreg 0, i32 %out, i32 0)
  unreachable
}
