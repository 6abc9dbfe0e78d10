#include "base/os/linux/quota.h"
#include "base/memory.h"
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINE 1024

/* The first two numbers in a control file; 0 for one that is missing or is "max". */
static void read_numbers(const char *root, const char *group, const char *name, long numbers[2]) {
    char text[PATH_MAX], *end;
    numbers[0] = numbers[1] = 0;
    if (snprintf(text, sizeof text, "%s%s/%s", root, group, name) >= (int)sizeof text) return;
    FILE *file = fopen(text, "re");
    if (!file) return;
    if (fgets(text, sizeof text, file)) {
        numbers[0] = strtol(text, &end, 10);
        numbers[1] = strtol(end, NULL, 10);
    }
    fclose(file);
}

static long group_cores(const char *root, const char *group, bool version2) {
    long quota[2], period[2];
    read_numbers(root, group, version2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!version2) {
        read_numbers(root, group, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? (quota[0] - 1) / quota[1] + 1 : INT_MAX;
}

/* The tightest quota from `group` upwards, wherever its hierarchy is mounted. */
static long hierarchy_cores(const char *mounts, const char *group, bool version2) {
    FILE *file = setmntent(mounts, "re");
    if (!file) return INT_MAX;
    long cores = INT_MAX;
    char text[PATH_MAX], path[LINE];
    for (struct mntent mount; getmntent_r(file, &mount, text, sizeof text);) {
        if (strcmp(mount.mnt_type, version2 ? "cgroup2" : "cgroup") != 0 ||
            (!version2 && !hasmntopt(&mount, "cpu")))
            continue;
        snprintf(path, sizeof path, "%s", group);
        for (char *cut = strchr(path, '\0'); cut; cut = strrchr(path, '/')) {
            *cut = '\0';
            long allowed = group_cores(mount.mnt_dir, path, version2);
            cores = GRAFT_MIN(cores, allowed);
        }
    }
    endmntent(file);
    return cores;
}

int graft_cgroup_cores(const char *membership, const char *mounts) {
    FILE *file = fopen(membership, "re");
    if (!file) return 0;
    long cores = INT_MAX;
    char line[LINE];
    while (fgets(line, sizeof line, file)) { /* id:controllers:path */
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        bool version2 = !*controllers, has_cpu = version2;
        for (const char *name; (name = strsep(&controllers, ","));) has_cpu |= !strcmp(name, "cpu");
        long allowed = has_cpu ? hierarchy_cores(mounts, group, version2) : INT_MAX;
        cores = GRAFT_MIN(cores, allowed);
    }
    fclose(file);
    return cores == INT_MAX ? 0 : (int)cores;
}
