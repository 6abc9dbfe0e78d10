/* The inside of an env. */
#ifndef GRAFT_API_ENV_H
#define GRAFT_API_ENV_H

#include "base/ctx.h"
#include "ir/registry.h"

struct graft_env {
    atomic_int owners; /* the caller and each model */
    graft_options options;
    graft_registry registry;
    graft_arena arena; /* holds every string that an option has had, since models keep them */
    GRAFT_LIST(void *) libraries;
};

/* Sets one of `options` from text; a string is copied into `arena`. */
graft_status graft_set_option(graft_ctx *cx, graft_arena *arena, graft_options *options,
                              const char *name, const char *value);

#endif
