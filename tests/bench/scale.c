/* scale NODES CPUS_PER_NODE: what planning, aggregating and replying cost with 64 events. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "tests/bench/median.h"
#include "tests/sim/rig.h"

#define EVENTS 64
#define REPEATS 9

static struct rig rig;

/* The thread's own time, which leaves out the simulated samplers that share its CPU. */
static double now_ms(void)
{
	return (double)clock_ns(CLOCK_THREAD_CPUTIME_ID) / 1e6;
}

static double median_of(double (*measure)(void))
{
	double times[REPEATS];

	for (int i = 0; i < REPEATS; i++)
		times[i] = measure();
	return median(times, REPEATS);
}

/* From reading the topology to the placement. */
static double time_planning(void)
{
	AUTO(capacity_clear) struct capacity capacity = {};
	struct plan_request request = { rig.api.state->plan->configuration, &rig.root, &rig.backend,
					.capacity = &capacity };
	double start = now_ms(), time;
	struct plan *plan;
	struct error error;

	if (plan_new(&plan, &request, &error) < 0)
		errx(1, "%s", error.message);
	time = now_ms() - start;
	plan_unref(plan);
	return time;
}

/* From the samplers' totals to sums by node. */
static double aggregate(void)
{
	const struct monitor_state *state = rig.api.state;
	struct snapshot *snapshot;
	struct window *window;
	double start, time;

	rig_run(&rig, NS_PER_SEC);
	start = now_ms();
	snapshot = snapshot_take(&state->pool, UINT64_MAX);
	snapshot->kernel = REF(state->current->kernel);
	window = monitor_get_window(rig.monitor, state->previous, snapshot, false);
	time = now_ms() - start;
	window_unref(window);
	snapshot_unref(snapshot);
	return time;
}

/* The main thread's part of adding a client's event. A worker thread does the rest. */
static double time_swap(void)
{
	AUTO_CLOSE int completion_fd = eventfd(0, EFD_CLOEXEC);
	struct rig_client client;
	double start, time;

	rig_run(&rig, NS_PER_SEC);
	monitor_start_workers(rig.monitor, completion_fd);
	rig_connect(&rig, &client);
	start = now_ms();
	rig_send(&client, "{\"method\": \"stat\", \"events\": \"cs\"}");
	while (client.session.state != SESSION_REPORT &&
	       eventfd_read(completion_fd, &(eventfd_t){}) == 0)
		monitor_complete_jobs(rig.monitor);
	time = now_ms() - start;
	rig_disconnect(&client);
	monitor_stop(rig.monitor);
	return time;
}

static double scrape(bool behind_per_cpu)
{
	struct rig_client large, small;
	double start, time;

	rig_run(&rig, NS_PER_SEC);
	rig_connect(&rig, &large);
	rig_connect(&rig, &small);
	start = now_ms();
	if (behind_per_cpu)
		rig_send(&large, "{\"method\": \"stat\", \"by\": \"cpu\"}");
	rig_send(&small, "");
	reply_unref(rig_receive_text(&rig, &small));
	time = now_ms() - start;
	rig_disconnect(&large);
	rig_disconnect(&small);
	return time;
}

static double scrape_alone(void)
{
	return scrape(false);
}

static double scrape_behind(void)
{
	return scrape(true);
}

int main(int argc, char **argv)
{
	char settings[4096], *end = stpcpy(settings, "[daemon]\nhistory = off\nslice = 1h\n"
						     "[events]\ncount = page-faults");

	if (argc != 3)
		errx(2, "usage: scale NODES CPUS_PER_NODE");
	rig.nodes = (int)strtol(argv[1], nullptr, 10);
	rig.cpus_per_node = (int)strtol(argv[2], nullptr, 10);
	for (int i = 1; i < EVENTS; i++)
		end += sprintf(end, ",r%x", 0x10 + i);
	rig_start(&rig, settings);
	rig_run(&rig, 2 * NS_PER_SEC + NS_PER_SEC / 2);
	printf("{\"resident_bytes\": %zu, ", rig_resident_bytes());
	printf("\"plan_ms\": %f, ", median_of(time_planning));
	printf("\"aggregate_ms\": %f, ", median_of(aggregate));
	printf("\"scrape_ms\": %f, ", median_of(scrape_alone));
	printf("\"scrape_behind_ms\": %f, ", median_of(scrape_behind));
	printf("\"swap_ms\": %f}\n", time_swap());
	rig_stop(&rig);
	return 0;
}
