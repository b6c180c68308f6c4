// Variables and constants of the device.
#include "../common.h"

__constant__ int weights[4];
__device__ int total = 100;
__device__ int table[64];

__global__ void weigh() { atomicAdd(&total, table[ITEM] = weights[ITEM % 4] * ITEM); }

int main() {
  int given[4] = {1, 2, 3, 4}, sum, expected = 100, last, *address;
  size_t size;
  OK(hipMemcpyToSymbol((const void *)weights, given, sizeof given, 0, hipMemcpyHostToDevice));
  for (int round = 0; round < 2; round++) weigh<<<1, 64>>>();
  for (int i = 0; i < 64; i++) expected += 2 * given[i % 4] * i;
  OK(hipMemcpyFromSymbol(&sum, (const void *)&total, sizeof sum, 0, hipMemcpyDeviceToHost));
  OK(hipMemcpyFromSymbol(&last, (const void *)table, sizeof last, 63 * sizeof(int), hipMemcpyDeviceToHost));
  OK(hipGetSymbolAddress((void **)&address, (const void *)table));
  OK(hipGetSymbolSize(&size, (const void *)table));
  EXPECT(sum == expected && last == 4 * 63 && size == sizeof table && to_host(address, 64)[5] == 10);
  std::puts("right");
}
