#include "common/thread.h"

#include <signal.h>

#include "common/memory.h"

constexpr size_t STACK_BYTES = 256 << 10;

static cpu_set_t *make_cpu_set(int cpu)
{
	cpu_set_t *set = xcalloc(1, CPU_ALLOC_SIZE(cpu + 1));

	CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
	return set;
}

int thread_create(pthread_t *thread, void *(*run)(void *), void *argument, int cpu)
{
	AUTO_FREE cpu_set_t *set = cpu < 0 ? nullptr : make_cpu_set(cpu);
	AUTO(pthread_attr_destroy) pthread_attr_t attributes;
	sigset_t all_signals;

	sigfillset(&all_signals);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &all_signals);
	if (set)
		pthread_attr_setaffinity_np(&attributes, CPU_ALLOC_SIZE(cpu + 1), set);
	return -pthread_create(thread, &attributes, run, argument);
}

bool thread_pin(pthread_t thread, int cpu)
{
	AUTO_FREE cpu_set_t *set = make_cpu_set(cpu);

	return pthread_setaffinity_np(thread, CPU_ALLOC_SIZE(cpu + 1), set) == 0;
}

void thread_avoid_cpus(const struct idset *cpus)
{
	AUTO_FREE cpu_set_t *set = idset_is_empty(cpus) ? nullptr : make_cpu_set(IDSET_LARGEST_ID);
	size_t size = CPU_ALLOC_SIZE(IDSET_LARGEST_ID + 1);

	if (!set || sched_getaffinity(0, size, set) < 0)
		return;
	IDSET_FOREACH(cpu, cpus)
		CPU_CLR_S(cpu, size, set);
	sched_setaffinity(0, size, set);
}
