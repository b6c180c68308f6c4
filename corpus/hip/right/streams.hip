// Streams, events, callbacks and copies of rows and volumes.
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
  hipMemcpy3DParms copy = {};
  OK(hipMalloc3D(&copy.srcPtr, {8, 3, 2}));
  OK(hipMemset3D(copy.srcPtr, 1, {8, 3, 2}));
  add<<<6, 2>>>((int *)copy.srcPtr.ptr, copy.srcPtr.pitch, -0x01010101 + 5);
  OK(hipMemsetD32((char *)copy.srcPtr.ptr + 5 * copy.srcPtr.pitch + 4, 6, 1));
  copy.srcPos = {4, 1, 0}, copy.dstPtr = {result.data(), 4, 4, 2}, copy.extent = {4, 2, 2}, copy.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&copy));
  EXPECT(std::vector<int>(&result[0], &result[5]) == (std::vector<int>{5, 5, 5, 6, numbers[4] + 11}));
  std::puts("right");
}
