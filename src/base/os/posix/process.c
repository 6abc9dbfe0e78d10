#include "base/os/process.h"
#include <locale.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

double graft_now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

uint64_t graft_process_id(void) { return (uint64_t)getpid(); }

graft_status graft_random_seed(graft_ctx *cx, uint64_t *seed) {
    if (getentropy(seed, sizeof *seed) == 0) return GRAFT_OK;
    return graft_fail(cx, GRAFT_IO, "the system gave no random seed");
}

void *graft_locale_enter(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : NULL;
}

void graft_locale_leave(void *callers) { freelocale(uselocale(callers)); }
