// Ways for a run to end that are no fault, and loops to time. The first argument picks one.
#include "common.h"

#include <chrono>
#include <csignal>
#include <string>
#include <unistd.h>

__global__ void empty() {}
__global__ void fill(int *out) { out[ITEM] = 1; }
__global__ void endless(volatile int *out) {
  for (int i = 0;; i++) *out = i;
}
__global__ void wait_for(int *flag) {
  while (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) {}
}

long server_kilobytes() {
  long pages = 0;
  FILE *file = std::fopen(("/proc/" + std::to_string(getppid()) + "/statm").c_str(), "r");
  EXPECT(std::fscanf(file, "%*d %ld", &pages) == 1);
  std::fclose(file);
  return pages * getpagesize() / 1024;
}

int main(int, char **arguments) {
  std::string ending = arguments[1];
  hipGraph_t graph;
  empty<<<1, 64>>>();
  if (ending == "graph") EXPECT(hipGraphCreate(&graph, 0) == hipErrorNotSupported);
  if (int *flag; ending == "signalled") OK(hipHostMalloc((void **)&flag, 4, 0)), *flag = 0, wait_for<<<2, 64>>>(flag), *flag = 1;
  if (ending == "status") return 42;
  if (ending == "killed") fork() ? raise(SIGKILL) : pause();
  if (ending == "orphan" && fork() == 0) usleep(200000), fill<<<1, 64>>>(nullptr);
  if (ending == "endless") std::puts("started"), std::fflush(stdout), endless<<<1, 1>>>(uninitialised<int>(1));
  for (int round = 0; round < 5 && ending == "time"; round++) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 20000; i++) empty<<<1, 64>>>(), OK(hipDeviceSynchronize());
    std::printf("%.1f us a launch\n", std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / 20000);
  }
  for (int i = 1; i <= 100000 && ending == "churn"; i++) {
    int *out = uninitialised<int>(1024);
    fill<<<1, 64>>>(out);
    OK(hipFree(out));
    if (i % 20000 == 0) std::printf("%ld kB after %d launches\n", server_kilobytes(), i);
  }
}
