/*
 * accuracy SECONDS [SETTING]...: the daemon counts four groups in turn on simulated counters. For
 * each workload, prints the RMS error of the node's 1 s totals, and that of the kernel's policy.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/bench/workloads.h"
#include "tests/sim/rig.h"

#define GROUPS 4
#define KERNEL_TURN_NS (4 * NS_PER_MS)
#define EVENTS "{r10,r11,r12,r13},{r20,r21,r22,r23},{r30,r31,r32,r33},{r40,r41,r42,r43}"

struct run {
	const struct trace *trace;
	uint64_t start;
};

static uint64_t count(const struct sim_source *source, uint64_t from, uint64_t to, void *context)
{
	const struct run *run = context;
	uint64_t (*so_far)(const struct trace *, int, uint64_t) =
		source->config[0] == PERF_COUNT_HW_CPU_CYCLES ? trace_cycles : trace_events;

	return so_far(run->trace, source->cpu, to - run->start) -
	       so_far(run->trace, source->cpu, from - run->start);
}

static double node_events(const struct trace *trace, uint64_t from, uint64_t to)
{
	double sum = 0;

	for (int cpu = 0; cpu < WORKLOAD_CPUS; cpu++)
		sum += (double)(trace_events(trace, cpu, to) - trace_events(trace, cpu, from));
	return sum;
}

static double squared_error(const struct trace *trace, unsigned second, double estimate)
{
	return pow(estimate / node_events(trace, second * NS_PER_SEC, (second + 1) * NS_PER_SEC) -
			   1,
		   2);
}

/* Fixed turns, in step on all CPUs, scaled by time. */
static double kernel_error(const struct trace *trace, unsigned seconds)
{
	double sum = 0;

	for (unsigned second = 0; second < seconds; second++) {
		double counted[GROUPS] = {}, running[GROUPS] = {};

		for (uint64_t time = second * NS_PER_SEC; time < (second + 1) * NS_PER_SEC;
		     time += KERNEL_TURN_NS) {
			size_t group = time / KERNEL_TURN_NS % GROUPS;

			counted[group] += node_events(trace, time, time + KERNEL_TURN_NS);
			running[group] += KERNEL_TURN_NS;
		}
		for (size_t group = 0; group < GROUPS; group++)
			sum += squared_error(trace, second, counted[group] * 1e9 / running[group]);
	}
	return 100 * sqrt(sum / seconds / GROUPS);
}

static double daemon_error(const struct trace *trace, unsigned seconds, const char *settings)
{
	struct rig rig = { .nodes = 1, .cpus_per_node = WORKLOAD_CPUS };
	struct run run = { trace, sim_clock.get_time() };
	struct rig_client client;
	double sum = 0;

	rig_start(&rig, settings);
	sim_set_workload((struct sim_workload){ count, &run });
	rig_connect(&rig, &client);
	rig_send(&client, "{\"method\": \"watch\", \"events\": \"r10,r20,r30,r40\"}");
	for (unsigned second = 0; second < seconds; second++) {
		json_auto_t *reply = rig_receive(&rig, &client);
		json_t *events = json_object_get(json_array_get(json_object_get(reply, "rows"), 0),
						 "events");
		const char *name;
		json_t *event;

		if (json_object_size(events) != GROUPS)
			errx(1, "the daemon did not count all groups");
		json_object_foreach(events, name, event)
			sum += squared_error(trace, second,
					     json_number_value(json_object_get(event, "value")));
	}
	rig_disconnect(&client);
	rig_stop(&rig);
	return 100 * sqrt(sum / seconds / GROUPS);
}

int main(int argc, char **argv)
{
	unsigned seconds = argc > 1 ? (unsigned)strtoul(argv[1], nullptr, 10) : 0;
	char *settings = xstrdup("[events]\ncount = " EVENTS "\n[daemon]");

	if (seconds == 0)
		errx(2, "usage: accuracy SECONDS [SETTING]...");
	for (int i = 2; i < argc; i++) {
		AUTO_FREE char *before = settings;

		settings = xasprintf("%s\n%s", before, argv[i]);
	}
	for (size_t i = 0; i < workload_count; i++) {
		struct trace *trace = trace_new(&workloads[i], seconds + 1);

		printf("{\"workload\": \"%s\", \"periodic\": %d, \"kernel\": %f, \"daemon\": %f}\n",
		       workloads[i].name,
		       workloads[i].periodic && workloads[i].cpus == WORKLOAD_CPUS,
		       kernel_error(trace, seconds), daemon_error(trace, seconds, settings));
		trace_free(trace);
	}
	free(settings);
	return 0;
}
