// Threads that launch at once, and forks in the midst of that.
#include "../common.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__global__ void increment(int *numbers) { numbers[ITEM]++; }

void count_to(int limit) {
  int *numbers = to_device(std::vector<int>(64));
  for (int i = 0; i < limit; i++) increment<<<1, 64>>>(numbers);
  EXPECT(to_host(numbers, 64) == std::vector<int>(64, limit));
  OK(hipFree(numbers));
}

int main() {
  int *inherited = to_device(std::vector<int>(64, 7)), status;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) threads.emplace_back(count_to, 200 + i);
  for (int i = 0; i < 3; i++) {
    if (fork() == 0) {
      count_to(10);
      _exit(to_host(inherited, 64)[0] != 7 || hipFree(inherited) != hipSuccess);
    }
    EXPECT(wait(&status) > 0 && status == 0);
  }
  for (auto &thread : threads) thread.join();
  EXPECT(to_host(inherited, 64)[0] == 7);
  std::puts("right");
}
