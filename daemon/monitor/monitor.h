/* Runs the sources, builds their windows and applies changes. Only for the main thread. */
#pragma once

#include "common/work_queue.h"
#include "daemon/history/history.h"
#include "daemon/sources/snapshot.h"

struct monitor;

/* What the monitor is doing now. It changes only in calls to the functions below. */
struct monitor_state {
	const struct sysroot *root;
	uint64_t start_time;
	struct plan *plan;
	struct sampler_pool pool;
	/* The two ends of the last interval. `previous` is nullptr until the first has ended. */
	struct snapshot *previous;
	struct snapshot *current;
	struct history history;
};

/* Opens the counters on the calling thread. It keeps the pointers, and reloads from `source`. */
[[nodiscard]] int monitor_new(struct monitor **created, struct configuration *configuration,
			      const struct settings_source *source, const struct sysroot *root,
			      const struct backend *backend, struct error *error);
/* From now on, jobs run on worker threads, which signal this eventfd. Until then, synchronously. */
void monitor_start_workers(struct monitor *monitor, int completion_fd);
/* Waits for the jobs that are running, and starts no further plan. */
void monitor_stop(struct monitor *monitor);
void monitor_free(struct monitor *monitor);

const struct monitor_state *monitor_get_state(const struct monitor *monitor);
const struct settings *monitor_get_settings(const struct monitor *monitor);
uint64_t monitor_get_time(const struct monitor *monitor);
/* Whether the samplers are making progress. */
bool monitor_is_alive(const struct monitor *monitor);

/* When monitor_run() has work, even if no client waits for an interval. */
uint64_t monitor_get_wake_time(const struct monitor *monitor);
/* Does all that is due. Returns true about once a second, after its periodic checks. */
bool monitor_run(struct monitor *monitor);
/* Calls the completion of each finished job. */
void monitor_complete_jobs(struct monitor *monitor);
/* For slow read-only work, such as resolving names, that should not wait for the planner. */
void monitor_submit_lookup(struct monitor *monitor, struct job *job);
/* The kernel has announced that CPUs or nodes went offline or online. */
void monitor_report_hotplug(struct monitor *monitor, const struct idset *offline_cpus);

/* Moves `current` to the latest interval that has ended. Costs one clock reading if none has. */
void monitor_advance(struct monitor *monitor);
/* When monitor_advance() will reach the first interval that ends at `deadline` or later. */
uint64_t monitor_get_interval_time(const struct monitor *monitor, uint64_t deadline);
/* A new reference. The window of the last interval is built once. */
struct window *monitor_get_window(struct monitor *monitor, struct snapshot *before,
				  struct snapshot *after, bool is_per_cpu);
/* Reads every counter and the kernel files now, for the start or the end of a window. */
struct snapshot *monitor_take_mark(struct monitor *monitor, bool is_start);
/* As app_source_get_window(). */
struct window *monitor_get_apps(struct monitor *monitor, uint64_t requested, bool needs_rates);

enum change_type : uint8_t { CHANGE_LEASE, CHANGE_LEND, CHANGE_RELOAD };

struct change_owner {
	/* If `result` is negative, counting continues as before. */
	void (*complete)(struct change_owner *owner, int result, const struct error *error);
};

/* Has the next plan include the change, and takes over the lease. A reload needs no owner. */
void monitor_request_change(struct monitor *monitor, enum change_type type, struct lease lease,
			    struct change_owner *owner);
/* When a lease of the owner with this entity and these names took effect, or 0 if there is none. */
uint64_t monitor_find_lease(const struct monitor *monitor, const struct change_owner *owner,
			    uint64_t entity_id, const struct event_list *names);
size_t monitor_count_leases(const struct monitor *monitor);
/* Ends the owner's leases and its loan. It is not called back any more. */
void monitor_release(struct monitor *monitor, const struct change_owner *owner);
