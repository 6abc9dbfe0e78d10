/* Tensors, sequences and maps. */
#include "layer.h"
#include <inttypes.h>

static bool is_container(const graft_tensor *t) { return t->dtype >= GRAFT_SEQUENCE; }

/* ONNX Runtime packs these several to a byte, and graft does not. */
static OrtStatus *require_whole_bytes(graft_dtype dtype) {
    if (dtype < GRAFT_U4 || dtype == GRAFT_F8E8M0 || dtype >= GRAFT_SEQUENCE) return NULL;
    return ort_fail(ORT_NOT_IMPLEMENTED, "values of %s are not implemented in graft's stand-in",
                    graft_dtype_name(dtype));
}

OrtStatus *ort_value_wrap(graft_tensor tensor, OrtAllocator *owner, OrtValue **out) {
    TRY(require_whole_bytes(tensor.dtype));
    TRY(NEW(*out));
    **out = (OrtValue){tensor, owner, 1};
    return NULL;
}

OrtValue *ort_value_share(const OrtValue *value) {
    OrtValue *shared = (OrtValue *)value;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void ort_value_release(OrtValue *value) { /* NOLINT(misc-no-recursion): as deep as its type */
    if (!value || atomic_fetch_sub(&value->references, 1) > 1) return;
    graft_tensor *t = &value->tensor;
    size_t count = t->dtype == GRAFT_STRING || is_container(t) ? graft_tensor_count(t) : 0;
    for (size_t i = 0; i < count; i++) {
        if (is_container(t))
            ort_value_release(((OrtValue **)t->data)[i]);
        else
            free((void *)((graft_string *)t->data)[i].data);
    }
    if (value->owner && t->data) value->owner->Free(value->owner, t->data);
    free(value);
}

/* Strings and elements start empty. */
static OrtStatus *allocate(OrtAllocator *allocator, graft_tensor tensor, OrtValue **out) {
    size_t bytes = graft_tensor_bytes(&tensor);
    tensor.data = allocator->Alloc(allocator, bytes);
    if (!tensor.data && bytes) return ort_no_memory();
    if (bytes && !ort_is_plain(tensor.dtype)) memset(tensor.data, 0, bytes);
    OrtStatus *status = ort_value_wrap(tensor, allocator, out);
    if (status) allocator->Free(allocator, tensor.data);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as its type */
OrtStatus *ort_value_copy(const graft_tensor *from, OrtValue **out) {
    if (from->dtype == GRAFT_OPTIONAL && from->shape.dims[0])
        return ort_value_copy(*(const graft_tensor *const *)from->data, out);
    if (from->dtype == GRAFT_OPTIONAL || from->dtype == GRAFT_UNDEFINED)
        return ort_value_wrap((graft_tensor){0}, NULL, out);
    OrtValue *value;
    TRY(allocate(&ort_allocator, *from, &value));
    void *data = value->tensor.data;
    size_t count = graft_tensor_count(from);
    OrtStatus *status = NULL;
    if (is_container(from)) {
        const graft_tensor *const *items = from->data;
        for (size_t i = 0; i < count && !status; i++)
            status = ort_value_copy(items[i], (OrtValue **)data + i);
    } else if (from->dtype == GRAFT_STRING) {
        const graft_string *strings = from->data;
        for (size_t i = 0; i < count && !status; i++)
            status = ort_set_string((graft_string *)data + i, strings[i].data, strings[i].len);
    } else if (count) {
        memcpy(data, from->data, graft_tensor_bytes(from));
    }
    if (status)
        ort_value_release(value);
    else
        *out = value;
    return status;
}

/* ---- Tensors ---- */

static OrtStatus *outline(const int64_t *dims, size_t rank, ONNXTensorElementDataType element,
                          graft_tensor *t) {
    graft_dtype dtype = (graft_dtype)element;
    size_t bytes = dtype < GRAFT_SEQUENCE ? graft_dtype_size(dtype) : 0;
    REQUIRE(bytes, "%d is no element type", (int)element);
    REQUIRE(rank <= GRAFT_MAX_RANK, "a tensor has %zu axes, and graft's have at most %d", rank,
            GRAFT_MAX_RANK);
    *t = (graft_tensor){dtype, .shape.rank = (int)rank};
    for (size_t i = 0; i < rank; i++) {
        REQUIRE(dims[i] >= 0, "axis %zu of a tensor has the size %" PRId64, i, dims[i]);
        REQUIRE(!__builtin_mul_overflow(bytes, dims[i], &bytes), "a tensor's size overflows");
        t->shape.dims[i] = dims[i];
    }
    return NULL;
}

static OrtStatus *CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                         ONNXTensorElementDataType element, OrtValue **out) {
    graft_tensor tensor;
    TRY(outline(dims, rank, element, &tensor));
    return allocate(allocator, tensor, out);
}

static OrtStatus *CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                           size_t size, const int64_t *dims,
                                                           size_t rank,
                                                           ONNXTensorElementDataType element,
                                                           OrtValue **out) {
    graft_tensor tensor;
    TRY(outline(dims, rank, element, &tensor));
    TRY(require_whole_bytes(tensor.dtype));
    REQUIRE(tensor.dtype != GRAFT_STRING, "a tensor of strings cannot lie in the caller's memory");
    size_t bytes = graft_tensor_bytes(&tensor);
    REQUIRE(bytes <= size, "the tensor needs %zu bytes, and its buffer has %zu", bytes, size);
    REQUIRE(data || !bytes, "the tensor's buffer is NULL");
    tensor.data = data;
    return ort_value_wrap(tensor, deleter, out);
}

