/* Reads CPU times and the kernel statistics. The files stay open between readings. */
#pragma once

#include "common/kernel_statistics.h"
#include "common/sysroot.h"

/* Indexed like kernel_statistics. */
struct kernel_values {
	int node;
	uint64_t known_mask;
	uint64_t values[KERNEL_STATISTICS_MAX];
};

/* In clock ticks since boot. Both are 0 while a CPU is offline, and otherwise never decrease. */
struct cpu_time {
	uint64_t busy;
	uint64_t total;
};

struct kernel_reading {
	/* Sorted by node id. */
	struct kernel_values *nodes;
	size_t node_count;
	/* Only the statistics with system scope. */
	struct kernel_values system;
	/* Indexed by CPU, below cpu_limit. */
	struct cpu_time *cpus;
	int cpu_limit;
};

struct kernel_files;

struct kernel_files *kernel_files_open(const struct sysroot *root);
/* Opens the nodes' files, unless the same nodes are open and were all readable. */
void kernel_files_set_nodes(struct kernel_files *files, const struct idset *nodes);
void kernel_files_close(struct kernel_files *files);
/* A value that cannot be read is omitted from known_mask. */
[[nodiscard]] struct kernel_reading kernel_files_read(struct kernel_files *files);
void kernel_reading_clear(struct kernel_reading *reading);
/* Whether the reading has times for exactly these CPUs. */
bool kernel_reading_has_cpus(const struct kernel_reading *reading, const struct idset *cpus);
