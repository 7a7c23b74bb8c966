#include "tests/bench/workloads.h"

#include <math.h>
#include <sys/param.h>

#include "common/hash.h"
#include "common/memory.h"

const struct workload workloads[] = {
	{ "4 ms of work every 16 ms", 4, 12, true, true, 16, 0.1 },
	{ "Independent bursts, 5 ms on and 15 ms off", 5, 15, false, false, 16, 0.5 },
	{ "All CPUs change phase together, about every 30 ms", 30, 0, false, true, 16, 0.8 },
	{ "Throttled: 25 ms in every 100", 25, 75, true, true, 16, 0.1 },
	{ "One bursty thread", 5, 15, false, false, 1, 0.5 },
	{ "Always busy, independent phases", 30, 0, false, false, 16, 0.8 },

	{ "10 ms of work every 40 ms", 10, 30, true, true, 16, 0.1 },
	{ "5 ms every 20 ms, each CPU in its own phase", 5, 15, true, false, 16, 0.1 },
	{ "One thread, 8 ms every 32 ms", 8, 24, true, true, 1, 0.1 },
	{ "0.3 ms of work every 1.7 ms", 0.3, 1.4, true, false, 16, 0.3 },
	{ "Barriers: about 90 ms of work, 10 ms of waiting", 90, 10, false, true, 16, 0.3 },
	{ "Two busy threads, phases of about 3 ms", 3, 0, false, false, 2, 0.9 },
};
const size_t workload_count = ARRAY_SIZE(workloads);

struct spell {
	double start;
	double length;
	double events_per_cycle;
	/* Before it. A cycle is a nanosecond. */
	double cycles;
	double events;
};

struct trace {
	struct timeline {
		struct spell *spells;
		size_t count;
	} cpus[WORKLOAD_CPUS];
};

static double uniform(uint64_t *seed)
{
	return ldexp((double)(hash_mix((*seed)++) >> 11) + 0.5, -53);
}

static double length_ns(const struct workload *workload, double mean_ms, uint64_t *seed)
{
	return mean_ms * 1e6 * (workload->periodic ? 1 : -log(uniform(seed)));
}

static void draw(struct timeline *timeline, const struct workload *workload, uint64_t seed,
		 double end)
{
	struct spell spell = { .start = uniform(&seed) * (workload->busy_ms + workload->idle_ms) *
					1e6 };

	while (spell.start < end) {
		spell.length = length_ns(workload, workload->busy_ms, &seed);
		spell.events_per_cycle = 1 + workload->variety * (2 * uniform(&seed) - 1);
		*APPEND(timeline->spells, timeline->count) = spell;
		spell.start += spell.length + length_ns(workload, workload->idle_ms, &seed);
		spell.cycles += spell.length;
		spell.events += spell.length * spell.events_per_cycle;
	}
}

struct trace *trace_new(const struct workload *workload, unsigned seconds)
{
	struct trace *trace = xcalloc(1, sizeof(*trace));

	for (int cpu = 0; cpu < workload->cpus; cpu++)
		draw(&trace->cpus[cpu], workload,
		     hash_add_text(workload->together ? 0 : (uint64_t)cpu, workload->name),
		     seconds * 1e9);
	return trace;
}

void trace_free(struct trace *trace)
{
	for (int cpu = 0; cpu < WORKLOAD_CPUS; cpu++)
		free(trace->cpus[cpu].spells);
	free(trace);
}

/* The last spell that began by then, cut off there. */
static struct spell spell_at(const struct timeline *timeline, uint64_t ns)
{
	size_t low = 0, high = timeline->count;
	struct spell spell = {};

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (timeline->spells[middle].start <= (double)ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > 0)
		spell = timeline->spells[low - 1];
	spell.length = MIN(spell.length, (double)ns - spell.start);
	return spell;
}

uint64_t trace_cycles(const struct trace *trace, int cpu, uint64_t ns)
{
	struct spell spell = spell_at(&trace->cpus[cpu], ns);

	return (uint64_t)(spell.cycles + spell.length);
}

uint64_t trace_events(const struct trace *trace, int cpu, uint64_t ns)
{
	struct spell spell = spell_at(&trace->cpus[cpu], ns);

	return (uint64_t)(spell.events + spell.length * spell.events_per_cycle);
}
