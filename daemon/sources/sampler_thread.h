/* The thread that steps one sampler, pinned to its CPU. It outlives plans. */
#pragma once

#include <pthread.h>

#include "daemon/sources/sampler.h"

struct sampler_thread {
	const struct backend *backend;
	/* Used only by the thread that has set is_claimed. */
	struct sampler *sampler;
	int cpu;
	pthread_t thread;
	bool is_running;
	/* False if a cpuset excludes its CPU. It then reads the counters remotely. */
	bool is_pinned;

	/* The thread never waits for this. If it is set, the thread sleeps until it is woken. */
	atomic_bool is_claimed;
	/* The futex on which it sleeps. */
	atomic_uint wake_count;
	atomic_uint requested_mark;
	atomic_bool is_stopping;
};

/* Claims the sampler, unless its thread is in the middle of a step. */
[[nodiscard]] bool sampler_thread_try_claim(struct sampler_thread *thread);
/* After deadline_ns, moves the thread to this CPU, since a real-time task may have preempted it. */
void sampler_thread_claim(struct sampler_thread *thread, uint64_t deadline_ns);
/* Ends the claim, and wakes the thread. */
void sampler_thread_release(struct sampler_thread *thread);
/* With the sampler claimed: steps it, takes a requested mark, and returns the next due time. */
uint64_t sampler_thread_step(struct sampler_thread *thread);
void sampler_thread_request_mark(struct sampler_thread *thread, unsigned number);

/* Starts and pins the thread, as far as it is not running or pinned. */
[[nodiscard]] int sampler_thread_start(struct sampler_thread *thread);
void sampler_thread_stop(struct sampler_thread *thread);
