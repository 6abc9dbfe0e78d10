/* The cores and their caches, within the process's group of up to 64 processors. */
#include "base/os/cpu.h"
#include "base/os/windows/system.h"
#include <stdlib.h>

typedef SYSTEM_LOGICAL_PROCESSOR_INFORMATION part;

/* The caller frees them. */
static part *list_parts(size_t *count) {
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    part *parts = malloc(size);
    *count = parts && GetLogicalProcessorInformation(parts, &size) ? size / sizeof *parts : 0;
    return parts;
}

void graft_cpu_read_caches(graft_cpu *cpu) {
    size_t count;
    part *parts = list_parts(&count);
    for (size_t i = 0; i < count; i++)
        if (parts[i].Relationship == RelationCache && parts[i].ProcessorMask & 1 &&
            parts[i].Cache.Type != CacheInstruction)
            graft_cpu_set_cache(cpu, parts[i].Cache.Level, parts[i].Cache.Size);
    free(parts);
}

int graft_cpu_default_threads(void) {
    DWORD_PTR allowed, all;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) || !allowed)
        allowed = UINTPTR_MAX;
    size_t count;
    part *parts = list_parts(&count);
    int cores = 0;
    for (size_t i = 0; i < count; i++)
        cores += parts[i].Relationship == RelationProcessorCore && parts[i].ProcessorMask & allowed;
    free(parts);
    return GRAFT_MAX(cores, 1);
}
