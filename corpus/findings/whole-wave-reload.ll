; replay: wavecheck check corpus/findings/whole-wave-reload.ll -- -mcpu=gfx942 -amdgpu-atomic-optimizer-strategy=DPP
; LLVM 22 copies a10 to v10 while every lane is on, in a `then` side. The parked `else` lanes still
; need what v10 held.
; ModuleID = '<stdin>'
source_filename = "<stdin>"

; Function Attrs: nounwind
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %t1 = load volatile i32, ptr addrspace(1) %q, align 4
  %t2 = load volatile i32, ptr addrspace(1) %q, align 4
  %t3 = load volatile i32, ptr addrspace(1) %q, align 4
  %t4 = load volatile i32, ptr addrspace(1) %q, align 4
  %t5 = load volatile i32, ptr addrspace(1) %q, align 4
  %t6 = load volatile i32, ptr addrspace(1) %q, align 4
  %t7 = load volatile i32, ptr addrspace(1) %q, align 4
  %t8 = load volatile i32, ptr addrspace(1) %q, align 4
  %t9 = load volatile i32, ptr addrspace(1) %q, align 4
  %t10 = load volatile i32, ptr addrspace(1) %q, align 4
  %t11 = load volatile i32, ptr addrspace(1) %q, align 4
  %t12 = load volatile i32, ptr addrspace(1) %q, align 4
  %t13 = load volatile i32, ptr addrspace(1) %q, align 4
  %t14 = load volatile i32, ptr addrspace(1) %q, align 4
  %t15 = load volatile i32, ptr addrspace(1) %q, align 4
  %t16 = load volatile i32, ptr addrspace(1) %q, align 4
  %t17 = load volatile i32, ptr addrspace(1) %q, align 4
  %t18 = load volatile i32, ptr addrspace(1) %q, align 4
  %t19 = load volatile i32, ptr addrspace(1) %q, align 4
  %t20 = load volatile i32, ptr addrspace(1) %q, align 4
  %t21 = load volatile i32, ptr addrspace(1) %q, align 4
  %t22 = load volatile i32, ptr addrspace(1) %q, align 4
  %t23 = load volatile i32, ptr addrspace(1) %q, align 4
  %t26 = mul i32 %t23, %t22
  %t31 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %t26, i32 %t10, i32 273, i32 15, i32 15, i1 false)
  store volatile i32 %t31, ptr addrspace(1) %q, align 4
  %t32 = load volatile i32, ptr addrspace(1) %q, align 4
  %t33 = load volatile i32, ptr addrspace(1) %q, align 4
  %t34 = load volatile i32, ptr addrspace(1) %q, align 4
  %t35 = load volatile i32, ptr addrspace(1) %q, align 4
  %t36 = load volatile i32, ptr addrspace(1) %q, align 4
  %t37 = load volatile i32, ptr addrspace(1) %q, align 4
  %t38 = load volatile i32, ptr addrspace(1) %q, align 4
  %t39 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t32, ptr addrspace(1) %q, align 4
  store volatile i32 %t33, ptr addrspace(1) %q, align 4
  store volatile i32 %t34, ptr addrspace(1) %q, align 4
  store volatile i32 %t35, ptr addrspace(1) %q, align 4
  store volatile i32 %t36, ptr addrspace(1) %q, align 4
  store volatile i32 %t37, ptr addrspace(1) %q, align 4
  store volatile i32 %t38, ptr addrspace(1) %q, align 4
  store volatile i32 %t39, ptr addrspace(1) %q, align 4
  br label %b40

b40:                                              ; preds = %b51, %0
  %v20.0 = phi i32 [ %t20, %0 ], [ %v20.1, %b51 ]
  %v17.0 = phi i32 [ %t17, %0 ], [ %v17.1, %b51 ]
  %v22.0 = phi i32 [ %t22, %0 ], [ %v22.2, %b51 ]
  %v15.0 = phi i32 [ %t15, %0 ], [ %v15.1, %b51 ]
  %v9.0 = phi i32 [ %t9, %0 ], [ %t147, %b51 ]
  %v8.0 = phi i32 [ %t8, %0 ], [ %v8.2, %b51 ]
  %v7.0 = phi i32 [ %t31, %0 ], [ %v7.1, %b51 ]
  %v6.0 = phi i32 [ %t6, %0 ], [ %v6.1, %b51 ]
  %v2.0 = phi i32 [ %t2, %0 ], [ %t145, %b51 ]
  %v25.0 = phi i32 [ undef, %0 ], [ %v25.2, %b51 ]
  %v0.0 = phi i32 [ undef, %0 ], [ %v0.1, %b51 ]
  %t44 = mul i32 %t5, %a6
  %t46 = add i32 %v6.0, %a3
  %t48 = xor i32 %t1, %a2
  store volatile i32 %t48, ptr addrspace(1) %q, align 4
  %t53 = icmp ult i32 %v9.0, 57188
  br i1 %t53, label %b49, label %b50

