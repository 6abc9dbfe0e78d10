#include "base/ctx.h"
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include "base/os/x86.h"
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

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
    graft_feature feature;
    uint32_t extends; /* the instruction sets, by their own bits */
} extensions[] = {{"vnni", GRAFT_AVX512_VNNI, GRAFT_AVX512},
                  {"avx_vnni", GRAFT_AVX_VNNI, GRAFT_AVX2},
                  {"dotprod", GRAFT_DOTPROD, GRAFT_NEON},
                  {"i8mm", GRAFT_I8MM, GRAFT_NEON},
                  {"bf16", GRAFT_BF16_DOT, GRAFT_AVX512 | GRAFT_NEON},
                  {"spare_adders", GRAFT_SPARE_ADDERS, GRAFT_AVX2 | GRAFT_AVX512}};

#define EACH_SET(s) for (const struct instruction_set *s = sets; s < sets + GRAFT_LEN(sets); s++)
#define EACH_EXTENSION(e) \
    for (const struct extension *e = extensions; e < extensions + GRAFT_LEN(extensions); e++)

/* What the processor offers, with the tunings that suit it. */
#if defined(__x86_64__)
static uint32_t ask_processor(void) {
    graft_cpuid basic = graft_read_cpuid(1, 0), more = graft_read_cpuid(7, 0),
                latest = graft_read_cpuid(7, 1);
    unsigned saved = graft_saved_registers(),
             family = (basic.eax >> 8 & 15) + (basic.eax >> 20 & 255);
    if (!graft_has_bits(saved, GRAFT_SAVES_YMM) || !(more.ebx & bit_AVX2) ||
        !graft_has_bits(basic.ecx, bit_AVX | bit_FMA | bit_F16C))
        return 0;
    const unsigned zen3 = 0x19;
    uint32_t features =
        GRAFT_AVX2 | (latest.eax & bit_AVXVNNI ? GRAFT_AVX_VNNI : 0) |
        (graft_read_cpuid(0, 0).ebx == signature_AMD_ebx && family >= zen3 ? GRAFT_SPARE_ADDERS
                                                                           : 0);
    if (!graft_has_bits(saved, GRAFT_SAVES_ZMM) ||
        !graft_has_bits(more.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return features;
    return features | GRAFT_AVX512 | (more.ecx & bit_AVX512VNNI ? GRAFT_AVX512_VNNI : 0) |
           (latest.eax & bit_AVX512BF16 ? GRAFT_BF16_DOT : 0);
}
#elif defined(__APPLE__)
static uint32_t if_present(const char *name, graft_feature feature) {
    int present = 0;
    sysctlbyname(name, &present, &(size_t){sizeof present}, NULL, 0);
    return present ? feature : 0;
}

static uint32_t ask_processor(void) {
    return GRAFT_NEON | if_present("hw.optional.arm.FEAT_DotProd", GRAFT_DOTPROD) |
           if_present("hw.optional.arm.FEAT_I8MM", GRAFT_I8MM) |
           if_present("hw.optional.arm.FEAT_BF16", GRAFT_BF16_DOT);
}
#elif defined(__aarch64__)
static uint32_t ask_processor(void) {
    enum { ASIMDDP = 1 << 20, I8MM = 1 << 13, BF16 = 1 << 14 }; /* which old headers lack */
    if (!(getauxval(AT_HWCAP) & ASIMDDP)) return GRAFT_NEON;
    return GRAFT_NEON | GRAFT_DOTPROD | (getauxval(AT_HWCAP2) & I8MM ? GRAFT_I8MM : 0) |
           (getauxval(AT_HWCAP2) & BF16 ? GRAFT_BF16_DOT : 0);
}
#else
static uint32_t ask_processor(void) { return 0; }
#endif

/* Asking is slow, so the answer is kept. */
static uint32_t offered(void) {
    const uint32_t known = 1U << 31;
    static _Atomic uint32_t answer;
    if (!answer) answer = ask_processor() | known;
    return answer & ~known;
}

bool graft_processor_has(graft_feature feature) { return offered() & feature; }

/* AVX-VNNI's kernels have yet to be run on a processor, so they must be asked for. */
static uint32_t preferred(void) { return offered() & ~(uint32_t)GRAFT_AVX_VNNI; }

/* With the tunings for other processors. */
static uint32_t executable(void) {
    return offered() | (offered() & GRAFT_AVX2 ? GRAFT_SPARE_ADDERS : 0);
}

static const struct instruction_set *widest_set(uint32_t features) {
    const struct instruction_set *widest = sets;
    EACH_SET (s)
        if (!(s->features & ~features)) widest = s;
    return widest;
}

static bool extends(const struct extension *e, uint32_t features) {
    return e->extends & (features & GRAFT_AVX512 ? GRAFT_AVX512 : features);
}

/* An instruction set, with those of its extensions that are `wanted`. */
static uint32_t extend(const struct instruction_set *set, uint32_t wanted) {
    uint32_t features = set->features;
    EACH_EXTENSION (e)
        if (extends(e, set->features)) features |= e->feature & wanted;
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
    _Static_assert(GRAFT_LEN(list.at) >= 4 * GRAFT_LEN(sets), "four variants of each set");
    EACH_SET (s) {
        if (s->features & ~executable()) continue;
        uint32_t usual = extend(s, preferred()), all = extend(s, executable());
        bool widest = s == widest_set(executable());
        uint32_t added = all & ~s->features & ~(widest ? 0U : GRAFT_SPARE_ADDERS);
        if (added && !(widest && s->features == usual))
            list.at[list.len++] = spell(s->features, usual);
        if (all & GRAFT_I8MM) list.at[list.len++] = spell(all & ~(uint32_t)GRAFT_I8MM, usual);
        list.at[list.len++] = spell(all, usual);
        if (widest && all != usual) list.at[list.len++] = spell(usual, usual);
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
        GRAFT_REQUIRE(cx, *text == '-' || extends(e, *features), "%s has no feature %s",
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
    *features = extend(widest_set(preferred()), preferred());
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

graft_status graft_cpu_detect(graft_ctx *cx, const char *isa, graft_cpu *cpu) {
    *cpu =
        (graft_cpu){.l1 = 32 << 10, .l2 = 512 << 10, .l3 = 4 << 20}; /* if the system hides them */
    GRAFT_TRY(choose_features(cx, isa ? isa : getenv("GRAFT_ISA"), &cpu->features));
    graft_cpu_read_caches(cpu);
    return GRAFT_OK;
}
