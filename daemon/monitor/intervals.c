/* Follows the samplers from interval to interval, and builds windows and records. */
#include "daemon/monitor/monitor_private.h"
#include "daemon/sources/kernel_source.h"

constexpr uint64_t RECORD_PERIOD_NS = NS_PER_SEC;
constexpr uint64_t LONGEST_GRACE_NS = 10 * NS_PER_MS;
/* The offsets between clocks are read with less noise than this. */
constexpr uint64_t SHORTEST_SUSPEND_NS = 10 * NS_PER_MS;

static struct window *build_window(struct snapshot *before, struct snapshot *after, bool is_per_cpu,
				   struct late_cpus *late_cpus)
{
	struct window *window = window_new(after->layout->domains);

	window->is_per_cpu = is_per_cpu;
	window->start_ns = before->timestamp.time + before->offsets.suspended;
	window->end_ns = after->timestamp.time + after->offsets.suspended;
	window->unix_offset_ns = after->offsets.wall - after->offsets.suspended;
	window->duration_ns = after->timestamp.time - before->timestamp.time;
	if (after->offsets.suspended > before->offsets.suspended + SHORTEST_SUSPEND_NS)
		window->suspended_ns = after->offsets.suspended - before->offsets.suspended;
	perf_source_add_tables(window, before, after, late_cpus);
	/* A window between two readings of the kernel files shows the last two. */
	kernel_source_add_tables(
		window, before->kernel != after->kernel ? before->kernel : after->previous_kernel,
		after->kernel);
	return window;
}

struct window *monitor_get_window(struct monitor *monitor, struct snapshot *before,
				  struct snapshot *after, bool is_per_cpu)
{
	if (before != monitor->state.previous || after != monitor->state.current)
		return build_window(before, after, is_per_cpu, nullptr);
	if (!monitor->windows[is_per_cpu])
		monitor->windows[is_per_cpu] = build_window(before, after, is_per_cpu, nullptr);
	return REF(monitor->windows[is_per_cpu]);
}

static void read_kernel_files(struct monitor *monitor, uint64_t deadline)
{
	kernel_snapshot_unref(monitor->previous_kernel);
	monitor->previous_kernel = monitor->kernel;
	monitor->kernel = kernel_snapshot_take(monitor->kernel_files, monitor_get_time(monitor));
	monitor->kernel_due = deadline + RECORD_PERIOD_NS;
}

static struct snapshot *attach_kernel(const struct monitor *monitor, struct snapshot *snapshot)
{
	snapshot->kernel = REF(monitor->kernel);
	snapshot->previous_kernel = REF(monitor->previous_kernel);
	return snapshot;
}

/* Takes over both references. */
static void set_interval(struct monitor *monitor, struct snapshot *previous,
			 struct snapshot *current)
{
	snapshot_unref(monitor->state.previous);
	snapshot_unref(monitor->state.current);
	monitor->state.previous = previous;
	monitor->state.current = current;
	for (size_t i = 0; i < ARRAY_SIZE(monitor->windows); i++)
		window_unref(TAKE(monitor->windows[i]));
}

static void append_record(struct monitor *monitor, struct snapshot *end)
{
	const struct settings *settings = monitor_get_settings(monitor);
	struct monitor_state *state = &monitor->state;

	if (end->timestamp.time <= monitor->record_start->timestamp.time)
		return;
	struct window *window =
		build_window(monitor->record_start, end, false, &monitor->late_cpus);
	if (settings->history_ns)
		history_append_record(&state->history, window);
	history_trim(&state->history, settings->history_ns, settings->history_bytes);
	if (monitor->record_start == state->previous && end == state->current)
		monitor->windows[false] = window;
	else
		window_unref(window);
	snapshot_assign(&monitor->record_start, end);
}

static void end_interval(struct monitor *monitor, uint64_t deadline)
{
	struct monitor_state *state = &monitor->state;
	uint64_t start = deadline - state->pool.schedule.interval;
	bool ends_record = deadline >= monitor->kernel_due;
	struct snapshot *previous = nullptr, *current;

	/* Intervals were skipped, but the samplers still have the start of the last one. */
	if (state->current->timestamp.deadline < start)
		previous = attach_kernel(monitor, snapshot_take(&state->pool, start));
	current = snapshot_take(&state->pool, deadline);
	if (ends_record)
		read_kernel_files(monitor, deadline);
	if (!previous || previous->timestamp.deadline <= state->current->timestamp.deadline ||
	    previous->timestamp.deadline >= current->timestamp.deadline)
		snapshot_assign(&previous, state->current);
	set_interval(monitor, previous, attach_kernel(monitor, current));
	if (ends_record)
		append_record(monitor, current);
}

