/* graft.Flag: ends the runs that watch it. */
#include "native.h"

typedef struct flag {
    PyObject ob_base;
    graft_flag *handle;
    bool is_set;
} flag;

PyObject *native_flag_type;

const graft_flag *native_flag(PyObject *object) {
    if (PyObject_TypeCheck(object, (PyTypeObject *)native_flag_type))
        return ((flag *)object)->handle;
    if (object != Py_None)
        PyErr_Format(PyExc_TypeError, "stop must be a graft.Flag, not %R", object);
    return NULL;
}

static PyObject *flag_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)keywords;
    flag *self = PyArg_ParseTuple(args, "") ? (flag *)PyType_GenericAlloc(type, 0) : NULL;
    graft_error error;
    if (self && !native_check(graft_flag_create(&self->handle, &error), &error)) Py_CLEAR(self);
    return (PyObject *)self;
}

static void flag_dealloc(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    graft_flag_free(((flag *)object)->handle);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *get_state(PyObject *object, void *unused) {
    (void)unused;
    return PyBool_FromLong(((flag *)object)->is_set);
}

static int set_state(PyObject *object, PyObject *value, void *unused) {
    (void)unused;
    flag *self = (flag *)object;
    int truth = value ? PyObject_IsTrue(value) : 0;
    if (truth < 0) return -1;
    self->is_set = truth;
    graft_flag_set(self->handle, self->is_set);
    return 0;
}

static PyGetSetDef attributes[] = {{"is_set", get_state, set_state, NULL, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "While `is_set` is true, every run given this as `stop` raises CancelledError."},
    {Py_tp_new, (void *)flag_new},
    {Py_tp_dealloc, (void *)flag_dealloc},
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec native_flag_spec = {"graft.Flag", sizeof(flag), 0, Py_TPFLAGS_DEFAULT, slots};
