/* ONNX Runtime's C API on graft's. Each file serves the entries of one kind of object, under the
 * names that ONNX Runtime's header gives them; that header is their reference. */
#ifndef STANDIN_LAYER_H
#define STANDIN_LAYER_H

#include <graft/graft.h>
#include <onnxruntime_c_api.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ORT_CPU_PROVIDER "CPUExecutionProvider"

/* ---- The table ---- */

/* In a function that is given the table `api`. An accepted entry succeeds and does nothing, which
 * suits those that only tune ONNX Runtime's own machinery. */
#define SERVE(name) api->name = name
#define SERVE_AS(name, function) api->name = (__typeof__(api->name))(void (*)(void))function
#define ACCEPT(name) SERVE_AS(name, ort_accept)
void *ort_accept(void);

void ort_serve_status(OrtApi *api), ort_serve_memory(OrtApi *api), ort_serve_type(OrtApi *api),
    ort_serve_value(OrtApi *api), ort_serve_strings(OrtApi *api), ort_serve_pairs(OrtApi *api),
    ort_serve_env(OrtApi *api), ort_serve_options(OrtApi *api), ort_serve_session(OrtApi *api),
    ort_serve_metadata(OrtApi *api), ort_serve_run(OrtApi *api), ort_serve_binding(OrtApi *api),
    ort_serve_run_options(OrtApi *api);

/* ---- Statuses, of which NULL is success ---- */

OrtStatus *ort_fail(OrtErrorCode code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
OrtStatus *ort_no_memory(void);
OrtStatus *ort_adopt(graft_status status, const graft_error *error);
void ort_status_free(OrtStatus *status);

#define TRY(call)                      \
    do {                               \
        OrtStatus *failure_ = call;    \
        if (failure_) return failure_; \
    } while (0)
#define REQUIRE(condition, ...)                                               \
    do {                                                                      \
        if (!(condition)) return ort_fail(ORT_INVALID_ARGUMENT, __VA_ARGS__); \
    } while (0)
/* Stores a new allocation, and gives the status of that. */
#define KEEP(place, allocation) (((place) = allocation) ? NULL : ort_no_memory())
#define NEW(pointer) KEEP(pointer, calloc(1, sizeof *(pointer)))
/* The whole of an entry that only reads something out. */
#define GETTER(name, object, type, expression)  \
    static OrtStatus *name(object, type *out) { \
        *out = expression;                      \
        return NULL;                            \
    }

/* ---- Memory ---- */

extern OrtAllocator ort_allocator;
extern const OrtMemoryInfo ort_cpu_memory;
OrtStatus *ort_require_cpu(const OrtMemoryInfo *info);
/* A copy that the caller frees through its allocator. */
OrtStatus *ort_give_text(OrtAllocator *allocator, const char *text, char **out);

/* ---- Pairs of texts, which also serve as plain ordered maps ---- */

struct OrtKeyValuePairs {
    char **keys, **values;
    size_t count;
};

OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *ort_add_entry(OrtKeyValuePairs *entries, const char *key, const char *value);
OrtStatus *ort_pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *from);
const char *ort_pairs_get(const OrtKeyValuePairs *pairs, const char *key); /* or NULL */
void ort_pairs_clear(OrtKeyValuePairs *pairs);

/* ---- Values ---- */

/* A container's elements point to values, each of which is its own tensor. A string is a block of
 * malloc's with a zero after it. An empty optional has the type GRAFT_UNDEFINED. */
struct OrtValue {
    graft_tensor tensor;
    OrtAllocator *owner; /* of the data; NULL if that is borrowed */
    atomic_int references;
};

/* Whether its bytes are all there is to it. */
static inline bool ort_is_plain(graft_dtype dtype) {
    return dtype != GRAFT_UNDEFINED && dtype != GRAFT_STRING && dtype < GRAFT_SEQUENCE;
}

OrtStatus *ort_value_wrap(graft_tensor tensor, OrtAllocator *owner, OrtValue **out);
OrtStatus *ort_value_copy(const graft_tensor *tensor, OrtValue **out);
OrtValue *ort_value_share(const OrtValue *value);
void ort_value_release(OrtValue *value);
OrtStatus *ort_set_string(graft_string *string, const char *text, size_t length);

/* `sizes` gives those of named dimensions. */
OrtStatus *ort_declared_type(const graft_info *info, const OrtKeyValuePairs *sizes,
                             OrtTypeInfo **out);

/* ---- Environments, options and sessions ---- */

typedef struct ort_logger {
    OrtLoggingFunction function; /* NULL for standard error */
    void *user;
    OrtLoggingLevel level;
} ort_logger;

void ort_warn(const ort_logger *logger, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct OrtEnv {
    ort_logger logger;
    int threads; /* of sessions that have none of their own */
};

struct OrtSessionOptions {
    OrtLoggingFunction log_function; /* NULL for the env's */
    void *log_user;
    int log_level; /* negative for the env's */
    int threads;
    bool shares_threads;
    OrtKeyValuePairs entries, sizes;
    OrtKeyValuePairs ignored; /* requests that the session will warn of */
};

OrtStatus *ort_configure(graft_env *env, const OrtEnv *shared, const OrtSessionOptions *options,
                         const ort_logger *logger);

/* A runner, and what it remembers from run to run. */
typedef struct ort_worker ort_worker;
void ort_worker_free(ort_worker *worker);

enum { ORT_IDLE_WORKERS = 256 };

struct OrtSession {
    graft_model *model;
    void *bytes; /* the file, if it came from memory */
    ort_logger logger;
    OrtKeyValuePairs sizes;
    _Atomic(ort_worker *) idle[ORT_IDLE_WORKERS];
    atomic_int pending; /* asynchronous runs */
};

struct OrtRunOptions {
    graft_flag *terminate;
    int severity, verbosity;
    char *tag;
    OrtKeyValuePairs entries;
};

/* What a run reads and writes. An output that is NULL is given a new value. */
typedef struct ort_request {
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t n_inputs;
    const char *const *output_names;
    size_t n_outputs;
    OrtValue **outputs;
} ort_request;

OrtStatus *ort_run(OrtSession *session, const OrtRunOptions *options, const ort_request *request);

/* ---- The operating system ---- */

/* A path in UTF-8, for the caller to free. */
OrtStatus *ort_path_text(const ORTCHAR_T *path, char **out);
/* The same of the variable GRAFT_OPTIONS, which is empty if it is not set. */
OrtStatus *ort_read_options(char **out);
/* The file that GRAFT_EXEC_MARK names, to append to; or NULL. */
FILE *ort_open_mark(void);
/* Tells the env where the bundled plugins are, and lets them reach graft's functions. */
OrtStatus *ort_offer_plugins(graft_env *env);
OrtStatus *ort_spawn(void *(*function)(void *), void *argument);
void ort_pause(void);

#endif
