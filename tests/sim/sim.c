#include "tests/sim/sim.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "tests/sim/unit.h"

struct sim_cpu {
	atomic_bool offline;
	/* The first is for software events. */
	struct sim_unit **units;
	size_t unit_count;
};

static struct machine {
	struct backend backend;
	struct sim_cpu *cpus;
	int cpu_count;
	struct sim_unit **units;
	size_t unit_count;
	struct sim_pmu **pmus;
	size_t pmu_count;
	bool has_raw_type;
} machine;

/* Locks the unit and brings it up to date. */
static struct sim_unit *enter(struct sim_unit *unit)
{
	pthread_mutex_lock(&unit->lock);
	sim_unit_advance(unit, machine.backend.get_time());
	return unit;
}

static void leave(struct sim_unit **unit)
{
	pthread_mutex_unlock(&(*unit)->lock);
}

static bool is_software(const struct event_code *code)
{
	return code->type == PERF_TYPE_SOFTWARE || code->type == PERF_TYPE_TRACEPOINT;
}

static bool is_generic(const struct event_code *code)
{
	return code->type == PERF_TYPE_HARDWARE || code->type == PERF_TYPE_HW_CACHE;
}

static bool serves(const struct sim_pmu *pmu, const struct event_code *code)
{
	/* Arm's core PMU has a type of its own, and takes raw events too. */
	if (code->type == PERF_TYPE_RAW && !machine.has_raw_type)
		return !pmu->shared;
	if (!is_generic(code))
		return pmu->type == code->type;
	return !pmu->shared && (code->config[0] >> 32 ?: pmu->type) == pmu->type;
}

static struct sim_unit *unit_for(int cpu, const struct event_code *code)
{
	for (size_t i = 1; i < machine.cpus[cpu].unit_count; i++)
		if (serves(machine.cpus[cpu].units[i]->pmu, code))
			return machine.cpus[cpu].units[i];
	return nullptr;
}

static uint64_t slots_for(const struct sim_pmu *pmu, uint64_t config)
{
	for (size_t i = 0; i < pmu->rule_count; i++)
		if ((config & pmu->rules[i].mask) == pmu->rules[i].value)
			return pmu->rules[i].slots;
	return pmu->slots;
}

static bool translate(const struct sim_pmu *pmu, struct sim_source *source)
{
	for (size_t i = 0; i < pmu->generic_count; i++) {
		const struct sim_generic *generic = &pmu->generics[i];

		if (generic->type == source->type &&
		    generic->config == (uint32_t)source->config[0]) {
			source->config[0] = generic->native;
			return true;
		}
	}
	return false;
}

static int add_member(struct sim_group *group, const struct counter_request *counter)
{
	struct sim_member *member = &group->members[group->count++];
	struct sim_unit *unit;

	member->source = (struct sim_source){ .type = counter->code.type, .cpu = group->cpu };
	memcpy(member->source.config, counter->code.config, sizeof(member->source.config));
	if (is_software(&counter->code))
		return 0;
	unit = unit_for(group->cpu, &counter->code);
	if (!unit || (is_generic(&counter->code) && !translate(unit->pmu, &member->source)))
		return -ENOENT;
	if (group->unit->pmu && group->unit != unit)
		return -EINVAL;
	if (unit->pmu->shared && (counter->exclude_user || counter->exclude_kernel))
		return -EINVAL;
	if (unit->pmu->shared)
		member->source.cpu = idset_next(&unit->pmu->cpus, 0);
	member->source.type = unit->pmu->type;
	group->unit = unit;
	member->slots = slots_for(unit->pmu, member->source.config[0]);
	return member->slots ? 0 : -EINVAL;
}

static bool fits_empty_pmu(const struct sim_group *group)
{
	const struct sim_pmu *pmu = group->unit->pmu;
	struct sim_claims claims = {};

	for (size_t i = pmu && pmu->overlooks_leader; i < group->count; i++)
		sim_claim(&claims, group->members[i].slots);
	return (pmu && pmu->unchecked) || sim_claims_fit(&claims);
}

static int attach(struct sim_group *group)
{
	AUTO(leave) struct sim_unit *unit = enter(group->unit);

	if (machine.cpus[group->cpu].offline)
		return -ENODEV;
	group->next = unit->groups;
	unit->groups = group;
	return 0;
}

static int sim_open(const struct group_request *request, struct counter_group **opened)
{
	AUTO_FREE struct sim_group *group =
		xcalloc(1, sizeof(*group) + request->count * sizeof(struct sim_member));
	int r = 0;

	if (request->cpu < 0 || request->cpu >= machine.cpu_count)
		return -EINVAL;
	group->base.backend = &machine.backend;
	group->cpu = request->cpu;
	group->unit = machine.cpus[request->cpu].units[0];
	for (size_t i = 0; r == 0 && i < request->count; i++)
		r = add_member(group, &request->counters[i]);
	if (r == 0)
		r = fits_empty_pmu(group) ? attach(group) : -EINVAL;
	if (r == 0)
		*opened = &TAKE(group)->base;
	return r;
}

