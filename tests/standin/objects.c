/* The objects around a session, as ONNX Runtime's bindings for Go, Rust and C# use them. */
#include "support.h"

/* The one function outside the table that the bindings call. Its header is another. */
OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int use_arena);

static void computes(OrtSession *session) {
    OrtValue *x = rows((float[]){1, 2}, 1), *sum = NULL;
    succeeds(run(session, NULL, x, "sum", &sum));
    assert_memory_equal(data_of(sum), ((float[]){11, 22}), 8);
    ort->ReleaseValue(x);
    ort->ReleaseValue(sum);
    ort->ReleaseSession(session);
}

static void an_env_has_a_logger_and_a_pool(void **state) {
    (void)state;
    OrtThreadingOptions *pool;
    OrtEnv *own;
    char warning[200] = "";
    OK(CreateThreadingOptions(&pool));
    OK(SetGlobalIntraOpNumThreads(pool, 2));
    OK(SetGlobalInterOpNumThreads(pool, 2));
    OK(SetGlobalSpinControl(pool, 0));
    OK(SetGlobalDenormalAsZero(pool));
    OK(SetGlobalIntraOpThreadAffinity(pool, "1"));
    OK(CreateEnvWithCustomLoggerAndGlobalThreadPools(keep_warning, warning, ORT_LOGGING_LEVEL_ERROR,
                                                     "own", pool, &own));
    ort->ReleaseThreadingOptions(pool);
    OK(SetLanguageProjection(own, ORT_PROJECTION_CSHARP));
    OK(EnableTelemetryEvents(own));

    OrtSessionOptions *options;
    OrtSession *sessions[3];
    message model = arithmetic();
    OK(CreateSessionOptions(&options));
    OK(DisablePerSessionThreads(options));
    OK(EnableProfiling(options, ORT_TSTR("profile")));
    OK(CreateSessionFromArray(own, model.bytes, model.size, options, &sessions[0]));
    OK(UpdateEnvWithCustomLogLevel(own, ORT_LOGGING_LEVEL_WARNING));
    OK(SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_ERROR));
    OK(CreateSessionFromArray(own, model.bytes, model.size, options, &sessions[1]));
    assert_string_equal(warning, "");
    OK(SetSessionLogSeverityLevel(options, -1));
    OK(CreateSessionFromArray(own, model.bytes, model.size, options, &sessions[2]));
    assert_non_null(strstr(warning, "no profile"));

    char *path;
    uint64_t start;
    OK(SessionGetProfilingStartTimeNs(sessions[2], &start));
    OK(SessionEndProfiling(sessions[2], allocator, &path));
    gave_text(path, "");
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(own); /* a collector may release things in any order */
    for (int i = 0; i < 3; i++) computes(sessions[i]);
}

