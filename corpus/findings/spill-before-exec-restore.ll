; replay: wavecheck check corpus/findings/spill-before-exec-restore.ll --llc llc-19 -- -O2 -mcpu=gfx900
; LLVM 19 spills v9 above the `s_or_b64 exec` that ends a divergent `if`, so the lanes that skipped
; the `if` reload garbage. llc 22 is right on this file.
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a34, i32 %a35) #0 {
e:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %t1 = getelementptr i32, ptr addrspace(1) %p, i32 0
  %t2 = load volatile i32, ptr addrspace(1) %t1
  %t3 = getelementptr i32, ptr addrspace(1) %p, i32 64
  %t4 = load volatile i32, ptr addrspace(1) %t3
  %t5 = getelementptr i32, ptr addrspace(1) %p, i32 128
  %t6 = load volatile i32, ptr addrspace(1) %t5
  %t7 = getelementptr i32, ptr addrspace(1) %p, i32 192
  %t8 = load volatile i32, ptr addrspace(1) %t7
  %t9 = getelementptr i32, ptr addrspace(1) %p, i32 256
  %t10 = load volatile i32, ptr addrspace(1) %t9
  %t11 = getelementptr i32, ptr addrspace(1) %p, i32 320
  %t12 = load volatile i32, ptr addrspace(1) %t11
  %t13 = getelementptr i32, ptr addrspace(1) %p, i32 384
  %t14 = load volatile i32, ptr addrspace(1) %t13
  %t15 = getelementptr i32, ptr addrspace(1) %p, i32 448
  %t16 = load volatile i32, ptr addrspace(1) %t15
  %t17 = getelementptr i32, ptr addrspace(1) %p, i32 512
  %t18 = load volatile i32, ptr addrspace(1) %t17
  %t19 = getelementptr i32, ptr addrspace(1) %p, i32 576
  %t20 = load volatile i32, ptr addrspace(1) %t19
  %t21 = getelementptr i32, ptr addrspace(1) %p, i32 640
  %t22 = load volatile i32, ptr addrspace(1) %t21
  %t23 = getelementptr i32, ptr addrspace(1) %p, i32 704
  %t24 = load volatile i32, ptr addrspace(1) %t23
  %t25 = getelementptr i32, ptr addrspace(1) %p, i32 768
  %t26 = load volatile i32, ptr addrspace(1) %t25
  %t27 = getelementptr i32, ptr addrspace(1) %p, i32 832
  %t28 = load volatile i32, ptr addrspace(1) %t27
  %t29 = getelementptr i32, ptr addrspace(1) %p, i32 896
  %t30 = load volatile i32, ptr addrspace(1) %t29
  %t31 = getelementptr i32, ptr addrspace(1) %p, i32 960
  %t32 = load volatile i32, ptr addrspace(1) %t31
  %t33 = getelementptr i32, ptr addrspace(1) %p, i32 1024
  %t34 = load volatile i32, ptr addrspace(1) %t33
  %t35 = getelementptr i32, ptr addrspace(1) %p, i32 1088
  %t36 = load volatile i32, ptr addrspace(1) %t35
  %t37 = getelementptr i32, ptr addrspace(1) %p, i32 1152
  %t38 = load volatile i32, ptr addrspace(1) %t37
  %t39 = getelementptr i32, ptr addrspace(1) %p, i32 1216
  %t40 = load volatile i32, ptr addrspace(1) %t39
  %t41 = getelementptr i32, ptr addrspace(1) %p, i32 1280
  %t42 = load volatile i32, ptr addrspace(1) %t41
  %t43 = getelementptr i32, ptr addrspace(1) %p, i32 1344
  %t44 = load volatile i32, ptr addrspace(1) %t43
  %t45 = getelementptr i32, ptr addrspace(1) %p, i32 1408
  %t46 = load volatile i32, ptr addrspace(1) %t45
  %t47 = getelementptr i32, ptr addrspace(1) %p, i32 1472
  %t48 = load volatile i32, ptr addrspace(1) %t47
  %t49 = getelementptr i32, ptr addrspace(1) %p, i32 1536
  %t50 = load volatile i32, ptr addrspace(1) %t49
  %t51 = getelementptr i32, ptr addrspace(1) %p, i32 1600
  %t52 = load volatile i32, ptr addrspace(1) %t51
  %t53 = getelementptr i32, ptr addrspace(1) %p, i32 1664
  %t54 = load volatile i32, ptr addrspace(1) %t53
  %t55 = getelementptr i32, ptr addrspace(1) %p, i32 1728
  %t56 = load volatile i32, ptr addrspace(1) %t55
  %q = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %t57 = and i32 %id, 1
  %t58 = icmp eq i32 %t57, 0
  br i1 %t58, label %th0, label %el0
