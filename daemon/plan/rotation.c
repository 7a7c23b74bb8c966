#include "daemon/plan/rotation.h"

#include <sys/param.h>

#include "common/hash.h"

struct slicing {
	uint64_t start;
	uint64_t interval;
	uint64_t count;
	/* The maximum displacement of a boundary. */
	uint64_t jitter;
};

static uint64_t get_boundary(const struct slicing *slicing, uint64_t index)
{
	uint64_t even = slicing->start +
			(uint64_t)((unsigned __int128)slicing->interval * index / slicing->count);

	if (index == 0 || index == slicing->count)
		return even;
	return even - slicing->jitter + hash_mix(even) % (2 * slicing->jitter + 1);
}

struct slice rotation_get_slice(const struct sampling_schedule *schedule, unsigned rotation_length,
				uint64_t time)
{
	uint64_t rotation_count = MAX(1, schedule->interval / (schedule->slice * rotation_length));
	uint64_t length = schedule->interval / (rotation_count * rotation_length);
	struct slicing slicing = {
		.start = schedule_get_deadline(schedule, time),
		.interval = schedule->interval,
		.count = rotation_count * rotation_length,
		.jitter = MIN(length / 4, (MAX(length, SHORTEST_SLICE_NS) - SHORTEST_SLICE_NS) / 2),
	};
	uint64_t index = MIN((time - slicing.start) / length, slicing.count - 1);

	while (time < get_boundary(&slicing, index))
		index--;
	while (time >= get_boundary(&slicing, index + 1))
		index++;
	/* Jitter alone would still let work with the period of a rotation favour one group. */
	uint64_t first_index =
		hash_mix(slicing.start ^ hash_mix(index / rotation_length + 1)) % rotation_length;
	return (struct slice){ (unsigned)((first_index + index) % rotation_length),
			       get_boundary(&slicing, index + 1) };
}
