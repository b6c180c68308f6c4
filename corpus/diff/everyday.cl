// Kernels of the everyday sort, for scripts/diff-mutants.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TILE 16

typedef struct { int width, height; float gain; int shift; } Settings;

kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

kernel void grid_stride(global int *out, global const int *in, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = in[i] * 3 + (i >> 2);
}

kernel void stencil_2d(global float *out, global const float *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && y > 0 && x < w - 1 && y < h - 1) {
        int at = y * w + x;
        float around = in[at - 1] + in[at + 1] + in[at - w] + in[at + w];
        float kept = in[at] * 0.6f;
        out[at] = kept + around * 0.1f;
    }
}

kernel void stencil_3d(global double *out, global const double *in, int nx, int ny, int nz) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x < 1 || y < 1 || z < 1 || x >= nx - 1 || y >= ny - 1 || z >= nz - 1) return;
    int at = (z * ny + y) * nx + x;
    out[at] = (in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx] + in[at - nx * ny] + in[at + nx * ny]) / 6.0 - in[at];
}

kernel void matmul_tiled(global float *c, global const float *a, global const float *b, int m, int n, int k) {
    local float left[TILE][TILE], right[TILE][TILE];
    int tx = get_local_id(0), ty = get_local_id(1);
    int column = get_group_id(0) * TILE + tx, row = get_group_id(1) * TILE + ty;
    float sum = 0;
    for (int t = 0; t < k; t += TILE) {
        left[ty][tx] = row < m && t + tx < k ? a[row * k + t + tx] : 0;
        right[ty][tx] = column < n && t + ty < k ? b[(t + ty) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE; j++) sum += left[ty][j] * right[j][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

kernel void transpose(global int *out, global const int *in, int w, int h) {
    local int tile[32][33];
    int tx = get_local_id(0), ty = get_local_id(1), x0 = get_group_id(0) * 32, y0 = get_group_id(1) * 32;
    for (int j = 0; j < 32; j += 8)
        if (x0 + tx < w && y0 + ty + j < h) tile[ty + j][tx] = in[(y0 + ty + j) * w + x0 + tx];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < 32; j += 8)
        if (y0 + tx < h && x0 + ty + j < w) out[(x0 + ty + j) * h + y0 + tx] = tile[tx][ty + j];
}

kernel void reduce(global float *out, global const float *in, local float *part, uint n) {
    uint own = get_local_id(0), i = get_group_id(0) * get_local_size(0) * 2 + own;
    part[own] = (i < n ? in[i] : 0) + (i + get_local_size(0) < n ? in[i + get_local_size(0)] : 0);
    for (uint step = get_local_size(0) >> 1; step > 0; step >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < step) part[own] += part[own + step];
    }
    if (own == 0) out[get_group_id(0)] = part[0];
}

kernel void scan(global int *out, global const int *in, int n) {
    local int sums[128];
    int own = get_local_id(0), i = get_group_id(0) * 128 + own;
    sums[own] = i < n ? in[i] : 0;
    for (int step = 1; step < 128; step <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = own >= step ? sums[own - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[own] += before;
    }
    if (i < n) out[i] = sums[own];
}

kernel void histogram(global uint *bins, global const uint *in, int n) {
    local uint own[64];
    for (int i = get_local_id(0); i < 64; i += get_local_size(0)) own[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[(in[i] >> 10) & 63]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < 64; i += get_local_size(0)) atomic_add(&bins[i], own[i]);
}

kernel void compact(global int *out, global int *count, global const int *in, int n, int limit) {
    int i = get_global_id(0);
    if (i < n && in[i] > limit) out[atomic_inc(count)] = in[i] - limit;
}

kernel void sparse_rows(global float *y, global const int *starts, global const int *columns, global const float *values,
                        global const float *x, int rows) {
    int row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) {
        float term = values[j] * x[columns[j]];
        sum += term;
    }
    y[row] = sum;
}

kernel void scatter(global int *out, global const int *where, global const int *in, int n, int size) {
    int i = get_global_id(0);
    if (i < n && where[i] >= 0 && where[i] < size) out[where[i]] = in[i] ^ i;
}

kernel void adjust(global uchar *out, global const uchar *in, Settings settings) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= settings.width || y >= settings.height) return;
    int at = y * settings.width + x;
    float level = in[at * 3] * 0.299f + in[at * 3 + 1] * 0.587f + in[at * 3 + 2] * 0.114f;
    out[at] = (int)clamp(level * settings.gain, 0.0f, 255.0f) >> (settings.shift & 3);
}

kernel void blend_halves(global half *out, global const half *a, global const half *b, half t, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    half from = a[i] * ((half)1 - t);
    out[i] = from + b[i] * t;
}

kernel void softmax_rows(global float *out, global const float *in, int columns) {
    int first = get_global_id(0) * columns;
    float peak = -INFINITY, total = 0;
    for (int j = 0; j < columns; j++) peak = fmax(peak, in[first + j]);
    for (int j = 0; j < columns; j++) total += native_exp(in[first + j] - peak);
    for (int j = 0; j < columns; j++) out[first + j] = native_exp(in[first + j] - peak) / total;
}

kernel void mandelbrot(global int *out, int w, float scale) {
    int i = get_global_id(0), rounds = 0;
    float cx = (i % w) / scale - 1.5f, cy = (i / w) / scale - 0.5f, x = 0, y = 0;
    while (rounds < 24 && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
        rounds++;
    }
    out[i] = rounds;
}

kernel void distances(global int *out, global const int *a, global const int *b, int n) {
    int i = get_global_id(0), sum = 0;
    if (i + 4 > n) return;
    for (int j = 0; j < 4; j++) {
        int gap = a[i + j] - b[i + j];
        sum += gap < 0 ? -gap : gap;
    }
    out[i] = sum / 4 > 1000 ? 1000 : sum / 4;
}

kernel void bisect(global int *out, global const int *sorted, global const int *keys, int n) {
    int i = get_global_id(0), low = 0, high = n;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (sorted[middle] < keys[i]) low = middle + 1; else high = middle;
    }
    out[i] = low;
}

kernel void bitonic_step(global uint *data, uint stage, uint pass) {
    uint i = get_global_id(0), other = i ^ pass;
    if (other > i) {
        uint a = data[i], b = data[other];
        if (((i & stage) == 0) == (a > b)) { data[i] = b; data[other] = a; }
    }
}

kernel void nibble_counts(global uint *out, global const uint *in, int words) {
    uint counts[16], i = get_global_id(0);
    for (int j = 0; j < 16; j++) counts[j] = 0;
    for (int j = 0; j < words; j++) counts[(in[i * words + j] >> 4) & 15] += 1;
    for (int j = 0; j < 16; j++) out[i * 16 + j] = counts[j];
}

kernel void move_points(global float3 *position, global const float3 *velocity, float dt, int n) {
    int i = get_global_id(0);
    if (i < n) position[i] += velocity[i] * dt / (1.0f + velocity[i].x * velocity[i].x);
}
