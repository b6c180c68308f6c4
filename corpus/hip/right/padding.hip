// Undefined bytes that do not matter: padding, parts of buffers that nobody uses, and a variable whose effect cancels out.
#include "../common.h"

struct Item { char tag; int key; short rank; double weight; };

__global__ void make(Item *items) { items[ITEM].tag = 'a', items[ITEM].key = ITEM, items[ITEM].rank = 1, items[ITEM].weight = 0.5; }
__global__ void reverse(const Item *from, Item *to) { to[ITEM] = from[63 - ITEM]; }
__global__ void stage(Item *to) {
  __shared__ Item staged[64];
  staged[ITEM].tag = 'b', staged[ITEM].key = ITEM, staged[ITEM].rank = 1, staged[ITEM].weight = 0.5;
  __syncthreads();
  to[ITEM] = staged[63 - ITEM];
}
__global__ void twice(const int *from, int *to) { to[ITEM] = 2 * from[ITEM]; }
// As in a partial tile, a lane with no key counts nothing, in whatever bin.
__global__ void count(int *bins) {
  int key;
  asm volatile("v_mov_b32 %0, v20" : "=v"(key) : : "v20");
  atomicAdd(&bins[ITEM < 5 ? 2 : key & 31], ITEM < 5);
}

int main() {
  Item *items = uninitialised<Item>(100), *reversed = uninitialised<Item>(100);
  make<<<1, 64>>>(items);
  reverse<<<1, 64>>>(items, reversed);
  Item item = to_host(reversed, 100)[3];
  EXPECT(item.tag == 'a' && item.key == 60 && item.weight == 0.5);
  stage<<<1, 64>>>(reversed);
  EXPECT(to_host(reversed, 100)[3].tag == 'b');
  int *half_set = uninitialised<int>(64), *doubled = uninitialised<int>(64);
  OK(hipMemsetD32(half_set, 21, 32));
  twice<<<1, 64>>>(half_set, doubled);
  EXPECT(to_host(doubled, 32) == std::vector<int>(32, 42));
  count<<<1, 64>>>(doubled);
  EXPECT(to_host(doubled, 3) == (std::vector<int>{42, 42, 47}));
  std::puts("right");
}
