// Each bug is picked by its name, and must be reported with the code and at the line that its comment gives.
#include "common.h"

#include <string>

__global__ void overrun(int *out) { out[ITEM + 1] = 0; } // overrun: out-of-bounds
__global__ void fill(int *out) { out[ITEM] = 1; }        // dangling: use-after-free
__global__ void scale(const int *in, int *out) { out[ITEM] = 3 * in[ITEM]; }  // unset-input: undefined-store
__global__ void copy(const int *in, int *out) { out[ITEM] = in[ITEM]; }       // unset-last: undefined-store
__global__ void gather(const int *at, int *out) { out[at[ITEM]] = 1; }        // unset-index: undefined-address
__global__ void total(const int *in, int *sum) { atomicAdd(sum + ITEM % 2, in[ITEM]); }  // unset-sum: undefined-store
__global__ void collide(int *out) { out[ITEM] = GROUP + 1; }                  // collide: race
__global__ void trap(const int *in) {
  if (in[ITEM] == 0) __builtin_trap(); // trap: trap
}
__global__ void search(const int *in, int *out) {
  if (in[0] > 0) out[ITEM] = in[ITEM]; // unset-flag: undefined-branch
}
__global__ void mirror(int *out) {
  __shared__ int tile[128];
  tile[ITEM] = ITEM; // no-barrier: missing-barrier
  out[ITEM] = tile[127 - ITEM];
}
__global__ void small_lds(int *out) {
  extern __shared__ int tile[];
  tile[ITEM] = ITEM; // small-lds: out-of-bounds
  __syncthreads();
  out[ITEM] = tile[0];
}
__global__ void halo(int *out) {
  __shared__ int tile[129];
  tile[ITEM] = ITEM;
  __syncthreads();
  out[ITEM] = tile[ITEM + 1]; // unset-lds: undefined-store
}
__global__ void impatient(int *data) {
  int value;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(data + ITEM));
  data[ITEM] = value; // no-wait: missing-wait
}
__global__ void forgetful(int *out) {
  int index;
  asm volatile("v_mov_b32 %0, v20" : "=v"(index) : : "v20");
  out[index & 127] = 1; // unset-variable: undefined-address
}
__global__ void wide(int *word) { atomicAdd(word, 1 << 16); } // wide-atomic: out-of-bounds
__global__ void stuck(int *flag) {
  while (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) {} // stuck: deadlock
}

int main(int, char **arguments) {
  std::string bug = arguments[1];
  std::vector<int> host(129);
  int *zeros = to_device(std::vector<int>(128)), *unset, *out;
  OK(hipMalloc((void **)&unset, 128 * sizeof(int)));
  OK(hipMalloc((void **)&out, 128 * sizeof(int))); // where `out` is allocated
  if (bug == "overrun") overrun<<<1, 128>>>(out);
  if (bug == "dangling") OK(hipFree(zeros)), fill<<<1, 128>>>(zeros);
  if (bug == "unset-input") scale<<<1, 128>>>(unset, out);
  if (bug == "unset-last") OK(hipMemset(unset, 0, 127 * sizeof(int))), copy<<<1, 128>>>(unset, out);
  if (bug == "unset-index") gather<<<1, 128>>>(unset, out);
  if (bug == "unset-sum") total<<<1, 128>>>(zeros, out);
  if (bug == "unset-flag") search<<<1, 128>>>(unset, out);
  if (bug == "unset-lds") halo<<<1, 128>>>(out);
  if (bug == "unset-variable") forgetful<<<1, 1>>>(out);
  if (bug == "wide-atomic") wide<<<1, 1>>>((int *)to_device(std::vector<short>(1)));
  if (bug == "collide") collide<<<2, 128>>>(out);
  if (bug == "trap") trap<<<1, 128>>>(zeros);
  if (bug == "no-barrier") mirror<<<1, 128>>>(out);
  if (bug == "small-lds") small_lds<<<1, 128, 128>>>(out);
  if (bug == "no-wait") impatient<<<1, 128>>>(zeros);
  if (bug == "stuck") stuck<<<2, 128>>>(zeros);
  if (bug == "big-group") fill<<<1, 2048>>>(out);                                   // big-group: bad-launch
  if (bug == "long-copy") (void)hipMemcpy(host.data(), zeros, 516, hipMemcpyDefault); // long-copy: out-of-bounds
  if (bug == "double-free") OK(hipFree(zeros)), (void)hipFree(zeros);               // double-free: bad-free
  if (bug == "dead-stream") (void)hipMemsetAsync(out, 0, 4, (hipStream_t)&host);    // dead-stream: bad-call
  (void)hipMemcpy(host.data(), out, 128 * sizeof(int), hipMemcpyDeviceToHost);
}
