/* The sampler threads and the sampler set that they run. Only for the main thread. */
#pragma once

#include "daemon/sources/sampler_set.h"
#include "daemon/sources/sampler_thread.h"

/* Starts zeroed, apart from the back end. */
struct sampler_pool {
	const struct backend *backend;
	struct sampling_schedule schedule;
	struct sampler_set set;
	/* Indexed by CPU. Only those of sampled CPUs are running. */
	struct sampler_thread **threads;
	size_t thread_count;
	unsigned last_mark;
};

/* Claims every sampler. The counters keep running. */
void sampler_pool_pause(struct sampler_pool *pool);
/* Fails if a thread cannot be created. */
[[nodiscard]] int sampler_pool_resume(struct sampler_pool *pool, struct error *error);
/* While paused: installs `set`, which receives the previous one. The totals carry over. */
void sampler_pool_swap(struct sampler_pool *pool, struct sampler_set *set,
		       const struct settings *settings);
/* Disables the groups of the PMU kinds in `kind_mask` until the next call or swap. */
void sampler_pool_suspend(struct sampler_pool *pool, unsigned kind_mask);
void sampler_pool_clear(struct sampler_pool *pool);