b49:                                              ; preds = %b40
  %t56 = add i32 %t1, %t1
  %t59 = mul i32 %t23, %t11
  %t64 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t59, i32 %t44)
  %t66 = mul i32 %t19, 50530
  store volatile i32 %t66, ptr addrspace(1) %q, align 4
  %t72 = icmp ult i32 %v2.0, %v20.0
  br i1 %t72, label %b67, label %b68

b67:                                              ; preds = %b49
  %t74 = xor i32 undef, %a5
  store volatile i32 %t74, ptr addrspace(1) %q, align 4
  br label %b69

b68:                                              ; preds = %b49
  %t76 = xor i32 %t1, 5543
  %t79 = add i32 %v17.0, %t21
  store volatile i32 %t79, ptr addrspace(1) %q, align 4
  br label %b69

b69:                                              ; preds = %b68, %b67
  %v22.1 = phi i32 [ %v22.0, %b67 ], [ %t79, %b68 ]
  %v8.1 = phi i32 [ %t74, %b67 ], [ %v8.0, %b68 ]
  %v25.1 = phi i32 [ %v25.0, %b67 ], [ %t76, %b68 ]
  %t81 = add i32 %t5, 8353
  %t84 = xor i32 %t4, %t12
  %t86 = mul i32 %t5, %a0
  %t91 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t4)
  store volatile i32 %t91, ptr addrspace(1) %q, align 4
  br label %b51

b50:                                              ; preds = %b40
  %t93 = add i32 undef, 46412
  %t98 = atomicrmw add ptr addrspace(1) %out, i32 %t93 syncscope("agent") monotonic, align 4
  %t100 = mul i32 %t1, 53092
  %t105 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t23)
  %t107 = add i32 %v8.0, %a1
  store volatile i32 %t107, ptr addrspace(1) %q, align 4
  br label %b108

b108:                                             ; preds = %b108, %b50
  %t113 = mul i32 %v7.0, %v22.0
  %t118 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t113, i32 %t107)
  store volatile i32 %t118, ptr addrspace(1) %q, align 4
  %t119 = load volatile i32, ptr addrspace(1) %q, align 4
  %t120 = load volatile i32, ptr addrspace(1) %q, align 4
  %t121 = load volatile i32, ptr addrspace(1) %q, align 4
  %t122 = load volatile i32, ptr addrspace(1) %q, align 4
  %t123 = load volatile i32, ptr addrspace(1) %q, align 4
  %t124 = load volatile i32, ptr addrspace(1) %q, align 4
  %t125 = load volatile i32, ptr addrspace(1) %q, align 4
  %t126 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t119, ptr addrspace(1) %q, align 4
  store volatile i32 %t120, ptr addrspace(1) %q, align 4
  store volatile i32 %t121, ptr addrspace(1) %q, align 4
  store volatile i32 %t122, ptr addrspace(1) %q, align 4
  store volatile i32 %t123, ptr addrspace(1) %q, align 4
  store volatile i32 %t124, ptr addrspace(1) %q, align 4
  store volatile i32 %t125, ptr addrspace(1) %q, align 4
  store volatile i32 %t126, ptr addrspace(1) %q, align 4
  %t128 = icmp ult i32 %v15.0, 93432
  br i1 %t128, label %b108, label %b110

b110:                                             ; preds = %b108
  %t130 = mul i32 %t3, %a6
  %t135 = atomicrmw add ptr addrspace(1) %out, i32 %t130 syncscope("agent") monotonic, align 4
  %t137 = mul i32 %t16, %a0
  store volatile i32 %t137, ptr addrspace(1) %q, align 4
  br label %b51

