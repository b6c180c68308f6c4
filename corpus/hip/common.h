// What the programs need of HIP. clang with -nogpuinc has only the host's interface, so the rest is made of builtins.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#ifdef __CLANG_HIP_RUNTIME_WRAPPER_H__
#define HAS_DEVICE_LIBRARY
#include <hip/hip_runtime.h>
#define ITEM threadIdx.x
#define GROUP blockIdx.x
#else
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#include <hip/hip_runtime_api.h>
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__device__ inline int atomicAdd(int *to, int value) { return __atomic_fetch_add(to, value, __ATOMIC_RELAXED); }
#endif

#define EXPECT(condition) ((condition) ? (void)0 : (std::printf("line %d: not %s\n", __LINE__, #condition), std::exit(9)))
#define OK(call) EXPECT((call) == hipSuccess)

template <typename T> T *uninitialised(size_t count) {
  T *device;
  OK(hipMalloc((void **)&device, count * sizeof(T)));
  return device;
}

template <typename T> T *to_device(const std::vector<T> &host) {
  T *device = uninitialised<T>(host.size());
  OK(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice));
  return device;
}

template <typename T> std::vector<T> to_host(const T *device, size_t count) {
  std::vector<T> host(count);
  OK(hipMemcpy(host.data(), device, count * sizeof(T), hipMemcpyDeviceToHost));
  return host;
}

inline std::vector<int> scattered(size_t count, int below) {
  std::vector<int> numbers(count);
  for (size_t i = 0; i < count; i++) numbers[i] = (unsigned)(i * 2654435761u) / 7 % below;
  return numbers;
}
