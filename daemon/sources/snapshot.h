/* The machine's cumulative totals at one time. A live window is the difference of two. */
#pragma once

#include <sys/param.h>

#include "collectors/system/kernel_files.h"
#include "daemon/sources/sampler_pool.h"

struct kernel_snapshot {
	unsigned references;
	uint64_t time;
	struct kernel_reading reading;
};

struct kernel_snapshot *kernel_snapshot_take(struct kernel_files *files, uint64_t now);
void kernel_snapshot_unref(struct kernel_snapshot *snapshot);

struct snapshot {
	unsigned references;
	struct perf_layout *layout;
	/* The latest deadline that any CPU has met, and when the first one met it. */
	struct timestamp timestamp;
	/* Taken on request, inside an interval. */
	bool is_mark;
	struct clock_offsets offsets;
	/* The latest two, which the caller sets. The previous one may be nullptr. */
	struct kernel_snapshot *kernel;
	struct kernel_snapshot *previous_kernel;
	/* Indexed by CPU: when its totals were read, and the totals. */
	uint64_t *times;
	struct event_totals totals[];
};

/* Each sampler's latest reading for a deadline that is not after `deadline`. */
struct snapshot *snapshot_take(const struct sampler_pool *pool, uint64_t deadline);
/* Has each sampler take a reading now, and waits for at most 20 ms. */
struct snapshot *snapshot_take_mark(struct sampler_pool *pool);
/* Reads the counters of the paused pool on this thread. */
struct snapshot *snapshot_take_paused(const struct sampler_pool *pool);
void snapshot_unref(struct snapshot *snapshot);
/* Replaces the reference in `holder` by a new one to `snapshot`, which may be nullptr. */
void snapshot_assign(struct snapshot **holder, struct snapshot *snapshot);

static inline size_t snapshot_get_size(const struct perf_layout *layout)
{
	return (size_t)layout->domains->cpu_limit *
	       (layout->column_count * sizeof(struct event_totals) + sizeof(uint64_t));
}

static inline struct event_totals *snapshot_get_totals(const struct snapshot *snapshot, int cpu)
{
	return (struct event_totals *)snapshot->totals +
	       (size_t)cpu * snapshot->layout->column_count;
}

/* How long after the first CPU's reading another may be taken, and still count for a window. */
static inline uint64_t snapshot_get_lateness_limit(uint64_t duration_ns)
{
	return MIN(duration_ns / 2, 50 * NS_PER_MS + duration_ns / 20);
}
