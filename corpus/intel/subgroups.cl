// Subgroups of 16, and block messages. scripts/intel-kernels has the input and the right result of each kernel.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel void
#define I get_global_id(0)
#define LANE get_sub_group_local_id()
#define FIRST (I - LANE)

KERNEL subgroup_ids(global int4 *y) {
    y[I] = (int4)(get_sub_group_id(), LANE, get_num_sub_groups(), get_sub_group_size());
}

KERNEL reductions(global int8 *y, global const int *x) {
    int v = x[I];
    y[I] = (int8)(sub_group_reduce_add(v), sub_group_reduce_min(v), sub_group_scan_inclusive_add(v),
                  sub_group_scan_exclusive_max(v), sub_group_broadcast(v, 5), sub_group_any(v > 900) != 0,
                  sub_group_reduce_add((float)v), sub_group_reduce_add((long)v << 30) >> 30);
}

KERNEL shuffles(global int4 *y, global const int *x) {
    int v = x[I];
    y[I] = (int4)(intel_sub_group_shuffle(v, v & 15), intel_sub_group_shuffle_xor(v, 3),
                  intel_sub_group_shuffle_down(v, -v, 2), intel_sub_group_shuffle_up(-v, v, 1));
}

KERNEL votes(global int4 *y, global const int *x) {
    int v = x[I];
    if (v > 0)
        y[I] = (int4)(sub_group_ballot(v & 1).x, sub_group_non_uniform_reduce_add(v), sub_group_elect(),
                      sub_group_broadcast_first(v));
    y[I].x += sub_group_clustered_reduce_add(v, 4);
}

KERNEL block_copies(global uint *y, global const uint *x) {
    intel_sub_group_block_write8(y + 8 * FIRST, intel_sub_group_block_read8(x + 8 * FIRST).s76543210);
}

KERNEL narrow_blocks(global ushort *y, global const uchar *x) {
    intel_sub_group_block_write_us2(y + 2 * FIRST, convert_ushort2(intel_sub_group_block_read_uc2(x + 2 * FIRST)).yx);
}

KERNEL long_blocks(global ulong *y, global const ulong *x) {
    intel_sub_group_block_write_ul4(y + 4 * FIRST, intel_sub_group_block_read_ul4(x + 4 * FIRST).wzyx);
}

void __builtin_IB_simd_block_write_2_local(local void *, uint2);
uint2 __builtin_IB_simd_block_read_2_local(const local void *);

KERNEL local_blocks(global uint *y, global const uint *x) {
    local uint tile[128] __attribute__((aligned(16)));
    __builtin_IB_simd_block_write_2_local(tile + 32 * get_sub_group_id(), (uint2)(x[I], 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    uint2 both = __builtin_IB_simd_block_read_2_local(tile + 32 * (3 - get_sub_group_id()));
    y[I] = both.x + both.y;
}

int __builtin_IB_dp4a_su(int, int, int) __attribute__((const));

KERNEL byte_products(global int *y, global const int *x, global const int *z) { y[I] = __builtin_IB_dp4a_su(7, x[I], z[I]); }
