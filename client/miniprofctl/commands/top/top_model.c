#include "client/miniprofctl/commands/top/top_model.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"
#include "common/kernel_statistics.h"
#include "common/memory.h"

#define TEXT_STALE "no data"

const char *const top_kind_names[TOP_KIND_COUNT] = { "node", "socket", "cpu" };

/* The state for updating one row from a reply. */
struct update {
	/* `old` is nullptr for a new row. Series that the reply still has move to `row`. */
	struct top_row *old, *row;
	/* The steps since the last reply, and how many of them this reply's window covers. */
	int passed, covered;
	double seconds;
};

static void free_series(struct top_series *series)
{
	if (!series)
		return;
	free(series->key);
	free(series->unit);
	free(series->label);
	free(series);
}

void top_group_clear(struct top_group *group)
{
	ARRAY_FOREACH(row, group->rows, group->row_count) {
		for (size_t i = 0; i < row->series_count; i++)
			free_series(row->series[i]);
		free(row->series);
		json_decref(row->json);
	}
	free(group->rows);
	*group = (struct top_group){};
}

void top_model_clear(struct top_model *model)
{
	for (int kind = 0; kind < TOP_KIND_COUNT; kind++)
		top_group_clear(&model->groups[kind]);
}

static struct top_series **find_slot(const struct top_row *row, const char *key)
{
	for (size_t i = 0; row && key && i < row->series_count; i++)
		if (row->series[i] && strcmp(row->series[i]->key, key) == 0)
			return &row->series[i];
	return nullptr;
}

const struct top_series *top_row_find_series(const struct top_row *row, const char *key)
{
	struct top_series **slot = find_slot(row, key);

	return slot ? *slot : nullptr;
}

const struct top_row *top_group_get_widest_row(const struct top_group *group)
{
	const struct top_row *widest = nullptr;

	for (size_t i = 0; i < group->row_count; i++)
		if (!widest || group->rows[i].series_count > widest->series_count)
			widest = &group->rows[i];
	return widest;
}

struct number_text top_series_format_value(const struct top_series *series, double value)
{
	return series->unit ? number_format_in_unit(value, series->unit)
			    : number_format_by_name(series->name, value);
}

double top_group_get_scale(const struct top_group *group, const struct top_series *series,
			   int steps)
{
	double scale = !series->unit && number_is_share(series->name) ? 1 : 0;

	for (size_t i = 0; i < group->row_count; i++) {
		const struct top_series *peer = top_row_find_series(&group->rows[i], series->key);

		for (int step = MAX(0, TOP_STEPS - steps); peer && step < TOP_STEPS; step++)
			if (peer->history[step] > scale)
				scale = peer->history[step];
	}
	return scale;
}

static struct top_series *add_series(const struct update *update, const char *section,
				     const char *name, const char *label)
{
	AUTO_FREE char *key = xasprintf("%s/%s", section, name);
	struct top_series **slot = find_slot(update->old, key);
	struct top_series *series = slot ? TAKE(*slot) : xcalloc(1, sizeof(*series));
	int kept = slot ? TOP_STEPS - update->passed : 0;

	if (!slot) {
		series->key = TAKE(key);
		series->name = series->key + strlen(section) + 1;
		series->label = xstrdup(label);
	}
	memmove(series->history, series->history + TOP_STEPS - kept,
		kept * sizeof(*series->history));
	for (int step = kept; step < TOP_STEPS; step++)
		series->history[step] = NAN;
	*APPEND(update->row->series, update->row->series_count) = series;
	return series;
}

static void set_value(struct top_series *series, double value, const char *reason)
{
	series->value = value;
	series->mark = "";
	series->text =
		isnan(value) ? number_printf("%s", reason) : top_series_format_value(series, value);
}

static void record_value(const struct update *update, struct top_series *series, double value,
			 const char *reason)
{
	set_value(series, value, stat_get_reason_label(reason));
	for (int step = TOP_STEPS - update->covered; step < TOP_STEPS; step++)
		series->history[step] = value;
}

static double get_number_or_nan(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	return json_is_number(number) ? json_number_value(number) : NAN;
}

