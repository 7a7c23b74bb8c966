/* When a sampler's groups are enabled, and when they are read. */
#include <string.h>
#include <sys/param.h>

#include "daemon/sources/sampler_state.h"

/* Uncore traffic is the sum of many CPUs' work, so it is smooth enough for long slices. */
constexpr uint64_t SHARED_SLICE_FACTOR = 10;

enum error_flags sampler_take_errors(struct sampler *sampler, uint32_t *pmu_type)
{
	enum error_flags flags =
		sampler->error_flags ? atomic_exchange(&sampler->error_flags, 0) : 0;

	*pmu_type = sampler->starved_pmu;
	return flags;
}

void group_set_enabled(struct group *group, bool is_enabled)
{
	struct counter_group *counters = group->spec.group;

	if (group->is_enabled == is_enabled ||
	    counters->backend->set_enabled(counters, is_enabled) < 0)
		return;
	group->is_enabled = is_enabled;
	group->was_enabled |= is_enabled;
}

/* Returns when the next switch is due. */
static uint64_t rotate_groups(struct sampler *sampler, uint64_t now)
{
	uint64_t due = UINT64_MAX;

	sampler_charge_activity(sampler);
	GROUP_FOREACH(group, sampler) {
		struct sampling_schedule schedule = sampler->schedule;
		unsigned length = group->spec.rotation_length;

		group->should_enable = !group->is_suspended;
		if (group->should_enable && !group->last_time)
			group->last_time = now;
		if (length == 1 || group->is_suspended)
			continue;
		if (group->spec.pmu_kind == PMU_SHARED)
			schedule.slice *= SHARED_SLICE_FACTOR;
		struct slice slice = rotation_get_slice(&schedule, length, now);
		due = MIN(due, slice.end);
		group->should_enable = (slice.rotation_index + sampler->stagger) % length ==
				       group->spec.rotation_index;
		if (!group->should_enable)
			group_set_enabled(group, false);
	}
	GROUP_FOREACH(group, sampler)
		if (group->should_enable)
			group_set_enabled(group, true);
	sampler->is_rotating = due != UINT64_MAX;
	return due;
}

uint64_t sampler_step(struct sampler *sampler, uint64_t now)
{
	if (now >= sampler->next_deadline) {
		struct timestamp timestamp = { schedule_get_deadline(&sampler->schedule, now),
					       now };

		sampler_accumulate(sampler, now);
		sampler_publish(sampler, timestamp);
		sampler->next_deadline = timestamp.deadline + sampler->schedule.interval;
	}
	uint64_t switch_due = sampler->is_rotating ? rotate_groups(sampler, now) : UINT64_MAX;
	return MIN(switch_due, sampler->next_deadline);
}

void sampler_flush(struct sampler *sampler, uint64_t now, struct event_totals *totals)
{
	sampler_accumulate(sampler, now);
	memcpy(totals, sampler->totals, sampler->column_count * sizeof(*totals));
}

void sampler_set_schedule(struct sampler *sampler, const struct sampling_schedule *schedule,
			  uint64_t next_deadline)
{
	sampler->schedule = *schedule;
	sampler->next_deadline = next_deadline;
}

void sampler_suspend(struct sampler *sampler, unsigned kind_mask, uint64_t now)
{
	GROUP_FOREACH(group, sampler)
		group->is_skipped = !(kind_mask & PMU_KIND_BIT(group->spec.suspension_kind));
	sampler_accumulate(sampler, now);
	GROUP_FOREACH(group, sampler) {
		group->is_suspended = !group->is_skipped;
		group->is_skipped = false;
		if (!group->is_suspended)
			continue;
		group_set_enabled(group, false);
		sampler_add_gaps(sampler, group, now, REASON_NOT_SCHEDULED);
		/* Otherwise scaling would extrapolate across the suspension. */
		group->last_time = 0;
		group->was_enabled = false;
	}
	sampler->is_rotating = true;
}

void sampler_invalidate_groups(struct sampler *sampler)
{
	/* The kernel moves a shared counter to another CPU, where it continues to count. */
	GROUP_FOREACH(group, sampler)
		group->is_broken |= group->spec.pmu_kind != PMU_SHARED;
}