th0:
  %t59 = add i32 %t44, %a19
  %t60 = mul i32 %t59, %a1
  %t61 = sub i32 %t60, %a14
  %t62 = add i32 %t61, %a21
  %t63 = sub i32 %t62, %t42
  %t64 = mul i32 %t63, %a10
  %t65 = mul i32 %t64, %a20
  %t66 = mul i32 %t65, %a9
  %t67 = mul i32 %t66, %a4
  %t68 = xor i32 %t67, %t16
  %t69 = add i32 %t68, %a12
  store volatile i32 %t69, ptr addrspace(1) %q
  br label %j0
el0:
  %t70 = xor i32 %t40, %t2
  %t71 = mul i32 %t70, %a35
  %t72 = xor i32 %t71, %t56
  %t73 = xor i32 %t72, %a18
  %t74 = mul i32 %t73, %a25
  %t75 = xor i32 %t74, 62468
  %t76 = mul i32 %t75, %a28
  %t77 = xor i32 %t76, %a17
  %t78 = mul i32 %t77, %a29
  %t79 = sub i32 %t78, %t8
  %t80 = sub i32 %t79, %t50
  store volatile i32 %t80, ptr addrspace(1) %q
  br label %j0
j0:
  %t81 = phi i32 [%t69, %th0], [%t80, %el0]
  %t82 = getelementptr i32, ptr addrspace(1) %p, i32 1280
  %t83 = load volatile i32, ptr addrspace(1) %t82
  %t84 = getelementptr i32, ptr addrspace(1) %p, i32 1024
  %t85 = load volatile i32, ptr addrspace(1) %t84
  %t86 = getelementptr i32, ptr addrspace(1) %p, i32 704
  %t87 = load volatile i32, ptr addrspace(1) %t86
  %t88 = getelementptr i32, ptr addrspace(1) %p, i32 1728
  %t89 = load volatile i32, ptr addrspace(1) %t88
  %t90 = getelementptr i32, ptr addrspace(1) %p, i32 1344
  %t91 = load volatile i32, ptr addrspace(1) %t90
  %t92 = getelementptr i32, ptr addrspace(1) %p, i32 960
  %t93 = load volatile i32, ptr addrspace(1) %t92
  store volatile i32 %t83, ptr addrspace(1) %q
  store volatile i32 %t85, ptr addrspace(1) %q
  store volatile i32 %t87, ptr addrspace(1) %q
  store volatile i32 %t89, ptr addrspace(1) %q
  store volatile i32 %t91, ptr addrspace(1) %q
  store volatile i32 %t93, ptr addrspace(1) %q
  %t94 = and i32 %id, 2
  %t95 = icmp eq i32 %t94, 0
  br i1 %t95, label %th1, label %j1
