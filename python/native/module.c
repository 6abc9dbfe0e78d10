/* The module itself, and what its functions share: errors, warnings and options. */
#include "native.h"

#ifndef _WIN32
#include <dlfcn.h>
#endif

native_imports imports;

PyObject *native_text(const char *text) {
    if (!text) Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

bool native_check(graft_status status, const graft_error *error) {
    if (PyErr_Occurred()) return false; /* a warning that a filter turned into an error */
    if (status == GRAFT_OK) return true;
    PyObject *type = PySequence_GetItem(imports.errors, status);
    PyObject *message = type ? native_text(error->message) : NULL;
    if (message) PyErr_SetObject(type, message);
    Py_XDECREF(message);
    Py_XDECREF(type);
    return false;
}

static void warn(void *user, const char *message) {
    (void)user;
    enum { CALLER_OF_THE_PACKAGE = 2 };
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred()) PyErr_WarnFormat(imports.warning, CALLER_OF_THE_PACKAGE, "%s", message);
    PyGILState_Release(state);
}

/* Python keeps an extension's libraries private, but a plugin calls back into libgraft. */
static void publish_symbols(void) {
#ifndef _WIN32 /* there it is linked to graft.dll */
    Dl_info library;
    if (dladdr(graft_version(), &library))
        dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
#endif
}

static bool configure(graft_env *env, PyObject *options, PyObject *plugins) {
    graft_error error;
    for (Py_ssize_t i = 0; i < PyList_Size(options); i++) {
        const char *name, *value;
        if (!PyArg_ParseTuple(PyList_GetItem(options, i), "yy", &name, &value)) return false;
        if (!native_check(graft_env_set(env, name, value, &error), &error)) return false;
    }
    publish_symbols();
    for (Py_ssize_t i = 0; i < PyList_Size(plugins); i++) {
        const char *path;
        if (!PyArg_Parse(PyList_GetItem(plugins, i), "y", &path)) return false;
        if (!native_check(graft_env_load_plugin(env, path, &error), &error)) return false;
    }
    return !PyErr_Occurred();
}

graft_env *native_env(PyObject *options, PyObject *plugins) {
    graft_env *env;
    graft_error error;
    if (!native_check(graft_env_create(&env, &error), &error)) return NULL;
    graft_env_on_warning(env, warn, NULL);
    if (configure(env, options, plugins)) return env;
    graft_env_free(env);
    return NULL;
}

static PyObject *compile(PyObject *module, PyObject *args) {
    (void)module;
    const char *source, *target;
    PyObject *options, *plugins;
    if (!PyArg_ParseTuple(args, "yyOO", &source, &target, &options, &plugins)) return NULL;
    graft_env *env = native_env(options, plugins);
    if (!env) return NULL;
    graft_error error;
    PyThreadState *state = PyEval_SaveThread();
    graft_status status = graft_compile(env, source, target, &error);
    PyEval_RestoreThread(state);
    graft_env_free(env);
    return native_check(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *import_from(const char *module_name, const char *name) {
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule(module_name);
    PyObject *object = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return object;
}

static bool find_imports(void) {
    imports.dtype_attribute = PyUnicode_InternFromString("dtype");
    imports.errors = import_from("graft.errors", "BY_STATUS");
    imports.warning = import_from("graft.errors", "ModelWarning");
    imports.ndarray = import_from("numpy", "ndarray");
    imports.empty = import_from("numpy", "empty");
    imports.dtypes = import_from("graft._values", "PLAIN_DTYPES");
    imports.encode = import_from("graft._values", "encode");
    imports.decode = import_from("graft._values", "decode");
    return !PyErr_Occurred();
}

static PyMethodDef functions[] = {{"compile", compile, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "graft._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    if (!find_imports() || !native_interrupt_init()) return NULL;
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&native_model_spec) : NULL;
    native_flag_type = type ? PyType_FromSpec(&native_flag_spec) : NULL;
    if (!native_flag_type || PyModule_AddObjectRef(module, "Model", type) < 0 ||
        PyModule_AddObjectRef(module, "Flag", native_flag_type) < 0 ||
        PyModule_AddStringConstant(module, "version", graft_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
