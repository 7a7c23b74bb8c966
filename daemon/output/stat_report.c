#include "daemon/output/stat_report.h"

#include <math.h>
#include <sys/param.h>

#include "daemon/model/view.h"

constexpr size_t DATA_POINTS_PER_STEP = 1024;

struct stat_report {
	struct report base;
	struct stat_options options;
	struct view view;
	struct idset missing_cpus[REASON_COUNT];
	size_t next_group;
};

/* Whether a series of this scope is shown in the rows, rather than in `sockets`. */
static bool is_shown_in_rows(enum grouping by, enum scope scope)
{
	return by <= (scope == SCOPE_CPU ? BY_CPU : scope == SCOPE_NODE ? BY_NODE : BY_SOCKET);
}

static void write_amount(struct reply *reply, const char *key, double scale,
			 unsigned __int128 count)
{
	if (scale == 1)
		json_write_count(reply, key, count);
	else
		json_write_real(reply, key, (double)count * scale);
}

static void write_measurement(struct reply *reply, const struct perf_count *count)
{
	unsigned coverage = perf_count_get_coverage(count);

	json_write_count(reply, "raw", MIN(count->raw, INT64_MAX));
	json_write_raw(reply, "coverage", coverage == 1'000'000 ? "1.0" : "0.");
	if (coverage < 1'000'000)
		reply_printf(reply, "%06u", coverage);
	json_write_count(reply, "time_enabled", MIN(count->enabled_ns, INT64_MAX));
	json_write_count(reply, "time_running", MIN(count->running_ns, INT64_MAX));
	if (!count->gaps)
		return;
	json_write_raw(reply, "gaps", "[");
	for (int reason = 0; reason < REASON_COUNT; reason++)
		if (count->gaps & REASON_BIT(reason))
			json_write_text(reply, nullptr, reason_names[reason]);
	reply_append(reply, "]");
}

static void write_event(struct reply *reply, const struct series_descriptor *column,
			const struct perf_count *count)
{
	bool is_measured = perf_count_is_measured(count);
	unsigned reasons = (count->gaps ?: count->absences) | REASON_BIT(REASON_NO_CPUS);

	json_write_raw(reply, column->name, "{");
	write_amount(reply, "value", is_measured ? column->scale : NAN, count->value);
	/* A total of 0 for an event that never had a counter would mean that none occurred. */
	write_amount(reply, "total",
		     is_measured || perf_count_get_total(count) ? column->scale : NAN,
		     perf_count_get_total(count));
	if (is_measured)
		write_measurement(reply, count);
	else
		json_write_text(reply, "reason", reason_names[__builtin_ctzg(reasons)]);
	if (column->unit)
		json_write_text(reply, "unit", column->unit);
	reply_append(reply, "}");
}

/* Writes the series that the rows can show, or else the others. Returns how many it omitted. */
static size_t write_counts(struct stat_report *report, const struct domain_group *group,
			   bool is_row)
{
	struct view *view = &report->view;
	struct reply *reply = report->base.reply;
	size_t omitted_count = 0;

	view_load_group(view, group);
	json_write_raw(reply, "events", "{");
	ARRAY_FOREACH(index, view->columns, view->column_count) {
		const struct series_descriptor *column = &view->table->schema->columns[*index];

		if (is_shown_in_rows(report->options.by, column->scope) == is_row)
			write_event(reply, column, &view->counts[*index]);
		else
			omitted_count++;
	}
	reply_append(reply, "},\"metrics\":{");
	for (size_t i = 0; i < view->metric_count; i++) {
		const struct metric *metric = &view->table->schema->metrics[view->metrics[i]];

		if (is_shown_in_rows(report->options.by, metric->scope) == is_row)
			json_write_real(reply, metric->name, view_get_metric(view, metric));
		else
			omitted_count++;
	}
	reply_append(reply, "}");
	return omitted_count;
}

enum memory_part { MEMORY_LAST, MEMORY_MINIMUM, MEMORY_MAXIMUM };

static void write_memory(struct reply *reply, const struct window *window, struct domain domain,
			 enum memory_part part)
{
	static const char *const keys[] = { "memory", "memory_min", "memory_max" };
	const struct table *table = window_find_table(window, SOURCE_KERNEL, MACHINE_ID);
	int row = table_find_row(table, domain);

	json_write_raw(reply, keys[part], "{");
	for (size_t i = 0; row >= 0 && i < table->schema->column_count; i++) {
		const struct series_descriptor *column = &table->schema->columns[i];
		const void *data_point =
			table_has_data_point(table, row, i) ? table_get(table, row, i) : nullptr;
		const struct gauge *gauge = column->type == SERIES_GAUGE ? data_point : nullptr;
		const struct counter *counter = gauge || part != MEMORY_LAST ? nullptr : data_point;

		if (gauge &&
		    (part == MEMORY_LAST ? gauge->time_ns == window->end_ns : gauge->time_ns != 0))
			json_write_count(
				reply, column->name,
				(int64_t[]){ gauge->last, gauge->minimum, gauge->maximum }[part]);
		else if (counter && counter->has_total &&
			 counter->duration_ns == table->duration_ns)
			json_write_real(
				reply, column->name,
				round((double)counter->delta * 1e12 / (double)table->duration_ns) /
					1e3);
	}
	reply_append(reply, "}");
}