th1:
  %t96 = getelementptr i32, ptr addrspace(1) %p, i32 1280
  %t97 = load volatile i32, ptr addrspace(1) %t96
  %t98 = getelementptr i32, ptr addrspace(1) %p, i32 1792
  %t99 = load volatile i32, ptr addrspace(1) %t98
  %t100 = getelementptr i32, ptr addrspace(1) %p, i32 1792
  %t101 = load volatile i32, ptr addrspace(1) %t100
  %t102 = getelementptr i32, ptr addrspace(1) %p, i32 320
  %t103 = load volatile i32, ptr addrspace(1) %t102
  %t104 = getelementptr i32, ptr addrspace(1) %p, i32 128
  %t105 = load volatile i32, ptr addrspace(1) %t104
  %t106 = getelementptr i32, ptr addrspace(1) %p, i32 320
  %t107 = load volatile i32, ptr addrspace(1) %t106
  %t108 = getelementptr i32, ptr addrspace(1) %p, i32 1280
  %t109 = load volatile i32, ptr addrspace(1) %t108
  %t110 = getelementptr i32, ptr addrspace(1) %p, i32 1664
  %t111 = load volatile i32, ptr addrspace(1) %t110
  %t112 = getelementptr i32, ptr addrspace(1) %p, i32 1536
  %t113 = load volatile i32, ptr addrspace(1) %t112
  %t114 = getelementptr i32, ptr addrspace(1) %p, i32 1984
  %t115 = load volatile i32, ptr addrspace(1) %t114
  %t116 = getelementptr i32, ptr addrspace(1) %p, i32 1664
  %t117 = load volatile i32, ptr addrspace(1) %t116
  %t118 = getelementptr i32, ptr addrspace(1) %p, i32 1600
  %t119 = load volatile i32, ptr addrspace(1) %t118
  store volatile i32 %t97, ptr addrspace(1) %q
  store volatile i32 %t99, ptr addrspace(1) %q
  store volatile i32 %t101, ptr addrspace(1) %q
  store volatile i32 %t103, ptr addrspace(1) %q
  store volatile i32 %t105, ptr addrspace(1) %q
  store volatile i32 %t107, ptr addrspace(1) %q
  store volatile i32 %t109, ptr addrspace(1) %q
  store volatile i32 %t111, ptr addrspace(1) %q
  store volatile i32 %t113, ptr addrspace(1) %q
  store volatile i32 %t115, ptr addrspace(1) %q
  store volatile i32 %t117, ptr addrspace(1) %q
  store volatile i32 %t119, ptr addrspace(1) %q
  %t120 = mul i32 %t20, %t4
  %t121 = xor i32 %t120, %a8
  %t122 = add i32 %t121, %a1
  %t123 = sub i32 %t122, %t30
  store volatile i32 %t123, ptr addrspace(1) %q
  br label %j1
