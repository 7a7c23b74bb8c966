/* Reads the resident memory of a process or a cgroup by node, with the caller's privileges. */
#pragma once

#include <jansson.h>

#include "client/miniprofctl/node_distribution.h"
#include "collectors/system/process.h"

/*
 * Both add bytes to `memory`, which is invalid after a failure. -ESRCH means that the process has
 * exited. Reading a process is slow, because the kernel walks all its page tables.
 */
[[nodiscard]] int resident_memory_read_process(const struct sysroot *root,
					       const struct task *process,
					       struct node_distribution *memory);
/* `path` is relative to the cgroup root, such as "/system.slice". */
[[nodiscard]] int resident_memory_read_cgroup(const struct sysroot *root, const char *path,
					      struct node_distribution *memory);

/* Builds the `memory` of procs or `target_memory` of stat. `result` is the read's result. */
[[nodiscard]] json_t *resident_memory_build_json(const struct node_distribution *memory,
						 int result);
/* Returns a message that says why `memory` has no values, or nullptr if it has them. */
const char *resident_memory_get_error(const json_t *memory);
