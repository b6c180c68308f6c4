// Pinned, managed and registered memory, with pointers that the host wrote into it.
#include "../common.h"

struct Node { Node *next; int value; };
__managed__ int offset = 5;

__global__ void walk(Node *list, int *pinned, int *registered) {
  int sum = offset;
  for (Node *node = list + ITEM; node; node = node->next) sum += node->value;
  pinned[ITEM] = sum;
  registered[ITEM] += sum;
}

int main() {
  Node *list;
  int *pinned, *mapped;
  std::vector<int> own(40, 1);
  OK(hipMallocManaged((void **)&list, 40 * sizeof(Node), hipMemAttachGlobal));
  OK(hipHostMalloc((void **)&pinned, 40 * sizeof(int), 0));
  OK(hipHostRegister(own.data(), 40 * sizeof(int), 0));
  OK(hipHostGetDevicePointer((void **)&mapped, own.data(), 0));
  for (int i = 0; i < 40; i++) list[i] = {i ? &list[i - 1] : nullptr, i};
  offset += 2;
  walk<<<1, 40>>>(list, pinned, mapped);
  OK(hipDeviceSynchronize());
  for (int i = 0; i < 40; i++) EXPECT(pinned[i] == 7 + i * (i + 1) / 2 && own[i] == pinned[i] + 1);
  hipPointerAttribute_t about;
  OK(hipPointerGetAttributes(&about, list + 1));
  EXPECT(about.isManaged && about.devicePointer == list + 1);
  OK(hipHostUnregister(own.data()));
  OK(hipHostFree(pinned));
  OK(hipFree(list));
  std::puts("right");
}