j1:
  %t124 = phi i32 [%t123, %th1], [%t4, %j0]
  %t125 = getelementptr i32, ptr addrspace(1) %p, i32 1088
  %t126 = load volatile i32, ptr addrspace(1) %t125
  %t127 = getelementptr i32, ptr addrspace(1) %p, i32 1792
  %t128 = load volatile i32, ptr addrspace(1) %t127
  %t129 = getelementptr i32, ptr addrspace(1) %p, i32 1536
  %t130 = load volatile i32, ptr addrspace(1) %t129
  %t131 = getelementptr i32, ptr addrspace(1) %p, i32 1472
  %t132 = load volatile i32, ptr addrspace(1) %t131
  %t133 = getelementptr i32, ptr addrspace(1) %p, i32 1280
  %t134 = load volatile i32, ptr addrspace(1) %t133
  %t135 = getelementptr i32, ptr addrspace(1) %p, i32 0
  %t136 = load volatile i32, ptr addrspace(1) %t135
  store volatile i32 %t126, ptr addrspace(1) %q
  store volatile i32 %t128, ptr addrspace(1) %q
  store volatile i32 %t130, ptr addrspace(1) %q
  store volatile i32 %t132, ptr addrspace(1) %q
  store volatile i32 %t134, ptr addrspace(1) %q
  store volatile i32 %t136, ptr addrspace(1) %q
  %t137 = mul i32 %t2, 33
  %t138 = xor i32 %t137, %t124
  %t139 = mul i32 %t138, 33
  %t140 = xor i32 %t139, %t6
  %t141 = mul i32 %t140, 33
  %t142 = xor i32 %t141, %t8
  %t143 = mul i32 %t142, 33
  %t144 = xor i32 %t143, %t10
  %t145 = mul i32 %t144, 33
  %t146 = xor i32 %t145, %t12
  %t147 = mul i32 %t146, 33
  %t148 = xor i32 %t147, %t81
  %t149 = mul i32 %t148, 33
  %t150 = xor i32 %t149, %t16
  %t151 = mul i32 %t150, 33
  %t152 = xor i32 %t151, %t18
  %t153 = mul i32 %t152, 33
  %t154 = xor i32 %t153, %t20
  %t155 = mul i32 %t154, 33
  %t156 = xor i32 %t155, %t22
  %t157 = mul i32 %t156, 33
  %t158 = xor i32 %t157, %t24
  %t159 = mul i32 %t158, 33
  %t160 = xor i32 %t159, %t26
  %t161 = mul i32 %t160, 33
  %t162 = xor i32 %t161, %t28
  %t163 = mul i32 %t162, 33
  %t164 = xor i32 %t163, %t30
  %t165 = mul i32 %t164, 33
  %t166 = xor i32 %t165, %t32
  %t167 = mul i32 %t166, 33
  %t168 = xor i32 %t167, %t34
  %t169 = mul i32 %t168, 33
  %t170 = xor i32 %t169, %t36
  %t171 = mul i32 %t170, 33
  %t172 = xor i32 %t171, %t38
  %t173 = mul i32 %t172, 33
  %t174 = xor i32 %t173, %t40
  %t175 = mul i32 %t174, 33
  %t176 = xor i32 %t175, %t42
  %t177 = mul i32 %t176, 33
  %t178 = xor i32 %t177, %t44
  %t179 = mul i32 %t178, 33
  %t180 = xor i32 %t179, %t46
  %t181 = mul i32 %t180, 33
  %t182 = xor i32 %t181, %t48
  %t183 = mul i32 %t182, 33
  %t184 = xor i32 %t183, %t50
  %t185 = mul i32 %t184, 33
  %t186 = xor i32 %t185, %t52
  %t187 = mul i32 %t186, 33
  %t188 = xor i32 %t187, %t54
  %t189 = mul i32 %t188, 33
  %t190 = xor i32 %t189, %t56
  %t191 = mul i32 %t190, 33
  %t192 = xor i32 %t191, %a0
  %t193 = mul i32 %t192, 33
  %t194 = xor i32 %t193, %a1
  %t195 = mul i32 %t194, 33
  %t196 = xor i32 %t195, %a2
  %t197 = mul i32 %t196, 33
  %t198 = xor i32 %t197, %a3
  %t199 = mul i32 %t198, 33
  %t200 = xor i32 %t199, %a4
  %t201 = mul i32 %t200, 33
  %t202 = xor i32 %t201, %a5
  %t203 = mul i32 %t202, 33
  %t204 = xor i32 %t203, %a6
  %t205 = mul i32 %t204, 33
  %t206 = xor i32 %t205, %a7
  %t207 = mul i32 %t206, 33
  %t208 = xor i32 %t207, %a8
  %t209 = mul i32 %t208, 33
  %t210 = xor i32 %t209, %a9
  %t211 = mul i32 %t210, 33
  %t212 = xor i32 %t211, %a10
  %t213 = mul i32 %t212, 33
  %t214 = xor i32 %t213, %a11
  %t215 = mul i32 %t214, 33
  %t216 = xor i32 %t215, %a12
  %t217 = mul i32 %t216, 33
  %t218 = xor i32 %t217, %a13
  %t219 = mul i32 %t218, 33
  %t220 = xor i32 %t219, %a14
  %t221 = mul i32 %t220, 33
  %t222 = xor i32 %t221, %a15
  %t223 = mul i32 %t222, 33
  %t224 = xor i32 %t223, %a16
  %t225 = mul i32 %t224, 33
  %t226 = xor i32 %t225, %a17
  %t227 = mul i32 %t226, 33
  %t228 = xor i32 %t227, %a18
  %t229 = mul i32 %t228, 33
  %t230 = xor i32 %t229, %a19
  %t231 = mul i32 %t230, 33
  %t232 = xor i32 %t231, %a20
  %t233 = mul i32 %t232, 33
  %t234 = xor i32 %t233, %a21
  %t235 = mul i32 %t234, 33
  %t236 = xor i32 %t235, %a22
  %t237 = mul i32 %t236, 33
  %t238 = xor i32 %t237, %a23
  %t239 = mul i32 %t238, 33
  %t240 = xor i32 %t239, %a24
  %t241 = mul i32 %t240, 33
  %t242 = xor i32 %t241, %a25
  %t243 = mul i32 %t242, 33
  %t244 = xor i32 %t243, %a26
  %t245 = mul i32 %t244, 33
  %t246 = xor i32 %t245, %a27
  %t247 = mul i32 %t246, 33
  %t248 = xor i32 %t247, %a28
  %t249 = mul i32 %t248, 33
  %t250 = xor i32 %t249, %a29
  %t251 = mul i32 %t250, 33
  %t252 = xor i32 %t251, %a30
  %t253 = mul i32 %t252, 33
  %t254 = xor i32 %t253, %a31
  %t255 = mul i32 %t254, 33
  %t256 = xor i32 %t255, %a32
  %t257 = mul i32 %t256, 33
  %t258 = xor i32 %t257, %a33
  %t259 = mul i32 %t258, 33
  %t260 = xor i32 %t259, %a34
  %t261 = mul i32 %t260, 33
  %t262 = xor i32 %t261, %a35
  store i32 %t262, ptr addrspace(1) %q
  ret void
}
attributes #0 = { nounwind "amdgpu-num-vgpr"="20" "amdgpu-num-sgpr"="32" "amdgpu-flat-work-group-size"="64,64" }
