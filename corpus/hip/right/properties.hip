// What the device says of itself, against the headers and against a kernel.
#include "../common.h"

__global__ void lanes(int *count) { *count = __builtin_popcountll(__builtin_amdgcn_read_exec()); }

int main() {
  hipDeviceProp_t device;
  hipFuncAttributes kernel;
  hipPointerAttribute_t pointer;
  int value, *count = uninitialised<int>(1);
  void *huge;
  OK(hipGetDeviceProperties(&device, 0));
  lanes<<<1, 128>>>(count);
  EXPECT(to_host(count, 1)[0] == device.warpSize && !std::strncmp(device.gcnArchName, "gfx", 3));
  EXPECT(device.maxThreadsPerBlock == 1024 && device.sharedMemPerBlock >= 65536 && device.managedMemory == 1);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeWarpSize, 0));
  EXPECT(value == device.warpSize);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMultiprocessorCount, 0));
  EXPECT(value == device.multiProcessorCount && value > 0);
  OK(hipFuncGetAttributes(&kernel, (const void *)lanes));
  EXPECT(kernel.maxThreadsPerBlock == 1024 && kernel.sharedSizeBytes == 0);
  OK(hipPointerGetAttributes(&pointer, count));
  EXPECT(*(hipMemoryType *)&pointer == hipMemoryTypeDevice);
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice && hipGetLastError() == hipSuccess);
  EXPECT(hipMalloc(&huge, device.totalGlobalMem + 1) == hipErrorOutOfMemory);
  std::puts("right");
}
