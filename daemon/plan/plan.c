#include "daemon/plan/plan.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "collectors/pmu/event_sysfs.h"
#include "daemon/plan/event_candidates.h"
#include "daemon/plan/selection.h"

bool open_error_is_general(int code)
{
	return code == -EACCES || code == -EPERM || code == -ENOSYS || code == -EMFILE ||
	       code == -ENFILE || code == -ENOMEM;
}

static void add_register_set(struct plan *plan, const struct pmu *pmu)
{
	struct placement_pmu *set = plan->register_sets;

	while (set->registers.pmu && set->registers.pmu != pmu)
		set++;
	if (set->registers.pmu)
		return;
	pmu_registers_init(&set->registers, pmu, &plan->configuration->model);
	set->usable = xcalloc((size_t)plan->topology.cpu_limit, sizeof(uint64_t));
	plan->register_set_count++;
}

/*
 * Opens the event alone, so that one that the kernel refuses cannot make its group fail. A core
 * event stays open in `anchor`, if that is given and still nullptr.
 */
static int probe_code(const struct plan *plan, const struct backend *backend,
		      const struct event_encoding *encoding, const struct event_code *code,
		      struct counter_group **anchor)
{
	struct pmu_registers storage, *registers = code->pmu ? &storage : nullptr;
	struct counter_request counter = { *code, encoding->exclude_user, encoding->exclude_kernel,
					   NO_SLOT };
	struct counter_request pair[] = { counter, counter };
	size_t count = 1;
	AUTO(idset_clear) struct idset cpus = {};
	struct counter_group *group;

	idset_add_all(&cpus, &plan->sampled);
	if (registers) {
		idset_intersect(&cpus, &code->pmu->cpus);
		pmu_registers_init(registers, code->pmu, &plan->configuration->model);
		count += pmu_registers_get_leader(registers, code, &pair[0].code);
	}
	/* A tracepoint that has an id exists, and closing one takes 70 ms. */
	if (!backend || code->type == PERF_TYPE_TRACEPOINT || idset_is_empty(&cpus))
		return 0;
	int r = backend->open(&(struct group_request){ idset_next(&cpus, 0), registers,
						       &pair[2 - count], count, nullptr },
			      &group);
	if (r == 0 && anchor && !*anchor && registers && registers->pmu->kind == PMU_CORE)
		*anchor = group;
	else if (r == 0)
		group->backend->close(group);
	return r == -ENODEV ? 0 : r;
}

static int drop_refused_codes(struct plan *plan, const struct plan_request *request,
			      struct plan_event *event, struct counter_group **anchor,
			      struct error *error)
{
	struct event_encoding *encoding = &event->encoding;
	size_t kept = 0;

	ARRAY_FOREACH(code, encoding->codes, encoding->code_count) {
		int r = probe_code(plan, request->backend, encoding, code, anchor);

		if (code->pmu)
			add_register_set(plan, code->pmu);
		if (r == 0) {
			encoding->codes[kept++] = *code;
			continue;
		}
		perf_describe_error(r, request->root, error);
		if (open_error_is_general(r))
			return r;
		/* One core type may lack an event, but a sum without some boxes is false. */
		if (code->pmu && code->pmu->kind == PMU_SHARED) {
			kept = 0;
			break;
		}
		if (code->pmu)
			idset_add_all(&event->unsupported_cpus, &code->pmu->cpus);
	}
	if (encoding->code_count > 0 && kept == 0)
		encoding->unavailable = xstrdup(error->message);
	encoding->code_count = kept;
	return 0;
}

bool plan_can_count(const struct plan *plan, const struct backend *backend,
		    const struct sysroot *root, const char *spelling)
{
	AUTO(event_encoding_clear) struct event_encoding encoding = {};

	if (event_encode(&encoding, spelling, &plan->pmus, root, &(struct error){}) < 0)
		return false;
	return ARRAY_FIND(code, encoding.codes, encoding.code_count,
			  probe_code(plan, backend, &encoding, code, nullptr) == 0);
}

int plan_open_group(const struct plan *plan, const struct backend *backend,
		    const struct placement_group *group, int cpu, const struct target *target,
		    struct counter_group **opened)
{
	AUTO_FREE struct counter_request *counters =
		xcalloc(group->member_count, sizeof(*counters));

	for (size_t i = 0; i < group->member_count; i++) {
		const struct placement_member *member = &group->members[i];
		const struct event_encoding *encoding = &plan->events[member->event].encoding;

		counters[i] = (struct counter_request){ *member->code, encoding->exclude_user,
							encoding->exclude_kernel, member->slot };
	}
	return backend->open(&(struct group_request){ cpu, group->registers, counters,
						      group->member_count, target },
			     opened);
}

static bool is_shared(const struct event_encoding *encoding)
{
	return encoding->code_count > 0 && encoding->codes[0].pmu &&
	       encoding->codes[0].pmu->kind == PMU_SHARED;
}