static void tuning_changes_no_result(void **state) {
    (void)state;
    OrtSessionOptions *options;
    char warning[200] = "";
    OK(CreateSessionOptions(&options));
    OK(SetUserLoggingFunction(options, keep_warning, warning));
    OK(SetIntraOpNumThreads(options, 1));
    OK(SetInterOpNumThreads(options, 1));
    OK(SetSessionExecutionMode(options, ORT_PARALLEL));
    OK(EnableCpuMemArena(options));
    OK(DisableCpuMemArena(options));
    OK(EnableMemPattern(options));
    OK(DisableMemPattern(options));
    OK(SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    INVALID(SetSessionGraphOptimizationLevel(options, 50), "no level");
    INVALID(AddSessionConfigEntry(options, "", "1"), "needs a key");
    OK(SetDeterministicCompute(options, true));
    OK(SetSessionLogId(options, "id"));
    OK(SetSessionLogVerbosityLevel(options, 1));
    OK(SessionOptionsSetEpSelectionPolicy(options, OrtExecutionProviderDevicePolicy_PREFER_CPU));
    OK(SessionOptionsSetLoadCancellationFlag(options, false));
    OK(EnableProfiling(options, ORT_TSTR("profile")));
    OK(DisableProfiling(options));
    succeeds(OrtSessionOptionsAppendExecutionProvider_CPU(options, 1));

    const char *key = "session.intra_op.allow_spinning";
    char value[2];
    size_t size = 0;
    int has_entry;
    OK(HasSessionConfigEntry(options, key, &has_entry));
    assert_false(has_entry);
    OK(AddSessionConfigEntry(options, key, "1"));
    OK(GetSessionConfigEntry(options, key, NULL, &size));
    OK(GetSessionConfigEntry(options, key, value, &size));
    assert_string_equal(value, "1");
    INVALID(GetSessionConfigEntry(options, key, value, &(size_t){1}), "needs 2 bytes");

    OrtPrepackedWeightsContainer *weights;
    OrtSession *session;
    message model = arithmetic();
    OK(CreatePrepackedWeightsContainer(&weights));
    OK(CreateSessionFromArrayWithPrepackedWeightsContainer(env, model.bytes, model.size, options,
                                                           weights, &session));
    OK(SetEpDynamicOptions(session, (const char *[]){"ep.dynamic.workload_type"},
                           (const char *[]){"Efficient"}, 1));
    computes(session);
    fails(ort->CreateSessionWithPrepackedWeightsContainer(env, ORT_TSTR("no.onnx"), options,
                                                          weights, &session),
          ORT_NO_SUCHFILE, "no.onnx");
    ort->ReleasePrepackedWeightsContainer(weights);
    assert_string_equal(warning, "");

    OK(AddFreeDimensionOverride(options, "DATA_BATCH", 1));
    computes(open_model(model, options));
    assert_non_null(strstr(warning, "denotation"));
    ort->ReleaseSessionOptions(options);
}

static void the_only_device_is_the_cpu(void **state) {
    (void)state;
    const OrtEpDevice *const *devices;
    const char *const *keys, *const *values;
    size_t count;
    OK(GetEpDevices(env, &devices, &count));
    assert_int_equal(count, 1);
    assert_string_equal(ort->EpDevice_EpName(devices[0]), "CPUExecutionProvider");
    assert_string_equal(ort->EpDevice_EpVendor(devices[0]), "graft");
    const OrtHardwareDevice *hardware = ort->EpDevice_Device(devices[0]);
    assert_int_equal(ort->HardwareDevice_Type(hardware), OrtHardwareDeviceType_CPU);
    assert_string_equal(ort->HardwareDevice_Vendor(hardware), "graft");
    ort->GetKeyValuePairs(ort->EpDevice_EpMetadata(devices[0]), &keys, &values, &count);
    assert_int_equal(count, 0);
    assert_non_null(ort->EpDevice_MemoryInfo(devices[0], OrtDeviceMemoryType_DEFAULT));

    OrtSessionOptions *options;
    OK(CreateSessionOptions(&options));
    OK(SessionOptionsAppendExecutionProvider_V2(options, env, devices, 1, NULL, NULL, 0));
    computes(open_model(arithmetic(), options));
    ort->ReleaseSessionOptions(options);
}

static void memory_is_described_and_allocated(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL);
    OrtMemoryInfo *plain, *gpu;
    OrtAllocator *own;
    OrtValue *value;
    OK(CreateMemoryInfo("Cpu", OrtDeviceAllocator, 0, OrtMemTypeDefault, &plain));
    OK(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 1, OrtMemTypeDefault, &gpu));
    INVALID(CreateAllocator(session, gpu, &own), "'Cuda'");
    INVALID(CreateTensorWithDataAsOrtValue(gpu, &(float){0}, 4, NULL, 0, F32, &value), "'Cuda'");
    OK(CreateAllocator(session, plain, &own));

    const OrtMemoryInfo *info;
    const char *name;
    int id, same, different;
    OrtMemType type;
    OrtAllocatorType kind;
    OrtMemoryInfoDeviceType device;
    OK(AllocatorGetInfo(own, &info));
    OK(MemoryInfoGetName(info, &name));
    OK(MemoryInfoGetId(gpu, &id));
    OK(MemoryInfoGetMemType(info, &type));
    OK(MemoryInfoGetType(cpu, &kind));
    ort->MemoryInfoGetDeviceType(info, &device);
    OK(CompareMemoryInfo(info, plain, &same));
    OK(CompareMemoryInfo(info, gpu, &different));
    assert_string_equal(name, "Cpu");
    assert_true(id == 1 && type == OrtMemTypeDefault && kind == OrtArenaAllocator);
    assert_true(device == OrtMemoryInfoDeviceType_CPU && same == 0 && different == -1);
    assert_int_equal(ort->MemoryInfoGetDeviceMemType(info), OrtDeviceMemoryType_DEFAULT);

    void *block;
    OK(AllocatorAlloc(own, 100, &block));
    assert_int_equal((uintptr_t)memset(block, 1, 100) % 64, 0);
    OK(AllocatorFree(own, block));

    OrtArenaCfg *arena;
    OK(CreateArenaCfgV2((const char *[]){"max_mem"}, (size_t[]){0}, 1, &arena));
    OK(CreateAndRegisterAllocatorV2(env, "CPUExecutionProvider", cpu, arena, NULL, NULL, 0));
    OK(RegisterAllocator(env, own));
    OK(UnregisterAllocator(env, plain));
    ort->ReleaseArenaCfg(arena);
    ort->ReleaseAllocator(own);
    ort->ReleaseMemoryInfo(plain);
    ort->ReleaseMemoryInfo(gpu);
    computes(session);
}

