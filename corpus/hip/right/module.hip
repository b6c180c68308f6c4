// A module, loaded from the bundle that the program itself holds, with both ways to give arguments.
#include "../common.h"

__device__ int bias = 3;
extern "C" __global__ void scale(int *numbers, int factor) { numbers[ITEM] = numbers[ITEM] * factor + bias; }

int main() {
  std::vector<char> file(1 << 22);
  file.resize(std::fread(file.data(), 1, file.size(), std::fopen("/proc/self/exe", "rb")));
  char magic[] = "X_CLANG_OFFLOAD_BUNDLE__";
  *(volatile char *)magic = '_';
  hipModule_t module;
  hipFunction_t function;
  hipDeviceptr_t address;
  OK(hipModuleLoadData(&module, memmem(file.data(), file.size(), magic, sizeof magic - 1)));
  EXPECT(hipModuleGetFunction(&function, module, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&function, module, "scale"));
  struct { int *numbers; int factor; } given = {to_device(std::vector<int>(32, 1)), 2};
  size_t size = sizeof given;
  void *each[] = {&given.numbers, &given.factor};
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &given, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, each, nullptr));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  OK(hipModuleGetGlobal(&address, &size, module, "bias"));
  EXPECT(to_host(given.numbers, 32) == std::vector<int>(32, 13) && to_host((int *)address, 1)[0] == 3 && size == 4);
  OK(hipModuleUnload(module));
  std::puts("right");
}