/* A shared counter belongs to a node only if every node of its socket has counters of its own. */
static enum scope get_shared_scope(const struct topology *topology,
				   const struct event_encoding *encoding)
{
	AUTO(idset_clear) struct idset nodes_with_counters = {};

	for (size_t i = 0; i < encoding->code_count; i++)
		IDSET_FOREACH(cpu, &encoding->codes[i].pmu->cpus)
			idset_add(&nodes_with_counters, topology->cpus[cpu].node + 1);
	IDSET_FOREACH(cpu, &topology->online)
		if (!idset_has(&nodes_with_counters, topology->cpus[cpu].node + 1))
			return SCOPE_SOCKET;
	return topology->has_offline_node ? SCOPE_SOCKET : SCOPE_NODE;
}

static void keep_one_cpu_per_node(const struct topology *topology, struct idset *cpus)
{
	AUTO(idset_clear) struct idset covered_nodes = {};

	IDSET_FOREACH(cpu, cpus) {
		if (idset_has(&covered_nodes, topology->cpus[cpu].node + 1))
			idset_remove(cpus, cpu);
		idset_add(&covered_nodes, topology->cpus[cpu].node + 1);
	}
}

static bool is_node_wide(const struct plan *plan, const struct event_encoding *encoding)
{
	const struct event_code *code = encoding->codes;
	struct pmu_registers registers;

	if (!encoding->code_count || !code->pmu)
		return false;
	pmu_registers_init(&registers, code->pmu, &plan->configuration->model);
	return pmu_registers_is_node_wide(&registers, code);
}

static void report_isolated_readers(struct plan *plan, const struct plan_event *event)
{
	AUTO(idset_clear) struct idset readers = {};

	for (size_t i = 0; i < event->encoding.code_count; i++)
		idset_add_all(&readers, &event->encoding.codes[i].pmu->cpus);
	idset_remove_all(&readers, &event->cpus);
	if (idset_is_empty(&readers) || !idset_is_empty(&event->spec.cpus))
		return;
	AUTO_FREE char *list = idset_format(&readers);
	AUTO_FREE char *advice =
		xasprintf("part of it can only be read on an isolated CPU; to count that, put "
			  "'isolated_cpus = %s' under [daemon]",
			  list);
	diagnostics_add(&plan->left_out, event->spec.name, advice);
}

static void assign_cpus(struct plan *plan, const struct idset *default_cpus,
			struct plan_event *event)
{
	idset_add_all(&event->cpus,
		      idset_is_empty(&event->spec.cpus) ? default_cpus : &event->spec.cpus);
	idset_intersect(&event->cpus, &plan->topology.online);
	if (is_shared(&event->encoding)) {
		event->scope = get_shared_scope(&plan->topology, &event->encoding);
		report_isolated_readers(plan, event);
	} else if (event->spec.per_node || is_node_wide(plan, &event->encoding)) {
		event->spec.per_node = true;
		event->scope = SCOPE_NODE;
		keep_one_cpu_per_node(&plan->topology, &event->cpus);
	}
}

static int encode_event(const struct plan *plan, const struct sysroot *root,
			struct plan_event *event, struct error *error)
{
	struct event_encoding *encoding = &event->encoding;
	int r = event_encode(encoding, event->spec.spelling, &plan->pmus, root, error);

	/* A preset has no spelling errors, so a failure means that the kernel lacks a PMU. */
	if (r < 0 && event->is_from_preset) {
		*encoding = (struct event_encoding){};
		encoding->unavailable =
			!pmu_list_has_core(&plan->pmus)
				? xstrdup(NO_CORE_PMU)
				: xasprintf("%s; it needs the module intel-uncore or amd-uncore, "
					    "from a kernel that knows this CPU",
					    error->message);
		return 0;
	}
	if (r < 0)
		return r;
	pmu_registers_reroute_event(encoding, &plan->pmus, &plan->configuration->model);
	encoding->exclude_user |= event->spec.exclude_user;
	encoding->exclude_kernel |= event->spec.exclude_kernel;
	if (encoding->exclude_user && encoding->exclude_kernel)
		return FAIL(error, -EINVAL, "event '%s' excludes both user and kernel mode",
			    event->spec.name);
	return 0;
}

static void drop_if_not_for_targets(struct plan *plan, struct plan_event *event)
{
	struct event_encoding *encoding = &event->encoding;
	const char *cause;

	if (!encoding->code_count)
		return;
	if (is_shared(encoding) || event->spec.per_node || is_node_wide(plan, encoding))
		cause = "many CPUs share its counter, so it cannot be counted";
	else if (encoding->codes[0].pmu && plan->configuration->settings.backend == BACKEND_MSR)
		cause = "the MSR back end does not count hardware events";
	else
		return;
	encoding->unavailable = xasprintf("%s for one process or cgroup", cause);
	encoding->code_count = 0;
}

