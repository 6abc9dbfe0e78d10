/* The elements of tensors of strings. */
#include "layer.h"

/* With no `text`, the new string is zeros. */
OrtStatus *ort_set_string(graft_string *string, const char *text, size_t length) {
    char *copy;
    TRY(KEEP(copy, length < SIZE_MAX ? calloc(length + 1, 1) : NULL));
    if (text) memcpy(copy, text, length);
    free((void *)string->data);
    *string = (graft_string){copy, length};
    return NULL;
}

static OrtStatus *require_strings(const OrtValue *value) {
    REQUIRE(value && value->tensor.dtype == GRAFT_STRING, "the value is not a tensor of strings");
    return NULL;
}

static OrtStatus *require_count(const OrtValue *value, size_t count) {
    TRY(require_strings(value));
    REQUIRE(count == graft_tensor_count(&value->tensor), "the tensor has %zu strings, not %zu",
            graft_tensor_count(&value->tensor), count);
    return NULL;
}

static OrtStatus *require_index(const OrtValue *value, size_t index) {
    TRY(require_strings(value));
    REQUIRE(index < graft_tensor_count(&value->tensor), "there is no string %zu of %zu", index,
            graft_tensor_count(&value->tensor));
    return NULL;
}

static graft_string *at(const OrtValue *value, size_t index) {
    return (graft_string *)value->tensor.data + index;
}

static OrtStatus *FillStringTensorElement(OrtValue *value, const char *text, size_t index) {
    TRY(require_index(value, index));
    REQUIRE(text, "string %zu is NULL", index);
    return ort_set_string(at(value, index), text, strlen(text));
}

static OrtStatus *FillStringTensor(OrtValue *value, const char *const *texts, size_t count) {
    TRY(require_count(value, count));
    for (size_t i = 0; i < count; i++) TRY(FillStringTensorElement(value, texts[i], i));
    return NULL;
}

static OrtStatus *GetResizedStringTensorElementBuffer(OrtValue *value, size_t index, size_t length,
                                                      char **out) {
    TRY(require_index(value, index));
    TRY(ort_set_string(at(value, index), NULL, length));
    *out = (char *)at(value, index)->data;
    return NULL;
}

static OrtStatus *GetStringTensorElementLength(const OrtValue *value, size_t index, size_t *out) {
    TRY(require_index(value, index));
    *out = at(value, index)->len;
    return NULL;
}

static OrtStatus *GetStringTensorElement(const OrtValue *value, size_t capacity, size_t index,
                                         void *buffer) {
    TRY(require_index(value, index));
    const graft_string *string = at(value, index);
    REQUIRE(string->len <= capacity, "string %zu has %zu bytes, and the buffer has %zu left", index,
            string->len, capacity);
    if (string->len) memcpy(buffer, string->data, string->len);
    return NULL;
}

static OrtStatus *GetStringTensorDataLength(const OrtValue *value, size_t *out) {
    TRY(require_strings(value));
    *out = 0;
    for (size_t i = graft_tensor_count(&value->tensor); i-- > 0;) *out += at(value, i)->len;
    return NULL;
}

static OrtStatus *GetStringTensorContent(const OrtValue *value, void *buffer, size_t capacity,
                                         size_t *offsets, size_t count) {
    TRY(require_count(value, count));
    for (size_t i = 0, used = 0; i < count; used += at(value, i++)->len) {
        offsets[i] = used;
        TRY(GetStringTensorElement(value, capacity - used, i, (char *)buffer + used));
    }
    return NULL;
}

void ort_serve_strings(OrtApi *api) {
    SERVE(FillStringTensor);
    SERVE(FillStringTensorElement);
    SERVE(GetResizedStringTensorElementBuffer);
    SERVE(GetStringTensorElementLength);
    SERVE(GetStringTensorElement);
    SERVE(GetStringTensorDataLength);
    SERVE(GetStringTensorContent);
}