static OrtStatus *CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *info, void *data, size_t size,
                                                 const int64_t *dims, size_t rank,
                                                 ONNXTensorElementDataType element,
                                                 OrtValue **out) {
    TRY(ort_require_cpu(info));
    return CreateTensorWithDataAndDeleterAsOrtValue(NULL, data, size, dims, rank, element, out);
}

static OrtStatus *require_plain(const OrtValue *value) {
    REQUIRE(value && ort_is_plain(value->tensor.dtype), "the value is not a tensor of numbers");
    return NULL;
}

/* Some bindings ask this of every tensor. What a tensor of strings gives is of no use to them. */
static OrtStatus *GetTensorMutableData(OrtValue *value, void **out) {
    if (!value || value->tensor.dtype != GRAFT_STRING) TRY(require_plain(value));
    *out = value->tensor.data;
    return NULL;
}

static OrtStatus *GetTensorSizeInBytes(const OrtValue *value, size_t *out) {
    TRY(require_plain(value));
    *out = graft_tensor_bytes(&value->tensor);
    return NULL;
}

static OrtStatus *GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                            ONNXTensorElementDataType *element,
                                                            const int64_t **dims, size_t *rank) {
    const graft_tensor *t = &value->tensor;
    REQUIRE(t->dtype != GRAFT_UNDEFINED && !is_container(t), "the value is not a tensor");
    *element = (ONNXTensorElementDataType)t->dtype;
    *dims = t->shape.rank ? t->shape.dims : NULL;
    *rank = (size_t)t->shape.rank;
    return NULL;
}

static OrtStatus *TensorAt(OrtValue *value, const int64_t *place, size_t rank, void **out) {
    TRY(require_plain(value));
    const graft_tensor *t = &value->tensor;
    REQUIRE(rank == (size_t)t->shape.rank, "%zu indices for %d axes", rank, t->shape.rank);
    int64_t offset = 0;
    for (size_t i = 0; i < rank; i++) {
        REQUIRE(place[i] >= 0 && place[i] < t->shape.dims[i],
                "the index %" PRId64 " is outside axis %zu", place[i], i);
        offset = offset * t->shape.dims[i] + place[i];
    }
    *out = (char *)t->data + (size_t)offset * graft_dtype_size(t->dtype);
    return NULL;
}

