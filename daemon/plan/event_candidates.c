#include "daemon/plan/event_candidates.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

/* The hardware events among these have a lower priority than the preset's metrics. */
static const char *const default_events[] = { "page-faults",  "context-switches", "cpu-migrations",
					      "cycles",       "instructions",     "cache-misses",
					      "branch-misses" };

#define MAKE_SPEC(text) (&(struct event_spec){ .name = (char *)(text), .spelling = (char *)(text) })

static size_t find_event(const struct plan *plan, size_t entity, const char *name)
{
	for (size_t i = 0; i < plan->event_count; i++)
		if (plan->events[i].entity == entity &&
		    strcmp(plan->events[i].spec.name, name) == 0)
			return i;
	return NO_EVENT;
}

/* A name that the preset defines gets the preset's definition. */
static struct plan_event *add_event(struct plan *plan, size_t entity, const struct event_spec *spec,
				    enum selection_priority priority)
{
	const struct event_spec *defined =
		event_list_find(&plan->configuration->preset.events, spec->spelling);
	struct plan_event *event = APPEND(plan->events, plan->event_count);

	*event = (struct plan_event){ entity, .priority = priority, .is_from_preset = defined };
	event_spec_copy(&event->spec, spec);
	if (!defined)
		return event;
	free(event->spec.spelling);
	event->spec.spelling = xstrdup(defined->spelling);
	event->spec.exclude_user |= defined->exclude_user;
	event->spec.exclude_kernel |= defined->exclude_kernel;
	event->spec.per_node |= defined->per_node;
	return event;
}

static void add_busy_clock(struct plan *plan, const struct sysroot *root)
{
	/* APERF takes no counter. */
	bool has_aperf = sysroot_check(root, PMU_DIRECTORY "/msr/events/aperf") == 0;
	struct event_spec spec = { .name = (char *)"busy_clock",
				   .spelling = (char *)(has_aperf ? "msr/aperf/" : "cycles") };

	if (find_event(plan, 0, spec.name) != NO_EVENT)
		return;
	struct plan_event *event = add_event(plan, 0, &spec, PRIORITY_NAMED);
	event->is_included = event->is_busy_clock = true;
}

/* The settings override the preset. */
static const struct metric_spec *find_metric_spec(const struct configuration *configuration,
						  const char *name)
{
	return metric_list_find(&configuration->settings.metrics, name)
		       ?: metric_list_find(&configuration->preset.metrics, name);
}

static struct plan_metric *add_metric(struct plan *plan, size_t entity,
				      const struct metric_spec *spec,
				      enum selection_priority priority)
{
	struct plan_metric *metric = APPEND(plan->metrics, plan->metric_count);

	*metric = (struct plan_metric){ .entity = entity, .spec = spec, .priority = priority };
	metric->inputs = xcalloc(spec->formula->input_count, sizeof(size_t));
	for (size_t i = 0; i < spec->formula->input_count; i++)
		metric->inputs[i] = find_event(plan, entity, spec->formula->inputs[i]);
	return metric;
}

static bool has_all_inputs(const struct plan *plan, const struct formula *formula)
{
	return !ARRAY_FIND(input, formula->inputs, formula->input_count,
			   find_event(plan, 0, *input) == NO_EVENT);
}

static void add_preset_metric(struct plan *plan, const struct metric_spec *spec)
{
	bool requested = plan->configuration->settings.default_events;

	if (find_metric_spec(plan->configuration, spec->name) != spec ||
	    find_event(plan, 0, spec->name) != NO_EVENT)
		return;
	if (!spec->formula && requested)
		diagnostics_add(&plan->entities[0].unavailable, spec->name, spec->meaning);
	/* A metric whose inputs are already counted needs no counter. */
	if (!spec->formula || (!requested && !has_all_inputs(plan, spec->formula)))
		return;
	struct plan_metric *metric = add_metric(plan, 0, spec, PRIORITY_DEFAULT);
	for (size_t i = 0; i < spec->formula->input_count; i++) {
		if (metric->inputs[i] != NO_EVENT)
			continue;
		metric->inputs[i] = plan->event_count;
		add_event(plan, 0, MAKE_SPEC(spec->formula->inputs[i]), PRIORITY_INPUT);
	}
}