/* Reads a description of floats, and gives the number of its elements. */
static size_t floats_in(const OrtTensorTypeAndShapeInfo *info, size_t expected_rank) {
    ONNXTensorElementDataType element;
    size_t rank, count;
    OK(GetTensorElementType(info, &element));
    OK(GetDimensionsCount(info, &rank));
    OK(GetTensorShapeElementCount(info, &count));
    assert_true(element == F32 && rank == expected_rank);
    return count;
}

static void a_tensor_describes_itself(void **state) {
    (void)state;
    float data[6];
    OrtValue *x = rows(data, 3);
    int is_tensor, is_sparse;
    size_t size;
    void *place;
    const OrtMemoryInfo *memory;
    OrtMemoryInfoDeviceType device;
    OK(IsTensor(x, &is_tensor));
    OK(IsSparseTensor(x, &is_sparse));
    OK(GetTensorSizeInBytes(x, &size));
    OK(GetTensorMemoryInfo(x, &memory));
    ort->MemoryInfoGetDeviceType(memory, &device);
    assert_true(is_tensor && !is_sparse && size == 24 && device == OrtMemoryInfoDeviceType_CPU);
    OK(TensorAt(x, (int64_t[]){2, 1}, 2, &place));
    assert_ptr_equal(place, data + 5);
    INVALID(TensorAt(x, (int64_t[]){3, 0}, 2, &place), "outside axis 0");

    OrtTensorTypeAndShapeInfo *shape;
    OrtTypeInfo *types[2];
    OrtSession *session = open_model(arithmetic(), NULL);
    OK(GetTensorTypeAndShape(x, &shape));
    OK(GetTypeInfo(x, &types[0]));
    OK(SessionGetOverridableInitializerTypeInfo(session, 0, &types[1]));
    ort->ReleaseValue(x);
    ort->ReleaseSession(session);
    assert_int_equal(floats_in(shape, 2), 6);
    ort->ReleaseTensorTypeAndShapeInfo(shape);
    for (int i = 0; i < 2; i++) {
        const OrtTensorTypeAndShapeInfo *info;
        OK(CastTypeInfoToTensorInfo(types[i], &info));
        assert_int_equal(floats_in(info, i ? 1 : 2), i ? 2 : 6);
        ort->ReleaseTypeInfo(types[i]);
    }

    const char *names[] = {"batch", ""};
    OK(CreateTensorTypeAndShapeInfo(&shape));
    OK(SetTensorElementType(shape, F32));
    OK(SetDimensions(shape, (int64_t[]){4, 5}, 2));
    OK(SetSymbolicDimensions(shape, names, 2));
    names[0] = NULL;
    OK(GetSymbolicDimensions(shape, names, 2));
    assert_string_equal(names[0], "batch");
    assert_int_equal(floats_in(shape, 2), 20);
    ort->ReleaseTensorTypeAndShapeInfo(shape);
}

static void settings_are_read_back(void **state) {
    (void)state;
    OrtRunOptions *options;
    const char *tag;
    int severity, verbosity;
    OK(CreateRunOptions(&options));
    OK(RunOptionsSetRunTag(options, "tag"));
    OK(RunOptionsSetRunLogSeverityLevel(options, 3));
    OK(RunOptionsSetRunLogVerbosityLevel(options, 1));
    OK(AddRunConfigEntry(options, "key", "value"));
    INVALID(AddRunConfigEntry(options, "", "value"), "needs a key");
    OK(RunOptionsGetRunTag(options, &tag));
    OK(RunOptionsGetRunLogSeverityLevel(options, &severity));
    OK(RunOptionsGetRunLogVerbosityLevel(options, &verbosity));
    assert_true(!strcmp(tag, "tag") && severity == 3 && verbosity == 1);
    assert_string_equal(ort->GetRunConfigEntry(options, "key"), "value");
    assert_null(ort->GetRunConfigEntry(options, "absent"));
    ort->ReleaseRunOptions(options);

    OrtKeyValuePairs *pairs;
    ort->CreateKeyValuePairs(&pairs);
    ort->AddKeyValuePair(pairs, "a", "1");
    ort->AddKeyValuePair(pairs, "b", "2");
    ort->AddKeyValuePair(pairs, "b", "3");
    ort->RemoveKeyValuePair(pairs, "a");
    assert_null(ort->GetKeyValue(pairs, "a"));
    assert_string_equal(ort->GetKeyValue(pairs, "b"), "3");
    ort->ReleaseKeyValuePairs(pairs);

    fails(ort->CreateStatus(ORT_EP_FAIL, "a client's own"), ORT_EP_FAIL, "a client's own");
    assert_non_null(strstr(ort->GetBuildInfoString(), "graft"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_env_has_a_logger_and_a_pool),
                                       cmocka_unit_test(tuning_changes_no_result),
                                       cmocka_unit_test(the_only_device_is_the_cpu),
                                       cmocka_unit_test(memory_is_described_and_allocated),
                                       cmocka_unit_test(a_tensor_describes_itself),
                                       cmocka_unit_test(settings_are_read_back)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
