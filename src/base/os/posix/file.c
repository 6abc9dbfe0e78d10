#include "base/os/file.h"
#include "base/ctx.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

char *graft_real_path(graft_ctx *cx, const char *path) {
    char real[PATH_MAX];
    if (!path || !realpath(path, real)) return NULL;
    return graft_arena_copy(cx, &cx->scratch, real, strlen(real));
}

char *graft_real_folder(graft_ctx *cx, const char *path) {
    char *copy = path ? graft_arena_copy(cx, &cx->scratch, path, strlen(path)) : NULL;
    return copy ? graft_real_path(cx, dirname(copy)) : NULL;
}

bool graft_same_file(const char *path, const char *target) {
    struct stat x, y;
    return path && stat(path, &x) == 0 && lstat(target, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

FILE *graft_open_stream(const char *path, const char *mode) { return fopen(path, mode); }

int64_t graft_file_size(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : -1;
}

bool graft_make_folder(const char *path) { return mkdir(path, 0777) == 0; }
bool graft_remove(const char *path) { return remove(path) == 0; }

bool graft_list_folder(const char *path, void (*visit)(void *arg, const char *name), void *arg) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));)
        visit(arg, entry->d_name);
    int error = errno;
    closedir(folder);
    errno = error;
    return !error;
}

static graft_status system_error(graft_ctx *cx) {
    return graft_fail(cx, errno == ENOMEM ? GRAFT_NO_MEMORY : GRAFT_IO, "%s", strerror(errno));
}

static graft_status map_descriptor(graft_ctx *cx, int fd, graft_mapping *mapping) {
    struct stat info;
    if (fstat(fd, &info) != 0) return system_error(cx);
    if (S_ISDIR(info.st_mode)) return graft_fail(cx, GRAFT_IO, "is a folder, not a file");
    if (!S_ISREG(info.st_mode)) return graft_fail(cx, GRAFT_IO, "is not a regular file");
    if (info.st_size == 0) return GRAFT_OK;
    void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED) return system_error(cx);
    *mapping = (graft_mapping){data, (size_t)info.st_size};
    return GRAFT_OK;
}

graft_status graft_map_file(graft_ctx *cx, const char *path, graft_mapping *mapping) {
    *mapping = (graft_mapping){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a FIFO must not wait */
    if (fd < 0) return system_error(cx);
    graft_status status = map_descriptor(cx, fd, mapping);
    close(fd);
    return status;
}

void graft_unmap(graft_mapping *mapping) {
    if (mapping->data) munmap((void *)mapping->data, mapping->size);
    *mapping = (graft_mapping){0};
}

void graft_release_pages(const void *data, size_t size) {
    size_t lead = (uintptr_t)data % (size_t)getpagesize();
    if (size) madvise((char *)data - lead, lead + size, MADV_DONTNEED);
}
