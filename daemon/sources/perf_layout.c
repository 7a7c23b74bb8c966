#include "daemon/sources/perf_layout.h"

#include <sys/param.h>

static struct schema *new_schema(const struct plan_entity *source)
{
	const struct target *target = source->target;
	struct entity entity = { .type = ENTITY_MACHINE };

	if (target)
		entity = (struct entity){ target->spec.cgroup ? ENTITY_CGROUP : ENTITY_PROCESS,
					  target->identity,
					  target->name,
					  target->cgroup_path,
					  .is_gone = target->is_absent,
					  .is_temporary = source->addition == ADDITION_TEMPORARY };
	struct schema *schema = schema_new(SOURCE_PERF, &entity);
	diagnostics_copy(&schema->unavailable, &source->unavailable);
	return schema;
}

/* Returns the index in the totals of a column of the same entity as `schema`, or sets nullptr. */
static int find_column(const struct perf_layout *layout, const struct schema *schema, uint64_t id,
		       const struct series_descriptor **found)
{
	*found = nullptr;
	for (size_t i = 0; layout && i < layout->entity_count; i++) {
		const struct schema *other = layout->entities[i].schema;
		int index = other->entity.id == schema->entity.id ? schema_find_id(other, id) : -1;

		if (index >= 0) {
			*found = &other->columns[index];
			return (int)layout->entities[i].first_column + index;
		}
	}
	return -1;
}

static void add_column(struct perf_layout *layout, struct schema *schema,
		       const struct plan_event *event, const struct perf_layout *previous)
{
	const struct event_encoding *encoding = &event->encoding;
	const struct series_descriptor *old;
	uint64_t options =
		encoding->exclude_user + 2U * encoding->exclude_kernel + 4U * event->spec.per_node;
	struct series_descriptor column = {
		.id = hash_add_text(hash_add_text(options, event->spec.name), event->spec.spelling),
		.name = event->spec.name,
		.unit = encoding->unit,
		.scale = encoding->code_count ? encoding->scale : 1,
		.type = SERIES_PERF,
		.scope = event->scope,
		.is_temporary = event->is_temporary,
	};
	int source = find_column(previous, schema, column.id, &old);

	*APPEND(layout->serials, layout->column_count) =
		previous && old ? previous->serials[source] : ++layout->last_serial;
	/* Otherwise a socket's total would pass to one node when its other nodes go offline. */
	column.scope = old ? MAX(column.scope, old->scope) : column.scope;
	if (event->is_busy_clock && encoding->code_count)
		layout->scaling = SCALING_ACTIVITY;
	schema_add_column(schema, &column);
}

/* The presence that results if every group opens. */
static struct presence predict_presence(const struct plan *plan, size_t index, int cpu)
{
	const struct plan_event *event = &plan->events[index];
	const struct event_encoding *encoding = &event->encoding;
	uint16_t count = 0;

	for (size_t i = 0; i < encoding->code_count; i++)
		count += !encoding->codes[i].pmu || idset_has(&encoding->codes[i].pmu->cpus, cpu);
	if (!encoding->code_count)
		return (struct presence){ 0, REASON_BIT(REASON_UNSUPPORTED) };
	if (!idset_is_empty(&event->spec.cpus) && !idset_has(&event->spec.cpus, cpu))
		return (struct presence){ 0, REASON_BIT(REASON_NO_CPUS) };
	if (!idset_has(&plan->topology.online, cpu))
		return (struct presence){ event->scope == SCOPE_CPU, REASON_BIT(REASON_OFFLINE) };
	if (!count)
		return (struct presence){ idset_has(&event->unsupported_cpus, cpu),
					  REASON_BIT(REASON_UNSUPPORTED) };
	/* Only one CPU of a node reads a per_node event. */
	if (!idset_has(&event->cpus, cpu))
		return (struct presence){ event->spec.per_node ? 0 : count,
					  REASON_BIT(REASON_ISOLATED) };
	if (idset_has(&plan->placement.unplaced[index], cpu))
		return (struct presence){ count, REASON_BIT(REASON_NOT_SCHEDULED) };
	return (struct presence){ count, 0 };
}

struct perf_layout *perf_layout_new(const struct plan *plan, const struct perf_layout *previous)
{
	const struct topology *topology = &plan->topology;
	struct perf_layout *layout = NEW(struct perf_layout, .references = 1);

	layout->event_columns = xcalloc(plan->event_count, sizeof(size_t));
	layout->last_serial = previous ? previous->last_serial : 0;
	layout->domains = domain_map_update(previous ? previous->domains : nullptr,
					    &topology->online, topology->cpus, &topology->nodes);
	idset_add_all(&layout->online, &topology->online);
	idset_add_all(&layout->sampled, &plan->sampled);
	for (size_t entity = 0; entity < plan->entity_count; entity++) {
		struct schema *schema = new_schema(&plan->entities[entity]);

		*APPEND(layout->entities, layout->entity_count) =
			(struct layout_entity){ schema, layout->column_count };
		for (size_t i = 0; i < plan->event_count; i++)
			if (plan->events[i].entity == entity && plan->events[i].is_included) {
				layout->event_columns[i] = layout->column_count;
				add_column(layout, schema, &plan->events[i], previous);
			}
	}
	ARRAY_FOREACH(metric, plan->metrics, plan->metric_count)
		if (metric->is_included)
			schema_add_metric(layout->entities[metric->entity].schema,
					  &(struct metric){ metric->spec->name,
							    metric->spec->formula,
							    .is_temporary = metric->is_temporary });
	layout->presence = xcalloc((size_t)layout->domains->cpu_limit * layout->column_count,
				   sizeof(struct presence));
	IDSET_FOREACH(cpu, &layout->domains->cpus) {
		struct presence *presence = perf_layout_get_presence(layout, cpu);

		for (size_t i = 0; i < plan->event_count; i++)
			if (plan->events[i].is_included)
				presence[layout->event_columns[i]] = predict_presence(plan, i, cpu);
	}
	return layout;
}

void perf_layout_unref(struct perf_layout *layout)
{
	if (!UNREF(layout))
		return;
	for (size_t i = 0; i < layout->entity_count; i++)
		schema_unref(layout->entities[i].schema);
	domain_map_unref(layout->domains);
	idset_clear(&layout->online);
	idset_clear(&layout->sampled);
	free(layout->entities);
	free(layout->serials);
	free(layout->presence);
	free(layout->event_columns);
	free(layout);
}

int *perf_layout_map_columns(const struct perf_layout *layout, const struct perf_layout *earlier)
{
	int *sources = xcalloc(layout->column_count, sizeof(*sources)), i = 0;
	const struct series_descriptor *old;

	ARRAY_FOREACH(entity, layout->entities, layout->entity_count)
		ARRAY_FOREACH(column, entity->schema->columns, entity->schema->column_count) {
			int source = layout == earlier ? i
						       : find_column(earlier, entity->schema,
								     column->id, &old);

			sources[i] = source >= 0 && earlier->serials[source] == layout->serials[i]
					     ? source
					     : -1;
			i++;
		}
	return sources;
}

bool perf_layout_loses_columns(const struct perf_layout *layout, const struct perf_layout *next)
{
	const struct series_descriptor *kept;

	ARRAY_FOREACH(entity, layout->entities, layout->entity_count)
		ARRAY_FOREACH(column, entity->schema->columns, entity->schema->column_count)
			if (!column->is_temporary &&
			    (find_column(next, entity->schema, column->id, &kept) < 0 ||
			     kept->is_temporary))
				return true;
	return false;
}
