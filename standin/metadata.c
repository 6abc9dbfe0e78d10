/* What a model says of itself. It is a copy, since it may outlive the session. */
#include "layer.h"

struct OrtModelMetadata {
    OrtKeyValuePairs properties, custom;
};

static void ReleaseModelMetadata(OrtModelMetadata *metadata) {
    if (!metadata) return;
    ort_pairs_clear(&metadata->properties);
    ort_pairs_clear(&metadata->custom);
    free(metadata);
}

static OrtStatus *read_from(const graft_model *model, OrtModelMetadata *metadata) {
    static const char *const names[] = {"producer_name",    "domain",     "model_version",
                                        "graph_doc_string", "doc_string", "graph_name"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        TRY(ort_pairs_put(&metadata->properties, names[i], graft_model_property(model, names[i])));
    const char *key, *value;
    for (size_t i = 0; graft_model_metadata(model, i, &key, &value); i++)
        TRY(ort_pairs_put(&metadata->custom, key, value));
    return NULL;
}

static OrtStatus *SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **out) {
    OrtModelMetadata *metadata;
    TRY(NEW(metadata));
    OrtStatus *status = read_from(session->model, metadata);
    if (status)
        ReleaseModelMetadata(metadata);
    else
        *out = metadata;
    return status;
}

#define PROPERTY(name, key)                                                                  \
    static OrtStatus *name(const OrtModelMetadata *m, OrtAllocator *allocator, char **out) { \
        return ort_give_text(allocator, ort_pairs_get(&m->properties, key), out);            \
    }
PROPERTY(ModelMetadataGetProducerName, "producer_name")
PROPERTY(ModelMetadataGetGraphName, "graph_name")
PROPERTY(ModelMetadataGetDomain, "domain")
PROPERTY(ModelMetadataGetDescription, "doc_string")
PROPERTY(ModelMetadataGetGraphDescription, "graph_doc_string")
GETTER(ModelMetadataGetVersion, const OrtModelMetadata *m, int64_t,
       strtoll(ort_pairs_get(&m->properties, "model_version"), NULL, 10))

static OrtStatus *ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *m,
                                                       OrtAllocator *allocator, const char *key,
                                                       char **out) {
    const char *value = ort_pairs_get(&m->custom, key);
    *out = NULL;
    return value ? ort_give_text(allocator, value, out) : NULL;
}

static OrtStatus *ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *m,
                                                        OrtAllocator *allocator, char ***out,
                                                        int64_t *count) {
    char **keys = NULL;
    if (m->custom.count)
        TRY(KEEP(keys, allocator->Alloc(allocator, m->custom.count * sizeof *keys)));
    for (size_t i = 0; i < m->custom.count; i++) {
        OrtStatus *status = ort_give_text(allocator, m->custom.keys[i], &keys[i]);
        if (!status) continue;
        while (i-- > 0) allocator->Free(allocator, keys[i]);
        allocator->Free(allocator, keys);
        return status;
    }
    *out = keys;
    *count = (int64_t)m->custom.count;
    return NULL;
}

void ort_serve_metadata(OrtApi *api) {
    SERVE(SessionGetModelMetadata);
    SERVE(ReleaseModelMetadata);
    SERVE(ModelMetadataGetProducerName);
    SERVE(ModelMetadataGetGraphName);
    SERVE(ModelMetadataGetDomain);
    SERVE(ModelMetadataGetDescription);
    SERVE(ModelMetadataGetGraphDescription);
    SERVE(ModelMetadataGetVersion);
    SERVE(ModelMetadataLookupCustomMetadataMap);
    SERVE(ModelMetadataGetCustomMetadataMapKeys);
}
