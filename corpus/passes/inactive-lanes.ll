; Kernels whose results depend on inactive lanes, with more live values than a tight cap holds.

; A scan in WWM on one side of a divergent branch, in a loop. The lanes of the other side hold values meanwhile.
define amdgpu_kernel void @scan(ptr addrspace(1) %out, ptr addrspace(1) %in) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <8 x i32>, ptr addrspace(1) %in, i32 %id
  %start = load <8 x i32>, ptr addrspace(1) %from
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %join ]
  %v = phi <8 x i32> [ %start, %entry ], [ %w, %join ]
  %x = extractelement <8 x i32> %v, i32 0
  %sum = add i32 %id, %round
  %low = and i32 %sum, 3
  %skips = icmp eq i32 %low, 1
  br i1 %skips, label %other, label %whole
other:
  %cube = mul <8 x i32> %v, %v
  br label %join
whole:
  %a = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 7)
  %b = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 %a, i32 273, i32 15, i32 15, i1 false)
  %c = call i32 @llvm.amdgcn.update.dpp.i32(i32 2, i32 %a, i32 274, i32 15, i32 15, i1 false)
  %d = call i32 @llvm.amdgcn.update.dpp.i32(i32 3, i32 %a, i32 276, i32 15, i32 15, i1 false)
  %bc = mul i32 %b, %c
  %e = call i32 @llvm.amdgcn.update.dpp.i32(i32 4, i32 %bc, i32 27, i32 15, i32 15, i1 false)
  %de = xor i32 %d, %e
  %bde = mul i32 %de, %b
  %all = add i32 %bde, %a
  %r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %all)
  %scanned = insertelement <8 x i32> %v, i32 %r, i32 0
  br label %join
join:
  %u = phi <8 x i32> [ %cube, %other ], [ %scanned, %whole ]
  %turned = shufflevector <8 x i32> %u, <8 x i32> poison, <8 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 0>
  %w = add <8 x i32> %turned, %start
  %next = add i32 %round, 1
  %more = icmp ule i32 %next, %low
  br i1 %more, label %loop, label %exit
exit:
  %to = getelementptr <8 x i32>, ptr addrspace(1) %out, i32 %id
  store <8 x i32> %w, ptr addrspace(1) %to
  ret void
}

; It writes all lanes of its registers, so it must give back those that are inactive in its caller.
define i32 @neighbours(i32 %x) noinline {
  %a = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 5)
  %b = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a, i32 177, i32 15, i32 15, i1 false)
  %c = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a, i32 78, i32 15, i32 15, i1 false)
  %far = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 %a, i32 276, i32 15, i32 15, i1 false)
  %farther = call i32 @llvm.amdgcn.update.dpp.i32(i32 2, i32 %a, i32 280, i32 15, i32 15, i1 false)
  %d = call i32 @llvm.fshl.i32(i32 %b, i32 %c, i32 %far)
  %e = call i32 @llvm.fshl.i32(i32 %d, i32 %farther, i32 %a)
  %r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %e)
  ret i32 %r
}

define amdgpu_kernel void @caller(ptr addrspace(1) %out, ptr addrspace(1) %in) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <8 x i32>, ptr addrspace(1) %in, i32 %id
  %v = load volatile <8 x i32>, ptr addrspace(1) %from
  %low = and i32 %id, 3
  %skips = icmp eq i32 %low, 2
  br i1 %skips, label %exit, label %call
call:
  %r = call i32 @neighbours(i32 %id)
  %first = insertelement <8 x i32> zeroinitializer, i32 %r, i32 0
  br label %exit
exit:
  %w = phi <8 x i32> [ %v, %entry ], [ %first, %call ]
  %to = getelementptr <8 x i32>, ptr addrspace(1) %out, i32 %id
  store <8 x i32> %w, ptr addrspace(1) %to
  ret void
}

; If it starts with some lanes off, those are helpers. They are off for the first store, and need %kept after it.
define amdgpu_kernel void @quads(ptr addrspace(1) %out, ptr addrspace(1) %in) !reqd_work_group_size !0 {
  %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %from = getelementptr <8 x i32>, ptr addrspace(1) %in, i32 %lane
  %kept = load <8 x i32>, ptr addrspace(1) %from
  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 0, i64 4096, i32 u0x31027000)
  %to = shl i32 %lane, 5
  %squares = mul <8 x i32> %kept, %kept
  %lower = shufflevector <8 x i32> %squares, <8 x i32> poison, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> %lower, ptr addrspace(8) %buffer, i32 %to, i32 16, i32 0)
  %again = load volatile <8 x i32>, ptr addrspace(1) %from
  %mixed = mul <8 x i32> %kept, %again
  %x = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %mixed)
  %right = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 245, i32 15, i32 15, i1 true)
  %slope = sub i32 %right, %x
  %r = call i32 @llvm.amdgcn.wqm.i32(i32 %slope)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %r, ptr addrspace(8) %buffer, i32 %to, i32 0, i32 0)
  ret void
}

!0 = !{i32 32, i32 1, i32 1}
