/* A file that takes the place of another only once it is whole and on the disk. A process that has
 * the old one mapped keeps it. */
#ifndef GRAFT_BASE_OS_NEW_FILE_H
#define GRAFT_BASE_OS_NEW_FILE_H

#include "base/ctx.h"

typedef struct graft_new_file {
    intptr_t handle; /* the system's; -1 if none is open */
    const char *path, *temporary;
    bool named; /* `temporary` exists */
} graft_new_file;

/* Close the file whether or not this succeeds. */
graft_status graft_new_file_open(graft_ctx *cx, const char *path, graft_new_file *file);
/* What is never written reads as zeros. */
graft_status graft_new_file_write(graft_ctx *cx, graft_new_file *file, const void *bytes,
                                  size_t size, size_t offset);
graft_status graft_new_file_commit(graft_ctx *cx, graft_new_file *file, size_t size);
/* Leaves nothing behind unless the file was committed. */
void graft_new_file_close(graft_new_file *file);

#endif
