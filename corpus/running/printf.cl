// What AMD's device library does: the buffer starts with how much is used, and with its size.
global char *__printf_alloc(uint bytes) {
    global uint *buffer = ((global uint *constant *)__builtin_amdgcn_implicitarg_ptr())[9];
    uint used = __scoped_atomic_fetch_add(buffer, bytes, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    return (global char *)(buffer + 2) + used;
}

kernel void greet(float x) {
    printf("group %d: %s %.2f %v2hlu\n", __builtin_amdgcn_workgroup_id_x(), "has", x, (uint2)(3, 4));
}
