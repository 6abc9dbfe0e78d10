/* What POSIX leaves out, on macOS. */
#include "base/os/file.h"
#include "base/os/posix/posix.h"
#include "base/os/program.h"
#include "base/os/thread.h"
#include <errno.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <pthread.h>
#include <sys/resource.h>

/* Waiting on an address is public only from macOS 14.4, so all sleepers share one condition. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void forget_sleepers(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_sleepers);
}

void graft_sleep_while(atomic_uint *word, unsigned value) {
    pthread_mutex_lock(&lock);
    while (atomic_load(word) == value) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void graft_wake_all(atomic_uint *word) {
    (void)word;
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* macOS on Arm has neither huge pages for programs nor nameless files. */
void graft_ask_for_huge_pages(void *pages, size_t size) { (void)pages, (void)size; }

int graft_open_nameless(const char *folder) {
    (void)folder;
    errno = EOPNOTSUPP;
    return -1;
}

bool graft_give_name(int fd, const char *path) {
    (void)fd, (void)path;
    errno = EOPNOTSUPP;
    return false;
}

char *graft_program_path(graft_ctx *cx) {
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? graft_real_path(cx, path) : NULL;
}

size_t graft_peak_memory(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss : 0; /* in bytes here */
}
