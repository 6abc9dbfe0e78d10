/* A run's options. Only the terminate flag acts; the rest is kept to be read back. */
#include "layer.h"

static void ReleaseRunOptions(OrtRunOptions *options) {
    if (!options) return;
    graft_flag_free(options->terminate);
    ort_pairs_clear(&options->entries);
    free(options->tag);
    free(options);
}

static OrtStatus *CreateRunOptions(OrtRunOptions **out) {
    TRY(NEW(*out));
    (*out)->severity = -1;
    graft_error error;
    graft_status status = graft_flag_create(&(*out)->terminate, &error);
    if (status != GRAFT_OK) free(*out);
    return ort_adopt(status, &error);
}

static OrtStatus *RunOptionsSetTerminate(OrtRunOptions *options) {
    graft_flag_set(options->terminate, true);
    return NULL;
}

static OrtStatus *RunOptionsUnsetTerminate(OrtRunOptions *options) {
    graft_flag_set(options->terminate, false);
    return NULL;
}

static OrtStatus *RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int level) {
    options->verbosity = level;
    return NULL;
}

static OrtStatus *RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int level) {
    options->severity = level;
    return NULL;
}

static OrtStatus *RunOptionsSetRunTag(OrtRunOptions *options, const char *tag) {
    char *old = options->tag;
    OrtStatus *status = KEEP(options->tag, strdup(tag ? tag : ""));
    free(old);
    return status;
}

GETTER(RunOptionsGetRunLogVerbosityLevel, const OrtRunOptions *o, int, o->verbosity)
GETTER(RunOptionsGetRunLogSeverityLevel, const OrtRunOptions *o, int, o->severity)
GETTER(RunOptionsGetRunTag, const OrtRunOptions *o, const char *, o->tag ? o->tag : "")

static OrtStatus *AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value) {
    return ort_add_entry(&options->entries, key, value);
}

static const char *GetRunConfigEntry(const OrtRunOptions *options, const char *key) {
    return ort_pairs_get(&options->entries, key);
}

void ort_serve_run_options(OrtApi *api) {
    SERVE(CreateRunOptions);
    SERVE(ReleaseRunOptions);
    SERVE(RunOptionsSetTerminate);
    SERVE(RunOptionsUnsetTerminate);
    SERVE(RunOptionsSetRunLogVerbosityLevel);
    SERVE(RunOptionsSetRunLogSeverityLevel);
    SERVE(RunOptionsSetRunTag);
    SERVE(RunOptionsGetRunLogVerbosityLevel);
    SERVE(RunOptionsGetRunLogSeverityLevel);
    SERVE(RunOptionsGetRunTag);
    SERVE(AddRunConfigEntry);
    SERVE(GetRunConfigEntry);
}
