/* The exported functions, and the table that they lead to. */
#include "layer.h"

/* The release whose behaviour this follows, as the Python stand-in does. Clients compare it with
 * the oldest that they accept. */
static const char version[] = "1.32.0";

/* ONNX Runtime only appends to its table. So one table serves every version, and slots past the
 * header's serve the clients of newer ones, which mostly call old entries. */
enum { SLOTS = 1024 };
static union {
    OrtApi api;
    void (*slots[SLOTS])(void);
} table;

void *ort_accept(void) { return NULL; }

static OrtStatus *refuse(const char *name) {
    return ort_fail(ORT_NOT_IMPLEMENTED,
                    "%s is not implemented in graft's stand-in for ONNX Runtime", name);
}

#define ENTRY(name) \
    static OrtStatus *refuse_##name(void) { return refuse(#name); }
#include "entries.def" /* those that return a status; the build lists them from the header */
#undef ENTRY

static OrtStatus *refuse_newer(void) {
    return ort_fail(ORT_NOT_IMPLEMENTED,
                    "an entry that is newer than API %d is not implemented in graft's stand-in "
                    "for ONNX Runtime",
                    ORT_API_VERSION);
}

/* The other tables may be NULL, but the binding for C# reads all of this one as it starts. */
static union {
    OrtCompileApi api;
    OrtStatus *(*slots[SLOTS])(void);
} compiler;

static OrtStatus *refuse_compiler(void) { return refuse("the model compiler"); }
static const OrtCompileApi *GetCompileApi(void) { return &compiler.api; }

static void fill_compiler(OrtCompileApi *api) {
    for (size_t i = 0; i < SLOTS; i++) compiler.slots[i] = refuse_compiler;
    ACCEPT(ReleaseModelCompilationOptions);
}

static const char *GetBuildInfoString(void) {
    return "graft " GRAFT_VERSION ", standing in for ONNX Runtime";
}

__attribute__((constructor)) static void fill_table(void) {
    OrtApi *api = &table.api;
    for (size_t i = 0; i < SLOTS; i++) /* an entry with no status to give answers 0 or NULL */
        table.slots[i] = i < sizeof *api / sizeof *table.slots ? (void (*)(void))ort_accept
                                                               : (void (*)(void))refuse_newer;
#define ENTRY(name) SERVE_AS(name, refuse_##name);
#include "entries.def"
#undef ENTRY
    fill_compiler(&compiler.api);
    SERVE(GetCompileApi);
    SERVE(GetBuildInfoString);
    ort_serve_status(api);
    ort_serve_memory(api);
    ort_serve_type(api);
    ort_serve_value(api);
    ort_serve_strings(api);
    ort_serve_pairs(api);
    ort_serve_env(api);
    ort_serve_options(api);
    ort_serve_session(api);
    ort_serve_metadata(api);
    ort_serve_run(api);
    ort_serve_run_options(api);
    ort_serve_binding(api);
}

static const OrtApi *get_api(uint32_t asked) { return asked ? &table.api : NULL; }
static const char *get_version(void) { return version; }

#pragma GCC visibility push(default)
__attribute__((visibility("default"))) const OrtApiBase *OrtGetApiBase(void) {
    static const OrtApiBase base = {get_api, get_version};
    return &base;
}

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int use_arena) {
    (void)options, (void)use_arena;
    return NULL;
}
#pragma GCC visibility pop