b51:                                              ; preds = %b110, %b69
  %v20.1 = phi i32 [ %t91, %b69 ], [ %t135, %b110 ]
  %v17.1 = phi i32 [ %t84, %b69 ], [ %v17.0, %b110 ]
  %v22.2 = phi i32 [ %v22.1, %b69 ], [ %v22.0, %b110 ]
  %v15.1 = phi i32 [ %t66, %b69 ], [ %v15.0, %b110 ]
  %v13.0 = phi i32 [ %t81, %b69 ], [ %t46, %b110 ]
  %v8.2 = phi i32 [ %v8.1, %b69 ], [ %v8.0, %b110 ]
  %v7.1 = phi i32 [ %v7.0, %b69 ], [ %t137, %b110 ]
  %v6.1 = phi i32 [ %t64, %b69 ], [ %t118, %b110 ]
  %v25.2 = phi i32 [ %v25.1, %b69 ], [ %v25.0, %b110 ]
  %v0.1 = phi i32 [ %v0.0, %b69 ], [ %t107, %b110 ]
  %t140 = mul i32 undef, %t5
  %t145 = atomicrmw add ptr addrspace(1) %out, i32 %t140 syncscope("agent") monotonic, align 4
  %t147 = add i32 %v15.1, %a4
  store volatile i32 %t147, ptr addrspace(1) %q, align 4
  %t148 = load volatile i32, ptr addrspace(1) %q, align 4
  %t149 = load volatile i32, ptr addrspace(1) %q, align 4
  %t150 = load volatile i32, ptr addrspace(1) %q, align 4
  %t151 = load volatile i32, ptr addrspace(1) %q, align 4
  %t152 = load volatile i32, ptr addrspace(1) %q, align 4
  %t153 = load volatile i32, ptr addrspace(1) %q, align 4
  %t154 = load volatile i32, ptr addrspace(1) %q, align 4
  %t155 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t148, ptr addrspace(1) %q, align 4
  store volatile i32 %t149, ptr addrspace(1) %q, align 4
  store volatile i32 %t150, ptr addrspace(1) %q, align 4
  store volatile i32 %t151, ptr addrspace(1) %q, align 4
  store volatile i32 %t152, ptr addrspace(1) %q, align 4
  store volatile i32 %t153, ptr addrspace(1) %q, align 4
  store volatile i32 %t154, ptr addrspace(1) %q, align 4
  store volatile i32 %t155, ptr addrspace(1) %q, align 4
  %t156 = icmp ult i32 %a1, 40
  br i1 %t156, label %b40, label %b42

b42:                                              ; preds = %b51
  %t159 = mul i32 %v0.1, %t147
  store volatile i32 %t159, ptr addrspace(1) %q, align 4
  %t163 = icmp ult i32 %a7, 26
  br i1 %t163, label %b160, label %b162

b160:                                             ; preds = %b42
  %t166 = mul i32 %t1, %t159
  %t171 = atomicrmw add ptr addrspace(1) %out, i32 %t166 syncscope("agent") monotonic, align 4
  %t173 = xor i32 %t5, 27459
  store volatile i32 %t173, ptr addrspace(1) %q, align 4
  br label %b174

b174:                                             ; preds = %b193, %b160
  %v17.3 = phi i32 [ %v17.1, %b160 ], [ %v17.4, %b193 ]
  %v23.1 = phi i32 [ undef, %b160 ], [ %t220, %b193 ]
  %v6.3 = phi i32 [ %v6.1, %b160 ], [ %v6.4, %b193 ]
  %v4.1 = phi i32 [ %t4, %b160 ], [ %v4.2, %b193 ]
  %t179 = xor i32 %v22.2, %v20.1
  %t182 = xor i32 %v7.1, %t19
  store volatile i32 %t182, ptr addrspace(1) %q, align 4
  %t183 = load volatile i32, ptr addrspace(1) %q, align 4
  %t184 = load volatile i32, ptr addrspace(1) %q, align 4
  %t185 = load volatile i32, ptr addrspace(1) %q, align 4
  %t186 = load volatile i32, ptr addrspace(1) %q, align 4
  %t187 = load volatile i32, ptr addrspace(1) %q, align 4
  %t188 = load volatile i32, ptr addrspace(1) %q, align 4
  %t189 = load volatile i32, ptr addrspace(1) %q, align 4
  %t190 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t183, ptr addrspace(1) %q, align 4
  store volatile i32 %t184, ptr addrspace(1) %q, align 4
  store volatile i32 %t185, ptr addrspace(1) %q, align 4
  store volatile i32 %t186, ptr addrspace(1) %q, align 4
  store volatile i32 %t187, ptr addrspace(1) %q, align 4
  store volatile i32 %t188, ptr addrspace(1) %q, align 4
  store volatile i32 %t189, ptr addrspace(1) %q, align 4
  store volatile i32 %t190, ptr addrspace(1) %q, align 4
  %t195 = icmp ult i32 %v25.2, %a2
  br i1 %t195, label %b191, label %b192

