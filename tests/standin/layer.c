/* ONNX Runtime's C API, called as its bindings for Go, Rust and C# call it. Under the sanitizers
 * this also shows who frees what. The models are written here, as protobuf. */
#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define F32 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define I64 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

static const OrtApi *ort;
static OrtEnv *env;
static OrtAllocator *allocator;
static OrtMemoryInfo *cpu;

static void succeeds(OrtStatus *status) {
    if (status) fail_msg("%s", ort->GetErrorMessage(status));
}

static void fails(OrtStatus *status, OrtErrorCode code, const char *words) {
    assert_non_null(status);
    if (!strstr(ort->GetErrorMessage(status), words)) fail_msg("%s", ort->GetErrorMessage(status));
    assert_int_equal(ort->GetErrorCode(status), code);
    ort->ReleaseStatus(status);
}

#define OK(call) succeeds(ort->call)
#define INVALID(call, words) fails(ort->call, ORT_INVALID_ARGUMENT, words)

static void gave_text(char *text, const char *expected) {
    assert_string_equal(text, expected);
    OK(AllocatorFree(allocator, text));
}

/* ---- Models ---- */

typedef struct message {
    size_t size;
    unsigned char bytes[1024];
} message;

static message varint(message m, size_t value) {
    for (; value > 127; value >>= 7) m.bytes[m.size++] = (value & 127) | 128;
    m.bytes[m.size++] = value;
    return m;
}

static message number(size_t field, size_t value) {
    return varint(varint((message){0}, field << 3), value);
}

static message bytes(size_t field, const void *data, size_t size) {
    message m = varint(varint((message){0}, field << 3 | 2), size);
    memcpy(m.bytes + m.size, data, size);
    m.size += size;
    return m;
}

static message text(size_t field, const char *value) { return bytes(field, value, strlen(value)); }

/* The field 0 is the outermost message. */
static message nest(size_t field, const message *parts, size_t count) {
    message m = {0};
    for (size_t i = 0; i < count; m.size += parts[i++].size)
        memcpy(m.bytes + m.size, parts[i].bytes, parts[i].size);
    return field ? bytes(field, m.bytes, m.size) : m;
}
#define NEST(field, ...) \
    nest(field, (message[]){__VA_ARGS__}, sizeof((message[]){__VA_ARGS__}) / sizeof(message))

static message rows_of(size_t element) { /* a tensor [n,2] */
    return NEST(1, number(1, element), NEST(2, NEST(1, text(2, "n")), NEST(1, number(1, 2))));
}
static message input(const char *name, message type) {
    return NEST(11, text(1, name), NEST(2, type));
}
static message output(const char *name, message type) {
    return NEST(12, text(1, name), NEST(2, type));
}

static message model_of(message graph) {
    return NEST(0, number(1, 8), text(2, "tests"), number(5, 7), graph, NEST(8, number(2, 18)),
                NEST(8, text(1, "ai.onnx.ml"), number(2, 1)),
                NEST(14, text(1, "rate"), text(2, "16000")));
}

/* sum = x + w and minus = -x, where w is [10,20] unless it is overridden. */
static message arithmetic(void) {
    return model_of(
        NEST(7, NEST(1, text(1, "x"), text(1, "w"), text(2, "sum"), text(4, "Add")),
             NEST(1, text(1, "x"), text(2, "minus"), text(4, "Neg")), text(2, "sums"),
             NEST(5, number(1, 2), number(2, F32), text(8, "w"), bytes(9, (float[]){10, 20}, 8)),
             input("x", rows_of(F32)),
             input("w", NEST(1, number(1, F32), NEST(2, NEST(1, number(1, 2))))),
             output("sum", rows_of(F32)), output("minus", rows_of(F32))));
}

static message one_node(const char *op, message from, message to, message more) {
    return model_of(NEST(7, NEST(1, text(1, "x"), text(2, "y"), text(4, op), more),
                         input("x", from), output("y", to)));
}