int event_candidates_check_name(const struct plan *plan, const struct sysroot *root,
				const char *name, struct error *error)
{
	AUTO(event_encoding_clear) struct event_encoding encoding = {};
	struct suggestion suggestion = { .word = name };

	if (find_event(plan, 0, name) != NO_EVENT || find_metric_spec(plan->configuration, name) ||
	    event_list_find(&plan->configuration->preset.events, name) ||
	    event_encode(&encoding, name, &plan->pmus, root, error) == 0)
		return 0;
	for (size_t i = 0; i < plan->event_count; i++)
		suggestion_offer(&suggestion, plan->events[i].spec.name);
	for (size_t i = 0; i < plan->metric_count; i++)
		suggestion_offer(&suggestion, plan->metrics[i].spec->name);
	/* At a greater distance, the encoder's suggestion is more likely right. */
	if (suggestion.best[0] && suggestion.distance <= 2)
		error_set(error, "unknown event '%s'; did you mean '%s'?", name, suggestion.best);
	return -EINVAL;
}

static int add_settings_metric(struct plan *plan, const struct sysroot *root,
			       const struct metric_spec *spec, struct error *error)
{
	for (size_t i = 0; i < spec->formula->input_count; i++) {
		const char *input = spec->formula->inputs[i];
		int r = event_candidates_check_name(plan, root, input, error);

		if (find_event(plan, 0, input) == NO_EVENT &&
		    find_metric_spec(plan->configuration, input))
			r = FAIL(error, -EINVAL, "'%s' is a metric, and inputs are events", input);
		if (r < 0)
			return FAIL_IN(error, r, "%s: metric '%s'", spec->origin, spec->name);
	}
	add_metric(plan, 0, spec, PRIORITY_NAMED)->is_included = true;
	return 0;
}

/* How to add the names of a lease, or a metric that the settings name. */
struct addition_context {
	size_t entity;
	enum addition addition;
	enum selection_priority priority;
	/* An offset that makes its brace numbers unique. */
	unsigned first_brace;
};

static size_t add_extra_event(struct plan *plan, const struct addition_context *context,
			      const struct event_spec *spec)
{
	const struct event_spec *configured =
		event_list_find(&plan->configuration->settings.events, spec->spelling);
	size_t index = find_event(plan, context->entity, spec->name);

	if (index == NO_EVENT) {
		index = plan->event_count;
		add_event(plan, context->entity, configured ?: spec, context->priority)
			->spec.brace = spec->brace ? context->first_brace + spec->brace : 0;
	}
	struct plan_event *event = &plan->events[index];
	event->addition = MAX(event->addition, context->addition);
	if (context->entity)
		event->priority = MAX(event->priority, context->priority);
	return index;
}

static void add_extra_metric(struct plan *plan, const struct addition_context *context,
			     const struct metric_spec *spec)
{

	if (!spec->formula) {
		diagnostics_add(&plan->entities[context->entity].unavailable, spec->name,
				spec->meaning);
		return;
	}
	struct plan_metric *metric =
		ARRAY_FIND(other, plan->metrics, plan->metric_count,
			   other->entity == context->entity && other->spec == spec);
	if (!metric)
		metric = add_metric(plan, context->entity, spec, context->priority);
	metric->addition = MAX(metric->addition, context->addition);
	for (size_t i = 0; i < spec->formula->input_count; i++)
		metric->inputs[i] =
			add_extra_event(plan, context, MAKE_SPEC(spec->formula->inputs[i]));
}

/* `identity` is 0 to find a cgroup by its name. */
static size_t find_entity(const struct plan *plan, uint64_t identity, const char *cgroup)
{
	for (size_t i = 1; plan && i < plan->entity_count; i++) {
		const struct target *target = plan->entities[i].target;

		if (identity ? target->identity == identity
			     : cgroup && target->spec.cgroup &&
				       strcmp(target->spec.cgroup, cgroup) == 0)
			return i;
	}
	return 0;
}

/* The previous plan's copy of the target is the one that has been refreshed. */
static size_t get_entity_index(struct plan *plan, const struct plan *previous,
			       struct target *target)
{
	size_t index = target ? find_entity(plan, target->identity, nullptr) : 0;

	if (index || !target)
		return index;
	index = find_entity(previous, target->identity, nullptr);
	APPEND(plan->entities, plan->entity_count)->target =
		REF(index ? previous->entities[index].target : target);
	return plan->entity_count - 1;
}

