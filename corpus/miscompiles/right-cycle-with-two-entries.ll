; Lanes enter the cycle on both sides, so the IR does not say which of them take the ballot together.
define i64 @f(i1 %side, i32 %x) {
entry:
  br i1 %side, label %left, label %right
left:
  %again = phi i1 [ true, %entry ], [ false, %right ]
  %seen = phi i64 [ 0, %entry ], [ %mask, %right ]
  br i1 %again, label %right, label %exit
right:
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  br label %left
exit:
  ret i64 %seen
}
