/* Python values to tensors and back. Dense arrays of numpy's own types are handled here; all else
 * passes through graft._values as (element type, shape, payload). */
#include "native.h"

/* Below this, a copy is over sooner than another thread could use the GIL. */
enum { LONG_COPY_BYTES = 1 << 18 };

static bool is_container(graft_dtype dtype) { return dtype >= GRAFT_SEQUENCE; }

/* Borrowed. NULL unless numpy itself has the type. */
static PyObject *plain_dtype(graft_dtype dtype) {
    if ((Py_ssize_t)dtype >= PyTuple_Size(imports.dtypes)) return NULL;
    PyObject *found = PyTuple_GetItem(imports.dtypes, dtype);
    return found == Py_None ? NULL : found;
}

/* An array's memory stays in place for as long as we hold the array. */
static bool array_memory(PyObject *array, graft_tensor *tensor) {
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_ND) < 0) return false;
    bool usable = view.ndim <= GRAFT_MAX_RANK && (uintptr_t)view.buf % (size_t)view.itemsize == 0;
    if (usable) {
        tensor->data = view.buf;
        tensor->shape.rank = view.ndim;
        for (int i = 0; i < view.ndim; i++) tensor->shape.dims[i] = view.shape[i];
    }
    PyBuffer_Release(&view);
    return usable;
}

/* False, with no exception, unless `value` can be read in place as `dtype`. */
static bool view_in_place(PyObject *value, graft_dtype dtype, graft_tensor *tensor) {
    PyObject *wanted = plain_dtype(dtype);
    if (!wanted || (PyObject *)Py_TYPE(value) != imports.ndarray) return false;
    PyObject *actual = PyObject_GetAttr(value, imports.dtype_attribute);
    bool same = actual && PyObject_RichCompareBool(actual, wanted, Py_EQ) == 1;
    Py_XDECREF(actual);
    tensor->dtype = dtype;
    if (same && array_memory(value, tensor)) return true;
    PyErr_Clear();
    return false;
}

/* Gives our reference to the list. */
static bool hand_over(PyObject *keep, PyObject *object) {
    bool kept = object && PyList_Append(keep, object) == 0;
    Py_XDECREF(object);
    return kept;
}

static void *allocate(PyObject *keep, size_t count, size_t size) {
    PyObject *block = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)((count + 1) * size));
    return hand_over(keep, block) ? PyByteArray_AsString(block) : NULL;
}

static bool view_strings(PyObject *list, PyObject *keep, graft_tensor *tensor) {
    Py_ssize_t count = PyList_Size(list);
    graft_string *strings = tensor->data = allocate(keep, (size_t)count, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        PyObject *text = PyList_GetItem(list, i);
        Py_ssize_t len = PyBytes_Check(text) ? PyBytes_Size(text) : -1;
        const char *data = len < 0 ? PyUnicode_AsUTF8AndSize(text, &len) : PyBytes_AsString(text);
        if (!data) return false;
        strings[i] = (graft_string){data, (size_t)len};
    }
    return strings != NULL;
}

/* NOLINTBEGIN(misc-no-recursion): containers nest, within Python's limit on recursion */
static bool view_encoded(PyObject *encoded, PyObject *keep, graft_tensor *tensor);

static bool view_items(PyObject *list, PyObject *keep, graft_tensor *tensor) {
    size_t count = (size_t)PyList_Size(list);
    graft_tensor *items = allocate(keep, count, sizeof *items);
    const graft_tensor **pointers = items ? allocate(keep, count, sizeof(void *)) : NULL;
    for (size_t i = 0; pointers && i < count; i++) {
        if (!view_encoded(PyList_GetItem(list, (Py_ssize_t)i), keep, &items[i])) return false;
        pointers[i] = &items[i];
    }
    tensor->data = (void *)pointers;
    return pointers != NULL;
}

