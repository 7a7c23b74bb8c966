#include "daemon/sources/sampler_thread.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/thread.h"

constexpr unsigned CLAIM_POLL_US = 20;

bool sampler_thread_try_claim(struct sampler_thread *thread)
{
	return !atomic_exchange(&thread->is_claimed, true);
}

uint64_t sampler_thread_step(struct sampler_thread *thread)
{
	uint64_t due = sampler_step(thread->sampler, thread->backend->get_time());

	if (thread->requested_mark)
		sampler_mark(thread->sampler, atomic_exchange(&thread->requested_mark, 0),
			     thread->backend->get_time());
	return due;
}

static void *run_thread(void *argument)
{
	struct sampler_thread *thread = argument;
	char name[32];

	/* Naming another thread would write to /proc, which the unit makes read-only. */
	snprintf(name, sizeof(name), "sampler/%d", thread->cpu);
	pthread_setname_np(pthread_self(), name);
	for (;;) {
		unsigned wake_count = thread->wake_count;
		uint64_t due = UINT64_MAX;

		if (thread->is_stopping)
			return nullptr;
		if (sampler_thread_try_claim(thread)) {
			due = sampler_thread_step(thread);
			atomic_store_explicit(&thread->is_claimed, false, memory_order_release);
		}
		thread->backend->sleep_until(&thread->wake_count, wake_count, due);
	}
}

static void wake_thread(struct sampler_thread *thread)
{
	thread->wake_count++;
	thread->backend->wake(&thread->wake_count);
}

static void move_to_this_cpu(struct sampler_thread *thread)
{
	thread_pin(thread->thread, MAX(sched_getcpu(), 0));
	thread->is_pinned = false;
}

void sampler_thread_claim(struct sampler_thread *thread, uint64_t deadline_ns)
{
	for (; !sampler_thread_try_claim(thread); usleep(CLAIM_POLL_US))
		if (clock_get_time() > deadline_ns)
			move_to_this_cpu(thread);
}

void sampler_thread_release(struct sampler_thread *thread)
{
	thread->is_claimed = false;
	wake_thread(thread);
}

void sampler_thread_request_mark(struct sampler_thread *thread, unsigned number)
{
	thread->requested_mark = number;
	wake_thread(thread);
}

int sampler_thread_start(struct sampler_thread *thread)
{
	if (thread->is_running) {
		thread->is_pinned = thread->is_pinned || thread_pin(thread->thread, thread->cpu);
		return 0;
	}
	thread->is_stopping = false;
	thread->is_pinned = thread_create(&thread->thread, run_thread, thread, thread->cpu) == 0;
	int r = thread->is_pinned ? 0 : thread_create(&thread->thread, run_thread, thread, -1);
	thread->is_running = r == 0;
	return r;
}

void sampler_thread_stop(struct sampler_thread *thread)
{
	if (!thread->is_running)
		return;
	move_to_this_cpu(thread);
	thread->is_stopping = true;
	wake_thread(thread);
	pthread_join(thread->thread, nullptr);
	thread->is_running = false;
}
