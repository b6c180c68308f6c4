// Kernels that need no extension of Intel's. scripts/intel-kernels has the input and the right result of each.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define I get_global_id(0)
#define L get_local_id(0)

kernel void ids(global int *y) {
    size_t at = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + I;
    y[at] = get_local_linear_id() + 100 * (get_group_id(0) + 10 * get_group_id(1) + 100 * get_group_id(2))
        + 100000 * (get_num_groups(1) + 10 * get_local_size(2) + 100 * get_work_dim());
}

kernel void tiled_matmul(global float *c, global const float *a, global const float *b, int n) {
    local float left[8][8], right[8][8];
    int x = L, y = get_local_id(1), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k += 8) {
        left[y][x] = a[row * n + k + x];
        right[y][x] = b[(k + y) * n + I];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 8; j++) sum = fma(left[y][j], right[j][x], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + I] = sum;
}

kernel void bitonic_sort(global int *y, global const int *x) {
    local int keys[64];
    keys[L] = x[I];
    for (uint size = 2; size <= 64; size *= 2)
        for (uint step = size / 2; step; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = L ^ step;
            if (other > L && keys[L] > keys[other] == !(L & size)) {
                int own = keys[L];
                keys[L] = keys[other];
                keys[other] = own;
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    y[I] = keys[L];
}

kernel void softmax(global float *y, global const float *x) {
    float share = exp(x[I] - work_group_reduce_max(x[I]));
    y[I] = share / work_group_reduce_add(share);
}

kernel void group_scan(global int *y, global const int *x) {
    y[I] = work_group_scan_inclusive_add(x[I]) + work_group_broadcast(x[I], 37) + work_group_any(x[I] > 990);
}

kernel void copied_tile(global int *y, global const int *x) {
    local int tile[64];
    event_t copy = async_work_group_copy(tile, x + get_group_id(0) * 64, 64, 0);
    wait_group_events(1, &copy);
    prefetch(x + I, 1);
    y[I] = tile[63 - L];
}

kernel void functions(global float8 *y, global const float *x) {
    float v = x[I], size = fabs(v) + 0.5f;
    y[I] = (float8)(sin(v), log(size), pow(size, v), tanh(v), atan2(v, size), sqrt(size), fmod(7 * v, size), v / size);
}

kernel void halves(global half4 *y, global const half *x) {
    half v = x[I];
    y[I] = (half4)(v * v, fmax(v, 0.25h), fma(v, 3.0h, 1.0h), v / (fabs(v) + 1.0h));
}

kernel void conversions(global int8 *y, global const float *x) {
    float v = x[I] * 100;
    ushort up, down;
    vstore_half_rtp(v, 0, (half *)&up);
    vstore_half_rtn(v, 0, (half *)&down);
    y[I] = (int8)(convert_int_rte(v), convert_int_rtp(v), convert_char_sat(v), convert_uchar_sat_rte(v),
                  up, down, (int)round(v), as_int(convert_float_rtz((int)v * 1000003)));
}

kernel void integers(global int8 *y, global const int *x) {
    int v = x[I] * 1000003, d = x[I ^ 1] | 1;
    y[I] = (int8)(v / d, v % d, (uint)v / (uint)(d + 2), mul_hi(v, v), popcount(v), clz(v), rotate(v, d), add_sat(v, v));
}

kernel void longs(global long4 *y, global const int *x) {
    long v = x[I] * 123456789123L, d = x[I ^ 1] | 1;
    y[I] = (long4)(v / d, v % d, v * v ^ v >> (d & 63), (long)(float)v);
}

kernel void bytes(global uchar4 *y, global const uchar *x) {
    uchar4 v = (uchar4)(vload3(I, x), x[I]);
    y[I] = sub_sat(v.wzyx, (uchar)40) + hadd(v, v.yzwx);
}

kernel void private_array(global int *y, global const int *x) {
    int counts[12] = {0};
    for (int j = 0; j < 10; j++) counts[(uint)x[(I + j) % 128] % 12] += j;
    y[I] = counts[I % 12];
}

kernel void large_private_array(global int *y, global const int *x) {
    int table[300];
    for (int j = 0; j < 300; j += 20) table[j] = x[I] + j;
    y[I] = table[I % 15 * 20];
}

typedef struct { int count; float mean; } Summary;

__attribute__((noinline)) Summary summed(const int *from, int count) {
    Summary all = {count, 0};
    for (int j = 0; j < count; j++) all.mean += from[j];
    return all;
}

kernel void generic_pointers(global float *y, global const int *x) {
    local int shared[64];
    int own[2] = {x[I], 5};
    shared[L] = 2 * x[I];
    const int *from = I % 3 == 0 ? (const int *)own : I % 3 == 1 ? (const int *)(shared + L) : (const int *)(x + I);
    Summary all = summed(from, I % 3 ? 1 : 2);
    y[I] = all.mean + all.count;
}

__attribute__((noinline)) int own_ids(void) { return L + 100 * get_group_id(0) + 1000 * get_local_size(0) + I; }

kernel void ids_in_a_callee(global int *y) { y[I] = own_ids(); }

int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

kernel void recursion(global int *y) { y[I] = fibonacci(I % 5); }

constant int primes[4] = {2, 3, 5, 7};
global int offsets[2] = {10, 20};
global int *global chosen = &offsets[1];

kernel void program_data(global int *y) { y[I] = primes[I % 4] + offsets[I % 2] + *chosen; }

kernel void collatz(global int *y) {
    int steps = 0;
    for (uint v = I % 12 + 1; v != 1; steps++)
        switch (v % 2) {
        case 0: v /= 2; break;
        default: v = 3 * v + 1;
        }
    y[I] = steps;
}

kernel void early_exits(global int *y, global const int *x) {
    int sum = 0;
    for (int j = 0; j < 5; j++) {
        if (x[I] >> j & 1) continue;
        for (int k = 0; k < 4; k++) {
            if ((x[I] >> k + 4 & 3) == 0) goto out;
            if (k == j) break;
            sum += k * j;
        }
        if (sum > 9) return;
    }
out:
    y[I] = sum;
}

#ifdef DOUBLES
kernel void doubles(global double4 *y, global const double *x) {
    double v = x[I], size = fabs(v) + 0.5;
    y[I] = (double4)(v / size, sqrt(size), exp(v), (double)(long)(v * 1e12) + (float)v);
}
#endif
