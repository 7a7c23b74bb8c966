#include "collectors/counters/placement.h"

#include <sys/param.h>

#include "collectors/counters/counter_scheduler.h"

/* One event on one class of CPUs. `reservation` is first, so its address is the entry's. */
struct entry {
	struct reservation reservation;
	struct placement_member member;
	const struct placement_event *event;
	/* 0 while the entry is unassigned. */
	unsigned rotation_length;
	/* Its unit needs a counter register. */
	bool hardware;
	bool dropped;
};

/* CPUs that have the same PMU, usable slots and events, and so the same groups. */
struct class {
	const struct placement_input *input;
	/* nullptr for CPUs that count only events without counter registers. */
	const struct placement_pmu *pmu;
	struct idset cpus;
	uint64_t usable;
	struct entry *entries;
	size_t count;
};

static void clear_list(struct reservation_list *list)
{
	free(list->items);
}

/* Appends the members of `unit` to `list`, and returns the appended range. */
static struct reservation_list append_unit(struct reservation_list *list, struct class *class,
					   size_t unit)
{
	size_t start = list->count;

	ARRAY_FOREACH(entry, class->entries, class->count)
		if (entry->reservation.unit == unit)
			*APPEND(list->items, list->count) = &entry->reservation;
	return (struct reservation_list){ ARRAY_END(list->items, start), list->count - start };
}

static void set_rotation(struct reservation_list list, unsigned first_index, unsigned length)
{
	ARRAY_FOREACH(item, list.items, list.count) {
		(*item)->rotation_index += first_index;
		((struct entry *)*item)->rotation_length = length;
	}
}

static const struct event_code *find_code(const struct class *class, size_t event)
{
	const struct event_encoding *encoding = class->input->events[event].encoding;
	const struct pmu *pmu = class->pmu ? class->pmu->registers.pmu : nullptr;

	return ARRAY_FIND(code, encoding->codes, encoding->code_count,
			  code->pmu == pmu || (!code->pmu && pmu->kind == PMU_CORE));
}

static void collect_entries(struct class *class)
{
	int cpu = idset_next(&class->cpus, 0);

	for (size_t i = 0; i < class->input->event_count; i++) {
		const struct placement_event *event = &class->input->events[i];
		const struct event_code *code = find_code(class, i);
		struct reservation reservation = { .unit = class->count, .slot = NO_SLOT };

		if (!code || !idset_has(&event->cpus, cpu))
			continue;
		reservation.constraint.needs_no_slot = true;
		if (code->pmu)
			reservation.constraint =
				pmu_registers_get_constraint(&class->pmu->registers, code);
		for (size_t j = 0; event->brace && j < class->count; j++)
			if (class->entries[j].event->brace == event->brace)
				reservation.unit = class->entries[j].reservation.unit;
		*APPEND(class->entries, class->count) =
			(struct entry){ reservation, { i, code, NO_SLOT }, .event = event };
	}
}

/* Finds the units that need counters, and drops those that do not fit even alone. */
static void validate_units(struct class *class, struct idset *unplaced)
{
	for (size_t unit = 0; unit < class->count; unit++) {
		AUTO(clear_list) struct reservation_list members = {};
		bool hardware = false;

		append_unit(&members, class, unit);
		bool fits = class->entries[unit].rotation_length ||
			    counter_scheduler_assign_slots(members, class->usable);
		ARRAY_FOREACH(item, members.items, members.count)
			hardware |= ((struct entry *)*item)->member.code->pmu != nullptr;
		ARRAY_FOREACH(item, members.items, members.count) {
			struct entry *entry = (struct entry *)*item;

			entry->hardware = hardware;
			entry->dropped = !fits;
			if (!fits)
				idset_add_all(&unplaced[entry->member.event], &class->cpus);
		}
	}
}

static bool must_rotate(const struct class *class, const struct entry *entry)
{
	return class->input->rotate_always && entry->event->brace && !entry->event->owner_id;
}

static void merge_affine_units(struct class *class, const struct placement_affinity *affinity)
{
	AUTO(clear_list) struct reservation_list merged = {};
	AUTO(idset_clear) struct idset units = {};

	ARRAY_FOREACH(entry, class->entries, class->count)
		ARRAY_FOREACH(event, affinity->events, affinity->count)
			if (entry->member.event == *event && entry->hardware &&
			    !must_rotate(class, entry))
				idset_add(&units, (int)entry->reservation.unit);
	IDSET_FOREACH(unit, &units)
		append_unit(&merged, class, (size_t)unit);
	if (counter_scheduler_assign_slots(merged, class->usable))
		ARRAY_FOREACH(item, merged.items, merged.count)
			(*item)->unit = (size_t)idset_next(&units, 0);
}

