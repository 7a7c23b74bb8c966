#include "daemon/sources/app_source.h"

#include <sys/param.h>
#include <unistd.h>

#include "daemon/sources/app_tables.h"

constexpr uint64_t READING_LIFETIME_NS = 60 * NS_PER_SEC;
constexpr unsigned CALIBRATION_US = 5000;
/* A pause lasts this many times as long as the scan before it. */
constexpr uint64_t PAUSE_FACTOR = 4;
constexpr uint64_t CLEANUPS_PER_KEEP_EXITED = 6;

struct clock_pair {
	uint64_t ticks;
	uint64_t ns;
};

/* The fastest of several attempts, since any one may be interrupted. */
static struct clock_pair read_clocks(void)
{
	struct clock_pair best = {};
	uint64_t best_elapsed = UINT64_MAX;

	for (int i = 0; i < 8; i++) {
		uint64_t before = segment_ticks();
		uint64_t ns = clock_ns(CLOCK_MONOTONIC_RAW);
		uint64_t elapsed = segment_ticks() - before;

		if (elapsed < best_elapsed)
			best = (struct clock_pair){ before + elapsed / 2, ns };
		best_elapsed = MIN(elapsed, best_elapsed);
	}
	return best;
}

static double calibrate_ticks(void)
{
	struct clock_pair start = read_clocks();

	usleep(CALIBRATION_US);
	struct clock_pair end = read_clocks();
	return (double)(end.ns - start.ns) / (double)(end.ticks - start.ticks);
}

static struct app_reading *new_reading(const struct domain_map *domains, uint64_t time)
{
	const struct domain_groups *nodes = &domains->by[BY_NODE];
	struct app_reading *reading =
		NEW(struct app_reading, 1, time, .cpu_limit = domains->cpu_limit);

	reading->node_of = xcalloc((size_t)domains->cpu_limit, sizeof(int));
	for (int cpu = 0; cpu < domains->cpu_limit; cpu++)
		reading->node_of[cpu] = -1;
	ARRAY_FOREACH(node, nodes->groups, nodes->count) {
		if (node->id == NO_NODE || idset_is_empty(&node->cpus))
			continue;
		IDSET_FOREACH(cpu, &node->cpus)
			reading->node_of[cpu] = (int)reading->node_count;
		idset_add(&reading->nodes, node->id);
		reading->node_count++;
	}
	return reading;
}

static void run_scan(struct job *job)
{
	struct app_scan *scan = (struct app_scan *)job;
	struct app_reading *reading =
		scan->window ? new_reading(scan->window->domains, scan->time) : nullptr;

	app_directory_scan(scan->directory, scan->time, scan->keep_exited_ns, reading);
	if (!reading)
		return;
	if (reading->app_count && scan->ns_per_tick == 0)
		scan->ns_per_tick = calibrate_ticks();
	if (!scan->next_base || scan->time >= scan->next_base->time + scan->rate_period_ns) {
		app_reading_unref(scan->base);
		scan->base = scan->next_base;
		scan->next_base = REF(reading);
	}
	app_tables_add(scan->window, scan->base, reading, scan->ns_per_tick);
	app_reading_unref(reading);
}

static void complete_scan(struct job *job)
{
	struct app_source *source = CONTAINER_OF(job, struct app_source, scan.job);
	struct app_scan *scan = &source->scan;
	uint64_t now = source->pool->backend->get_time();

	scan->is_running = false;
	source->pause_until = now + MIN(PAUSE_FACTOR * (now - scan->time), NS_PER_SEC);
	if (!scan->window)
		return;
	window_unref(source->window);
	source->window = TAKE(scan->window);
	source->window_time = scan->time;
	source->has_rates = scan->base || !source->window->table_count;
}

struct window *app_source_get_window(struct app_source *source, uint64_t requested,
				     bool needs_rates)
{
	const struct app_scan *scan = &source->scan;
	bool is_fresh = source->window && source->window_time >= requested;

	if (is_fresh && (source->has_rates || !needs_rates))
		return source->window;
	/* The caller asks again when a running scan completes. */
	if (!scan->is_running)
		source->reading_due =
			MIN(source->reading_due,
			    is_fresh ? scan->next_base->time + scan->rate_period_ns : requested);
	return nullptr;
}

static void discard_readings(struct app_source *source)
{
	window_unref(TAKE(source->window));
	app_reading_unref(TAKE(source->scan.base));
	app_reading_unref(TAKE(source->scan.next_base));
}

void app_source_run(struct app_source *source, const struct settings *settings)
{
	const struct sampler_pool *pool = source->pool;
	struct app_scan *scan = &source->scan;
	uint64_t now = pool->backend->get_time();

	if (scan->is_running || now < source->pause_until)
		return;
	if (now > source->window_time + READING_LIFETIME_NS)
		discard_readings(source);
	if (now < MIN(source->reading_due, source->cleanup_due))
		return;
	source->cleanup_due =
		now + MAX(settings->keep_exited_ns / CLEANUPS_PER_KEEP_EXITED, NS_PER_SEC / 2);
	if (now >= source->reading_due) {
		struct clock_offsets offsets = pool->backend->get_offsets();

		source->reading_due = UINT64_MAX;
		scan->window = window_new(pool->set.layout->domains);
		scan->window->start_ns = scan->window->end_ns = now + offsets.suspended;
		scan->window->unix_offset_ns = offsets.wall - offsets.suspended;
	} else if (app_directory_is_empty(scan->directory)) {
		/* This saves waking the reader thread on a machine without applications. */
		return;
	}
	scan->time = now;
	scan->keep_exited_ns = settings->keep_exited_ns;
	scan->rate_period_ns = MIN(settings->interval_ns, NS_PER_SEC);
	scan->is_running = true;
	work_queue_submit(source->queue, &scan->job);
}

uint64_t app_source_get_wake_time(const struct app_source *source)
{
	return source->scan.is_running ? UINT64_MAX : MAX(source->reading_due, source->pause_until);
}

void app_source_init(struct app_source *source, const struct sampler_pool *pool,
		     struct work_queue *queue, struct app_directory *directory)
{
	*source = (struct app_source){ pool, queue, .reading_due = UINT64_MAX,
				       .scan = { .job = { .run = run_scan,
							  .complete = complete_scan },
						 .directory = directory } };
}

void app_source_clear(struct app_source *source)
{
	app_directory_close(source->scan.directory);
	discard_readings(source);
}