static OrtSession *open_model(message model, const OrtSessionOptions *options) {
    OrtSession *session;
    OK(CreateSessionFromArray(env, model.bytes, model.size, options, &session));
    return session;
}

static OrtValue *rows(float *data, int64_t count) {
    OrtValue *value;
    OK(CreateTensorWithDataAsOrtValue(cpu, data, count * 2 * sizeof *data, (int64_t[]){count, 2}, 2,
                                      F32, &value));
    return value;
}

static void *data_of(OrtValue *value) {
    void *data;
    OK(GetTensorMutableData(value, &data));
    return data;
}

static OrtStatus *run(OrtSession *session, const OrtRunOptions *options, const OrtValue *x,
                      const char *name, OrtValue **out) {
    return ort->Run(session, options, (const char *[]){"x"}, &x, 1, &name, 1, out);
}

/* ---- The tests ---- */

static void every_version_is_served_and_missing_entries_say_so(void **state) {
    (void)state;
    for (uint32_t v = 1; v <= ORT_API_VERSION + 8; v++) assert_non_null(OrtGetApiBase()->GetApi(v));
    fails(ort->CreateLoraAdapter(NULL, NULL, NULL), ORT_NOT_IMPLEMENTED, "CreateLoraAdapter is");
    fails(ort->SessionOptionsAppendExecutionProvider_CUDA(NULL, NULL), ORT_NOT_IMPLEMENTED, "CUDA");
    fails(((OrtStatus * (*const *)(void))(ort + 1))[3](), ORT_NOT_IMPLEMENTED, "newer than API");
    assert_null(ort->GetTrainingApi(ORT_API_VERSION));
    ort->ReleaseLoraAdapter(NULL);
    ort->ReleaseValue(NULL);
    ort->ReleaseSession(NULL);

    char **providers;
    int count;
    OK(GetAvailableProviders(&providers, &count));
    assert_int_equal(count, 1);
    assert_string_equal(providers[0], "CPUExecutionProvider");
    OK(ReleaseAvailableProviders(providers, count));
}

static void a_session_describes_itself(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL);
    size_t count;
    char *name, **keys;
    OK(SessionGetInputCount(session, &count));
    assert_int_equal(count, 1);
    OK(SessionGetOutputCount(session, &count));
    assert_int_equal(count, 2);
    OK(SessionGetOverridableInitializerName(session, 0, allocator, &name));
    gave_text(name, "w");
    INVALID(SessionGetOutputName(session, 2, allocator, &name), "no output 2");

    OrtTypeInfo *type;
    OrtModelMetadata *metadata;
    OK(SessionGetInputTypeInfo(session, 0, &type));
    OK(SessionGetModelMetadata(session, &metadata));
    ort->ReleaseSession(session); /* both outlive it */

    const OrtTensorTypeAndShapeInfo *info;
    int64_t dims[2], version;
    const char *names[2];
    ONNXTensorElementDataType element;
    OK(CastTypeInfoToTensorInfo(type, &info));
    OK(GetTensorElementType(info, &element));
    OK(GetDimensions(info, dims, 2));
    OK(GetSymbolicDimensions(info, names, 2));
    assert_true(element == F32 && dims[0] == -1 && dims[1] == 2 && !*names[1]);
    assert_string_equal(names[0], "n");
    ort->ReleaseTypeInfo(type);

    OK(ModelMetadataGetGraphName(metadata, allocator, &name));
    gave_text(name, "sums");
    OK(ModelMetadataGetVersion(metadata, &version));
    assert_int_equal(version, 7);
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "rate", &name));
    gave_text(name, "16000");
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "absent", &name));
    assert_null(name);
    OK(ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &version));
    assert_int_equal(version, 1);
    gave_text(keys[0], "rate");
    OK(AllocatorFree(allocator, keys));
    ort->ReleaseModelMetadata(metadata);
}

