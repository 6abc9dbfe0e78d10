/* Opening a model, and what it takes and gives. */
#include "layer.h"
#include <stdio.h>

/* Tells `graft exec` that graft was called. */
static void leave_mark(void) {
    FILE *file = ort_open_mark();
    if (!file) return;
    fputs("c\n", file);
    fclose(file);
}

static void pass_warning(void *logger, const char *message) { ort_warn(logger, "%s", message); }

static void ReleaseSession(OrtSession *session) {
    if (!session) return;
    while (atomic_load(&session->pending)) ort_pause();
    for (size_t i = 0; i < ORT_IDLE_WORKERS; i++) ort_worker_free(session->idle[i]);
    graft_model_free(session->model);
    ort_pairs_clear(&session->sizes);
    free(session->bytes);
    free(session);
}

/* Opens `path`, or else the session's bytes. */
static OrtStatus *open_in(graft_env *env, OrtSession *session, const OrtEnv *shared,
                          const OrtSessionOptions *options, const char *path, size_t size) {
    session->logger = shared->logger;
    if (options->log_function) {
        session->logger.function = options->log_function;
        session->logger.user = options->log_user;
    }
    if (options->log_level >= 0) session->logger.level = (OrtLoggingLevel)options->log_level;
    graft_env_on_warning(env, pass_warning, &session->logger);
    TRY(ort_pairs_add_all(&session->sizes, &options->sizes));
    TRY(ort_offer_plugins(env));
    TRY(ort_configure(env, shared, options, &session->logger));

    graft_error error;
    graft_status status =
        path ? graft_model_open(env, path, &session->model, &error)
             : graft_model_open_memory(env, session->bytes, size, &session->model, &error);
    return status == GRAFT_INVALID ? ort_fail(ORT_INVALID_GRAPH, "%s", error.message)
                                   : ort_adopt(status, &error);
}

static OrtStatus *create(const OrtEnv *shared, const char *path, const void *bytes, size_t size,
                         const OrtSessionOptions *options, OrtSession **out) {
    static const OrtSessionOptions defaults = {.log_level = -1};
    leave_mark();
    *out = NULL;
    REQUIRE(shared && (path || bytes), "a session needs an env and a model");
    OrtSession *session;
    TRY(NEW(session));
    graft_env *env = NULL;
    graft_error error;
    OrtStatus *status = ort_adopt(graft_env_create(&env, &error), &error);
    /* The caller may free its bytes at once, and graft's must outlive the model. */
    if (!status && !path) status = KEEP(session->bytes, malloc(size + 1));
    if (!status && !path) memcpy(session->bytes, bytes, size);
    if (!status) status = open_in(env, session, shared, options ? options : &defaults, path, size);
    graft_env_free(env);
    if (status)
        ReleaseSession(session);
    else
        *out = session;
    return status;
}

static OrtStatus *CreateSession(const OrtEnv *env, const ORTCHAR_T *path,
                                const OrtSessionOptions *options, OrtSession **out) {
    char *text = NULL;
    if (path) TRY(ort_path_text(path, &text));
    OrtStatus *status = create(env, text, NULL, 0, options, out);
    free(text);
    return status;
}

static OrtStatus *CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size,
                                         const OrtSessionOptions *options, OrtSession **out) {
    return create(env, NULL, bytes, size, options, out);
}

static OrtStatus *CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env,
                                                             const ORTCHAR_T *path,
                                                             const OrtSessionOptions *options,
                                                             OrtPrepackedWeightsContainer *weights,
                                                             OrtSession **out) {
    (void)weights;
    return CreateSession(env, path, options, out);
}

static OrtStatus *CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *weights, OrtSession **out) {
    (void)weights;
    return create(env, NULL, bytes, size, options, out);
}

/* ---- Inputs, outputs and initializers ---- */

static size_t count_of(const graft_model *model,
                       const graft_info *(*at)(const graft_model *, size_t)) {
    size_t count = 0;
    while (at(model, count)) count++;
    return count;
}

#define PORTS(Port, port)                                                           \
    GETTER(SessionGet##Port##Count, const OrtSession *s, size_t,                    \
           count_of(s->model, graft_model_##port))                                  \
    static OrtStatus *SessionGet##Port##Name(const OrtSession *s, size_t index,     \
                                             OrtAllocator *allocator, char **out) { \
        const graft_info *info = graft_model_##port(s->model, index);               \
        REQUIRE(info, "the model has no " #port " %zu", index);                     \
        return ort_give_text(allocator, info->name, out);                           \
    }                                                                               \
    static OrtStatus *SessionGet##Port##TypeInfo(const OrtSession *s, size_t index, \
                                                 OrtTypeInfo **out) {               \
        const graft_info *info = graft_model_##port(s->model, index);               \
        REQUIRE(info, "the model has no " #port " %zu", index);                     \
        return ort_declared_type(info, &s->sizes, out);                             \
    }
PORTS(Input, input)
PORTS(Output, output)
PORTS(OverridableInitializer, initializer)

static OrtStatus *all_on_cpu(const OrtSession *session, const OrtMemoryInfo **infos, size_t count) {
    (void)session;
    for (size_t i = 0; i < count; i++) infos[i] = &ort_cpu_memory;
    return NULL;
}

static OrtStatus *SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **path) {
    (void)session;
    return ort_give_text(allocator, "", path);
}

GETTER(SessionGetProfilingStartTimeNs, const OrtSession *session, uint64_t, ((void)session, 0))

void ort_serve_session(OrtApi *api) {
    SERVE(CreateSession);
    SERVE(CreateSessionFromArray);
    SERVE(CreateSessionWithPrepackedWeightsContainer);
    SERVE(CreateSessionFromArrayWithPrepackedWeightsContainer);
    SERVE(ReleaseSession);
    SERVE(SessionGetInputCount);
    SERVE(SessionGetInputName);
    SERVE(SessionGetInputTypeInfo);
    SERVE(SessionGetOutputCount);
    SERVE(SessionGetOutputName);
    SERVE(SessionGetOutputTypeInfo);
    SERVE(SessionGetOverridableInitializerCount);
    SERVE(SessionGetOverridableInitializerName);
    SERVE(SessionGetOverridableInitializerTypeInfo);
    api->SessionGetMemoryInfoForInputs = api->SessionGetMemoryInfoForOutputs = all_on_cpu;
    SERVE(SessionEndProfiling);
    SERVE(SessionGetProfilingStartTimeNs);
    ACCEPT(SetEpDynamicOptions);
}
