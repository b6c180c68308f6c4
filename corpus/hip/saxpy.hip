#include <hip/hip_runtime.h>
#include <cstdio>

__global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) y[i] += a * x[i];
}

int main() {
  float *x, *y;
  hipMallocManaged(&x, 1000 * sizeof(float));
  hipMallocManaged(&y, 1000 * sizeof(float));
  for (int i = 0; i < 1000; i++) x[i] = y[i] = i;
  saxpy<<<4, 256>>>(2, x, y, 1000);
  hipDeviceSynchronize();
}
