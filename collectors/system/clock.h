/* The system's clocks, and sleeping on a futex until an absolute time. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Added to the monotonic time, these give the boot-clock time and, modulo 2^64, the Unix time. */
struct clock_offsets {
	uint64_t suspended;
	uint64_t wall;
};

uint64_t clock_get_time(void);
struct clock_offsets clock_get_offsets(void);
void clock_sleep_until(atomic_uint *word, unsigned expected, uint64_t deadline);
void clock_wake(atomic_uint *word);
