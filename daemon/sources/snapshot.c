#include "daemon/sources/snapshot.h"

#include <unistd.h>

/* After the first, the main thread takes the mark itself for a thread that has not woken. */
constexpr uint64_t MARK_WAKE_TIMEOUT_NS = 5 * NS_PER_MS;
constexpr uint64_t MARK_TIMEOUT_NS = 20 * NS_PER_MS;
constexpr unsigned MARK_POLL_US = 20;

struct kernel_snapshot *kernel_snapshot_take(struct kernel_files *files, uint64_t now)
{
	return NEW(struct kernel_snapshot, 1, now, kernel_files_read(files));
}

void kernel_snapshot_unref(struct kernel_snapshot *snapshot)
{
	if (!UNREF(snapshot))
		return;
	kernel_reading_clear(&snapshot->reading);
	free(snapshot);
}

struct snapshot *snapshot_take(const struct sampler_pool *pool, uint64_t deadline)
{
	struct perf_layout *layout = pool->set.layout;
	struct snapshot *snapshot = xmalloc(sizeof(*snapshot) + snapshot_get_size(layout));

	*snapshot = (struct snapshot){ 1, REF(layout), .offsets = pool->backend->get_offsets() };
	snapshot->times = (uint64_t *)snapshot_get_totals(snapshot, layout->domains->cpu_limit);
	IDSET_FOREACH(cpu, &layout->domains->cpus) {
		struct timestamp timestamp = sampler_copy(pool->set.samplers[cpu], deadline,
							  snapshot_get_totals(snapshot, cpu));

		snapshot->times[cpu] = timestamp.time;
		if (timestamp_leads(timestamp, snapshot->timestamp))
			snapshot->timestamp = timestamp;
	}
	return snapshot;
}

/* Returns when the mark was taken, or 0 after the timeout. */
static uint64_t wait_for_mark(struct sampler_thread *thread, unsigned number, uint64_t start_ns,
			      struct event_totals *totals)
{
	for (;;) {
		uint64_t time = sampler_copy_mark(thread->sampler, number, totals);
		uint64_t elapsed_ns = clock_get_time() - start_ns;

		if (time)
			return time;
		if (elapsed_ns > MARK_WAKE_TIMEOUT_NS && sampler_thread_try_claim(thread)) {
			sampler_thread_step(thread);
			sampler_thread_release(thread);
		} else if (elapsed_ns > MARK_TIMEOUT_NS) {
			return 0;
		} else {
			usleep(MARK_POLL_US);
		}
	}
}

struct snapshot *snapshot_take_mark(struct sampler_pool *pool)
{
	/* This supplies the totals of CPUs that have no thread, or that time out. */
	struct snapshot *mark = snapshot_take(pool, UINT64_MAX);
	uint64_t first_time = UINT64_MAX;

	pool->last_mark = pool->last_mark % INT32_MAX + 1;
	IDSET_FOREACH(cpu, &mark->layout->sampled)
		sampler_thread_request_mark(pool->threads[cpu], pool->last_mark);
	uint64_t start_ns = clock_get_time();
	IDSET_FOREACH(cpu, &mark->layout->sampled) {
		mark->times[cpu] = wait_for_mark(pool->threads[cpu], pool->last_mark, start_ns,
						 snapshot_get_totals(mark, cpu));
		first_time = MIN(first_time, mark->times[cpu] ?: UINT64_MAX);
	}
	mark->is_mark = true;
	mark->timestamp.time = MIN(first_time, pool->backend->get_time());
	return mark;
}

struct snapshot *snapshot_take_paused(const struct sampler_pool *pool)
{
	struct snapshot *snapshot = snapshot_take(pool, UINT64_MAX);

	snapshot->timestamp.time = pool->backend->get_time();
	IDSET_FOREACH(cpu, &snapshot->layout->sampled) {
		snapshot->times[cpu] = pool->backend->get_time();
		sampler_flush(pool->set.samplers[cpu], snapshot->times[cpu],
			      snapshot_get_totals(snapshot, cpu));
	}
	return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (!UNREF(snapshot))
		return;
	perf_layout_unref(snapshot->layout);
	kernel_snapshot_unref(snapshot->kernel);
	kernel_snapshot_unref(snapshot->previous_kernel);
	free(snapshot);
}

void snapshot_assign(struct snapshot **holder, struct snapshot *snapshot)
{
	struct snapshot *old = *holder;

	*holder = REF(snapshot);
	snapshot_unref(old);
}
