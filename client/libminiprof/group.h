/* A group of perf events that counts for the calling thread. */
#pragma once

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/libminiprof/miniprof.h"

/*
 * Each read must first know that the host has not put a file of its own under the number. The
 * cheapest thing to ask for is the signal for O_ASYNC, which is never sent, so it serves as a mark.
 */
#define GROUP_MARK 59

struct event_code {
	uint32_t type;
	uint64_t config;
	bool in_kernel;
};

/* Closed when all zeros. */
struct group {
	size_t count;
	struct group_member {
		int fd;
		uint64_t id;
		/* For reading without a system call, or nullptr. */
		volatile struct perf_event_mmap_page *page;
	} members[MINIPROF_MAX_EVENTS_];
};

bool miniprof_group_open(struct group *group, const struct event_code *codes, size_t count);
/* Closes only descriptors that are still the group's. A forked child has none of its mappings. */
void miniprof_group_close(struct group *group, bool mapped);
/* Fails unless user code may read every member's counter. */
bool miniprof_group_read_registers(const struct group *group, struct miniprof_reading_ *reading);

/* After a system call, the kernel's defences against speculation make every return slow. */
#define GROUP_INLINE static inline __attribute__((always_inline))

GROUP_INLINE long call_kernel(long number, long first, long second, long third)
{
#ifdef __x86_64__
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
#else
	return syscall(number, first, second, third);
#endif
}

GROUP_INLINE bool group_read_descriptor(const struct group *group,
					struct miniprof_reading_ *reading)
{
	const struct group_member *leader = &group->members[0];
	struct {
		uint64_t count, enabled, running;
		struct {
			uint64_t value, id;
		} members[MINIPROF_MAX_EVENTS_];
	} reply;

	reply.count = 0;
	/* read() itself would make every region a cancellation point. */
	if (call_kernel(SYS_fcntl, leader->fd, F_GETSIG, 0) != GROUP_MARK ||
	    call_kernel(SYS_read, leader->fd, (long)&reply, sizeof(reply)) <= 0)
		return false;
	/* The number may have gone to another of the library's groups. */
	if (reply.count != group->count || reply.members[0].id != leader->id)
		return false;
	reading->missed = reply.enabled - reply.running;
	for (size_t i = 0; i < group->count; i++)
		reading->counts[i] = reply.members[i].value;
	return true;
}

/* Returns how many counts it read: 0 if the host has closed any of it. */
GROUP_INLINE size_t group_read(const struct group *group, struct miniprof_reading_ *reading)
{
	if (!group->count || (!miniprof_group_read_registers(group, reading) &&
			      !group_read_descriptor(group, reading)))
		return 0;
	reading->id = group->members[0].id;
	return group->count;
}