b191:                                             ; preds = %b174
  %t198 = xor i32 %t145, %v4.1
  %t203 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t5)
  store volatile i32 %t203, ptr addrspace(1) %q, align 4
  br label %b193

b192:                                             ; preds = %b174
  %t206 = xor i32 %v25.2, %t179
  %t211 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %v6.3)
  %t213 = xor i32 %v22.2, 44251
  %t218 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t213, i32 %v4.1)
  store volatile i32 %t218, ptr addrspace(1) %q, align 4
  br label %b193

b193:                                             ; preds = %b192, %b191
  %v17.4 = phi i32 [ %v17.3, %b191 ], [ %t211, %b192 ]
  %v6.4 = phi i32 [ %v6.3, %b191 ], [ %t218, %b192 ]
  %v4.2 = phi i32 [ %t203, %b191 ], [ %v4.1, %b192 ]
  %t220 = add i32 %t171, 42356
  %t222 = xor i32 %v6.4, %a0
  store volatile i32 %t222, ptr addrspace(1) %q, align 4
  %t223 = load volatile i32, ptr addrspace(1) %q, align 4
  %t224 = load volatile i32, ptr addrspace(1) %q, align 4
  %t225 = load volatile i32, ptr addrspace(1) %q, align 4
  %t226 = load volatile i32, ptr addrspace(1) %q, align 4
  %t227 = load volatile i32, ptr addrspace(1) %q, align 4
  %t228 = load volatile i32, ptr addrspace(1) %q, align 4
  %t229 = load volatile i32, ptr addrspace(1) %q, align 4
  %t230 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t223, ptr addrspace(1) %q, align 4
  store volatile i32 %t224, ptr addrspace(1) %q, align 4
  store volatile i32 %t225, ptr addrspace(1) %q, align 4
  store volatile i32 %t226, ptr addrspace(1) %q, align 4
  store volatile i32 %t227, ptr addrspace(1) %q, align 4
  store volatile i32 %t228, ptr addrspace(1) %q, align 4
  store volatile i32 %t229, ptr addrspace(1) %q, align 4
  store volatile i32 %t230, ptr addrspace(1) %q, align 4
  %t231 = icmp ult i32 %a2, 97
  br i1 %t231, label %b174, label %b176

b176:                                             ; preds = %b193
  %t233 = xor i32 %v22.2, %a6
  %t238 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %v22.2)
  store volatile i32 %t238, ptr addrspace(1) %q, align 4
  %t239 = load volatile i32, ptr addrspace(1) %q, align 4
  %t240 = load volatile i32, ptr addrspace(1) %q, align 4
  %t241 = load volatile i32, ptr addrspace(1) %q, align 4
  %t242 = load volatile i32, ptr addrspace(1) %q, align 4
  %t243 = load volatile i32, ptr addrspace(1) %q, align 4
  %t244 = load volatile i32, ptr addrspace(1) %q, align 4
  %t245 = load volatile i32, ptr addrspace(1) %q, align 4
  %t246 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t239, ptr addrspace(1) %q, align 4
  store volatile i32 %t240, ptr addrspace(1) %q, align 4
  store volatile i32 %t241, ptr addrspace(1) %q, align 4
  store volatile i32 %t242, ptr addrspace(1) %q, align 4
  store volatile i32 %t243, ptr addrspace(1) %q, align 4
  store volatile i32 %t244, ptr addrspace(1) %q, align 4
  store volatile i32 %t245, ptr addrspace(1) %q, align 4
  store volatile i32 %t246, ptr addrspace(1) %q, align 4
  br label %b247

b247:                                             ; preds = %b284, %b176
  %t251 = add i32 %t173, %a3
  %t254 = add i32 %t251, %t145
  store volatile i32 %t254, ptr addrspace(1) %q, align 4
  br label %b255

