#include "collectors/system/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/duration.h"

uint64_t clock_get_time(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

struct clock_offsets clock_get_offsets(void)
{
	uint64_t now, boot, wall;

	/* Retry if preempted between the readings, which would look like a short suspend. */
	do {
		now = clock_get_time();
		boot = clock_ns(CLOCK_BOOTTIME);
		wall = clock_ns(CLOCK_REALTIME);
	} while (clock_get_time() - now > NS_PER_MS);
	return (struct clock_offsets){ .suspended = boot - now, .wall = wall - now };
}

void clock_sleep_until(atomic_uint *word, unsigned expected, uint64_t deadline)
{
	struct timespec until = timespec_of(deadline);

	/* Unlike FUTEX_WAIT, this takes an absolute time. */
	syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, &until, nullptr,
		FUTEX_BITSET_MATCH_ANY);
}

void clock_wake(atomic_uint *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}
