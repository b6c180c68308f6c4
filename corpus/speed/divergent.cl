// Lanes take different sides in each round, and leave the loop at different times.
kernel void h(global const uint *a, global uint *o, int n) {
  int i = __builtin_amdgcn_workitem_id_x() + 64*__builtin_amdgcn_workgroup_id_x();
  uint x = a[i] * 2654435761u + 1, y = 0;
  #pragma nounroll
  for (int s = x % n; s < n + n / 2; s++) {
    x = x * 1664525u + 1013904223u;
    if (x >> 30 == 0) { y += x / (s + 3); } else if (x >> 31) { y = (y ^ x) * 31u; } else { y += x >> (y & 7); }
  }
  o[i] = y;
}
