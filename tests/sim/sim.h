/*
 * Counters that behave like the kernel's, on a machine that does not exist.
 *
 * A group is checked against an empty PMU when it is opened, so it may open and never run. Pinned
 * events of other users go first, and groups that do not all fit take turns every 4 ms. Counts are
 * exact for the time that a group ran.
 *
 * There is one machine in a process. Describe it with sim_start() and sim_add_pmu() before any
 * thread uses it; all else may be called at any time, from any thread.
 */
#pragma once

#include "collectors/counters/backend.h"

/* What a hardware or cache event of perf stands for. One that is not listed gives ENOENT. */
struct sim_generic {
	uint32_t type;
	uint64_t config;
	uint64_t native;
};

/* An event with (config & mask) == value fits these slots only. The first rule that applies wins.
 */
struct sim_rule {
	uint64_t mask;
	uint64_t value;
	uint64_t slots;
};

struct sim_pmu {
	uint32_t type;
	struct idset cpus;
	/* One set of counters for all of `cpus`. Add the PMU once for each such domain. */
	bool shared;
	/* For events that no rule applies to. */
	uint64_t slots;
	/* As on Arm, the check at open overlooks the leader. */
	bool overlooks_leader;
	/* As with AMD's uncore in Linux 6.1, there is no check at open. */
	bool unchecked;
	struct sim_generic *generics;
	size_t generic_count;
	struct sim_rule *rules;
	size_t rule_count;
};

/* What one counter watches. A generic event has its PMU's type and native code here. */
struct sim_source {
	uint32_t type;
	uint64_t config[EVENT_CONFIG_WORDS];
	/* For a shared counter, the first CPU of its domain, wherever it was opened. */
	int cpu;
};

struct sim_workload {
	/* The events from one time to another. Many threads call it at once. */
	uint64_t (*count)(const struct sim_source *source, uint64_t from, uint64_t to,
			  void *context);
	void *context;
};

/* `clock` supplies now, offsets, sleep_until and wake: &perf_backend has the real ones. */
const struct backend *sim_start(const struct backend *clock, int cpu_count);
/* Every group has to be closed by now. */
void sim_stop(void);
/* Takes over what `pmu` points to. */
void sim_add_pmu(const struct sim_pmu *pmu);

/* From now on. The old one is not called again once this returns. At first, nothing happens. */
void sim_set_workload(struct sim_workload workload);
/* Replaces the events, as native codes, that other users have pinned on this CPU's counters. */
void sim_set_pinned(uint32_t type, int cpu, const uint64_t *configs, size_t count);
/*
 * Going offline freezes and dissolves the CPU's groups for good. Those of a shared PMU move to
 * another CPU of the domain if there is one, which switches them on.
 */
void sim_set_online(int cpu, bool online);

/* How many of `per_second` evenly spaced events fall between two times. Adjoining spans add up. */
static inline uint64_t sim_steady(uint64_t per_second, uint64_t from, uint64_t to)
{
	return (uint64_t)((unsigned __int128)per_second * to / 1000000000 -
			  (unsigned __int128)per_second * from / 1000000000);
}
