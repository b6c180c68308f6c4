; replay: wavecheck check corpus/findings/spill-lanes-undefined-in-a-loop.ll --stage allocation -- -mcpu=gfx90a -O0
; The 65th spilled SGPR needs a second VGPR, and `si-lower-sgpr-spills` puts its IMPLICIT_DEF in the header of the last loop.
; So half of a lane mask is lost on the back edge. See https://github.com/llvm/llvm-project/pull/186348
define half @f(half %in0, half %in1, i32 %in2, i64 %in3, i1 %in4, i1 %in5, i1 %in6, i1 %in7, i32 %in8, i32 %in9, i1 %in10, i1 %in11, i32 %in12, half %in13) {
entry:
  %r.4 = fcmp une half %in0, %in1
  br i1 %r.4, label %then.3, label %else.3
then.3:
  %divisor.5 = or i32 %in2, 1
  %r.5 = udiv i32 %in2, %divisor.5
  %r.2 = trunc i32 %r.5 to i1
  br label %head.1
else.3:
  %r.14 = lshr i32 0, 15
  %r.13 = and i32 0, %r.14
  ret half 0xH0000
head.1:
  br i1 %r.2, label %join.9, label %join.1
join.9:
  %r.10 = select i1 %in7, i32 %in8, i32 %in9
  %count.8 = lshr i32 %r.10, 3
  br label %loop.8
loop.8:
  %turn.8 = phi i32 [ 0, %join.9 ], [ %next.8, %latch.8 ]
  %carried.8 = phi i1 [ %in6, %join.9 ], [ true, %latch.8 ]
  %r.11 = and i1 %in10, %in11
  br i1 %r.11, label %exit.8, label %latch.8
latch.8:
  %next.8 = add i32 %turn.8, 1
  %again.8 = icmp ult i32 %turn.8, %count.8
  br label %loop.8
exit.8:
  br i1 %in7, label %left.12, label %right.12
left.12:
  %x.12 = phi i1 [ false, %exit.8 ], [ true, %right.end.12 ]
  br label %left.end.12
left.end.12:
  %i.next.12 = add i32 0, 1
  %on.12 = icmp ult i32 0, 0
  br i1 %on.12, label %right.12, label %exit.12
right.12:
  br label %right.end.12
right.end.12:
  br i1 false, label %left.12, label %exit.12
exit.12:
  %r.12 = phi i1 [ false, %left.end.12 ], [ true, %right.end.12 ]
  %r.8 = select i1 %r.12, i1 true, i1 %carried.8
  ret half 0xH0000
join.1:
  ret half 0xH0000
}
