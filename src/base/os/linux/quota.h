/* The CPU time that a container allows. */
#ifndef GRAFT_BASE_OS_LINUX_QUOTA_H
#define GRAFT_BASE_OS_LINUX_QUOTA_H

/* The tightest quota, in whole cores rounded up, on the cgroups that the file `membership` lists
 * or on their ancestors, wherever the table `mounts` has their hierarchies. 0 if there is none. */
int graft_cgroup_cores(const char *membership, const char *mounts);

#endif
