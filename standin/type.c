/* Descriptions of types. ONNX Runtime has five kinds of them, and here one struct is all five. */
#include "layer.h"

typedef struct OrtTensorTypeAndShapeInfo type;

struct OrtTensorTypeAndShapeInfo {
    ONNXType kind;
    ONNXTensorElementDataType element; /* of a map, that of its keys */
    graft_shape shape;
    char *names[GRAFT_MAX_RANK];
    type *inner;
};

static void release(type *t) {
    while (t) {
        type *inner = t->inner;
        for (int i = 0; i < GRAFT_MAX_RANK; i++) free(t->names[i]);
        free(t);
        t = inner;
    }
}

/* Hands over a type whose making ended with `status`. */
static OrtStatus *deliver(OrtStatus *status, type *t, void *out) {
    if (status) release(t);
    if (!status) memcpy(out, &t, sizeof t);
    return status;
}

static OrtStatus *append(type **place, ONNXType kind, graft_dtype element) {
    TRY(NEW(*place));
    **place = (type){kind, (ONNXTensorElementDataType)element, .shape.rank = -1};
    return NULL;
}

static OrtStatus *set_names(type *t, const char *const *names, size_t count) {
    REQUIRE(count <= GRAFT_MAX_RANK, "graft's tensors have at most %d axes", GRAFT_MAX_RANK);
    for (size_t i = 0; i < count; i++) {
        free(t->names[i]);
        t->names[i] = NULL;
        if (names[i]) TRY(KEEP(t->names[i], strdup(names[i])));
    }
    return NULL;
}

/* ---- From ONNX's spelling ---- */

static graft_dtype parse_element(const char *text) {
    size_t length = strcspn(text, ",)");
    for (int code = 1; code < GRAFT_SEQUENCE; code++) {
        const char *name = code == GRAFT_F32   ? "float"
                           : code == GRAFT_F64 ? "double"
                                               : graft_dtype_name((graft_dtype)code);
        if (strlen(name) == length && strncmp(name, text, length) == 0) return (graft_dtype)code;
    }
    return GRAFT_UNDEFINED;
}

static bool skip(const char **text, const char *prefix) {
    if (strncmp(*text, prefix, strlen(prefix)) != 0) return false;
    *text += strlen(prefix);
    return true;
}

static OrtStatus *parse(const char *text, type **place) {
    for (;; place = &(*place)->inner) {
        if (skip(&text, "seq(")) {
            TRY(append(place, ONNX_TYPE_SEQUENCE, GRAFT_UNDEFINED));
        } else if (skip(&text, "optional(")) {
            TRY(append(place, ONNX_TYPE_OPTIONAL, GRAFT_UNDEFINED));
        } else if (skip(&text, "map(")) {
            TRY(append(place, ONNX_TYPE_MAP, parse_element(text)));
            text += strcspn(text, ",");
            text += strspn(text, ", ");
        } else {
            skip(&text, "tensor(");
            return append(place, ONNX_TYPE_TENSOR, parse_element(text));
        }
    }
}

static OrtStatus *declare(const graft_info *info, const OrtKeyValuePairs *sizes, type **place) {
    TRY(parse(info->type, place));
    type *t = *place;
    if (t->kind != ONNX_TYPE_TENSOR) return NULL;
    const char *names[GRAFT_MAX_RANK] = {0};
    t->shape = info->shape;
    for (int i = 0; i < t->shape.rank; i++) {
        const char *size = info->dim_names[i] ? ort_pairs_get(sizes, info->dim_names[i]) : NULL;
        if (size)
            t->shape.dims[i] = strtoll(size, NULL, 10);
        else
            names[i] = info->dim_names[i];
    }
    return set_names(t, names, GRAFT_MAX_RANK);
}

OrtStatus *ort_declared_type(const graft_info *info, const OrtKeyValuePairs *sizes,
                             OrtTypeInfo **out) {
    type *t = NULL;
    OrtStatus *status = declare(info, sizes, &t);
    return deliver(status, t, out);
}

/* ---- From a value ---- */

static ONNXType kind_of(const graft_tensor *tensor) {
    return tensor->dtype == GRAFT_UNDEFINED  ? ONNX_TYPE_UNKNOWN
           : tensor->dtype == GRAFT_SEQUENCE ? ONNX_TYPE_SEQUENCE
           : tensor->dtype == GRAFT_MAP      ? ONNX_TYPE_MAP
                                             : ONNX_TYPE_TENSOR;
}

static OrtStatus *describe(const graft_tensor *tensor, type **place) {
    for (; tensor->dtype >= GRAFT_SEQUENCE; place = &(*place)->inner) {
        const graft_tensor *const *items = tensor->data;
        bool is_map = tensor->dtype == GRAFT_MAP;
        TRY(append(place, kind_of(tensor), is_map ? items[0]->dtype : GRAFT_UNDEFINED));
        if (!tensor->shape.dims[0])
            return append(&(*place)->inner, ONNX_TYPE_TENSOR, GRAFT_UNDEFINED);
        tensor = items[is_map];
    }
    return append(place, kind_of(tensor), tensor->dtype);
}

static OrtStatus *GetTypeInfo(const OrtValue *value, OrtTypeInfo **out) {
    type *t = NULL;
    OrtStatus *status = describe(&value->tensor, &t);
    if (!status && t->kind == ONNX_TYPE_TENSOR) t->shape = value->tensor.shape;
    return deliver(status, t, out);
}

