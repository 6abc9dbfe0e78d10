/* The caller of a parallel loop starts on it at once, and waits only for the workers that have
 * joined in. So one that is asleep, or has lost its core to another process, delays nothing. */
#include "base/os/pool.h"
#include "base/os/process.h"
#include "base/os/thread.h"
#include <stdalign.h>

#define EAGER_SPINS 512    /* some microseconds, after which a waiting thread offers its core */
#define AWAKE_SECONDS 1e-3 /* bridges serial steps, and the gap between a decoder's runs */

/* Each worker starts on its own run of the work, so that it meets the same rows, in its own cache,
 * from one step to the next. When that is done it helps with the others'. */
typedef struct member {
    alignas(GRAFT_ALIGN) atomic_size_t next; /* in grains */
    size_t end;
    graft_pool *pool;
    graft_thread thread; /* member 0 is the caller, and has none */
} member;

struct graft_pool {
    atomic_int holder; /* the process in which a thread has the pool; 0 if none has */
    int process;       /* that the threads live in */
    int size, started; /* members, and those of them that have a thread */
    int sharers;       /* 0 unless it is among `shared` */
    graft_pool *next_shared;

    alignas(GRAFT_ALIGN) atomic_uint gate; /* counts up; odd while workers may join the loop */
    atomic_int joined, sleepers;
    graft_task_fn *task; /* NULL dismisses the workers */
    void *arg;
    size_t count, grain, workers;
    member members[];
};

/* Takes half of what is left: few calls, yet a fine end to even out the workers. */
static void drain(const graft_pool *pool, member *m, int worker) {
    size_t begin = atomic_load_explicit(&m->next, memory_order_relaxed);
    while (begin < m->end) {
        size_t end = begin + (m->end - begin + 1) / 2;
        if (!atomic_compare_exchange_weak(&m->next, &begin, end)) continue;
        pool->task(pool->arg, begin * pool->grain, GRAFT_MIN(end * pool->grain, pool->count),
                   worker);
        begin = end;
    }
}

static void work(graft_pool *pool, size_t worker) {
    for (size_t i = 0; worker < pool->workers && i < pool->workers; i++)
        drain(pool, &pool->members[(worker + i) % pool->workers], (int)worker);
}

