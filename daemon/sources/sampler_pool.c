#include "daemon/sources/sampler_pool.h"

#include <string.h>
#include <sys/param.h>

constexpr uint64_t CLAIM_TIMEOUT_NS = 5 * NS_PER_MS;

void sampler_pool_pause(struct sampler_pool *pool)
{
	uint64_t deadline_ns = clock_get_time() + CLAIM_TIMEOUT_NS;

	for (size_t cpu = 0; cpu < pool->thread_count; cpu++)
		sampler_thread_claim(pool->threads[cpu], deadline_ns);
}

int sampler_pool_resume(struct sampler_pool *pool, struct error *error)
{
	int result = 0;

	for (int cpu = 0; cpu < (int)pool->thread_count; cpu++) {
		struct sampler_thread *thread = pool->threads[cpu];

		sampler_thread_release(thread);
		int r = idset_has(&pool->set.layout->sampled, cpu) ? sampler_thread_start(thread)
								   : 0;
		if (r < 0)
			result = FAIL(error, r,
				      "cannot start a thread for CPU %d: %s; check TasksMax= and "
				      "'ulimit -u'",
				      cpu, strerror(-r));
	}
	return result;
}

void sampler_pool_suspend(struct sampler_pool *pool, unsigned kind_mask)
{
	sampler_pool_pause(pool);
	IDSET_FOREACH(cpu, &pool->set.layout->sampled)
		sampler_suspend(pool->set.samplers[cpu], kind_mask, pool->backend->get_time());
	/* A thread that cannot be created is reported after the next swap. */
	(void)sampler_pool_resume(pool, &(struct error){});
}

/* Returns whether the CPU has a new group that continues the machine's totals. */
static bool hand_over_cpu(const struct sampler_pool *pool, const struct sampler_set *old, int cpu,
			  const int *sources)
{
	constexpr reason_mask inherited =
		REASON_BIT(REASON_LENT) | REASON_BIT(REASON_GONE) | REASON_BIT(REASON_OFFLINE);
	const struct sampler_set *set = &pool->set;
	AUTO_FREE reason_mask *source_reasons =
		xcalloc(set->layout->column_count, sizeof(reason_mask));
	uint64_t now = pool->backend->get_time();
	bool was_offline = false;

	if (old->layout && idset_has(&old->layout->domains->cpus, cpu)) {
		const struct presence *presence = perf_layout_get_presence(old->layout, cpu);

		if (idset_has(&set->invalid_cpus, cpu))
			sampler_invalidate_groups(old->samplers[cpu]);
		was_offline =
			sampler_take_over(set->samplers[cpu], old->samplers[cpu], sources, now);
		for (size_t i = 0; i < set->layout->column_count; i++)
			source_reasons[i] =
				sources[i] < 0 ? 0 : presence[sources[i]].reasons & inherited;
	}
	return sampler_add_opening_gaps(set->samplers[cpu], sources, source_reasons,
					was_offline ? REASON_BIT(REASON_OFFLINE) : 0, now);
}

static void assign_threads(struct sampler_pool *pool)
{
	const struct sampler_set *set = &pool->set;

	for (int cpu = 0; cpu < set->layout->domains->cpu_limit; cpu++) {
		if ((size_t)cpu == pool->thread_count)
			*APPEND(pool->threads, pool->thread_count) =
				NEW(struct sampler_thread, pool->backend, .cpu = cpu,
				    .is_claimed = true);
		/* The kernel resets the affinity of a thread whose CPU goes offline. */
		if (!idset_has(&set->layout->sampled, cpu) || idset_has(&set->invalid_cpus, cpu))
			sampler_thread_stop(pool->threads[cpu]);
		pool->threads[cpu]->sampler = set->samplers[cpu];
	}
}

void sampler_pool_swap(struct sampler_pool *pool, struct sampler_set *set,
		       const struct settings *settings)
{
	struct sampler_set old = pool->set;
	struct sampling_schedule *schedule = &pool->schedule;
	AUTO_FREE int *sources = perf_layout_map_columns(set->layout, old.layout);
	AUTO(idset_clear) struct idset urgent_cpus = {};

	pool->set = *set;
	*set = old;
	set = &pool->set;
	if (schedule->interval != settings->interval_ns || schedule->slice != settings->slice_ns)
		*schedule = (struct sampling_schedule){ pool->backend->get_time(),
							settings->interval_ns, settings->slice_ns };
	IDSET_FOREACH(cpu, &set->layout->domains->cpus) {
		if (hand_over_cpu(pool, &old, cpu, sources) || !old.layout)
			idset_add(&urgent_cpus, cpu);
		uint64_t deadline =
			MAX(sampler_copy(set->samplers[cpu], UINT64_MAX, nullptr).deadline,
			    schedule->epoch);
		sampler_set_schedule(set->samplers[cpu], schedule,
				     old.layout ? deadline + schedule->interval : deadline);
	}
	/*
	 * The old register groups are all disabled now, so no shared counter counts twice. These
	 * are not left to their threads, since a late one would lose counts.
	 */
	idset_intersect(&urgent_cpus, &set->layout->sampled);
	IDSET_FOREACH(cpu, &urgent_cpus)
		sampler_step(set->samplers[cpu], pool->backend->get_time());
	assign_threads(pool);
}

void sampler_pool_clear(struct sampler_pool *pool)
{
	for (size_t cpu = 0; cpu < pool->thread_count; cpu++) {
		sampler_thread_stop(pool->threads[cpu]);
		free(pool->threads[cpu]);
	}
	free(pool->threads);
	sampler_set_clear(&pool->set);
}
