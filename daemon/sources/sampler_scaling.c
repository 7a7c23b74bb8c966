/* From the readings of a sampler's groups to scaled totals, or to gaps. */
#include <string.h>
#include <sys/param.h>

#include "daemon/sources/sampler_state.h"

/* No register counts this fast; energy counters come nearest, at about 2,000. */
constexpr uint64_t MAX_EVENTS_PER_NS = 16384;
/* Half the maximum of a counter that saturates. The other half lasts at least 12 hours. */
constexpr uint64_t SATURATION_THRESHOLD = UINT64_C(1) << 47;

void sampler_add_gaps(struct sampler *sampler, const struct group *group, uint64_t now,
		      enum reason reason)
{
	for (size_t i = 0; i < group->spec.count; i++)
		event_totals_add_gap(&sampler->totals[group->spec.columns[i]], sampler->cpu, now,
				     REASON_BIT(reason));
}

/* A group whose CPU went offline can be read, but its enabled time has stopped. */
static bool read_if_counting(const struct group *group, struct group_reading *reading,
			     uint64_t elapsed)
{
	struct counter_group *counters = group->spec.group;

	if (group->is_broken || counters->backend->read(counters, reading) < 0)
		return false;
	uint64_t enabled = reading->enabled;
	/* A target's enabled time also stops while it sleeps. */
	if (group->spec.target_id || elapsed == 0)
		return true;
	if (!group->is_enabled)
		return !group->was_enabled || enabled != group->last->enabled;
	if (enabled != group->last->enabled &&
	    (group->spec.rotation_length > 1 ||
	     enabled - group->last->enabled + NS_PER_MS >= elapsed - elapsed / 64))
		return true;
	return counters->backend->read(counters, reading) == 0 && reading->enabled != enabled;
}

static void check_contention(struct sampler *sampler, const struct group *group,
			     uint64_t enabled_delta, uint64_t running)
{
	if (group->spec.target_id || running >= enabled_delta - enabled_delta / 8)
		return;
	if (running == 0)
		sampler->starved_pmu = group->spec.pmu_type;
	sampler->error_flags |= (group->spec.pmu_kind == PMU_SHARED ? ERROR_SHARED_CONTENDED
								    : ERROR_CORE_CONTENDED) |
				(running ? 0 : ERROR_STARVED);
}

static bool is_plausible(const struct group *group, uint64_t raw, uint64_t running)
{
	if (group->spec.pmu_kind == PMU_FREE)
		return raw <= INT64_MAX;
	return raw / MAX_EVENTS_PER_NS <= running + NS_PER_MS;
}

static void read_group(struct sampler *sampler, struct group *group, uint64_t now)
{
	if (read_if_counting(group, group->fresh, now - group->last_time))
		return;
	group->is_broken = true;
	sampler->error_flags |= ERROR_BROKEN;
	sampler_add_gaps(sampler, group, now, REASON_OFFLINE);
}

/* The kernel's own enabled time would include the target's time on all other CPUs. */
static uint64_t get_target_time(const struct sampler *sampler, const struct group *group,
				uint64_t now)
{
	GROUP_FOREACH(clock, sampler)
		if (clock->spec.target_id == group->spec.target_id &&
		    clock->spec.pmu_kind == PMU_FREE && !clock->is_broken)
			group = clock;
	/* A cgroup's clock may jump when it starts. */
	return MIN(group->fresh->running - group->last->running, now - group->last_time);
}

/* The time to scale to. `rotation_ns` is the sum of the slices of the core's rotating groups. */
static uint64_t get_expected_time(const struct group *group, uint64_t rotation_ns, uint64_t now)
{
	uint64_t elapsed = now - group->last_time;

	if (group->spec.rotation_length == 1)
		return group->fresh->enabled - group->last->enabled;
	/* Between two slices only the sampler runs, so there is no work to extrapolate to. */
	if (group->spec.pmu_kind == PMU_CORE && rotation_ns < elapsed &&
	    rotation_ns > elapsed - elapsed / 16)
		return rotation_ns;
	/* The kernel's enabled time excludes the slices in which we disable the group. */
	return elapsed;
}

void sampler_charge_activity(struct sampler *sampler)
{
	struct group_reading *last = sampler->busy_last, *fresh = sampler->busy_fresh;
	struct counter_group *clock =
		sampler->busy_clock ? sampler->busy_clock->spec.group : nullptr;

	if (!clock)
		return;
	bool is_valid = clock->backend->read(clock, fresh) == 0 &&
			sampler->busy_clock->is_enabled && last->count &&
			fresh->values[0] >= last->values[0] &&
			fresh->running - last->running == fresh->enabled - last->enabled;
	GROUP_FOREACH(group, sampler) {
		uint64_t busy = fresh->values[0] - last->values[0];

		if (!group->last_time)
			continue;
		group->activity.is_incomplete |= !is_valid;
		group->activity.total += busy;
		group->activity.while_enabled += group->is_enabled ? busy : 0;
	}
	fresh->count = 1;
	sampler->busy_last = fresh;
	sampler->busy_fresh = last;
}

