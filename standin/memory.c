/* The one allocator, and descriptions of memory. */
#include "layer.h"
#include <stdio.h>

enum { ALIGNMENT = 64 };

struct OrtMemoryInfo {
    char name[64];
    OrtAllocatorType allocator;
    OrtMemType type;
    int id;
    OrtMemoryInfoDeviceType device;
};

const OrtMemoryInfo ort_cpu_memory = {"Cpu", OrtDeviceAllocator, OrtMemTypeDefault, 0,
                                      OrtMemoryInfoDeviceType_CPU};

/* The byte before a block says how far back malloc's begins. */
static void *allocate(OrtAllocator *self, size_t size) {
    (void)self;
    unsigned char *raw = size < SIZE_MAX / 2 ? malloc(size + ALIGNMENT) : NULL;
    if (!raw) return NULL;
    unsigned char *block = raw + (ALIGNMENT - (uintptr_t)raw % ALIGNMENT);
    block[-1] = (unsigned char)(block - raw);
    return block;
}

static void release(OrtAllocator *self, void *data) {
    (void)self;
    unsigned char *block = data;
    if (block) free(block - block[-1]);
}

static const OrtMemoryInfo *describe(const OrtAllocator *self) {
    (void)self;
    return &ort_cpu_memory;
}

OrtAllocator ort_allocator = {.version = 18, /* the last without statistics and streams */
                              .Alloc = allocate,
                              .Free = release,
                              .Info = describe,
                              .Reserve = allocate};

OrtStatus *ort_give_text(OrtAllocator *allocator, const char *text, char **out) {
    size_t size = strlen(text) + 1;
    TRY(KEEP(*out, allocator->Alloc(allocator, size)));
    memcpy(*out, text, size);
    return NULL;
}

OrtStatus *ort_require_cpu(const OrtMemoryInfo *info) {
    REQUIRE(!info || info->device == OrtMemoryInfoDeviceType_CPU,
            "graft has no memory but the CPU's, so none of '%s'", info->name);
    return NULL;
}

static OrtStatus *CreateMemoryInfo(const char *name, OrtAllocatorType allocator, int id,
                                   OrtMemType type, OrtMemoryInfo **out) {
    TRY(NEW(*out));
    bool on_host = strcmp(name, "Cpu") == 0 || strstr(name, "Pinned");
    **out = (OrtMemoryInfo){"", allocator, type, id,
                            on_host ? OrtMemoryInfoDeviceType_CPU : OrtMemoryInfoDeviceType_GPU};
    snprintf((*out)->name, sizeof(*out)->name, "%s", name);
    return NULL;
}

static OrtStatus *CreateCpuMemoryInfo(OrtAllocatorType allocator, OrtMemType type,
                                      OrtMemoryInfo **out) {
    return CreateMemoryInfo("Cpu", allocator, 0, type, out);
}

static OrtStatus *CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device,
                                      uint32_t vendor, int32_t id, OrtDeviceMemoryType type,
                                      size_t alignment, OrtAllocatorType allocator,
                                      OrtMemoryInfo **out) {
    (void)vendor, (void)type, (void)alignment;
    TRY(CreateMemoryInfo(name, allocator, id, OrtMemTypeDefault, out));
    (*out)->device = device;
    return NULL;
}

static void ReleaseMemoryInfo(OrtMemoryInfo *info) {
    if (info != &ort_cpu_memory) free(info);
}

static OrtStatus *CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *out) {
    *out = -(strcmp(a->name, b->name) != 0 || a->allocator != b->allocator || a->type != b->type ||
             a->id != b->id);
    return NULL;
}

GETTER(MemoryInfoGetName, const OrtMemoryInfo *info, const char *, info->name)
GETTER(MemoryInfoGetId, const OrtMemoryInfo *info, int, info->id)
GETTER(MemoryInfoGetMemType, const OrtMemoryInfo *info, OrtMemType, info->type)
GETTER(MemoryInfoGetType, const OrtMemoryInfo *info, OrtAllocatorType, info->allocator)
GETTER(AllocatorGetInfo, const OrtAllocator *self, const OrtMemoryInfo *, self->Info(self))

static void MemoryInfoGetDeviceType(const OrtMemoryInfo *info, OrtMemoryInfoDeviceType *out) {
    *out = info->device;
}

static OrtStatus *GetAllocatorWithDefaultOptions(OrtAllocator **out) {
    *out = &ort_allocator;
    return NULL;
}

/* For a session or an env, neither of which has an allocator of its own. */
static OrtStatus *allocator_for(const void *owner, const OrtMemoryInfo *info, OrtAllocator **out) {
    (void)owner;
    TRY(ort_require_cpu(info));
    return GetAllocatorWithDefaultOptions(out);
}

static OrtStatus *AllocatorAlloc(OrtAllocator *self, size_t size, void **out) {
    *out = self->Alloc(self, size);
    return *out || !size ? NULL : ort_no_memory();
}

static OrtStatus *AllocatorFree(OrtAllocator *self, void *data) {
    self->Free(self, data);
    return NULL;
}

/* Objects that a client only hands back, so they need not hold anything. */
static char token;

static OrtStatus *create_token(void **out) {
    *out = &token;
    return NULL;
}

static OrtStatus *CreateArenaCfg(size_t most, int strategy, int first, int waste,
                                 OrtArenaCfg **out) {
    (void)most, (void)strategy, (void)first, (void)waste;
    *out = (OrtArenaCfg *)&token;
    return NULL;
}

static OrtStatus *CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                   OrtArenaCfg **out) {
    (void)keys, (void)values, (void)count;
    return CreateArenaCfg(0, 0, 0, 0, out);
}

void ort_serve_memory(OrtApi *api) {
    SERVE(CreateMemoryInfo);
    SERVE(CreateCpuMemoryInfo);
    SERVE(CreateMemoryInfo_V2);
    SERVE(ReleaseMemoryInfo);
    SERVE(CompareMemoryInfo);
    SERVE(MemoryInfoGetName);
    SERVE(MemoryInfoGetId);
    SERVE(MemoryInfoGetMemType);
    SERVE(MemoryInfoGetType);
    SERVE(MemoryInfoGetDeviceType);
    SERVE(GetAllocatorWithDefaultOptions);
    SERVE_AS(CreateAllocator, allocator_for);
    SERVE_AS(GetSharedAllocator, allocator_for);
    SERVE(AllocatorAlloc);
    SERVE(AllocatorFree);
    SERVE(AllocatorGetInfo);
    SERVE(CreateArenaCfg);
    SERVE(CreateArenaCfgV2);
    SERVE_AS(CreatePrepackedWeightsContainer, create_token);
    ACCEPT(CreateAndRegisterAllocator);
    ACCEPT(CreateAndRegisterAllocatorV2);
    ACCEPT(RegisterAllocator);
    ACCEPT(UnregisterAllocator);
}
