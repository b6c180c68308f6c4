// Tiles in LDS, and a grid of two dimensions.
#include "../common.h"

constexpr int N = 48, TILE = 16;

__global__ void multiply(const float *a, const float *b, float *c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = ITEM, y = __builtin_amdgcn_workitem_id_y(), column = GROUP * TILE + x, row = __builtin_amdgcn_workgroup_id_y() * TILE + y;
  float sum = 0;
  for (int start = 0; start < N; start += TILE) {
    left[y][x] = a[row * N + start + x];
    right[y][x] = b[(start + y) * N + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * N + column] = sum;
}

int main() {
  auto numbers = scattered(2 * N * N, 9);
  std::vector<float> a(numbers.begin(), numbers.begin() + N * N), b(numbers.begin() + N * N, numbers.end());
  float *c = uninitialised<float>(N * N);
  multiply<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(to_device(a), to_device(b), c);
  auto product = to_host(c, N * N);
  for (int i = 0; i < N * N; i++) {
    for (int k = 0; k < N; k++) product[i] -= a[i / N * N + k] * b[k * N + i % N];
    EXPECT(product[i] == 0);
  }
  std::puts("right");
}
