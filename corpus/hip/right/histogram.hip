// Dynamic LDS, atomics and a fill.
#include "../common.h"

__global__ void count(const int *numbers, int n, int *bins, int size) {
  extern __shared__ int own[];
  for (int i = ITEM; i < size; i += 128) own[i] = 0;
  __syncthreads();
  for (int i = GROUP * 128 + ITEM; i < n; i += 5 * 128) atomicAdd(&own[numbers[i]], 1);
  __syncthreads();
  for (int i = ITEM; i < size; i += 128) atomicAdd(&bins[i], own[i]);
}
// The compiler widens this to the whole word, of which the buffer has half. Clang 15 cannot compile it.
#if __clang_major__ > 15
__global__ void count_lanes(short *lanes) { __atomic_fetch_add(lanes + ITEM % 3, 1, __ATOMIC_RELAXED); }
#endif

int main() {
  auto numbers = scattered(10000, 300);
  int *bins = uninitialised<int>(300);
  OK(hipMemset(bins, 0, 300 * sizeof(int)));
  count<<<5, 128, 300 * sizeof(int)>>>(to_device(numbers), numbers.size(), bins, 300);
  auto counts = to_host(bins, 300);
  for (int number : numbers) counts[number]--;
  EXPECT(counts == std::vector<int>(300));
#if __clang_major__ > 15
  short *lanes = to_device(std::vector<short>(3));
  count_lanes<<<2, 30>>>(lanes);
  EXPECT(to_host(lanes, 3) == std::vector<short>(3, 20));
#endif
  std::puts("right");
}