static void relax(size_t spins) {
    if (spins >= EAGER_SPINS) graft_thread_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static unsigned await_loop(graft_pool *pool, unsigned latest) {
    double bedtime = 0;
    for (size_t spins = 0;; spins++) {
        unsigned gate = atomic_load(&pool->gate);
        if (gate % 2 && gate != latest) return gate;
        if (spins == EAGER_SPINS) bedtime = graft_now() + AWAKE_SECONDS;
        relax(spins);
        if (spins <= EAGER_SPINS || graft_now() < bedtime) continue;
        atomic_fetch_add(&pool->sleepers, 1);
        graft_sleep_while(&pool->gate, gate);
        atomic_fetch_sub(&pool->sleepers, 1);
        spins = 0;
    }
}

static void *serve(void *arg) {
    member *self = arg;
    graft_pool *pool = self->pool;
    for (unsigned gate = 0;;) {
        gate = await_loop(pool, gate);
        atomic_fetch_add(&pool->joined, 1);
        if (atomic_load(&pool->gate) == gate) {
            if (!pool->task) return NULL;
            work(pool, (size_t)(self - pool->members));
        }
        atomic_fetch_sub(&pool->joined, 1);
    }
}

static void open_gate(graft_pool *pool, graft_task_fn *task) {
    pool->task = task;
    atomic_fetch_add(&pool->gate, 1);
    if (atomic_load(&pool->sleepers)) graft_wake_all(&pool->gate);
}

static void close_gate(graft_pool *pool) {
    atomic_fetch_add(&pool->gate, 1);
    for (size_t spins = 0; atomic_load(&pool->joined); spins++) relax(spins);
}

/* If the system refuses a thread, the others do its share. */
static void start_threads(graft_pool *pool) {
    pool->gate = 0;
    pool->joined = pool->sleepers = 0;
    for (pool->started = 0; pool->started + 1 < pool->size; pool->started++) {
        member *m = &pool->members[pool->started + 1];
        m->pool = pool;
        if (!graft_thread_start(&m->thread, serve, m)) break;
    }
}

/* A fork leaves the child with no workers, and perhaps with the pool held by a thread that it
 * lacks. */
static bool acquire(graft_pool *pool) {
    int process = (int)graft_process_id(), holder = atomic_load(&pool->holder);
    if (holder == process || !atomic_compare_exchange_strong(&pool->holder, &holder, process))
        return false;
    if (pool->process != process) start_threads(pool);
    pool->process = process;
    return true;
}

graft_pool *graft_pool_create(graft_ctx *cx, int threads) {
    graft_pool *pool = graft_alloc_zeroed(cx, 1, sizeof *pool + (size_t)threads * sizeof(member));
    if (pool) pool->size = threads;
    return pool;
}

static graft_pool *shared;
static atomic_bool shared_lock;

static void lock_shared(void) {
    while (atomic_exchange(&shared_lock, true)) graft_thread_yield();
}

static graft_pool **find_shared(int size) {
    graft_pool **link = &shared;
    while (*link && (*link)->size != size) link = &(*link)->next_shared;
    return link;
}

graft_pool *graft_pool_share(graft_ctx *cx, int threads) {
    graft_heap *heap = cx->heap;
    cx->heap = NULL; /* the pool may outlive the model that counts its memory there */
    lock_shared();
    graft_pool **link = find_shared(threads);
    if (!*link) *link = graft_pool_create(cx, threads);
    graft_pool *pool = *link;
    if (pool) pool->sharers++;
    atomic_store(&shared_lock, false);
    cx->heap = heap;
    return pool;
}

static bool has_other_sharers(graft_pool *pool) {
    lock_shared();
    if (pool->sharers && --pool->sharers == 0) *find_shared(pool->size) = pool->next_shared;
    bool others = pool->sharers > 0;
    atomic_store(&shared_lock, false);
    return others;
}

void graft_pool_free(graft_pool *pool) {
    if (pool && has_other_sharers(pool)) return;
    if (pool && pool->process == (int)graft_process_id()) {
        open_gate(pool, NULL);
        for (int i = 1; i <= pool->started; i++) graft_thread_join(&pool->members[i].thread);
    }
    graft_free(pool);
}

int graft_workers(const graft_ctx *cx) { return cx->pool ? cx->pool->size : 1; }

void graft_parallel_for(graft_ctx *cx, size_t count, size_t grain, graft_task_fn *task, void *arg) {
    graft_pool *pool = cx->pool;
    if (grain == 0) grain = 1;
    if (count <= grain || !pool || pool->size == 1 || !acquire(pool)) {
        if (count) task(arg, 0, count, 0);
        return;
    }
    size_t grains = graft_ceil_div(count, grain);
    pool->arg = arg;
    pool->count = count;
    pool->grain = grain;
    pool->workers = GRAFT_MIN(grains, (size_t)pool->size);
    for (size_t w = 0; w < pool->workers; w++) {
        atomic_store_explicit(&pool->members[w].next, grains * w / pool->workers,
                              memory_order_relaxed);
        pool->members[w].end = grains * (w + 1) / pool->workers;
    }
    open_gate(pool, task);
    work(pool, 0);
    close_gate(pool);
    atomic_store(&pool->holder, 0);
}

typedef struct slices {
    const graft_ctx *cx;
    graft_task_fn *task;
    void *arg;
    size_t length;
} slices;

static void run_slices(void *arg, size_t begin, size_t end, int worker) {
    const slices *s = arg;
    for (; begin < end && !graft_should_stop(s->cx); begin += s->length)
        s->task(s->arg, begin, GRAFT_MIN(begin + s->length, end), worker);
}

graft_status graft_parallel_slices(graft_ctx *cx, size_t count, size_t grain, double cost,
                                   graft_task_fn *task, void *arg) {
    GRAFT_TRY(graft_check_cancel(cx)); /* even for little work: folding knows such kernels by it */
    if ((double)count * cost <= GRAFT_PATIENCE) {
        graft_parallel_for(cx, count, grain, task, arg);
        return GRAFT_OK;
    }
    size_t grains = (size_t)(GRAFT_PATIENCE / (1 + cost * (double)grain)) + 1;
    graft_parallel_for(cx, count, grain, run_slices, &(slices){cx, task, arg, grains * grain});
    return graft_check_cancel(cx);
}
