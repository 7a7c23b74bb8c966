/* Finding a cgroup by the name that a user gives it. */
#pragma once

#include "common/sysroot.h"

/*
 * `name` is a path in the cgroup tree, perhaps with the tree's own path before it, or a systemd
 * unit. Returns its path in the tree, starting with a slash, in new memory; or nullptr.
 */
[[nodiscard]] char *cgroup_find(const struct sysroot *root, const char *name);
/* Opens the cgroup's directory in the hierarchy that perf uses, or returns a negative errno. */
[[nodiscard]] int cgroup_open(const struct sysroot *root, const char *path);
