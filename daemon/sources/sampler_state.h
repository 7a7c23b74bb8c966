/* Private to the sampler's files. */
#pragma once

#include "daemon/sources/sampler.h"

/* The two readings of a window, a newer one, and one being written. */
constexpr uint64_t RING_SLOTS = 4;

/* What the busy clock counted since a group was last read. */
struct activity {
	uint64_t total;
	uint64_t while_enabled;
	bool is_incomplete;
};

struct group {
	struct assignment spec;
	struct group_reading *last;
	struct group_reading *fresh;
	/* When `last` was read. 0 until the group's first step. */
	uint64_t last_time;
	/* The time to scale to, between `last` and `fresh`. */
	uint64_t expected_ns;
	struct activity activity;
	bool is_enabled;
	bool should_enable;
	bool was_enabled;
	bool is_broken;
	bool is_suspended;
	/* sampler_accumulate() does not read it. */
	bool is_skipped;
	/* The previous or next sampler owns spec.group. */
	bool is_borrowed;
};

struct sampler {
	int cpu;
	unsigned stagger;
	struct sampling_schedule schedule;
	uint64_t next_deadline;
	/* Whether the next step has to check which groups to enable. */
	bool is_rotating;
	struct group *groups;
	size_t group_count;
	/* May be nullptr. Its readings for activity are separate from those for its own column. */
	struct group *busy_clock;
	struct group_reading *busy_last;
	struct group_reading *busy_fresh;
	struct event_totals *totals;
	size_t column_count;
	size_t size;

	/* Reading n is in slot n % RING_SLOTS: its timestamp, then its totals. */
	_Atomic uint64_t *ring;
	_Atomic uint64_t published_count;
	atomic_uint error_flags;
	_Atomic uint32_t starved_pmu;
	struct event_totals *mark;
	uint64_t mark_time;
	atomic_uint mark_number;
};

#define GROUP_FOREACH(item, sampler) ARRAY_FOREACH(item, (sampler)->groups, (sampler)->group_count)

void sampler_publish(struct sampler *sampler, struct timestamp timestamp);
/* Reads the groups that are not skipped, and adds their counts to the totals. */
void sampler_accumulate(struct sampler *sampler, uint64_t now);
/* Charges the busy cycles since the last call to the groups that were enabled. */
void sampler_charge_activity(struct sampler *sampler);
void sampler_add_gaps(struct sampler *sampler, const struct group *group, uint64_t now,
		      enum reason reason);
void group_set_enabled(struct group *group, bool is_enabled);