static bool view_encoded(PyObject *encoded, PyObject *keep, graft_tensor *tensor) {
    int dtype;
    PyObject *shape, *payload;
    if (!PyArg_ParseTuple(encoded, "iOO", &dtype, &shape, &payload)) return false;
    tensor->dtype = (graft_dtype)dtype;
    if (dtype != GRAFT_STRING && !is_container(tensor->dtype)) return array_memory(payload, tensor);
    tensor->shape.rank = (int)PyTuple_Size(shape);
    for (int i = 0; i < tensor->shape.rank; i++)
        tensor->shape.dims[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    if (dtype == GRAFT_STRING) return view_strings(payload, keep, tensor);
    return view_items(payload, keep, tensor);
}

bool native_view(PyObject *name, PyObject *value, PyObject *declared, PyObject *keep,
                 graft_tensor *tensor) {
    PyObject *type = Py_None;
    if (declared) {
        graft_dtype dtype = (graft_dtype)PyLong_AsLong(PyTuple_GetItem(declared, 0));
        if (view_in_place(value, dtype, tensor)) return true;
        type = PyTuple_GetItem(declared, 1);
    }
    PyObject *encoded = PyObject_CallFunctionObjArgs(imports.encode, name, value, type, NULL);
    return hand_over(keep, encoded) && view_encoded(encoded, keep, tensor);
}

PyObject *native_shape(const graft_shape *shape) {
    PyObject *dims = PyTuple_New(shape->rank);
    for (int i = 0; dims && i < shape->rank; i++) {
        PyObject *dim = PyLong_FromLongLong(shape->dims[i]);
        if (!dim || PyTuple_SetItem(dims, i, dim) < 0) Py_CLEAR(dims);
    }
    return dims;
}

static PyObject *copy_array(const graft_tensor *tensor, PyObject *shape, PyObject *dtype) {
    PyObject *array = PyObject_CallFunctionObjArgs(imports.empty, shape, dtype, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    PyThreadState *state = view.len >= LONG_COPY_BYTES ? PyEval_SaveThread() : NULL;
    if (view.len > 0) memcpy(view.buf, tensor->data, (size_t)view.len);
    if (state) PyEval_RestoreThread(state);
    PyBuffer_Release(&view);
    return array;
}

static PyObject *copy_scalar(const graft_tensor *tensor, Py_ssize_t index) {
    if (tensor->dtype == GRAFT_F32) return PyFloat_FromDouble(((float *)tensor->data)[index]);
    if (tensor->dtype == GRAFT_I64) return PyLong_FromLongLong(((int64_t *)tensor->data)[index]);
    graft_string string = ((const graft_string *)tensor->data)[index];
    return PyUnicode_DecodeUTF8(string.data, (Py_ssize_t)string.len, "surrogateescape");
}

/* Whether it is a map like those of which ZipMap makes one for each row. */
static bool maps_labels_to_scores(const graft_tensor *tensor) {
    const graft_tensor *const *pair = tensor->data;
    return tensor->dtype == GRAFT_MAP && pair[1]->dtype == GRAFT_F32 && pair[1]->shape.rank == 1 &&
           (pair[0]->dtype == GRAFT_I64 || pair[0]->dtype == GRAFT_STRING) &&
           pair[0]->shape.rank == 1 && pair[0]->shape.dims[0] == pair[1]->shape.dims[0];
}

/* The labels that a run of maps share. */
typedef struct labels {
    const graft_tensor *tensor;
    PyObject *list;
} labels;

static PyObject *copy_list(const graft_tensor *tensor);

static PyObject *copy_scores(const graft_tensor *map, labels *keys) {
    const graft_tensor *const *pair = map->data;
    if (keys->tensor != pair[0]) {
        Py_XDECREF(keys->list);
        *keys = (labels){pair[0], copy_list(pair[0])};
    }
    PyObject *dict = keys->list ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; dict && i < pair[0]->shape.dims[0]; i++) {
        PyObject *score = copy_scalar(pair[1], i);
        if (!score || PyDict_SetItem(dict, PyList_GetItem(keys->list, i), score) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(score);
    }
    return dict;
}

static PyObject *copy_element(const graft_tensor *tensor, Py_ssize_t index, labels *keys) {
    if (!is_container(tensor->dtype)) return copy_scalar(tensor, index);
    const graft_tensor *item = ((const graft_tensor *const *)tensor->data)[index];
    return maps_labels_to_scores(item) ? copy_scores(item, keys) : native_copy(item);
}

static PyObject *copy_list(const graft_tensor *tensor) {
    Py_ssize_t count = (Py_ssize_t)graft_tensor_count(tensor);
    PyObject *list = PyList_New(count);
    labels keys = {0};
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *element = copy_element(tensor, i, &keys);
        if (!element || PyList_SetItem(list, i, element) < 0) Py_CLEAR(list);
    }
    Py_XDECREF(keys.list);
    return list;
}

static PyObject *copy_payload(const graft_tensor *tensor) {
    if (tensor->dtype == GRAFT_STRING || is_container(tensor->dtype)) return copy_list(tensor);
    return PyByteArray_FromStringAndSize(tensor->data, (Py_ssize_t)graft_tensor_bytes(tensor));
}

static PyObject *copy_decoded(const graft_tensor *tensor, PyObject *shape) {
    if (Py_EnterRecursiveCall(" in a model's output")) return NULL;
    PyObject *payload = copy_payload(tensor);
    Py_LeaveRecursiveCall();
    if (!payload) return NULL;
    return PyObject_CallFunction(imports.decode, "iON", (int)tensor->dtype, shape, payload);
}

PyObject *native_copy(const graft_tensor *tensor) {
    PyObject *shape = native_shape(&tensor->shape);
    if (!shape) return NULL;
    PyObject *dtype = plain_dtype(tensor->dtype);
    PyObject *value = dtype ? copy_array(tensor, shape, dtype) : copy_decoded(tensor, shape);
    Py_DECREF(shape);
    return value;
}
/* NOLINTEND(misc-no-recursion) */

bool native_output_buffer(PyObject *array, const graft_info *output, void **data, size_t *size) {
    graft_tensor buffer;
    if (!view_in_place(array, output->dtype, &buffer)) {
        PyErr_Format(PyExc_TypeError, "out['%s'] must be a dense numpy array of %s", output->name,
                     graft_dtype_name(output->dtype));
        return false;
    }
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) return false;
    *data = view.buf;
    *size = (size_t)view.len;
    PyBuffer_Release(&view);
    return true;
}

PyObject *native_view_of(PyObject *array, size_t offset, const graft_tensor *tensor) {
    PyObject *dtype = plain_dtype(tensor->dtype);
    if (!dtype) return native_copy(tensor);
    return PyObject_CallFunction(imports.ndarray, "NOOn", native_shape(&tensor->shape), dtype,
                                 array, (Py_ssize_t)offset);
}
