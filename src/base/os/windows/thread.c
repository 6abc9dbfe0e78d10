#include "base/os/thread.h"
#include "base/os/windows/system.h"
#include <process.h>

static unsigned __stdcall begin(void *arg) {
    const graft_thread *thread = arg;
    thread->run(thread->arg);
    return 0;
}

bool graft_thread_start(graft_thread *thread, void *(*run)(void *), void *arg) {
    *thread = (graft_thread){run, arg, NULL};
    thread->handle = (void *)_beginthreadex(NULL, GRAFT_THREAD_STACK, begin, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

void graft_thread_join(graft_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

uintptr_t graft_thread_id(void) { return GetCurrentThreadId(); }
void graft_thread_yield(void) { SwitchToThread(); }

void graft_sleep_while(atomic_uint *word, unsigned value) {
    WaitOnAddress((void *)word, &value, sizeof value, INFINITE);
}

void graft_wake_all(atomic_uint *word) { WakeByAddressAll((void *)word); }
