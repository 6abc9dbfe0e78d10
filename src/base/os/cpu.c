#include "base/ctx.h"
#include <cpuinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From the narrowest to the widest. */
static const struct instruction_set {
    const char *name;
    uint32_t features;
} sets[] = {{"scalar", 0},
            {"neon", GRAFT_NEON},
            {"avx2", GRAFT_AVX2},
            {"avx512", GRAFT_AVX2 | GRAFT_AVX512}};

/* An extension, or a tuning: a choice of kernels that needs no further instructions. */
static const struct extension {
    const char *name;
    graft_feature feature, needs;
} extensions[] = {{"vnni", GRAFT_AVX512_VNNI, GRAFT_AVX512},
                  {"bf16", GRAFT_AVX512_BF16, GRAFT_AVX512},
                  {"spare_adders", GRAFT_SPARE_ADDERS, GRAFT_AVX512}};

#define EACH_SET(s) for (const struct instruction_set *s = sets; s < sets + GRAFT_LEN(sets); s++)
#define EACH_EXTENSION(e) \
    for (const struct extension *e = extensions; e < extensions + GRAFT_LEN(extensions); e++)

/* The features that this processor can execute. */
static uint32_t executable(void) {
#if defined(__aarch64__)
    return GRAFT_NEON;
#else
    if (!cpuinfo_initialize() || !cpuinfo_has_x86_avx2() || !cpuinfo_has_x86_fma3() ||
        !cpuinfo_has_x86_f16c())
        return 0;
    if (!cpuinfo_has_x86_avx512f() || !cpuinfo_has_x86_avx512bw() || !cpuinfo_has_x86_avx512dq() ||
        !cpuinfo_has_x86_avx512vl())
        return GRAFT_AVX2;
    return GRAFT_AVX2 | GRAFT_AVX512 | GRAFT_SPARE_ADDERS |
           (cpuinfo_has_x86_avx512vnni() ? GRAFT_AVX512_VNNI : 0) |
           (cpuinfo_has_x86_avx512bf16() ? GRAFT_AVX512_BF16 : 0);
#endif
}

/* Those of them that make it faster. */
static uint32_t preferred(void) {
    bool amd = cpuinfo_initialize() && cpuinfo_get_core(0)->vendor == cpuinfo_vendor_amd;
    return executable() & ~(amd ? 0U : GRAFT_SPARE_ADDERS);
}

static const struct instruction_set *widest_set(uint32_t features) {
    const struct instruction_set *widest = sets;
    EACH_SET (s)
        if (!(s->features & ~features)) widest = s;
    return widest;
}

/* An instruction set, with those of its extensions that are `offered`. */
static uint32_t extend(const struct instruction_set *set, uint32_t offered) {
    uint32_t features = set->features;
    EACH_EXTENSION (e)
        if (set->features & e->needs) features |= e->feature & offered;
    return features;
}

/* Names `features` by their instruction set, and by how they differ from `implied`. */
static graft_isa_text spell(uint32_t features, uint32_t implied) {
    graft_isa_text name;
    size_t len = (size_t)snprintf(name.text, sizeof name.text, "%s", widest_set(features)->name);
    EACH_EXTENSION (e)
        if ((features ^ implied) & e->feature)
            len += (size_t)snprintf(name.text + len, sizeof name.text - len, "%c%s",
                                    features & e->feature ? '+' : '-', e->name);
    return name;
}

const char *graft_isa_name(const graft_cpu *cpu) { return widest_set(cpu->features)->name; }

graft_isa_text graft_features_text(const graft_cpu *cpu) { return spell(cpu->features, 0); }

graft_variants graft_cpu_variants(void) {
    graft_variants list = {0};
    _Static_assert(GRAFT_LEN(list.at) >= 3 * GRAFT_LEN(sets), "three variants of each set");
    EACH_SET (s) {
        if (s->features & ~executable()) continue;
        uint32_t usual = extend(s, preferred()), all = extend(s, executable());
        if (s->features != usual) list.at[list.len++] = spell(s->features, usual);
        if (all != usual) list.at[list.len++] = spell(all, usual);
        list.at[list.len++] = spell(usual, usual);
    }
    return list;
}

/* Whether `text` starts with this whole name. */
static bool names(const char *text, const char *name) {
    return strcspn(text, "+-") == strlen(name) && strncmp(text, name, strlen(name)) == 0;
}

/* Applies the "+name" or "-name" at the start of `text`. */
static graft_status change_feature(graft_ctx *cx, const char *text, uint32_t *features) {
    EACH_EXTENSION (e) {
        if (!names(text + 1, e->name)) continue;
        GRAFT_REQUIRE(cx, *text == '-' || *features & e->needs, "%s has no feature %s",
                      widest_set(*features)->name, e->name);
        if (*text == '+' && !(executable() & e->feature))
            return graft_fail(cx, GRAFT_UNSUPPORTED, "this processor has no %s", e->name);
        *features = *text == '+' ? *features | e->feature : *features & ~(uint32_t)e->feature;
        return GRAFT_OK;
    }
    return graft_fail(cx, GRAFT_INVALID, "unknown processor feature '%.*s'",
                      (int)strcspn(text + 1, "+-"), text + 1);
}

static graft_status choose_features(graft_ctx *cx, const char *text, uint32_t *features) {
    *features = preferred();
    if (!text || !*text) return GRAFT_OK;
    EACH_SET (s) {
        if (!names(text, s->name)) continue;
        if (s->features & ~executable())
            return graft_fail(cx, GRAFT_UNSUPPORTED, "this processor has no %s", s->name);
        *features = extend(s, preferred());
        for (text = strpbrk(text, "+-"); text; text = strpbrk(text + 1, "+-"))
            GRAFT_TRY(change_feature(cx, text, features));
        return GRAFT_OK;
    }
    return graft_fail(cx, GRAFT_INVALID,
                      "unknown instruction set '%s': expected avx512, avx2, neon or scalar", text);
}

static void read_cache(const struct cpuinfo_cache *cache, size_t *size) {
    if (cache && cache->size) *size = cache->size;
}

graft_status graft_cpu_detect(graft_ctx *cx, const char *isa, graft_cpu *cpu) {
    *cpu =
        (graft_cpu){.l1 = 32 << 10, .l2 = 512 << 10, .l3 = 4 << 20}; /* if the system hides them */
    GRAFT_TRY(choose_features(cx, isa ? isa : getenv("GRAFT_ISA"), &cpu->features));
    if (!cpuinfo_initialize()) return GRAFT_OK;
    read_cache(cpuinfo_get_l1d_cache(0), &cpu->l1);
    read_cache(cpuinfo_get_l2_cache(0), &cpu->l2);
    read_cache(cpuinfo_get_l3_cache(0), &cpu->l3);
    return GRAFT_OK;
}
