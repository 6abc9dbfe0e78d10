/* A session's options, and what they mean to graft. */
#include "layer.h"
#include <inttypes.h>
#include <stdio.h>

static const char data_folder[] = "session.model_external_initializers_file_folder_path";
static const char own_prefix[] = "graft.";

/* How the keys begin that only tune ONNX Runtime's own machinery. */
static const char *const harmless[] = {"session.intra_op",
                                       "session.inter_op",
                                       "session.force_spinning_stop",
                                       "session.dynamic_block_base",
                                       "session.disable_prepacking",
                                       "session.disable_aot_function_inlining",
                                       "session.load_model_format",
                                       "session.use_",
                                       "optimization.disable_specified_optimizers",
                                       "ep.",
                                       NULL};

static bool starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_harmless(const char *key, const char *value) {
    for (const char *const *prefix = harmless; *prefix; prefix++)
        if (starts(key, *prefix)) return true;
    return !*value || strcmp(value, "0") == 0;
}

static OrtStatus *set(graft_env *env, const char *source, const char *option, const char *value) {
    graft_error error;
    REQUIRE(graft_env_set(env, option, value, &error) == GRAFT_OK, "%s: %s", source, error.message);
    return NULL;
}

static size_t name_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
}

/* "name=value,name=value". A value may hold commas, so an item ends only where another begins. */
static OrtStatus *set_list(graft_env *env, char *text) {
    for (size_t n = strlen(text); n && strchr(", ", text[n - 1]);) text[--n] = '\0';
    for (char *name = text + strspn(text, ", "), *next; name && *name; name = next) {
        char *equals = strchr(name, '=');
        REQUIRE(equals, "GRAFT_OPTIONS: '%s' is not of the form name=value", name);
        *equals = '\0';
        next = NULL;
        for (char *comma = equals; !next && (comma = strchr(comma + 1, ','));) {
            char *after = comma + 1 + strspn(comma + 1, " ");
            if (!name_length(after) || after[name_length(after)] != '=') continue;
            *comma = '\0';
            next = after;
        }
        TRY(set(env, "GRAFT_OPTIONS", name, equals + 1));
    }
    return NULL;
}

static OrtStatus *set_from_environment(graft_env *env) {
    char *text;
    TRY(ort_read_options(&text));
    OrtStatus *status = set_list(env, text);
    free(text);
    return status;
}

OrtStatus *ort_configure(graft_env *env, const OrtEnv *shared, const OrtSessionOptions *options,
                         const ort_logger *logger) {
    int count = options->shares_threads ? shared->threads : options->threads;
    char threads[16];
    snprintf(threads, sizeof threads, "%d", count > 0 ? count : 0);
    TRY(set(env, "the number of threads", "threads", threads));
    TRY(set(env, "the pool", "share_threads", options->shares_threads ? "1" : "0"));
    for (size_t i = 0; i < options->entries.count; i++) {
        const char *key = options->entries.keys[i], *value = options->entries.values[i];
        if (strcmp(key, data_folder) == 0)
            TRY(set(env, key, "data_folder", value));
        else if (starts(key, own_prefix))
            TRY(set(env, key, key + strlen(own_prefix), value));
        else if (!is_harmless(key, value))
            ort_warn(logger, "graft ignores the session's configuration entry '%s'", key);
    }
    for (size_t i = 0; i < options->ignored.count; i++)
        if (*options->ignored.values[i]) ort_warn(logger, "%s", options->ignored.values[i]);
    return set_from_environment(env);
}

/* ---- The entries ---- */

static OrtStatus *CreateSessionOptions(OrtSessionOptions **out) {
    TRY(NEW(*out));
    (*out)->log_level = -1;
    return NULL;
}

static void ReleaseSessionOptions(OrtSessionOptions *options) {
    if (!options) return;
    ort_pairs_clear(&options->entries);
    ort_pairs_clear(&options->sizes);
    ort_pairs_clear(&options->ignored);
    free(options);
}

static OrtStatus *CloneSessionOptions(const OrtSessionOptions *from, OrtSessionOptions **out) {
    OrtSessionOptions *copy;
    TRY(NEW(copy));
    *copy = *from;
    copy->entries = copy->sizes = copy->ignored = (OrtKeyValuePairs){0};
    OrtStatus *status = ort_pairs_add_all(&copy->entries, &from->entries);
    if (!status) status = ort_pairs_add_all(&copy->sizes, &from->sizes);
    if (!status) status = ort_pairs_add_all(&copy->ignored, &from->ignored);
    if (status)
        ReleaseSessionOptions(copy);
    else
        *out = copy;
    return status;
}

static OrtStatus *SetIntraOpNumThreads(OrtSessionOptions *options, int threads) {
    options->threads = threads;
    return NULL;
}