/* The first reading for the latest deadline up to `limit`. `slowest` gets the least deadline. */
static struct timestamp find_leader(const struct sampler_pool *pool, uint64_t limit,
				    uint64_t *slowest)
{
	struct timestamp leader = {};

	*slowest = UINT64_MAX;
	IDSET_FOREACH(cpu, &pool->set.layout->sampled) {
		struct timestamp timestamp = sampler_copy(pool->set.samplers[cpu], limit, nullptr);

		*slowest = MIN(*slowest, timestamp.deadline);
		if (timestamp.deadline <= limit && timestamp_leads(timestamp, leader))
			leader = timestamp;
	}
	return leader;
}

void monitor_advance(struct monitor *monitor)
{
	const struct sampler_pool *pool = &monitor->state.pool;
	uint64_t now = monitor_get_time(monitor),
		 reached = monitor->state.current->timestamp.deadline, slowest;

	if (now < reached + pool->schedule.interval)
		return;
	struct timestamp leader = find_leader(pool, UINT64_MAX, &slowest);
	/* While other CPUs can still be on time, the previous interval is the last one. */
	if (slowest < leader.deadline &&
	    now < leader.time + snapshot_get_lateness_limit(pool->schedule.interval))
		leader = find_leader(pool, leader.deadline - 1, &slowest);
	if (leader.deadline > reached)
		end_interval(monitor, leader.deadline);
}

uint64_t monitor_get_interval_time(const struct monitor *monitor, uint64_t deadline)
{
	const struct sampling_schedule *schedule = &monitor->state.pool.schedule;
	/* Long enough for nearly every sampler, so that one wake-up is usually enough. */
	uint64_t grace = MIN(schedule->interval / 2, LONGEST_GRACE_NS);
	uint64_t end = schedule_get_deadline(schedule, MAX(deadline, schedule->epoch + 1) +
							       schedule->interval - 1);
	uint64_t now = monitor_get_time(monitor);

	return (end + grace > now ? end : now) + grace;
}

bool monitor_is_alive(const struct monitor *monitor)
{
	const struct sampling_schedule *schedule = &monitor->state.pool.schedule;

	return monitor_get_time(monitor) <
	       MAX(monitor->state.current->timestamp.deadline, schedule->epoch) +
		       2 * (schedule->interval + NS_PER_SEC);
}

struct snapshot *monitor_take_mark(struct monitor *monitor, bool is_start)
{
	/* The files are read outside the window, so that reading them is not counted in it. */
	struct kernel_snapshot *kernel =
		is_start ? kernel_snapshot_take(monitor->kernel_files, monitor_get_time(monitor))
			 : nullptr;
	struct snapshot *mark = snapshot_take_mark(&monitor->state.pool);

	mark->kernel =
		kernel ?: kernel_snapshot_take(monitor->kernel_files, monitor_get_time(monitor));
	return mark;
}

void intervals_close_record(struct monitor *monitor)
{
	struct snapshot *end = snapshot_take_paused(&monitor->state.pool);

	if (end->timestamp.time > monitor->record_start->timestamp.time)
		read_kernel_files(monitor, end->timestamp.deadline);
	append_record(monitor, attach_kernel(monitor, end));
	snapshot_unref(end);
}

void intervals_start(struct monitor *monitor)
{
	struct monitor_state *state = &monitor->state;

	kernel_files_set_nodes(monitor->kernel_files, &state->plan->topology.nodes);
	if (state->current)
		return;
	read_kernel_files(monitor, state->pool.schedule.epoch);
	set_interval(monitor, nullptr,
		     attach_kernel(monitor, snapshot_take(&state->pool, UINT64_MAX)));
	snapshot_assign(&monitor->record_start, state->current);
}

void intervals_clear(struct monitor *monitor)
{
	set_interval(monitor, nullptr, nullptr);
	snapshot_unref(monitor->record_start);
	late_cpus_clear(&monitor->late_cpus);
	history_clear(&monitor->state.history);
	kernel_snapshot_unref(monitor->kernel);
	kernel_snapshot_unref(monitor->previous_kernel);
	kernel_files_close(monitor->kernel_files);
}
