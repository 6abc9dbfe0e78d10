#include "base/os/thread.h"
#include <pthread.h>
#include <sched.h>

bool graft_thread_start(graft_thread *thread, void *(*run)(void *), void *arg) {
    pthread_attr_t attributes;
    pthread_t handle;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, GRAFT_THREAD_STACK);
    bool started = pthread_create(&handle, &attributes, run, arg) == 0;
    pthread_attr_destroy(&attributes);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pthread_t is a pointer, whatever its type */
    if (started) *thread = (graft_thread){run, arg, (void *)handle};
    return started;
}

void graft_thread_join(graft_thread *thread) { pthread_join((pthread_t)thread->handle, NULL); }
uintptr_t graft_thread_id(void) { return (uintptr_t)pthread_self(); }
void graft_thread_yield(void) { sched_yield(); }
