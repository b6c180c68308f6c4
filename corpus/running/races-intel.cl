// As races.cl.

#define ITEM get_local_id(0)
#define GROUP get_group_id(0)
#define KERNEL(name) kernel void name(global uint *data, global uint *flag)

KERNEL(in_place) { data[GROUP * 128 + ITEM] += 1; }
KERNEL(sum) { atomic_inc(data + ITEM); }
KERNEL(racy_sum) { data[ITEM] += 1; }

static void exchange(global uint *own, bool meets) {
    own[ITEM] = 1;
    if (meets) barrier(CLK_GLOBAL_MEM_FENCE);
    own[128 + ITEM] = own[ITEM ^ 64];
}
KERNEL(through_a_barrier) { exchange(data + GROUP * 256, true); }
KERNEL(racy_with_no_barrier) { exchange(data + GROUP * 256, false); }

static void locked(global uint *data, global uint *lock) {
    if (ITEM == 0) while (atomic_cmpxchg(lock, 0, 1));
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[ITEM] += 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ITEM == 0) atomic_xchg(lock, 0);
}
KERNEL(spin_lock) { locked(data, flag); }
KERNEL(racy_locks_of_their_own) { locked(data, flag + GROUP); }
