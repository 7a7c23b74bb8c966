#include <errno.h>

#include "daemon/monitor/monitor_private.h"

/* Around a second, so that the wake-up for a record usually serves the checks too. */
constexpr uint64_t EARLIEST_CHECK_NS = 900 * NS_PER_MS;
constexpr uint64_t LATEST_CHECK_NS = 1500 * NS_PER_MS;

int monitor_new(struct monitor **created, struct configuration *configuration,
		const struct settings_source *source, const struct sysroot *root,
		const struct backend *backend, struct error *error)
{
	static const char *const queue_names[QUEUE_COUNT] = { "planner", "closer", "reader",
							      "lookup" };
	uint64_t now = backend->get_time();

	sampler_set_reserve_descriptors(0);
	struct monitor *monitor =
		NEW(struct monitor, .state = { root, now, .pool.backend = backend },
		    .kernel_files = kernel_files_open(root), .source = source, .last_check = now);
	TAILQ_INIT(&monitor->changes);
	for (int i = 0; i < QUEUE_COUNT; i++)
		work_queue_init(&monitor->queues[i], queue_names[i]);
	app_source_init(&monitor->apps, &monitor->state.pool, &monitor->queues[QUEUE_READER],
			app_directory_open(configuration->settings.socket_path, root));
	reconfiguration_plan(monitor, configuration);
	monitor_complete_jobs(monitor);
	if (!monitor->failure.message[0]) {
		*created = monitor;
		return 0;
	}
	*error = monitor->failure;
	monitor_free(monitor);
	return -EIO;
}

void monitor_start_workers(struct monitor *monitor, int completion_fd)
{
	for (int i = 0; i < QUEUE_COUNT; i++)
		monitor->queues[i].completion_fd = completion_fd;
}

void monitor_complete_jobs(struct monitor *monitor)
{
	/* A completion may run a job synchronously on any queue. */
	for (int i = 0; i < QUEUE_COUNT;)
		i = work_queue_complete_job(&monitor->queues[i]) ? 0 : i + 1;
}

void monitor_submit_lookup(struct monitor *monitor, struct job *job)
{
	/* A lookup may open an event. */
	work_queue_submit(
		&monitor->queues[monitor->state.pool.backend->is_exclusive ? QUEUE_PLANNER
									   : QUEUE_LOOKUP],
		job);
}

void monitor_stop(struct monitor *monitor)
{
	monitor->is_stopping = true;
	for (int i = 0; i < QUEUE_COUNT; i++)
		work_queue_stop(&monitor->queues[i]);
	monitor_complete_jobs(monitor);
	reconfiguration_continue(monitor);
}

void monitor_free(struct monitor *monitor)
{
	monitor_stop(monitor);
	app_source_clear(&monitor->apps);
	intervals_clear(monitor);
	sampler_pool_clear(&monitor->state.pool);
	plan_unref(monitor->state.plan);
	capacity_clear(&monitor->capacity);
	idset_clear(&monitor->invalid_cpus);
	free(monitor);
}

const struct monitor_state *monitor_get_state(const struct monitor *monitor)
{
	return &monitor->state;
}

const struct settings *monitor_get_settings(const struct monitor *monitor)
{
	return &monitor->state.plan->configuration->settings;
}

uint64_t monitor_get_time(const struct monitor *monitor)
{
	return monitor->state.pool.backend->get_time();
}

struct window *monitor_get_apps(struct monitor *monitor, uint64_t requested, bool needs_rates)
{
	return app_source_get_window(&monitor->apps, requested, needs_rates);
}

uint64_t monitor_get_wake_time(const struct monitor *monitor)
{
	uint64_t record_time = monitor_get_interval_time(monitor, monitor->kernel_due);

	return MIN(MIN(record_time, monitor->last_check + LATEST_CHECK_NS),
		   app_source_get_wake_time(&monitor->apps));
}

bool monitor_run(struct monitor *monitor)
{
	uint64_t now = monitor_get_time(monitor);

	monitor_advance(monitor);
	app_source_run(&monitor->apps, monitor_get_settings(monitor));
	if (now < monitor->last_check + EARLIEST_CHECK_NS)
		return false;
	monitor->last_check = now;
	monitor->is_check_due = true;
	reconfiguration_continue(monitor);
	return true;
}

void monitor_report_hotplug(struct monitor *monitor, const struct idset *offline_cpus)
{
	idset_add_all(&monitor->invalid_cpus, offline_cpus);
	monitor->is_check_due = monitor->has_hotplug_event = true;
	reconfiguration_continue(monitor);
}
