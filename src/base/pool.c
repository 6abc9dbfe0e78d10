#include "base/pool.h"
#include <pthreadpool.h>
#include <stdalign.h>
#include <unistd.h>

/* pthreadpool's own synchronisation is invisible to ThreadSanitizer. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1 /* NOLINT: GCC's name for it */
#endif
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define RELEASE(address) __tsan_release(address)
#define ACQUIRE(address) __tsan_acquire(address)
#else
#define RELEASE(address) (void)(address)
#define ACQUIRE(address) (void)(address)
#endif

/* Each worker starts on its own run of the work, so that it meets the same rows, in its own cache,
 * from one step to the next. When that is done it helps with the others'. */
typedef struct share {
    alignas(GRAFT_ALIGN) atomic_size_t next; /* in grains */
    size_t end;
} share;

struct graft_pool {
    atomic_int holder; /* the process in which a thread has the pool; 0 if none has */
    pid_t process;     /* that `threads` live in */
    pthreadpool_t threads;
    int size;

    graft_task_fn *task;
    void *arg;
    size_t count, grain, workers;
    share shares[];
};

graft_pool *graft_pool_create(graft_ctx *cx, int threads) {
    graft_pool *pool = graft_alloc_zeroed(cx, 1, sizeof *pool + (size_t)threads * sizeof(share));
    if (pool) pool->size = threads;
    return pool;
}

void graft_pool_free(graft_pool *pool) {
    if (pool && pool->threads && pool->process == getpid()) pthreadpool_destroy(pool->threads);
    graft_free(pool);
}

int graft_workers(const graft_ctx *cx) { return cx->pool ? cx->pool->size : 1; }

/* A fork leaves the child with no workers, and perhaps with the pool held by a thread that it
 * lacks. The parent's pthreadpool cannot be destroyed there, so it is abandoned. */
static bool acquire(graft_ctx *cx) {
    graft_pool *pool = cx->pool;
    if (!cx->process) cx->process = getpid();
    int holder = atomic_load(&pool->holder);
    if (holder == cx->process ||
        !atomic_compare_exchange_strong(&pool->holder, &holder, cx->process))
        return false;
    if (pool->process != cx->process) {
        pool->threads = pthreadpool_create((size_t)pool->size); /* NULL runs the tasks inline */
        pool->process = cx->process;
    }
    return true;
}

/* Takes half of what is left: few calls, yet a fine end to even out the workers. */
static void drain(const graft_pool *pool, share *s, int worker) {
    size_t begin = atomic_load_explicit(&s->next, memory_order_relaxed);
    while (begin < s->end) {
        size_t end = begin + (s->end - begin + 1) / 2;
        if (!atomic_compare_exchange_weak(&s->next, &begin, end)) continue;
        pool->task(pool->arg, begin * pool->grain, GRAFT_MIN(end * pool->grain, pool->count),
                   worker);
        begin = end;
    }
}

static void work(void *arg, size_t worker) {
    graft_pool *pool = arg;
    ACQUIRE(&pool->task);
    for (size_t i = 0; i < pool->workers; i++)
        drain(pool, &pool->shares[(worker + i) % pool->workers], (int)worker);
    RELEASE(&pool->shares);
}

void graft_parallel_for(graft_ctx *cx, size_t count, size_t grain, graft_task_fn *task, void *arg) {
    graft_pool *pool = cx->pool;
    if (grain == 0) grain = 1;
    if (count <= grain || !pool || pool->size == 1 || !acquire(cx)) {
        if (count) task(arg, 0, count, 0);
        return;
    }
    size_t grains = graft_ceil_div(count, grain);
    pool->task = task;
    pool->arg = arg;
    pool->count = count;
    pool->grain = grain;
    pool->workers = GRAFT_MIN(grains, (size_t)pool->size);
    for (size_t w = 0; w < pool->workers; w++) {
        atomic_store_explicit(&pool->shares[w].next, grains * w / pool->workers,
                              memory_order_relaxed);
        pool->shares[w].end = grains * (w + 1) / pool->workers;
    }
    RELEASE(&pool->task);
    pthreadpool_parallelize_1d(pool->threads, work, pool, pool->workers, 0);
    ACQUIRE(&pool->shares);
    atomic_store(&pool->holder, 0);
}

static void nothing(void *arg, size_t index) { (void)arg, (void)index; }

void graft_pool_park(graft_ctx *cx) {
    /* If another thread has the pool, that one parks it when its own run ends. */
    if (cx->process && acquire(cx)) {
        pthreadpool_parallelize_1d(cx->pool->threads, nothing, NULL, 2,
                                   PTHREADPOOL_FLAG_YIELD_WORKERS);
        atomic_store(&cx->pool->holder, 0);
    }
    cx->process = 0;
}
