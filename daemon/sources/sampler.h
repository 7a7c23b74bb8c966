/*
 * One CPU's counting: rotates its groups, reads and scales them at the end of each interval, and
 * publishes the totals. It has no thread of its own, and never allocates or waits.
 */
#pragma once

#include "collectors/counters/backend.h"
#include "daemon/plan/rotation.h"
#include "daemon/sources/event_totals.h"

#define PMU_KIND_BIT(kind) (1U << (kind))

struct assignment {
	struct counter_group *group;
	/* If the previous sampler has the group open, its index there; otherwise -1. */
	int previous_index;
	/* Equal for groups that count the same events in the same way. */
	uint64_t signature;
	enum pmu_kind pmu_kind;
	uint32_t pmu_type;
	/* Suspending this kind of PMU disables it. A target's groups are suspended together. */
	enum pmu_kind suspension_kind;
	/* The entity id of its target, or 0. A target has one group without registers. */
	uint64_t target_id;
	unsigned rotation_index;
	unsigned rotation_length;
	/* Its one member counts while the CPU is busy. */
	bool is_busy_clock;
	/* All its members count work, rather than time, so a busy clock may scale it. */
	bool follows_activity;
	/* Its counters may stop at their maximum, so it must be reopened before that. */
	bool saturates;
	/* The column of each member. */
	size_t *columns;
	size_t count;
};

struct sampler_spec {
	int cpu;
	/* Where to allocate it. */
	int node;
	/* Its rank among the node's CPUs, which offsets its rotation. */
	unsigned stagger;
	struct assignment *assignments;
	size_t assignment_count;
	size_t column_count;
};

struct timestamp {
	/* The end of the interval that the reading is for, and when it was taken. */
	uint64_t deadline;
	uint64_t time;
};

/* Whether `a` is for a later deadline, or was taken sooner for the same one. */
static inline bool timestamp_leads(struct timestamp a, struct timestamp b)
{
	return a.deadline > b.deadline || (a.deadline == b.deadline && a.time < b.time);
}

enum error_flags : unsigned {
	/* Another user is multiplexing with us on such a PMU. */
	ERROR_CORE_CONTENDED = PMU_KIND_BIT(PMU_CORE),
	ERROR_SHARED_CONTENDED = PMU_KIND_BIT(PMU_SHARED),
	/* A group has stopped permanently, and must be reopened. */
	ERROR_BROKEN = 1 << 8,
	/* A group had no running time. */
	ERROR_STARVED = 1 << 9,
	/* A counter that saturates has reached half its maximum. */
	ERROR_SATURATING = 1 << 10,
};

struct sampler;

/* These four may run on any thread. A sampler owns the groups that it does not share. */

struct sampler *sampler_new(const struct sampler_spec *spec);
/* Sets the assignment's group and previous_index, if the sampler has one with its signature. */
void sampler_find_group(const struct sampler *sampler, struct assignment *assignment);
void sampler_close_register_groups(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

/* These may run while another thread steps the sampler. */

/* Copies the latest reading whose deadline is not after `deadline`, or else the oldest kept. */
struct timestamp sampler_copy(const struct sampler *sampler, uint64_t deadline,
			      struct event_totals *totals);
/* Returns when the mark was taken, or 0 if it was not. No later mark may have been requested. */
uint64_t sampler_copy_mark(const struct sampler *sampler, unsigned number,
			   struct event_totals *totals);
/* Returns and clears the flags. The PMU of a starved group is stored in `pmu_type`. */
enum error_flags sampler_take_errors(struct sampler *sampler, uint32_t *pmu_type);

/* These need exclusive access. */

/* Does what is due, and returns when to call it next. */
uint64_t sampler_step(struct sampler *sampler, uint64_t now);
/* Takes an extra reading, which does not affect the interval's. */
void sampler_mark(struct sampler *sampler, unsigned number, uint64_t now);
/* Adds the counts up to now to the totals, and copies them without publishing them. */
void sampler_flush(struct sampler *sampler, uint64_t now, struct event_totals *totals);
void sampler_set_schedule(struct sampler *sampler, const struct sampling_schedule *schedule,
			  uint64_t next_deadline);
/* Disables the groups of the PMU kinds in `kind_mask`, and resumes all others. */
void sampler_suspend(struct sampler *sampler, unsigned kind_mask, uint64_t now);
/* The CPU has been offline, so its groups have stopped even if they can be read. */
void sampler_invalidate_groups(struct sampler *sampler);
/*
 * Continues from `previous`: takes its totals and the shared groups, and disables its other
 * register groups. `sources` has each column's index in `previous`, or -1. Returns whether a group
 * that it replaces was broken.
 */
bool sampler_take_over(struct sampler *sampler, struct sampler *previous, const int *sources,
		       uint64_t now);
/* Adds a gap to each column of a newly opened group. Returns whether one has a source. */
bool sampler_add_opening_gaps(struct sampler *sampler, const int *sources,
			      const reason_mask *source_reasons, reason_mask reasons, uint64_t now);
