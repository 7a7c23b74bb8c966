#include "client/miniprofctl/commands/stat/stat.h"

#include <stdio.h>

#include "client/miniprofctl/commands/stat/stat_columns.h"
#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"

/* A smaller gap between two steps comes from rounding or a clock adjustment. */
constexpr int MIN_GAP_MS = 250;
/* Two durations are similar if the ratio of the shorter to the longer is at least this. */
constexpr double SIMILAR_RATIO = 0.85;

/* The only memory statistic in a replay, because it indicates poor NUMA placement. */
#define MEMORY_KEY "other_node_pages_per_second"

/* Drops the fields that are not shown: an hour of full replies takes hundreds of megabytes. */
static json_t *copy_table_fields(json_t *row, bool with_events)
{
	static const char *const unused[] = { "total", "raw", "time_enabled", "time_running" };
	json_t *copy = json_copy(row);

	json_object_set_new(copy, "memory",
			    json_pack("{sO*}", MEMORY_KEY,
				      json_object_get(json_object_get(row, "memory"), MEMORY_KEY)));
	json_object_del(copy, "memory_min");
	json_object_del(copy, "memory_max");
	if (!with_events)
		json_object_del(copy, "events");
	REPLY_FOREACH_FIELD(name, event, json_object_get(copy, "events"))
		for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
			json_object_del(event, unused[i]);
	return copy;
}

/* Describes the gap before or in the step of `reply`, or returns nullptr if there is none. */
static json_t *describe_gap(const struct stat_replay *replay, const json_t *reply)
{
	json_int_t gap_ms = reply_get_start_ms(reply) - replay->end_ms;
	json_int_t suspended_ns = reply_get_integer(reply, "suspended_ns");

	if (gap_ms >= MIN_GAP_MS)
		return json_sprintf(
			"-- gap: no counts for %s --",
			number_format_duration((double)gap_ms * NS_PER_MS + suspended_ns).text);
	if (suspended_ns > 0)
		return json_sprintf("-- gap: suspended for %s --",
				    number_format_duration(suspended_ns).text);
	return nullptr;
}

static void add_rows(struct stat_replay *replay, json_t *reply, const char *key, bool with_events)
{
	json_t *rows = json_object_get(reply, key);
	json_t *kept = json_object_get(replay->all, key);
	const json_t *previous = json_array_get(kept, json_array_size(kept) - 1);

	with_events |= !stat_has_metrics(rows) || json_object_get(previous, "events");
	REPLY_FOREACH_INDEXED(i, row, rows) {
		json_t *copy = copy_table_fields(row, with_events);

		json_object_set(copy, "time_ms", json_object_get(reply, "time_ms"));
		if (i == 0) {
			json_object_set(copy, "interval_ns", json_object_get(reply, "interval_ns"));
			json_object_set_new(copy, "gap", describe_gap(replay, reply));
		}
		json_array_append_new(kept, copy);
	}
}

void stat_replay_add_step(struct stat_replay *replay, json_t *reply, bool with_events)
{
	if (!replay->all) {
		replay->all = json_copy(reply);
		json_object_set_new(replay->all, "rows", json_array());
		json_object_set_new(replay->all, "sockets", json_array());
		replay->end_ms = reply_get_start_ms(reply);
	}
	add_rows(replay, reply, "rows", with_events);
	add_rows(replay, reply, "sockets", with_events);
	replay->end_ms = reply_get_integer(reply, "time_ms");
	*APPEND(replay->lengths_ns, replay->step_count) = reply_get_integer(reply, "interval_ns");
}

static int compare_lengths(const void *a, const void *b)
{
	return COMPARE(*(const json_int_t *)a, *(const json_int_t *)b);
}

/* Returns the median of the step lengths that reach about `every_ns`, or else the maximum. */
static json_int_t find_typical_step(struct stat_replay *replay, json_int_t every_ns)
{
	size_t first = 0, last = replay->step_count - 1;

	qsort(replay->lengths_ns, replay->step_count, sizeof(*replay->lengths_ns), compare_lengths);
	while (first < last && (double)replay->lengths_ns[first] < SIMILAR_RATIO * (double)every_ns)
		first++;
	return replay->lengths_ns[(first + last) / 2];
}

/* Flags a step whose length would look like a drop or a spike. Returns nullptr for others. */
static char *describe_unusual_length(double length_ns, double typical_ns)
{
	if (length_ns > 0 && length_ns < SIMILAR_RATIO * typical_ns)
		return xasprintf("-- a step of only %s --", number_format_duration(length_ns).text);
	if (typical_ns < SIMILAR_RATIO * length_ns)
		return xasprintf("-- a long step of %s --", number_format_duration(length_ns).text);
	return nullptr;
}

static void add_time_column(struct table *table, const json_t *rows, json_int_t step_ns)
{
	enum timestamp_fields fields = stat_get_time_fields(step_ns);

	table_add_column(table, "time", COLUMN_KEY | COLUMN_LEFT);
	REPLY_FOREACH_INDEXED(i, row, rows) {
		AUTO_FREE char *remark =
			describe_unusual_length(reply_get_integer(row, "interval_ns"), step_ns);

		if (json_object_get(row, "gap"))
			table_add_remark(table, i, reply_get_text(row, "gap"));
		if (remark)
			table_add_remark(table, i, remark);
		table_add_cell(table,
			       timestamp_format(reply_get_integer(row, "time_ms"), fields).text);
	}
}

static void print_rows(const json_t *rows, json_int_t step_ns, const char *by, const char *title)
{
	AUTO(table_clear) struct table table = {};

	add_time_column(&table, rows, step_ns);
	stat_add_key_column(&table, rows, by, true);
	stat_add_busy_column(&table, rows);
	stat_add_memory_column(&table, rows, "memory", MEMORY_KEY, "other node");
	stat_add_metric_columns(&table, rows);
	stat_add_event_columns(&table, rows);
	table_print(&table, title);
}

void stat_replay_print_table(struct stat_replay *replay, json_int_t every_ns)
{
	const json_t *target = json_object_get(replay->all, "target");
	const json_t *rows = json_object_get(replay->all, "rows");

	if (!replay->all)
		return;
	json_int_t step_ns = find_typical_step(replay, every_ns);
	output_print_wrapped(
		"", "Counts%s%s in steps of %s, from %s", target ? " of " : "",
		reply_get_text(target, "name"), number_format_duration(step_ns).text,
		timestamp_format(reply_get_start_ms(replay->all), TIMESTAMP_DATE).text);
	print_rows(rows, step_ns, reply_get_text(replay->all, "by"), nullptr);
	print_rows(json_object_get(replay->all, "sockets"), step_ns, "socket",
		   "Counted for whole sockets");
	if (json_object_size(json_object_get(json_array_get(rows, 0), "memory")) > 0) {
		putchar('\n');
		output_print_wrapped("other node: ",
				     "pages per second allocated here for tasks on another node");
	}
	stat_print_notes(replay->all);
	reply_print_uncounted(replay->all);
}

void stat_replay_clear(struct stat_replay *replay)
{
	json_decref(replay->all);
	free(replay->lengths_ns);
}