static uint64_t estimate_count(const struct group *group, uint64_t raw, uint64_t enabled,
			       uint64_t running)
{
	const struct activity *activity = &group->activity;

	if (!group->spec.follows_activity || activity->is_incomplete || !activity->while_enabled)
		return scale_count(raw, enabled, running);
	/* The kernel's own multiplexing within our slices is still scaled by time. */
	return scale_count(scale_count(raw, group->fresh->enabled - group->last->enabled, running),
			   activity->total, activity->while_enabled);
}

/* Adds what the group counted between its last two readings to the totals. */
static void accumulate_group(struct sampler *sampler, struct group *group, uint64_t now)
{
	uint64_t enabled = group->expected_ns;
	struct group_reading *reading = group->fresh;
	uint64_t enabled_delta = reading->enabled - group->last->enabled;
	uint64_t running = reading->running - group->last->running;

	if (enabled_delta > INT64_MAX || running > INT64_MAX)
		enabled_delta = enabled = running = 0;
	check_contention(sampler, group, enabled_delta, running);
	running = MIN(running, enabled);

	/* For a target that did not run here, zero is the true count. */
	for (size_t i = 0; (enabled || !group->spec.target_id) && i < group->spec.count; i++) {
		struct event_totals *totals = &sampler->totals[group->spec.columns[i]];
		uint64_t raw = reading->values[i] - group->last->values[i];

		if (group->spec.saturates && reading->values[i] >= SATURATION_THRESHOLD)
			sampler->error_flags |= ERROR_SATURATING;
		totals->enabled += enabled;
		if (running == 0 || !is_plausible(group, raw, running)) {
			event_totals_add_gap(totals, sampler->cpu, now,
					     REASON_BIT(REASON_NOT_SCHEDULED));
			continue;
		}
		totals->scaled += estimate_count(group, raw, enabled, running);
		totals->raw += raw;
		totals->running += running;
	}
	group->fresh = group->last;
	group->last = reading;
	group->last_time = now;
	group->was_enabled = group->is_enabled;
	group->activity = (struct activity){};
}

static bool has_fresh_reading(const struct group *group)
{
	return group->last_time && !group->is_skipped && !group->is_broken;
}

static void read_groups(struct sampler *sampler, uint64_t now)
{
	uint64_t rotation_ns = 0;

	GROUP_FOREACH(group, sampler) {
		if (group->is_suspended)
			sampler_add_gaps(sampler, group, now, REASON_NOT_SCHEDULED);
		else if (group->last_time && !group->is_skipped)
			read_group(sampler, group, now);
		if (has_fresh_reading(group) && group->spec.rotation_length > 1 &&
		    group->spec.pmu_kind != PMU_SHARED && !group->spec.target_id)
			rotation_ns += group->fresh->enabled - group->last->enabled;
	}
	GROUP_FOREACH(group, sampler)
		if (has_fresh_reading(group))
			group->expected_ns = group->spec.target_id
						     ? get_target_time(sampler, group, now)
						     : get_expected_time(group, rotation_ns, now);
}

void sampler_accumulate(struct sampler *sampler, uint64_t now)
{
	sampler_charge_activity(sampler);
	read_groups(sampler, now);
	GROUP_FOREACH(group, sampler)
		if (has_fresh_reading(group))
			accumulate_group(sampler, group, now);
}

void sampler_mark(struct sampler *sampler, unsigned number, uint64_t now)
{
	read_groups(sampler, now);
	memcpy(sampler->mark, sampler->totals, sampler->column_count * sizeof(struct event_totals));
	GROUP_FOREACH(group, sampler) {
		uint64_t running = group->fresh->running - group->last->running;

		for (size_t j = 0; has_fresh_reading(group) && j < group->spec.count; j++) {
			struct event_totals *totals = &sampler->mark[group->spec.columns[j]];
			uint64_t raw = group->fresh->values[j] - group->last->values[j];

			if (!is_plausible(group, raw, running))
				continue;
			/* Not scaled yet, so that no later total is smaller. */
			totals->scaled += raw;
			totals->raw += raw;
			totals->enabled += group->expected_ns;
			totals->running += MIN(running, group->expected_ns);
		}
	}
	sampler->mark_time = now;
	sampler->mark_number = number;
}

uint64_t sampler_copy_mark(const struct sampler *sampler, unsigned number,
			   struct event_totals *totals)
{
	if (sampler->mark_number != number)
		return 0;
	memcpy(totals, sampler->mark, sampler->column_count * sizeof(struct event_totals));
	return sampler->mark_time;
}
