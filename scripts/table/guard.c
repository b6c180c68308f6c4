/* LLVM's disassembler crashes on some words. This calls it, and takes a crash for a refusal. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>

typedef size_t Disassemble(void *context, uint8_t *bytes, uint64_t size, uint64_t address, char *text, size_t room);

static sigjmp_buf way_out;
static volatile sig_atomic_t is_inside;

static void leave(int number) {
    if (is_inside) siglongjmp(way_out, 1);
    signal(number, SIG_DFL);
}

__attribute__((constructor)) static void catch_crashes(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_NODEFER}, NULL);
}

size_t guarded(Disassemble *disassemble, void *context, uint8_t *bytes, int size, char *text, int room) {
    volatile size_t length = 0;
    is_inside = 1;
    if (!sigsetjmp(way_out, 0)) length = disassemble(context, bytes, size, 0, text, room);
    is_inside = 0;
    return length;
}
