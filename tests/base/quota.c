/* The default thread count, from the affinity mask and from cgroup files laid out in a folder. */
#include "base/os/linux/quota.h"
#include "base/os/cpu.h"
#include "support/unit.h"
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int cores_of(const char *membership) {
    write_file("mounts", "none . cgroup2 rw 0 0\n"
                         "none cpu cgroup rw,cpuset 0 0\n"
                         "none cpu,\\040acct cgroup rw,cpuacct,cpu 0 0\n");
    write_file("membership", membership);
    return graft_cgroup_cores("membership", "mounts");
}

static void version_2_takes_the_tightest_ancestor(void **state) {
    (void)state;
    assert_int_equal(mkdir("pod", 0700) | mkdir("pod/app", 0700), 0);
    write_file("pod/app/cpu.max", "max 100000\n");
    assert_int_equal(cores_of("0::/pod/app\n"), 0);
    write_file("pod/cpu.max", "250000 100000\n");
    assert_int_equal(cores_of("0::/pod/app\n"), 3);
    write_file("pod/app/cpu.max", "10000 100000\n");
    assert_int_equal(cores_of("0::/pod/app\n"), 1);
}

/* A container sees its own group at the root, under a name that is only valid on the host. */
static void version_1_is_found_inside_a_container(void **state) {
    (void)state;
    assert_int_equal(mkdir("cpu, acct", 0700), 0);
    assert_int_equal(mkdir("cpu", 0700), 0); /* another controller's, whatever its name says */
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    write_file("cpu/cpu.cfs_quota_us", "100000\n");
    write_file("cpu, acct/cpu.cfs_period_us", "100000\n");
    write_file("cpu, acct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cores_of("4:cpu,cpuacct:/docker/1f\n"), 0);
    write_file("cpu, acct/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cores_of("5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n"), 4);
    assert_int_equal(cores_of("3:cpuset:/docker/1f\n"), 0);
    assert_int_equal(graft_cgroup_cores("absent", "mounts"), 0);
}

static void the_affinity_mask_bounds_the_threads(void **state) {
    (void)state;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(graft_cpu_default_threads(), 1);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_takes_the_tightest_ancestor),
        cmocka_unit_test(version_1_is_found_inside_a_container),
        cmocka_unit_test(the_affinity_mask_bounds_the_threads),
    };
    char folder[] = P_tmpdir "/graft-quota-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0 || failed;
}