b255:                                             ; preds = %b255, %b247
  %t260 = add i32 %t173, %t145
  %t262 = add i32 %t182, %a1
  %t265 = add i32 %t159, %t173
  store volatile i32 %t265, ptr addrspace(1) %q, align 4
  %t266 = load volatile i32, ptr addrspace(1) %q, align 4
  %t267 = load volatile i32, ptr addrspace(1) %q, align 4
  %t268 = load volatile i32, ptr addrspace(1) %q, align 4
  %t269 = load volatile i32, ptr addrspace(1) %q, align 4
  %t270 = load volatile i32, ptr addrspace(1) %q, align 4
  %t271 = load volatile i32, ptr addrspace(1) %q, align 4
  %t272 = load volatile i32, ptr addrspace(1) %q, align 4
  %t273 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t266, ptr addrspace(1) %q, align 4
  store volatile i32 %t267, ptr addrspace(1) %q, align 4
  store volatile i32 %t268, ptr addrspace(1) %q, align 4
  store volatile i32 %t269, ptr addrspace(1) %q, align 4
  store volatile i32 %t270, ptr addrspace(1) %q, align 4
  store volatile i32 %t271, ptr addrspace(1) %q, align 4
  store volatile i32 %t272, ptr addrspace(1) %q, align 4
  store volatile i32 %t273, ptr addrspace(1) %q, align 4
  %t274 = icmp ult i32 %a0, 2
  br i1 %t274, label %b255, label %b257

b257:                                             ; preds = %b255
  %t276 = mul i32 %v17.4, 31112
  %t281 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t254)
  store volatile i32 %t281, ptr addrspace(1) %q, align 4
  %t285 = icmp ult i32 %a5, 23
  br i1 %t285, label %b282, label %b284

b282:                                             ; preds = %b257
  %t288 = xor i32 %v0.1, %t265
  %t291 = xor i32 %t19, %t179
  %t296 = call i32 @llvm.amdgcn.readlane.i32(i32 %t44, i32 3)
  store volatile i32 %t296, ptr addrspace(1) %q, align 4
  %t297 = load volatile i32, ptr addrspace(1) %q, align 4
  %t298 = load volatile i32, ptr addrspace(1) %q, align 4
  %t299 = load volatile i32, ptr addrspace(1) %q, align 4
  %t300 = load volatile i32, ptr addrspace(1) %q, align 4
  %t301 = load volatile i32, ptr addrspace(1) %q, align 4
  %t302 = load volatile i32, ptr addrspace(1) %q, align 4
  %t303 = load volatile i32, ptr addrspace(1) %q, align 4
  %t304 = load volatile i32, ptr addrspace(1) %q, align 4
  store volatile i32 %t297, ptr addrspace(1) %q, align 4
  store volatile i32 %t298, ptr addrspace(1) %q, align 4
  store volatile i32 %t299, ptr addrspace(1) %q, align 4
  store volatile i32 %t300, ptr addrspace(1) %q, align 4
  store volatile i32 %t301, ptr addrspace(1) %q, align 4
  store volatile i32 %t302, ptr addrspace(1) %q, align 4
  store volatile i32 %t303, ptr addrspace(1) %q, align 4
  store volatile i32 %t304, ptr addrspace(1) %q, align 4
  br label %b284

b284:                                             ; preds = %b282, %b257
  %t307 = add i32 %v17.4, %v22.2
  %t312 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t307, i32 %t159)
  %t314 = xor i32 %t19, %a4
  store volatile i32 %t314, ptr addrspace(1) %q, align 4
  %t315 = icmp ult i32 %a3, 41
  br i1 %t315, label %b247, label %b249

b249:                                             ; preds = %b284
  %t318 = xor i32 %t1, %t262
  %t321 = add i32 %t44, %t260
  %t324 = mul i32 %t44, %t314
  store volatile i32 %t324, ptr addrspace(1) %q, align 4
  br label %b162

