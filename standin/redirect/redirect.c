/* Leads a program to the stand-in at STAND_IN, which is loaded only once it is wanted: graft's own
 * libraries must not come before those of a program that has no use for them.
 *
 * `graft exec` preloads this. Its symbols have no version, so they answer for every release of ONNX
 * Runtime, and it also catches programs that open that by its file name. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)

const void *OrtGetApiBase(void) {
    void *library = dlopen(STAND_IN, RTLD_NOW);
    void *entry = library ? dlsym(library, "OrtGetApiBase") : NULL;
    if (entry) return ((const void *(*)(void))entry)();
    fprintf(stderr, "graft: %s\n", dlerror());
    return NULL;
}

void *OrtSessionOptionsAppendExecutionProvider_CPU(void *options, int use_arena) {
    (void)options, (void)use_arena;
    return NULL;
}

#ifdef PRELOADED
static int names_onnx_runtime(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (strncmp(name, "lib", 3) == 0) name += 3;
    return strncmp(name, "onnxruntime.so", strlen("onnxruntime.so")) == 0;
}

/* The loader searches the paths of whoever called it, so other files go on by a tail call. */
void *dlopen(const char *path, int flags) {
    void *(*next)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen");
    if (!path || !names_onnx_runtime(path)) return next(path, flags);
    void *volatile library = next(STAND_IN, flags); /* no tail call: $ORIGIN must be this file's */
    return library;
}
#endif
