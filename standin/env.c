/* The environment, and its one provider and device. */
#include "layer.h"

struct OrtThreadingOptions {
    int threads;
};

static OrtStatus *CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction function,
                                                                void *user, OrtLoggingLevel level,
                                                                const char *id,
                                                                const OrtThreadingOptions *pool,
                                                                OrtEnv **out) {
    (void)id;
    TRY(NEW(*out));
    **out = (OrtEnv){{function, user, level}, pool ? pool->threads : 0};
    return NULL;
}

static OrtStatus *CreateEnvWithCustomLogger(OrtLoggingFunction function, void *user,
                                            OrtLoggingLevel level, const char *id, OrtEnv **out) {
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(function, user, level, id, NULL, out);
}

static OrtStatus *CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char *id,
                                                 const OrtThreadingOptions *pool, OrtEnv **out) {
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(NULL, NULL, level, id, pool, out);
}

static OrtStatus *CreateEnv(OrtLoggingLevel level, const char *id, OrtEnv **out) {
    return CreateEnvWithCustomLogger(NULL, NULL, level, id, out);
}

static OrtStatus *CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **out) {
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(
        options->custom_logging_function, options->custom_logging_param,
        (OrtLoggingLevel)options->logging_severity_level, options->log_id,
        options->threading_options, out);
}

static OrtStatus *UpdateEnvWithCustomLogLevel(OrtEnv *env, OrtLoggingLevel level) {
    env->logger.level = level;
    return NULL;
}

static OrtStatus *CreateThreadingOptions(OrtThreadingOptions **out) { return NEW(*out); }

static OrtStatus *SetGlobalIntraOpNumThreads(OrtThreadingOptions *pool, int threads) {
    pool->threads = threads;
    return NULL;
}

/* ---- The CPU ---- */

static OrtStatus *GetAvailableProviders(char ***names, int *count) {
    static char name[] = ORT_CPU_PROVIDER, *list[] = {name};
    *names = list;
    *count = 1;
    return NULL;
}

/* It is the provider's device, the hardware's, and the metadata of both. */
static const OrtKeyValuePairs device;

static const void *the_device(void) { return &device; }
static const char *provider_name(void) { return ORT_CPU_PROVIDER; }
static const char *vendor_name(void) { return "graft"; }
static const OrtMemoryInfo *device_memory(void) { return &ort_cpu_memory; }

static OrtStatus *list_devices(const OrtEnv *env, const void *const **devices, size_t *count) {
    static const void *const list[] = {&device};
    (void)env;
    *devices = list;
    *count = 1;
    return NULL;
}

void ort_serve_env(OrtApi *api) {
    SERVE(CreateEnv);
    SERVE(CreateEnvWithCustomLogger);
    SERVE(CreateEnvWithGlobalThreadPools);
    SERVE(CreateEnvWithCustomLoggerAndGlobalThreadPools);
    SERVE(CreateEnvWithOptions);
    SERVE(UpdateEnvWithCustomLogLevel);
    SERVE_AS(ReleaseEnv, free);
    ACCEPT(EnableTelemetryEvents);
    ACCEPT(DisableTelemetryEvents);
    ACCEPT(SetLanguageProjection);

    SERVE(CreateThreadingOptions);
    SERVE(SetGlobalIntraOpNumThreads);
    SERVE_AS(ReleaseThreadingOptions, free);
    ACCEPT(SetGlobalInterOpNumThreads);
    ACCEPT(SetGlobalSpinControl);
    ACCEPT(SetGlobalDenormalAsZero);
    ACCEPT(SetGlobalIntraOpThreadAffinity);

    SERVE(GetAvailableProviders);
    ACCEPT(ReleaseAvailableProviders);
    SERVE_AS(GetEpDevices, list_devices);
    SERVE_AS(EpDevice_EpName, provider_name);
    SERVE_AS(EpDevice_EpVendor, vendor_name);
    SERVE_AS(EpDevice_EpMetadata, the_device);
    SERVE_AS(EpDevice_EpOptions, the_device);
    SERVE_AS(EpDevice_Device, the_device);
    SERVE_AS(EpDevice_MemoryInfo, device_memory);
    SERVE_AS(HardwareDevice_Vendor, vendor_name);
    SERVE_AS(HardwareDevice_Metadata, the_device);
}
