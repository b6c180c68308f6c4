// Atomic operations. scripts/intel-kernels has the input and the right result of each kernel.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define I get_global_id(0)
#define L get_local_id(0)

kernel void histogram(global int *y, global const int *x) {
    local int bins[16];
    if (L < 16) bins[L] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[x[I] & 15]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (L < 16) atomic_add(&y[L], bins[L]);
}

kernel void extremes(global int *y, global const int *x) {
    atomic_min(y, x[I]);
    atomic_max(y + 1, x[I]);
    atomic_xor(y + 2, x[I]);
    atomic_dec(y + 3);
    atomic_fetch_sub((global atomic_int *)y + 4, x[I]);
}

kernel void long_atomics(global long *y, global const int *x) {
    atom_add(y, (long)x[I] << 28);
    atom_max(y + 1, (long)x[I] << 30);
    atom_cmpxchg(y + 2 + I, 0, (long)x[I] << 31);
}

// Before XeHPC this takes a lock.
kernel void local_long_sum(global long *y, global const int *x) {
    local long sum;
    if (!L) sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (L % 16 == 0) atom_add(&sum, (long)x[I] << 28);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!L) y[get_group_id(0)] = sum;
}

kernel void swapped_sum(global float *y, global const int *x) {
    global atomic_int *sum = (global atomic_int *)y + I % 32;
    int seen = atomic_load(sum);
    while (!atomic_compare_exchange_strong(sum, &seen, as_int(as_float(seen) + x[I])));
}

// The workgroup that comes last adds up what the others have published.
kernel void last_group_sums(global int *y, global const int *x, global int *parts, global atomic_int *done) {
    int part = work_group_reduce_add(x[I]);
    if (L) return;
    parts[get_group_id(0)] = part;
    if (atomic_fetch_add_explicit(done, 1, memory_order_acq_rel, memory_scope_device) == get_num_groups(0) - 1)
        for (int j = 0; j < get_num_groups(0); j++) y[0] += parts[j];
}

float __builtin_IB_atomic_max_global_f32(volatile global float *, float);
float __builtin_IB_atomic_min_local_f32(volatile local float *, float);
float __builtin_IB_atomic_add_global_f32(volatile global float *, float);
short __builtin_IB_atomic_add_global_i16(volatile global short *, short);

kernel void float_extremes(global float *y, global const float *x) {
    local float least;
    if (!L) least = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    __builtin_IB_atomic_min_local_f32(&least, x[I]);
    barrier(CLK_LOCAL_MEM_FENCE);
    __builtin_IB_atomic_max_global_f32(y + 2 + I % 2, x[I]);
    if (!L) y[get_group_id(0)] = least;
}

kernel void short_sums(global short *y, global const int *x) { __builtin_IB_atomic_add_global_i16(y + I % 4, x[I]); }

#ifdef MATRICES
kernel void float_sums(global float *y, global const int *x) { __builtin_IB_atomic_add_global_f32(y + I % 4, x[I]); }
#endif

#if S == 16
double __builtin_IB_atomic_add_global_f64(volatile global double *, double);

kernel void double_sums(global double *y, global const int *x) { __builtin_IB_atomic_add_global_f64(y + I % 4, x[I]); }
#endif
