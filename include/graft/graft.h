/* graft: compile ONNX models and run them on the CPU.
 *
 * An env holds options and operators. A model is immutable, and any number of threads may share it.
 * A runner holds the memory of one run at a time and serves one thread at a time.
 *
 * A call that can fail returns a status and, unless `error` is NULL, a one-line message in it.
 * The library never prints, exits or aborts. */
#ifndef GRAFT_GRAFT_H
#define GRAFT_GRAFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define GRAFT_VERSION "0.2.0"

/* The version of the library in use, which may be newer than GRAFT_VERSION. */
const char *graft_version(void);

typedef enum graft_status {
    GRAFT_OK = 0,
    GRAFT_INVALID = 1,     /* a fault in the model, the data or an argument */
    GRAFT_UNSUPPORTED = 2, /* well formed, but no operator or kernel serves it */
    GRAFT_IO = 3,
    GRAFT_NO_MEMORY = 4,
    GRAFT_LIMIT = 5,    /* past one of the adjustable limits */
    GRAFT_CANCELLED = 6 /* by graft_runner_cancel or the deadline */
} graft_status;

typedef struct graft_error {
    char message[1024];
} graft_error;

/* ---- Tensors ---- */

/* Element types carry ONNX's codes. The 6-, 4- and 2-bit types take one byte an element, in its low
 * bits. A bool is a byte of 0 or 1, and a string is a graft_string.
 *
 * The last three are containers: rank-1 tensors whose elements are `const graft_tensor *`.
 * A sequence has any length, an optional 0 or 1, and a map 2 (its keys, then its values). */
typedef enum graft_dtype {
    GRAFT_UNDEFINED = 0,
    GRAFT_F32 = 1,
    GRAFT_U8 = 2,
    GRAFT_I8 = 3,
    GRAFT_U16 = 4,
    GRAFT_I16 = 5,
    GRAFT_I32 = 6,
    GRAFT_I64 = 7,
    GRAFT_STRING = 8,
    GRAFT_BOOL = 9,
    GRAFT_F16 = 10,
    GRAFT_F64 = 11,
    GRAFT_U32 = 12,
    GRAFT_U64 = 13,
    GRAFT_C64 = 14,
    GRAFT_C128 = 15,
    GRAFT_BF16 = 16,
    GRAFT_F8E4M3FN = 17,
    GRAFT_F8E4M3FNUZ = 18,
    GRAFT_F8E5M2 = 19,
    GRAFT_F8E5M2FNUZ = 20,
    GRAFT_U4 = 21,
    GRAFT_I4 = 22,
    GRAFT_F4E2M1 = 23,
    GRAFT_F8E8M0 = 24,
    GRAFT_U2 = 25,
    GRAFT_I2 = 26,
    GRAFT_F6E2M3 = 27,
    GRAFT_F6E3M2 = 28,
    GRAFT_SEQUENCE = 48,
    GRAFT_OPTIONAL = 49,
    GRAFT_MAP = 50
} graft_dtype;

#define GRAFT_MAX_RANK 12

typedef struct graft_shape {
    int rank;
    int64_t dims[GRAFT_MAX_RANK];
} graft_shape;

/* Dense and row-major. `data` is borrowed, and aligned for the element type. */
typedef struct graft_tensor {
    graft_dtype dtype;
    graft_shape shape;
    void *data;
} graft_tensor;

/* Borrowed bytes, with no terminating zero. */
typedef struct graft_string {
    const char *data;
    size_t len;
} graft_string;

const char *graft_dtype_name(graft_dtype dtype); /* "float32"; "undefined" if it is no type */
size_t graft_dtype_size(graft_dtype dtype);      /* bytes an element; 0 if it is no type */
size_t graft_tensor_count(const graft_tensor *tensor);
size_t graft_tensor_bytes(const graft_tensor *tensor);

/* ---- Options and operators ---- */

typedef struct graft_env graft_env;

graft_status graft_env_create(graft_env **env, graft_error *error);

/* Models keep their env alive, so it may be freed as soon as they are open. */
void graft_env_free(graft_env *env);

/* Sets an option for the models opened from now on, such as "threads" to "2". docs/c-api.md lists
 * the options. Do not change an env while another thread uses it or one of its models. */
graft_status graft_env_set(graft_env *env, const char *option, const char *value,
                           graft_error *error);

/* Warnings are dropped unless there is a callback. It runs on the thread that called graft. */
typedef void graft_warning_fn(void *user, const char *message);
void graft_env_on_warning(graft_env *env, graft_warning_fn *callback, void *user);

/* Adds the operators of a shared library written against graft/plugin.h. */
graft_status graft_env_load_plugin(graft_env *env, const char *path, graft_error *error);

/* ---- Models ---- */

typedef struct graft_model graft_model;

/* Opens an ONNX or compiled file. `env` may be NULL for the defaults. The model then no longer
 * depends on an ONNX file or its external data, unless the option "keep_mapped" is set. A compiled
 * file stays mapped: replace it as graft_compile does, and never rewrite it in place. */
