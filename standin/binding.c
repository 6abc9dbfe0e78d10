/* IoBinding: the names and values of a run, kept from one to the next. */
#include "layer.h"

/* The names are the keys of `names`. */
typedef struct bound {
    OrtKeyValuePairs names;
    OrtValue **values;
} bound;

/* An output that is bound to a device, and so to no value, gets a new one from each run. */
struct OrtIoBinding {
    bound inputs, outputs;
};

static const char by_value[] = "value", by_device[] = "device";

static OrtStatus *put(bound *b, const char *name, const char *how, const OrtValue *value) {
    size_t count = b->names.count;
    OrtValue **values;
    TRY(KEEP(values, realloc(b->values, (count + 1) * sizeof *values)));
    b->values = values;
    values[count] = NULL;
    TRY(ort_pairs_put(&b->names, name, how));
    size_t i = 0;
    while (strcmp(b->names.keys[i], name) != 0) i++;
    OrtValue *old = values[i];
    values[i] = value ? ort_value_share(value) : NULL;
    ort_value_release(old);
    return NULL;
}

static void clear(bound *b) {
    for (size_t i = 0; i < b->names.count; i++) ort_value_release(b->values[i]);
    ort_pairs_clear(&b->names);
    free(b->values);
    b->values = NULL;
}

static OrtStatus *CreateIoBinding(OrtSession *session, OrtIoBinding **out) {
    (void)session;
    return NEW(*out);
}

static void ClearBoundInputs(OrtIoBinding *binding) { clear(&binding->inputs); }
static void ClearBoundOutputs(OrtIoBinding *binding) { clear(&binding->outputs); }

static void ReleaseIoBinding(OrtIoBinding *binding) {
    if (!binding) return;
    clear(&binding->inputs);
    clear(&binding->outputs);
    free(binding);
}

static OrtStatus *BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    return put(&binding->inputs, name, by_value, value);
}

static OrtStatus *BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    return put(&binding->outputs, name, value ? by_value : by_device, value);
}

static OrtStatus *BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                     const OrtMemoryInfo *info) {
    TRY(ort_require_cpu(info));
    return BindOutput(binding, name, NULL);
}

static OrtStatus *RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                                 const OrtIoBinding *binding) {
    const bound *in = &binding->inputs, *out = &binding->outputs;
    for (size_t i = 0; i < out->names.count; i++) {
        if (strcmp(out->names.values[i], by_device) != 0) continue;
        ort_value_release(out->values[i]);
        out->values[i] = NULL;
    }
    return ort_run(session, options,
                   &(ort_request){(const char *const *)in->names.keys,
                                  (const OrtValue *const *)in->values, in->names.count,
                                  (const char *const *)out->names.keys, out->names.count,
                                  out->values});
}

/* The names lie end to end, with no zeros. */
static OrtStatus *GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                      char **text, size_t **lengths, size_t *count) {
    const OrtKeyValuePairs *names = &binding->outputs.names;
    *text = NULL;
    *lengths = NULL;
    *count = names->count;
    if (!*count) return NULL;
    TRY(KEEP(*lengths, allocator->Alloc(allocator, *count * sizeof **lengths)));
    size_t total = 0;
    for (size_t i = 0; i < *count; i++) total += (*lengths)[i] = strlen(names->keys[i]);
    if (!(*text = allocator->Alloc(allocator, total + 1))) {
        allocator->Free(allocator, *lengths);
        return ort_no_memory();
    }
    for (size_t i = 0, used = 0; i < *count; used += (*lengths)[i++])
        memcpy(*text + used, names->keys[i], (*lengths)[i]);
    return NULL;
}

static OrtStatus *GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                       OrtValue ***values, size_t *count) {
    const bound *out = &binding->outputs;
    for (size_t i = 0; i < out->names.count; i++)
        REQUIRE(out->values[i], "no run has made the output '%s'", out->names.keys[i]);
    *values = NULL;
    *count = out->names.count;
    if (*count) TRY(KEEP(*values, allocator->Alloc(allocator, *count * sizeof **values)));
    for (size_t i = 0; i < *count; i++) (*values)[i] = ort_value_share(out->values[i]);
    return NULL;
}

void ort_serve_binding(OrtApi *api) {
    SERVE(CreateIoBinding);
    SERVE(ReleaseIoBinding);
    SERVE(BindInput);
    SERVE(BindOutput);
    SERVE(BindOutputToDevice);
    SERVE(ClearBoundInputs);
    SERVE(ClearBoundOutputs);
    SERVE(RunWithBinding);
    SERVE(GetBoundOutputNames);
    SERVE(GetBoundOutputValues);
    ACCEPT(SynchronizeBoundInputs);
    ACCEPT(SynchronizeBoundOutputs);
}
