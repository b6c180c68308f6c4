// c += a * b with `dpas`. A subgroup of S makes 8 rows and S columns. Each row of `a` has `steps` times 32 bytes, and
// `b` has neighbouring rows packed into dwords (VNNI). scripts/intel-kernels has the inputs and the right results.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL __attribute__((intel_reqd_sub_group_size(S))) kernel void
#define COLUMN get_global_id(0)
#define ROW (8 * get_global_id(1))
#define WIDTH get_global_size(0)
#define LANE get_sub_group_local_id()

#if S == 8
#define PART int
#define PARTS int8
#define FLOATS(types) __builtin_IB_sub_group_fdpas_##types##_8_8
#define INTEGERS(types) __builtin_IB_sub_group_idpas_##types##_8_8
#else
#define PART short
#define PARTS short8
#define FLOATS(types) __builtin_IB_sub_group16_fdpas_f_f_##types##_8_8
#define INTEGERS(types) __builtin_IB_sub_group16_idpas_##types##_8_8
#endif

// `b` takes DWORDS rows for a step.
#define MATMUL(name, SUM, DWORDS, dpas)                                                               \
    SUM##8 dpas(SUM##8, PARTS, int##DWORDS) __attribute__((const));                                   \
    KERNEL name(global SUM *c, global const PART *a, global const int *b, int steps) {                \
        SUM##8 sum;                                                                                   \
        PARTS left;                                                                                   \
        int##DWORDS right;                                                                            \
        for (int j = 0; j < 8; j++) sum[j] = c[(ROW + j) * WIDTH + COLUMN];                           \
        for (int k = 0; k < steps; k++) {                                                             \
            for (int j = 0; j < 8; j++) left[j] = a[((ROW + j) * steps + k) * S + LANE];              \
            for (int j = 0; j < DWORDS; j++) right[j] = b[(k * DWORDS + j) * WIDTH + COLUMN];         \
            sum = dpas(sum, left, right);                                                             \
        }                                                                                             \
        for (int j = 0; j < 8; j++) c[(ROW + j) * WIDTH + COLUMN] = sum[j];                           \
    }

MATMUL(half_matmul, float, 8, FLOATS(hf_hf))
MATMUL(bfloat_matmul, float, 8, FLOATS(bf_bf))
MATMUL(byte_matmul, int, 8, INTEGERS(u8_s8))
MATMUL(nibble_matmul, int, 8, INTEGERS(s4_u4))
MATMUL(mixed_matmul, int, 2, INTEGERS(s8_s2))

short __builtin_IB_ftobf_1(float) __attribute__((const));
float __builtin_IB_bftof_1(short) __attribute__((const));

kernel void bfloats(global float *y, global const float *x) { y[COLUMN] = __builtin_IB_bftof_1(__builtin_IB_ftobf_1(x[COLUMN])); }

#if S == 8
float8 __builtin_IB_sub_group_fdpasw_hf_hf_8_8(float8, int4, int8) __attribute__((const));

// Each of two neighbouring subgroups loads four of the rows of `a`.
KERNEL shared_matmul(global float *c, global const int *a, global const int *b, int steps) {
    float8 sum;
    int4 left;
    int8 right;
    for (int j = 0; j < 8; j++) sum[j] = c[(ROW + j) * WIDTH + COLUMN];
    for (int k = 0; k < steps; k++) {
        for (int j = 0; j < 4; j++) left[j] = a[((ROW + get_sub_group_id() % 2 * 4 + j) * steps + k) * S + LANE];
        for (int j = 0; j < 8; j++) right[j] = b[(k * 8 + j) * WIDTH + COLUMN];
        sum = __builtin_IB_sub_group_fdpasw_hf_hf_8_8(sum, left, right);
    }
    for (int j = 0; j < 8; j++) c[(ROW + j) * WIDTH + COLUMN] = sum[j];
}
#else
MATMUL(tf32_matmul, float, 8, FLOATS(tf32_tf32))
MATMUL(half_sum_matmul, half, 8, __builtin_IB_sub_group16_fdpas_hf_hf_hf_hf_8_8)

