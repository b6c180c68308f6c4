; A variable with no name has a symbol that the IR does not show.
@0 = external addrspace(4) constant i32

define i32 @f() {
  %r = load i32, ptr addrspace(4) @0
  ret i32 %r
}
