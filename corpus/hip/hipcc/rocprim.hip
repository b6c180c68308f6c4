// rocPRIM's device-wide sort, scan and reduce.
#include "../common.h"

#include <algorithm>
#include <numeric>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>

template <typename Algorithm> void with_storage(Algorithm algorithm) {
  size_t bytes;
  OK(algorithm(nullptr, bytes));
  char *storage = uninitialised<char>(bytes);
  OK(algorithm(storage, bytes));
  OK(hipFree(storage));
}

int main() {
  for (size_t n : {1, 1000, 20011, 1100003}) {
    auto numbers = scattered(n, 1000), expected = numbers;
    int *in = to_device(numbers), *sum = uninitialised<int>(1), *sums = uninitialised<int>(n), *sorted = uninitialised<int>(n);
    with_storage([&](void *storage, size_t &bytes) { return rocprim::reduce(storage, bytes, in, sum, 0, n, rocprim::plus<int>()); });
    with_storage([&](void *storage, size_t &bytes) { return rocprim::inclusive_scan(storage, bytes, in, sums, n, rocprim::plus<int>()); });
    with_storage([&](void *storage, size_t &bytes) { return rocprim::radix_sort_keys(storage, bytes, in, sorted, n); });
    std::partial_sum(numbers.begin(), numbers.end(), expected.begin());
    EXPECT(to_host(sums, n) == expected && to_host(sum, 1)[0] == expected.back());
    std::sort(numbers.begin(), numbers.end());
    EXPECT(to_host(sorted, n) == numbers);
  }
  std::puts("right");
}