ushort16 __builtin_IB_subgroup_block_read_flat_u16_m8k16v2(long, int, int, int, int2);
uint8 __builtin_IB_subgroup_block_read_flat_transform_u16_k16(long, int, int, int, int2);
uint8 __builtin_IB_subgroup_block_read_flat_transpose_u32_k8(long, int, int, int, int2);

// Here `b` is plain, and the loads pack it. They give zeros past the edges, so `depth` need be no multiple of 32.
KERNEL block_matmul(global float *c, global const half *a, global const half *b, int depth) {
    float8 sum = 0;
    for (int k = 0; k < depth; k += 32) {
        short16 left = as_short16(__builtin_IB_subgroup_block_read_flat_u16_m8k16v2(
            (long)a, 2 * depth - 1, 8 * get_global_size(1) - 1, 2 * depth - 1, (int2)(k, ROW)));
        for (int j = 0; j < 2; j++)
            sum = FLOATS(hf_hf)(sum, j ? left.hi : left.lo, as_int8(__builtin_IB_subgroup_block_read_flat_transform_u16_k16(
                (long)b, 2 * WIDTH - 1, depth - 1, 2 * WIDTH - 1, (int2)(COLUMN - LANE, k + 16 * j))));
    }
    for (int j = 0; j < 8; j++) c[(ROW + j) * WIDTH + COLUMN] += sum[j];
}

// Each work item gets dwords 8 to 15 of its own row.
KERNEL transposed_block(global uint8 *y, global const uint *x) {
    y[COLUMN] = __builtin_IB_subgroup_block_read_flat_transpose_u32_k8((long)x, 63, WIDTH - 1, 63, (int2)(8, COLUMN - LANE));
}

// The surface has 6 rows of 120 dwords, so some of each block is dropped. OpenCL C has no name for these two messages yet.
KERNEL stored_block(global uint *y, global const uint8 *x) {
    int first = sub_group_broadcast((int)COLUMN, 0), top = 0, last_byte = 479, last_row = 5, last_of_pitch = 511;
    __asm__ volatile("lsc_load_block2d.ugm (M1_NM,1) %%null:d32.1x16x8nn flat[%0,%1,%2,%3,%4,%5]"
                     :: "rw.u"((long)y + 65536), "rw.u"(last_byte), "rw.u"(last_row), "rw.u"(last_of_pitch), "rw.u"(first), "rw.u"(top));
    __asm__ volatile("lsc_store_block2d.ugm (M1_NM,1) flat[%0,%1,%2,%3,%4,%5] %6:d32.16x8nn"
                     :: "rw.u"((long)y), "rw.u"(last_byte), "rw.u"(last_row), "rw.u"(last_of_pitch), "rw.u"(first), "rw.u"(top), "rw"(x[COLUMN]));
}

char __builtin_IB_hftobf8_1(half) __attribute__((const));
half __builtin_IB_bf8tohf_1(char) __attribute__((const));
int __builtin_IB_ftotf32_1(float) __attribute__((const));
half __builtin_IB_srnd_ftohf_1(float, float) __attribute__((const));
char __builtin_IB_srnd_hftobf8_1(half, half) __attribute__((const));

KERNEL short_floats(global float4 *y, global const float *x, global const int *noise) {
    float v = x[COLUMN];
    y[COLUMN] = (float4)(__builtin_IB_bf8tohf_1(__builtin_IB_hftobf8_1(v)), as_float(__builtin_IB_ftotf32_1(v)),
                         __builtin_IB_srnd_ftohf_1(v, as_float(noise[COLUMN])),
                         __builtin_IB_bf8tohf_1(__builtin_IB_srnd_hftobf8_1(v, as_half((short)noise[COLUMN]))));
}
#endif
