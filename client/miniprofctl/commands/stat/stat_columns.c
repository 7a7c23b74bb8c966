#include "client/miniprofctl/commands/stat/stat_columns.h"

#include <string.h>

#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"
#include "common/memory.h"

/* Shows the field `key` of each row's object `section`, or of the row if that is nullptr. */
static void add_number_column(struct table *table, const json_t *rows, const char *section,
			      const char *key, const char *heading)
{
	table_add_column(table, heading, COLUMN_RIGHT);
	REPLY_FOREACH_ITEM(row, rows) {
		json_t *number =
			json_object_get(section ? json_object_get(row, section) : row, key);
		double value = json_number_value(number);

		if (json_is_number(number))
			table_add_cell(table, number_format_by_name(key, value).text);
		else
			table_add_cell(table, number ? TEXT_NO_VALUE : TEXT_ABSENT);
	}
}

static void add_event(struct table *table, const json_t *event)
{
	const json_t *value = json_object_get(event, "value");
	const char *unit = reply_get_text(event, "unit");
	struct number_text coverage = number_format_percent(reply_get_number(event, "coverage"));
	const char *gaps = json_array_size(json_object_get(event, "gaps")) ? MARK_GAPS : "";

	if (!json_is_number(value)) {
		table_add_cell(table, event ? stat_get_reason_label(reply_get_text(event, "reason"))
					    : TEXT_ABSENT);
		return;
	}
	table_add_cell(table, number_format_in_unit(json_number_value(value), unit).text);
	if (stat_is_partly_covered(event))
		table_mark_cell(table, number_printf(" (%s)%s", coverage.text, gaps).text);
	else
		table_mark_cell(table, gaps);
}

/* Returns the keys that the object `section` has in any row, in their order. */
static json_t *collect_names(const json_t *rows, const char *section)
{
	json_t *names = json_object();

	REPLY_FOREACH_ITEM(row, rows)
		json_object_update_missing(names, json_object_get(row, section));
	return names;
}

/* `domain` is an id, an array of ids or a kernel-style list. */
static struct number_text format_domain(const json_t *domain)
{
	if (json_is_array(domain)) {
		AUTO_FREE char *list = reply_join_items(domain, ",");

		return number_format_list(list);
	}
	if (!json_is_integer(domain))
		return number_format_list(json_string_value(domain) ?: "");
	return number_printf("%lld", json_integer_value(domain));
}

void stat_add_key_column(struct table *table, const json_t *rows, const char *by, bool marked)
{
	table_add_column(table, by, COLUMN_KEY | COLUMN_LEFT);
	REPLY_FOREACH_ITEM(row, rows) {
		const json_t *id = json_object_get(row, by);

		table_add_cell(table, id ? format_domain(id).text : "all");
		if (marked && *reply_get_text(row, "missing_cpus"))
			table_mark_cell(table, MARK_MISSING_CPUS);
	}
}

void stat_add_domain_columns(struct table *table, const json_t *rows, const char *by)
{
	static const char *const domains[] = { "core", "socket", "node", "nodes", "cpus" };

	for (size_t i = 0; i < ARRAY_SIZE(domains); i++) {
		bool repeats_key = strcmp(domains[i], by) == 0 ||
				   (strcmp(domains[i], "cpus") == 0 && strcmp(by, "cpu") == 0);

		if (repeats_key || !json_object_get(json_array_get(rows, 0), domains[i]))
			continue;
		table_add_column(table, domains[i], COLUMN_LEFT);
		REPLY_FOREACH_ITEM(row, rows)
			table_add_cell(table, format_domain(json_object_get(row, domains[i])).text);
	}
}

void stat_add_busy_column(struct table *table, const json_t *rows)
{
	if (json_object_get(json_array_get(rows, 0), "cpu_utilization"))
		add_number_column(table, rows, nullptr, "cpu_utilization", "busy");
}

bool stat_has_metrics(const json_t *rows)
{
	json_auto_t *names = collect_names(rows, "metrics");

	return json_object_size(names) > 0;
}

void stat_add_metric_columns(struct table *table, const json_t *rows)
{
	json_auto_t *names = collect_names(rows, "metrics");

	REPLY_FOREACH_FIELD(name, unused, names)
		add_number_column(table, rows, "metrics", name, name);
}

void stat_add_event_columns(struct table *table, const json_t *rows)
{
	json_auto_t *names = collect_names(rows, "events");

	REPLY_FOREACH_FIELD(name, unused, names) {
		table_add_column(table, name, COLUMN_RIGHT);
		REPLY_FOREACH_ITEM(row, rows)
			add_event(table, json_object_get(json_object_get(row, "events"), name));
	}
}

void stat_add_memory_column(struct table *table, const json_t *rows, const char *section,
			    const char *key, const char *heading)
{
	json_auto_t *present = collect_names(rows, section);

	if (json_object_get(present, key))
		add_number_column(table, rows, section, key, heading);
}

enum timestamp_fields stat_get_time_fields(json_int_t window_ns)
{
	return window_ns < 900 * (json_int_t)NS_PER_MS ? TIMESTAMP_MILLISECONDS : TIMESTAMP_TIME;
}
