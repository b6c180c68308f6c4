; replay: wavecheck check corpus/findings/whole-wave-spill-over-the-callers-agpr.ll -- -O0 -mcpu=gfx90a
; LLVM 22 spills a whole-wave VGPR to a0 with every lane on, and does not save a0's inactive lanes, which are the caller's.
define i32 @f(i32 %x) {
  %c = icmp eq i32 %x, 0
  br i1 %c, label %then, label %end

then:
  br label %end

end:
  %r = phi i32 [ 1, %then ], [ %x, %0 ]
  ret i32 %r
}
