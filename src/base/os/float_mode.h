/* graft computes in the default floating-point mode, whatever its caller's is, and gives the
 * caller's mode and flags back. Pool threads start inside such a scope and inherit its mode. */
#ifndef GRAFT_BASE_OS_FLOAT_MODE_H
#define GRAFT_BASE_OS_FLOAT_MODE_H

#if defined(__x86_64__)
/* Only SSE's register matters, and saving the x87 state too would show in a small model's run. */
typedef unsigned graft_float_mode;

static inline graft_float_mode graft_float_mode_enter(void) {
    const unsigned flags = 0x3f, ieee = 0x1f80; /* no traps, round to nearest, subnormals kept */
    unsigned saved = __builtin_ia32_stmxcsr();
    if ((saved & ~flags) != ieee) __builtin_ia32_ldmxcsr(ieee);
    return saved;
}

static inline void graft_float_mode_leave(graft_float_mode saved) {
    if (__builtin_ia32_stmxcsr() != saved) __builtin_ia32_ldmxcsr(saved);
}
#else
#include <fenv.h>
typedef fenv_t graft_float_mode;

static inline graft_float_mode graft_float_mode_enter(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void graft_float_mode_leave(graft_float_mode saved) { fesetenv(&saved); }
#endif

#endif
