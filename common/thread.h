/* Thread creation and CPU affinity. */
#pragma once

#include <pthread.h>

#include "common/idset.h"

/* The thread blocks all signals, and is pinned to `cpu` unless that is -1. */
int thread_create(pthread_t *thread, void *(*run)(void *), void *argument, int cpu);
/* Fails if `cpu` is offline or outside the cpuset. */
bool thread_pin(pthread_t thread, int cpu);
/* Keeps the calling thread, and unpinned threads that it creates, off `cpus` if others remain. */
void thread_avoid_cpus(const struct idset *cpus);
