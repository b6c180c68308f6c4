/* Preloaded into acoc, prints the CPU seconds that aco::register_allocation took for each pipeline.
 *
 * Mesa exports neither the pass nor a timer for it, so this redirects the one call to it, in the
 * process's own memory. The offsets are those of Debian's mesa-vulkan-drivers 22.3.6-1+deb12u2 on
 * amd64, and any other build is refused. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { AFTER_CALL = 0x343be9, PASS = 0x371350, PAGE = 4096 };
typedef void Pass(void *program, void *liveness, long policy);
typedef int Create(void *, void *, uint32_t, void *, void *, void *);

static char *driver;
static double total;

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void timed_pass(void *program, void *liveness, long policy) {
    total -= cpu_seconds();
    ((Pass *)(driver + PASS))(program, liveness, policy);
    total += cpu_seconds();
}

static int note_driver(struct dl_phdr_info *library, size_t size, void *unused) {
    if (strstr(library->dlpi_name, "libvulkan_radeon")) driver = (char *)library->dlpi_addr;
    return driver != NULL;
}

static int redirect(void) {
    if (!dl_iterate_phdr(note_driver, NULL)) return 0;
    char *displacement = driver + AFTER_CALL - 4, *page = displacement - (uintptr_t)displacement % PAGE;
    intptr_t distance = (char *)timed_pass - (driver + AFTER_CALL);
    int32_t expected = PASS - AFTER_CALL, ours = distance;
    if (ours != distance || memcmp(displacement, &expected, 4) || mprotect(page, PAGE, PROT_READ | PROT_WRITE)) return 0;
    memcpy(displacement, &ours, 4);
    return !mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

int vkCreateComputePipelines(void *device, void *cache, uint32_t count, void *infos, void *allocator, void *out) {
    if (!driver && !redirect()) {
        fputs("this is not the build of RADV that the timer fits\n", stderr);
        exit(1);
    }
    total = 0;
    int result = ((Create *)dlsym(RTLD_NEXT, __func__))(device, cache, count, infos, allocator, out);
    printf("assignment seconds: %.9f\n", total);
    return result;
}