static OrtStatus *CopyTensors(const OrtEnv *env, const OrtValue *const *from, OrtValue *const *to,
                              OrtSyncStream *stream, size_t count) {
    (void)env, (void)stream;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = 0, capacity = 0;
        TRY(GetTensorSizeInBytes(from[i], &bytes));
        TRY(GetTensorSizeInBytes(to[i], &capacity));
        REQUIRE(bytes == capacity, "tensor %zu has %zu bytes, and its copy %zu", i, bytes,
                capacity);
        if (bytes) memmove(to[i]->tensor.data, from[i]->tensor.data, bytes);
    }
    return NULL;
}

GETTER(HasValue, const OrtValue *value, int, value->tensor.dtype != GRAFT_UNDEFINED)
GETTER(IsSparseTensor, const OrtValue *value, int, ((void)value, 0))
GETTER(GetTensorMemoryInfo, const OrtValue *value, const OrtMemoryInfo *,
       ((void)value, &ort_cpu_memory))

/* ---- Sequences and maps ---- */

static bool is_key(graft_dtype dtype) { return dtype == GRAFT_I64 || dtype == GRAFT_STRING; }

static OrtStatus *CreateValue(const OrtValue *const *items, size_t count, ONNXType kind,
                              OrtValue **out) {
    REQUIRE(kind == ONNX_TYPE_SEQUENCE || kind == ONNX_TYPE_MAP,
            "CreateValue makes only sequences and maps");
    for (size_t i = 0; i < count; i++) {
        REQUIRE(items[i] && items[i]->tensor.dtype != GRAFT_UNDEFINED, "element %zu is empty", i);
        REQUIRE(kind == ONNX_TYPE_MAP || items[i]->tensor.dtype == items[0]->tensor.dtype,
                "the elements of a sequence differ in type");
        REQUIRE(items[i]->tensor.dtype != GRAFT_SEQUENCE, "element %zu is itself a sequence", i);
    }
    REQUIRE(kind == ONNX_TYPE_SEQUENCE ||
                (count == 2 && is_key(items[0]->tensor.dtype) &&
                 graft_tensor_count(&items[0]->tensor) == graft_tensor_count(&items[1]->tensor)),
            "a map is made of a tensor of keys, int64 or strings, and one of as many values");
    graft_tensor whole = {
        kind == ONNX_TYPE_MAP ? GRAFT_MAP : GRAFT_SEQUENCE, {1, {(int64_t)count}}, (void *)items};
    return ort_value_copy(&whole, out);
}

static OrtStatus *GetValueCount(const OrtValue *value, size_t *out) {
    REQUIRE(is_container(&value->tensor), "the value is neither a sequence nor a map");
    *out = graft_tensor_count(&value->tensor);
    return NULL;
}

static OrtStatus *GetValue(const OrtValue *value, int index, OrtAllocator *allocator,
                           OrtValue **out) {
    (void)allocator;
    size_t count = 0;
    TRY(GetValueCount(value, &count));
    REQUIRE(index >= 0 && (size_t)index < count, "there is no element %d of %zu", index, count);
    return ort_value_copy(((const graft_tensor *const *)value->tensor.data)[index], out);
}

void ort_serve_value(OrtApi *api) {
    SERVE(CreateTensorAsOrtValue);
    SERVE(CreateTensorWithDataAsOrtValue);
    SERVE(CreateTensorWithDataAndDeleterAsOrtValue);
    SERVE(GetTensorMutableData);
    SERVE_AS(GetTensorData, GetTensorMutableData);
    SERVE(GetTensorSizeInBytes);
    SERVE(GetTensorElementTypeAndShapeDataReference);
    SERVE(TensorAt);
    SERVE(CopyTensors);
    SERVE(HasValue);
    SERVE(IsSparseTensor);
    SERVE(GetTensorMemoryInfo);
    SERVE(CreateValue);
    SERVE(GetValueCount);
    SERVE(GetValue);
    api->ReleaseValue = ort_value_release;
}
