/* Computes each group's CPUs, counter slots and rotation index. It opens no events. */
#pragma once

#include "collectors/pmu/pmu_registers.h"

struct placement_event {
	const struct event_encoding *encoding;
	/* The CPUs to open it on, where its PMUs cover them. An empty set omits the event. */
	struct idset cpus;
	/* Events that share a number other than 0 stay in one group. */
	unsigned brace;
	/* Different owners may share a rotation index but not a group. Only owner 0 must rotate. */
	uint64_t owner_id;
	/* It keeps its counter while the other events rotate. */
	bool is_pinned;
};

/* Events to keep in one group if they fit. */
struct placement_affinity {
	size_t *events;
	size_t count;
};

struct placement_pmu {
	struct pmu_registers registers;
	/* Indexed by CPU: the slots to use. */
	uint64_t *usable;
};

struct placement_input {
	const struct idset *online;
	/* Every PMU that an event needs. */
	const struct placement_pmu *register_sets;
	size_t register_set_count;
	const struct placement_event *events;
	size_t event_count;
	const struct placement_affinity *affinities;
	size_t affinity_count;
	/* Brace groups rotate even if all would fit at once. */
	bool rotate_always;
};

struct placement_member {
	size_t event;
	const struct event_code *code;
	int slot;
};

struct placement_group {
	/* nullptr if no member takes a counter register. */
	const struct pmu_registers *registers;
	struct idset cpus;
	/* Enabled at one index of the rotation. On a CPU, each shared PMU rotates separately. */
	unsigned rotation_index;
	unsigned rotation_length;
	struct placement_member *members;
	size_t member_count;
};

struct placement {
	struct placement_group *groups;
	size_t group_count;
	/* For each event, the CPUs where it, or its brace group, does not fit the usable slots. */
	struct idset *unplaced;
	size_t event_count;
};

void placement_compute(struct placement *placement, const struct placement_input *input);
void placement_clear(struct placement *placement);
/* The longest rotation, among the groups of shared PMUs or among all others. */
unsigned placement_get_rotation_length(const struct placement *placement, bool shared);

static inline bool placement_group_is_shared(const struct placement_group *group)
{
	return group->registers && group->registers->pmu->kind == PMU_SHARED;
}