/* A null value has no reason field, but the row has a reason if all its CPUs are missing. */
static const char *get_row_reason(json_t *json)
{
	const char *cpus = json_string_value(json_object_get(json, "cpus"));

	if (cpus && !*cpus)
		return "no_cpus";
	if (!cpus || strcmp(cpus, reply_get_text(json, "missing_cpus")) != 0)
		return "";
	return json_object_iter_key(json_object_iter(json_object_get(json, "missing"))) ?: "";
}

static void update_event(const struct update *update, const char *name, const json_t *event)
{
	AUTO_FREE char *label = xasprintf("%s/s", name);
	struct top_series *series = add_series(update, "events", name, label);
	double rate =
		update->seconds > 0 ? get_number_or_nan(event, "value") / update->seconds : NAN;

	if (!series->unit || !isnan(rate)) {
		free(series->unit);
		series->unit = xstrdup(reply_get_text(event, "unit"));
	}
	record_value(update, series, rate, reply_get_text(event, "reason"));
	if (!isnan(rate) && json_array_size(json_object_get(event, "gaps")) > 0)
		series->mark = MARK_GAPS;
	else if (stat_is_partly_covered(event))
		series->mark = TOP_MARK_ESTIMATE;
}

static void update_row(const struct update *update, json_t *json)
{
	const json_t *memory = json_object_get(json, "memory");
	json_t *metrics = json_object_get(json, "metrics");
	double total = get_number_or_nan(memory, "total_bytes");

	if (json_object_get(json, "cpu_utilization"))
		record_value(update, add_series(update, "row", "cpu_utilization", "busy"),
			     get_number_or_nan(json, "cpu_utilization"), get_row_reason(json));
	if (memory)
		record_value(update, add_series(update, "row", "used_share", "memory used"),
			     total > 0 ? 1 - get_number_or_nan(memory, "free_bytes") / total : NAN,
			     total == 0 ? "none" : "");
	REPLY_FOREACH_FIELD(name, unused, metrics)
		record_value(update, add_series(update, "metrics", name, name),
			     get_number_or_nan(metrics, name), get_row_reason(json));
	REPLY_FOREACH_FIELD(name, event, json_object_get(json, "events"))
		update_event(update, name, event);
	ARRAY_FOREACH(statistic, kernel_statistics, kernel_statistic_count) {
		const char *name = statistic->json_key, *label = statistic->top_label;

		if (label && json_object_get(memory, name))
			record_value(update, add_series(update, "memory", name, label),
				     get_number_or_nan(memory, name), "");
	}
}

static int get_id(const json_t *json, const char *key)
{
	return json_is_integer(json_object_get(json, key)) ? reply_get_integer(json, key) : -1;
}

static struct top_row *find_row(const struct top_group *group, int id)
{
	return ARRAY_FIND(row, group->rows, group->row_count, row->id == id);
}

static int count_steps(const struct top_model *model, double ns, int minimum)
{
	return MAX(minimum, MIN(TOP_STEPS, ns / model->step_ns + 0.5));
}

void top_model_apply_reply(struct top_model *model, enum top_kind kind, json_t *reply)
{
	AUTO(top_group_clear) struct top_group old = model->groups[kind];
	struct top_group *group = &model->groups[kind];
	json_t *json_rows = json_object_get(reply, kind == TOP_SOCKETS ? "sockets" : "rows");
	double length_ns = reply_get_integer(reply, "interval_ns");
	struct update update = { .seconds = length_ns / NS_PER_SEC };

	*group = (struct top_group){ .time_ms = reply_get_integer(reply, "time_ms") };
	update.passed = count_steps(model, ((double)group->time_ms - old.time_ms) * NS_PER_MS, 0);
	/* A short window does not overwrite a step that has a value. */
	update.covered = count_steps(model, length_ns, update.passed > 0);
	REPLY_FOREACH_ITEM(json, json_rows) {
		update.row = APPEND(group->rows, group->row_count);
		update.row->id = get_id(json, top_kind_names[kind]);
		update.row->node = get_id(json, "node");
		update.row->json = json_incref(json);
		update.old = find_row(&old, update.row->id);
		update_row(&update, json);
	}
}

void top_model_invalidate_values(struct top_model *model)
{
	ARRAY_FOREACH(group, model->groups, TOP_KIND_COUNT)
		ARRAY_FOREACH(row, group->rows, group->row_count)
			ARRAY_FOREACH(series, row->series, row->series_count)
				set_value(*series, NAN, TEXT_STALE);
}
