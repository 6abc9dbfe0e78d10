/* What the tests of the C stand-in share. Their models are written here, as protobuf. */
#ifndef TESTS_STANDIN_SUPPORT_H
#define TESTS_STANDIN_SUPPORT_H

#include <onnxruntime_c_api.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define F32 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define I64 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

static const OrtApi *ort;
static OrtEnv *env;
static OrtAllocator *allocator;
static OrtMemoryInfo *cpu;

static inline void succeeds(OrtStatus *status) {
    if (status) fail_msg("%s", ort->GetErrorMessage(status));
}

static inline void fails(OrtStatus *status, OrtErrorCode code, const char *words) {
    assert_non_null(status);
    if (!strstr(ort->GetErrorMessage(status), words)) fail_msg("%s", ort->GetErrorMessage(status));
    assert_int_equal(ort->GetErrorCode(status), code);
    ort->ReleaseStatus(status);
}

#define OK(call) succeeds(ort->call)
#define INVALID(call, words) fails(ort->call, ORT_INVALID_ARGUMENT, words)

static inline void gave_text(char *text, const char *expected) {
    assert_string_equal(text, expected);
    OK(AllocatorFree(allocator, text));
}

/* ---- Models ---- */

typedef struct message {
    size_t size;
    unsigned char bytes[1024];
} message;

static inline message varint(message m, size_t value) {
    for (; value > 127; value >>= 7) m.bytes[m.size++] = (value & 127) | 128;
    m.bytes[m.size++] = value;
    return m;
}

static inline message number(size_t field, size_t value) {
    return varint(varint((message){0}, field << 3), value);
}

static inline message bytes(size_t field, const void *data, size_t size) {
    message m = varint(varint((message){0}, field << 3 | 2), size);
    memcpy(m.bytes + m.size, data, size);
    m.size += size;
    return m;
}

static inline message text(size_t field, const char *value) {
    return bytes(field, value, strlen(value));
}

/* The field 0 is the outermost message. */
static inline message nest(size_t field, const message *parts, size_t count) {
    message m = {0};
    for (size_t i = 0; i < count; m.size += parts[i++].size)
        memcpy(m.bytes + m.size, parts[i].bytes, parts[i].size);
    return field ? bytes(field, m.bytes, m.size) : m;
}
#define NEST(field, ...) \
    nest(field, (message[]){__VA_ARGS__}, sizeof((message[]){__VA_ARGS__}) / sizeof(message))

static inline message rows_of(size_t element) { /* a tensor [n,2] */
    return NEST(1, number(1, element), NEST(2, NEST(1, text(2, "n")), NEST(1, number(1, 2))));
}
static inline message input(const char *name, message type) {
    return NEST(11, text(1, name), NEST(2, type));
}
static inline message output(const char *name, message type) {
    return NEST(12, text(1, name), NEST(2, type));
}

static inline message model_of(message graph) {
    return NEST(0, number(1, 8), text(2, "tests"), text(4, "org.example"), number(5, 7),
                text(6, "a model"), graph, NEST(8, number(2, 18)),
                NEST(8, text(1, "ai.onnx.ml"), number(2, 1)),
                NEST(14, text(1, "rate"), text(2, "16000")));
}

/* sum = x + w and minus = -x, where w is [10,20] unless it is overridden. */
static inline message arithmetic(void) {
    return model_of(
        NEST(7, NEST(1, text(1, "x"), text(1, "w"), text(2, "sum"), text(4, "Add")),
             NEST(1, text(1, "x"), text(2, "minus"), text(4, "Neg")), text(2, "sums"),
             text(10, "a graph"),
             NEST(5, number(1, 2), number(2, F32), text(8, "w"), bytes(9, (float[]){10, 20}, 8)),
             input("x", rows_of(F32)),
             input("w", NEST(1, number(1, F32), NEST(2, NEST(1, number(1, 2))))),
             output("sum", rows_of(F32)), output("minus", rows_of(F32))));
}

static inline message one_node(const char *op, message from, message to, message more) {
    return model_of(NEST(7, NEST(1, text(1, "x"), text(2, "y"), text(4, op), more),
                         input("x", from), output("y", to)));
}

static inline OrtSession *open_model(message model, const OrtSessionOptions *options) {
    OrtSession *session;
    OK(CreateSessionFromArray(env, model.bytes, model.size, options, &session));
    return session;
}

static inline OrtValue *rows(float *data, int64_t count) {
    OrtValue *value;
    OK(CreateTensorWithDataAsOrtValue(cpu, data, count * 2 * sizeof *data, (int64_t[]){count, 2}, 2,
                                      F32, &value));
    return value;
}

static inline void *data_of(OrtValue *value) {
    void *data;
    OK(GetTensorMutableData(value, &data));
    return data;
}

static inline OrtStatus *run(OrtSession *session, const OrtRunOptions *options, const OrtValue *x,
                             const char *name, OrtValue **out) {
    return ort->Run(session, options, (const char *[]){"x"}, &x, 1, &name, 1, out);
}

static inline void keep_warning(void *kept, OrtLoggingLevel level, const char *category,
                                const char *id, const char *place, const char *words) {
    (void)level, (void)category, (void)id, (void)place;
    snprintf(kept, 200, "%s", words);
}

static inline int set_up(void **state) {
    (void)state;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OK(CreateEnv(ORT_LOGGING_LEVEL_WARNING, "tests", &env));
    OK(DisableTelemetryEvents(env));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
    return 0;
}

static inline int tear_down(void **state) {
    (void)state;
    ort->ReleaseMemoryInfo(cpu);
    ort->ReleaseEnv(env);
    return 0;
}

#endif
