/*
 * Which group is enabled when. It is a pure function of time, so all CPUs switch together without
 * communicating, and a late sampler has no switches to make up.
 */
#pragma once

#include "common/duration.h"

constexpr uint64_t SHORTEST_SLICE_NS = NS_PER_MS;

/* Intervals end at epoch + n * interval, on every CPU. */
struct sampling_schedule {
	uint64_t epoch;
	uint64_t interval;
	uint64_t slice;
};

/* The latest end of an interval that is not after `time`. */
static inline uint64_t schedule_get_deadline(const struct sampling_schedule *schedule,
					     uint64_t time)
{
	return time - (time - schedule->epoch) % schedule->interval;
}

struct slice {
	/* For a CPU with a stagger of 0. Other CPUs add their stagger. */
	unsigned rotation_index;
	uint64_t end;
};

/* An interval has a whole number of rotations, and a rotation one slice for each index. */
struct slice rotation_get_slice(const struct sampling_schedule *schedule, unsigned rotation_length,
				uint64_t time);
