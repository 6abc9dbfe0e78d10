/* Shared libraries. */
#ifndef GRAFT_BASE_OS_LIBRARY_H
#define GRAFT_BASE_OS_LIBRARY_H

#include <graft/plugin.h>

/* The error gives the cause; the caller adds the name. */
graft_status graft_library_open(graft_ctx *cx, const char *path, void **handle);
void *graft_library_symbol(void *handle, const char *name); /* or NULL */
void graft_library_close(void *handle);

#endif
