/* Shared libraries. */
#ifndef GRAFT_BASE_OS_LIBRARY_H
#define GRAFT_BASE_OS_LIBRARY_H

#include <graft/plugin.h>

#ifdef _WIN32
#define GRAFT_LIBRARY_SUFFIX ".dll"
#else
#define GRAFT_LIBRARY_SUFFIX ".so"
#endif

/* The error gives the cause; the caller adds the name. */
graft_status graft_library_open(graft_ctx *cx, const char *path, void **handle);
void *graft_library_symbol(void *handle, const char *name); /* or NULL */
void graft_library_close(void *handle);

#endif
