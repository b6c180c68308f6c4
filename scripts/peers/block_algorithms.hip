// Each of rocPRIM's block algorithms, for scripts/check-rocprim.
#include <hip/hip_runtime.h>
#include <rocprim/block/block_shuffle.hpp>
#include <rocprim/rocprim.hpp>

using namespace rocprim;
constexpr unsigned GROUP = 128, ITEMS = 4;

// Gives each work item its own items, and stores them after the algorithm.
template <class T, class Block, class Call>
__device__ void with_items(const T *in, T *out, Call call) {
    __shared__ typename Block::storage_type storage;
    T items[ITEMS];
    block_load_direct_blocked(threadIdx.x, in, items);
    call(Block(), items, storage);
    block_store_direct_blocked(threadIdx.x, out, items);
}

#define KERNEL(NAME, T, CALL, ...)                                                                     \
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(GROUP, GROUP))) void NAME##_##T( \
        const T *in, T *out) {                                                                         \
        with_items<T, __VA_ARGS__>(in, out, [&](auto block, T(&items)[ITEMS], auto &storage) { CALL; }); \
    }

#define REDUCE T sum; block.reduce(items, sum, storage); if (threadIdx.x == 0) items[0] = sum
#define KERNELS(TYPE)                                                                                                   \
    namespace for_##TYPE {                                                                                              \
    using T = TYPE;                                                                                                     \
    KERNEL(reduce, TYPE, REDUCE, block_reduce<T, GROUP, block_reduce_algorithm::using_warp_reduce>)                     \
    KERNEL(raking_reduce, TYPE, REDUCE, block_reduce<T, GROUP, block_reduce_algorithm::raking_reduce>)                  \
    KERNEL(scan, TYPE, block.inclusive_scan(items, items, storage), block_scan<T, GROUP>)                               \
    KERNEL(two_step_scan, TYPE, block.exclusive_scan(items, items, T(1), storage),                                      \
           block_scan<T, GROUP, block_scan_algorithm::reduce_then_scan>)                                                \
    KERNEL(radix_sort, TYPE, block.sort(items, storage), block_radix_sort<T, GROUP, ITEMS>)                             \
    KERNEL(sort, TYPE, block.sort(items[0], storage), block_sort<T, GROUP>)                                             \
    KERNEL(exchange, TYPE, block.blocked_to_striped(items, items, storage), block_exchange<T, GROUP, ITEMS>)            \
    KERNEL(shuffle, TYPE, block.rotate(items[0], items[1], 3), block_shuffle<T, GROUP>)                        \
    KERNEL(difference, TYPE, T old[ITEMS]; __builtin_memcpy(old, items, sizeof old);                                    \
           block.subtract_left(old, items, rocprim::minus<T>(), storage), block_adjacent_difference<T, GROUP>)          \
    KERNEL(discontinuity, TYPE, int heads[ITEMS]; block.flag_heads(heads, items, rocprim::not_equal_to<T>(), storage);  \
           for (unsigned n = 0; n < ITEMS; n++) items[n] = heads[n], block_discontinuity<T, GROUP>)                     \
    KERNEL(load, TYPE, block.load(in + GROUP * ITEMS, items, storage),                                                  \
           block_load<T, GROUP, ITEMS, block_load_method::block_load_transpose>)                                        \
    KERNEL(store, TYPE, block.store(out + GROUP * ITEMS, items, storage),                                               \
           block_store<T, GROUP, ITEMS, block_store_method::block_store_warp_transpose>)                                \
    }

KERNELS(char)
KERNELS(int)
KERNELS(long)
KERNELS(float)
KERNELS(double)

KERNEL(histogram, int, __shared__ int bins[64]; for (int &it : items) it &= 63; block.histogram(items, bins, storage);
       __syncthreads(); items[0] = bins[threadIdx.x % 64], block_histogram<int, GROUP, ITEMS, 64>)
