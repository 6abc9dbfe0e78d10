/* The inside of an env. */
#ifndef GRAFT_API_ENV_H
#define GRAFT_API_ENV_H

#include "base/ctx.h"
#include "ir/registry.h"
#include "onnx/onnx.h"

struct graft_env {
    atomic_int owners; /* the caller and each model */
    graft_options options;
    graft_registry registry;
    graft_arena arena; /* holds every string that an option has had, since models keep them */
    GRAFT_LIST(void *) libraries;
    graft_env *parent; /* that this one adds bundled plugins to, and keeps alive; or NULL */
};

graft_status graft_load_plugin(graft_ctx *cx, graft_env *env, const char *path,
                               graft_provider provider);

/* Sets one of `options` from text; a string is copied into `arena`. */
graft_status graft_set_option(graft_ctx *cx, graft_arena *arena, graft_options *options,
                              const char *name, const char *value);

/* The options that shape the model itself are stored in a compiled file. */
bool graft_option_is_stored(const char *name);

/* The next of those, from `*at` on, that is not at its default; false past the last. */
bool graft_next_stored_option(graft_ctx *cx, const graft_options *options, size_t *at,
                              graft_pair *option);

/* Takes from `stored` those that `options` has at their defaults. Returns whether the others call
 * for another graph than the stored one. */
bool graft_adopt_options(graft_options *options, const graft_options *stored);

#endif