/* graft always optimises. */
static OrtStatus *SetSessionGraphOptimizationLevel(OrtSessionOptions *options,
                                                   GraphOptimizationLevel level) {
    (void)options;
    REQUIRE((unsigned)level <= ORT_ENABLE_LAYOUT || level == ORT_ENABLE_ALL,
            "%d is no level of optimisation", (int)level);
    return NULL;
}

static OrtStatus *DisablePerSessionThreads(OrtSessionOptions *options) {
    options->shares_threads = true;
    return NULL;
}

static OrtStatus *SetSessionLogSeverityLevel(OrtSessionOptions *options, int level) {
    options->log_level = level;
    return NULL;
}

static OrtStatus *SetUserLoggingFunction(OrtSessionOptions *options, OrtLoggingFunction function,
                                         void *user) {
    options->log_function = function;
    options->log_user = user;
    return NULL;
}

static OrtStatus *AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                        const char *value) {
    return ort_add_entry(&options->entries, key, value);
}

static OrtStatus *HasSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                        int *out) {
    *out = ort_pairs_get(&options->entries, key) != NULL;
    return NULL;
}

static OrtStatus *GetSessionConfigEntry(const OrtSessionOptions *options, const char *key,
                                        char *buffer, size_t *size) {
    const char *value = ort_pairs_get(&options->entries, key);
    REQUIRE(value, "the session's options have no entry '%s'", key);
    size_t capacity = buffer ? *size : SIZE_MAX;
    *size = strlen(value) + 1;
    REQUIRE(*size <= capacity, "the entry '%s' needs %zu bytes", key, *size);
    if (buffer) memcpy(buffer, value, *size);
    return NULL;
}

/* graft plans for each shape as it comes, so this changes only what the session reports. */
static OrtStatus *AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                                 int64_t size) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, size);
    return ort_pairs_put(&options->sizes, name, text);
}

static OrtStatus *AddFreeDimensionOverride(OrtSessionOptions *options, const char *denotation,
                                           int64_t size) {
    (void)denotation, (void)size;
    return ort_pairs_put(&options->ignored, "denotation",
                         "graft leaves open the dimensions that are fixed by denotation");
}

static OrtStatus *SetOptimizedModelFilePath(OrtSessionOptions *options, const ORTCHAR_T *path) {
    return ort_pairs_put(
        &options->ignored, "file",
        path && *path ? "the optimised model is not written; 'graft compile' writes graft's own"
                      : "");
}

static OrtStatus *EnableProfiling(OrtSessionOptions *options, const ORTCHAR_T *prefix) {
    (void)prefix;
    return ort_pairs_put(&options->ignored, "profile",
                         "no profile is written; 'graft bench --profile' makes one");
}

static OrtStatus *DisableProfiling(OrtSessionOptions *options) {
    return ort_pairs_put(&options->ignored, "profile", "");
}

static OrtStatus *SessionOptionsAppendExecutionProvider(OrtSessionOptions *options,
                                                        const char *name, const char *const *keys,
                                                        const char *const *values, size_t count) {
    (void)options, (void)keys, (void)values, (void)count;
    REQUIRE(strcmp(name, "CPU") == 0 || strcmp(name, ORT_CPU_PROVIDER) == 0,
            "graft runs on the CPU only, and has no execution provider '%s'", name);
    return NULL;
}

void ort_serve_options(OrtApi *api) {
    SERVE(CreateSessionOptions);
    SERVE(CloneSessionOptions);
    SERVE(ReleaseSessionOptions);
    SERVE(SetIntraOpNumThreads);
    SERVE(SetSessionGraphOptimizationLevel);
    SERVE(DisablePerSessionThreads);
    SERVE(SetSessionLogSeverityLevel);
    SERVE(SetUserLoggingFunction);
    SERVE(AddSessionConfigEntry);
    SERVE(HasSessionConfigEntry);
    SERVE(GetSessionConfigEntry);
    SERVE(AddFreeDimensionOverrideByName);
    SERVE(AddFreeDimensionOverride);
    SERVE(SetOptimizedModelFilePath);
    SERVE(EnableProfiling);
    SERVE(DisableProfiling);
    SERVE(SessionOptionsAppendExecutionProvider);
    ACCEPT(SessionOptionsAppendExecutionProvider_V2); /* its devices can only be graft's */
    ACCEPT(SessionOptionsSetEpSelectionPolicy);
    ACCEPT(SessionOptionsSetLoadCancellationFlag);
    ACCEPT(SetInterOpNumThreads);
    ACCEPT(SetSessionExecutionMode);
    ACCEPT(SetDeterministicCompute);
    ACCEPT(EnableMemPattern);
    ACCEPT(DisableMemPattern);
    ACCEPT(EnableCpuMemArena);
    ACCEPT(DisableCpuMemArena);
    ACCEPT(SetSessionLogId);
    ACCEPT(SetSessionLogVerbosityLevel);
}
