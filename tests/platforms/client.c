/* A program on ONNX Runtime's C API: it runs the demo model on a ramp, and prints the runtime's
 * name and the probabilities. The model's name is one that no single code page can spell. */
#include <onnxruntime_c_api.h>
#include <stdio.h>

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (!status) return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(3);
}

int main(void) {
    enum { SIDE = 24, CLASSES = 4 };
    static float ramp[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) ramp[i] = (float)(i % 97) / 97;
    OrtEnv *env;
    OrtSession *session;
    OrtMemoryInfo *memory;
    OrtValue *input, *output = NULL;
    float *result;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &env));
    check(ort->CreateSession(env, ORT_TSTR("é 模.onnx"), NULL, &session));
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, ramp, sizeof ramp,
                                              (int64_t[]){1, 1, SIDE, SIDE}, 4,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(ort->Run(session, NULL, (const char *[]){"image"}, (const OrtValue *[]){input}, 1,
                   (const char *[]){"probabilities"}, 1, &output));
    check(ort->GetTensorMutableData(output, (void **)&result));
    puts(ort->GetBuildInfoString());
    for (int i = 0; i < CLASSES; i++) printf("%.9g\n", result[i]);
    ort->ReleaseSession(session);
    return 0;
}