static bool has_name_conflict(const struct plan *plan, size_t entity, const struct event_spec *spec)
{
	size_t index = find_event(plan, entity, spec->name);

	return index != NO_EVENT && strcmp(spec->name, spec->spelling) != 0 &&
	       strcmp(plan->events[index].spec.spelling, spec->spelling) != 0;
}

static int add_lease(struct plan *plan, const struct plan_request *request,
		     const struct lease *lease, enum addition addition, struct error *error)
{
	struct addition_context context = {
		.entity = get_entity_index(plan, request->previous, lease->target),
		.addition = addition,
		.priority = lease->is_optional ? PRIORITY_DEFAULT : PRIORITY_NAMED
	};
	struct plan_entity *entity = &plan->entities[context.entity];

	for (size_t i = 0; i < plan->event_count; i++)
		context.first_brace = MAX(context.first_brace, plan->events[i].spec.brace);
	entity->addition = MAX(entity->addition, context.addition);
	/* A target's hardware events are scaled by this event's running time. */
	if (lease->target)
		add_extra_event(plan, &context, MAKE_SPEC("task-clock"));
	ARRAY_FOREACH(spec, lease->names.specs, lease->names.count) {
		const struct metric_spec *metric =
			find_metric_spec(plan->configuration, spec->spelling);

		if (has_name_conflict(plan, context.entity, spec))
			return FAIL(error, -EEXIST, "another event is already counted as '%s'",
				    spec->name);
		if (metric)
			add_extra_metric(plan, &context, metric);
		/* A reload may remove a name that a client has leased. */
		else if (addition == ADDITION_PERSISTENT ||
			 event_candidates_check_name(plan, request->root, spec->spelling, error) ==
				 0)
			add_extra_event(plan, &context, spec);
	}
	return 0;
}

static int add_watched_cgroup(struct plan *plan, const struct plan_request *request, char *name,
			      struct error *error)
{
	size_t index = find_entity(request->previous, 0, name);
	struct target_spec spec = { TARGET_CGROUP, .cgroup = name };
	struct lease lease = { index ? REF(request->previous->entities[index].target)
				     : target_open(&spec, request->root),
			       .names = plan->configuration->settings.watch_events };
	int r = add_lease(plan, request, &lease, ADDITION_PERSISTENT, error);

	target_unref(lease.target);
	return r;
}

int event_candidates_collect(struct plan *plan, const struct plan_request *request,
			     struct error *error)
{
	const struct configuration *configuration = plan->configuration;
	const struct settings *settings = &configuration->settings;
	struct addition_context context = { .addition = ADDITION_PERSISTENT,
					    .priority = PRIORITY_NAMED };
	int r = 0;

	APPEND(plan->entities, plan->entity_count)->addition = ADDITION_PERSISTENT;
	ARRAY_FOREACH(name, default_events, ARRAY_SIZE(default_events))
		if (settings->default_events && !event_list_find(&settings->events, *name))
			add_event(plan, 0, MAKE_SPEC(*name), PRIORITY_DEFAULT);
	ARRAY_FOREACH(spec, settings->events.specs, settings->events.count)
		if (!find_metric_spec(configuration, spec->spelling))
			add_event(plan, 0, spec, PRIORITY_NAMED)->is_included = true;
	if (settings->scaling == SCALING_ACTIVITY)
		add_busy_clock(plan, request->root);
	ARRAY_FOREACH(spec, configuration->preset.metrics.specs,
		      configuration->preset.metrics.count)
		add_preset_metric(plan, spec);
	ARRAY_FOREACH(spec, settings->metrics.specs, settings->metrics.count)
		r = r ?: add_settings_metric(plan, request->root, spec, error);
	ARRAY_FOREACH(spec, settings->events.specs, settings->events.count)
		if (find_metric_spec(configuration, spec->spelling))
			add_extra_metric(plan, &context,
					 find_metric_spec(configuration, spec->spelling));
	for (size_t i = 0; r == 0 && request->watches_cgroups && i < settings->watch_cgroups.count;
	     i++)
		r = add_watched_cgroup(plan, request, settings->watch_cgroups.names[i], error);
	for (size_t i = 0; r == 0 && i < request->lease_count; i++)
		r = add_lease(plan, request, &request->leases[i], ADDITION_TEMPORARY, error);
	return r;
}
