/* Made-up work on a node of 16 CPUs, for measuring the error of multiplexing. Seeded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WORKLOAD_CPUS 16

/* Busy and idle spells take turns. Each busy spell has its own number of events per cycle. */
struct workload {
	const char *name;
	/* Mean lengths. */
	double busy_ms;
	double idle_ms;
	/* Lengths are exact, instead of exponentially distributed. */
	bool periodic;
	/* All CPUs do the same at the same time. */
	bool together;
	/* Only so many CPUs work. */
	int cpus;
	/* Events per cycle are spread evenly over 1 - variety to 1 + variety. */
	double variety;
};

extern const struct workload workloads[];
extern const size_t workload_count;

/* A workload drawn for some seconds. */
struct trace;

struct trace *trace_new(const struct workload *workload, unsigned seconds);
void trace_free(struct trace *trace);
/* Since the start of the trace. */
uint64_t trace_cycles(const struct trace *trace, int cpu, uint64_t ns);
uint64_t trace_events(const struct trace *trace, int cpu, uint64_t ns);
