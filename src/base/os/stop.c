#include "base/os/stop.h"
#include "base/ctx.h"
#include "base/os/process.h"
#include "base/os/thread.h"

void graft_stop_reset(graft_stop *stop, double seconds) {
    atomic_store_explicit(&stop->requested, false, memory_order_relaxed);
    atomic_store_explicit(&stop->cancelled, false, memory_order_relaxed);
    stop->deadline = seconds > 0 ? graft_now() + seconds : 0;
    stop->thread = graft_thread_id();
}

static bool agrees(graft_stop *stop) {
    if (!stop->confirm) return true;
    return stop->thread == graft_thread_id() && atomic_exchange(&stop->requested, false) &&
           stop->confirm(stop->user);
}

const char *graft_stop_reason(graft_stop *stop) {
    if (atomic_load_explicit(&stop->cancelled, memory_order_relaxed) ||
        (stop->flag && atomic_load_explicit(&stop->flag->is_set, memory_order_relaxed)) ||
        (atomic_load_explicit(&stop->requested, memory_order_relaxed) && agrees(stop))) {
        atomic_store(&stop->cancelled, true);
        return "the run was cancelled";
    }
    return stop->deadline > 0 && graft_now() > stop->deadline ? "the run passed its deadline"
                                                              : NULL;
}
