; replay: wavecheck check corpus/findings/saved-exec-scavenged-for-an-offset.ll -- -O0 -mcpu=gfx900
; Around a whole-wave spill LLVM 22 saves exec in a pair of SGPRs, and then scavenges one of them for the slot's large offset.
define i32 @f(i32 %x) {
  %array = alloca [2000 x i32], addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %array
  %c = icmp eq i32 %x, 0
  br i1 %c, label %then, label %end

then:
  br label %end

end:
  %r = phi i32 [ 1, %then ], [ %x, %0 ]
  ret i32 %r
}
