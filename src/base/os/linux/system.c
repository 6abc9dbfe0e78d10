/* What POSIX leaves out, on Linux. */
#include "base/os/file.h"
#include "base/os/posix/posix.h"
#include "base/os/program.h"
#include "base/os/thread.h"
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 }; /* musl has no <linux/futex.h> */

void graft_sleep_while(atomic_uint *word, unsigned value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

void graft_wake_all(atomic_uint *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void graft_ask_for_huge_pages(void *pages, size_t size) { madvise(pages, size, MADV_HUGEPAGE); }

int graft_open_nameless(const char *folder) {
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

bool graft_give_name(int fd, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

char *graft_program_path(graft_ctx *cx) { return graft_real_path(cx, "/proc/self/exe"); }

/* Not getrusage, whose figure starts from the parent process's. */
size_t graft_peak_memory(void) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) return 0;
    size_t kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0) kib = strtoul(line + 6, NULL, 10);
    fclose(status);
    return kib * 1024;
}
