/* Shared by the files of this directory only. */
#pragma once

#include "daemon/monitor/monitor.h"
#include "daemon/sources/app_source.h"
#include "daemon/sources/perf_source.h"

enum queue { QUEUE_PLANNER, QUEUE_CLOSER, QUEUE_READER, QUEUE_LOOKUP, QUEUE_COUNT };

struct backoff {
	uint64_t deadline;
	uint64_t delay;
};

struct monitor {
	struct monitor_state state;
	struct work_queue queues[QUEUE_COUNT];
	struct app_source apps;

	/* intervals.c */
	struct kernel_files *kernel_files;
	struct kernel_snapshot *kernel;
	struct kernel_snapshot *previous_kernel;
	uint64_t kernel_due;
	/* Of the last interval, built on demand. Indexed by is_per_cpu. */
	struct window *windows[2];
	/* The start of the next record. */
	struct snapshot *record_start;
	struct late_cpus late_cpus;

	/* reconfiguration.c */
	const struct settings_source *source;
	TAILQ_HEAD(, change) changes;
	/* While it is set, the planner thread uses `capacity`, the leases and the targets. */
	bool is_planning;
	bool is_stopping;
	struct capacity capacity;
	/* Inputs of the next plan. */
	bool needs_plan;
	struct idset invalid_cpus;
	unsigned probe_kind_mask;
	unsigned saturation_count;
	/* Why the last plan is not fully in effect. The message is empty if it is. */
	struct error failure;

	/* checks.c */
	uint64_t last_check;
	uint64_t node_check_due;
	bool is_check_due;
	bool has_hotplug_event;
	struct backoff retry;
	struct backoff contention;
	struct backoff reprobe;
};

/* With the pool paused, around a swap. */
void intervals_close_record(struct monitor *monitor);
void intervals_start(struct monitor *monitor);
void intervals_clear(struct monitor *monitor);

/* Starts the next planner job, if the planner is idle and there is one. */
void reconfiguration_continue(struct monitor *monitor);
/* The planner must be idle. */
void reconfiguration_plan(struct monitor *monitor, struct configuration *configuration);

/* With the planner idle: sets the inputs of the next plan if one is needed. */
void checks_run(struct monitor *monitor);