static void outputs_belong_to_the_caller(void **state) {
    (void)state;
    enum { ROWS = 20000 }; /* so large that later runs compute in offered memory */
    static float data[2 * ROWS];
    OrtSession *session = open_model(arithmetic(), NULL);
    OrtValue *x = rows(data, ROWS), *results[3][3] = {0};
    for (int i = 0; i < 3; i++) {
        data[2 * ROWS - 1] = (float)i;
        OK(Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){x}, 1,
               (const char *[]){"sum", "minus", "sum"}, 3, results[i]));
    }
    ort->ReleaseSession(session);
    ort->ReleaseValue(x);
    for (int i = 0; i < 3; i++) {
        for (int k = 0; k < 3; k++) {
            assert_true(((float *)data_of(results[i][k]))[2 * ROWS - 1] == (k == 1 ? -i : 20 + i));
            ort->ReleaseValue(results[i][k]);
        }
    }
}

static void an_override_lasts_one_run(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL);
    float given[2];
    OrtValue *x = rows((float[]){1, 2}, 1), *sum = rows(given, 1), *w;
    OK(CreateTensorAsOrtValue(allocator, (int64_t[]){2}, 1, F32, &w));
    memcpy(data_of(w), (float[]){3, 4}, 8);
    OK(Run(session, NULL, (const char *[]){"w", "x"}, (const OrtValue *[]){w, x}, 2,
           (const char *[]){"sum"}, 1, &sum));
    assert_true(given[0] == 4 && given[1] == 6);
    ort->ReleaseValue(w);
    succeeds(run(session, NULL, x, "sum", &sum));
    assert_true(given[0] == 11 && given[1] == 22);
    ort->ReleaseValue(x);
    ort->ReleaseValue(sum);
    ort->ReleaseSession(session);
}

static void wrong_types_and_shapes_are_refused(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL), *other;
    float data[4] = {0};
    OrtValue *one = rows(data, 1), *two = rows(data, 2), *whole, *flat, *out = NULL;
    OK(CreateTensorAsOrtValue(allocator, (int64_t[]){1, 2}, 2, I64, &whole));
    OK(CreateTensorAsOrtValue(allocator, (int64_t[]){3}, 1, F32, &flat));
    fails(run(session, NULL, whole, "sum", &out), ORT_INVALID_ARGUMENT, "float32, got int64");
    fails(run(session, NULL, flat, "sum", &out), ORT_INVALID_ARGUMENT, "expected the shape");
    fails(run(session, NULL, NULL, "sum", &out), ORT_INVALID_ARGUMENT, "'x' is NULL");
    fails(run(session, NULL, one, "z", &out), ORT_INVALID_ARGUMENT, "no output 'z'");
    fails(run(session, NULL, one, "sum", &whole), ORT_INVALID_ARGUMENT, "its value is int64");
    fails(run(session, NULL, one, "sum", &two), ORT_INVALID_ARGUMENT, "type or shape");
    fails(run(session, NULL, two, "sum", &one), ORT_INVALID_ARGUMENT, "bytes");
    INVALID(Run(session, NULL, NULL, NULL, 0, (const char *[]){"sum"}, 1, &out), "'x' is missing");
    assert_null(out);

    int64_t huge[] = {INT64_MAX, 8};
    INVALID(CreateTensorAsOrtValue(allocator, huge, 2, F32, &out), "overflows");
    INVALID(CreateTensorAsOrtValue(allocator, (int64_t[]){-1}, 1, F32, &out), "size -1");
    INVALID(CreateTensorAsOrtValue(allocator, NULL, 0, 0, &out), "no element type");
    INVALID(CreateTensorWithDataAsOrtValue(cpu, data, 4, huge + 1, 1, F32, &out), "needs 32");
    INVALID(FillStringTensorElement(one, "a", 0), "not a tensor of strings");
    INVALID(GetValue(one, 0, allocator, &out), "neither");
    fails(ort->CreateSessionFromArray(env, "junk", 4, NULL, &other), ORT_INVALID_GRAPH, "");
    fails(ort->CreateSession(env, ORT_TSTR("no.onnx"), NULL, &other), ORT_NO_SUCHFILE, "no.onnx");
    OrtValue *all[] = {one, two, whole, flat};
    for (int i = 0; i < 4; i++) ort->ReleaseValue(all[i]);
    ort->ReleaseSession(session);
}