/* Opens the group's object, and writes the fields that identify it. */
static void begin_group(struct reply *reply, const struct domain_group *group, enum grouping by)
{
	json_write_raw(reply, nullptr, "{");
	if (by == BY_CPU)
		json_write_count(reply, "cpu", group->id);
	if (grouping_is_per_cpu(by))
		json_write_count(reply, "core", group->first_cpu.core);
	if (grouping_is_per_cpu(by) || by == BY_SOCKET)
		json_write_count(reply, "socket", group->first_cpu.socket);
	if (grouping_is_per_cpu(by) || by == BY_NODE)
		write_amount(reply, "node", group->first_cpu.node == NO_NODE ? NAN : 1,
			     group->first_cpu.node);
	if (by == BY_SOCKET) {
		json_write_raw(reply, "nodes", "[");
		IDSET_FOREACH(node, &group->nodes)
			json_write_count(reply, nullptr, node);
		reply_append(reply, "]");
	}
	json_write_ids(reply, "cpus", &group->cpus);
}

static void write_missing_cpus(const struct stat_report *report, const struct domain_group *group)
{
	struct reply *reply = report->base.reply;
	AUTO(idset_clear) struct idset cpus = {};

	for (int reason = 0; reason < REASON_COUNT; reason++)
		idset_add_all(&cpus, &report->missing_cpus[reason]);
	idset_intersect(&cpus, &group->cpus);
	if (idset_is_empty(&cpus))
		return;
	json_write_ids(reply, "missing_cpus", &cpus);
	json_write_raw(reply, "missing", "{");
	for (int reason = 0; reason < REASON_COUNT; reason++) {
		idset_add_all(&cpus, &group->cpus);
		idset_intersect(&cpus, &report->missing_cpus[reason]);
		if (!idset_is_empty(&cpus))
			json_write_ids(reply, reason_names[reason], &cpus);
	}
	reply_append(reply, "}");
}

/* Returns how many series belong in `sockets`. */
static size_t write_row(struct stat_report *report, const struct domain_group *group)
{
	const struct stat_options *options = &report->options;
	struct reply *reply = report->base.reply;
	bool is_machine = options->entity_id == MACHINE_ID;

	begin_group(reply, group, options->by);
	write_missing_cpus(report, group);
	if (is_machine)
		json_write_real(reply, "cpu_utilization",
				view_get_utilization(report->base.window, group));
	size_t omitted_count = write_counts(report, group, true);
	if (is_machine && (options->by == BY_NODE || options->by == BY_SYSTEM))
		for (int part = 0; part <= (options->is_history ? MEMORY_MAXIMUM : MEMORY_LAST);
		     part++)
			write_memory(reply, report->base.window, group->domain, part);
	reply_append(reply, "}");
	return omitted_count;
}

static void write_header(const struct stat_report *report)
{
	const struct window *window = report->base.window;
	const struct table *table = report->view.table;
	struct reply *reply = report->base.reply;
	bool is_machine = report->options.entity_id == MACHINE_ID;

	json_begin_reply(reply);
	json_write_count(reply, "time_ms", window_get_unix_ms(window));
	json_write_count(reply, "interval_ns", window->duration_ns);
	if (window->suspended_ns)
		json_write_count(reply, "suspended_ns", window->suspended_ns);
	json_write_text(reply, "scaling",
			window->scaling == SCALING_ACTIVITY && is_machine ? "activity" : "time");
	if (report->options.is_clipped)
		json_write_flag(reply, "clipped", true);
	if (table && !is_machine) {
		json_write_raw(reply, "target", "{");
		json_write_text(reply, "name", table->schema->entity.name);
		json_write_flag(reply, "gone", table->schema->entity.is_gone);
		if (table->schema->entity.cgroup_path)
			json_write_text(reply, "cgroup", table->schema->entity.cgroup_path);
		reply_append(reply, "}");
	}
	json_write_text(reply, "by", grouping_names[report->options.by]);
	json_write_raw(reply, "rows", "[");
}

static bool write_step(struct report *base)
{
	struct stat_report *report = (struct stat_report *)base;
	const struct domain_groups *rows = &base->window->domains->by[report->options.by];
	const struct domain_groups *sockets = &base->window->domains->by[BY_SOCKET];
	size_t omitted_count = 0;

	if (!base->is_started)
		write_header(report);
	for (size_t count = 0; report->next_group < rows->count;
	     count += report->view.column_count + report->view.metric_count + 2) {
		if (count >= DATA_POINTS_PER_STEP)
			return false;
		omitted_count = write_row(report, &rows->groups[report->next_group++]);
	}
	reply_append(base->reply, "],\"sockets\":[");
	for (size_t i = 0; omitted_count && i < sockets->count; i++) {
		begin_group(base->reply, &sockets->groups[i], BY_SOCKET);
		write_counts(report, &sockets->groups[i], false);
		reply_append(base->reply, "}");
	}
	reply_append(base->reply, "]");
	json_write_diagnostics(base->reply, "unavailable", &report->view.unavailable);
	return json_end_reply(base->reply);
}

static void clear_report(struct report *base)
{
	struct stat_report *report = (struct stat_report *)base;

	view_clear(&report->view);
	for (int reason = 0; reason < REASON_COUNT; reason++)
		idset_clear(&report->missing_cpus[reason]);
}

struct report *stat_report_new(struct window *window, const struct stat_options *options)
{
	static const struct report_type type = { sizeof(struct stat_report), write_step,
						 clear_report };
	struct stat_report *report = report_new(&type, window);
	const struct table *table = window_find_table(window, SOURCE_PERF, options->entity_id);

	report->options = *options;
	view_init(&report->view, window,
		  table && schema_is_visible(table->schema, options->visibility) ? table : nullptr,
		  options->names);
	for (int reason = 0; reason < REASON_COUNT; reason++)
		window_get_missing_cpus(window, reason, &report->missing_cpus[reason]);
	report->base.data_point_count =
		window->domains->by[options->by].count * report->view.column_count;
	return &report->base;
}
