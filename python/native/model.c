/* graft._native.Model: a model, and a runner for each call that is under way at once. */
#include "native.h"

enum { MAX_IDLE_RUNNERS = 256 };

typedef struct model {
    PyObject ob_base;
    graft_model *handle;
    PyObject *source;   /* bytes that the model may borrow */
    PyObject *declared; /* input name -> (element type, ONNX type) */
    size_t *guesses;    /* for native_outputs */
    size_t idle_count;  /* the GIL guards the runners */
    graft_runner *idle[MAX_IDLE_RUNNERS];
} model;

/* ---- Opening and closing ---- */

static bool open_handle(model *self, graft_env *env, bool is_path) {
    char *bytes;
    Py_ssize_t size = 0; /* without it, a zero byte in a path is an error */
    if (PyBytes_AsStringAndSize(self->source, &bytes, is_path ? NULL : &size) < 0) return false;
    graft_error error;
    PyThreadState *state = PyEval_SaveThread();
    graft_status status =
        is_path ? graft_model_open(env, bytes, &self->handle, &error)
                : graft_model_open_memory(env, bytes, (size_t)size, &self->handle, &error);
    PyEval_RestoreThread(state);
    return native_check(status, &error);
}

static bool index_inputs(model *self) {
    bool ok = (self->declared = PyDict_New()) != NULL;
    const graft_info *info;
    for (size_t i = 0; ok && (info = graft_model_input(self->handle, i)); i++) {
        PyObject *name = native_text(info->name);
        PyObject *types = name ? Py_BuildValue("(is)", (int)info->dtype, info->type) : NULL;
        ok = types && PyDict_SetItem(self->declared, name, types) == 0;
        Py_XDECREF(types);
        Py_XDECREF(name);
    }
    return ok;
}

static bool start_guessing(model *self) {
    self->guesses = PyMem_Calloc(graft_model_output_count(self->handle), sizeof(size_t));
    return self->guesses || PyErr_NoMemory();
}

static PyObject *model_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)keywords;
    PyObject *source, *options, *plugins;
    int is_path;
    if (!PyArg_ParseTuple(args, "SpOO", &source, &is_path, &options, &plugins)) return NULL;
    graft_env *env = native_env(options, plugins);
    if (!env) return NULL;
    model *self = (model *)PyType_GenericAlloc(type, 0);
    if (self) {
        self->source = Py_NewRef(source);
        if (!open_handle(self, env, is_path) || !index_inputs(self) || !start_guessing(self))
            Py_CLEAR(self);
    }
    graft_env_free(env);
    return (PyObject *)self;
}

static void free_idle_runners(model *self) {
    while (self->idle_count > 0) graft_runner_free(self->idle[--self->idle_count]);
}

