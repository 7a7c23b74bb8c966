#include "daemon/model/schema.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/model/data_point.h"

struct column_id {
	uint64_t id;
	int index;
};

struct schema *schema_new(enum source source, const struct entity *entity)
{
	struct schema *schema =
		NEW(struct schema, .references = 1, .source = source, .entity = *entity);

	schema->entity.name = xstrdup(entity->name);
	schema->entity.cgroup_path = xstrdup(entity->cgroup_path);
	return schema;
}

void schema_add_column(struct schema *schema, const struct series_descriptor *column)
{
	struct series_descriptor *copy = APPEND(schema->columns, schema->column_count);

	*copy = *column;
	copy->name = xstrdup(column->name);
	copy->unit = xstrdup(column->unit);
	copy->event = xstrdup(column->event);
	copy->share_of = xstrdup(column->share_of);
}

void schema_add_metric(struct schema *schema, const struct metric *metric)
{
	*APPEND(schema->metrics, schema->metric_count) =
		(struct metric){ .name = xstrdup(metric->name),
				 .formula = REF(metric->formula),
				 .is_temporary = metric->is_temporary };
}

/* Copies the persistent columns and metrics of `source` that `except` lacks, if it is given. */
static void copy_series(struct schema *schema, const struct schema *source,
			const struct schema *except)
{
	ARRAY_FOREACH(column, source->columns, source->column_count)
		if (!column->is_temporary && (!except || schema_find_id(except, column->id) < 0))
			schema_add_column(schema, column);
	ARRAY_FOREACH(metric, source->metrics, source->metric_count)
		if (!metric->is_temporary &&
		    (!except || schema_find_metric(except, metric->name) < 0))
			schema_add_metric(schema, metric);
}

static struct schema *copy_persistent(const struct schema *source)
{
	struct schema *schema = schema_new(source->source, &source->entity);

	copy_series(schema, source, nullptr);
	ARRAY_FOREACH(item, source->unavailable.items, source->unavailable.count)
		if (schema_has_name(schema, item->name) || !schema_has_name(source, item->name))
			diagnostics_add(&schema->unavailable, item->name, item->text);
	return schema;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct column_id *)a)->id, ((const struct column_id *)b)->id);
}

static void assign_offsets(struct schema *schema, bool has_system_scope)
{
	static const size_t sizes[] = { [SERIES_COUNTER] = sizeof(struct counter),
					[SERIES_GAUGE] = sizeof(struct gauge),
					[SERIES_PERF] = sizeof(struct perf_count) };

	schema->row_size = schema->system_row_size;
	ARRAY_FOREACH(column, schema->columns, schema->column_count) {
		if ((column->scope == SCOPE_SYSTEM) != has_system_scope)
			continue;
		column->offset = schema->system_row_size;
		schema->system_row_size += sizes[column->type] * (1 + column->extra_elements);
	}
}

static void resolve_inputs(const struct schema *schema, struct metric *metric)
{
	metric->columns = xcalloc(metric->formula->input_count, sizeof(int));
	for (size_t i = 0; i < metric->formula->input_count; i++) {
		metric->columns[i] = schema_find_column(schema, metric->formula->inputs[i]);
		if (metric->columns[i] >= 0)
			metric->scope =
				MAX(metric->scope, schema->columns[metric->columns[i]].scope);
	}
}

struct schema *schema_finish(struct schema *schema)
{
	/* An estimate that includes names, spare capacity and malloc's overhead. */
	constexpr size_t bytes_per_item = 320;
	const struct entity *entity = &schema->entity;
	uint64_t hash = hash_add(hash_add(schema->source, entity->id), entity->is_gone);
	bool has_temporary = false;

	assign_offsets(schema, false);
	assign_offsets(schema, true);
	schema->sorted_ids = xcalloc(schema->column_count, sizeof(struct column_id));
	for (size_t i = 0; i < schema->column_count; i++) {
		const struct series_descriptor *column = &schema->columns[i];

		schema->sorted_ids[i] = (struct column_id){ column->id, (int)i };
		hash = hash_add_text(hash_add(hash + column->scope, column->id),
				     column->unit ?: "");
		has_temporary |= column->is_temporary;
	}
	qsort(schema->sorted_ids, schema->column_count, sizeof(struct column_id), compare_ids);
	ARRAY_FOREACH(metric, schema->metrics, schema->metric_count) {
		resolve_inputs(schema, metric);
		hash = hash_add_text(hash_add_text(hash, metric->name), metric->formula->text);
		has_temporary |= metric->is_temporary;
	}
	ARRAY_FOREACH(item, schema->unavailable.items, schema->unavailable.count)
		hash = hash_add_text(hash_add_text(hash, item->name), item->text);
	schema->hash = hash_add_text(hash, entity->cgroup_path ?: "");
	schema->size_bytes = bytes_per_item * (1 + schema->column_count + schema->metric_count +
					       schema->unavailable.count);
	if (has_temporary)
		schema->persistent = schema_finish(copy_persistent(schema));
	return schema;
}

struct schema *schema_merge(const struct schema *earlier, struct schema *later)
{
	if (earlier == later)
		return REF(later);
	struct schema *schema = copy_persistent(later);
	copy_series(schema, earlier, later);
	return schema_finish(schema);
}

void schema_unref(struct schema *schema)
{
	if (!UNREF(schema))
		return;
	ARRAY_FOREACH(column, schema->columns, schema->column_count) {
		free(column->name);
		free(column->unit);
		free(column->event);
		free(column->share_of);
	}
	ARRAY_FOREACH(metric, schema->metrics, schema->metric_count) {
		free(metric->name);
		formula_unref(metric->formula);
		free(metric->columns);
	}
	free(schema->columns);
	free(schema->metrics);
	free(schema->sorted_ids);
	free(schema->entity.name);
	free(schema->entity.cgroup_path);
	diagnostics_clear(&schema->unavailable);
	schema_unref(schema->persistent);
	free(schema);
}

int schema_find_id(const struct schema *schema, uint64_t id)
{
	const struct column_id *found =
		ARRAY_SEARCH(&(struct column_id){ .id = id }, schema->sorted_ids,
			     schema->column_count, compare_ids);

	return found ? found->index : -1;
}

int schema_find_column(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->column_count; i++)
		if (strcmp(schema->columns[i].name, name) == 0)
			return (int)i;
	return -1;
}

int schema_find_metric(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->metric_count; i++)
		if (strcmp(schema->metrics[i].name, name) == 0)
			return (int)i;
	return -1;
}
