/* The daemon's only interface to counters and the clock. */
#pragma once

#include "collectors/pmu/pmu_registers.h"
#include "collectors/system/clock.h"
#include "collectors/system/target.h"

struct counter_request {
	struct event_code code;
	bool exclude_user;
	bool exclude_kernel;
	int slot;
};

struct group_request {
	int cpu;
	/* nullptr if no member takes a counter register. */
	const struct pmu_registers *registers;
	const struct counter_request *counters;
	size_t count;
	/* nullptr counts all that runs on the CPU. */
	const struct target *target;
};

/* Cumulative since the group was opened. The layout is that of a perf group's read(). */
struct group_reading {
	uint64_t count;
	uint64_t enabled;
	uint64_t running;
	uint64_t values[];
};

#define GROUP_READING_SIZE(count) (sizeof(struct group_reading) + (count) * sizeof(uint64_t))

/* The first member of each back end's own group type. */
struct counter_group {
	const struct backend *backend;
};

/* The slots that a PMU has on one CPU, and the subset that is not in use. */
struct slot_survey {
	uint64_t all;
	uint64_t free;
};

struct backend {
	const char *name;
	/*
	 * open() and survey() inspect the registers and other groups, so all groups that take
	 * registers must be disabled and unused meanwhile. They and close() need a single thread.
	 */
	bool is_exclusive;

	/* Monotonic nanoseconds, excluding time in suspend. */
	uint64_t (*get_time)(void);
	struct clock_offsets (*get_offsets)(void);
	/* Returns at `deadline`, or earlier if *word != `expected` and wake() was called. */
	void (*sleep_until)(atomic_uint *word, unsigned expected, uint64_t deadline);
	void (*wake)(atomic_uint *word);

	/* The group is initially disabled. */
	int (*open)(const struct group_request *request, struct counter_group **group);
	int (*set_enabled)(struct counter_group *group, bool on);
	/* -ENODEV once the kernel has dissolved the group, as when its CPU goes offline. */
	int (*read)(struct counter_group *group, struct group_reading *reading);
	void (*close)(struct counter_group *group);
	/* Optional. If it is nullptr or returns -EOPNOTSUPP, free slots are probed. */
	int (*survey)(const struct pmu_registers *registers, int cpu, struct slot_survey *survey);
};

extern const struct backend perf_backend;

/* Sets `error` to the cause and fix of `code`, a negative errno of perf_event_open(). */
void perf_describe_error(int code, const struct sysroot *root, struct error *error);
