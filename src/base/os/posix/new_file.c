#include "base/os/new_file.h"
#include "base/os/posix/posix.h"
#include "base/os/process.h"
#include "base/os/thread.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static graft_status system_error(graft_ctx *cx) {
    return graft_fail(cx, GRAFT_IO, "%s", strerror(errno));
}

graft_status graft_new_file_open(graft_ctx *cx, const char *path, graft_new_file *file) {
    *file = (graft_new_file){.handle = -1, .path = path};
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return graft_fail(cx, GRAFT_IO, "is %s",
                          S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
    char *copy = graft_arena_copy(cx, &cx->scratch, path, strlen(path));
    const char *folder = copy ? dirname(copy) : "";
    file->temporary =
        graft_arena_printf(cx, &cx->scratch, "%s/.graft-%d-%zx-%.0f.tmp", folder, (int)getpid(),
                           (size_t)graft_thread_id(), graft_now() * 1e9);
    GRAFT_TRY(cx->status);
    /* A file with no name vanishes if the process is killed. Network file systems have none. */
    file->handle = graft_open_nameless(folder);
    if (file->handle < 0 && errno == EOPNOTSUPP) {
        file->handle = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        file->named = file->handle >= 0;
    }
    return file->handle < 0 ? system_error(cx) : GRAFT_OK;
}

graft_status graft_new_file_write(graft_ctx *cx, graft_new_file *file, const void *bytes,
                                  size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite((int)file->handle, (const char *)bytes + done, size - done,
                                 (off_t)(offset + done));
        if (written < 0 && errno != EINTR) return system_error(cx);
        if (written > 0) done += (size_t)written;
    }
    return GRAFT_OK;
}

graft_status graft_new_file_commit(graft_ctx *cx, graft_new_file *file, size_t size) {
    int fd = (int)file->handle;
    if (ftruncate(fd, (off_t)size) != 0 || fsync(fd) != 0) return system_error(cx);
    if (!file->named && !graft_give_name(fd, file->temporary)) return system_error(cx);
    file->named = rename(file->temporary, file->path) != 0;
    return file->named ? system_error(cx) : GRAFT_OK;
}

void graft_new_file_close(graft_new_file *file) {
    if (file->handle >= 0) close((int)file->handle);
    if (file->named) unlink(file->temporary);
}
