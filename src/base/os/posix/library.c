#include "base/os/library.h"
#include "base/ctx.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

graft_status graft_library_open(graft_ctx *cx, const char *path, void **handle) {
    if (access(path, R_OK) != 0) return graft_fail(cx, GRAFT_IO, "%s", strerror(errno));
    /* A path is a path: without a slash, dlopen would search the system's folders instead. */
    if (!strchr(path, '/') && !(path = graft_arena_printf(cx, &cx->scratch, "./%s", path)))
        return cx->status;
    /* Lazy binding lets a plugin from a newer graft get as far as telling its version. */
    *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    GRAFT_REQUIRE(cx, *handle, "it is not a shared library that can be loaded: %s", dlerror());
    return GRAFT_OK;
}

void *graft_library_symbol(void *handle, const char *name) { return dlsym(handle, name); }
void graft_library_close(void *handle) { dlclose(handle); }