static void a_binding_keeps_its_values_and_may_write_over_an_input(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL);
    OrtIoBinding *binding;
    float data[] = {1, 2};
    OrtValue *x = rows(data, 1), **values;
    OK(CreateIoBinding(session, &binding));
    OK(BindInput(binding, "x", x));
    OK(BindOutput(binding, "sum", x));
    OK(BindOutputToDevice(binding, "minus", cpu));
    ort->ReleaseValue(x);
    size_t count, *lengths;
    INVALID(GetBoundOutputValues(binding, allocator, &values, &count), "'minus'");
    OK(RunWithBinding(session, NULL, binding));
    OK(GetBoundOutputValues(binding, allocator, &values, &count));
    OK(RunWithBinding(session, NULL, binding));
    assert_true(count == 2 && data[0] == 21 && data[1] == 42);

    char *names;
    OK(GetBoundOutputNames(binding, allocator, &names, &lengths, &count));
    assert_true(lengths[0] == 3 && lengths[1] == 5 && !memcmp(names, "summinus", 8));
    ort->ReleaseIoBinding(binding);
    assert_memory_equal(data_of(values[1]), ((float[]){-1, -2}), 8); /* of the first run */
    for (int i = 0; i < 2; i++) ort->ReleaseValue(values[i]);
    void *blocks[] = {names, lengths, values};
    for (int i = 0; i < 3; i++) OK(AllocatorFree(allocator, blocks[i]));
    ort->ReleaseSession(session);
}

static void strings_go_in_and_out(void **state) {
    (void)state;
    OrtSession *session =
        open_model(one_node("Identity", rows_of(STRING), rows_of(STRING), (message){0}), NULL);
    OrtValue *x, *y = NULL;
    char *place, buffer[8];
    size_t size, offsets[2];
    OK(CreateTensorAsOrtValue(allocator, (int64_t[]){1, 2}, 2, STRING, &x));
    INVALID(FillStringTensor(x, (const char *[]){"a"}, 1), "has 2 strings");
    OK(FillStringTensor(x, (const char *[]){"abc", "old"}, 2));
    succeeds(run(session, NULL, x, "y", &y));
    OK(GetResizedStringTensorElementBuffer(x, 1, 2, &place));
    place[0] = 'd', place[1] = 'e';
    succeeds(run(session, NULL, x, "y", &y));
    ort->ReleaseValue(x);
    OK(GetStringTensorDataLength(y, &size));
    INVALID(GetStringTensorContent(y, buffer, 4, offsets, 2), "1 left");
    OK(GetStringTensorContent(y, buffer, size, offsets, 2));
    assert_true(size == 5 && offsets[1] == 3 && !memcmp(buffer, "abcde", 5));
    ort->ReleaseValue(y);
    ort->ReleaseSession(session);
}

