; replay: wavecheck check corpus/findings/inreg-argument-over-the-scratch-descriptor.ll -- -mcpu=gfx900
; LLVM 22 passes the argument in s0, which is the first word of the scratch descriptor. The epilogue then reloads
; through that descriptor, and so does the caller.
declare hidden void @callee(i32 inreg)

define void @f(i32 inreg %x) {
  call void @callee(i32 inreg %x)
  ret void
}
