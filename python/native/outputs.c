/* Where a run's outputs go: into the caller's arrays, or into new ones. A new array is a copy,
 * unless the output was large the last time; then the runner is offered memory to compute it in. */
#include "native.h"

enum { LEAST_OFFER = 1 << 16, ALIGNMENT = 64 };

static bool bind_to_caller(const native_outputs *call) {
    PyObject *key, *array;
    for (Py_ssize_t position = 0; PyDict_Next(call->out, &position, &key, &array);) {
        size_t index = PyLong_AsSize_t(key), size;
        const graft_info *info = graft_model_output(call->model, index);
        void *data;
        graft_error error;
        if (!info) return PyErr_Format(PyExc_IndexError, "no output %zu", index);
        if (!native_output_buffer(array, info, &data, &size) ||
            !native_check(graft_runner_bind_output(call->runner, index, data, size, &error),
                          &error))
            return false;
    }
    return true;
}

/* Borrowed. `dict` may be NULL or None. */
static PyObject *find(PyObject *dict, PyObject *key) {
    return dict && dict != Py_None ? PyDict_GetItem(dict, key) : NULL;
}

/* With a little to spare, for an output that grows from run to run. */
static bool offer(native_outputs *call, PyObject *key, size_t index) {
    size_t size = call->guesses[index] + call->guesses[index] / 16;
    if (!call->offers && !(call->offers = PyDict_New())) return false;
    PyObject *block = PyObject_CallFunction(imports.empty, "nO", (Py_ssize_t)(size + ALIGNMENT),
                                            PyTuple_GetItem(imports.dtypes, GRAFT_U8));
    Py_buffer view;
    bool ok = block && PyDict_SetItem(call->offers, key, block) == 0 &&
              PyObject_GetBuffer(block, &view, PyBUF_WRITABLE) == 0;
    Py_XDECREF(block);
    if (!ok) return false;
    char *start = (char *)view.buf + -(uintptr_t)view.buf % ALIGNMENT;
    PyBuffer_Release(&view);
    graft_error error;
    return native_check(graft_runner_offer_output(call->runner, index, start, size, &error),
                        &error);
}

/* Those that are wanted, and those that the caller has arrays for. */
static bool select_outputs(const native_outputs *call) {
    Py_ssize_t count = PyList_Size(call->indices), position = 0;
    Py_ssize_t bound = call->out == Py_None ? 0 : PyDict_Size(call->out);
    size_t *indices = PyMem_Calloc((size_t)(count + bound), sizeof *indices);
    if (!indices) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++)
        indices[i] = PyLong_AsSize_t(PyList_GetItem(call->indices, i));
    for (PyObject *key; bound && PyDict_Next(call->out, &position, &key, NULL);)
        indices[count++] = PyLong_AsSize_t(key);
    graft_error error;
    graft_status status = graft_runner_select_outputs(call->runner, indices, (size_t)count, &error);
    PyMem_Free(indices);
    return native_check(status, &error);
}

bool native_bind_outputs(native_outputs *call) {
    size_t count = graft_model_output_count(call->model);
    for (Py_ssize_t i = 0; i < PyList_Size(call->indices); i++) {
        PyObject *key = PyList_GetItem(call->indices, i);
        size_t index = PyLong_AsSize_t(key);
        if (index >= count) return PyErr_Format(PyExc_IndexError, "no output %zu", index);
        if (call->guesses[index] >= LEAST_OFFER && !find(call->out, key) &&
            !offer(call, key, index))
            return false;
    }
    return bind_to_caller(call) && select_outputs(call);
}

/* A view of the block if the tensor lies in it and fills most of it; else a copy. */
static PyObject *view_or_copy(PyObject *block, const graft_tensor *tensor) {
    Py_buffer view;
    if (PyObject_GetBuffer(block, &view, PyBUF_SIMPLE) < 0) return NULL;
    size_t offset = (uintptr_t)tensor->data - (uintptr_t)view.buf, size = (size_t)view.len;
    PyBuffer_Release(&view);
    return offset < ALIGNMENT && graft_tensor_bytes(tensor) >= size / 2
               ? native_view_of(block, offset, tensor)
               : native_copy(tensor);
}

static bool came_earlier(PyObject *indices, Py_ssize_t place, size_t index) {
    while (place-- > 0)
        if (PyLong_AsSize_t(PyList_GetItem(indices, place)) == index) return true;
    return false;
}

static PyObject *take(native_outputs *call, Py_ssize_t place) {
    PyObject *key = PyList_GetItem(call->indices, place);
    size_t index = PyLong_AsSize_t(key);
    const graft_tensor *tensor = graft_runner_output(call->runner, index);
    PyObject *given = find(call->out, key), *block = find(call->offers, key);
    if (given) return native_view_of(given, 0, tensor);
    bool plain = tensor->dtype != GRAFT_STRING && tensor->dtype < GRAFT_SEQUENCE;
    call->guesses[index] = plain ? graft_tensor_bytes(tensor) : 0;
    return block && !came_earlier(call->indices, place, index) ? view_or_copy(block, tensor)
                                                               : native_copy(tensor);
}

PyObject *native_take_outputs(native_outputs *call) {
    Py_ssize_t count = PyList_Size(call->indices);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *value = take(call, i);
        if (!value || PyList_SetItem(list, i, value) < 0) Py_CLEAR(list);
    }
    return list;
}

void native_unbind_outputs(native_outputs *call) {
    if (call->out == Py_None && !call->offers) return;
    for (size_t i = 0; graft_model_output(call->model, i); i++)
        (void)graft_runner_bind_output(call->runner, i, NULL, 0, NULL);
    Py_CLEAR(call->offers);
}
