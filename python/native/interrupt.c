/* Ctrl-C. Python's own handler only notes a signal for the interpreter, which a run does not return
 * to, so a handler in front of it also asks to cancel the main thread's run. The run then
 * calls the Python handler, and ends only if that raises. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>

static unsigned long main_thread;
static _Atomic(graft_runner *) main_runner;
static atomic_int cancelling; /* handlers that may be holding main_runner */

static void cancel_main_run(void) {
    cancelling++;
    graft_runner *runner = main_runner;
    if (runner) graft_runner_cancel(runner);
    cancelling--;
}

#ifdef _WIN32
#include <windows.h>

static PyOS_sighandler_t inner; /* the handler behind ours */

static void on_interrupt(int number) {
    inner(number);
    cancel_main_run();
}

static void keep_handler_in_front(void) {
    PyOS_sighandler_t current = PyOS_getsig(SIGINT);
    if (current == SIG_DFL || current == SIG_IGN || (inner && current != inner)) return;
    inner = current;
    PyOS_setsig(SIGINT, on_interrupt);
}

static void offer_core(void) { SwitchToThread(); }
static void prepare_for_forks(void) {}
#else
#include <pthread.h>

static struct sigaction inner; /* the handler behind ours */

static void on_interrupt(int number, siginfo_t *info, void *context) {
    if (inner.sa_flags & SA_SIGINFO)
        inner.sa_sigaction(number, info, context);
    else
        inner.sa_handler(number);
    cancel_main_run();
}

/* Every signal.signal() takes our handler away, and notebooks call it for each cell. */
static void keep_handler_in_front(void) {
    struct sigaction current;
    sigaction(SIGINT, NULL, &current);
    if (current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN) return;
    /* Any other handler is ours or may call ours, and must not be called from it. */
    if (inner.sa_handler && current.sa_handler != inner.sa_handler) return;
    inner = current;
    current.sa_sigaction = on_interrupt;
    current.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &current, NULL);
}

static void after_fork(void) {
    main_thread = PyThread_get_thread_ident();
    main_runner = NULL;
    cancelling = 0;
}

static void offer_core(void) { sched_yield(); }
static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, after_fork); }
#endif

bool native_interrupt_init(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (ident) main_thread = PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    prepare_for_forks();
    return !PyErr_Occurred();
}

static graft_status run_without_gil(graft_runner *runner, graft_error *error) {
    PyThreadState *state = PyEval_SaveThread();
    graft_status status = graft_runner_run(runner, error);
    PyEval_RestoreThread(state);
    return status;
}

static bool handler_raises(void *user) {
    (void)user;
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    keep_handler_in_front();
    PyGILState_Release(state);
    return raised;
}

static graft_status run_interruptibly(graft_runner *runner, graft_error *error) {
    keep_handler_in_front();
    graft_runner_on_cancel(runner, handler_raises, NULL);
    graft_runner *outer = atomic_exchange(&main_runner, runner); /* a handler may run a model */
    graft_status status = run_without_gil(runner, error);
    main_runner = outer;
    while (cancelling) offer_core();
    return status;
}

bool native_run(graft_runner *runner) {
    graft_error error;
    bool on_main = PyThread_get_thread_ident() == main_thread;
    return native_check((on_main ? run_interruptibly : run_without_gil)(runner, &error), &error);
}
