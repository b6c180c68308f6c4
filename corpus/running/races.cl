// Each kernel runs in four workgroups of 128 work items, on zeros. Those named `racy_*` have a race.

#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define KERNEL(name) kernel void name(global uint *data, global uint *flag)
#define DEVICE __MEMORY_SCOPE_DEVICE
#define ADD(p, n, order) __scoped_atomic_fetch_add(p, n, order, DEVICE)

static void meet(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(in_place) { data[GROUP * 128 + ITEM] += 1; }
KERNEL(neighbouring_bytes) { ((global uchar *)data)[ITEM * 4 + GROUP] = 1; }
KERNEL(same_value) { data[ITEM] = 1; }
KERNEL(racy_stores) { data[ITEM] = GROUP + 1; }
KERNEL(racy_store_of_zero) { data[ITEM] = GROUP; }
KERNEL(racy_late_store) { if (GROUP == 3) flag[0] = 1; else data[GROUP * 128 + ITEM] = flag[ITEM]; }

KERNEL(sum) { ADD(data + ITEM, 1, __ATOMIC_RELAXED); }
KERNEL(racy_sum) { data[ITEM] += 1; }
KERNEL(racy_clearing) { if (GROUP == 0) data[ITEM] = 0; else ADD(data + ITEM, 1, __ATOMIC_RELAXED); }
KERNEL(tickets) { data[ADD(flag, 1, __ATOMIC_RELAXED)] = GROUP + 1; }
// LLVM makes a plain load and a compare-and-swap loop of it.
KERNEL(swap_loop) { __scoped_atomic_fetch_nand(data + ITEM, 5, __ATOMIC_RELAXED, DEVICE); }

static void exchange(global uint *own, bool meets) {
    own[ITEM] = 1;
    if (meets) meet();
    own[128 + ITEM] = own[ITEM ^ 64];
}
KERNEL(through_a_barrier) { exchange(data + GROUP * 256, true); }
KERNEL(racy_with_no_barrier) { exchange(data + GROUP * 256, false); }

// Each workgroup waits for the next, which has yet to start.
#define CHAIN(release, acquire) \
    if (GROUP < 3 && ITEM == 0) while (!__scoped_atomic_load_n(flag + GROUP + 1, acquire, DEVICE)); \
    meet(); \
    data[GROUP * 128 + ITEM] = data[GROUP * 128 + 128 + ITEM] + 1; \
    meet(); \
    if (ITEM == 0) __scoped_atomic_store_n(flag + GROUP, 1, release, DEVICE);
KERNEL(chain) { CHAIN(__ATOMIC_RELEASE, __ATOMIC_ACQUIRE) }
KERNEL(racy_chain_with_no_acquire) { CHAIN(__ATOMIC_RELEASE, __ATOMIC_RELAXED) }

#define MESSAGE(release) \
    if (ITEM == 0 && GROUP == 1) { data[0] = 1; __scoped_atomic_store_n(flag, 1, release, DEVICE); } \
    if (ITEM == 0 && GROUP == 0) { while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, DEVICE)); data[1] = data[0]; }
KERNEL(message) { MESSAGE(__ATOMIC_RELEASE) }
KERNEL(racy_message_with_no_release) { MESSAGE(__ATOMIC_RELAXED) }

KERNEL(volatile_flag) {
    volatile global uint *polled = flag;
    if (ITEM == 0 && GROUP == 1) { data[0] = 1; __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); *polled = 1; }
    if (ITEM == 0 && GROUP == 0) { while (!*polled) {} __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); data[1] = data[0]; }
}

static void locked(global uint *data, global uint *lock, bool unlocks_early) {
    if (ITEM == 0) while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, DEVICE));
    meet();
    data[ITEM] += 1;
    if (!unlocks_early) meet();
    if (ITEM == 0) __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, DEVICE);
}
KERNEL(spin_lock) { locked(data, flag, false); }
KERNEL(racy_unlock_before_the_barrier) { locked(data, flag, true); }
KERNEL(racy_locks_of_their_own) { locked(data, flag + GROUP, false); }

// The workgroup that comes last adds up what all have left.
static void reduce(global uint *data, global uint *count, uint last) {
    data[1 + GROUP * 128 + ITEM] = 1;
    meet();
    if (ITEM == 0 && ADD(count, 1, __ATOMIC_ACQ_REL) == last)
        for (uint n = 0; n < 512; n += 64) data[0] += data[1 + n];
}
KERNEL(last_reduces) { reduce(data, flag, 3); }
KERNEL(racy_third_reduces) { reduce(data, flag, 2); }
