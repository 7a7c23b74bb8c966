/*
 * hot-path CONTESTANT THREADS SECONDS: prints the nanoseconds of CPU time that one use takes.
 * The threads are pinned to a CPU each, and share the counter or region.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <miniprof.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/segment.h"

#define BATCH 20000
#define MAX_THREADS 2
#define EXIT_SKIP 77

/* Unrolled, so that neither the loop's own branch nor its alignment decides a 1 ns contest. */
#define REPEAT(statement)                                                                          \
	for (int turn = 0; turn < BATCH; turn += 4) {                                              \
		statement;                                                                         \
		statement;                                                                         \
		statement;                                                                         \
		statement;                                                                         \
	}
#define NOTHING __asm__ volatile("" : : : "memory")

MINIPROF_DEFINE_COUNTER(counter, "counter");

static __thread uint64_t own_word;
static __thread int event_fds[4];

static void atomic_add(void)
{
	REPEAT(__atomic_fetch_add(&own_word, 1, __ATOMIC_RELAXED));
}

static void counter_add(void)
{
	REPEAT(MINIPROF_ADD(counter, 1));
}

static inline void read_clock_twice(void)
{
	uint64_t start = segment_ticks();

	__asm__ volatile("" : : "r"(segment_ticks() - start));
}

static void two_clocks(void)
{
	REPEAT(read_clock_twice());
}

static void region(void)
{
	REPEAT(MINIPROF_MEASURE_WITH("region", MINIPROF_NO_HISTOGRAM, NOTHING));
}

static void histogram(void)
{
	REPEAT(MINIPROF_MEASURE("histogram", NOTHING));
}

static void sampled(void)
{
	REPEAT(MINIPROF_MEASURE_WITH("sampled", MINIPROF_SAMPLED(8), NOTHING));
}

static void switched_off(void)
{
	miniprof_enable_regions(false);
	histogram();
}

static void events(void)
{
	for (int turn = 0; turn < BATCH; turn++)
		MINIPROF_MEASURE_WITH(
			"events",
			MINIPROF_EVENTS("task-clock,page-faults,minor-faults,major-faults"),
			NOTHING);
}

static void open_events(void)
{
	static const int codes[] = { PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
				     PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(attr),
						.config = codes[i],
						.exclude_kernel = 1 };

		event_fds[i] = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
		if (event_fds[i] < 0)
			err(EXIT_SKIP, "perf_event_open");
	}
}

static void separate_reads(void)
{
	uint64_t count;

	if (!event_fds[0])
		open_events();
	for (int reading = 0; reading < 2 * BATCH; reading++)
		for (size_t i = 0; i < ARRAY_SIZE(event_fds); i++)
			if (read(event_fds[i], &count, sizeof(count)) != sizeof(count))
				err(1, "read");
}

static const struct contestant {
	const char *name;
	void (*batch)(void);
	/* Whether the library must have counted every use under that name, and sampled 1 in this.
	 */
	bool is_counted;
	int one_in;
} contestants[] = {
	{ "atomic-add", atomic_add, false, 0 },
	{ "counter", counter_add, true, 0 },
	{ "two-clocks", two_clocks, false, 0 },
	{ "region", region, true, 1 },
	{ "histogram", histogram, true, 1 },
	{ "sampled", sampled, true, 8 },
	{ "switched-off", switched_off, false, 0 },
	{ "separate-reads", separate_reads, false, 0 },
	{ "events", events, true, 1 },
};

struct runner {
	pthread_t thread;
	const struct contestant *contestant;
	cpu_set_t cpu;
	double seconds;
	uint64_t batches;
};

static double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* The first batch pays for registering and for page faults, and is not timed. */
static void *run(void *argument)
{
	struct runner *runner = argument;
	double start, spent = 0, lap = 0;

	if (sched_setaffinity(0, sizeof(runner->cpu), &runner->cpu) < 0)
		err(EXIT_SKIP, "a CPU for each thread");
	runner->contestant->batch();
	start = thread_seconds();
	/* Reading the thread's clock is a system call, so do it ever less often. */
	for (uint64_t batches = 1; spent + lap < runner->seconds; batches *= 2) {
		for (uint64_t i = 0; i < batches; i++)
			runner->contestant->batch();
		runner->batches += batches;
		lap = thread_seconds() - start - spent;
		spent += lap;
	}
	runner->seconds = spent;
	return nullptr;
}

static void check_counts(const struct contestant *contestant, uint64_t uses)
{
	struct miniprof_value value;

	if (!contestant->is_counted)
		return;
	if (!miniprof_find(contestant->name, nullptr, &value) || value.count != uses)
		errx(1, "not every use was counted");
	if (contestant->one_in && value.samples * contestant->one_in < 0.95 * uses)
		errx(1, "too few uses were measured");
}

static void race(const struct contestant *contestant, int threads, double seconds)
{
	struct runner runners[MAX_THREADS] = {};
	uint64_t batches = 0;
	double spent = 0;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0, i = 0; cpu < CPU_SETSIZE && i < threads; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, &runners[i++].cpu);
	for (int i = 0; i < threads; i++) {
		runners[i].contestant = contestant;
		runners[i].seconds = seconds;
		pthread_create(&runners[i].thread, nullptr, run, &runners[i]);
	}
	for (int i = 0; i < threads; i++) {
		pthread_join(runners[i].thread, nullptr);
		batches += runners[i].batches;
		spent += runners[i].seconds;
	}
	check_counts(contestant, (batches + threads) * BATCH);
	printf("%f\n", 1e9 * spent / (batches * BATCH));
}

int main(int argc, char **argv)
{
	int threads = argc == 4 ? (int)strtol(argv[2], nullptr, 10) : 0;

	for (size_t i = 0; threads >= 1 && threads <= MAX_THREADS && i < ARRAY_SIZE(contestants);
	     i++) {
		if (strcmp(argv[1], contestants[i].name) != 0)
			continue;
		race(&contestants[i], threads, strtod(argv[3], nullptr));
		return 0;
	}
	errx(2, "usage: hot-path CONTESTANT 1|2 SECONDS");
}
