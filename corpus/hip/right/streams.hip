// Streams, events, callbacks and copies of rows.
#include "../common.h"

__global__ void add(int *rows, size_t pitch, int amount) { rows[GROUP * pitch / sizeof(int) + ITEM] += amount; }

int main() {
  hipStream_t first, second;
  hipEvent_t start, done;
  auto numbers = scattered(3 * 50, 1000);
  std::vector<int> result(3 * 50);
  int *rows, calls = 0;
  size_t pitch;
  float milliseconds = -1;
  OK(hipStreamCreate(&first));
  OK(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&done));
  OK(hipMallocPitch((void **)&rows, &pitch, 200, 3));
  OK(hipEventRecord(start, first));
  OK(hipMemcpy2DAsync(rows, pitch, numbers.data(), 200, 200, 3, hipMemcpyHostToDevice, first));
  add<<<3, 50, 0, first>>>(rows, pitch, 1);
  OK(hipEventRecord(done, first));
  OK(hipStreamWaitEvent(second, done, 0));
  add<<<3, 50, 0, second>>>(rows, pitch, 10);
  OK(hipMemcpy2DAsync(result.data(), 200, rows, pitch, 200, 3, hipMemcpyDefault, second));
  OK(hipStreamAddCallback(second, [](hipStream_t, hipError_t, void *calls) { ++*(int *)calls; }, &calls, 0));
  OK(hipStreamSynchronize(second));
  OK(hipEventElapsedTime(&milliseconds, start, done));
  for (int i = 0; i < 3 * 50; i++) EXPECT(result[i] == numbers[i] + 11);
  EXPECT(calls == 1 && milliseconds > 0);
  OK(hipStreamDestroy(first));
  std::puts("right");
}
