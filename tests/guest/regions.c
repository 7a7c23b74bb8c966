/*
 * regions CPU...: on the Nth of these CPUs, a thread makes N * 1000 requests.
 * regions --spin: measures the instructions of loops of two known lengths.
 * Either way it then prints a line and waits to be killed.
 */
#include <err.h>
#include <miniprof.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/guest/spin.h"

MINIPROF_DEFINE_COUNTER(requests, "requests");

struct worker {
	pthread_t thread;
	int cpu, requests;
};

static void *work(void *argument)
{
	const struct worker *worker = argument;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(worker->cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(1, "CPU %d", worker->cpu);
	for (int i = 0; i < worker->requests; i++)
		MINIPROF_MEASURE("serve", MINIPROF_ADD(requests, 1));
	return nullptr;
}

static void work_on(char **cpus, int count)
{
	struct worker workers[count];

	for (int i = 0; i < count; i++) {
		workers[i] = (struct worker){ .cpu = (int)strtol(cpus[i], nullptr, 10),
					      .requests = (i + 1) * 1000 };
		pthread_create(&workers[i].thread, nullptr, work, &workers[i]);
	}
	for (int i = 0; i < count; i++)
		pthread_join(workers[i].thread, nullptr);
}

static void spin_twice(void)
{
	for (int i = 0; i < 10; i++) {
		MINIPROF_MEASURE_WITH("short", MINIPROF_EVENTS("instructions"), spin(10000));
		MINIPROF_MEASURE_WITH("long", MINIPROF_EVENTS("instructions"), spin(1000000));
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: regions CPU... | --spin");
	if (strcmp(argv[1], "--spin") == 0)
		spin_twice();
	else
		work_on(argv + 1, argc - 1);
	puts("done");
	fflush(stdout);
	pause();
}