static void model_dealloc(PyObject *object) {
    model *self = (model *)object;
    PyTypeObject *type = Py_TYPE(object);
    free_idle_runners(self);
    if (self->handle) graft_model_free(self->handle);
    PyMem_Free(self->guesses);
    Py_XDECREF(self->declared);
    Py_XDECREF(self->source);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *model_trim(PyObject *object, PyObject *unused) {
    (void)unused;
    free_idle_runners((model *)object);
    Py_RETURN_NONE;
}

/* ---- What the model declares ---- */

/* Takes our reference to `item`. On failure it releases the list and leaves NULL. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *describe_shape(const graft_info *info) {
    if (info->shape.rank < 0) Py_RETURN_NONE;
    PyObject *dims = PyList_New(0);
    for (int i = 0; dims && i < info->shape.rank; i++) {
        int64_t dim = info->shape.dims[i];
        append(&dims, dim < 0 ? native_text(info->dim_names[i]) : PyLong_FromLongLong(dim));
    }
    return dims;
}

static PyObject *describe(PyObject *object, const graft_info *get(const graft_model *, size_t)) {
    PyObject *list = PyList_New(0);
    const graft_info *info;
    for (size_t i = 0; list && (info = get(((model *)object)->handle, i)); i++)
        append(&list,
               Py_BuildValue("(NsN)", native_text(info->name), info->type, describe_shape(info)));
    return list;
}

static PyObject *model_inputs(PyObject *object, PyObject *unused) {
    (void)unused;
    return describe(object, graft_model_input);
}

static PyObject *model_outputs(PyObject *object, PyObject *unused) {
    (void)unused;
    return describe(object, graft_model_output);
}

static PyObject *model_initializers(PyObject *object, PyObject *unused) {
    (void)unused;
    return describe(object, graft_model_initializer);
}

static PyObject *model_property(PyObject *object, PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    return text ? native_text(graft_model_property(((model *)object)->handle, text)) : NULL;
}

static PyObject *model_metadata(PyObject *object, PyObject *unused) {
    (void)unused;
    PyObject *list = PyList_New(0);
    const char *key, *value;
    for (size_t i = 0; list && graft_model_metadata(((model *)object)->handle, i, &key, &value);
         i++)
        append(&list, Py_BuildValue("(NN)", native_text(key), native_text(value)));
    return list;
}

/* ---- Running ---- */

static graft_runner *take_runner(model *self) {
    if (self->idle_count > 0) return self->idle[--self->idle_count];
    graft_runner *runner;
    graft_error error;
    return native_check(graft_runner_create(self->handle, &runner, &error), &error) ? runner : NULL;
}

static void return_runner(model *self, graft_runner *runner) {
    if (self->idle_count < MAX_IDLE_RUNNERS)
        self->idle[self->idle_count++] = runner;
    else
        graft_runner_free(runner);
}

/* Counts in `*count` the inputs that it has set, even when it fails. */
static bool set_inputs(model *self, graft_runner *runner, PyObject *feed, PyObject *keep,
                       size_t *count) {
    PyObject *name, *value;
    for (Py_ssize_t position = 0; PyDict_Next(feed, &position, &name, &value); ++*count) {
        graft_tensor tensor;
        graft_error error;
        if (!PyUnicode_Check(name)) {
            PyErr_Format(PyExc_TypeError, "an input's name must be a str, not %R", name);
            return false;
        }
        const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
        if (!text || !native_view(name, value, PyDict_GetItem(self->declared, name), keep, &tensor))
            return false;
        if (!native_check(graft_runner_set_input(runner, text, &tensor, &error), &error))
            return false;
    }
    return true;
}

/* The next call must not find this one's inputs in place of those that it leaves out. */
static void unset_inputs(graft_runner *runner, PyObject *feed, size_t count) {
    PyObject *name;
    for (Py_ssize_t position = 0; count > 0 && PyDict_Next(feed, &position, &name, NULL); count--)
        (void)graft_runner_set_input(runner, PyUnicode_AsUTF8AndSize(name, NULL), NULL, NULL);
}

static PyObject *run(model *self, PyObject *feed, PyObject *indices, double timeout, PyObject *out,
                     const graft_flag *stop) {
    PyObject *keep = PyList_New(0), *outputs = NULL;
    graft_runner *runner = keep ? take_runner(self) : NULL;
    if (runner) {
        size_t count = 0;
        graft_runner_set_deadline(runner, timeout);
        graft_runner_watch(runner, stop);
        native_outputs wanted = {self->handle, runner, indices, out, self->guesses, NULL};
        if (set_inputs(self, runner, feed, keep, &count) && native_bind_outputs(&wanted) &&
            native_run(runner))
            outputs = native_take_outputs(&wanted);
        native_unbind_outputs(&wanted);
        unset_inputs(runner, feed, count);
        return_runner(self, runner);
    }
    Py_XDECREF(keep);
    return outputs;
}

static PyObject *model_run(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    if (count != 5)
        return PyErr_Format(PyExc_TypeError, "run takes feed, indices, timeout, out and stop");
    double timeout = PyFloat_AsDouble(args[2]);
    const graft_flag *stop = native_flag(args[4]);
    if (PyErr_Occurred()) return NULL;
    /* Our own dict holds the arrays, whatever other threads do to the caller's. */
    PyObject *feed = PyDict_CheckExact(args[0])
                         ? PyDict_Copy(args[0])
                         : PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, args[0], NULL);
    PyObject *outputs = feed ? run((model *)object, feed, args[1], timeout, args[3], stop) : NULL;
    Py_XDECREF(feed);
    return outputs;
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))model_run, METH_FASTCALL, NULL},
    {"inputs", model_inputs, METH_NOARGS, NULL},
    {"outputs", model_outputs, METH_NOARGS, NULL},
    {"initializers", model_initializers, METH_NOARGS, NULL},
    {"property", model_property, METH_O, NULL},
    {"metadata", model_metadata, METH_NOARGS, NULL},
    {"trim", model_trim, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)model_new},
    {Py_tp_dealloc, (void *)model_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec native_model_spec = {"graft._native.Model", sizeof(model), 0, Py_TPFLAGS_DEFAULT,
                                 slots};
