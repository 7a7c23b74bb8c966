/* Client-side handling of a target: finds processes by name, and reads their memory. */
#pragma once

#include <jansson.h>

#include "collectors/system/process.h"

enum target_kind : unsigned char {
	TARGET_NONE,
	TARGET_PIDS,
	TARGET_THREAD,
	TARGET_NAME,
	TARGET_CGROUP
};

struct target_option {
	enum target_kind kind;
	pid_t *ids;
	size_t id_count;
	/* The processes' name or the cgroup. */
	const char *name;
};

struct stat_target {
	/* The request's `target`, or nullptr for the machine. */
	json_t *request;
	struct sysroot root;
	struct task_list processes;
	/* Whether a requested process exists but is not visible in procfs. */
	bool has_hidden_process;
	bool has_read_processes;
};

[[nodiscard]] int stat_target_resolve(struct stat_target *target,
				      const struct target_option *option, struct error *error);
void stat_target_clear(struct stat_target *target);
/* Adds `target_memory`: for a cgroup to each reply; for processes, which is slow, only once. */
void stat_target_add_memory(struct stat_target *target, json_t *reply);
