/* What the layer asks of Linux. */
#include "../layer.h"
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

OrtStatus *ort_path_text(const ORTCHAR_T *path, char **out) { return KEEP(*out, strdup(path)); }

OrtStatus *ort_read_options(char **out) {
    const char *list = getenv("GRAFT_OPTIONS");
    return KEEP(*out, strdup(list ? list : ""));
}

FILE *ort_open_mark(void) {
    const char *path = getenv("GRAFT_EXEC_MARK");
    return path ? fopen(path, "a") : NULL;
}

/* This library's folder lies in that of the plugins. A client may have loaded it privately, and
 * libgraft with it. */
OrtStatus *ort_offer_plugins(graft_env *env) {
    Dl_info own, graft;
    char path[PATH_MAX];
    if (!dladdr(&ort_allocator, &own) || !dladdr(graft_version(), &graft) ||
        !realpath(own.dli_fname, path))
        return NULL;
    void *library = dlopen(graft.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    if (library) dlclose(library);
    graft_error error;
    return ort_adopt(graft_env_set(env, "bundled_plugins", dirname(dirname(path)), &error), &error);
}

OrtStatus *ort_spawn(void *(*function)(void *), void *argument) {
    pthread_t thread;
    int fault = pthread_create(&thread, NULL, function, argument);
    if (fault) return ort_fail(ORT_FAIL, "a thread cannot be started: %s", strerror(fault));
    pthread_detach(thread);
    return NULL;
}

void ort_pause(void) { nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL); }