static OrtStatus *GetTensorTypeAndShape(const OrtValue *value, type **out) {
    REQUIRE(kind_of(&value->tensor) == ONNX_TYPE_TENSOR, "the value is not a tensor");
    return GetTypeInfo(value, (OrtTypeInfo **)out);
}

GETTER(GetValueType, const OrtValue *value, ONNXType, kind_of(&value->tensor))
GETTER(IsTensor, const OrtValue *value, int, kind_of(&value->tensor) == ONNX_TYPE_TENSOR)

/* ---- Reading and changing one ---- */

static size_t rank_of(const type *t) { return t->shape.rank < 0 ? 0 : (size_t)t->shape.rank; }

static size_t element_count(const type *t) {
    size_t count = 1;
    for (size_t i = 0; i < rank_of(t); i++) {
        if (t->shape.dims[i] < 0) return SIZE_MAX;
        count *= (size_t)t->shape.dims[i];
    }
    return count;
}

GETTER(get_kind, const type *t, ONNXType, t->kind)
GETTER(as_tensor, const type *t, const type *, t->kind == ONNX_TYPE_TENSOR ? t : NULL)
GETTER(as_sequence, const type *t, const type *, t->kind == ONNX_TYPE_SEQUENCE ? t : NULL)
GETTER(as_map, const type *t, const type *, t->kind == ONNX_TYPE_MAP ? t : NULL)
GETTER(as_optional, const type *t, const type *, t->kind == ONNX_TYPE_OPTIONAL ? t : NULL)
GETTER(GetTensorElementType, const type *t, ONNXTensorElementDataType, t->element)
GETTER(GetDimensionsCount, const type *t, size_t, rank_of(t))
GETTER(GetTensorShapeElementCount, const type *t, size_t, element_count(t))

static bool TensorTypeAndShape_HasShape(const type *t) { return t->shape.rank >= 0; }

static OrtStatus *GetDimensions(const type *t, int64_t *dims, size_t count) {
    for (size_t i = 0; i < count && i < rank_of(t); i++) dims[i] = t->shape.dims[i];
    return NULL;
}

static OrtStatus *GetSymbolicDimensions(const type *t, const char **names, size_t count) {
    for (size_t i = 0; i < count && i < rank_of(t); i++) names[i] = t->names[i] ? t->names[i] : "";
    return NULL;
}

static OrtStatus *GetDenotationFromTypeInfo(const OrtTypeInfo *t, const char **text,
                                            size_t *length) {
    (void)t;
    *text = "";
    *length = 0;
    return NULL;
}

/* Only outermost types have shapes. */
static OrtStatus *copy_inner(const type *t, OrtTypeInfo **out) {
    type *copy = NULL, **place = &copy;
    OrtStatus *status = NULL;
    while ((t = t->inner) && !(status = append(place, t->kind, (graft_dtype)t->element)))
        place = &(*place)->inner;
    return deliver(status, copy, out);
}

static OrtStatus *CreateTensorTypeAndShapeInfo(type **out) {
    return append(out, ONNX_TYPE_TENSOR, GRAFT_UNDEFINED);
}

static OrtStatus *SetTensorElementType(type *t, ONNXTensorElementDataType element) {
    t->element = element;
    return NULL;
}

static OrtStatus *SetDimensions(type *t, const int64_t *dims, size_t count) {
    REQUIRE(count <= GRAFT_MAX_RANK, "graft's tensors have at most %d axes", GRAFT_MAX_RANK);
    t->shape.rank = (int)count;
    for (size_t i = 0; i < count; i++) t->shape.dims[i] = dims[i];
    return NULL;
}

void ort_serve_type(OrtApi *api) {
    SERVE(GetTypeInfo);
    SERVE(GetTensorTypeAndShape);
    SERVE(GetValueType);
    SERVE(IsTensor);
    SERVE_AS(GetOnnxTypeFromTypeInfo, get_kind);
    SERVE_AS(CastTypeInfoToTensorInfo, as_tensor);
    SERVE_AS(CastTypeInfoToSequenceTypeInfo, as_sequence);
    SERVE_AS(CastTypeInfoToMapTypeInfo, as_map);
    SERVE_AS(CastTypeInfoToOptionalTypeInfo, as_optional);
    SERVE(GetTensorElementType);
    SERVE_AS(GetMapKeyType, GetTensorElementType);
    SERVE(GetDimensionsCount);
    SERVE(GetTensorShapeElementCount);
    SERVE(TensorTypeAndShape_HasShape);
    SERVE(GetDimensions);
    SERVE(GetSymbolicDimensions);
    SERVE(GetDenotationFromTypeInfo);
    SERVE_AS(GetSequenceElementType, copy_inner);
    SERVE_AS(GetMapValueType, copy_inner);
    SERVE_AS(GetOptionalContainedTypeInfo, copy_inner);
    SERVE(CreateTensorTypeAndShapeInfo);
    SERVE(SetTensorElementType);
    SERVE(SetDimensions);
    SERVE_AS(SetSymbolicDimensions, set_names);
    SERVE_AS(ReleaseTypeInfo, release);
    SERVE_AS(ReleaseTensorTypeAndShapeInfo, release);
    SERVE_AS(ReleaseSequenceTypeInfo, release);
    SERVE_AS(ReleaseMapTypeInfo, release);
}
