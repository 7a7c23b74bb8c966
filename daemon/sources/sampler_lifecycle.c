/* Allocates a sampler in one block of its node's memory, and hands over from its predecessor. */
#include <numa.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/sources/sampler_state.h"

constexpr size_t CACHE_LINE_BYTES = 64;

/* A bump allocator. While `block` is nullptr, it only adds up the sizes. */
struct arena {
	char *block;
	size_t size;
};

static void *allocate(struct arena *arena, size_t size)
{
	size_t offset = arena->size;

	arena->size += roundup(size, sizeof(uint64_t));
	return arena->block ? arena->block + offset : nullptr;
}

static struct sampler build_sampler(const struct sampler_spec *spec, struct arena *arena)
{
	size_t totals_size = spec->column_count * sizeof(struct event_totals);
	struct sampler sampler = { .cpu = spec->cpu,
				   .stagger = spec->stagger,
				   .is_rotating = true,
				   .group_count = spec->assignment_count,
				   .column_count = spec->column_count };

	allocate(arena, roundup(sizeof(sampler), CACHE_LINE_BYTES));
	sampler.groups = allocate(arena, sampler.group_count * sizeof(struct group));
	for (size_t i = 0; i < sampler.group_count; i++) {
		struct group group = { .spec = spec->assignments[i] };
		size_t *columns = allocate(arena, group.spec.count * sizeof(size_t));

		group.is_borrowed = group.spec.previous_index >= 0;
		group.last = allocate(arena, GROUP_READING_SIZE(group.spec.count));
		group.fresh = allocate(arena, GROUP_READING_SIZE(group.spec.count));
		if (!arena->block)
			continue;
		group.spec.columns =
			memcpy(columns, group.spec.columns, group.spec.count * sizeof(size_t));
		sampler.groups[i] = group;
		if (group.spec.is_busy_clock)
			sampler.busy_clock = &sampler.groups[i];
	}
	sampler.busy_last = allocate(arena, GROUP_READING_SIZE(1));
	sampler.busy_fresh = allocate(arena, GROUP_READING_SIZE(1));
	sampler.totals = allocate(arena, totals_size);
	sampler.mark = allocate(arena, totals_size);
	sampler.ring = allocate(arena, RING_SLOTS * (sizeof(struct timestamp) + totals_size));
	sampler.size = arena->size;
	return sampler;
}

struct sampler *sampler_new(const struct sampler_spec *spec)
{
	size_t size = build_sampler(spec, &(struct arena){}).size;
	struct sampler *sampler =
		spec->node == NO_NODE ? numa_alloc(size) : numa_alloc_onnode(size, spec->node);

	if (!sampler)
		out_of_memory();
	*sampler = build_sampler(spec, &(struct arena){ .block = (char *)sampler });
	sampler_publish(sampler, (struct timestamp){});
	return sampler;
}

void sampler_find_group(const struct sampler *sampler, struct assignment *assignment)
{
	GROUP_FOREACH(group, sampler)
		if (group->spec.signature == assignment->signature) {
			assignment->group = group->spec.group;
			assignment->previous_index = (int)(group - sampler->groups);
		}
}

static void take_over_group(struct group *group, const struct group *old)
{
	memcpy(group->last, old->last, GROUP_READING_SIZE(group->spec.count));
	group->last_time = old->last_time;
	group->is_enabled = old->is_enabled;
	group->was_enabled = old->was_enabled;
	group->is_broken = old->is_broken;
	group->activity.is_incomplete = true;
	group->is_borrowed = false;
}

/* Reads the final counts of the replaced groups, unless no new column continues them. */
static bool retire_groups(const struct sampler *sampler, struct sampler *previous,
			  const int *sources, uint64_t now)
{
	AUTO_FREE bool *is_continued = xcalloc(previous->column_count, sizeof(bool));
	bool was_broken = false;

	for (size_t i = 0; i < sampler->column_count; i++)
		if (sources[i] >= 0)
			is_continued[sources[i]] = true;
	GROUP_FOREACH(group, sampler)
		if (group->is_borrowed)
			previous->groups[group->spec.previous_index].is_borrowed = true;
	GROUP_FOREACH(old, previous) {
		old->is_skipped = true;
		for (size_t i = 0; !old->is_borrowed && i < old->spec.count; i++)
			old->is_skipped &= !is_continued[old->spec.columns[i]];
	}
	sampler_accumulate(previous, now);
	GROUP_FOREACH(old, previous) {
		if (!old->is_borrowed && old->spec.pmu_kind != PMU_FREE)
			group_set_enabled(old, false);
		was_broken |= !old->is_borrowed && old->is_broken;
	}
	return was_broken;
}

static void copy_totals(struct sampler *sampler, const struct event_totals *old, const int *sources)
{
	for (size_t i = 0; i < sampler->column_count; i++)
		if (sources[i] >= 0)
			sampler->totals[i] = old[sources[i]];
}

bool sampler_take_over(struct sampler *sampler, struct sampler *previous, const int *sources,
		       uint64_t now)
{
	bool was_broken = retire_groups(sampler, previous, sources, now);
	AUTO_FREE struct event_totals *published =
		xcalloc(previous->column_count, sizeof(*published));
	struct timestamp timestamp = sampler_copy(previous, UINT64_MAX, published);

	copy_totals(sampler, published, sources);
	/* It replaces the zeros that sampler_new() published. */
	sampler->published_count = 0;
	sampler_publish(sampler, timestamp);
	copy_totals(sampler, previous->totals, sources);
	GROUP_FOREACH(group, sampler)
		if (group->is_borrowed)
			take_over_group(group, &previous->groups[group->spec.previous_index]);
	return was_broken;
}

bool sampler_add_opening_gaps(struct sampler *sampler, const int *sources,
			      const reason_mask *source_reasons, reason_mask reasons, uint64_t now)
{
	bool has_source = false;

	GROUP_FOREACH(group, sampler)
		for (size_t i = 0; group->spec.previous_index < 0 && i < group->spec.count; i++) {
			size_t column = group->spec.columns[i];

			has_source |= sources[column] >= 0 && !group->spec.target_id;
			event_totals_add_gap(&sampler->totals[column], sampler->cpu, now,
					     (reasons | source_reasons[column])
						     ?: REASON_BIT(REASON_NOT_SCHEDULED));
		}
	return has_source;
}

void sampler_close_register_groups(struct sampler *sampler)
{
	GROUP_FOREACH(group, sampler)
		if (!group->is_borrowed && group->spec.pmu_kind != PMU_FREE) {
			group->spec.group->backend->close(group->spec.group);
			group->spec.group = nullptr;
		}
}

void sampler_free(struct sampler *sampler)
{
	GROUP_FOREACH(group, sampler)
		if (!group->is_borrowed && group->spec.group)
			group->spec.group->backend->close(group->spec.group);
	numa_free(sampler, sampler->size);
}

/*
 * libnuma prints through these two. Binding fails only for a node that has no memory or is outside
 * the cpuset, and then any memory is acceptable.
 */
void numa_error(char *)
{
}

void numa_warn(int, char *, ...)
{
}
