#include "tests/sim/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "common/duration.h"

struct sleeper {
	pthread_t thread;
	pthread_cond_t woken;
	atomic_uint *word;
	uint64_t deadline;
	bool asleep;
	LIST_ENTRY(sleeper) in_list;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_asleep = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, sleeper) sleepers;
static size_t sleeper_count, expected_sleepers;

static _Atomic uint64_t now = 1000 * NS_PER_SEC;
static struct clock_offsets offsets = { .wall = 1800000000 * NS_PER_SEC };
static int slow_cpu = -1;
static uint64_t slow_delay;

static uint64_t get_now(void)
{
	return now;
}

static struct clock_offsets get_offsets(void)
{
	return offsets;
}

/* The threads only ever take turns, which is ten times as quick on one CPU. */
static void join_the_others(void)
{
	static thread_local bool joined;
	static cpu_set_t home;

	if (joined)
		return;
	if (CPU_COUNT(&home) == 0)
		CPU_SET(sched_getcpu(), &home);
	sched_setaffinity(0, sizeof(home), &home);
	joined = true;
}

static void sleep_until(atomic_uint *word, unsigned seen, uint64_t deadline)
{
	struct sleeper self = {
		pthread_self(), PTHREAD_COND_INITIALIZER, word, deadline, true, {}
	};

	pthread_mutex_lock(&lock);
	join_the_others();
	if (*word == seen) {
		LIST_INSERT_HEAD(&sleepers, &self, in_list);
		if (++sleeper_count == expected_sleepers)
			pthread_cond_signal(&all_asleep);
		while (self.asleep)
			pthread_cond_wait(&self.woken, &lock);
	}
	pthread_mutex_unlock(&lock);
	pthread_cond_destroy(&self.woken);
}

static void rouse(struct sleeper *sleeper)
{
	LIST_REMOVE(sleeper, in_list);
	sleeper_count--;
	sleeper->asleep = false;
	pthread_cond_signal(&sleeper->woken);
}

static void wake(atomic_uint *word)
{
	struct sleeper *sleeper;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(sleeper, &sleepers, in_list)
		if (sleeper->word == word) {
			rouse(sleeper);
			break;
		}
	pthread_mutex_unlock(&lock);
}

static uint64_t wake_time(const struct sleeper *sleeper)
{
	char name[32], slow_name[32];

	if (slow_cpu < 0)
		return sleeper->deadline;
	pthread_getname_np(sleeper->thread, name, sizeof(name));
	snprintf(slow_name, sizeof(slow_name), "sampler/%d", slow_cpu);
	return sleeper->deadline + (strcmp(name, slow_name) == 0 ? slow_delay : 0);
}

void sim_clock_run(uint64_t until, size_t threads)
{
	pthread_mutex_lock(&lock);
	join_the_others();
	expected_sleepers = threads;
	for (;;) {
		uint64_t next = UINT64_MAX;
		struct sleeper *sleeper, *following;

		while (sleeper_count < threads)
			pthread_cond_wait(&all_asleep, &lock);
		LIST_FOREACH(sleeper, &sleepers, in_list)
			next = MIN(next, wake_time(sleeper));
		now = MAX(now, MIN(next, until));
		if (next > now)
			break;
		for (sleeper = LIST_FIRST(&sleepers); sleeper; sleeper = following) {
			following = LIST_NEXT(sleeper, in_list);
			if (wake_time(sleeper) <= now)
				rouse(sleeper);
		}
	}
	pthread_mutex_unlock(&lock);
}

void sim_clock_skip(uint64_t duration)
{
	now += duration;
}

void sim_clock_delay(int cpu, uint64_t delay)
{
	slow_cpu = cpu;
	slow_delay = delay;
}

void sim_clock_starve(int cpu)
{
	sim_clock_delay(cpu, INT64_MAX);
}

void sim_clock_suspend(uint64_t duration)
{
	offsets.suspended += duration;
	offsets.wall += duration;
}

void sim_clock_step_wall(int64_t step)
{
	offsets.wall += (uint64_t)step;
}

const struct backend sim_clock = {
	.get_time = get_now,
	.get_offsets = get_offsets,
	.sleep_until = sleep_until,
	.wake = wake,
};
