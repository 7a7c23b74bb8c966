/* Something to count instead of the whole machine: processes, a thread or a cgroup. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "common/sysroot.h"

enum target_kind { TARGET_NONE, TARGET_PROCESSES, TARGET_THREAD, TARGET_CGROUP };

struct pid_list {
	pid_t *pids;
	size_t count;
};

struct target_spec {
	enum target_kind kind;
	struct pid_list ids;
	/* A path in the cgroup tree, or the name of a systemd unit. */
	char *cgroup;
};

struct target {
	atomic_uint references;
	const struct sysroot *root;
	struct target_spec spec;
	/* "pid 7", or the cgroup as it was named. */
	char *name;
	/* Never 0. It differs for a process that reuses the pid, but not for a recreated cgroup. */
	uint64_t identity;
	bool is_absent;

	/* Each id's /proc directory, which still refers to that process if the id is reused. */
	int *proc_fds;
	char *cgroup_path;
	int cgroup_fd;
	ino_t cgroup_inode;
};

void target_spec_clear(struct target_spec *spec);

/* If it does not exist, the target is `gone`. */
[[nodiscard]] struct target *target_open(const struct target_spec *spec,
					 const struct sysroot *root);
void target_unref(struct target *target);
/* Returns whether it has exited or its cgroup was recreated, so that counters must be updated. */
bool target_refresh(struct target *target);
/* Its current threads, sorted by id. Empty for a cgroup. */
struct pid_list target_list_threads(const struct target *target);
void pid_list_clear(struct pid_list *list);
