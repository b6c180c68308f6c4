// One lane's hostcall, by the protocol of AMD's device library.

typedef struct { ulong next, lanes; uint service, is_ready; } Header;
typedef struct { global Header *headers; global ulong *payloads, *doorbell; ulong free, ready, mask; } Buffer;

#define SWAP(p, old, new) __scoped_atomic_compare_exchange_n(p, old, new, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM)
#define LOAD(p) __scoped_atomic_load_n(p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM)

static ulong call(uint service, ulong descriptor, ulong word) {
    global Buffer *buffer = ((global Buffer *constant *)__builtin_amdgcn_implicitarg_ptr())[10];
    ulong packet = LOAD(&buffer->free);
    while (!SWAP(&buffer->free, &packet, buffer->headers[packet & buffer->mask].next));
    global Header *header = buffer->headers + (packet & buffer->mask);
    global ulong *payload = buffer->payloads + 512 * (packet & buffer->mask);
    *header = (Header){0, 1, service, 1};
    payload[0] = descriptor | 1 << 5;
    payload[1] = word;
    for (ulong top = 0; !SWAP(&buffer->ready, &top, packet);) header->next = top;
    __scoped_atomic_fetch_add(buffer->doorbell + 1, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
    while (LOAD(&header->is_ready));
    ulong answer = payload[0], top = 0;
    do header->next = top; while (!SWAP(&buffer->free, &top, packet));
    return answer;
}

kernel void greet(uint service) {
    ulong message = call(service, call(service, 1, 0), '<' | '%' << 8 | 'd' << 16 | '>' << 24);
    call(service, message | 2, __builtin_amdgcn_workgroup_id_x());
}