static int sim_switch_on(struct counter_group *base, bool on)
{
	struct sim_group *group = (struct sim_group *)base;

	enter(group->unit);
	group->on = on && !group->dissolved;
	leave(&group->unit);
	return 0;
}

static int sim_read(struct counter_group *base, struct group_reading *reading)
{
	struct sim_group *group = (struct sim_group *)base;
	int r;

	enter(group->unit);
	*reading = (struct group_reading){ group->count, group->enabled, group->running };
	for (size_t i = 0; i < group->count; i++)
		reading->values[i] = group->members[i].value;
	/* A lone event has no group to lose: only its clock, which stands still, gives it away. */
	r = group->dissolved && group->count > 1 ? -ENODEV : 0;
	leave(&group->unit);
	return r;
}

static void sim_close(struct counter_group *base)
{
	struct sim_group *group = (struct sim_group *)base;
	AUTO(leave) struct sim_unit *unit = enter(group->unit);
	struct sim_group **link = &unit->groups;

	while (*link != group)
		link = &(*link)->next;
	*link = group->next;
	free(group);
}

static struct sim_unit *add_unit(const struct sim_pmu *pmu)
{
	struct sim_unit *unit = xcalloc(1, sizeof(*unit));

	pthread_mutex_init(&unit->lock, nullptr);
	unit->pmu = pmu;
	*APPEND(machine.units, machine.unit_count) = unit;
	return unit;
}

const struct backend *sim_start(const struct backend *clock, int cpu_count)
{
	machine = (struct machine){
		.backend = { .name = "sim",
			     .get_time = clock->get_time,
			     .get_offsets = clock->get_offsets,
			     .sleep_until = clock->sleep_until,
			     .wake = clock->wake,
			     .open = sim_open,
			     .set_enabled = sim_switch_on,
			     .read = sim_read,
			     .close = sim_close },
		.cpus = xcalloc((size_t)cpu_count, sizeof(struct sim_cpu)),
		.cpu_count = cpu_count,
	};
	for (int cpu = 0; cpu < cpu_count; cpu++)
		*APPEND(machine.cpus[cpu].units, machine.cpus[cpu].unit_count) = add_unit(nullptr);
	return &machine.backend;
}

void sim_add_pmu(const struct sim_pmu *pmu)
{
	struct sim_pmu *own = xmemdup(pmu, sizeof(*pmu));
	struct sim_unit *shared = pmu->shared ? add_unit(own) : nullptr;

	*APPEND(machine.pmus, machine.pmu_count) = own;
	machine.has_raw_type |= pmu->type == PERF_TYPE_RAW;
	IDSET_FOREACH(cpu, &own->cpus)
		*APPEND(machine.cpus[cpu].units, machine.cpus[cpu].unit_count) =
			shared ?: add_unit(own);
}

void sim_stop(void)
{
	for (size_t i = 0; i < machine.unit_count; i++) {
		pthread_mutex_destroy(&machine.units[i]->lock);
		free(machine.units[i]);
	}
	for (size_t i = 0; i < machine.pmu_count; i++) {
		idset_clear(&machine.pmus[i]->cpus);
		free(machine.pmus[i]->generics);
		free(machine.pmus[i]->rules);
		free(machine.pmus[i]);
	}
	for (int cpu = 0; cpu < machine.cpu_count; cpu++)
		free(machine.cpus[cpu].units);
	free(machine.units);
	free(machine.pmus);
	free(machine.cpus);
	machine = (struct machine){};
}

void sim_set_workload(struct sim_workload workload)
{
	for (size_t i = 0; i < machine.unit_count; i++) {
		AUTO(leave) struct sim_unit *unit = enter(machine.units[i]);

		unit->workload = workload;
	}
}

void sim_set_pinned(uint32_t type, int cpu, const uint64_t *configs, size_t count)
{
	AUTO(leave)
	struct sim_unit *unit = enter(unit_for(cpu, &(struct event_code){ .type = type }));

	unit->pinned.count = 0;
	for (size_t i = 0; i < count; i++)
		sim_claim(&unit->pinned, slots_for(unit->pmu, configs[i]));
}

/* The CPU that takes over from one that went offline, or -1. */
static int heir_of(const struct sim_pmu *pmu)
{
	if (pmu && pmu->shared)
		IDSET_FOREACH(cpu, &pmu->cpus)
			if (!machine.cpus[cpu].offline)
				return cpu;
	return -1;
}

void sim_set_online(int cpu, bool online)
{
	machine.cpus[cpu].offline = !online;
	for (size_t i = 0; !online && i < machine.cpus[cpu].unit_count; i++) {
		AUTO(leave) struct sim_unit *unit = enter(machine.cpus[cpu].units[i]);

		for (struct sim_group *group = unit->groups; group; group = group->next) {
			if (group->cpu != cpu)
				continue;
			group->cpu = heir_of(unit->pmu);
			group->dissolved = group->cpu < 0;
			group->on = !group->dissolved;
		}
	}
}