graft_status graft_model_open(graft_env *env, const char *path, graft_model **model,
                              graft_error *error);

/* The same from memory, which must outlive the model. */
graft_status graft_model_open_memory(graft_env *env, const void *bytes, size_t size,
                                     graft_model **model, graft_error *error);

/* Writes a compiled model, which opens at once and holds the env's options. It replaces a file at
 * `output_path` whole or not at all. */
graft_status graft_compile(graft_env *env, const char *model_path, const char *output_path,
                           graft_error *error);

/* Free its runners first. */
void graft_model_free(graft_model *model);

/* An input or output as the model declares it; what that leaves open of an output is inferred where
 * it can be. The model owns it; later releases may add fields. */
typedef struct graft_info {
    const char *name;
    const char *type; /* in ONNX's spelling: "tensor(float)", "seq(tensor(int64))" */
    graft_dtype dtype;
    graft_shape shape;                     /* the rank or a dimension is -1 where it is open */
    const char *dim_names[GRAFT_MAX_RANK]; /* NULL where a dimension has no name */
} graft_info;

/* Inputs are those that a run needs. Past the last one, the result is NULL. */
size_t graft_model_input_count(const graft_model *model);
size_t graft_model_output_count(const graft_model *model);
const graft_info *graft_model_input(const graft_model *model, size_t index);
const graft_info *graft_model_output(const graft_model *model, size_t index);

/* An initializer that the model lists among its inputs, which a run may therefore override. */
const graft_info *graft_model_initializer(const graft_model *model, size_t index);

/* What the file says of itself: "producer_name", "producer_version", "domain", "model_version",
 * "doc_string", "graph_name" or "graph_doc_string". NULL for another name. */
const char *graft_model_property(const graft_model *model, const char *name);

/* Gives the index-th pair of the model's metadata, or false past the last one. */
bool graft_model_metadata(const graft_model *model, size_t index, const char **key,
                          const char **value);

/* ---- Running ---- */

typedef struct graft_runner graft_runner;

graft_status graft_runner_create(const graft_model *model, graft_runner **runner,
                                 graft_error *error);
void graft_runner_free(graft_runner *runner);

/* Borrows `tensor->data` for every run until the input is set again; graft never writes to it. It
 * may be an output of this runner's latest run. `name` may also be an initializer that the model
 * lists among its inputs. A NULL `tensor` unsets the input. */
graft_status graft_runner_set_input(graft_runner *runner, const char *name,
                                    const graft_tensor *tensor, graft_error *error);

/* Makes later runs leave an output in `buffer`; a run whose output is larger than `capacity` bytes
 * fails. The buffer may be that of an input. A NULL `buffer` ends the binding. */
graft_status graft_runner_bind_output(graft_runner *runner, size_t index, void *buffer,
                                      size_t capacity, graft_error *error);

/* The same, but a run uses `buffer` only if it can compute the output right there, and otherwise
 * keeps the output itself. graft_runner_output tells which it did. */
graft_status graft_runner_offer_output(graft_runner *runner, size_t index, void *buffer,
                                       size_t capacity, graft_error *error);

/* Makes later runs compute only what the `count` outputs at `indices` need. The others are then
 * NULL, and their buffers are left alone. NULL `indices` selects all again. */
graft_status graft_runner_select_outputs(graft_runner *runner, const size_t *indices, size_t count,
                                         graft_error *error);

graft_status graft_runner_run(graft_runner *runner, graft_error *error);

/* The runner owns the result until its next run. NULL unless the latest run succeeded. */
const graft_tensor *graft_runner_output(const graft_runner *runner, size_t index);

/* Ends the run under way, if there is one, with GRAFT_CANCELLED. Any thread or signal handler may
 * call it. The runner stays usable. */
void graft_runner_cancel(graft_runner *runner);

/* Makes graft_runner_cancel a mere request. The run puts it to `confirm`, on the thread that called
 * graft_runner_run, and goes on unharmed if that returns false. NULL ends this. */
typedef bool graft_confirm_fn(void *user);
void graft_runner_on_cancel(graft_runner *runner, graft_confirm_fn *confirm, void *user);

/* A flag that ends every run which watches it, under way or still to come, with GRAFT_CANCELLED for
 * as long as it is set. Any thread may set it. It must outlive those runs. */
typedef struct graft_flag graft_flag;

graft_status graft_flag_create(graft_flag **flag, graft_error *error);
void graft_flag_free(graft_flag *flag);
void graft_flag_set(graft_flag *flag, bool is_set);
void graft_runner_watch(graft_runner *runner, const graft_flag *flag); /* NULL ends that */

/* Gives each later run at most `seconds`; 0 lifts the deadline. */
void graft_runner_set_deadline(graft_runner *runner, double seconds);

/* Gives back the runner's plans, arena and outputs. The next run makes what it needs. */
void graft_runner_trim(graft_runner *runner);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