b162:                                             ; preds = %b249, %b42
  %v20.2 = phi i32 [ %t318, %b249 ], [ %v20.1, %b42 ]
  %v21.0 = phi i32 [ %t171, %b249 ], [ %t21, %b42 ]
  %v18.0 = phi i32 [ %t254, %b249 ], [ %t18, %b42 ]
  %v17.2 = phi i32 [ %v17.4, %b249 ], [ %v17.1, %b42 ]
  %v15.2 = phi i32 [ %t222, %b249 ], [ %v15.1, %b42 ]
  %v12.0 = phi i32 [ %t260, %b249 ], [ %t12, %b42 ]
  %v23.0 = phi i32 [ %t312, %b249 ], [ undef, %b42 ]
  %v10.0 = phi i32 [ %t182, %b249 ], [ %t10, %b42 ]
  %v8.3 = phi i32 [ %t173, %b249 ], [ %v8.2, %b42 ]
  %v7.2 = phi i32 [ %t265, %b249 ], [ %v7.1, %b42 ]
  %v6.2 = phi i32 [ %t262, %b249 ], [ %v6.1, %b42 ]
  %v24.0 = phi i32 [ %t321, %b249 ], [ %t23, %b42 ]
  %v4.0 = phi i32 [ %v4.2, %b249 ], [ %t4, %b42 ]
  %v3.0 = phi i32 [ %t281, %b249 ], [ %t3, %b42 ]
  %v25.3 = phi i32 [ %t324, %b249 ], [ %v25.2, %b42 ]
  %t326 = add i32 %v4.0, 17681
  %t331 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t326, i32 %v25.3)
  store volatile i32 %t331, ptr addrspace(1) %q, align 4
  store volatile i32 %v0.1, ptr addrspace(1) %q, align 4
  store volatile i32 %t1, ptr addrspace(1) %q, align 4
  store volatile i32 %t145, ptr addrspace(1) %q, align 4
  store volatile i32 %v3.0, ptr addrspace(1) %q, align 4
  store volatile i32 %t331, ptr addrspace(1) %q, align 4
  store volatile i32 %t5, ptr addrspace(1) %q, align 4
  store volatile i32 %v6.2, ptr addrspace(1) %q, align 4
  store volatile i32 %v7.2, ptr addrspace(1) %q, align 4
  store volatile i32 %v8.3, ptr addrspace(1) %q, align 4
  store volatile i32 %t159, ptr addrspace(1) %q, align 4
  store volatile i32 %v10.0, ptr addrspace(1) %q, align 4
  store volatile i32 %t11, ptr addrspace(1) %q, align 4
  store volatile i32 %v12.0, ptr addrspace(1) %q, align 4
  store volatile i32 %v13.0, ptr addrspace(1) %q, align 4
  store volatile i32 %t44, ptr addrspace(1) %q, align 4
  store volatile i32 %v15.2, ptr addrspace(1) %q, align 4
  store volatile i32 %t16, ptr addrspace(1) %q, align 4
  store volatile i32 %v17.2, ptr addrspace(1) %q, align 4
  store volatile i32 %v18.0, ptr addrspace(1) %q, align 4
  store volatile i32 %t19, ptr addrspace(1) %q, align 4
  store volatile i32 %v20.2, ptr addrspace(1) %q, align 4
  store volatile i32 %v21.0, ptr addrspace(1) %q, align 4
  store volatile i32 %v22.2, ptr addrspace(1) %q, align 4
  store volatile i32 %v23.0, ptr addrspace(1) %q, align 4
  store volatile i32 %v24.0, ptr addrspace(1) %q, align 4
  store volatile i32 %v25.3, ptr addrspace(1) %q, align 4
  ret void
}

; Function Attrs: convergent nocallback nofree nounwind willreturn memory(none)
declare i32 @llvm.amdgcn.ds.bpermute(i32, i32) #1

; Function Attrs: convergent nocallback nocreateundeforpoison nofree nounwind willreturn memory(none)
declare i32 @llvm.amdgcn.readfirstlane.i32(i32) #2

; Function Attrs: convergent nocallback nofree nounwind willreturn memory(none)
declare i32 @llvm.amdgcn.readlane.i32(i32, i32) #1

; Function Attrs: convergent nocallback nofree nounwind willreturn memory(none)
declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32 immarg, i32 immarg, i32 immarg, i1 immarg) #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #3

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="64,64" "amdgpu-num-sgpr"="28" "amdgpu-num-vgpr"="20" }
attributes #1 = { convergent nocallback nofree nounwind willreturn memory(none) }
attributes #2 = { convergent nocallback nocreateundeforpoison nofree nounwind willreturn memory(none) }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
