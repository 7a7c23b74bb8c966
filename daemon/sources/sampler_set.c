#include "daemon/sources/sampler_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

/* For clients, kernel files and probes. */
constexpr size_t SPARE_DESCRIPTORS = 4096;
constexpr size_t MAX_TARGET_COUNTERS = 262144;

struct builder {
	struct sampler_set *set;
	const struct plan *plan;
	const struct plan_request *request;
	/* For each group of the placement, the fields that are the same on all its CPUs. */
	struct assignment *templates;
	int result;
	struct error *error;
};

void sampler_set_reserve_descriptors(size_t counter_count)
{
	/* Besides those that wait to be closed, one set is in use and one is being opened. */
	rlim_t needed = SPARE_DESCRIPTORS + (MAX_CLOSING_SETS + 2) * counter_count;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
		return;
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ needed, MAX(needed, limit.rlim_max) }) < 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static int check_counter_count(const struct plan *plan, struct error *error)
{
	size_t machine_count = 0, target_count = 0;

	ARRAY_FOREACH(group, plan->placement.groups, plan->placement.group_count) {
		const struct target *target = plan_get_group_target(plan, group);
		AUTO(pid_list_clear) struct pid_list threads = {};

		if (target)
			threads = target_list_threads(target);
		*(target ? &target_count : &machine_count) +=
			group->member_count * idset_count(&group->cpus) * MAX(threads.count, 1);
	}
	if (target_count > MAX_TARGET_COUNTERS)
		return FAIL(
			error, -E2BIG,
			"targets would need %zu counters, one for each thread, CPU and event, and "
			"the limit is %zu; count fewer events, or a cgroup",
			target_count, MAX_TARGET_COUNTERS);
	sampler_set_reserve_descriptors(machine_count + target_count);
	return 0;
}

static struct assignment make_template(const struct builder *builder,
				       const struct placement_group *group)
{
	const struct perf_layout *layout = builder->set->layout;
	const struct target *target = plan_get_group_target(builder->plan, group);
	const struct pmu_registers *registers = group->registers;
	struct assignment template = {
		.previous_index = -1,
		.signature = hash_add(group->rotation_index, group->rotation_length),
		.pmu_kind = registers ? registers->pmu->kind : PMU_FREE,
		.pmu_type = registers ? registers->pmu->type : 0,
		.target_id = target ? target->identity : MACHINE_ID,
		.rotation_index = group->rotation_index,
		.rotation_length = group->rotation_length,
		.is_busy_clock = builder->plan->events[group->members[0].event].is_busy_clock,
		.follows_activity =
			group->rotation_length > 1 && !placement_group_is_shared(group) && !target,
		/* Older kernels never reset them. */
		.saturates = registers && registers->kind == REGISTERS_AMD_UMC,
		.columns = xcalloc(group->member_count, sizeof(size_t)),
		.count = group->member_count,
	};

	template.suspension_kind = template.pmu_kind;
	template.signature += template.saturates ? builder->set->saturation_count : 0;
	for (size_t i = 0; i < group->member_count; i++) {
		const struct placement_member *member = &group->members[i];
		size_t column = template.columns[i] = layout->event_columns[member->event];
		uint64_t keys[] = { layout->serials[column], member->code->type,
				    member->code->config[0], (uint64_t)member->slot };

		template.follows_activity &= member->code->pmu != nullptr;
		for (size_t j = 0; j < ARRAY_SIZE(keys); j++)
			template.signature = hash_add(template.signature, keys[j]);
	}
	return template;
}

/* A target's groups share a clock, so they are reopened and suspended together. */
static void link_target_groups(struct builder *builder, const struct target *target)
{
	size_t count = builder->plan->placement.group_count;
	uint64_t signature = 0;
	enum pmu_kind kind = PMU_FREE;

	ARRAY_FOREACH(group, builder->templates, count)
		if (group->target_id == target->identity &&
		    !(builder->set->is_lent && group->pmu_kind != PMU_FREE)) {
			signature += hash_add(group->signature, target->cgroup_inode);
			kind = MAX(kind, group->pmu_kind);
		}
	ARRAY_FOREACH(group, builder->templates, count)
		if (group->target_id == target->identity) {
			group->signature += signature;
			group->suspension_kind = kind;
		}
}

/* Returns why the group is absent. */
static enum reason report_failure(struct builder *builder, const struct placement_group *group,
				  int cpu, int code)
{
	const struct plan_event *events = builder->plan->events;
	struct schema *schema =
		builder->set->layout->entities[events[group->members[0].event].entity].schema;
	struct error cause;

	builder->set->has_unready_cpu |= code == -ENODEV;
	if (code == -ENODEV)
		return REASON_OFFLINE;
	perf_describe_error(code, builder->request->root, &cause);
	if (open_error_is_general(code) && builder->result == 0) {
		*builder->error = cause;
		builder->result = code;
	}
	if (code == -ENOENT && schema->entity.type == ENTITY_CGROUP)
		error_set(&cause, "the cgroup was removed, or lacks the perf_event controller");
	error_add_context(&cause, "its group could not be opened on CPU %d", cpu);
	ARRAY_FOREACH(member, group->members, group->member_count)
		diagnostics_add(&schema->unavailable, events[member->event].spec.name,
				cause.message);
	return open_error_is_general(code) ? REASON_NOT_SCHEDULED : REASON_UNSUPPORTED;
}