/* Assigns each brace group its own rotation index. False if one does not fit. */
static bool rotate_braces(struct class *class, uint64_t usable, struct reservation_list *rotated,
			  unsigned *rotation_length)
{
	rotated->count = 0;
	*rotation_length = 0;
	for (size_t unit = 0; unit < class->count; unit++) {
		const struct entry *first = &class->entries[unit];

		if (first->reservation.unit != unit || first->dropped || !must_rotate(class, first))
			continue;
		struct reservation_list members = append_unit(rotated, class, unit);
		if (!counter_scheduler_assign_slots(members, usable))
			return false;
		ARRAY_FOREACH(item, members.items, members.count)
			(*item)->rotation_index = *rotation_length;
		++*rotation_length;
	}
	return true;
}

static uint64_t get_unused_slots(struct reservation_list list, uint64_t slots)
{
	ARRAY_FOREACH(item, list.items, list.count)
		if ((*item)->slot != NO_SLOT)
			slots &= ~(((*item)->constraint.paired ? UINT64_C(3) : 1) << (*item)->slot);
	return slots;
}

/* Removes the assigned slots from class->usable. */
static void assign_pinned_slots(struct class *class)
{
	ARRAY_FOREACH(entry, class->entries, class->count) {
		struct reservation *reservation = &entry->reservation;
		struct reservation_list single = { &reservation, 1 };

		if (entry->event->is_pinned && entry->member.code->pmu &&
		    counter_scheduler_assign_slots(single, class->usable)) {
			entry->rotation_length = 1;
			class->usable &= ~SLOT_BIT(entry->reservation.slot);
		}
	}
}

static void assign_rotation(struct class *class)
{
	AUTO(clear_list) struct reservation_list others = {};
	AUTO(clear_list) struct reservation_list braces = {};
	unsigned other_length, brace_length;

	ARRAY_FOREACH(entry, class->entries, class->count) {
		if (entry->dropped || entry->rotation_length || must_rotate(class, entry))
			continue;
		if (entry->hardware)
			*APPEND(others.items, others.count) = &entry->reservation;
		else
			entry->rotation_length = 1;
	}
	other_length = others.count ? counter_scheduler_assign_rotation(others, class->usable) : 0;
	if (other_length <= 1 &&
	    rotate_braces(class, get_unused_slots(others, class->usable), &braces, &brace_length)) {
		set_rotation(others, 0, 1);
		set_rotation(braces, 0, brace_length);
		return;
	}
	/* Too few slots remain to keep the other events enabled, so they rotate too. */
	rotate_braces(class, class->usable, &braces, &brace_length);
	set_rotation(braces, 0, brace_length + other_length);
	set_rotation(others, brace_length, brace_length + other_length);
}

static bool is_same_group(const struct entry *a, const struct entry *b)
{
	return a->rotation_length == b->rotation_length &&
	       a->reservation.rotation_index == b->reservation.rotation_index &&
	       a->hardware == b->hardware && a->event->owner_id == b->event->owner_id;
}

static bool is_equal_except_cpus(const struct placement_group *a, const struct placement_group *b)
{
	if (a->registers != b->registers || a->rotation_index != b->rotation_index ||
	    a->rotation_length != b->rotation_length || a->member_count != b->member_count)
		return false;
	for (size_t i = 0; i < a->member_count; i++)
		if (a->members[i].code != b->members[i].code ||
		    a->members[i].slot != b->members[i].slot)
			return false;
	return true;
}

/* Returns the placement's group that equals `group`, adding it if needed. Takes group->members. */
static struct placement_group *add_group(struct placement *placement, struct placement_group *group)
{
	ARRAY_FOREACH(other, placement->groups, placement->group_count)
		if (is_equal_except_cpus(other, group)) {
			free(group->members);
			return other;
		}
	*APPEND(placement->groups, placement->group_count) = *group;
	return &placement->groups[placement->group_count - 1];
}

