/* Threads, and how they wait. */
#ifndef GRAFT_BASE_OS_THREAD_H
#define GRAFT_BASE_OS_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define GRAFT_THREAD_STACK (8 << 20) /* glibc's usual; other systems give as little as 128 KB */

/* It stays where it is until it is joined. */
typedef struct graft_thread {
    void *(*run)(void *arg);
    void *arg, *handle;
} graft_thread;

bool graft_thread_start(graft_thread *thread, void *(*run)(void *), void *arg);
void graft_thread_join(graft_thread *thread);
uintptr_t graft_thread_id(void); /* of the caller */

/* Offers the core to another thread. */
void graft_thread_yield(void);

/* Sleeps if `word` is still `value`, until graft_wake_all. It may also return for no reason. */
void graft_sleep_while(atomic_uint *word, unsigned value);
void graft_wake_all(atomic_uint *word);

#endif