/* Sets the assignment's group, or returns why there is none. */
static reason_mask open_group(struct builder *builder, const struct placement_group *group, int cpu,
			      const struct sampler *previous, struct assignment *assignment)
{
	const struct target *target = plan_get_group_target(builder->plan, group);
	int r = 0;

	if (target && target->is_absent)
		return REASON_BIT(REASON_GONE);
	if (builder->set->is_lent && group->registers)
		return REASON_BIT(REASON_LENT);
	if (previous)
		sampler_find_group(previous, assignment);
	if (!assignment->group)
		r = plan_open_group(builder->plan, builder->request->backend, group, cpu, target,
				    &assignment->group);
	return r < 0 ? REASON_BIT(report_failure(builder, group, cpu, r)) : 0;
}

static struct sampler *open_sampler(struct builder *builder, int cpu, unsigned stagger,
				    const struct sampler *previous)
{
	const struct placement *placement = &builder->plan->placement;
	struct perf_layout *layout = builder->set->layout;
	AUTO_FREE struct assignment *assignments =
		xcalloc(placement->group_count, sizeof(*assignments));
	struct sampler_spec spec = { cpu, layout->domains->cpu_topology[cpu].node, stagger,
				     .assignments = assignments,
				     .column_count = layout->column_count };
	struct presence *presence = perf_layout_get_presence(layout, cpu);

	for (size_t i = 0; i < placement->group_count; i++) {
		struct assignment *assignment = &assignments[spec.assignment_count];

		if (!idset_has(&placement->groups[i].cpus, cpu))
			continue;
		*assignment = builder->templates[i];
		reason_mask reasons =
			open_group(builder, &placement->groups[i], cpu, previous, assignment);
		for (size_t j = 0; j < assignment->count; j++)
			presence[assignment->columns[j]].reasons |= reasons;
		spec.assignment_count += !reasons;
	}
	return sampler_new(&spec);
}

static void open_samplers(struct builder *builder, const struct sampler_set *previous)
{
	struct sampler_set *set = builder->set;
	const struct domain_map *domains = set->layout->domains;
	AUTO_FREE unsigned *ranks =
		xcalloc((size_t)idset_last(&domains->nodes) + 2, sizeof(*ranks));
	/* If the groups exhaust the descriptors, these remain for reading sysfs and replanning. */
	int reserve[4];

	for (size_t i = 0; i < ARRAY_SIZE(reserve); i++)
		reserve[i] = fcntl(builder->request->root->fd, F_DUPFD_CLOEXEC, 0);
	set->samplers = xcalloc((size_t)domains->cpu_limit, sizeof(*set->samplers));
	IDSET_FOREACH(cpu, &domains->cpus) {
		unsigned *rank = &ranks[domains->cpu_topology[cpu].node + 1];
		bool keeps_groups = previous->layout &&
				    idset_has(&previous->layout->sampled, cpu) &&
				    !idset_has(&set->invalid_cpus, cpu);

		set->samplers[cpu] = open_sampler(builder, cpu, *rank,
						  keeps_groups ? previous->samplers[cpu] : nullptr);
		*rank += idset_has(&set->layout->sampled, cpu);
	}
	for (size_t i = 0; i < ARRAY_SIZE(reserve); i++)
		close_pointee(&reserve[i]);
}

int sampler_set_open(struct sampler_set *set, const struct sampler_set *previous,
		     const struct plan *plan, const struct plan_request *request,
		     struct error *error)
{
	const struct placement *placement = &plan->placement;
	AUTO_FREE struct assignment *templates =
		xcalloc(placement->group_count, sizeof(*templates));
	struct builder builder = { set, plan, request, templates, .error = error };
	int r = check_counter_count(plan, error);

	if (r < 0)
		return r;
	set->layout = perf_layout_new(plan, previous->layout);
	for (size_t i = 0; i < placement->group_count; i++)
		templates[i] = make_template(&builder, &placement->groups[i]);
	for (size_t i = 1; i < plan->entity_count; i++)
		link_target_groups(&builder, plan->entities[i].target);
	open_samplers(&builder, previous);
	for (size_t i = 0; i < set->layout->entity_count; i++)
		schema_finish(set->layout->entities[i].schema);
	for (size_t i = 0; i < placement->group_count; i++)
		free(templates[i].columns);
	return builder.result;
}

void sampler_set_close(struct sampler_set *set, bool only_registers)
{
	if (!set->samplers)
		return;
	IDSET_FOREACH(cpu, &set->layout->domains->cpus)
		(only_registers ? sampler_close_register_groups : sampler_free)(set->samplers[cpu]);
	if (!only_registers)
		free(TAKE(set->samplers));
}

void sampler_set_clear(struct sampler_set *set)
{
	sampler_set_close(set, false);
	perf_layout_unref(set->layout);
	idset_clear(&set->invalid_cpus);
}
