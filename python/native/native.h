/* graft._native: the part of the Python package that a call's cost depends on. It keeps to
 * CPython's stable ABI and graft's public API. Every function here needs the GIL. */
#ifndef GRAFT_PYTHON_NATIVE_H
#define GRAFT_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <graft/graft.h>
#include <string.h>

/* Objects of the package's Python half, looked up once at import. */
typedef struct native_imports {
    PyObject *errors, *warning;                           /* graft.errors */
    PyObject *ndarray, *empty, *dtypes, *encode, *decode; /* graft._values */
    PyObject *dtype_attribute;                            /* the string "dtype" */
} native_imports;

extern native_imports imports;
extern PyType_Spec native_model_spec;

/* False if a Python exception is set, which it is from now on unless `status` is GRAFT_OK. */
bool native_check(graft_status status, const graft_error *error);

/* A str from text of a model or a message, which need not be valid UTF-8; None from NULL. */
PyObject *native_text(const char *text);

/* An env with (name, value) options and the plugins at a list of paths, all as bytes. */
graft_env *native_env(PyObject *options, PyObject *plugins);

/* ---- values.c ---- */

/* Views `value` as a tensor. `declared` is the input's (element type, ONNX type), or NULL. The view
 * lasts as long as `value` and whatever this adds to the list `keep`. */
bool native_view(PyObject *name, PyObject *value, PyObject *declared, PyObject *keep,
                 graft_tensor *tensor);

/* A Python value with its own copy of the data. */
PyObject *native_copy(const graft_tensor *tensor);

/* The memory of a dense, writable array of `dtype`, for as long as `array` lasts. */
bool native_output_buffer(PyObject *array, const graft_info *output, void **data, size_t *size);

/* A view of `array`, which holds the tensor's data from byte `offset` on. */
PyObject *native_view_of(PyObject *array, size_t offset, const graft_tensor *tensor);

PyObject *native_shape(const graft_shape *shape);

/* ---- outputs.c ---- */

/* The outputs of one call. */
typedef struct native_outputs {
    const graft_model *model;
    graft_runner *runner;
    PyObject *indices; /* a list of those that are wanted */
    PyObject *out;     /* None, or a dict from indices to the caller's arrays */
    size_t *guesses;   /* the bytes of each output when it was last taken */
    PyObject *offers;  /* NULL, or a dict from indices to new blocks of memory */
} native_outputs;

/* Before the run, after it if it succeeds, and at the end whatever happened. */
bool native_bind_outputs(native_outputs *call);
PyObject *native_take_outputs(native_outputs *call);
void native_unbind_outputs(native_outputs *call);

/* ---- flag.c ---- */

extern PyType_Spec native_flag_spec;
extern PyObject *native_flag_type;

/* The flag of a graft.Flag; NULL for None, and with an exception for anything else. */
const graft_flag *native_flag(PyObject *object);

/* ---- interrupt.c ---- */

bool native_interrupt_init(void);

/* Runs without the GIL. On the main thread, Ctrl-C ends the run. */
bool native_run(graft_runner *runner);

#endif
