; llc-22 -mcpu=gfx1030 leading-zeros-of-a-byte.ll
; Wrong: The zeros are counted in 32 bits: 30 for x = 2, where 6 is right.
define void @f(ptr addrspace(1) %p) {
  %x = load i8, ptr addrspace(1) %p
  %zeros = call i8 @llvm.ctlz.i8(i8 %x, i1 false)
  %none = icmp eq i8 %x, 0
  %r = select i1 %none, i8 -1, i8 %zeros
  store i8 %r, ptr addrspace(1) %p
  ret void
}
