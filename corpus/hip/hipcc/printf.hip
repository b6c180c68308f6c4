// The device library's printf, shuffles and mathematics. The kernel prints the result.
#include "../common.h"

__global__ void greet(const float *numbers) {
  float sum = sqrtf(numbers[ITEM]) + sinf(numbers[ITEM] - 4);
  for (int step = 16; step; step /= 2) sum += __shfl_xor(sum, step, 32);
  if (ITEM == 0) printf("%s%c\n", sum == 64 ? "righ" : "wrong", 't');
}

int main() {
  greet<<<1, 32>>>(to_device(std::vector<float>(32, 4)));
  OK(hipDeviceSynchronize());
}
