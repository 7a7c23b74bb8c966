#include "client/miniprofctl/commands/stat/stat_notes.h"

#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"
#include "common/idset.h"
#include "common/protocol.h"

/* The enabled and running times of a counter that always ran can have this ratio. */
constexpr double FULL_COVERAGE = 0.9995;
/* The daemon reads the kernel files for CPU utilization and memory about once a second. */
constexpr uint64_t MIN_KERNEL_PERIOD_NS = 900 * NS_PER_MS;

static const struct {
	const char *label;
	/* nullptr if the label needs no explanation. */
	const char *meaning;
} reasons[REASON_COUNT] = {
	[REASON_LENT] = { "lent", "the counters were lent to another tool" },
	[REASON_GONE] = { "gone", "the target has exited, or its cgroup does not exist" },
	[REASON_NOT_SCHEDULED] = { "not scheduled", "the event got no time on a counter" },
	[REASON_LATE] = { "late", "a CPU could not read its counters on time" },
	[REASON_UNSUPPORTED] = { "unsupported", "these CPUs cannot count the event" },
	[REASON_OFFLINE] = { "offline", nullptr },
	[REASON_ISOLATED] = { "isolated",
			      "such CPUs are not sampled unless the settings name them" },
	[REASON_NO_CPUS] = { "no cpus", "the row has no CPU that the event is meant for" },
};

struct notes {
	bool has_coverage, has_null_metric, has_null_rate;
	unsigned reasons_seen;
	/* By reason, a set of event names and a set of CPU lists. */
	json_t *gaps, *missing;
};

static int find_reason(const char *name)
{
	for (int reason = 0; reason < REASON_COUNT; reason++)
		if (strcmp(reason_names[reason], name) == 0)
			return reason;
	return -1;
}

const char *stat_get_reason_label(const char *reason)
{
	int known = find_reason(reason);

	if (known >= 0)
		return reasons[known].label;
	return *reason ? reason : TEXT_NO_VALUE;
}

bool stat_is_partly_covered(const json_t *event)
{
	const json_t *coverage = json_object_get(event, "coverage");

	return json_is_number(json_object_get(event, "value")) && json_is_number(coverage) &&
	       json_number_value(coverage) < FULL_COVERAGE;
}

static void record_reason(struct notes *notes, const char *reason)
{
	int known = find_reason(reason);

	if (known >= 0 && reasons[known].meaning)
		notes->reasons_seen |= REASON_BIT(known);
}

static void record_event(struct notes *notes, const char *name, const json_t *event)
{
	if (!json_is_number(json_object_get(event, "value"))) {
		record_reason(notes, reply_get_text(event, "reason"));
		return;
	}
	notes->has_coverage |= stat_is_partly_covered(event);
	REPLY_FOREACH_ITEM(gap, json_object_get(event, "gaps")) {
		const char *reason = json_string_value(gap) ?: "";

		record_reason(notes, reason);
		reply_add_to_set(notes->gaps, reason, name);
	}
}

static void record_rows(struct notes *notes, const json_t *rows)
{
	REPLY_FOREACH_ITEM(row, rows) {
		const char *missing_cpus = reply_get_text(row, "missing_cpus");
		json_t *missing = json_object_get(row, "missing");

		REPLY_FOREACH_FIELD(key, value, json_object_get(row, "events"))
			record_event(notes, key, value);
		REPLY_FOREACH_FIELD(key, value, json_object_get(row, "metrics"))
			notes->has_null_metric |= json_is_null(value);
		REPLY_FOREACH_FIELD(key, value, json_object_get(row, "memory"))
			notes->has_null_rate |= json_is_null(value);
		notes->has_null_rate |= json_is_null(json_object_get(row, "cpu_utilization")) &&
					strcmp(reply_get_text(row, "cpus"), missing_cpus) != 0;
		REPLY_FOREACH_FIELD(key, value, missing) {
			record_reason(notes, key);
			reply_add_to_set(notes->missing, key, json_string_value(value) ?: "");
		}
		if (*missing_cpus && json_object_size(missing) == 0)
			reply_add_to_set(notes->missing, "", missing_cpus);
	}
}

static void print_missing_cpus(const char *reason, json_t *lists)
{
	AUTO(idset_clear) struct idset all = {}, some = {};

	REPLY_FOREACH_FIELD(list, unused, lists)
		if (idset_parse(&some, list) == 0)
			idset_add_all(&all, &some);
	AUTO_FREE char *cpus = idset_format(&all);
	output_print_wrapped(MARK_MISSING_CPUS " ", "Missing CPU%s %s: %s",
			     idset_count(&all) == 1 ? "" : "s", number_format_list(cpus).text,
			     stat_get_reason_label(reason));
}

void stat_print_notes(json_t *reply)
{
	json_auto_t *gaps = json_object(), *missing = json_object();
	struct notes notes = { .gaps = gaps, .missing = missing };

	record_rows(&notes, json_object_get(reply, "rows"));
	record_rows(&notes, json_object_get(reply, "sockets"));
	if (notes.has_coverage || notes.has_null_metric || notes.has_null_rate ||
	    notes.reasons_seen || json_object_size(gaps) + json_object_size(missing) > 0)
		putchar('\n');
	if (notes.has_coverage)
		output_print_wrapped("(%) ",
				     "The share that was really counted; "
				     "time lost to rotation is extrapolated, and gaps are not.");
	REPLY_FOREACH_FIELD(reason, set, gaps) {
		AUTO_FREE char *names = reply_join_keys(set);

		output_print_wrapped(MARK_GAPS " ", "Lacks some CPUs or time (%s): %s",
				     stat_get_reason_label(reason), names);
	}
	REPLY_FOREACH_FIELD(reason, set, missing)
		print_missing_cpus(reason, set);
	for (int i = 0; i < REASON_COUNT; i++)
		if (notes.reasons_seen & REASON_BIT(i))
			output_print_wrapped("", "%s: %s", reasons[i].label, reasons[i].meaning);
	if (notes.has_null_metric)
		output_print_wrapped("", TEXT_NO_VALUE ": its inputs were not all measured, "
						       "or its divisor is zero");
	if (notes.has_null_rate)
		output_print_wrapped("", TEXT_NO_VALUE
				     " for busy or pages: these need two readings from the "
				     "kernel, which a daemon's first second lacks; for a command, "
				     "busy also needs a run of 100 ms");
}

void stat_print_kernel_period_note(const json_t *reply)
{
	const json_t *row = json_array_get(json_object_get(reply, "rows"), 0);
	bool is_short = reply_get_integer(reply, "interval_ns") < (json_int_t)MIN_KERNEL_PERIOD_NS;

	if (!json_object_get(row, "cpu_utilization") || !is_short)
		return;
	putchar('\n');
	output_print_wrapped("", "Values for busy and memory come from readings once a second, "
				 "so they do not cover exactly this window.");
}
