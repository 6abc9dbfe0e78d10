#include "api/env.h"
#include "api/tools.h"
#include "base/os/library.h"
#include "ops/ops.h"

const char *graft_version(void) { return GRAFT_VERSION; }

graft_status graft_env_create(graft_env **env, graft_error *error) {
    graft_ctx cx = {.options = &graft_default_options};
    graft_env *made = *env = graft_alloc_zeroed(&cx, 1, sizeof *made);
    if (!made) return graft_take_error(&cx, error);
    made->owners = 1;
    made->options = graft_default_options;
    if (graft_register_builtin_ops(&cx, &made->registry) != GRAFT_OK ||
        graft_register_builtin_plugins(&cx, &made->registry) != GRAFT_OK) {
        graft_env_free(made);
        *env = NULL;
    }
    return graft_take_error(&cx, error);
}

void graft_env_free(graft_env *env) {
    while (env && atomic_fetch_sub(&env->owners, 1) == 1) {
        graft_env *parent = env->parent;
        graft_registry_free(&env->registry);
        for (size_t i = 0; i < env->libraries.len; i++) graft_library_close(env->libraries.at[i]);
        graft_arena_free(&env->arena);
        graft_free(env);
        env = parent;
    }
}

const graft_registry *graft_env_registry(const graft_env *env) { return &env->registry; }

graft_status graft_env_set(graft_env *env, const char *option, const char *value,
                           graft_error *error) {
    graft_ctx cx = {.options = &env->options};
    graft_set_option(&cx, &env->arena, &env->options, option, value);
    return graft_take_error(&cx, error);
}

void graft_env_on_warning(graft_env *env, graft_warning_fn *callback, void *user) {
    env->options.warn = callback;
    env->options.warn_user = user;
}

void graft_env_on_progress(graft_env *env,
                           void (*callback)(void *user, const char *stage, size_t done,
                                            size_t total),
                           void *user) {
    env->options.progress = callback;
    env->options.progress_user = user;
}

graft_status graft_register(graft_env *env, const graft_library *library, graft_error *error) {
    graft_ctx cx = {.options = &env->options};
    graft_registry_add(&cx, &env->registry, library, GRAFT_OUTSIDE);
    graft_annotate(&cx, "plugin table");
    return graft_take_error(&cx, error);
}

static graft_status add_library(graft_ctx *cx, graft_env *env, void *handle,
                                graft_provider provider) {
    const graft_library *(*entry)(void) =
        (const graft_library *(*)(void))graft_library_symbol(handle, "graft_plugin_entry");
    GRAFT_REQUIRE(cx, entry,
                  "it does not export graft_plugin_entry; define that with GRAFT_EXPORT_LIBRARY");
    const graft_library *library = entry();
    GRAFT_REQUIRE(cx, library, "its graft_plugin_entry returned no table");
    GRAFT_TRY(GRAFT_PUSH(cx, &env->arena, env->libraries, handle));
    if (graft_registry_add(cx, &env->registry, library, provider) != GRAFT_OK) env->libraries.len--;
    return cx->status;
}

graft_status graft_load_plugin(graft_ctx *cx, graft_env *env, const char *path,
                               graft_provider provider) {
    void *handle = NULL;
    GRAFT_TRY(graft_library_open(cx, path, &handle));
    if (add_library(cx, env, handle, provider) != GRAFT_OK) graft_library_close(handle);
    return cx->status;
}

graft_status graft_env_load_plugin(graft_env *env, const char *path, graft_error *error) {
    graft_ctx cx = {.options = &env->options};
    graft_load_plugin(&cx, env, path, GRAFT_OUTSIDE);
    graft_annotate(&cx, "plugin %s", path);
    graft_ctx_release(&cx);
    return graft_take_error(&cx, error);
}
