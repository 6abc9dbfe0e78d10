#include "base/ctx.h"
#include <cpuinfo.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *graft_isa_name(graft_isa isa) {
    static const char *const names[GRAFT_ISA_COUNT] = {"scalar", "avx2", "avx512", "neon"};
    return names[isa];
}

bool graft_isa_present(graft_isa isa) {
#if defined(__aarch64__)
    return isa == GRAFT_SCALAR || isa == GRAFT_NEON;
#else
    if (isa == GRAFT_SCALAR) return true;
    if (isa == GRAFT_NEON || !cpuinfo_initialize()) return false;
    if (!cpuinfo_has_x86_avx2() || !cpuinfo_has_x86_fma3() || !cpuinfo_has_x86_f16c()) return false;
    return isa == GRAFT_AVX2 || (cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512bw() &&
                                 cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512vl());
#endif
}

static graft_status choose_isa(graft_ctx *cx, const char *name, graft_isa *chosen) {
    bool any = !name || !*name;
    for (int isa = GRAFT_ISA_COUNT - 1; isa >= 0; isa--) {
        if (any ? !graft_isa_present(isa) : strcmp(name, graft_isa_name(isa)) != 0) continue;
        if (!graft_isa_present(isa))
            return graft_fail(cx, GRAFT_UNSUPPORTED, "this processor has no %s", name);
        *chosen = isa;
        return GRAFT_OK;
    }
    return graft_fail(cx, GRAFT_INVALID,
                      "unknown instruction set '%s': expected avx512, avx2, neon or scalar", name);
}

static void read_cache(const struct cpuinfo_cache *cache, size_t *size) {
    if (cache && cache->size) *size = cache->size;
}

graft_status graft_cpu_detect(graft_ctx *cx, const char *isa, graft_cpu *cpu) {
    *cpu =
        (graft_cpu){.l1 = 32 << 10, .l2 = 512 << 10, .l3 = 4 << 20}; /* if the system hides them */
    GRAFT_TRY(choose_isa(cx, isa ? isa : getenv("GRAFT_ISA"), &cpu->isa));
    if (!cpuinfo_initialize()) return GRAFT_OK;
    cpu->vnni = cpu->isa == GRAFT_AVX512 && cpuinfo_has_x86_avx512vnni();
    cpu->bf16 = cpu->isa == GRAFT_AVX512 && cpuinfo_has_x86_avx512bf16();
    cpu->spare_adders =
        cpu->isa == GRAFT_AVX512 && cpuinfo_get_core(0)->vendor == cpuinfo_vendor_amd;
    read_cache(cpuinfo_get_l1d_cache(0), &cpu->l1);
    read_cache(cpuinfo_get_l2_cache(0), &cpu->l2);
    read_cache(cpuinfo_get_l3_cache(0), &cpu->l3);
    return GRAFT_OK;
}

double graft_now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}
