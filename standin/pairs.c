/* Pairs of texts. */
#include "layer.h"

static size_t find(const OrtKeyValuePairs *pairs, const char *key) {
    size_t i = 0;
    while (i < pairs->count && strcmp(pairs->keys[i], key) != 0) i++;
    return i;
}

const char *ort_pairs_get(const OrtKeyValuePairs *pairs, const char *key) {
    size_t i = find(pairs, key);
    return i < pairs->count ? pairs->values[i] : NULL;
}

static bool grow(char ***list, size_t count) {
    char **longer = realloc(*list, count * sizeof *longer);
    if (longer) *list = longer;
    return longer;
}

/* A key and its value lie in one block. */
OrtStatus *ort_pairs_put(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    REQUIRE(key && value, "a key or a value is NULL");
    size_t i = find(pairs, key), key_size = strlen(key) + 1, value_size = strlen(value) + 1;
    if (i == pairs->count && !(grow(&pairs->keys, i + 1) && grow(&pairs->values, i + 1)))
        return ort_no_memory();
    char *block;
    TRY(KEEP(block, malloc(key_size + value_size)));
    memcpy(block, key, key_size);
    memcpy(block + key_size, value, value_size);
    if (i < pairs->count)
        free(pairs->keys[i]);
    else
        pairs->count++;
    pairs->keys[i] = block;
    pairs->values[i] = block + key_size;
    return NULL;
}

OrtStatus *ort_add_entry(OrtKeyValuePairs *entries, const char *key, const char *value) {
    REQUIRE(key && *key, "a configuration entry needs a key");
    return ort_pairs_put(entries, key, value);
}

OrtStatus *ort_pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *from) {
    for (size_t i = 0; i < from->count; i++)
        TRY(ort_pairs_put(pairs, from->keys[i], from->values[i]));
    return NULL;
}

void ort_pairs_clear(OrtKeyValuePairs *pairs) {
    for (size_t i = 0; i < pairs->count; i++) free(pairs->keys[i]);
    free(pairs->keys);
    free(pairs->values);
    *pairs = (OrtKeyValuePairs){0};
}

static void CreateKeyValuePairs(OrtKeyValuePairs **out) { *out = calloc(1, sizeof **out); }

static void AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value) {
    ort_status_free(ort_pairs_put(pairs, key, value));
}

static void GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **keys,
                             const char *const **values, size_t *count) {
    *keys = (const char *const *)pairs->keys;
    *values = (const char *const *)pairs->values;
    *count = pairs->count;
}

static void RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key) {
    size_t i = find(pairs, key);
    if (i == pairs->count) return;
    free(pairs->keys[i]);
    pairs->keys[i] = pairs->keys[--pairs->count];
    pairs->values[i] = pairs->values[pairs->count];
}

static void ReleaseKeyValuePairs(OrtKeyValuePairs *pairs) {
    if (pairs) ort_pairs_clear(pairs);
    free(pairs);
}

static OrtStatus *GetSessionOptionsConfigEntries(const OrtSessionOptions *options,
                                                 OrtKeyValuePairs **out) {
    TRY(NEW(*out));
    OrtStatus *status = ort_pairs_add_all(*out, &options->entries);
    if (status) ReleaseKeyValuePairs(*out);
    return status;
}

void ort_serve_pairs(OrtApi *api) {
    SERVE(CreateKeyValuePairs);
    SERVE(AddKeyValuePair);
    api->GetKeyValue = ort_pairs_get;
    SERVE(GetKeyValuePairs);
    SERVE(RemoveKeyValuePair);
    SERVE(ReleaseKeyValuePairs);
    SERVE(GetSessionOptionsConfigEntries);
}
