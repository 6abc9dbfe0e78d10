#include "base/ctx.h"

graft_status graft_flag_create(graft_flag **flag, graft_error *error) {
    graft_ctx cx = {.options = &graft_default_options};
    *flag = graft_alloc_zeroed(&cx, 1, sizeof **flag);
    return graft_take_error(&cx, error);
}

void graft_flag_free(graft_flag *flag) { graft_free(flag); }
void graft_flag_set(graft_flag *flag, bool is_set) { atomic_store(&flag->is_set, is_set); }