static void a_classifier_gives_a_sequence_of_maps(void **state) {
    (void)state;
    message maps = NEST(4, NEST(1, NEST(5, number(1, I64), NEST(2, NEST(1, number(1, F32))))));
    message labels =
        NEST(5, text(1, "classlabels_int64s"), number(8, 3), number(8, 5), number(20, 7));
    OrtSession *session = open_model(
        one_node("ZipMap", rows_of(F32), maps, NEST(0, text(7, "ai.onnx.ml"), labels)), NULL);
    OrtTypeInfo *outer, *inner, *leaf;
    const OrtSequenceTypeInfo *sequence;
    const OrtMapTypeInfo *map;
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType key, element;
    OK(SessionGetOutputTypeInfo(session, 0, &outer));
    OK(CastTypeInfoToSequenceTypeInfo(outer, &sequence));
    OK(GetSequenceElementType(sequence, &inner));
    OK(CastTypeInfoToMapTypeInfo(inner, &map));
    OK(GetMapKeyType(map, &key));
    OK(GetMapValueType(map, &leaf));
    OK(CastTypeInfoToTensorInfo(leaf, &tensor));
    OK(GetTensorElementType(tensor, &element));
    assert_true(key == I64 && element == F32);
    OrtTypeInfo *types[] = {outer, inner, leaf};
    for (int i = 0; i < 3; i++) ort->ReleaseTypeInfo(types[i]);

    OrtValue *x = rows((float[]){1, 2, 3, 4}, 2), *y = NULL, *second, *parts[2], *again;
    size_t count;
    ONNXType kind;
    succeeds(run(session, NULL, x, "y", &y));
    OK(GetValueCount(y, &count));
    OK(GetValue(y, 1, allocator, &second));
    ort->ReleaseValue(y);
    for (int i = 0; i < 2; i++) OK(GetValue(second, i, allocator, &parts[i]));
    assert_memory_equal(data_of(parts[0]), ((int64_t[]){3, 5}), 16);
    assert_memory_equal(data_of(parts[1]), ((float[]){3, 4}), 8);
    OK(CreateValue((const OrtValue **)parts, 2, ONNX_TYPE_MAP, &again));
    OK(GetValueType(again, &kind));
    assert_true(count == 2 && kind == ONNX_TYPE_MAP);
    OrtValue *all[] = {x, second, parts[0], parts[1], again};
    for (int i = 0; i < 5; i++) ort->ReleaseValue(all[i]);
    ort->ReleaseSession(session);
}

static void an_optional_is_its_contents(void **state) {
    (void)state;
    message optional = NEST(9, NEST(1, rows_of(F32)));
    OrtSession *session = open_model(one_node("Identity", optional, optional, (message){0}), NULL);
    OrtValue *x = rows((float[]){1, 2}, 1), *full = NULL, *empty = NULL;
    int has_value;
    succeeds(run(session, NULL, x, "y", &full));
    assert_memory_equal(data_of(full), data_of(x), 8);
    OK(Run(session, NULL, NULL, NULL, 0, (const char *[]){"y"}, 1, &empty));
    OK(HasValue(empty, &has_value));
    assert_false(has_value);
    OrtValue *all[] = {x, full, empty};
    for (int i = 0; i < 3; i++) ort->ReleaseValue(all[i]);
    ort->ReleaseSession(session);
}

static void keep_warning(void *kept, OrtLoggingLevel level, const char *category, const char *id,
                         const char *place, const char *words) {
    (void)level, (void)category, (void)id, (void)place;
    snprintf(kept, 200, "%s", words);
}

static void options_are_honoured_or_warned_of(void **state) {
    (void)state;
    OrtSessionOptions *first, *options;
    OrtArenaCfg *arena;
    char warning[200] = "";
    OK(CreateArenaCfg(0, -1, -1, -1, &arena));
    OK(CreateAndRegisterAllocator(env, cpu, arena));
    ort->ReleaseArenaCfg(arena);
    OK(CreateSessionOptions(&first));
    OK(SetSessionGraphOptimizationLevel(first, ORT_ENABLE_ALL));
    OK(DisablePerSessionThreads(first));
    OK(SetUserLoggingFunction(first, keep_warning, warning));
    OK(AddSessionConfigEntry(first, "session.use_env_allocators", "1"));
    OK(AddSessionConfigEntry(first, "graft.outputs", "minus"));
    OK(AddFreeDimensionOverrideByName(first, "n", 5));
    INVALID(SessionOptionsAppendExecutionProvider(first, "QNN", NULL, NULL, 0), "'QNN'");
    OK(CloneSessionOptions(first, &options));
    ort->ReleaseSessionOptions(first);

    OrtSession *session = open_model(arithmetic(), options);
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *info;
    size_t count, elements;
    OK(SessionGetOutputCount(session, &count));
    OK(SessionGetInputTypeInfo(session, 0, &type));
    OK(CastTypeInfoToTensorInfo(type, &info));
    OK(GetTensorShapeElementCount(info, &elements));
    assert_true(count == 1 && elements == 10 && !*warning);
    ort->ReleaseTypeInfo(type);
    ort->ReleaseSession(session);

    OK(SetOptimizedModelFilePath(options, ORT_TSTR("optimised.onnx")));
    ort->ReleaseSession(open_model(arithmetic(), options));
    assert_non_null(strstr(warning, "is not written"));
    OK(AddSessionConfigEntry(options, "graft.thread", "1"));
    message model = arithmetic();
    INVALID(CreateSessionFromArray(env, model.bytes, model.size, options, &session), "thread");
    ort->ReleaseSessionOptions(options);
}

