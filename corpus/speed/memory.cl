// A load and a store in each round, and little else.
kernel void h(global const uint *a, global uint *o, int n) {
  int i = __builtin_amdgcn_workitem_id_x() + 64*__builtin_amdgcn_workgroup_id_x();
  #pragma nounroll
  for (int s = 0; s < n; s++) ((volatile global uint *)o)[i] += a[(i + 67 * s) & 4095];
}
