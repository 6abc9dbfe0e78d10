/* ONNX Runtime's C API, called as its bindings for Go, Rust and C# call it. Under the sanitizers
 * this also shows who frees what. */
#include "support.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static void every_version_is_served_and_missing_entries_say_so(void **state) {
    (void)state;
    for (uint32_t v = 1; v <= ORT_API_VERSION + 8; v++) assert_non_null(OrtGetApiBase()->GetApi(v));
    fails(ort->CreateLoraAdapter(NULL, NULL, NULL), ORT_NOT_IMPLEMENTED, "CreateLoraAdapter is");
    fails(ort->SessionOptionsAppendExecutionProvider_CUDA(NULL, NULL), ORT_NOT_IMPLEMENTED, "CUDA");
    fails(((OrtStatus * (*const *)(void))(ort + 1))[3](), ORT_NOT_IMPLEMENTED, "newer than API");
    assert_null(ort->GetTrainingApi(ORT_API_VERSION));
    /* The binding for C# starts by making a delegate of every entry, the compiler's too. */
    void (*const *slots)(void) = (void (*const *)(void))ort;
    for (size_t i = 0; i < sizeof *ort / sizeof *slots; i++) assert_true(slots[i]);
    const OrtCompileApi *compiler = ort->GetCompileApi();
    fails(compiler->CreateModelCompilationOptionsFromSessionOptions(env, NULL, NULL),
          ORT_NOT_IMPLEMENTED, "model compiler");
    compiler->ReleaseModelCompilationOptions(NULL);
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
    OK(SessionGetInputName(session, 0, allocator, &name));
    gave_text(name, "x");
    OK(SessionGetOverridableInitializerCount(session, &count));
    assert_int_equal(count, 1);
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
    OK(ModelMetadataGetProducerName(metadata, allocator, &name));
    gave_text(name, "tests");
    OK(ModelMetadataGetDomain(metadata, allocator, &name));
    gave_text(name, "org.example");
    OK(ModelMetadataGetDescription(metadata, allocator, &name));
    gave_text(name, "a model");
    OK(ModelMetadataGetGraphDescription(metadata, allocator, &name));
    gave_text(name, "a graph");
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
    OK(SynchronizeBoundInputs(binding));
    OK(SynchronizeBoundOutputs(binding));
    ort->ClearBoundInputs(binding);
    INVALID(RunWithBinding(session, NULL, binding), "'x' is missing");
    ort->ClearBoundOutputs(binding);
    INVALID(RunWithBinding(session, NULL, binding), "must ask for an output");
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
    OK(GetStringTensorElementLength(y, 1, &size));
    OK(GetStringTensorElement(y, size, 1, buffer));
    assert_true(size == 2 && !memcmp(buffer, "de", 2));
    INVALID(GetStringTensorElementLength(y, 2, &size), "no string 2");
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
    INVALID(CreateValue((const OrtValue **)&y, 1, ONNX_TYPE_SEQUENCE, &again), "itself a sequence");
    INVALID(CreateValue((const OrtValue *[]){x, x}, 2, ONNX_TYPE_MAP, &again), "int64 or strings");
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
    OrtTypeInfo *outer, *inner;
    const OrtOptionalTypeInfo *info;
    ONNXType kinds[2];
    OK(SessionGetInputTypeInfo(session, 0, &outer));
    OK(CastTypeInfoToOptionalTypeInfo(outer, &info));
    OK(GetOptionalContainedTypeInfo(info, &inner));
    OK(GetOnnxTypeFromTypeInfo(outer, &kinds[0]));
    OK(GetOnnxTypeFromTypeInfo(inner, &kinds[1]));
    assert_true(kinds[0] == ONNX_TYPE_OPTIONAL && kinds[1] == ONNX_TYPE_TENSOR);
    ort->ReleaseTypeInfo(outer);
    ort->ReleaseTypeInfo(inner);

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
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