static int resolve_events(struct plan *plan, const struct plan_request *request,
			  const struct idset *default_cpus, struct counter_group **anchor,
			  struct error *error)
{
	/* Encode all events first, to report a misspelling even without privileges. */
	ARRAY_FOREACH(event, plan->events, plan->event_count) {
		int r = encode_event(plan, request->root, event, error);
		if (r < 0)
			return event->spec.origin ? FAIL_IN(error, r, "%s", event->spec.origin) : r;
	}
	ARRAY_FOREACH(event, plan->events, plan->event_count) {
		if (event->entity)
			drop_if_not_for_targets(plan, event);
		int r = drop_refused_codes(plan, request, event, anchor, error);
		if (r < 0)
			return r;
		if (event->encoding.code_count == 0 &&
		    (event->priority != PRIORITY_INPUT || event->is_included || event->addition))
			diagnostics_add(&plan->entities[event->entity].unavailable,
					event->spec.name, event->encoding.unavailable);
		assign_cpus(plan, default_cpus, event);
	}
	return 0;
}

static void select_cpus(struct plan *plan, const struct settings *settings,
			struct idset *default_cpus)
{
	idset_add_all(default_cpus, &plan->topology.online);
	idset_remove_all(default_cpus, &plan->topology.isolated);
	idset_add_all(default_cpus, &settings->isolated_cpus);
	idset_add_all(&plan->sampled, default_cpus);
	for (size_t i = 0; i < settings->events.count; i++)
		idset_add_all(&plan->sampled, &settings->events.specs[i].cpus);
	idset_intersect(&plan->sampled, &plan->topology.online);
}

static int find_substitute_cpu(const struct topology *topology, const struct pmu *pmu, int cpu,
			       const struct idset *candidates)
{
	int socket = topology->cpus[cpu].socket;
	bool has_several_dies = false;

	IDSET_FOREACH(other, &pmu->cpus)
		has_several_dies |= other != cpu && topology->cpus[other].socket == socket;
	IDSET_FOREACH(other, candidates)
		if (idset_has(&topology->online, other) && topology->cpus[other].socket == socket &&
		    (!has_several_dies || topology->cpus[other].node == topology->cpus[cpu].node))
			return other;
	return cpu;
}

/* Intel's uncore can be read from any CPU of its package, without waking the isolated one. */
static void move_isolated_readers(struct plan *plan, const struct idset *default_cpus)
{
	ARRAY_FOREACH(pmu, plan->pmus.pmus, plan->pmus.count) {
		AUTO(idset_clear) struct idset isolated = {};

		if (pmu->kind != PMU_SHARED || !pmu_name_starts_with(pmu, "uncore_"))
			continue;
		idset_add_all(&isolated, &pmu->cpus);
		idset_remove_all(&isolated, default_cpus);
		IDSET_FOREACH(cpu, &isolated) {
			int substitute =
				find_substitute_cpu(&plan->topology, pmu, cpu, default_cpus);

			if (idset_has(&pmu->cpus, substitute))
				continue;
			idset_remove(&pmu->cpus, cpu);
			idset_add(&pmu->cpus, substitute);
		}
	}
}

static int build_plan(struct plan *plan, const struct plan_request *request, struct error *error)
{
	AUTO(idset_clear) struct idset default_cpus = {};
	/*
	 * A disabled core event that stays open during the probes. On Intel, opening the first
	 * and closing the last each interrupt every CPU several times for every CPU.
	 */
	struct counter_group *anchor = nullptr;
	int r = topology_read(&plan->topology, request->root, error);

	if (r < 0)
		return r;
	pmu_list_read(&plan->pmus, request->root, &plan->topology);
	plan->register_sets = xcalloc(plan->pmus.count, sizeof(*plan->register_sets));
	select_cpus(plan, &request->configuration->settings, &default_cpus);
	move_isolated_readers(plan, &default_cpus);
	r = event_candidates_collect(plan, request, error)
		?: resolve_events(plan, request, &default_cpus, &anchor, error)
		?: selection_place_events(plan, request, error);
	if (anchor)
		anchor->backend->close(anchor);
	return r;
}

int plan_new(struct plan **created, const struct plan_request *request, struct error *error)
{
	struct plan *plan =
		NEW(struct plan, .references = 1, .configuration = REF(request->configuration));
	int r = build_plan(plan, request, error);

	if (r < 0)
		plan_unref(plan);
	else
		*created = plan;
	return r;
}

void plan_unref(struct plan *plan)
{
	if (!UNREF(plan))
		return;
	placement_clear(&plan->placement);
	for (size_t i = 0; i < plan->register_set_count; i++)
		free(plan->register_sets[i].usable);
	free(plan->register_sets);
	for (size_t i = 0; i < plan->event_count; i++) {
		event_spec_clear(&plan->events[i].spec);
		event_encoding_clear(&plan->events[i].encoding);
		idset_clear(&plan->events[i].cpus);
		idset_clear(&plan->events[i].unsupported_cpus);
	}
	free(plan->events);
	for (size_t i = 0; i < plan->metric_count; i++)
		free(plan->metrics[i].inputs);
	free(plan->metrics);
	for (size_t i = 0; i < plan->entity_count; i++) {
		target_unref(plan->entities[i].target);
		diagnostics_clear(&plan->entities[i].unavailable);
	}
	free(plan->entities);
	diagnostics_clear(&plan->left_out);
	idset_clear(&plan->sampled);
	pmu_list_clear(&plan->pmus);
	topology_clear(&plan->topology);
	configuration_unref(plan->configuration);
	free(plan);
}
