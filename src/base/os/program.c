#include "base/os/program.h"
#include "base/ctx.h"

#ifdef _WIN32
#define BETWEEN_PATHS ";"
#else
#define BETWEEN_PATHS ":"
#endif

void graft_prepend_path(graft_ctx *cx, const char *variable, const char *path) {
    const char *old = graft_get_variable(cx, variable);
    if (old && *old)
        path = graft_arena_printf(cx, &cx->scratch, "%s" BETWEEN_PATHS "%s", path, old);
    if (path) graft_set_variable(variable, path);
}
