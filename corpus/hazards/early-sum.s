; The wait lets one load stay in flight, but the sum needs both.
global_load_b32 v0, v[4:5], off
global_load_b32 v1, v[4:5], off
s_waitcnt vmcnt(1)
v_add_f32 v2, v0, v1
s_endpgm
