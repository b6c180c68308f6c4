// A struct as an argument, calls through pointers and a private array.
#include "../common.h"

struct Job { char shift; long numbers[5]; int *out; };

__device__ __attribute__((noinline)) int triple(int n) { return 3 * n; }
__device__ __attribute__((noinline)) int negate(int n) { return -n; }
__device__ int (*operations[2])(int) = {triple, negate};

__global__ void work(Job job) {
  int own[20];
  for (int i = 0; i < 20; i++) own[i] = job.numbers[i % 5] + i;
  job.out[ITEM] = operations[ITEM % 2](own[(ITEM + job.shift) % 20]);
}

int main() {
  Job job = {3, {10, 20, 30, 40, 50}, uninitialised<int>(70)};
  work<<<1, 70>>>(job);
  auto results = to_host(job.out, 70);
  for (int i = 0, at = 3; i < 70; i++, at = (at + 1) % 20) EXPECT(results[i] == (i % 2 ? -1 : 3) * (job.numbers[at % 5] + at));
  std::puts("right");
}
