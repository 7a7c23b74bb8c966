/* The statistics read from kernel files, for the parser, JSON, Prometheus and the client. */
#pragma once

#include <stddef.h>

/* A statistic comes from the first of these files that has one of its lines. */
enum kernel_file {
	/* The sums over a node's hugetlb pools, as the lines "total" and "free". */
	KERNEL_HUGETLB,
	/* nodeN/meminfo; without NUMA, /proc/meminfo. Values are converted to bytes. */
	KERNEL_MEMINFO,
	/* Further lines of /proc/meminfo, for a kernel without NUMA. */
	KERNEL_PROC_MEMINFO,
	KERNEL_VMSTAT,
	KERNEL_NUMASTAT,
	/* A statistic from this file has system scope, and is never split by node. */
	KERNEL_PROC_VMSTAT,
	KERNEL_FILE_COUNT,
};

struct kernel_statistic {
	/* A gauge is a size from one of the first three files. JSON shows a counter as a rate. */
	enum { KERNEL_GAUGE, KERNEL_COUNTER } type;
	const char *json_key;
	const char *stat_heading;
	/* nullptr omits it from `top`. */
	const char *top_label;
	const char *prometheus_name;
	const char *prometheus_help;
	/* For each file, the space-separated names of the lines to add up, or nullptr. */
	const char *lines[KERNEL_FILE_COUNT];
};

/* Sets of statistics are 64-bit masks. */
constexpr size_t KERNEL_STATISTICS_MAX = 64;

extern const struct kernel_statistic kernel_statistics[];
extern const size_t kernel_statistic_count;
