; To restore what was not saved is undefined, so the stack pointer may be anything.
define void @f() {
  call void @llvm.stackrestore.p5(ptr addrspace(5) null)
  ret void
}
