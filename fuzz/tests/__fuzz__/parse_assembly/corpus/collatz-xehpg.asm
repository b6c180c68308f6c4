L0:
(W)     or (1|M0)                cr0.0<1>:ud       cr0.0<0;1,0>:ud   0x4C0:uw          {A@1}
(W)     mov (1|M0)               f0.0<1>:ud        0xFFFF:ud         {A@1}
(W)     mov (8|M0)               r1.0<1>:uw        0x76543210:uv
(W)     add (8|M0)               r18.0<1>:ud       r1.0<1;1,0>:uw    0x0:uw            {I@1}
(W)     add (8|M0)               r19.0<1>:ud       r1.0<1;1,0>:uw    0x8:uw
(f0.0)  add (16|M0)              r14.0<1>:ud       r18.0<1;1,0>:ud   0x1:ud            {Compacted,I@1}
(f0.0)  mov (16|M0)              r14.0<1>:ud       r14.0<1;1,0>:ud   {I@1}
(W)     mov (1|M0)               r2.0<1>:ud        0x0:ud
(W)     mov (1|M0)               r2.2<2>:uw        f0.0<0;1,0>:uw
L136:
        cmp (16|M0) (eq)f1.0     null<1>:ud        r14.0<1;1,0>:ud   0x1:ud            {I@1}
(W)     mov (1|M0)               r2.4<2>:uw        f1.0<0;1,0>:uw
(W)     and (1|M0)               r2.6<2>:uw        f0.0<0;1,0>:uw    ~r2.4<0;1,0>:uw   {I@1}
(W)     and (1|M0)               f0.0<1>:uw        f0.0<0;1,0>:uw    r2.4<0;1,0>:uw
(W&~f0.0.any16h) jmpi            L248
L216:
(f0.0)  mov (16|M0)              r20.0<1>:ud       r2.0<0;1,0>:ud
(W)     mov (1|M0)               f0.0<1>:uw        0x0:uw
L248:
(W)     or (1|M0)                f0.0<1>:uw        f0.0<0;1,0>:uw    r2.6<0;1,0>:uw    {I@2}
(W&~f0.0.any16h) jmpi            L536
L280:
(f0.0)  and (16|M0)              r16.0<1>:ud       r14.0<1;1,0>:ud   0x1:ud            {Compacted}
        cmp (16|M0) (ne)f1.0     null<1>:ud        r16.0<1;1,0>:ud   0x0:ud            {I@1}
(W)     mov (1|M0)               r2.4<2>:uw        f1.0<0;1,0>:uw
(W)     and (1|M0)               r2.6<2>:uw        f0.0<0;1,0>:uw    ~r2.4<0;1,0>:uw   {I@1}
(W)     and (1|M0)               f0.0<1>:uw        f0.0<0;1,0>:uw    r2.4<0;1,0>:uw
(W&~f0.0.any16h) jmpi            L408
L368:
(f0.0)  mul (16|M0)              r16.0<1>:ud       r14.0<1;1,0>:ud   0x3:uw
(f0.0)  add (16|M0)              r16.0<1>:ud       r16.0<1;1,0>:ud   0x1:ud            {Compacted,I@1}
(f0.0)  mov (16|M0)              r16.0<1>:ud       r16.0<1;1,0>:ud   {I@1}
L408:
(W)     mov (1|M0)               r2.4<2>:uw        f0.0<0;1,0>:uw
(W)     mov (1|M0)               f0.0<1>:uw        r2.6<0;1,0>:uw    {I@3}
(W&~f0.0.any16h) jmpi            L480
L456:
(f0.0)  shr (16|M0)              r22.0<1>:ud       r14.0<1;1,0>:ud   0x1:ud            {Compacted}
(f0.0)  mov (16|M0)              r16.0<1>:ud       r22.0<1;1,0>:ud   {I@1}
L480:
(W)     or (1|M0)                f0.0<1>:uw        f0.0<0;1,0>:uw    r2.4<0;1,0>:uw    {I@2}
(W)     add (1|M0)               r2.0<1>:ud        r2.0<0;1,0>:ud    0x1:ud            {Compacted}
(f0.0)  mov (16|M0)              r14.0<1>:ud       r16.0<1;1,0>:ud   {I@3}
(W)     jmpi                     L136
L536:
(W)     mov (1|M0)               f0.0<1>:uw        r2.2<0;1,0>:uw
(f0.0)  shl (16|M0)              r14.0<1>:ud       r18.0<1;1,0>:ud   0x4:ud            {Compacted}
(f0.0)  send.ugm (16|M0)         null     r14      r20:2 0x0 0x64000504 {A@1,$0}
(W)     mov (8|M0)               r127.0<1>:ud      r0.0<1;1,0>:ud
(W)     send.gtwy (8|M0)         null     r127     null:0 0x0 0x02000010 {EOT,I@1}
L608:
