#include "daemon/plan/selection.h"

#include <errno.h>

#include <sys/param.h>

#include "daemon/plan/rotation.h"

enum supply_kind { SUPPLY_ALL, SUPPLY_BEST, SUPPLY_FREE };

static const struct event_code *find_code(const struct plan *plan, const struct pmu *pmu)
{
	ARRAY_FOREACH(event, plan->events, plan->event_count)
		ARRAY_FOREACH(code, event->encoding.codes, event->encoding.code_count)
			if (code->pmu == pmu)
				return code;
	return nullptr;
}

static int count_general_slots(uint64_t slots)
{
	return __builtin_popcountll(slots & GENERAL_SLOTS);
}

static uint64_t get_usable_slots(const struct pmu_registers *registers, struct slot_supply supply,
				 enum supply_kind kind, unsigned free_counters)
{
	uint64_t slots = kind == SUPPLY_BEST ? supply.best : supply.free;

	if (kind == SUPPLY_ALL)
		return supply.all;
	/* Counters that another tool holds count towards free_counters. */
	while (registers->pmu->kind == PMU_CORE && count_general_slots(slots) > 0 &&
	       count_general_slots(slots) + (int)free_counters > count_general_slots(supply.best))
		slots = pmu_registers_remove_slot(registers, slots);
	return slots;
}

static void set_supply(struct plan *plan, const struct plan_request *request, enum supply_kind kind)
{
	/* Without probes, the defaults leave a counter to a watchdog that may be on. */
	int64_t watchdog = !request->backend && kind == SUPPLY_BEST;
	unsigned free_counters = plan->configuration->settings.free_counters;

	sysroot_read_number(request->root, &watchdog, "proc/sys/kernel/nmi_watchdog");
	if (request->backend)
		capacity_set_watchdog(request->capacity, watchdog);
	ARRAY_FOREACH(set, plan->register_sets, plan->register_set_count) {
		const struct pmu_registers *registers = &set->registers;
		const struct event_code *code = find_code(plan, registers->pmu);
		auto backend =
			registers->kind == REGISTERS_FREE_RUNNING ? nullptr : request->backend;

		IDSET_FOREACH(cpu, &registers->pmu->cpus) {
			if (!code || !idset_has(&plan->sampled, cpu))
				continue;
			auto supply = capacity_get_supply(request->capacity, backend, registers,
							  cpu, code);
			if (watchdog && !request->backend && registers->pmu->kind == PMU_CORE)
				supply.best = supply.free =
					pmu_registers_exclude_watchdog(registers, supply.all);
			set->usable[cpu] = get_usable_slots(registers, supply, kind, free_counters);
		}
	}
}

/* A client's events get their own groups, so that removing them reopens no other group. */
static uint64_t get_owner_id(const struct plan_event *event, size_t index)
{
	if (event->entity)
		return event->entity;
	if (event->is_busy_clock)
		return UINT64_MAX;
	if (event->is_included ? !event->is_temporary : event->addition != ADDITION_TEMPORARY)
		return 0;
	return event->spec.brace ? (uint64_t)event->spec.brace << 40 : (uint64_t)(index + 1) << 16;
}

static void compute_placement(struct plan *plan, bool with_additions)
{
	AUTO_FREE struct placement_event *events = xcalloc(plan->event_count, sizeof(*events));
	AUTO_FREE struct placement_affinity *affinities =
		xcalloc(plan->metric_count, sizeof(*affinities));
	struct placement_input input = { .online = &plan->topology.online,
					 .register_sets = plan->register_sets,
					 .register_set_count = plan->register_set_count,
					 .events = events,
					 .event_count = plan->event_count,
					 .affinities = affinities,
					 .rotate_always = plan->configuration->settings.rotate ==
							  ROTATE_ALWAYS };

	for (size_t i = 0; plan->events && i < plan->event_count; i++) {
		const struct plan_event *event = &plan->events[i];

		events[i] = (struct placement_event){ .encoding = &event->encoding,
						      .brace = event->spec.brace,
						      .owner_id = get_owner_id(event, i),
						      .is_pinned = event->is_busy_clock };
		if (event->is_included || (with_additions && event->addition))
			events[i].cpus = event->cpus;
	}
	ARRAY_FOREACH(metric, plan->metrics, plan->metric_count)
		if (metric->is_included)
			affinities[input.affinity_count++] =
				(struct placement_affinity){ metric->inputs,
							     metric->spec->formula->input_count };
	placement_clear(&plan->placement);
	placement_compute(&plan->placement, &input);
}

/* Prefixes the error with the name of the event or its brace group. */
static int add_event_context(const struct plan *plan, const struct plan_event *event,
			     struct error *error)
{
	AUTO_FREE char *names = xstrdup("");

	ARRAY_FOREACH(member, plan->events, plan->event_count)
		if (event->spec.brace && member->spec.brace == event->spec.brace) {
			AUTO_FREE char *earlier = names;

			names = xasprintf("%s%s%s", earlier, *earlier ? "," : "",
					  member->spec.name);
		}
	error_add_context(error, *names ? "group {%s}" : "event '%s'",
			  *names ? names : event->spec.name);
	return event->spec.origin ? FAIL_IN(error, -EINVAL, "%s", event->spec.origin) : -EINVAL;
}

/* nullptr for software and core events, which may share a group. */
static const struct pmu *get_shared_pmu(const struct plan_event *event)
{
	const struct pmu *pmu = event->encoding.codes[0].pmu;

	return pmu && pmu->kind == PMU_SHARED ? pmu : nullptr;
}

/* Without its leader, such an event would make its whole group fail to open. */
static bool lacks_leader(const struct plan *plan, const struct plan_event *event)
{
	struct event_code leader = {};
	bool needs_leader = false;

	ARRAY_FOREACH(code, event->encoding.codes, event->encoding.code_count)
		ARRAY_FOREACH(set, plan->register_sets, plan->register_set_count)
			if (!needs_leader && set->registers.pmu == code->pmu)
				needs_leader =
					pmu_registers_get_leader(&set->registers, code, &leader);
	if (!needs_leader || !event->spec.brace)
		return needs_leader;
	return !ARRAY_FIND(other, plan->events, plan->event_count,
			   other->spec.brace == event->spec.brace && other->encoding.code_count &&
				   other->encoding.codes[0].config[0] == leader.config[0]);
}

static int check_braces(const struct plan *plan, struct error *error)
{
	const struct plan_event *end = plan->events + plan->event_count;

	for (const struct plan_event *a = plan->events; a < end; a++) {
		if (lacks_leader(plan, a)) {
			error_set(error, "it counts only beside 'slots': write {slots,%s}",
				  a->spec.name);
			return add_event_context(plan, a, error);
		}
		for (const struct plan_event *b = a + 1; a->spec.brace && b < end; b++) {
			if (b->spec.brace != a->spec.brace || !a->encoding.code_count ||
			    !b->encoding.code_count || get_shared_pmu(a) == get_shared_pmu(b))
				continue;
			error_set(error,
				  "'%s' and '%s' are on different PMUs, so they cannot be in one "
				  "group",
				  a->spec.name, b->spec.name);
			return add_event_context(plan, a, error);
		}
	}
	return 0;
}

static int check_slices(const struct plan *plan, struct error *error)
{
	unsigned length = MAX(placement_get_rotation_length(&plan->placement, false),
			      placement_get_rotation_length(&plan->placement, true));

	if (plan->configuration->settings.interval_ns >= length * SHORTEST_SLICE_NS)
		return 0;
	return FAIL(error, -ERANGE,
		    "%u groups have to rotate, and a slice is at least 1ms: use an interval of "
		    "%ums or more, or count fewer events",
		    length, length);
}

/* Includes the events if they all fit without making the rotation of core counters longer. */
static bool try_default(struct plan *plan, const char *name, const size_t *events, size_t count,
			unsigned rotation_length)
{
	AUTO(idset_clear) struct idset added = {};

	for (size_t i = 0; i < count; i++) {
		if (!plan->events[events[i]].is_included)
			idset_add(&added, (int)events[i]);
		plan->events[events[i]].is_included = true;
	}
	if (idset_is_empty(&added))
		return true;
	compute_placement(plan, false);
	bool fits = placement_get_rotation_length(&plan->placement, false) <= rotation_length &&
		    check_slices(plan, &(struct error){}) == 0;
	IDSET_FOREACH(event, &added)
		fits &= idset_is_empty(&plan->placement.unplaced[event]);
	if (fits)
		return true;
	IDSET_FOREACH(event, &added)
		plan->events[event].is_included = false;
	AUTO_FREE char *advice = xasprintf("groups would have to rotate; to count it anyway, put "
					   "'also = %s' under [events]",
					   name);
	diagnostics_add(&plan->left_out, name, advice);
	return false;
}

/* Adds a diagnostic if the metric can never have a value. */
static bool lacks_input(struct plan *plan, const struct plan_metric *metric)
{
	const struct formula *formula = metric->spec->formula;

	for (size_t i = 0; i < formula->input_count; i++) {
		const struct plan_event *event =
			metric->inputs[i] == NO_EVENT ? nullptr : &plan->events[metric->inputs[i]];
		AUTO_FREE char *cause = nullptr;

		if (event && !event->encoding.code_count)
			cause = xstrdup(event->encoding.unavailable);
		else if (!event || (metric->is_included && !event->is_included))
			cause = xasprintf(
				"its input is not counted; put 'also = %s' under [events]",
				formula->inputs[i]);
		else
			continue;
		diagnostics_add(&plan->entities[metric->entity].unavailable, metric->spec->name,
				cause);
		return true;
	}
	return false;
}

static void select_defaults(struct plan *plan)
{
	compute_placement(plan, false);
	unsigned rotation_length = placement_get_rotation_length(&plan->placement, false);
	ARRAY_FOREACH(metric, plan->metrics, plan->metric_count)
		if (metric->priority == PRIORITY_DEFAULT && !metric->entity &&
		    !lacks_input(plan, metric))
			metric->is_included =
				try_default(plan, metric->spec->name, metric->inputs,
					    metric->spec->formula->input_count, rotation_length);
	for (size_t i = 0; i < plan->event_count; i++)
		if (plan->events[i].priority == PRIORITY_DEFAULT && !plan->events[i].entity &&
		    plan->events[i].encoding.code_count)
			try_default(plan, plan->events[i].spec.name, &i, 1, rotation_length);
}

static void select_additions(struct plan *plan)
{
	ARRAY_FOREACH(event, plan->events, plan->event_count) {
		if (event->is_included || !event->addition ||
		    (!event->encoding.code_count && event->priority == PRIORITY_DEFAULT))
			continue;
		event->is_included = true;
		event->is_temporary = event->addition == ADDITION_TEMPORARY;
		if (!event->entity && !event->is_temporary)
			diagnostics_remove(&plan->left_out, event->spec.name);
	}
	ARRAY_FOREACH(metric, plan->metrics, plan->metric_count) {
		bool added = !metric->is_included && metric->addition;

		metric->is_included |= added;
		if (metric->is_included && lacks_input(plan, metric) &&
		    metric->priority == PRIORITY_DEFAULT)
			metric->is_included = false;
		metric->is_temporary = added && metric->addition == ADDITION_TEMPORARY;
		if (added && !metric->entity && !metric->is_temporary)
			diagnostics_remove(&plan->left_out, metric->spec->name);
	}
}

/* The size of the largest brace group among the members. */
static size_t get_longest_brace(const struct plan *plan, const struct placement_group *group)
{
	size_t longest = 1;

	for (size_t i = 0; i < group->member_count; i++) {
		unsigned brace = plan->events[group->members[i].event].spec.brace;
		size_t length = 0;

		for (size_t j = 0; brace && j < group->member_count; j++)
			length += plan->events[group->members[j].event].spec.brace == brace;
		longest = MAX(longest, length);
	}
	return longest;
}

static bool is_refused(const struct plan *plan, const struct backend *backend,
		       const struct placement_group *group)
{
	struct counter_group *opened;
	int r = plan_open_group(plan, backend, group, idset_next(&group->cpus, 0), nullptr,
				&opened);

	if (r == 0)
		opened->backend->close(opened);
	return r == -EINVAL;
}

/*
 * The kernel refuses a group that violates a constraint unknown to pmu_registers, such as two
 * values for one filter. Removes a usable slot there, if the brace groups still fit.
 */
static bool narrow_if_refused(const struct plan *plan, const struct backend *backend,
			      struct placement_pmu *set)
{
	AUTO(idset_clear) struct idset cpus = {};
	size_t needed = 1;
	bool narrowed = false;

	ARRAY_FOREACH(group, plan->placement.groups, plan->placement.group_count) {
		size_t brace_length = get_longest_brace(plan, group);

		if (group->registers != &set->registers)
			continue;
		needed = MAX(needed, brace_length);
		if (brace_length < group->member_count && is_refused(plan, backend, group))
			idset_add_all(&cpus, &group->cpus);
	}
	IDSET_FOREACH(cpu, &cpus) {
		if ((size_t)count_general_slots(set->usable[cpu]) <= needed)
			continue;
		set->usable[cpu] = pmu_registers_remove_slot(&set->registers, set->usable[cpu]);
		narrowed = true;
	}
	return narrowed;
}

int selection_place_events(struct plan *plan, const struct plan_request *request,
			   struct error *error)
{
	int r = plan->events ? check_braces(plan, error)
			     : FAIL(error, -EINVAL, "there is nothing to count");

	if (r < 0)
		return r;
	set_supply(plan, request, SUPPLY_ALL);
	compute_placement(plan, true);
	for (size_t i = 0; i < plan->event_count; i++) {
		if (idset_is_empty(&plan->placement.unplaced[i]))
			continue;
		error_set(error, plan->events[i].spec.brace
					 ? "it can never fit this PMU's counters; split it"
					 : "no counter of this PMU accepts it");
		return add_event_context(plan, &plan->events[i], error);
	}
	r = check_slices(plan, error);
	if (r < 0)
		return r;

	/* The largest supply seen, so that a brief `perf stat` does not displace defaults. */
	set_supply(plan, request, SUPPLY_BEST);
	select_defaults(plan);
	select_additions(plan);
	set_supply(plan, request, SUPPLY_FREE);
	for (bool is_narrowed = true; is_narrowed;) {
		compute_placement(plan, false);
		is_narrowed = false;
		for (size_t i = 0; request->backend && i < plan->register_set_count; i++)
			is_narrowed |=
				narrow_if_refused(plan, request->backend, &plan->register_sets[i]);
	}
	for (size_t i = 0; i < plan->event_count; i++)
		if (!idset_is_empty(&plan->placement.unplaced[i]))
			diagnostics_add(&plan->entities[plan->events[i].entity].unavailable,
					plan->events[i].spec.name,
					"it does not fit the counters that the NMI watchdog, other "
					"tools and free_counters leave");
	return 0;
}