/* Intel's top-down metrics open only in a group that `slots` leads. */
static void move_leader_first(struct placement_group *group)
{
	struct event_code leader = {};
	bool found = false;

	for (size_t i = 0; group->registers && i < group->member_count && !found; i++)
		found = pmu_registers_get_leader(group->registers, group->members[i].code, &leader);
	for (size_t i = 0; found && i < group->member_count; i++) {
		struct placement_member member = group->members[i];

		if (member.code->type == leader.type &&
		    member.code->config[0] == leader.config[0]) {
			group->members[i] = group->members[0];
			group->members[0] = member;
		}
	}
}

static void emit_groups(struct class *class, struct placement *placement)
{
	for (size_t i = 0; i < class->count; i++) {
		const struct entry first = class->entries[i];
		struct placement_group group = {
			.registers = first.hardware ? &class->pmu->registers : nullptr,
			.rotation_index = first.reservation.rotation_index,
			.rotation_length = first.rotation_length,
		};

		if (!first.rotation_length)
			continue;
		ARRAY_FOREACH(entry, class->entries + i, class->count - i) {
			if (!is_same_group(&first, entry))
				continue;
			entry->member.slot = entry->reservation.slot;
			*APPEND(group.members, group.member_count) = entry->member;
			entry->rotation_length = 0;
		}
		move_leader_first(&group);
		idset_add_all(&add_group(placement, &group)->cpus, &class->cpus);
	}
}

/* Reduces class->cpus to those with the same events and usable slots as the first. */
static void narrow_to_class(struct class *class)
{
	int first = idset_next(&class->cpus, 0);

	for (size_t i = 0; i < class->input->event_count; i++) {
		const struct placement_event *event = &class->input->events[i];

		if (!find_code(class, i))
			continue;
		if (idset_has(&event->cpus, first))
			idset_intersect(&class->cpus, &event->cpus);
		else
			idset_remove_all(&class->cpus, &event->cpus);
	}
	if (!class->pmu)
		return;
	class->usable = class->pmu->usable[first];
	IDSET_FOREACH(cpu, &class->cpus)
		if (class->pmu->usable[cpu] != class->usable)
			idset_remove(&class->cpus, cpu);
}

static void place_on_cpus(struct placement *placement, const struct placement_input *input,
			  const struct placement_pmu *pmu, const struct idset *cpus)
{
	AUTO(idset_clear) struct idset remaining = {};

	idset_add_all(&remaining, cpus);
	while (!idset_is_empty(&remaining)) {
		struct class class = { .input = input, .pmu = pmu };

		idset_add_all(&class.cpus, &remaining);
		narrow_to_class(&class);
		collect_entries(&class);
		assign_pinned_slots(&class);
		validate_units(&class, placement->unplaced);
		for (size_t i = 0; i < input->affinity_count; i++)
			merge_affine_units(&class, &input->affinities[i]);
		assign_rotation(&class);
		emit_groups(&class, placement);
		idset_remove_all(&remaining, &class.cpus);
		idset_clear(&class.cpus);
		free(class.entries);
	}
}

void placement_compute(struct placement *placement, const struct placement_input *input)
{
	AUTO(idset_clear) struct idset without_core_pmu = {};

	*placement = (struct placement){ .event_count = input->event_count };
	placement->unplaced = xcalloc(input->event_count, sizeof(struct idset));
	idset_add_all(&without_core_pmu, input->online);
	ARRAY_FOREACH(pmu, input->register_sets, input->register_set_count)
		if (pmu->registers.pmu->kind == PMU_CORE)
			idset_remove_all(&without_core_pmu, &pmu->registers.pmu->cpus);
	place_on_cpus(placement, input, nullptr, &without_core_pmu);
	ARRAY_FOREACH(pmu, input->register_sets, input->register_set_count)
		place_on_cpus(placement, input, pmu, &pmu->registers.pmu->cpus);
}

void placement_clear(struct placement *placement)
{
	ARRAY_FOREACH(group, placement->groups, placement->group_count) {
		idset_clear(&group->cpus);
		free(group->members);
	}
	for (size_t i = 0; i < placement->event_count; i++)
		idset_clear(&placement->unplaced[i]);
	free(placement->groups);
	free(placement->unplaced);
	*placement = (struct placement){};
}

unsigned placement_get_rotation_length(const struct placement *placement, bool shared)
{
	unsigned rotation_length = 1;

	ARRAY_FOREACH(group, placement->groups, placement->group_count)
		if (placement_group_is_shared(group) == shared)
			rotation_length = MAX(rotation_length, group->rotation_length);
	return rotation_length;
}