static void the_terminate_flag_stays_set(void **state) {
    (void)state;
    OrtSession *session = open_model(arithmetic(), NULL);
    OrtRunOptions *options;
    OrtValue *x = rows((float[]){1, 2}, 1), *out = NULL;
    OK(CreateRunOptions(&options));
    OK(RunOptionsSetRunTag(options, "tag"));
    OK(AddRunConfigEntry(options, "key", "value"));
    OK(RunOptionsSetTerminate(options));
    for (int i = 0; i < 2; i++) fails(run(session, options, x, "sum", &out), ORT_FAIL, "terminate");
    OK(RunOptionsUnsetTerminate(options));
    succeeds(run(session, options, x, "sum", &out));
    ort->ReleaseRunOptions(options);
    succeeds(run(session, NULL, x, "minus", &out));
    assert_memory_equal(data_of(out), ((float[]){-1, -2}), 8);
    ort->ReleaseValue(x);
    ort->ReleaseValue(out);
    ort->ReleaseSession(session);
}

static atomic_int right_answers;

static void *serve(void *session) {
    for (int i = 0; i < 200; i++) {
        float data[16] = {(float)i};
        OrtValue *x = rows(data, 1 + i % 8), *out = NULL;
        succeeds(run(session, NULL, x, i % 2 ? "sum" : "minus", &out));
        right_answers += *(float *)data_of(out) == (float)(i % 2 ? i + 10 : -i);
        ort->ReleaseValue(x);
        ort->ReleaseValue(out);
    }
    return NULL;
}

static void note_answer(void *done, OrtValue **outputs, size_t count, OrtStatus *status) {
    right_answers += !status && count == 1 && *(float *)data_of(outputs[0]) == 11;
    *(atomic_bool *)done = true;
}

static void many_threads_run_one_session(void **state) {
    (void)state;
    enum { THREADS = 8 };
    OrtSession *session = open_model(arithmetic(), NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, serve, session);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    static atomic_bool done;
    OrtValue *x = rows((float[]){1, 2}, 1), *out = NULL;
    const char *from = "x", *to = "sum";
    OK(RunAsync(session, NULL, &from, (const OrtValue **)&x, 1, &to, 1, &out, note_answer, &done));
    ort->ReleaseSession(session); /* waits for that run */
    while (!done) usleep(1000);
    assert_int_equal(right_answers, THREADS * 200 + 1);
    ort->ReleaseValue(x);
    ort->ReleaseValue(out);
}

int main(void) {
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OK(CreateEnv(ORT_LOGGING_LEVEL_WARNING, "tests", &env));
    OK(DisableTelemetryEvents(env));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_is_served_and_missing_entries_say_so),
        cmocka_unit_test(a_session_describes_itself),
        cmocka_unit_test(outputs_belong_to_the_caller),
        cmocka_unit_test(an_override_lasts_one_run),
        cmocka_unit_test(wrong_types_and_shapes_are_refused),
        cmocka_unit_test(a_binding_keeps_its_values_and_may_write_over_an_input),
        cmocka_unit_test(strings_go_in_and_out),
        cmocka_unit_test(a_classifier_gives_a_sequence_of_maps),
        cmocka_unit_test(an_optional_is_its_contents),
        cmocka_unit_test(options_are_honoured_or_warned_of),
        cmocka_unit_test(the_terminate_flag_stays_set),
        cmocka_unit_test(many_threads_run_one_session)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ort->ReleaseMemoryInfo(cpu);
    ort->ReleaseEnv(env);
    return failed;
}
